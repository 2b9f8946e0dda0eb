"""Logs of crashed applications, of forks, and without times."""

import pytest

from benchpy.model.problem import without_name
from benchpy.store.logs import as_stored_run
from tests.replay.logs import START, matmul, reorder, workload
from tests.support import recorded

RAN = matmul("2x3:3x4")
CREATED = matmul("5x3:3x4", operation="create:cache_miss")
UNTIMED = RAN.rpartition(",")[0] + "\n"


def names(lines):
    return [entry.problem.name for entry in workload(lines).entries]


def test_a_last_creation_is_named_and_replayed_whatever_the_top():
    run = recorded("replay - --mode=C --top 1", stdin=RAN + CREATED + "Segmentation fault\n")
    assert [(r["name"], r["status"]) for r in run.results] == [
        ("line1*1", "passed"),
        ("line2*0", "passed"),
    ]
    assert "ends with a creation, in line 2," in run.err and "5x3:3x4" in run.err


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([CREATED], ["line1*0"]),
        ([CREATED, reorder("3x4", "ba")], ["line2*1", "line1*0"]),
        ([CREATED, CREATED.replace("5x3", "6x3")], ["line1*0", "line2*0"]),
        ([CREATED, RAN], ["line2*1"]),
        ([RAN, CREATED, RAN.replace("cpu", "gpu")], ["line1*1"]),
        ([RAN, CREATED.replace("create:", "create_nested:")], ["line1*1"]),
    ],
)
def test_a_creation_is_unfinished_until_other_work_executes(lines, expected):
    assert names(lines) == expected


def test_a_problem_that_ran_before_its_last_creation_is_named_too():
    found = workload([RAN, RAN.replace("exec", "create:cache_hit")])
    assert (len(found.entries), found.last_created.unfinished_line) == (1, 2)


def test_a_line_without_a_time_is_listed_without_one():
    run = recorded("replay - --fix-times-per-prb 2", stdin=UNTIMED)
    (result,) = run.results
    assert result["status"] == "passed"
    assert (result["log"]["count"], result["log"]["mean_ms"]) == (1, None)
    assert "no time ends line 1" in run.err and "total, weighted" not in run.out
    assert "has no times to show that 1 line ended whole" in run.out
    assert as_stored_run(workload([UNTIMED])).results[0].time_ms is None


def test_a_line_without_a_time_leaves_the_mean_alone():
    (entry,) = workload([matmul("2x3:3x4", 4), matmul("2x3:3x4", "")]).entries
    assert (entry.count, entry.logged.min_ms, entry.mean_ms) == (2, 4, 4)


def test_a_part_of_a_convolution_is_not_taken_for_one_without_a_time():
    tensors = " ".join(f"{name}:f32::blocked:abcd::f0" for name in ("src", "wei", "dst"))
    line = (
        f"{START},exec,cpu,convolution,jit:avx2,forward_inference,{tensors},,"
        "alg:convolution_direct,mb1_ic8oc8_ih5oh5kh1sh1dh0ph0_iw9ow9kw1sw1dw0pw0"
    )
    assert names([line + "\n"]) == ["line1*1"]
    assert names([line.partition("_iw")[0] + "\n"]) == []


def test_two_problems_in_one_line_have_names_of_their_own():
    assert names([RAN.rstrip() + " " + matmul("5x3:3x4")]) == ["line1*1", "line1.2*1"]


@pytest.mark.parametrize(
    ("logged", "replayed", "told"),
    [
        ("depthwise_scale_shift", "mul:f32:per_oc+add:f32:per_oc", "stands in for it"),
        ("eltwise_round_half_to_even", "round", "round stands in"),
        ("eltwise_future:2", "relu", "no eltwise_future, so relu stands in"),
        ("binarization_depthwise+eltwise_tanh", "tanh", "binarization_depthwise, so it is omitted"),
    ],
)
def test_a_forks_post_op_gets_a_stated_substitute(logged, replayed, told):
    found = workload([matmul("2x3:3x4", attributes=f"attr-post-ops:{logged}")])
    assert f"--attr-post-ops={replayed} " in str(found.entries[0].problem)
    (warning,) = found.warnings()
    assert told in warning
    assert told in found.omissions("log")[0]


@pytest.mark.parametrize(
    ("logged", "replayed"),
    [
        ("attr-dropout:s64:0:0", "0.5:4294967296:abx"),
        ("attr-dropout:s32:1:1", "0.5:1:abx:1:true"),
        ("attr-dropout:ab:s64:0:0", "0.5:4294967296:ab"),
        ("attr-dropout", "0.5:1"),
    ],
)
def test_dropout_with_and_without_a_layout(logged, replayed):
    (entry,) = workload([matmul("1x3:3x4", attributes=logged)]).entries
    assert without_name(str(entry.problem)).endswith(f"--attr-dropout={replayed} 1x3:3x4")
