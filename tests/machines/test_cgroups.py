"""The limits of containers, batch jobs and services, on folder trees like the kernel's."""

import os
from types import SimpleNamespace

import psutil
import pytest

from benchpy import Session
from benchpy.machine import cgroups
from benchpy.machine.resources import free_memory, usable_cores

GIB = 2**30
NO_LIMIT = 2**63 - 4096  # as version 1 writes it
V2 = [("/", "cg", "cgroup2 cgroup2 rw,nsdelegate")]


def v1(top="/"):
    return [
        (top, "cg/cpuset", "cgroup cgroup rw,cpuset"),
        (top, "cg/cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct"),
        (top, "cg/memory", "cgroup cgroup rw,memory"),
        ("/", "cg/unified", "cgroup2 cgroup2 rw"),
    ]


def in_v1(path):
    return f"5:cpuset:/other\n4:memory:{path}\n2:cpu,cpuacct:{path}\n1:name=systemd:/\n0::/\n"


def quota_v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """A machine with 64 CPUs and 100 GiB free."""

    def make(membership, mounts, files):
        lines = ["20 1 8:1 / / rw - ext4 /dev/sda1 rw"]
        for top, folder, kind in mounts:
            point = str(root / folder).replace(" ", r"\040")
            lines.append(f"30 20 0:26 {top} {point} rw,nosuid shared:4 - {kind}")
        for name, text in {"cgroup": membership, "mountinfo": "\n".join(lines), **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")

    root = tmp_path / "with a space"
    monkeypatch.setattr(cgroups, "OWN_PROCESS", root)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * GIB))
    return make


@pytest.mark.parametrize(
    ("membership", "mounts", "files", "cores"),
    [
        ("0::/", V2, {"cg/cpu.max": "400000 100000"}, 4),
        ("0::/", V2, {"cg/cpu.max": "max 100000"}, 64),
        ("0::/", V2, {"cg/cpu.max": "125000 50000"}, 2),
        ("0::/", V2, {"cg/cpu.max": "10000 100000"}, 1),
        ("0::/", V2, {"cg/cpu.max": "9900000 100000"}, 64),
        ("0::/a/b:c/d", V2, {"cg/a/b:c/cpu.max": "3 1", "cg/a/b:c/d/cpu.max": "8 1"}, 3),
        ("0::/a", V2, {"cg/other/cpu.max": "1 1", "cg/a/child/cpu.max": "1 1"}, 64),
        ("0::/../a", V2, {"cg/cpu.max": "1 1", "a/cpu.max": "1 1"}, 64),
        (in_v1("/docker/1"), v1("/docker/1"), quota_v1("cg/cpu,cpuacct", 200_000), 2),
        (in_v1("/docker/1/a"), v1("/docker/1"), quota_v1("cg/cpu,cpuacct/a", 300_000), 3),
        (in_v1("/a/b"), v1(), quota_v1("cg/cpu,cpuacct/a", 500_000), 5),
        (in_v1("/a/b"), v1(), quota_v1("cg/cpu,cpuacct/a/b", -1), 64),
        (in_v1("/a/b"), v1(), quota_v1("cg/cpu,cpuacct/other", 100_000), 64),
    ],
)
def test_the_tightest_quota_above_the_process_counts(tree, membership, mounts, files, cores):
    tree(membership, mounts, files)
    assert usable_cores() == cores


@pytest.mark.parametrize(
    ("membership", "mounts", "files", "gibibytes"),
    [
        ("0::/", V2, {"cg/memory.max": "max", "cg/memory.high": "max"}, 100),
        ("0::/", V2, {"cg/memory.max": 4 * GIB, "cg/memory.stat": f"anon {5 * GIB}"}, 0),
        ("0::/a.slice/b", V2, {"cg/a.slice/b/memory.high": 6 * GIB}, 6),
        (
            "0::/job/step/task",
            V2,
            {
                "cg/job/memory.max": 16 * GIB,
                "cg/job/memory.stat": f"anon {9 * GIB}\nfile {5 * GIB}\nshmem {GIB}\nanon_thp 8",
                "cg/job/step/memory.max": 8 * GIB,
                "cg/job/step/memory.stat": f"anon {GIB}",
                "cg/job/step/task/memory.max": "max",
            },
            6,
        ),
        (
            in_v1("/slurm/job/step"),
            v1(),
            {
                "cg/memory/memory.limit_in_bytes": NO_LIMIT,
                "cg/memory/slurm/job/memory.limit_in_bytes": 8 * GIB,
                "cg/memory/slurm/job/memory.stat": f"rss 0\ntotal_rss {3 * GIB}\ntotal_cache {GIB}",
                "cg/memory/slurm/job/step/memory.limit_in_bytes": NO_LIMIT,
            },
            5,
        ),
        (
            in_v1("/pod/1"),
            v1("/pod/1"),
            {"cg/memory/memory.stat": f"hierarchical_memory_limit {3 * GIB}\ntotal_rss {GIB}"},
            2,
        ),
        (
            in_v1("/"),
            v1(),
            {
                "cg/memory/memory.limit_in_bytes": 16 * GIB,
                "cg/memory/memory.stat": (
                    f"rss {GIB}\nshmem {8 * GIB}\ntotal_rss {GIB}\ntotal_shmem {8 * GIB}"
                ),
            },
            7,
        ),
    ],
)
def test_the_group_with_the_least_memory_left_counts(tree, membership, mounts, files, gibibytes):
    tree(membership, mounts, files)
    assert free_memory() == gibibytes * GIB


def test_a_system_without_groups_has_no_limits(tree):
    assert (usable_cores(), free_memory()) == (64, 100 * GIB)


def test_a_run_keeps_to_its_groups_limits(tree, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    tree("0::/a/b", V2, {"cg/a/cpu.max": "150000 100000", "cg/a/memory.max": GIB // 4})
    with Session() as session:
        run = session.run("eltwise", "4x4 8192x8192", mode="C")
    assert [(r.threads, r.status) for r in run] == [(1, "passed"), (1, "skipped")]
