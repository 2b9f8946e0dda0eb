"""--wrap and --guard-pages: workers under an emulator, or under a program that stays."""

import os
import shlex
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from benchpy import Session, load
from tests.commands.test_verdict import agreed, drop_lines
from tests.support import COMMAND, benchpy, environment, recorded

PROBLEM = "matmul --threads=1 4x8:8x4"
# As perf does, it runs the worker as its child, and writes its file only afterwards.
PARENT = """sh -c '"$@"; status=$?; touch ended.{n}; exit $status' sh"""
OBJECTS = """sh -c '"$@"; exit 99' sh"""  # as `valgrind --error-exitcode=99` does


def wrapped(command, *words, **keywords):
    return recorded(*words, shlex.quote(f"--wrap={command}"), **keywords)


def test_an_emulator_is_an_older_cpu():
    cpu, newest, absent = "Nehalem", "sse41", "avx2"
    if "OPENBLAS_CORETYPE" in os.environ:  # numpy is held to kernels that may need AVX2
        cpu, newest, absent = "Haswell", "avx2", "avx512_core"
    emulator = f"qemu-x86_64 -cpu {cpu}"
    options = f"--lib=3.13 --mode=C --guard-pages=false --isa=default,{absent}"
    run = wrapped(emulator, PROBLEM, options)
    assert [(r["isa"], r["status"]) for r in run.results] == [
        (newest, "passed"),
        (absent, "skipped"),
    ]
    assert run.records[0]["libraries"][0]["wrap"] == emulator
    assert f"workers run under: {emulator}" in run.out


def test_each_wrapper_finishes_its_work_also_after_timing_in_turns(tmp_path):
    run = wrapped(PARENT, PROBLEM, "--lib=3.13,bundled --fix-times-per-prb=6", cwd=tmp_path)
    assert (run.statuses, run.err) == (["passed", "passed"], "")
    numbers = sorted(int(path.suffix[1:]) for path in tmp_path.iterdir())
    assert len(numbers) >= 8 and numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize(("fault", "status"), [("aborts", "crashed"), ("hangs", "timeout")])
def test_a_death_is_seen_through_the_wrapper_and_the_repro_line_has_it(
    faulty, tmp_path, fault, status
):
    words = PROBLEM, "--mode=C --timeout=1 --lib", faulty
    (result,) = wrapped(PARENT, *words, cwd=tmp_path, FAULT=fault).results
    assert result["status"] == status
    assert f"--wrap={PARENT}" in shlex.split(result["repro"])


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [("reads_after", "crashed", "read past the end of src"), ("hangs", "error", "does not tell")],
)
def test_a_wrapper_that_hides_the_signal_gets_the_library_no_false_blame(
    faulty, fault, status, reason
):
    words = PROBLEM, "--mode=C --timeout=0.5 --lib", faulty
    (result,) = wrapped("""sh -c '"$@"; exit 0' sh""", *words, FAULT=fault).results
    assert result["status"] == status and reason in result["reason"]


def test_the_drop_in_and_junit_name_the_command(tmp_path):
    run = wrapped("env A=1", "--matmul 4x8:8x4 -o", tmp_path / "run.xml")
    assert "under env A=1" in run.err and "__REPRO: '--wrap=env A=1' --matmul" in run.out
    assert 'name="wrap" value="env A=1"' in (tmp_path / "run.xml").read_text()


def test_a_wrapper_that_objects_at_its_end_fails_the_run_for_good(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("objects").write_text('#!/bin/sh\n"$@"\ntest -e content || exit 99\n')
    Path("objects").chmod(0o755)
    words = PROBLEM, "--mode=C --wrap=./objects"
    objection = "--wrap: ./objects ended with exit status 99"
    assert agreed(*words) == f"FAILED: {objection}"
    Path("content").touch()
    assert benchpy(*words, "-o sound.jsonl").code == 0
    assert benchpy(*words, "--resume -o r.jsonl").code == 1
    load("r.jsonl").save("saved.jsonl")
    for line in ("report saved.jsonl", "report sound.jsonl r.jsonl", "compare sound.jsonl r.jsonl"):
        run = benchpy(line)
        assert run.code == 1 and objection in run.out


@pytest.mark.parametrize(
    "command",
    [
        "--matmul 4x8:8x4",
        "gate matmul --mode=C --base=bundled --new=3.13 4x8:8x4",
        "fuzz sum --seconds=0.001 --isa=default --threads=1",
        "shrink matmul 4x8:8x4",
        "explain matmul 4x8:8x4",
    ],
)
def test_every_command_hears_the_wrapper(command):
    run = benchpy(command, shlex.quote(f"--wrap={OBJECTS}"))
    assert run.code == 1 and "--wrap: sh ended with exit status 99" in run.err


def test_each_call_of_a_session_hears_its_own_wrappers(monkeypatch):
    with Session(wrap="""sh -c '"$@"; exit $STATUS' sh""", jobs=1) as session:
        for status in (99, 0):
            monkeypatch.setenv("STATUS", str(status))
            assert session.run("matmul", "4x8:8x4", mode="C").verdict.passed == (status == 0)


def test_a_wrapper_that_ends_its_worker_early_is_not_tried_away(faulty, tmp_path):
    # As `valgrind --exit-on-first-error`, for an error that a fresh worker does not meet.
    once = """sh -c 'test {n} = 1 || exec "$@"; FAULT=aborts "$@"; exit 99' sh"""
    run = wrapped(once, PROBLEM, "--mode=C --jobs=1 --lib", faulty, FAULT="none")
    assert (run.statuses, run.code) == (["passed"], 1) and "exit status 99" in run.err


def test_a_file_without_the_wrappers_last_word_is_unfinished_until_it_is_resumed(tmp_path):
    path = tmp_path / "run.jsonl"
    words = PROBLEM, "--mode=C --wrap=env --resume -o", path
    assert benchpy(*words).code == 0 and not load(path).verdict.caveats
    assert benchpy(*words).code == 0 and not load(path).verdict.caveats
    drop_lines(path)
    assert "before the program of --wrap had ended" in str(load(path).verdict)
    for _ in range(2):
        assert benchpy(*words).code == 0
        assert (str(load(path).verdict), len(load(path))) == ("PASSED", 1)


@pytest.mark.parametrize("is_cut", [False, True])
def test_resuming_repeats_the_problems_only_if_their_wrapper_was_not_heard(tmp_path, is_cut):
    path = tmp_path / "run.jsonl"
    # It objects only to a worker that has run a kernel.
    wrapper = """sh -c '"$@" >log.{n} 2>&1; ! grep -qs ,exec, log.{n}' sh"""
    words = PROBLEM, "--mode=C --resume -o", path, shlex.quote(f"--wrap={wrapper}")
    assert benchpy(*words, cwd=tmp_path).code == 0
    if is_cut:
        drop_lines(path)
    run = benchpy(*words, cwd=tmp_path, ONEDNN_VERBOSE="1")
    assert (run.code, "ended with exit status 1" in run.out) == (int(is_cut), is_cut)


@pytest.mark.parametrize("faults", [("writes_after", "none"), ("none", "writes_after")])
def test_a_failure_counts_on_either_side_of_a_wrappers_interruption(faulty, tmp_path, faults):
    path = tmp_path / "run.jsonl"
    words = PROBLEM, "--mode=C --guard-pages=false --wrap=env --resume -o", path, "--lib", faulty
    benchpy(*words, FAULT=faults[0])
    drop_lines(path)
    assert benchpy(*words, FAULT=faults[1]).code == 1
    assert [result.status for result in load(path)] == ["failed"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-program -x", "there is no program 'no-such-program'"),
        ("false", "under --wrap 'false': exit status 1"),
        ("sh -c 'open", "no closing quotation"),
        (" ", "the command is empty"),
    ],
)
def test_a_bad_command_is_refused(command, message):
    run = wrapped(command, PROBLEM)
    assert (run.code, message in run.err) == (2, True)


def test_a_run_does_not_resume_under_another_command(tmp_path):
    words = PROBLEM, "--mode=C --resume -o", tmp_path / "run.jsonl"
    assert benchpy(*words, "--wrap=env").code == 0
    assert "what differs: --wrap" in benchpy(*words).err


def test_a_wrapper_and_its_worker_end_with_a_killed_run(faulty, tmp_path):
    command = [*COMMAND, *PROBLEM.split(), "--mode=C", f"--lib={faulty}", f"--wrap={PARENT}"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(FAULT="hangs")) as run:
        family = []
        while not any("libfaulty" in m.path for each in family for m in each.memory_maps()):
            time.sleep(0.05)
            assert run.poll() is None
            family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    _, left = psutil.wait_procs(family, timeout=3)
    assert len(family) == 2 and all(each.status() == psutil.STATUS_ZOMBIE for each in left)


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [
        ("reads_after", "passed", ""),
        ("writes_after", "failed", "write past the end of dst, 1 byte from it"),
        ("writes_before", "failed", "write before the start of dst"),
    ],
)
def test_without_guard_pages_stray_writes_are_still_found(faulty, fault, status, reason):
    run = recorded(PROBLEM, "--mode=C --guard-pages=false --lib", faulty, FAULT=fault)
    (result,) = run.results
    assert result["status"] == status and result.get("reason", "").startswith(reason)
    if status == "passed":
        assert "PASSED, but reads past the end of a tensor went unchecked" in run.out
    else:
        assert "--guard-pages=false" in result["repro"]
