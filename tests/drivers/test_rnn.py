import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.errors import InputError, Skipped
from benchpy.parsers.batch import Batch

RNN = get_driver("rnn")


def plan(line):
    return RNN.plan(parse_problem(f"--rnn {line}"))


def test_missing_sizes_follow_the_given_ones_and_options_override():
    problems = Batch(RNN, ["sic8_dhc4", "--l=3", "--t=5,0", "--mb=7", "t9sic8slc2dic6"])
    assert [problem.descriptor for problem in problems] == [
        "l1t1mb2sic8slc8dhc4dic4",
        "l3t5mb7sic8slc2dhc8dic6",
        "l3t9mb7sic8slc2dhc8dic6",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slc8", "'sic' is missing"),
        ("t0sic8", "'t' is 0"),
        ("--cfg=u8 sic8", "unknown configuration"),
        ("--tag=tnc sic8", "weights: tag tnc has 3 dimensions"),
        ("--scaling=per_dim_0 sic8", "unknown policy"),
    ],
)
def test_bad_input_names_its_cause(line, cause):
    with pytest.raises(InputError, match=cause):
        Batch(RNN, line.split()).survey()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("--with-peephole=true sic8", "only an LSTM"),
        ("--activation=UNDEF sic8", "needs an activation"),
        ("sic8dic4", "without a projection"),
        ("l2sic8slc4", "several layers"),
        ("t2sic8dhc4", "several time steps"),
        ("--alg=LBR_GRU sic8dhc4", "a GRU needs"),
        ("--alg=LBR_AUGRU --direction=sum sic8", "left2right"),
        ("--trivial-strides=false sic8", "needs src and dst tags"),
    ],
)
def test_meaningless_combinations_are_skipped(line, reason):
    with pytest.raises(Skipped, match=reason):
        plan(line)


def test_nontrivial_strides_leave_gaps():
    tensors = plan("--tag=tnc:any:ntc --trivial-strides=false l2t3mb4sic5").tensors
    assert tensors["src_layer"].strides == (21, 5, 1)
    assert tensors["dst_layer"].strides == (5, 16, 1)
    assert tensors["src_iter"].strides == (24, 24, 6, 1)


def test_operations_count_the_matrix_products():
    line = "--alg=VANILLA_LSTM --with-projection=true --direction=sum t3mb5sic2slc7dhc11dic2"
    forward = 2 * 3 * 5 * 2 * ((7 + 2) * 4 * 11 + 11 * 2)
    assert plan(line).operations == forward
    assert plan(f"--prop=BWD_DW {line}").operations == 2 * forward
