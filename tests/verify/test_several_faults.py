"""Every fault of a problem is recorded, so that a known bug hides no other."""

import pytest

from benchpy import Fault, FaultKind, Session
from benchpy.model.fault import combined

DST, MEAN, DIFF_SCALE = "17", "49", "255"  # the library's numbers of these arguments
MATMUL = "--matmul --stag=ab --wtag=ab --dtag=ab 6x37:37x20"
RMS_BACKWARD = "--lnorm --dir=BWD_DW --flags=CM 8x64"  # a known bug spoils diff_src
PADDED = "--lnorm --tag=aBx16b 4x5"  # another leaves the padding of dst dirty


def run_with(library, line, fault="none", wrong_argument=None, **keywords):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULT", fault)
        if wrong_argument:
            patch.setenv("WRONG_ARGUMENT", wrong_argument)
        with Session(library, "avx2", 1, jobs=1) as session:
            return session.run(line, mode="C", allow_known_bugs=True, **keywords)


@pytest.mark.parametrize(
    ("fault", "line", "planted"),
    [
        ("changes_source", MATMUL, ("changed_input", "src")),
        ("writes_before", MATMUL, ("write_before_start", "dst")),
        ("writes_gap", "--matmul --strides=::9x1 2x4:4x3", ("write_into_gaps", "dst")),
        (
            "dirty_padding",
            "--conv --stag=aBx8b --dtag=aBx8b ic8ih3oc9kh3",
            ("dirty_padding", "dst"),
        ),
    ],
)
def test_a_fault_of_the_execution_ends_no_check(faulty, fault, line, planted):
    assert run_with(faulty, line, fault)[0].fault.signature == {planted}
    assert run_with(faulty, line, fault, DST)[0].fault.signature == {
        planted,
        ("wrong_result", "dst"),
    }


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("unwritten", "unwritten"), ("second_differs", "not_repeatable"), ("nan", "wrong_result")],
)
def test_each_output_has_its_own_fault_and_only_one(faulty, fault, kind):
    (result,) = run_with(faulty, "--lnorm 8x64", fault, MEAN)
    assert result.fault.signature == {(kind, "dst"), ("wrong_result", "mean")}


def test_a_known_bug_excuses_no_other_output(faulty, tmp_path):
    assert run_with(faulty, RMS_BACKWARD).verdict.passed
    path = tmp_path / "r.jsonl"
    run = run_with(faulty, RMS_BACKWARD, wrong_argument=DIFF_SCALE, output=path)
    assert not run.verdict.passed and run[0].known_bug is None
    assert (run[0].fault.tensor, run[0].fault.wrong) == ("diff_scale", 1)  # the new one leads
    assert [each.tensor for each in run[0].fault.also] == ["diff_src"]
    assert run[0].reason.endswith("; also wrong result in diff_src")
    with Session() as session:
        assert session.report(path)[0].fault == run[0].fault


def test_shrinking_keeps_the_new_fault_and_not_the_known_one(faulty, monkeypatch):
    monkeypatch.setenv("FAULT", "none")
    monkeypatch.setenv("WRONG_ARGUMENT", DIFF_SCALE)
    with Session(faulty, "avx2", 1, jobs=1) as session:
        (finding,) = session.shrink(RMS_BACKWARD, allow_known_bugs=True).findings
    assert finding.result.fault.signature == {("wrong_result", "diff_scale")}
    assert (finding.known_bug, finding.resembles) == (None, None)


def test_known_dirty_padding_excuses_no_wrong_element(faulty):
    assert run_with(faulty, PADDED)[0].known_bug == "lnorm-dirty-padding"
    run = run_with(faulty, PADDED, wrong_argument=DST)
    assert not run.verdict.passed and ("wrong_result", "dst") in run[0].fault.signature


def test_a_known_bug_excuses_nothing_that_a_further_check_finds(faulty):
    assert run_with(faulty, RMS_BACKWARD, check="own-scratchpad,leaks").verdict.passed
    run = run_with(faulty, RMS_BACKWARD, "leaks_in_creation", check="own-scratchpad,leaks")
    assert not run.verdict.passed and run[0].reason.startswith("memory leak in creation")


@pytest.mark.parametrize("line", [RMS_BACKWARD, PADDED])
def test_a_fault_that_every_further_check_meets_again_is_still_one(faulty, line):
    (alone,) = run_with(faulty, line)
    (checked,) = run_with(faulty, line, check="cache,own-scratchpad")
    assert (checked.fault, checked.known_bug) == (alone.fault, alone.known_bug)


def test_the_guide_excuses_a_failure_only_if_it_leaves_all_its_faults_open():
    first = Fault(FaultKind.NAN, "dst", 1, 9, unpromised="what NaN inputs give")
    also_open = Fault(FaultKind.NAN, "mean", 1, 3, unpromised="what NaN inputs give")
    assert str(combined([first, also_open])).endswith("does not promise what NaN inputs give")
    assert "promise" not in str(combined([first, Fault(FaultKind.WRONG_RESULT, "mean", 1, 3)]))
