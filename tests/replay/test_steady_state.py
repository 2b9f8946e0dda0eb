"""One-time work, passes and weights."""

import tracemalloc
from itertools import chain, cycle, islice

import pytest

from benchpy import Session
from benchpy.parsers.log.reading import read_log
from benchpy.replay.breakdown import breakdown
from benchpy.replay.weights import weight_reorders, weights_per_pass
from benchpy.workflows import replay
from benchpy.writers.text import section_lines
from tests.replay.logs import header, matmul, reorder, workload
from tests.support import benchpy, recorded

LAYERS = 4
WEIGHTS = 4 * (LAYERS * (2 * 8 * 8 + 8 * 32 + 32 * 8) + 8 * 100)


def decoder(tokens, head_rows=1, context=None):
    """One pass. The first shape comes twice in a layer, and so has a rhythm of its own."""
    attention = [matmul(f"2x{tokens}x4:2x4x{context}")] if context else []
    square, up, down = (matmul(f"{tokens}x{k}:{k}x{n}") for k, n in [(8, 8), (8, 32), (32, 8)])
    return [square, *attention, up, square, down] * LAYERS + [matmul(f"{head_rows}x8:8x100")]


# Weights are packed in line 4, and the first call, in line 5, is slow.
PASS = [matmul("4x16:16x32", 2, "BA8a8b"), matmul("4x32:32x8", 1)]
PACKED = [*header(), reorder("16x32", "BA8a8b", 5), matmul("4x16:16x32", 9, "BA8a8b"), PASS[1]]
PACKED += PASS * 3


@pytest.mark.parametrize(
    "lines",
    [
        decoder(1) * 2,
        decoder(1) * 10,
        (decoder(1) * 10)[5:-3],
        (decoder(6) + decoder(1) * 9) * 3,
        (decoder(6, head_rows=6) + decoder(1) * 9) * 3,
        [line for context in range(1, 9) for line in decoder(1, context=context)],
        [*decoder(1) * 10, reorder("3x3", "ba")],
    ],
    ids=["twice", "often", "cut", "prompts", "whole prompts", "growing", "last words"],
)
def test_a_pass_is_neither_a_layer_nor_a_request(lines):
    assert weights_per_pass(workload(lines)) == pytest.approx(WEIGHTS, rel=0.15)


def test_without_a_steady_state_each_size_of_weights_counts_once():
    found = workload([matmul("1x8:8x8"), matmul("5x8:8x8"), matmul("1x8:8x32")])
    assert (found.log.steady, weights_per_pass(found)) == (None, 4 * (8 * 8 + 8 * 32))


def test_one_time_work_is_told_from_the_steady_state():
    text = "\n".join(section_lines(breakdown(workload(PACKED))))
    assert "steady state: lines 7..12, 3 passes of 3.00 ms" in text
    assert "one-time work: 15.0 ms (62.5%), of which 5.00 ms in 1 problem" in text
    assert "packing of weights, outside it: 5.00 ms" in text
    assert "first calls, beyond what later ones take: 7.00 ms" in text
    assert "every call" not in text


def test_the_last_long_phase_is_the_steady_one():
    warm_up = [matmul("9x9:9x9"), matmul("9x9:9x3")] * 6
    assert read_log([*warm_up, *PASS * 4]).steady.window == (15, 20)


def test_weights_that_are_reordered_on_every_call_are_pointed_out():
    found = workload([reorder("16x32", "BA8a8b", 3), reorder("4x16", "ab"), *PASS] * 3)
    assert [entry.line for entry in weight_reorders(found).on_every_call] == [1]
    text = "\n".join(section_lines(breakdown(found)))
    assert "weights are reordered on every call: 9.00 ms (42.9%) in 1 problem" in text


def test_a_reorder_that_may_be_the_sources_is_not_blamed():
    found = workload([reorder("8x8", "ab"), matmul("8x8:8x8")] * 3)
    assert weight_reorders(found) == ([], [])


@pytest.mark.parametrize(
    ("window", "names"),
    [
        ("steady", ["line7*3", "line8*3"]),
        ("..5", ["line5*1", "line4*1"]),
        ("11..", ["line11*1", "line12*1"]),
        ("6..6", ["line6*1"]),
        ("12..999", ["line12*1"]),
    ],
)
@pytest.mark.parametrize("is_piped", [False, True])
def test_a_window_chooses_lines(window, names, is_piped, tmp_path):
    (log := tmp_path / "model.log").write_text("".join(PACKED))
    words = f"replay --mode=L --window {window}"
    run = recorded(words, "-", stdin=log.read_text()) if is_piped else recorded(words, log)
    assert [result["name"] for result in run.results] == names
    assert "3.13.0" in run.out  # the header lies outside


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        ("9..2", "--window=9..2: the last line, 2, comes before the first, 9"),
        ("0..2", "counted from 1"),
        ("stedy", "expected line numbers"),
        ("7", "expected line numbers"),
        ("50..", "within --window 50..; it has 5 lines"),
        ("..3", "no execution of a CPU primitive within --window 1..3"),
        ("steady", "has no steady state"),
    ],
)
def test_a_bad_window_is_refused(window, cause):
    run = benchpy(f"replay - --window {window}", stdin="".join([*header(), *PASS]))
    assert (run.code, run.out) == (2, "")
    assert cause in run.err


@pytest.mark.parametrize(
    ("caches", "keywords", "is_told"),
    [
        (WEIGHTS // 2, {}, True),
        (WEIGHTS * 2, {}, False),
        (WEIGHTS // 2, {"cold_cache": "wei"}, False),
        (WEIGHTS // 2, {"mode": "C"}, False),
    ],
)
def test_weights_beyond_the_caches_bring_a_hint(caches, keywords, is_told, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "cache_bytes", lambda: caches)
    (log := tmp_path / "model.log").write_text("".join(decoder(1) * 3))
    with Session() as session:
        run = session.replay(log, top=1, fix_times_per_prb=2, **keywords)
    assert ("--cold-cache=wei" in run.summary()) == is_told


def test_memory_does_not_grow_with_the_lines():
    def peak(count):
        tracemalloc.start()
        read_log(chain(header(), islice(cycle(decoder(1)), count)))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(120_000) < 1.1 * peak(60_000)
