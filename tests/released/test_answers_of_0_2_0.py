"""The files of 0.2.0 have candidates of every kind. They open, compare and resume as they did."""

import json
import re
from pathlib import Path

import pytest

from tests.released.test_stored_files import holds, in_file_order, records, rows
from tests.support import benchpy, recorded

RUNS = ("variants", "sweep", "all_impls", "fusion", "replay")


@pytest.fixture(autouse=True)
def among_those_files(among_released_files, monkeypatch):
    monkeypatch.chdir("0.2.0")


def rounded(value):
    """A sum may differ in its last bit."""
    text = json.dumps(value, sort_keys=True)
    return re.sub(r"\d+\.\d{13,}", lambda found: f"{float(found[0]):.11g}", text)


def assert_same_table(name, released_name):
    """Later releases may add columns, reword the verdict, and give comparisons totals."""
    (titles, *found), (released_titles, *released) = rows(name), rows(released_name)
    kept = [title for title in released_titles if title != "run_verdict"]
    for row, released_row in zip(found, released, strict=True):
        cells = dict(zip(titles, row, strict=True))
        released_cells = dict(zip(released_titles, released_row, strict=True))
        kept = [key for key in kept if released_cells[key] or not key.startswith("total_")]
        assert rounded([cells[key] for key in kept]) == rounded(
            [released_cells[key] for key in kept]
        )


@pytest.mark.parametrize("name", [*RUNS, "gate"])
def test_a_file_is_written_again_with_its_records_and_totals(name):
    run = recorded(f"report {name}.jsonl -o r.md -o r.xml -o r.html -o r.csv")
    header, *rest = records(f"{name}.jsonl")
    assert (run.code, run.err) == (0, "")
    assert rounded(in_file_order(run.records[1:])) == rounded(in_file_order(rest))
    assert holds(run.records[0], header)
    assert_same_table("r.csv", f"{name}.csv")


def test_two_runs_compare_as_they_did():
    benchpy("compare variants.jsonl variants2.jsonl --threshold=5 -o new.csv")
    assert_same_table("new.csv", "compared.csv")


@pytest.mark.parametrize("name", RUNS)
def test_a_file_compares_with_itself(name):
    run = recorded(f"compare {name}.jsonl {name}.jsonl --threshold=5")
    results = [record for record in records(f"{name}.jsonl") if record["type"] == "result"]
    assert run.code == 0
    assert [each["ratio"] for each in run.of_type("comparison")] == [
        1 if "time_ms" in result else None for result in results
    ]


def places(found):
    keys = ("type", "index", "problem", "isa", "variant", "default_index", "sweep", "curve")
    return [tuple(map(record.get, keys)) for record in found if record["type"] != "cliff"]


@pytest.mark.parametrize("name", ["variants", "sweep", "all_impls", "fusion"])
def test_a_run_resumes_amid_the_candidates_of_a_problem(name, monkeypatch):
    monkeypatch.delenv("BENCHPY_LIB")  # it keeps the bundled library, though 3.13 is the default
    path = Path(f"{name}.jsonl")
    whole, lines = records(path), path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:2]))
    assert benchpy(*map(Path, whole[0]["command"][1:]), "--resume").code == 0
    assert records(path)[1] == whole[1]
    assert places(records(path)[1:]) == places(whole[1:])


def test_a_cut_off_run_resumes():
    *finished, _ = Path("cut_off.jsonl").read_text().splitlines()
    assert benchpy("report cut_off.jsonl").code == 1
    command = json.loads(finished[0])["command"][1:]
    assert benchpy(*map(Path, command), "--resume").code == 0
    found = records("cut_off.jsonl")
    assert found[1:4] == list(map(json.loads, finished[1:]))
    assert [record["type"] for record in found] == ["run", *["result"] * 6, "total", "total"]
