"""What a known bug does to records, reports, findings and the verdict."""

import csv
import json
import re

import pytest

from benchpy import Session, parse_problem
from benchpy.fuzz.findings import JobFinding, distinct
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.target import LibraryInfo, Target
from benchpy.runner.jobs import Job
from benchpy.writers.findings import reported
from benchpy.writers.text import section_lines
from tests.support import benchpy, recorded
from tests.verify.conftest import faulty  # noqa: F401 (a fixture)

BUG = "lnorm-rms-backward"
KNOWN = "--dir=BWD_DW --flags=M 1x1"
BOTH = f"2x3 {KNOWN}"  # the first one passes
TARGET = {"lib": "3.13", "isa": "avx2", "threads": 1}
FLAGS = "--lib=3.13 --isa=avx2 --threads=1 --jobs=1"
ALLOWED = "PASSED, but 1 known bug was allowed (1 failure)"


@pytest.fixture(scope="module")
def session():
    with Session(**TARGET, jobs=1) as opened:
        yield opened


def test_a_known_bug_is_named_everywhere_and_still_fails(tmp_path):
    reports = [f"r.{suffix}" for suffix in ("csv", "md", "xml", "html")]
    run = recorded("lnorm --mode=C", FLAGS, BOTH, *(f"-o {r}" for r in reports), cwd=tmp_path)
    assert run.code == 1 and run.out.endswith("would allow.\nFAILED: 1 of 2 results\n")
    assert [result.get("known_bug") for result in run.results] == [None, BUG]
    assert re.search(rf"1 recognised as known bug {BUG}: \w", run.out)
    assert all(f"known bug {BUG}" in (tmp_path / name).read_text() for name in reports)
    with open(tmp_path / "r.csv", newline="") as file:
        assert [row["known_bug"] for row in csv.DictReader(file)] == ["", BUG]


def test_an_allowed_bug_keeps_its_status_and_its_verdict_is_stored(session, tmp_path):
    outputs = [tmp_path / "r.jsonl", tmp_path / "r.xml"]
    run = session.run("lnorm", BOTH, mode="C", allow_known_bugs=True, output=outputs)
    assert (str(run.verdict), run.failures, run[1].status) == (ALLOWED, [], "failed")
    assert session.report(outputs[0]).verdict == run.verdict
    assert 'failures="0"' in outputs[1].read_text()
    assert session.run("lnorm", KNOWN, mode="C", allow_known_bugs=True).verdict.passed


def test_the_dropin_changes_only_its_exit_status():
    plain, allowed = (benchpy("--lnorm", FLAGS, f, BOTH) for f in ("", "--allow-known-bugs"))
    assert (plain.code, allowed.code) == (1, 0)
    assert re.sub(r"[\d.]+", "", plain.out) == re.sub(r"[\d.]+", "", allowed.out)
    assert "known" not in plain.out and "1 known bug was allowed" in allowed.err


def test_a_resumed_run_is_judged_by_todays_flag(session, tmp_path):
    path = tmp_path / "r.jsonl"
    for allow in (False, True, False):
        run = session.run("lnorm", BOTH, mode="C", resume=True, output=path, allow_known_bugs=allow)
        assert run.verdict.passed == session.report(path).verdict.passed == allow


def test_shards_pass_only_if_the_one_with_the_bug_allowed_it(session, tmp_path):
    def shard(number, allow):
        path = tmp_path / f"{number}{allow}.jsonl"
        keywords = {"shard": f"{number}/2", "output": path, "allow_known_bugs": allow}
        return path, any(r.known_bug for r in session.run("lnorm", BOTH, mode="C", **keywords))

    for lenient in (1, 2):
        shards = {number: shard(number, number == lenient) for number in (1, 2)}
        merged = session.report(*(path for path, _ in shards.values()))
        assert merged.verdict.passed == shards[lenient][1]


def test_a_known_bug_that_the_base_lacks_still_blocks(session, tmp_path):
    old, new = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    session.run("lnorm", BOTH, mode="C", allow_known_bugs=True, output=new)
    header, passed, failed = map(json.loads, new.read_text().splitlines())
    mended = passed | {key: failed[key] for key in ("index", "problem")}
    old.write_text("".join(json.dumps(record) + "\n" for record in (header, passed, mended)))
    (broken,) = session.compare(old, new).failures
    assert broken.verdict == "broken" and broken.reason.endswith(f"known bug {BUG}")
    assert session.compare(new, new).verdict.passed


def test_a_new_fault_beside_a_known_bug_fails_and_comes_first(faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "wrong")  # it spares backward passes
    words = f"{KNOWN} --reset 2x3"
    with Session(faulty, "avx2", 1, jobs=1) as planted:
        run = planted.shrink("lnorm", words, allow_known_bugs=True)
        text = planted.run("lnorm", words, mode="C").summary()
    assert [finding.known_bug for finding in run.findings] == [None, BUG]
    assert str(run.verdict) == "FAILED: 1 of 2 results"
    assert re.search("New findings: 1, from 1 failure.*Known bugs: 1, from", run.summary(), re.S)
    assert text.index("FAILED #1") < text.index("FAILED #0") and "would allow" not in text


def test_shrinking_to_a_known_bug_excuses_nothing(session):
    outside = f"--impl=jit {KNOWN}"  # no case has a filter
    run = session.shrink("lnorm", outside, allow_known_bugs=True)
    assert [(f.known_bug, f.resembles) for f in run.findings] == [(None, BUG)]
    assert (run[0].known_bug, run.verdict.passed) == (None, False)
    assert "New findings: none" in run.summary() and "shrunk to a known bug: 1" in run.summary()


def test_fuzz_lists_the_known_bugs_that_it_allows(session):
    pins = "--dir=BWD_DW --flags=M --dt=f32 --tag=abx --stat_tag=any --ss_dt=f32 --offset="
    run = session.fuzz("lnorm", pins, count=6, fill="default", allow_known_bugs=True)
    assert run.verdict.passed and "1 known bug was allowed" in str(run.verdict)
    assert [finding.known_bug for finding in run.findings] == [BUG]
    assert run.findings[0].count == sum(result.known_bug == BUG for result in run)


def test_a_known_finding_stands_for_no_failure_that_is_not_known():
    target = Target(LibraryInfo("9.9.9", "libdnnl.so", "9.9.9"), "avx2", 1)
    outcome = Outcome(impl="jit").failed_with(Fault(FaultKind.WRONG_RESULT, "dst"))
    failures = []
    for index, bug in enumerate(["a-bug", None, "a-bug", "b-bug", None]):
        job = Job.of(index, parse_problem(f"--softmax 2x{index + 1}"), target, ())
        failures.append((job, replace(job.result(outcome), known_bug=bug)))
    findings = distinct(failures, lambda job, result: JobFinding(result, result, job=job))
    assert [(f.known_bug, f.count) for f in findings] == [(None, 2), ("a-bug", 2), ("b-bug", 1)]
    assert "Known bugs: 2, from 3 failures" in section_lines(reported(findings, []))
