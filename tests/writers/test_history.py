"""Runs of several dates."""

from pathlib import Path
from random import Random

import pytest

from benchpy.model.outcome import ColdCopies
from benchpy.model.records import replace
from benchpy.model.run_info import Cpu
from benchpy.model.settings import ColdCache, Settings
from benchpy.model.target import LibraryInfo
from tests.records import info_of, result, written
from tests.support import benchpy, recorded


def night(day, version="3.12", slowdown=1, problems=3, hour=2, count=1, header=None, **fields):
    rng = Random(day)
    times = [(slowdown if index == 1 else 1) * rng.gauss(1, 0.01) for index in range(problems)]
    results = [
        result(index, ms, lib=version, name=f"layer{index}*{count}", **fields)
        for index, ms in enumerate(times)
    ]
    library = LibraryInfo(version, "libdnnl.so", version, content_hash=version)
    info = info_of(results, started=f"2026-03-{day:02}T{hour:02}:00:00+00:00", libraries=(library,))
    info = replace(info, **{"settings": Settings(), "environment": {}} | (header or {}))
    return written(Path(f"night{day}-{hour}.jsonl"), info, results)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def told(*args):
    return " ".join(benchpy("report", *args).out.split())


def test_a_nightly_step_is_marked_by_date_and_library():
    files = [night(day) for day in range(1, 7)] + [night(day, "3.13", 1.5) for day in range(7, 12)]
    files.reverse()
    step = "Steps on 2026-03-07, with oneDNN 3.13 after 3.12:"
    steps = told(*files).partition(step)[2].partition("The total of")[0]
    assert "total" in steps and [name in steps for name in ("layer0", "layer1")] == [False, True]
    run = recorded("report --check", *files, "-o all.jsonl -o r.md -o r.html")
    assert run.code == 0 and all(step in Path(name).read_text() for name in ("r.md", "r.html"))
    assert [t["started"][8:10] for t in run.of_type("total")] == [f"{d:02}" for d in range(1, 12)]
    assert step in told("all.jsonl") and "In 12 runs" in told("all.jsonl", night(12, "3.13", 1.5))


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ({"header": {"settings": Settings(cold_cache=ColdCache("wei"))}}, "--cold-cache wei after"),
        ({"cold_cache": ColdCopies(("wei",), 9)}, "--cold-cache (in a batch) after none"),
        ({"header": {"environment": {"OMP_PLACES": "cores"}}}, "the variables OMP_PLACES=cores"),
        (
            {"version": "3.13", "header": {"settings": Settings(fill="normal")}},
            "oneDNN 3.13 after 3.12, and --fill normal after default",
        ),
        ({"header": {"settings": Settings(timeout=5), "cpu": Cpu("new")}}, "oneDNN 3.12 as before"),
    ],
)
def test_a_step_names_the_conditions_that_changed_with_it(later, cause):
    files = [night(day) for day in (1, 2, 3)] + [night(d, slowdown=2, **later) for d in (4, 5, 6)]
    assert f"on 2026-03-04, with {cause}" in told(*files).rpartition(" runs from ")[2]
    benchpy("report", *files[:4], "-o first.jsonl")
    assert f"Steps on 2026-03-04, with {cause}" in told("first.jsonl", *files[4:])


def test_other_threads_are_told_though_they_make_no_step():
    text = told(*(night(day, threads=1 + (day > 3)) for day in range(1, 7)))
    assert "The run of 2026-03-04 has --threads 2 after 1." in text


def test_clean_nights_and_one_odd_night_have_no_step():
    text = told(*(night(day, slowdown=3 if day == 5 else 1) for day in range(1, 12)))
    assert "no time has lastingly changed" in text and "Steps" not in text


def test_a_problem_that_was_added_is_left_out_of_the_totals():
    text = told(*(night(day, problems=3 + (day > 4)) for day in range(1, 9)))
    assert "no time has lastingly changed" in text and "leaves out 1 problem" in text


def test_one_build_twice_is_a_history_and_builds_of_one_day_stand_side_by_side():
    assert "2026-03-01 05:00:00" in told(night(1), night(1, hour=5))
    assert "In total" in told(*(night(1, f"3.{hour}", hour=hour) for hour in (1, 2, 3)))


def test_disturbed_nights_make_no_step():
    calm = [night(day) for day in range(1, 8)]
    text = told(*calm, *(night(day, slowdown=3, disturbed=True) for day in (8, 9, 10)))
    assert "no time has lastingly changed" in text and "leaves out 3 totals" in text


def test_a_change_that_is_too_recent_is_mentioned():
    text = told(*(night(day, slowdown=3 if day > 8 else 1) for day in range(1, 11)))
    assert "too recent to call lasting" in text and "Steps" not in text


def test_a_layer_stays_one_problem_when_its_count_changes():
    text = told(
        *(night(day) for day in (1, 2, 3)), *(night(d, "3.12", 2, count=2) for d in (4, 5, 6))
    )
    assert "layer1" in text.partition("Steps on 2026-03-04")[2]


def test_a_night_that_a_stored_history_has_is_doubled():
    benchpy("report", night(1), night(2), "-o all.jsonl")
    run = benchpy("report all.jsonl night2-2.jsonl")
    assert run.code == 1 and "doubled runs" in run.err


def test_a_comparison_has_the_date_of_its_new_run():
    benchpy("compare", night(1), night(2), "-o r.md -o r.html")
    for name in ("r.md", "r.html"):
        assert "run on 2026-03-02 02:00:00 UTC" in Path(name).read_text()
