"""A wrapper library stays the same file when the library behind it is rebuilt."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from benchpy.libraries.discovery import find_library
from tests.support import benchpy

RUN = "shuffle --mode=C --lib ./libwrapper.so 2x4x2 2x4x3"


@pytest.fixture
def core(tmp_path, monkeypatch):
    """A copy of oneDNN, to which `libwrapper.so` in the current folder forwards."""
    monkeypatch.chdir(tmp_path)
    real = find_library("3.13")
    copy = Path(shutil.copy(real, tmp_path / "libdnnl.so.3"))
    Path("empty.c").write_text("int unused;")
    link = ["-Wl,--no-as-needed", copy, f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"]
    runtime = [real.parent / name for name in ("libstdc++.so.6", "libgomp.so.1", "libgcc_s.so.1")]
    link += [*runtime, f"-Wl,-rpath,{real.parent}"]
    subprocess.run(["cc", "-shared", "-fPIC", "empty.c", "-o", "libwrapper.so", *link], check=True)
    return copy


def rebuild(core):
    with core.open("ab") as file:
        file.write(b"another build")


def test_a_run_does_not_resume_on_a_rebuilt_core(core):
    assert benchpy(RUN, "-o r.jsonl").code == 0
    assert benchpy(RUN, "-o r.jsonl --resume").code == 0
    rebuild(core)
    refused = benchpy(RUN, "-o r.jsonl --resume")
    assert refused.code == 2 and "the library behind the wrapper" in refused.err


def test_a_file_that_does_not_name_the_core_is_not_resumed(core):
    benchpy(RUN, "-o r.jsonl")
    header, first, _ = Path("r.jsonl").read_text().splitlines()
    info = json.loads(header)
    del info["libraries"][0]["core_hash"]
    Path("r.jsonl").write_text(f"{json.dumps(info)}\n{first}\n")
    run = benchpy(RUN, "-o r.jsonl --resume")
    assert run.code == 2 and "the library behind the wrapper" in run.err
    assert "1 passed" in benchpy("report r.jsonl").out


def test_runs_on_two_cores_stand_side_by_side(core):
    benchpy(RUN, "-o a.jsonl")
    rebuild(core)
    benchpy(RUN, "-o b.jsonl")
    assert "3.13.4#2" in benchpy("report a.jsonl b.jsonl").out


def test_shards_on_two_cores_make_no_whole_run(core):
    benchpy(RUN, "--shard=1/2 -o a.jsonl")
    rebuild(core)
    benchpy(RUN, "--shard=2/2 -o b.jsonl")
    run = benchpy("report a.jsonl b.jsonl")
    assert run.code == 1 and "different commands or libraries" in run.err
