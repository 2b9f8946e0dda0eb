"""The exit status, the screen and every file give one verdict, and none passes by accident."""

import csv
import json
import re
import subprocess
from contextlib import chdir
from pathlib import Path
from random import Random

import pytest
from junitparser import JUnitXml

from benchpy import InputError, RunError, Session, load
from benchpy.model.isas import ISAS
from benchpy.workflows.observer import Observer
from tests.support import COMMAND, benchpy, environment, recorded, usable_isas
from tests.verify.conftest import faulty  # noqa: F401 (a fixture)

SHAPES = "2x3:3x4 3x4:4x5 4x5:5x6 5x6:6x7 2x3:3x4"
SWEEP = f"matmul --mode=C --isa=sse41,avx --jobs=1 {SHAPES}"
FAILING = "--impl=ref --check-ref-impl=true 3x3:3x3"
KINDS = ("run", "1 2 3", "gate", "compare", "merged", "fuzz")  # the stems of their files
FORMATS = ("r.md", "r.xml", "r.html", "r.csv", "r.jsonl")
OUTPUTS = " ".join(f"-o {name}" for name in FORMATS)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdict_of_files():
    """The verdict that all the files of `FORMATS` give."""
    verdict = load("r.jsonl").verdict
    markdown = Path("r.md").read_text().partition("\n")[0]
    assert re.sub(r"\\(.)", r"\1", markdown) == f"## benchpy: {verdict}"
    page = re.search(r'"conclusion":("(?:[^"\\]|\\.)*"),"tone":"(\w+)"', Path("r.html").read_text())
    assert (json.loads(page[1]), page[2] != "bad") == (str(verdict), verdict.passed)
    junit = JUnitXml.fromfile("r.xml")
    assert (junit.failures + junit.errors == 0) == verdict.passed
    with open("r.csv", newline="") as file:
        assert {row["run_verdict"] for row in csv.DictReader(file)} <= {str(verdict)}
    return verdict


def agreed(*words, **keywords):
    """Runs a command, and gives the verdict on which its exit status and all its files agree."""
    run = benchpy(*words, OUTPUTS, **keywords)
    verdict = verdict_of_files()
    assert run.code == verdict.exit_status, run.err
    if run.out and (not verdict.passed or verdict.caveats):
        assert str(verdict) in run.out.splitlines()
    return str(verdict)


def drop_lines(name, count=1):
    Path(name).write_text("".join(Path(name).read_text().splitlines(keepends=True)[:-count]))


@pytest.fixture(scope="module")
def whole_runs(tmp_path_factory):
    """The texts of the files of several kinds of run, each of which passes."""
    texts = {}
    with chdir(tmp_path_factory.mktemp("runs")), Session(isa="sse41,avx", jobs=1) as session:
        session.run("matmul", SHAPES, mode="C", output="run.jsonl")
        for number in (1, 2, 3):
            session.run("matmul", SHAPES, mode="C", shard=f"{number}/3", output=f"{number}.jsonl")
        session.gate("matmul", SHAPES, mode="C", output="gate.jsonl", base="bundled", new="3.13")
        session.compare("run.jsonl", "run.jsonl", output="compare.jsonl")
        session.report("1.jsonl", "2.jsonl", "3.jsonl", output="merged.jsonl")
        session.fuzz("sum", "--stag=abx --dtag=abx", count=6, output="fuzz.jsonl")
        for kind in KINDS:
            files = [f"{stem}.jsonl" for stem in kind.split()]
            assert load(*files).verdict.passed
            texts[kind] = [Path(file).read_text() for file in files]
    return texts


def damaged(texts, rng):
    texts, chosen = list(texts), rng.randrange(len(texts))
    lines = texts[chosen].splitlines(keepends=True)
    line = rng.randrange(len(lines))
    match rng.choice(
        ["cut", "cut at a line", "drop", "double", "swap", "drop file", "double file"]
    ):
        case "cut":  # a file that lacks only its last newline is whole
            texts[chosen] = texts[chosen][: rng.randrange(len(texts[chosen]) - 1)]
        case "cut at a line":
            texts[chosen] = "".join(lines[:line])
        case "drop":
            texts[chosen] = "".join(lines[:line] + lines[line + 1 :])
        case "double":
            lines.insert(rng.randint(1, len(lines)), lines[line])
            texts[chosen] = "".join(lines)
        case "swap":  # one line doubled in the place of another, so that the count is right
            lines[line] = rng.choice([other for other in lines if other != lines[line]])
            texts[chosen] = "".join(lines)
        case "drop file":
            del texts[chosen]
        case "double file":
            texts.append(texts[chosen])
    return texts


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_run_never_passes_and_all_formats_agree(whole_runs, kind, monkeypatch):
    monkeypatch.setattr("benchpy.writers.html._plotly", str)  # 5 MB a page
    opened = 0
    for seed in range(150):
        texts = damaged(whole_runs[kind], Random(seed))
        files = [Path(f"part{number}.jsonl") for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        try:
            run = load(*files)
        except InputError:
            continue
        opened += 1
        assert run.verdict.gaps and not run.verdict.passed, seed
        assert run.summary().endswith(str(run.verdict))
        run.save(*FORMATS)
        assert verdict_of_files() == run.verdict, seed
    assert opened > 75


@pytest.mark.parametrize("mode", "PL")
def test_a_mode_in_one_batch_of_a_suite_does_not_reach_the_next(faulty, mode):  # noqa: F811
    Path("a").write_text(f"--mode={mode} --fix-times-per-prb=1 2x3:3x4")
    Path("b").write_text("4x5:5x6")
    Path("suite.yaml").write_text("runs:\n  - {driver: matmul, batch: [a, b]}")
    assert agreed("run suite.yaml --lib", faulty, FAULT="wrong") == "FAILED: 1 of 2 results"
    assert [result.mode for result in load("r.jsonl")] == [mode, "CP"]


def test_lost_verification_fails_unless_only_times_matter():
    Path("timed").write_text("--mode=P 2x3:3x4")
    benchpy("matmul --fix-times-per-prb=1 2x3:3x4 -o old.jsonl")
    benchpy("matmul --fix-times-per-prb=1 --batch=timed -o new.jsonl")
    lost = "1 problem verified in the base went unverified"
    assert agreed("compare old.jsonl new.jsonl").startswith(f"FAILED: {lost}")
    assert agreed("compare --mode=P old.jsonl new.jsonl").startswith(f"PASSED, but {lost}")
    assert benchpy("compare --mode=L old.jsonl new.jsonl").code == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--isa=avx2 --dt=bf16 2x3:3x4", "the chosen ISA has no bf16"),
        ("--dt=f32:s4:f32 2x4:4x4", "the library is too old"),
        ("--impl=none 2x3:3x4", "the implementation filter left none"),
        ("--dt=f32:f32:s32 2x3:3x4", "the library has no kernel"),
        ("--attr-scales=src1:common:2 2x3:3x4", "the options have no meaning together"),
        ("9000000x9000:9000x9000000", "there is too little memory"),
    ],
)
def test_the_verdict_says_how_much_did_not_run_and_why(words, cause):
    verdict = agreed("matmul --mode=C 1x2:2x3", words)
    assert verdict == f"PASSED, but 1 of 2 did not run ({cause})"
    verdict = agreed("matmul --mode=C", words)
    assert verdict == f"FAILED: nothing could run; 1 of 1 did not run ({cause})"


@pytest.mark.parametrize("library", ["bundled", "3.11", "3.13"])
def test_a_graph_of_a_type_that_the_isa_lacks_is_not_blamed_on_the_version(library):
    run = recorded(f"mlp --lib={library} --mode=C --isa=avx2 --dt=f16 2x8:8x16")
    assert "(the chosen ISA has no f16)" in run.out and "libs install" not in run.out + run.err


def test_the_verdict_counts_what_a_pattern_left_out():
    verdict = agreed("matmul --mode=C --match=3x4 1x2:2x3 2x3:3x4")
    assert verdict == "PASSED, but --match left out 1 of 2 problems"


def test_the_verdict_names_an_absent_isa():
    absent = next(isa for isa in ISAS if isa not in usable_isas("bundled"))
    verdict = agreed(f"matmul --mode=C --isa=avx,{absent} 1x2:2x3")
    assert verdict.startswith("PASSED, but 1 of 2 did not run") and absent in verdict


def test_a_run_that_only_times_says_that_nothing_was_verified():
    assert agreed("matmul --mode=S 2x3:3x4") == "PASSED, but nothing was verified"
    assert '"tone":"qualified"' in Path("r.html").read_text()
    assert agreed("matmul --mode=S --fail-on=unchecked 2x3:3x4").startswith("FAILED")


def test_a_base_that_is_not_whole_fails_a_comparison():
    words = f"--fix-times-per-prb=1 {SHAPES}"
    benchpy("matmul", words, "-o new.jsonl -o cut.jsonl")
    drop_lines("cut.jsonl", 2)  # the total, and a result
    benchpy("matmul", words, "--shard=1/2 -o shard.jsonl")
    text = benchpy("--mode=P --matmul", words).out
    Path("crashed.txt").write_text(text[: text.rindex("perf,", 0, text.index("5x6:6x7"))])
    for base in ("cut.jsonl", "shard.jsonl", "crashed.txt"):
        assert base in agreed("compare --threshold=900", base, "new.jsonl").partition("FAILED: ")[2]


def test_missing_and_unfinished_shards_fail_everywhere():
    for number in (1, 2, 3):
        benchpy(SWEEP, f"--shard={number}/3 -o {number}.jsonl")
    assert agreed("report 1.jsonl 2.jsonl") == "FAILED: missing shards: 3/3"
    drop_lines("3.jsonl")
    assert "3.jsonl: the run ended early" in agreed("report 1.jsonl 2.jsonl 3.jsonl")


def test_an_empty_shard_passes_everywhere():
    for number in (1, 2):
        run = benchpy(f"matmul --mode=C 2x3:3x4 --shard={number}/2 -o {number}.jsonl", OUTPUTS)
        assert run.code == 0 and Path("r.md").read_text().startswith("## benchpy: PASSED\n")
        assert JUnitXml.fromfile("r.xml").failures == 0
    assert agreed("report 1.jsonl 2.jsonl") == "PASSED"


def test_report_turns_failures_into_an_exit_status_on_request():
    benchpy("matmul --mode=C", FAILING, "-o run.jsonl")
    assert benchpy("report run.jsonl").code == 0
    assert agreed("report --check run.jsonl") == "FAILED: 1 of 1 result"


@pytest.mark.parametrize("text", ["", "1x1:1x1 2x2:2x2 3x3:3x3", "nonsense"])
def test_a_batch_file_that_changes_during_the_run_fails_it(text):
    class Meddler(Observer):
        def screen(self, stream):
            Path("inner").write_text(text)

    Path("inner").write_text("2x3:3x4 3x4:4x5")
    Path("outer").write_text("1x2:2x3 --batch=inner")
    with Session(observer=Meddler()) as session:
        try:
            assert not session.run("matmul", "--batch=outer", mode="C", output=FORMATS).verdict
        except RunError as error:
            assert "inner:1: nonsense" in str(error)
    assert not verdict_of_files().passed


def test_a_resumed_run_expects_only_what_its_suite_now_expects():
    suite = f"settings: {{mode: C}}\nruns:\n  - {{driver: matmul, problems: {FAILING}}}\n"
    expecting = suite + "expected_failures: [{match: 3x3, reason: known}]"
    for text, passes in ((expecting, True), (suite, False), (expecting, True)):
        Path("suite.yaml").write_text(text)
        assert agreed("run suite.yaml --resume").startswith("PASSED") == passes


def test_a_second_run_on_one_file_is_refused():
    words = ["matmul", "--max-ms-per-prb=60000", "2x3:3x4", "--resume", "-o", "run.jsonl"]
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE, env=environment()) as first:
        first.stdout.readline()
        others = [benchpy(*words), benchpy("matmul 2x2:2x2 -o run.jsonl")]
        first.kill()
    assert all(run.code == 2 and "another run is writing" in run.err for run in others)


def test_a_total_says_what_it_covers():
    benchpy("matmul --mode=S 2x3:3x4 3x4:4x5 -o old.jsonl")
    benchpy("matmul --mode=S 2x3:3x4 4x5:5x6 -o new.jsonl")
    assert "it covers only the 1 of 3 problems" in recorded("compare old.jsonl new.jsonl").out
