"""The smoke sets run with verbose output on, and come back from their log as equivalents.

Problems are equivalent when the library describes them in the same words, implementation included.
"""

import re

import pytest

from benchpy.drivers import driver_summaries, get_driver
from benchpy.model.errors import InputError
from benchpy.parsers.batch import Batch
from benchpy.parsers.log.reading import read_log
from benchpy.replay.emit import emit
from benchpy.replay.translation import driver_of, translate
from benchpy.replay.workload import workload_of
from tests.support import GRAPH_DRIVERS, recorded

# What steers the choice of implementation, but is absent from that version's log.
UNLOGGED = {
    "2.6": r"--sum .*--scales=|--strides=|--trivial-strides=false",
    "bundled": r"--sum .*--scales=|--concat .*x0\b",
    "3.13": r"--sum .*--scales=",
}
# Every log says that a tensor has an offset, but none says how large it is.
NEVER_LOGGED = "--offset="
# Reorders into an RNN's private formats, and sizes that older versions log as `*`.
NOT_REPLAYABLE = r"quantize for an RNN|(rnn_packed|opaque|wino|sparse) format|run-time sizes"


def run_verbosely(problems, lib, folder):
    batches = [f"--{path.stem} --batch={path}" for path in emit(problems, folder, folder / "none")]
    run = recorded(f"conv --mode=R --jobs 1 --threads 1 --lib {lib}", *batches, ONEDNN_VERBOSE="1")
    assert len(run.results) == len(problems), run.err
    return run, read_log(run.out.splitlines())


def description(record):
    """The rnn driver has no options for the layouts of gradients and of states."""
    if record.primitive != "rnn":
        return record
    return record._replace(tensors=tuple(re.findall(r"\b(?:src|dst)_layer\S+", record.tensors)))


@pytest.mark.parametrize("lib", UNLOGGED)
def test_smoke_sets_come_back_from_their_log(lib, tmp_path):
    smoke = [
        problem
        for driver in sorted(driver_summaries().keys() - GRAPH_DRIVERS)
        for problem in Batch(get_driver(driver), ["--batch=smoke"])
        if not re.search(f"{UNLOGGED[lib]}|{NEVER_LOGGED}", str(problem))
    ]
    first, log = run_verbosely(smoke, lib, tmp_path / "smoke")
    workload = workload_of("log", log)
    assert [reason for reason in log.left_out if not re.search(NOT_REPLAYABLE, reason)] == []
    assert (log.lost.count, log.cut_short.count) == (0, 0)

    # The library logs no zero padding on a CPU, and its gemm functions have no implementation.
    ran = {(r["driver"], r["impl"]) for r in first.results if r["status"] == "unchecked"}
    logged = {(driver_of(record), record.impl) for record in log.executions}
    assert {driver for driver, _ in ran - logged} <= {"gemm", "zeropad"}
    assert len({entry.problem.driver for entry in workload.entries}) >= 19

    problems = [entry.problem for entry in workload.entries]
    second, again = run_verbosely(problems, lib, tmp_path / "replayed")
    # 3.2 logs a gemm call also where it refuses it, as it does bf16 without AVX-512.
    as_before = {r["reason"] for r in first.results if r["driver"] == "gemm" and r["reason"]}
    refused = [r for r in second.results if r["status"] != "unchecked"]
    refused = [r for r in refused if r["reason"] not in as_before]
    # benchpy cannot ask 3.2 for a reorder with compensation; there the library made its own.
    assert [r for r in refused if lib != "bundled" or "--oflag" not in r["problem"]] == []
    left_out = sum(lines.count for lines in log.left_out.values())
    assert left_out < len(problems) / 20
    repeated = set(map(description, again.executions))
    lost = [
        record
        for record in log.executions
        if description(record) not in repeated and is_replayed(record, lib)
    ]
    assert lost == []


def test_an_offset_that_the_log_leaves_open_is_named(tmp_path):
    problem = get_driver("eltwise").problem("--alg=relu --offset=src:16+dst:16 2x8")
    _, log = run_verbosely([problem], "3.13", tmp_path)
    assert workload_of("log", log).assumed == {"a sub-memory starts at offset 0": 1}


def is_replayed(record, lib):
    try:
        problem, _ = translate(record)
    except InputError:
        return False
    return lib != "bundled" or "--oflag" not in str(problem)
