"""Windows and macOS, as far as a Python on Linux can be made to lack what they lack."""

import os
from pathlib import Path

import pytest

from tests.support import ROOT, benchpy, recorded

FILES = ROOT / "tests/released/files"


def on(system):
    folders = ROOT, Path(__file__).with_name("other_system")
    return {"OTHER_SYSTEM": system, "PYTHONPATH": os.pathsep.join(map(str, folders))}


def test_report_writes_every_format_on_windows(tmp_path):
    outputs = [f"out.{suffix}" for suffix in ("jsonl", "csv", "md", "xml", "html")]
    words = (f"-o {name}" for name in outputs)
    run = benchpy("report", FILES / "merged.jsonl", *words, cwd=tmp_path, **on("win32"))
    assert (run.code, run.err) == (0, "")
    assert all("matmul" in (tmp_path / name).read_text() for name in outputs)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("compare run.jsonl run.jsonl", "unchanged"),
        ("conv --mode=L --batch=resnet50", "--conv "),
        ("--matmul --mode=L 2x3:3x4", "0:LISTED"),
    ],
)
def test_comparing_and_listing_work_on_windows(command, expected):
    run = benchpy(command, cwd=FILES, **on("win32"))
    assert run.code == 0 and expected in run.out


@pytest.mark.parametrize("command", ["matmul 2x3:3x4", "libs install 3.13"])
def test_windows_refuses_what_needs_workers_in_one_line(command):
    run = benchpy(command, **on("win32"))
    (line,) = run.err.splitlines()
    assert run.code == 2 and "on Windows" in line


def test_macos_verifies_and_times():
    run = recorded("eltwise --threads=1 --fix-times-per-prb=2 --mode=CP 8x8", **on("darwin"))
    assert (run.code, run.statuses, run.results[0]["runs"]) == (0, ["passed"], 2)
