"""--bisect: the exit statuses for `git bisect run`, and the manual's commands under git itself."""

import sys

import numpy as np
import pytest

from benchmarks.planted_history import (
    CRASHES_ON_LOAD,
    DOES_NOT_COMPILE,
    LACKS_A_SYMBOL,
    PlantedHistory,
    with_variables,
)
from benchpy import InputError, Session, cli
from benchpy.analysis.changes import compare_statuses
from benchpy.commands.common.bisecting import Mark, judge_commit
from benchpy.finished_run import Run
from benchpy.model.comparison import Change
from benchpy.model.records import replace
from benchpy.model.run_info import ComparisonTerms
from benchpy.model.settings import Mode
from benchpy.model.status import SkipCause, Status
from benchpy.model.target import LibraryInfo
from benchpy.report import Stream, deliver
from tests.records import info_of, result
from tests.support import ROOT, forwarding_library

FAULTY = ROOT / "tests" / "verify" / "faulty_dnnl.c"
PROBLEM = "--mode=C 6x8:8x4"
GOOD, BAD, SKIP, STOP = 0, 1, 125, 128


def test_the_manual_finds_the_commit_of_a_wrong_result(tmp_path):
    right, wrong = with_variables(FAULTY, FAULT="none"), with_variables(FAULTY, FAULT="wrong")
    untestable = [right + CRASHES_ON_LOAD, right + DOES_NOT_COMPILE, right + LACKS_A_SYMBOL]
    sources = [right, right, *untestable, right, wrong, wrong]
    found, output = PlantedHistory(tmp_path, sources).follow_manual("A wrong result")
    assert found == sources.index(wrong)
    for met in ("undefined symbol: absent", "does not compile", "bisect: good", "bisect: bad"):
        assert met in output


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    (folder / "empty").mkdir()
    (folder / "text.so").write_text("no library\n")
    texts = {"faulty": FAULTY.read_text(), "unresolved": LACKS_A_SYMBOL}
    texts |= {"crashes": CRASHES_ON_LOAD, "sound": ""}
    texts["hangs"] = "int pause(void); __attribute__((constructor)) void hang(void) { pause(); }"
    for name, text in texts.items():
        (folder / f"{name}.c").write_text(text)
        forwarding_library(folder / f"{name}.c", folder / f"{name}.so")
    (folder / "reused").mkdir()
    (folder / "reused" / "libdnnl.so.3.13").hardlink_to(folder / "sound.so")
    (folder / "reused" / "libdnnl.so.3.12").hardlink_to(folder / "faulty.so")
    (folder / "reused" / "libdnnl.so").symlink_to("libdnnl.so.3.12")
    (folder / "suite.yaml").write_text("runs: [{driver: matmul, problems: '6x8:8x4'}]\n")
    (folder / "model.log").write_text(
        "onednn_verbose,exec,cpu,matmul,gemm:jit,undef,src_f32::blocked:ab:f0 "
        "wei_f32::blocked:ab:f0 dst_f32::blocked:ab:f0,,,6x8:8x4:6x4,0.01\n"
    )
    (folder / "timed").write_text("--mode=P --fix-times-per-prb=1 6x8:8x4\n")
    np.save(folder / "src.npy", np.zeros((6, 8)))
    (folder / "objects").write_text('#!/bin/sh\n"$@"\ncase "$*" in *$FAULT*) exit 99; esac\n')
    (folder / "objects").chmod(0o755)
    (folder / "full.csv").symlink_to("/dev/full")
    return folder


@pytest.fixture
def status_of(builds, monkeypatch):
    """Runs a command in this process, which spares each of the many cases a start of Python."""
    monkeypatch.chdir(builds)

    def run(line, fault="none"):
        monkeypatch.setenv("FAULT", fault)
        monkeypatch.setattr(sys, "argv", ["benchpy", *line.split()])
        return cli._outcome()[0]

    return run


@pytest.mark.parametrize(
    "build", ["absent.so", "empty", "text.so", "unresolved.so", "crashes.so", "hangs.so"]
)
def test_a_build_that_cannot_be_loaded_is_skipped(status_of, monkeypatch, capfd, build):
    if build == "hangs.so":
        monkeypatch.setattr("benchpy.runner.workers._LOAD_SECONDS", 1)
    else:
        assert status_of(f"matmul --lib {build} {PROBLEM}") == 2
    assert status_of(f"matmul --bisect --lib {build} {PROBLEM}") == SKIP
    last_line = capfd.readouterr().err.splitlines()[-1]
    assert last_line.startswith("bisect: skip: ") and build in last_line


@pytest.mark.parametrize(
    "command",
    [
        "run suite.yaml --mode=C --lib",
        "replay model.log --mode=C --lib",
        "--matmul 6x8:8x4 --lib",
        f"gate matmul {PROBLEM} --base 3.13 --new",
    ],
)
def test_each_command_takes_the_flag(status_of, command):
    assert status_of(f"{command} absent.so --bisect") == SKIP
    assert status_of(f"{command} faulty.so --bisect", fault="wrong") == BAD


def test_a_gate_tells_the_new_build_from_the_base(status_of):
    gate = f"gate --bisect matmul {PROBLEM}"
    assert status_of(f"{gate} --base 3.13 --new faulty.so") == GOOD
    assert status_of(f"{gate} --base 3.13 --new unresolved.so") == SKIP
    assert status_of(f"{gate} --base unresolved.so --new 3.13") == STOP
    assert status_of(f"{gate} --base absent.so --new 3.13") == STOP
    assert status_of(f"{gate} --base 3.13 --new 3.13") == STOP


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("matmul --lib 3.13 --batch=timed", SKIP),
        ("--matmul --lib 3.13 --batch=timed", SKIP),
        (f"matmul --lib 3.13 --data=src.npy {PROBLEM}", SKIP),
        (f"gate matmul --base 3.13 --new sound.so --data=src.npy {PROBLEM}", SKIP),
        ("matmul --lib 3.13 --mode=R 6x8:8x4", GOOD),
        ("matmul --lib 3.13 --mode=B 6x8:8x4", GOOD),
    ],
)
def test_a_run_that_could_not_have_shown_the_fault_is_not_good(status_of, words, expected):
    assert status_of(f"{words} --bisect") == expected


def test_a_wrapper_that_objects_makes_a_build_bad_unless_it_objects_to_the_base_too(status_of):
    line = f"matmul --bisect --wrap=./objects {PROBLEM}"
    assert status_of(f"{line} --lib sound.so", fault="sound.so") == BAD
    assert status_of(f"gate {line} --base 3.13 --new sound.so", fault="sound.so") == BAD
    assert status_of(f"gate {line} --base 3.13 --new sound.so", fault=".so") == SKIP


def test_a_build_that_is_too_old_is_skipped(status_of):
    assert status_of("gnorm --bisect --lib 2.6 --mode=C g2mb2ic4ih3") == SKIP


@pytest.mark.parametrize(
    ("line", "usual"),
    [
        ("matmul --lib 3.13 6x8:9x4", 2),
        ("matmol --lib 3.13 6x8:8x4", 2),
        ("gate --new 3.13 matmul 6x8:8x4", 2),
        (f"matmul --lib 3.13 --wrap no-such-program {PROBLEM}", 2),
        (f"matmul --lib 3.13 -o full.csv {PROBLEM}", 1),
        ("matmul --lib 3.13 --mode=L 6x8:8x4", 0),
    ],
)
def test_what_is_no_fault_of_the_commit_stops_the_bisection(status_of, line, usual):
    assert (status_of(line), status_of(f"{line} --bisect")) == (usual, STOP)


@pytest.mark.parametrize("flags", ["", "--lib 3.13,faulty.so", "--lib 3.13 --resume -o out.jsonl"])
def test_flags_that_would_judge_another_library_are_refused(status_of, flags):
    assert status_of(f"matmul --bisect {flags} {PROBLEM}") == STOP


def test_a_reused_build_folder_means_the_library_that_was_built_last(status_of):
    assert status_of(f"matmul --bisect --lib reused {PROBLEM}", fault="wrong") == BAD


def test_a_bug_in_benchpy_stops_the_bisection(status_of, monkeypatch):
    monkeypatch.setattr(Session, "run", lambda *_, **__: 1 / 0)
    assert status_of(f"matmul --bisect --lib 3.13 {PROBLEM}") == STOP


def mark_of(info, records):
    return judge_commit(Run(records, deliver(Stream(info, records)), (), ())).mark


@pytest.mark.parametrize(
    ("status", "fields", "beside_a_pass"),
    [
        *((status, {}, Mark.BAD) for status in ("failed", "crashed", "timeout", "invalid")),
        ("error", {}, Mark.SKIP),
        ("unsupported", {}, Mark.SKIP),
        ("unchecked", {}, Mark.SKIP),
        ("listed", {}, Mark.SKIP),
        ("mistrusted", {}, Mark.GOOD),
        ("skipped", {"skip_cause": SkipCause.ABSENT_ISA}, Mark.SKIP),
        ("skipped", {"skip_cause": SkipCause.FILTER}, Mark.SKIP),
        ("skipped", {"skip_cause": SkipCause.MEMORY}, Mark.SKIP),
        ("skipped", {"skip_cause": SkipCause.MEANINGLESS}, Mark.GOOD),
        ("failed", {"expected_failure": "an older bug"}, Mark.GOOD),
        ("unsupported", {"expected_failure": "no bf16"}, Mark.GOOD),
    ],
)
def test_one_result_decides_beside_a_pass_but_never_hides_a_failure(status, fields, beside_a_pass):
    for other, expected in (("passed", beside_a_pass), ("failed", Mark.BAD)):
        results = [result(0, status=other), result(1, status=status, **fields)]
        assert mark_of(info_of(results), results) is expected


def test_fail_on_finds_lost_support():
    results = [result(status="unsupported")]
    assert mark_of(info_of(results, fail_on=(Status.UNSUPPORTED,)), results) is Mark.BAD


@pytest.mark.parametrize("is_dropin", [False, True])
def test_a_run_in_which_nothing_ran_is_never_good(is_dropin):
    results = [result(status="skipped", skip_cause=SkipCause.MEANINGLESS)]
    assert mark_of(info_of(results, may_skip_all=is_dropin), results) is Mark.SKIP


def mark_of_gate(mode, *cases):
    """A case is the base's status, the new one's, and any fields that timing then set."""
    results, comparisons = [], []
    for index, (base, new, timed) in enumerate(cases):
        sides = result(index, status=base, lib="base"), result(index, status=new, lib="new")
        results += sides
        comparisons.append(replace(compare_statuses(*sides), **timed))
    libraries = tuple(
        LibraryInfo(label=name, path=name, version="3.13.4", runtime="OpenMP", content_hash=name)
        for name in ("base", "new")
    )
    terms = ComparisonTerms("base", "new", len(cases), 5, paired=True, times_block=mode.times)
    info = info_of(results, comparison=terms, libraries=libraries, modes=(mode,), timed=mode.times)
    return mark_of(info, [*results, *comparisons])


UNCHANGED = ("passed", "passed", {"verdict": Change.UNCHANGED})
REGRESSED = ("passed", "passed", {"verdict": Change.REGRESSED, "blocks": True})


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (REGRESSED, Mark.BAD),
        (("passed", "failed", {}), Mark.BAD),
        (("passed", "passed", {"verdict": Change.IMPROVED}), Mark.GOOD),
        (("failed", "failed", {}), Mark.GOOD),
        (("unsupported", "unsupported", {}), Mark.GOOD),
        (("passed", "passed", {"verdict": Change.INCONCLUSIVE}), Mark.SKIP),
        (("passed", "passed", {"verdict": Change.INCONCLUSIVE, "blocks": True}), Mark.SKIP),
        (("passed", "passed", {}), Mark.SKIP),
        (("passed", "unsupported", {}), Mark.SKIP),
        (("passed", "skipped", {}), Mark.SKIP),
        (("passed", "error", {}), Mark.SKIP),
        (("error", "failed", {}), Mark.SKIP),
    ],
)
def test_one_comparison_decides_but_never_hides_a_slowdown(case, expected):
    assert mark_of_gate(Mode.VERIFY_AND_TIME, UNCHANGED, case) is expected
    assert mark_of_gate(Mode.VERIFY_AND_TIME, REGRESSED, case) is Mark.BAD


def test_a_crash_does_not_pass_for_a_slowdown():
    assert mark_of_gate(Mode.TIME, ("unchecked", "crashed", {})) is Mark.SKIP


def test_a_gate_that_decided_too_little_is_skipped():
    noisy = ("passed", "passed", {"verdict": Change.INCONCLUSIVE})
    assert mark_of_gate(Mode.VERIFY_AND_TIME, UNCHANGED, noisy, noisy) is Mark.SKIP


def test_what_neither_side_can_run_does_not_keep_a_commit_from_being_good():
    unsupported = ("unsupported", "unsupported", {})
    assert mark_of_gate(Mode.VERIFY_AND_TIME, UNCHANGED, unsupported, unsupported) is Mark.GOOD


def test_a_base_that_fails_is_refused():
    with pytest.raises(InputError, match="the base passes none"):
        mark_of_gate(Mode.VERIFY, ("failed", "passed", {}))
