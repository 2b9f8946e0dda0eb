"""Where threads and timed tensors lie, on mocks of machines with SMT and with two NUMA nodes."""

import json
import mmap
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchpy import Session
from benchpy.libraries.discovery import find_library
from benchpy.machine import topology
from benchpy.model.operation import Tensor
from benchpy.model.settings import ColdCache, Settings
from benchpy.native import first_touch
from benchpy.native.kernel import Execution
from benchpy.runner.environment import Launch, Purpose, worker_environment
from benchpy.verify.buffers import AlignedAllocator
from benchpy.worker import cold
from tests.support import environment


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(siblings=(), allowed=range(8), nodes=()):
        for cpu, text in enumerate(siblings):
            write(tmp_path / f"cpu/cpu{cpu}/topology/thread_siblings_list", f"{text}\n")
        for node, text in enumerate(nodes):
            write(tmp_path / f"node/node{node}/cpulist", f"{text}\n")
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))

    monkeypatch.setattr(topology, "SYSTEM", tmp_path)
    for name in [name for name in os.environ if name.startswith(("OMP_", "GOMP_", "KMP_"))]:
        monkeypatch.delenv(name)
    return make


FAR_SIBLINGS = ["0,4", "1,5", "2,6", "3,7"] * 2
NEAR_SIBLINGS = ["0-1", "0-1", "2-3", "2-3", "4", "5"]  # the last two cores have no SMT


@pytest.mark.parametrize(
    ("siblings", "allowed", "order"),
    [
        (FAR_SIBLINGS, range(8), [0, 1, 2, 3, 4, 5, 6, 7]),
        (FAR_SIBLINGS, [0, 4, 5, 7], [0, 5, 7, 4]),
        (NEAR_SIBLINGS, range(6), [0, 2, 4, 5, 1, 3]),
        (NEAR_SIBLINGS, [1, 2, 3], [1, 2, 3]),
        ([], [3, 1], [1, 3]),
    ],
)
def test_each_core_comes_once_before_any_comes_twice(machine, siblings, allowed, order):
    machine(siblings, allowed)
    assert topology.cpus_one_per_core_first() == order


def test_four_timing_threads_get_four_cores(machine, tmp_path, monkeypatch):
    machine(FAR_SIBLINGS)
    source, mock = Path(__file__).with_name("two_threads_a_core.c"), tmp_path / "mock.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", mock, "-ldl"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(mock))
    monkeypatch.setenv("BINDINGS", str(tmp_path / "bindings"))
    with Session(threads=4) as session:
        (result,) = session.run("eltwise", "64x4096", mode="S")
    masks = set(map(int, (tmp_path / "bindings").read_text().split()))
    assert result.time_ms and masks == {0b10001 << core for core in range(4)}


@pytest.mark.parametrize(
    ("own", "purpose", "binding", "places"),
    [
        ({}, Purpose.TIME, "true", "cores"),
        ({"OMP_PROC_BIND": "TRUE"}, Purpose.TIME, "TRUE", "cores"),
        ({"OMP_PROC_BIND": "false"}, Purpose.TIME, "false", None),
        ({"OMP_PROC_BIND": "close"}, Purpose.TIME, "close", None),
        ({"OMP_PLACES": "threads"}, Purpose.TIME, "true", "threads"),
        ({"GOMP_CPU_AFFINITY": "0 4"}, Purpose.TIME, "true", None),
        ({"KMP_AFFINITY": "compact"}, Purpose.TIME, "true", None),
        ({"OMP_PLACES": "threads"}, Purpose.VERIFY, "false", None),
    ],
)
def test_a_users_own_binding_is_kept(machine, monkeypatch, own, purpose, binding, places):
    machine(FAR_SIBLINGS)
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    given = worker_environment(Launch("lib.so", "", "none", 4, purpose), 1)
    assert (given["OMP_PROC_BIND"], given.get("OMP_PLACES")) == (binding, places)


def test_no_cores_are_asked_for_where_the_system_lists_none(machine):
    machine()
    assert "OMP_PLACES" not in worker_environment(Launch("lib.so", "", "none", 4, Purpose.TIME), 1)


# Prints, for each move of the calling thread, where it goes and the pages touched before it.
TOUCHING = """
import json, mmap, os, pathlib, sys
from benchpy.machine import topology
from benchpy.native.backend import open_library
from benchpy.native.first_touch import FirstTouch

topology.SYSTEM = pathlib.Path(sys.argv[2])
memory, move, moves = bytearray(b"x" * 4 * mmap.PAGESIZE), os.sched_setaffinity, []

def watched(thread, cpus):
    moves.append((sorted(cpus), [n for n in range(4) if not memory[n * mmap.PAGESIZE]]))
    move(thread, cpus)

os.sched_setaffinity = watched
api = open_library(sys.argv[1])
FirstTouch(api.library, api.threads).spread(memoryview(memory))
print(json.dumps(moves))
"""


@pytest.mark.skipif(len(topology.allowed_cpus()) < 2, reason="two nodes need two CPUs")
def test_each_part_is_first_touched_on_the_node_of_its_openmp_thread(tmp_path):
    a, b = sorted(topology.allowed_cpus())[:2]
    write(tmp_path / "node/node0/cpulist", f"{a}\n")
    write(tmp_path / "node/node1/cpulist", f"{b}\n")
    variables = environment(
        OMP_NUM_THREADS="2", OMP_PLACES=f"{{{b}}},{{{a}}}", OMP_PROC_BIND="true"
    )
    command = [sys.executable, "-c", TOUCHING, find_library("3.13"), tmp_path]
    moves = json.loads(subprocess.check_output(command, env=variables))
    assert moves == [[[b], []], [[a], [0, 1]], [[b], [0, 1, 2, 3]]]


@pytest.mark.parametrize(
    ("nodes", "allowed", "threads", "moves"),
    [
        (["0-3", "", "4-7"], range(1, 7), 4, [{1, 2, 3}] * 2 + [{4, 5, 6}] * 2 + [{*range(1, 7)}]),
        (["0-3", "4-7"], range(8), 1, []),
        (["0-3", "4-7"], range(4), 4, []),
        (["0-7"], range(8), 8, []),
    ],
)
def test_unbound_threads_spread_memory_only_over_several_nodes(
    machine, monkeypatch, nodes, allowed, threads, moves
):
    machine(allowed=allowed, nodes=nodes)
    made, memory = [], bytearray(b"x" * 8 * mmap.PAGESIZE)
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: made.append(cpus))
    library = SimpleNamespace(runtime="TBB")
    first_touch.FirstTouch(library, SimpleNamespace(count=threads, places=[])).spread(
        memoryview(memory)
    )
    assert (made, memory.count(0)) == (moves, 8 if moves else 0)


@pytest.mark.parametrize(("large_copy", "sizes"), [(10**6, [3 * 3072]), (1, [1024, 2048] * 3)])
def test_timed_tensors_and_their_cold_copies_are_spread_before_they_are_filled(
    monkeypatch, large_copy, sizes
):
    monkeypatch.setattr(cold, "cache_bytes", lambda: 3072)
    monkeypatch.setattr(cold, "_LARGE_COPY", large_copy)
    seen = []

    def spread(fresh):
        assert not any(fresh)
        seen.append(fresh)

    allocator = AlignedAllocator(spread)
    buffers = {"src": allocator.allocate("src", 1024), "dst": allocator.allocate("dst", 2048)}
    for buffer in buffers.values():
        buffer.raw.fill(7)
    with ExitStack() as owner:
        loaded = SimpleNamespace(
            case=SimpleNamespace(settings=Settings(cold_cache=ColdCache("all")), owner=owner),
            buffers=buffers,
            kernel=SimpleNamespace(tensors={name: Tensor(name, (1,), "u8") for name in buffers}),
            execution=Execution(lambda: 0, lambda status: None),
        )
        cold.make_cold(loaded, lambda size: None, spread)
    assert list(map(len, seen)) == [1024, 2048, *sizes]
    assert np.all(np.concatenate(seen) == 7)
