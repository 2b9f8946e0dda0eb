"""The gate and side-by-side timing, on the real library and on wrappers that spoil it."""

from collections import Counter

import pytest

from benchmarks.gate import build_slow_library
from benchpy.commands.common import console
from benchpy.libraries.discovery import find_library
from benchpy.model.isas import ISAS
from tests.support import ROOT, benchpy, forwarding_library, recorded, usable_isas

# The wrappers know a problem by the bytes of its source and destination.
SPOILT, SPARED = "16x32:32x16", "8x32:32x8"
SPOILT_KEY, SPARED_SIZE = "2048:1024", "256"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    built = tmp_path_factory.mktemp("faulty") / "libfaulty.so"
    return forwarding_library(ROOT / "tests" / "verify" / "faulty_dnnl.c", built)


def gate(base, new, *args, **variables):
    run = recorded("gate --threads=1 --base", base, "--new", new, *args, **variables)
    return run, [record for record in run.records if record["type"] == "comparison"]


def test_a_gross_slowdown_blocks_and_a_suite_sets_thresholds(tmp_path):
    slow, suite = build_slow_library(find_library("3.13"), tmp_path), tmp_path / "suite.yaml"
    suite.write_text(
        f"runs: [{{driver: matmul, problems: ['{SPOILT}', '{SPARED}']}}]\n"
        f"thresholds: [{{match: '{SPARED}', percent: 9000}}]\n"
    )
    # Two hundred times slower, so that no load on the machine can hide it.
    run, (slowed, other) = gate("3.13", slow, suite, SLOW_PROBLEMS=SPOILT_KEY, SLOW_PERCENT="20000")
    assert run.code == 1 and run.out.endswith("FAILED: 1 regressed\n")
    assert slowed["verdict"] == "regressed" and slowed["pairs"] >= 7
    assert 1.05 < slowed["interval"][0] <= slowed["ratio"] <= slowed["interval"][1]
    assert (other["verdict"], other["threshold"], other["repro"]) == ("unchanged", 9000, None)
    assert f"\n  {slowed['repro']}\n" in run.out
    again = benchpy(
        slowed["repro"].removeprefix("benchpy"), SLOW_PROBLEMS=SPOILT_KEY, SLOW_PERCENT="20000"
    )
    assert again.out.endswith("FAILED: 1 regressed\n")
    assert run.statuses == ["passed"] * 4 and all(r["time_ms"] for r in run.results)


def test_slow_creation_is_reported_and_blocks_with_its_threshold(tmp_path):
    slow = build_slow_library(find_library("3.13"), tmp_path)
    words = f"--threshold=9000 matmul {SPOILT}"
    run, (found,) = gate("3.13", slow, words, SLOW_CREATION_MS="30")
    assert run.code == 0 and found["new_create_ms"] > found["base_create_ms"]
    assert "creation of all" in run.out and len(run.of_type("total")) == 2
    assert found["new_ms"] == pytest.approx(found["base_ms"] * found["ratio"])
    run, (found,) = gate("3.13", slow, "--create-threshold=50", words, SLOW_CREATION_MS="30")
    assert (run.code, found["verdict"]) == (1, "regressed") and "creation" in found["reason"]
    assert gate("3.13", slow, "--create-threshold=9000", words)[0].code == 0
    assert gate("3.13", slow, "--create-threshold=50 --mode=C", words)[0].code == 2


def test_under_strict_what_is_inconclusive_blocks():
    shapes = " ".join(f"{m}x8:8x8" for m in range(1, 9))
    run, found = gate("3.13", "3.13", "--strict --threshold=0.001 --max-pairs=7 matmul", shapes)
    assert len(found) == 8
    assert all(c["blocks"] == (c["verdict"] in ("inconclusive", "regressed")) for c in found)
    assert run.code == any(c["blocks"] for c in found)


@pytest.mark.parametrize(
    ("fault", "mode", "status"),
    [("wrong", "C", "failed"), ("aborts", "P", "crashed"), ("refuses", "P", "invalid")],
)
def test_a_new_failure_blocks(faulty, fault, mode, status):
    words = f"--mode={mode} matmul {SPOILT}"
    run, (found,) = gate("3.13", faulty, words, FAULT=fault)
    assert (run.code, found["verdict"], found["new_status"]) == (1, "broken", status)
    assert found["repro"] in run.out


def test_a_crash_that_does_not_repeat_still_blocks(faulty, tmp_path):
    variables = {"FAULT": "aborts_once", "ONCE": str(tmp_path / "once")}
    run, (found,) = gate("3.13", faulty, f"--mode=P matmul {SPOILT}", **variables)
    assert run.code == 1 and "did not repeat" in found["reason"]


def test_what_fails_on_the_base_does_not_block(faulty):
    words = f"--mode=C matmul {SPOILT} {SPARED}"
    run, found = gate(faulty, faulty, words, FAULT="wrong", SPARED_SIZE=SPARED_SIZE)
    assert (run.code, [c["verdict"] for c in found]) == (0, ["failing", "untimed"])
    assert "same library" in run.err


def test_a_newly_unsupported_problem_and_an_absent_isa_block():
    absent = next(isa for isa in reversed(ISAS) if isa not in usable_isas("bundled"))
    words = f"--mode=C --isa=avx2,{absent} matmul 4x4:4x4 --dt=f32:s4:f32 --attr-fpmath=strict:true"
    run, found = gate("3.13", "bundled", words, "4x4:4x4")
    assert run.code == 1
    assert Counter(c["verdict"] for c in found) == {"untimed": 1, "broken": 1, "missing": 2}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--impl=none", "the implementation filter left none"),
        ("--dt=bf16", "the chosen ISA has no bf16"),
    ],
)
def test_what_runs_on_neither_side_is_stated_and_is_not_undecided(option, cause):
    run, _ = gate("3.13", "bundled", f"--mode=C --isa=avx2 matmul 4x4:4x4 {option} 4x5:5x4 4x6:6x4")
    assert run.code == 0 and run.out.endswith(f"PASSED, but 2 of 3 did not run ({cause})\n")
    run, _ = gate("3.13", "bundled", f"--mode=C --isa=avx2 matmul {option} 4x5:5x4")
    assert run.code == 1 and f"no problem was decided; 1 of 1 did not run ({cause})" in run.out


def test_a_minority_of_slow_calls_blocks(tmp_path):
    slow = build_slow_library(find_library("3.13"), tmp_path)
    variables = {"SLOW_PROBLEMS": SPOILT_KEY, "SLOW_PERCENT": "2000", "SLOW_EVERY": "8"}
    run, (found,) = gate("3.13", slow, f"--threshold=200 matmul {SPOILT}", **variables)
    assert (run.code, found["verdict"]) == (1, "regressed") and "mean times" in found["reason"]


def test_another_fault_on_the_new_side_blocks(tmp_path):
    sides = []
    for fault in ("wrong", "aborts"):
        # Both sides get the same variables, so each has its fault compiled in.
        (source := tmp_path / f"{fault}.c").write_text(
            "#define _GNU_SOURCE\n#include <stdlib.h>\n#include <string.h>\n"
            f'#define getenv(name) (strcmp(name, "FAULT") ? getenv(name) : "{fault}")\n'
            f'#include "{ROOT}/tests/verify/faulty_dnnl.c"\n'
        )
        sides.append(forwarding_library(source, tmp_path / f"lib{fault}.so"))
    run, (found,) = gate(*sides, f"--mode=C matmul {SPOILT}")
    assert (run.code, found["verdict"]) == (1, "broken") and "another fault" in found["reason"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cnov ic1ih1oc1kh1", "did you mean conv?"),
        ("--threshold=-3 smoke", "not a percentage"),
        ("--mode=L smoke", "the gate verifies and times"),
        ("smoke --dt=f32", "a suite takes only"),
        ("", "DRIVER_OR_SUITE_OR_LOG"),
    ],
)
def test_bad_usage(words, message):
    run = benchpy("gate --base=3.13 --new=3.13", words)
    assert run.code == 2 and message in run.err


def test_targets_side_by_side_have_intervals_and_peaks():
    words = "matmul --lib=3.13 --threads=1 --isa=sse41,avx2 --fix-times-per-prb=7"
    run = recorded(words, SPOILT, cold=True)
    first, second = run.results
    assert first["runs"] == second["runs"] == 7 and "speedup" not in first
    assert second["speedup_interval"][0] <= second["speedup"] <= second["speedup_interval"][1]
    peak = second["peak"]
    assert peak["share"] == max(second["gflops"] / peak["gflops"], second["gbps"] / peak["gbps"])
    assert "A peak is" in run.out and "90% interval" in run.out


def test_the_gate_compares_each_variant_by_itself():
    run, found = gate("bundled", "3.13", "--threshold=9000 --vary dt=f32,u8:s8:u8 matmul", SPARED)
    variants = ["dt=f32", "dt=u8:s8:u8"]
    assert run.code == 0 and [each["variant"] for each in found] == variants
    assert [total["variant"] for total in run.of_type("total")] == sorted(variants * 2)


def test_the_gate_takes_the_steady_state_of_a_log_as_it_was_logged():
    log = ROOT / "tests/manual/model.log"
    words = "gate --mode=C --base bundled --new 3.13 --as-logged --window steady --top 2"
    run = recorded(words, log)
    assert run.code == 0 and "--window 19..62 left out" in run.out
    assert [(each["isa"], each["threads"]) for each in run.of_type("comparison")] == [
        ("avx2", 1)
    ] * 2
    assert "no verbose log" in benchpy(words, "smoke").err


def test_a_pipe_gets_a_line_of_progress_now_and_then(capsys, monkeypatch):
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr(console, "monotonic", lambda: next(clock))
    observer = console._Console(console.usual, keeps_records=False)
    for pair in range(1, 9):
        observer.progress(f"pair {pair}")
    assert capsys.readouterr().err == "pair 4\npair 8\n"
