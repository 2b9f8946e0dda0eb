import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from platform import node

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy import load
from benchpy.model.shard import Shard
from tests.records import info_of, result, written
from tests.support import COMMAND, ROOT, benchpy, environment, recorded

SWEEP = "matmul --mode=C --isa=sse41,avx 2x3:3x4 3x4:4x5 4x5:5x6 5x6:6x7"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@given(st.integers(0, 300), st.integers(1, 12))
def test_shards_are_even_and_make_up_the_whole(total, count):
    shards = [Shard(number, count) for number in range(1, count + 1)]
    parts = [[i for i in range(total) if shard.has(i)] for shard in shards]
    assert sorted(i for part in parts for i in part) == list(range(total))
    assert [len(part) for part in parts] == [shard.size(total) for shard in shards]
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_a_shard_does_not_get_one_value_of_a_sweep():
    assert 400 < sum(Shard(1, 2).has(i) for i in range(0, 2000, 2)) < 600


def test_report_merges_shards_and_names_missing_and_doubled_ones(tmp_path):
    for number in (1, 2, 3):
        assert benchpy(SWEEP, f"--shard {number}/3 -o {number}.jsonl", cwd=tmp_path).code == 0
    whole = recorded("report 3.jsonl 1.jsonl 2.jsonl", cwd=tmp_path)
    assert (whole.code, whole.err) == (0, "")
    assert [result["index"] for result in whole.results] == [0, 0, 1, 1, 2, 2, 3, 3]
    broken = benchpy("report 1.jsonl 3.jsonl 3.jsonl", cwd=tmp_path)
    assert broken.code == 1
    assert "missing shards: 2/3" in broken.err
    assert "doubled shards: 3/3" in broken.err


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b"])
def test_a_bad_shard_is_refused(shard):
    assert benchpy(SWEEP, "--shard", shard).code == 2


def test_resume_keeps_what_was_finished_and_repeats_nothing(tmp_path):
    path = tmp_path / "run.jsonl"
    benchpy(SWEEP, "--resume -o", path)
    lines = path.read_text().splitlines(keepends=True)
    finished = "".join(lines[:4]).replace('"status": "passed"', '"status": "failed"', 1)
    path.write_text(finished + lines[4][:30])
    run = benchpy(SWEEP, "--resume -o", path, "-o", tmp_path / "all.csv")
    assert run.code == 1
    assert path.read_text().startswith(finished)
    assert [(r["index"], r["isa"]) for r in records(path)[1:]] == [
        (index, isa) for index in range(4) for isa in ("sse41", "avx")
    ]
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 9

    whole = path.read_text()
    for change, cause in [
        ("9x9:9x9", "problems"),
        ("--lib=3.13", "libraries"),
        ("--seed=1", "settings"),
    ]:
        refused = benchpy(SWEEP, change, "--resume -o", path)
        assert (refused.code, cause in refused.err, path.read_text()) == (2, True, whole)


@pytest.mark.parametrize("words", ["--data=src.npy 2x3:3x4", "--batch=with_data"])
def test_resume_and_shards_tell_other_arrays_under_the_same_name(tmp_path, words):
    def status(*more):
        return benchpy("matmul --mode=C", words, *more, cwd=tmp_path)

    (tmp_path / "with_data").write_text("--data=src.npy 2x3:3x4")
    np.save(tmp_path / "src.npy", np.ones((2, 3)))
    assert [status("--shard=1/2 --resume -o 1.jsonl").code for _ in range(2)] == [0, 0]
    stored = (tmp_path / "1.jsonl").read_text()
    np.save(tmp_path / "src.npy", np.full((2, 3), 2.0))
    refused = status("--shard=1/2 --resume -o 1.jsonl")
    assert refused.code == 2 and "what differs: the contents of --data" in refused.err
    assert (tmp_path / "1.jsonl").read_text() == stored
    status("--shard=2/2 -o 2.jsonl")
    assert benchpy("report 1.jsonl 2.jsonl", cwd=tmp_path).code == 1


def test_a_file_that_does_not_tell_its_arrays_is_not_resumed(tmp_path):
    path, words = tmp_path / "run.jsonl", "matmul --mode=C --data=src.npy 2x3:3x4 --resume -o"
    np.save(tmp_path / "src.npy", np.ones((2, 3)))
    benchpy(words, path, cwd=tmp_path)
    header, passed = records(path)
    del header["data_hash"]
    path.write_text(f"{json.dumps(header)}\n{json.dumps(passed)}\n")
    np.save(tmp_path / "src.npy", np.zeros((2, 3)))
    run = benchpy(words, path, cwd=tmp_path)
    assert run.code == 2 and "the contents of --data" in run.err
    assert records(path) == [header, passed]


def test_resume_tells_another_graph_under_the_same_name(tmp_path):
    graph = shutil.copy(ROOT / "inputs/graph/graphs/mean.json", tmp_path)
    words = f"graph --lib=3.13 --mode=C --case={graph} --resume -o", tmp_path / "run.jsonl"
    assert benchpy(*words).code == 0
    (tmp_path / "mean.json").write_text((tmp_path / "mean.json").read_text().replace("f32", "f16"))
    assert "what differs: problems" in benchpy(*words).err


def test_a_merged_run_keeps_what_each_shard_lost_or_left_out(tmp_path):
    files = []
    for number, clauses in enumerate([{}, {"gaps": ("a line was lost",), "omissions": ("x",)}], 1):
        shard = Shard(number, 2)
        results = [result(index) for index in range(2) if shard.has(index)]
        info = info_of(results, shard=shard, **clauses)
        files.append(written(tmp_path / f"{number}.jsonl", info, results))
    assert load(*files).verdict.gaps == (f"{files[1]}: a line was lost",)
    assert "x" in load(*files).verdict.caveats
    load(files[0]).save(tmp_path / "alone.jsonl")  # which says that shard 2 is missing
    assert len(load(tmp_path / "alone.jsonl", files[1]).verdict.gaps) == 1


def test_resume_after_a_kill(tmp_path):
    path = tmp_path / "run.jsonl"
    words = ["conv", "--mode=F", "--batch=mobilenet_v2", "--resume", "-o", str(path)]
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE, env=environment()) as process:
        next(line for line in process.stdout if line.startswith(b"unchecked"))
        process.kill()
    before = path.read_text()
    assert benchpy(*words).code == 0
    header, *results, total = records(path)
    assert path.read_text().startswith(before) and total["problems"] == header["problems"]
    assert [result["index"] for result in results] == list(range(header["problems"]))


def test_a_cluster_survives_the_loss_of_a_worker(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, path = f"tcp://127.0.0.1:{port}", tmp_path / "run.jsonl"
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*command):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, env=environment(), cwd=tmp_path, **quiet)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        dask = sys.executable, "-m", "dask"
        start(*dask, "scheduler", f"--port={port}", *local)
        workers = [
            start(*dask, "worker", address, "--no-nanny", "--nthreads=1", *local) for _ in "ab"
        ]
        from distributed import Client

        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        words = ["matmul", "--isa=sse41,avx", "--fix-times-per-prb=2", "-o", path]
        shapes = [f"{m}x8:8x8" for m in range(1, 9)]
        run = start(*COMMAND, *words, "--scheduler", address, *shapes)
        while run.poll() is None and not (path.exists() and path.read_text().count("\n") > 1):
            time.sleep(0.05)
        workers[0].send_signal(signal.SIGKILL)
        assert run.wait(300) == 0
    results = records(path)[1:-2]  # the last two are the totals
    assert [r["index"] for r in results] == [index for index in range(8) for _ in "ab"]
    assert all(r["status"] == "passed" and r["host"] == node() and r["cpu"] for r in results)


def test_an_address_that_is_none_is_refused():
    run = benchpy(SWEEP, "--scheduler nonsense://127.0.0.1")
    assert (run.code, "--scheduler" in run.err) == (2, True)
