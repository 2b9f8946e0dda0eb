"""Runs that end before their time: by a signal, or because nobody reads their output."""

import errno
import io
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from time import sleep

import pytest

from benchpy import load
from benchpy.model.errors import Terminated
from benchpy.report import Stream, deliver
from benchpy.writers.base import Writer
from tests.commands.test_verdict import OUTPUTS, verdict_of_files
from tests.records import info_of, result
from tests.support import COMMAND, ROOT, benchpy, environment

LONG_RUN = "matmul --mode=P --threads=1 --max-ms-per-prb=100 --repeats-per-prb=5000 2x3:3x4"
FUZZ = "fuzz matmul --isa=default --threads=1 --jobs=1 --dt=f32"
FAILING = "--impl=ref --check-ref-impl=true"
LOG = ROOT / "tests" / "manual" / "model.log"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def under_way(line, on_hangup=signal.SIG_DFL):
    """A command that has stored its first result in r.jsonl."""

    def set_signals():  # whatever the tests themselves were started with
        signal.signal(signal.SIGHUP, on_hangup)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*COMMAND, *line.split()]
    with subprocess.Popen(command, env=environment(), preexec_fn=set_signals, **pipes) as process:
        try:
            while not Path("r.jsonl").exists() or Path("r.jsonl").read_text().count("\n") < 2:
                assert process.poll() is None, process.stderr.read()
                sleep(0.02)
            yield process
        finally:
            process.kill()


def without_reader(line):
    """The status and the standard error of a command whose output nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as output:
        command, variables = [*COMMAND, *line.split()], environment()
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=variables)
    return done.returncode, done.stderr.decode()


def test_a_hangup_leaves_whole_files_though_more_signals_follow():
    with under_way(f"{LONG_RUN} {OUTPUTS}") as process:
        process.send_signal(signal.SIGHUP)
        while process.poll() is None and not Path("r.csv").stat().st_size:  # it is finished first
            sleep(0.001)
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) in (130, -signal.SIGHUP, -signal.SIGTERM)  # if it was all but done
    assert "the run ended early" in str(verdict_of_files())


def test_a_terminal_that_is_gone_does_not_hide_why_the_run_ended():
    class Gone(Writer):
        def finish(self, summary):
            assert "the run ended early" in Path("r.md").read_text()
            raise OSError(errno.EIO, "Input/output error")

    def records():
        yield results[0]
        raise Terminated

    results = [result(0), result(1)]
    info = info_of(results)
    with pytest.raises(Terminated):
        deliver(Stream(info, records(), [Path("r.md")]), Gone(io.StringIO(), info))


def test_under_nohup_a_hangup_changes_nothing():
    with under_way(f"{LONG_RUN.replace('5000', '4')} -o r.jsonl", signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 0
    assert len(load("r.jsonl")) == 4


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_search_that_is_cut_short_does_not_pass(ending):
    outputs = OUTPUTS if ending == signal.SIGTERM else "-o r.jsonl"
    with under_way(f"{FUZZ} --stag=abx --wtag=abx --seconds=1000 {outputs}") as process:
        process.send_signal(ending)
        screen, _ = process.communicate(timeout=60)
    gap = "the run ended early, before the search was finished"
    if ending == signal.SIGTERM:
        assert process.returncode == 1 and gap in screen
        assert verdict_of_files().gaps == (gap,)
    report = benchpy("report r.jsonl -o again.jsonl")
    assert report.code == 1 and gap in report.err and gap in load("again.jsonl").verdict.gaps


def test_a_search_whose_time_is_up_is_whole():
    benchpy(FUZZ, "--seconds=0.001 -o r.jsonl")
    assert benchpy("report r.jsonl -o again.jsonl").code == 0
    assert not load("again.jsonl").verdict.gaps


def test_a_terminated_search_saves_its_findings_at_once():
    with under_way(f"{FUZZ} {FAILING} --seconds=1000 -o r.jsonl") as process:
        while '"failed"' not in Path("r.jsonl").read_text():
            sleep(0.02)
        process.terminate()
        _, told = process.communicate(timeout=60)
    assert "shrinking" not in told and "--check-ref-impl" in Path("fuzz-matmul-0.txt").read_text()


@pytest.mark.parametrize("line", [f"replay {LOG} --mode=L", "--help"])
def test_a_command_without_a_reader_ends_quietly(line):
    assert without_reader(line) == (141, "")


def test_a_run_that_loses_its_reader_finishes_its_files_and_does_not_pass():
    with under_way(f"{LONG_RUN} {OUTPUTS}") as process:
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, "")
    assert "the run ended early" in str(verdict_of_files())
