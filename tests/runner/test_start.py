"""What makes a run start quickly, and what must not suffer from that."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import xxhash

from benchpy import InputError, Session
from tests.support import environment

SLOW_IMPORTS = {
    *("asyncio", "concurrent", "distributed", "elftools", "plotly", "rattler", "regex", "scipy"),
    *("yaml", "benchpy.fuzz", "benchpy.program", "benchpy.ref.matmul"),
}


def test_one_problem_imports_nothing_slow_in_any_process():
    words = ["conv", "--lib=3.13", "--fix-times-per-prb=1", "ic16ih5oc16kh3"]
    done = subprocess.run(
        [sys.executable, "-m", "benchpy", *words],
        capture_output=True,
        text=True,
        env=environment(PYTHONPROFILEIMPORTTIME="1"),
        check=True,
    )
    imported = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    assert imported.count("benchpy.worker.child") == 2  # one verifies, and one times
    assert not SLOW_IMPORTS.intersection(imported)


def test_a_timing_worker_is_bound_again_after_its_imports(monkeypatch):
    for name in ("OMP_PROC_BIND", "GOMP_CPU_AFFINITY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OMP_PLACES", "threads")
    before = set(psutil.Process().children())
    with Session("3.13") as session:
        session.run("matmul", "2x2:2x2", fix_times_per_prb=1)
        workers = set(psutil.Process().children()) - before
        cpus = {w.environ()["OMP_PROC_BIND"]: os.sched_getaffinity(w.pid) for w in workers}
    assert len(cpus["true"]) == 1 and cpus["false"] == os.sched_getaffinity(0)


def test_bad_input_leaves_no_worker_whose_library_could_change_unnoticed():
    before = set(psutil.Process().children())
    with Session("3.13") as session:
        with pytest.raises(InputError, match="2x2:3x3"):
            session.run("matmul", "2x2:3x3")
        assert set(psutil.Process().children()) <= before


def test_bad_input_is_told_before_a_bad_library():
    with Session("absent") as session, pytest.raises(InputError, match="2x2:3x3"):
        session.run("matmul", "2x2:3x3")


def test_a_library_is_known_by_the_hash_of_its_whole_file():
    with Session() as session:
        library = session.targets()[0].library
    assert library.content_hash == xxhash.xxh3_128_hexdigest(Path(library.path).read_bytes())
