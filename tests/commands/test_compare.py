"""`benchpy compare` on stored runs."""

import pytest

from benchpy import InputError, load
from benchpy.analysis.changes import compare_stored
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Timing
from benchpy.model.run_info import Cpu
from tests.records import info_of, result, written
from tests.support import benchpy, recorded


def store(path, *results, cpu="A"):
    return written(path, info_of(results, cpu=Cpu(cpu)), results)


def verdicts(run):
    return [record["verdict"] for record in run.records[1:]]


def test_times_block_only_with_a_threshold(tmp_path):
    old = store(tmp_path / "old.jsonl", result(0, name="a*3"), result(1))
    new = store(
        tmp_path / "new.jsonl",
        result(0, 2, name="b*3", isa="avx"),
        result(1, 0.5, isa="avx"),
        cpu="B",
    )
    run = recorded("compare", old, new)
    assert (run.code, verdicts(run)) == (0, ["regressed", "improved"])
    assert [record["ratio"] for record in run.records[1:]] == [2, 0.5]
    assert "differ in the CPU: A and B" in run.err and "differ in --isa: avx2 and avx" in run.err
    assert "weaker evidence" in run.out
    assert "PASSED, but times were not judged, and 1 regressed" in run.out
    assert "mean of the times: +0.0%" in run.out and "total: +62.5%" in run.out
    assert [benchpy("compare", old, new, f"--threshold={t}").code for t in (10, 150)] == [1, 0]


def test_a_problem_lost_by_a_cut_blocks(tmp_path):
    old, new = (store(tmp_path / name, result(0), result(1)) for name in ("old.jsonl", "new.jsonl"))
    new.write_text(new.read_text()[:-30])
    run = recorded("compare", old, new)
    assert (run.code, verdicts(run)) == (1, ["unchanged", "missing"])
    assert "new.jsonl:3: the file is cut off" in run.err
    assert "overwrite the input" in benchpy("compare", old, new, "-o", old).err


def test_a_threshold_needs_times(tmp_path):
    path = store(tmp_path / "run.jsonl", result(ms=None))
    assert [benchpy("compare", path, path, more).code for more in ("", "--threshold=5")] == [0, 1]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "blocks"),
    [
        *(("passed", s, "broken", True) for s in ("failed", "crashed", "timeout", "unsupported")),
        ("unsupported", "failed", "broken", True),
        ("error", "error", "broken", True),
        ("passed", "skipped", "missing", True),
        ("failed", "failed", "failing", False),
        ("failed", "crashed", "broken", True),
        ("failed", "unchecked", "failing", False),
        ("failed", "passed", "fixed", False),
        ("unsupported", "passed", "added", False),
        ("unsupported", "unsupported", "skipped", False),
    ],
)
def test_changes_of_status(old, new, verdict, blocks):
    found = compare_stored(result(status=old), result(status=new), 5, False)
    assert (found.verdict, found.blocks) == (verdict, blocks)


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (Fault(FaultKind.WRONG_RESULT, "dst", wrong=4), "failing"),
        (Fault(FaultKind.NAN, "dst", wrong=3), "failing"),
        (Fault(FaultKind.WRONG_RESULT, "dst", wrong=90), "broken"),
        (Fault(FaultKind.WRONG_RESULT, "mean", wrong=3), "broken"),
        (Fault(FaultKind.WRITE_PAST_END, "dst"), "broken"),
    ],
)
def test_only_the_same_fault_is_shared_with_the_base(fault, verdict):
    base = result(status="failed", fault=Fault(FaultKind.WRONG_RESULT, "dst", wrong=3))
    assert compare_stored(base, result(status="failed", fault=fault), 5, False).verdict == verdict


@pytest.mark.parametrize(
    ("old", "new", "has_changed"),
    [
        ("brg:avx2", "brg_matmul:avx2", False),
        ("brg:avx2", "ref", True),
        ("brg:avx512_core_amx", "brg_matmul:avx10_1_512_amx", False),
        ("brg_conv_fwd:avx10_2_512", "brg_conv_fwd:avx10_2", False),
        ("brg_matmul:avx10_1_512", "brg_matmul:avx10_1_512_amx", True),
    ],
)
def test_a_renamed_implementation_has_not_changed(old, new, has_changed):
    assert compare_stored(result(impl=old), result(impl=new), 5, False).impl_changed == has_changed


@pytest.mark.parametrize(
    ("disturbed", "new_ms", "verdict"),
    [
        ("new", 5, "inconclusive"),
        ("new", 1, "unchanged"),
        ("base", 5, "regressed"),
        ("base", 1, "inconclusive"),
        ("base", 0.2, "inconclusive"),
    ],
)
def test_no_verdict_rests_on_a_disturbed_time(disturbed, new_ms, verdict):
    base, new = (
        result(disturbed=disturbed == "base"),
        result(0, new_ms, disturbed=disturbed == "new"),
    )
    found = compare_stored(base, new, 10, True)
    assert (found.verdict, found.blocks) == (verdict, verdict == "regressed")


def test_a_comparison_that_decides_too_little_fails(tmp_path):
    old = store(tmp_path / "old.jsonl", *map(result, range(3)))
    new = store(tmp_path / "new.jsonl", result(0), *(result(n, 5, disturbed=True) for n in (1, 2)))
    run = benchpy("compare --threshold=10", old, new)
    assert run.code == 1 and "only 1 of 3 problems were decided" in run.out


@pytest.mark.parametrize(
    "heading",
    [
        "",
        "Output template: perf,%engine%,%impl%,%name%,%prb%,"
        "%Gops%,%-time%,%-Gflops%,%0time%,%0Gflops%\n",
    ],
)
def test_benchdnn_lines_become_canonical_problems(tmp_path, heading):
    (path := tmp_path / "perf.txt").write_text(
        heading
        + 'perf,cpu,jit:avx2,"a,b",--mode=P --conv mb2ic4ih5oc4kh1n"a,b",1e-3,0.25,4,0.5,2\n'
        "1:SKIPPED (Data type not supported) (0 ms) __REPRO: --mode=P --ip --dt=f16 ic4oc4\n"
        "perf,cpu,,,--mode=P --ip --dt=f16 ic4oc4,0,0,0,0,0\ntests:2 passed:1\n"
    )
    timed, skipped = load(path)
    assert timed.problem == '--conv ic4ih5oc4oh5kh1ph0n"a,b"'
    assert (timed.impl, timed.time_ms) == ("jit:avx2", Timing(0.25, mean=0.5))
    assert (skipped.status, skipped.reason) == ("skipped", "Data type not supported")


def test_a_real_run_against_its_benchdnn_text(tmp_path):
    words, ours, text = "--mode=S 4x4:4x4 4x8:8x4", tmp_path / "a.jsonl", tmp_path / "b.txt"
    benchpy("matmul", words, "-o", ours)
    text.write_text(benchpy("--matmul", words).out)
    run = recorded("compare", text, ours)
    assert run.code == 0 and [record["ratio"] > 0 for record in run.records[1:]] == [True, True]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"schema": 1', '"schema": 2', ":1: schema 2"),
        ('"min": 1.0', '"min": NaN', ":2: .*time_ms.min"),
        ('"driver"', '"drive"', ":2: .*missing .*`driver`"),
        ('"passed"', '"fine"', ":2: .*'fine'.*status"),
        ('"index":', "index", ":2: this line is no JSON record"),
    ],
)
def test_a_damaged_file_names_its_line(tmp_path, old, new, message):
    path = store(tmp_path / "run.jsonl", result())
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load(path)
