"""Totals and cliffs, from made-up times."""

from random import Random

import pytest

from benchpy.analysis.curves import curves_of, suspects
from benchpy.analysis.rows import Row
from benchpy.analysis.totals import Adder
from benchpy.model.outcome import Outcome, Timing
from benchpy.runner.interleaving import interleave
from tests.records import result


def timed(index, ms, **fields):
    status = "passed" if ms else "unsupported"
    return result(index, 0, status, time_ms=ms and Timing(ms, median=ms), **fields)


def totals_of(*rows):
    adder = Adder()
    for row in rows:
        adder.add_row(Row(row))
    return adder.totals()


def table(times, names=()):
    """A row of times for each problem, with a column for each variant."""
    named = dict(enumerate(names))
    return [
        [timed(index, ms, variant=f"v={n}", name=named.get(index, "")) for n, ms in enumerate(row)]
        for index, row in enumerate(times)
    ]


def test_totals_weigh_by_count_and_cover_the_same_problems():
    found = totals_of(*table([(4, 2), (100, None), (1, 1)], names=["a*3"]))
    assert [(t.variant, t.ms, t.problems, t.left_out) for t in found.records] == [
        ("v=0", 13, 2, 1),
        ("v=1", 7, 2, 1),
    ]
    assert found.records[1].speedup == 13 / 7
    assert [(each.index, each.variant) for each in found.examples] == [(1, "v=1")]


def test_a_variant_that_can_run_little_does_not_empty_the_other_totals():
    found = totals_of(*table([(4, None, 2), (4, None, 2), (1, 50, 1)]))
    assert [(total.variant, total.ms) for total in found.records] == [("v=0", 9), ("v=2", 5)]
    assert [(series.variant, count) for series, count in found.lacking.items()] == [("v=1", 1)]


def test_without_a_common_problem_there_is_no_total():
    found = totals_of(*table([(1, None), (None, 1)]))
    assert (found.records, found.left_out) == ([], 2)


def test_a_problem_without_variants_counts_in_each():
    found = totals_of(*table([(4, 2)]), [timed(1, 10)])
    assert [total.ms for total in found.records] == [14, 12]


def test_parallel_efficiency():
    found = totals_of([timed(0, 8, threads=1), timed(0, 2.5, threads=4)])
    assert [total.efficiency for total in found.records] == [None, 0.8]


def test_the_interval_of_a_total_holds_the_truth_as_often_as_it_says():
    rng, hits = Random(0), 0
    for _ in range(400):
        luck = [[rng.gauss(1, 0.03) for _ in range(3)] for _ in "ab"]  # of each process
        rows = [[], [], []]
        for side, factor in enumerate((1, 0.5)):
            for index, row in enumerate(rows):
                times = tuple((index + 1) * factor * each for each in luck[side])
                row.append(timed(index, sum(times) / 3, variant=f"v={side}", process_ms=times))
        low, high = totals_of(*rows).records[1].speedup_interval
        hits += low <= 2 <= high
    assert 340 <= hits <= 385


def test_a_candidate_that_is_far_behind_gets_one_turn():
    samplers = [lambda _, runs, ns=ns: [ns] * runs for ns in (1000, 2000, 50_000, 50_000)]
    turns = list(map(len, interleave(samplers, Random(0), contests="aaab")))
    assert turns == [4, 4, 1, 4]


def sweep(times):
    return [timed(m, ms, sweep={"M": m}, curve=0, ops=m * 1000) for m, ms in times.items()]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({1: 1, 2: 1, 4: 1.9, 8: 4}, []),
        ({8: 1, 16: 2, 32: 12, 64: 24}, [(16, 32, "rate_falls")]),
        ({15: 3, 16: 1.6, 17: 1.7}, [(15, 16, "smaller_is_slower")]),
    ],
)
def test_suspects(times, expected):
    found = suspects(curves_of(sweep(times)))
    assert [(each.smaller.index, each.larger.index, each.kind) for each in found] == expected


@pytest.mark.parametrize(
    ("ms", "spread", "stolen", "is_cliff"),
    [
        (12, 1.05, None, True),
        (4.1, 1.05, None, False),
        (12, 3, None, False),
        (12, 1.05, 0.6, False),
        (1200, 1.05, 0.6, True),
    ],
)
def test_only_a_sure_and_undisturbed_pair_confirms_a_cliff(ms, spread, stolen, is_cliff):
    (suspect,) = suspects(curves_of(sweep({16: 2, 32: 12})))
    luck = 1 / spread**0.6, 1, spread**0.6  # of three processes
    larger = Outcome(time_ms=Timing(ms), process_ms=[ms * each for each in luck], stolen=stolen)
    smaller = Outcome(time_ms=Timing(2), process_ms=(2, 2, 2))
    assert bool(suspect.confirmed_by(smaller, larger)) is is_cliff
