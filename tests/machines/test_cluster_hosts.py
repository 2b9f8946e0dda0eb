"""What a cluster's hosts take from the client, and how they share their memory."""

import os
import shlex

import pytest
from distributed import LocalCluster

from benchpy.libraries.builds import cache_folder
from benchpy.machine.resources import usable_cores
from benchpy.runner import cluster, engine, host
from tests.support import recorded

ADDRESSES = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def spawned(monkeypatch):
    """The environments of the workers that the hosts start."""
    environments, spawn = [], engine.Launcher.spawn_worker

    def watched(launcher, library_path, environment, *rest):
        environments.append(environment)
        return spawn(launcher, library_path, environment, *rest)

    monkeypatch.setattr(engine.Launcher, "spawn_worker", watched)
    return environments


@pytest.fixture
def locks(monkeypatch):
    """For each time that a host is locked, whether a task had it to itself."""
    taken = []

    def watched(alone):
        taken.append(alone)
        return host.host_lock(alone)

    monkeypatch.setattr(cluster, "host_lock", watched)
    return taken


def test_hosts_apply_the_clients_variables_and_run_a_large_problem_alone(
    monkeypatch, spawned, locks, tmp_path
):
    monkeypatch.setattr(engine, "free_memory", lambda: 200 << 20)  # for one problem, not two
    for name in host.client_variables():
        monkeypatch.delenv(name)
    of_client = dict(os.environ)
    of_client |= {"BENCHPY_LIB": "3.13", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "7"}
    of_client |= {"BENCHPY_CACHE": str(tmp_path)}
    monkeypatch.setattr("tests.support.environment", lambda: of_client)
    # Dask's nanny sets the first three.
    of_host = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "65536"}
    of_host |= {"BENCHPY_LIB": "2.6", "ONEDNN_MAX_CPU_ISA": "SSE41", "ONEDNN_VERBOSE": "1"}
    of_host |= {"BENCHPY_CACHE": str(cache_folder().parent)}
    for name, value in of_host.items():
        monkeypatch.setenv(name, value)
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **ADDRESSES) as local:
        run = recorded("eltwise --mode=C --scheduler", local.scheduler_address, "64x64")
    (result,) = run.results
    assert (result["status"], locks) == ("passed", [False, False, True])
    assert result["lib"].startswith("3.13") and result["isa"] != "sse41"
    assert result["threads"] == usable_cores()
    applied = run.records[0]["environment"]
    assert applied["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] == "7" and "ONEDNN_VERBOSE" not in applied
    assert spawned
    for environment in spawned:
        assert applied.items() <= environment.items()
        assert not {"ONEDNN_VERBOSE", "MKL_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"} & {*environment}
    assert of_host.items() <= os.environ.items()
    assert "ONEDNN_PRIMITIVE_CACHE_CAPACITY" not in os.environ


def test_the_client_hears_of_a_wrapper_that_objects_on_a_host():
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **ADDRESSES) as local:
        wrap = shlex.quote("""--wrap=sh -c '"$@"; exit 99' sh""")
        run = recorded("eltwise --mode=C 4x4", wrap, "--scheduler", local.scheduler_address)
    assert (run.code, run.statuses) == (1, ["passed"])
    assert "FAILED: --wrap: sh ended with exit status 99" in run.out
