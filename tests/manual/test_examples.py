"""Runs the commands of the README and the tutorial, as a reader does in a terminal."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchpy.libraries.discovery import find_library
from tests.manual.examples import examples, lines_not_printed
from tests.manual.pages import README, TUTORIAL
from tests.native.hidden import build_hidden
from tests.support import COMMAND, environment

EXAMPLES = examples(README) | examples(TUTORIAL)
# The steps that are not run, by their first lines.
LEFT_OUT = {
    # tests/test_package.py installs the package.
    "python3 -m venv .venv",
    ". .venv/bin/activate",
    "pip install .",
    # That is these tests.
    "bash tests/run",
    # The tests have no PyTorch. model.log is what this program logged on PyTorch 2.13.
    "import torch",
    "OMP_NUM_THREADS=1 ONEDNN_VERBOSE=1 python model.py > model.log",
}
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def first_line(step):
    return step.text.partition("\n")[0]


def steps_to_run(place):
    return [step for step in EXAMPLES[place] if first_line(step) not in LEFT_OUT]


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """Those of an active environment that has benchpy, and a stand-in for PyTorch."""
    folder = tmp_path_factory.mktemp("environment")
    torch = folder / "lib/python3.12/site-packages/torch/lib/libtorch_cpu.so"
    build_hidden(find_library("3.13"), torch)
    program = folder / "benchpy"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return environment(PATH=path, VIRTUAL_ENV=str(folder), TERM="xterm", COLUMNS="400")


def run_in_terminal(command, folder, variables):
    """Gives the exit status, and the text on the screen."""
    screen, terminal = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, cwd=folder, env=variables, **streams) as process:
        os.close(terminal)
        printed = b""
        with suppress(OSError):  # which is how a terminal says that nobody writes to it any more
            while chunk := os.read(screen, 65536):
                printed += chunk
    os.close(screen)
    return process.returncode, _ESCAPE_SEQUENCE.sub("", printed.decode()).replace("\r", "")


@pytest.mark.parametrize("place", list(filter(steps_to_run, EXAMPLES)))
def test_an_example_does_what_it_shows(place, tmp_path, variables):
    shutil.copy(Path(__file__).with_name("model.log"), tmp_path)
    for step in steps_to_run(place):
        interpreter = sys.executable if step.is_python else "sh"
        status, output = run_in_terminal([interpreter, "-c", step.text], tmp_path, variables)
        assert status == step.status and "Traceback" not in output, f"{step.text}\n{output}"
        assert lines_not_printed(step.shown, output) == [], output
        for written in re.findall(r" -o (\S+)", step.text):
            assert (tmp_path / written).stat().st_size


def test_all_that_is_left_out_is_still_shown():
    assert {first_line(step) for steps in EXAMPLES.values() for step in steps} >= LEFT_OUT


@pytest.mark.parametrize(
    ("shown", "printed", "matches"),
    [
        ("8x64  passed  1.21  jit:avx2", "8x64  passed  ?12  3%  brg:avx512_core", True),
        ("8x64  passed  1.21  jit:avx2", "8x64  failed  1.21  jit:avx2", False),
        ("The total is 44.6 ms, for ...", "The total is 297 ms, for 20 problems", True),
        ("The total is 44.6 ms", "The sum is 44.6 ms", False),
        ("20 passed", "120 passed", False),
        ("oneDNN 3.13.4 (OpenMP)", "oneDNN 3.12.1 (OpenMP)", False),
    ],
)
def test_only_what_varies_may_differ(shown, printed, matches):
    assert (lines_not_printed([shown], printed) == []) == matches
