"""Runs benchpy as a user does."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchpy import Session
from benchpy.libraries.discovery import find_library
from benchpy.model.status import FAILURES
from tests.warm_start import WarmStart

ROOT = Path(__file__).parents[1]
GRAPH_DRIVERS = {"graph", "sdpa", "mlp"}
COMMAND = [sys.executable, "-m", "benchpy"]
_TIMEOUT = 600  # seconds
_DISTURBED = re.compile(r"warning: other work disturbed .*\n")


@dataclass
class Run:
    code: int
    out: str
    err: str
    records: list
    disturbance: str = ""

    @property
    def results(self):
        return self.of_type("result")

    def of_type(self, kind):
        return [record for record in self.records if record["type"] == kind]

    @property
    def statuses(self):
        return [result["status"] for result in self.results]


def environment(**variables):
    return os.environ | {"PYTHONPATH": str(ROOT)} | variables


_WARM_START = WarmStart(environment())


def benchpy(*args, cwd=None, stdin=None, cold=False, **variables):
    """Runs a command. A text argument is split as a shell would; paths stay whole.

    With `cold` it gets a Python of its own, and none of the shortcuts of `tests/warm_start.py`.
    """
    words = [w for a in args for w in (shlex.split(a) if isinstance(a, str) else [str(a)])]
    given, done = environment(**variables), None
    if stdin is None and not cold:
        done = _WARM_START.run(words, cwd, given, _TIMEOUT)
    done = done or subprocess.run(
        [*COMMAND, *words],
        capture_output=True,
        text=True,
        input=stdin,
        cwd=cwd,
        env=given,
        timeout=_TIMEOUT,
    )
    assert "Traceback" not in done.stderr, done.stderr
    # Tests run side by side, and so disturb each other's times.
    disturbance = "".join(_DISTURBED.findall(done.stderr))
    return Run(done.returncode, done.stdout, _DISTURBED.sub("", done.stderr), [], disturbance)


def recorded(*args, **keywords):
    """Like `benchpy`, with the records of a .jsonl output."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out.jsonl")
        run = benchpy(*args, "-o", path, **keywords)
        if path.exists():
            run.records = [json.loads(line) for line in path.read_text().splitlines()]
    return run


def unexpected_failures(run):
    """The reason for each failure that is no known bug of the run's library."""
    failures = (result for result in run.results if result["status"] in FAILURES)
    return {each["problem"]: each["reason"] for each in failures if "known_bug" not in each}


def listed_as_unsupported():
    """For each smoke problem that some library lacks with AVX-512, the versions that lack it."""
    lines = (ROOT / "tests" / "drivers" / "unsupported.tsv").read_text().splitlines()
    return {problem: versions.split() for versions, problem in (line.split("\t") for line in lines)}


def unexpectedly_not_run(run):
    """The reason for each smoke problem that should have run on the run's library, and did not."""
    series = run.records[0]["libraries"][0]["version"].rpartition(".")[0]
    listed = listed_as_unsupported()

    def is_excused(result):
        lacks_bf16 = not result["isa"].startswith(("avx512", "avx10"))
        if lacks_bf16 and "bf16" in result["problem"]:
            return True
        if result["driver"] in GRAPH_DRIVERS and series != "3.13":
            return result.get("needs_newer_library")
        return series in listed.get(result["problem"], ())

    return {
        r["problem"]: r["reason"]
        for r in run.results
        if r["status"] == "skipped" or (r["status"] == "unsupported" and not is_excused(r))
    }


@cache
def usable_isas(lib="3.13"):
    with Session(lib, "all") as session:
        return [target.isa for target in session.targets()]


def forwarding_library(source, built, *flags):
    """Builds a C file into a library that depends on oneDNN 3.13 for all that it lacks."""
    real = find_library("3.13")
    link = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}", "-ldl", "-lm"]
    subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", built, *link], check=True)
    return built
