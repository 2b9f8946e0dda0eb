"""Spellings of oneDNN's main branch."""

import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.errors import InputError
from tests.support import benchpy, recorded


@pytest.mark.parametrize(
    ("select", "dims", "tag"),
    [
        ("select:f32.per_tensor.abx", (5, 16), "any"),
        ("select:f32.per_tensor.abx:per_oc", (1, 16), "any"),
        ("select:f32:common", (1, 1), "any"),
        ("select:f32:per_tensor.ba", (5, 16), "ba"),
    ],
)
def test_the_condition_of_select_has_its_own_mask_and_layout(select, dims, tag):
    line = f"--eltwise --alg=relu --attr-post-ops={select} 5x16"
    problem = parse_problem(line)
    condition = get_driver("eltwise").plan(problem).tensors["post_op0.src2"]
    assert (str(problem), condition.dims, condition.tag) == (line, dims, tag)


def test_the_verbose_converters_select_has_a_full_condition():
    line = "--eltwise --alg=relu --attr-post-ops=select:f32.2{} 5x16"
    assert parse_problem(line.format(":0")) == parse_problem(line.format(""))


def test_select_takes_no_third_part():
    with pytest.raises(InputError, match="expected select:TYPE"):
        parse_problem("--eltwise --attr-post-ops=select:f32:per_oc:abx 5x16")


def test_a_library_that_cannot_broadcast_a_condition_is_not_asked_to():
    selects = "select:f32:per_oc,select:f32:3.ba"
    run = recorded(f"eltwise --lib 3.13 --mode=C --attr-post-ops={selects} 5x16")
    assert run.statuses == ["unsupported", "passed"]
    assert "broadcast condition" in run.results[0]["reason"]


def test_the_template_names_the_type_of_the_bias():
    run = benchpy(
        "--ip --mode=P --fix-times-per-prb=2 --perf-template=bias=%bia_dt% "
        "--dir=FWD_B,FWD_I,BWD_WB ic2oc2 --dir=FWD_I --dt=u8:s8:u8 --bia-dt=s32 ic2oc2"
    )
    found = [line[5:] for line in run.out.splitlines() if line.startswith("bias=")]
    assert found == ["bia_dt", "f32", "undef", "f32", "s32"]
