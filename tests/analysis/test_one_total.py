"""A run, its report, its comparison and a replay all give one total."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchpy import Session
from benchpy.model.outcome import Timing
from benchpy.model.wording import number
from benchpy.report import Stream, deliver
from tests.records import info_of, result
from tests.replay.logs import matmul

times = st.floats(0.002, 500).map(lambda ms: round(ms, 3))
# benchpy's own times have a median, benchdnn's a mean, and some of its templates only the least.
KINDS = {
    "median": lambda least, middle, most: Timing(least, middle, most),
    "mean": lambda least, middle, most: Timing(least, mean=middle),
    "min": lambda least, middle, most: Timing(middle),
}


@pytest.fixture(scope="module")
def session():
    with Session(threads=1) as opened:
        yield opened


def totals(run):
    return [total.ms for total in run.totals]


@given(
    kind=st.sampled_from(list(KINDS)),
    problems=st.lists(
        st.tuples(st.integers(1, 40), st.lists(times, min_size=3, max_size=3)), min_size=1
    ),
)
def test_a_run_its_report_and_its_comparison_agree(session, kind, problems):
    results = [
        result(index, name=f"layer*{count}", time_ms=KINDS[kind](*sorted(samples)))
        for index, (count, samples) in enumerate(problems)
    ]
    expected = pytest.approx(sum(count * sorted(samples)[1] for count, samples in problems))
    with TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        assert deliver(Stream(info_of(results), results, [path])).total_records[0].ms == expected
        assert totals(session.report(path)) == [expected]
        assert totals(session.compare(path, path)) == [expected] * 2


@settings(max_examples=10)
@given(calls=st.lists(st.tuples(st.integers(1, 4), times), min_size=1, max_size=12))
def test_a_log_and_its_replay_have_one_total_each_in_every_command(session, calls):
    logged = pytest.approx(sum(ms for _, ms in calls), abs=1e-4)
    with TemporaryDirectory() as folder:
        log, stored = Path(folder, "model.log"), Path(folder, "replay.jsonl")
        log.write_text("".join(matmul(f"{rows}x8:8x8", ms) for rows, ms in calls))
        (reported,) = totals(session.report(log))
        assert reported == logged and totals(session.compare(log, log)) == [reported] * 2
        replayed = session.replay(log, mode="F", fix_times_per_prb=3, output=stored)
        own = sum(each.log.count * each.time_ms.median for each in replayed)
        assert totals(replayed) == totals(session.report(stored)) == [pytest.approx(own, abs=1e-6)]
        assert totals(session.compare(stored, stored)) == totals(replayed) * 2
    assert replayed.summary().count("The total time") == 1
    assert replayed.summary().endswith(f"In the log it is {number(reported)} ms.")
