"""Result files of schema 1 open whole, and can be reported, compared, merged and resumed."""

import csv
import json
from pathlib import Path

import pytest

from tests.support import benchpy, recorded

SWEEP = "matmul --isa=sse41,avx --threads=1 --mode=C --batch=shapes"
WHOLE_FILES = ("run", "gate", "compare", "gemm", "merged", "replay", "fuzz", "dropin")


def records(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def rows(name):
    with open(name, newline="") as file:
        return list(csv.reader(file))


def in_file_order(found):
    """A report may put a gate's comparisons behind its results."""
    return sorted(found, key=lambda record: record["type"])


def holds(found, released):
    """Whether a value has all that the released one had. Later releases may add keys."""
    if isinstance(released, dict):
        return all(key in found and holds(found[key], value) for key, value in released.items())
    if isinstance(released, list):
        return len(found) == len(released) and all(map(holds, found, released))
    return found == released


@pytest.mark.parametrize("name", WHOLE_FILES)
def test_a_file_is_written_again_with_all_that_it_held(name):
    outputs = "-o r.md -o r.xml -o r.html -o r.csv"
    run = recorded(f"report {name}.jsonl", outputs)
    header, *rest = records(f"{name}.jsonl")
    assert (run.code, run.err) == (0, "")
    assert in_file_order(run.records[1:]) == in_file_order(rest)
    kept = header.keys() - {"targets"}
    assert holds(run.records[0], {key: header[key] for key in kept})


def test_keys_that_other_tools_added_are_kept():
    annotated = [record | {"ticket": [7]} for record in records("gemm.jsonl")]
    Path("mine.jsonl").write_text("".join(json.dumps(record) + "\n" for record in annotated))
    assert [record["ticket"] for record in recorded("report mine.jsonl").records] == [[7], [7]]


@pytest.mark.parametrize("name", ["run", "gate"])
def test_csv_columns_keep_their_places_and_values(name):
    benchpy(f"report {name}.jsonl -o new.csv")
    released = rows(f"{name}.csv")
    assert [row[: len(released[0])] for row in rows("new.csv")] == released


def test_reports_tell_the_same_outcome():
    benchpy("report run.jsonl -o run.md")
    assert Path("run.md").read_text().startswith("## benchpy: FAILED: 2 of 12 results\n")
    assert "8 passed, 2 unsupported, 2 failed" in benchpy("report run.jsonl").out
    assert benchpy("report gate.jsonl").out.endswith("\nPASSED\n")


def test_a_cut_off_file_opens_with_what_it_has():
    run = recorded("report cut_off.jsonl -o cut.md")
    assert run.statuses == ["passed"] * 3
    assert "cut_off.jsonl:5: the file is cut off" in run.err
    assert "FAILED: the run ended early" in Path("cut.md").read_text()


def test_a_stored_run_is_a_base_for_a_new_one():
    words = "--isa=sse41,avx --threads=1 --batch=shapes --dt=f8_e5m2 2x2:2x2"
    benchpy("matmul --fix-times-per-prb=3", words, "-o new.jsonl")
    run = recorded("compare run.jsonl new.jsonl")
    verdicts = [record["verdict"] for record in run.records[1:]]
    assert (run.code, verdicts[8:]) == (1, ["skipped"] * 2 + ["missing"] * 2)
    assert all(record["ratio"] > 0 for record in run.records[1:9])
    assert benchpy("compare run.jsonl run.jsonl --threshold=5").code == 0


def test_stored_shards_merge_with_each_other_and_with_new_ones():
    assert benchpy(SWEEP, "--shard=2/3 -o new2.jsonl").code == 0
    for second in ("shard2.jsonl", "new2.jsonl"):
        run = recorded("report shard3.jsonl shard1.jsonl", second)
        assert (run.code, [r["index"] for r in run.results]) == (0, [0, 0, 1, 1, 2, 2, 3, 3])
    assert benchpy("report shard1.jsonl shard2.jsonl").code == 1


def test_a_cut_off_run_resumes():
    finished = Path("cut_off.jsonl").read_text().rpartition("\n")[0]
    assert benchpy(SWEEP, "--resume -o cut_off.jsonl").code == 0
    assert Path("cut_off.jsonl").read_text().startswith(finished + "\n")
    assert [(r["index"], r["isa"]) for r in records("cut_off.jsonl")[1:]] == [
        (index, isa) for index in range(4) for isa in ("sse41", "avx")
    ]


def test_a_cut_off_suite_resumes():
    run = benchpy("run suite.yaml --isa=sse41 --threads=1 --resume -o cut_off_suite.jsonl")
    statuses = [record["status"] for record in records("cut_off_suite.jsonl")[1:]]
    assert (run.code, statuses) == (0, ["failed", "failed", "passed"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cut_off_older_spelling", "eltwise --mode=C --alg=relu,soft_relu,exp 2x3 --threads=2"),
        ("cut_off_leaky_suite", "run leaky_suite.yaml --threads=1"),
        ("cut_off_bundled_suite", "run bundled_suite.yaml --threads=1"),
    ],
)
def test_a_run_whose_problems_now_read_differently_is_refused_and_still_opens(name, words):
    path = Path(f"{name}.jsonl")
    before, (_, *results) = path.read_text(), records(path)
    run = benchpy(words, "--isa=sse41 --resume -o", path)
    assert run.code == 2 and "benchpy 0.1.0" in run.err and "differs: problems" in run.err
    assert path.read_text() == before and recorded("report", path).results == results
