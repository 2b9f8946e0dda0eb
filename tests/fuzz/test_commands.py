"""fuzz, shrink, explain and --all-impls, on the real library."""

import re
import shlex

import pytest

from benchpy.analysis.ranking import better_than
from benchpy.analysis.rows import Row
from benchpy.drivers import parse_problem
from benchpy.parsers.options import impl_filter
from benchpy.parsers.settings import settings_from
from benchpy.workflows.alternatives import other_impls
from tests.records import result
from tests.support import benchpy, recorded
from tests.verify.conftest import faulty  # noqa: F401 (a fixture)

ONE_TARGET = "--isa=default --threads=1 --jobs=1"


def test_fuzz_finds_shrinks_and_saves_a_planted_fault(faulty, tmp_path):  # noqa: F811
    pins = "--dir=FWD_D --dt=f32 --tag=abx --alg=abs --attr-post-ops= --inplace=false"
    search = f"fuzz eltwise --count=12 --seed=3 {ONE_TARGET} {pins} --lib"
    run = benchpy(search, faulty, cwd=tmp_path, FAULT="changes_source")
    assert run.code == 1
    text = (tmp_path / "fuzz-eltwise-3.txt").read_text()
    (line,) = (line for line in text.splitlines() if line.startswith("--"))
    assert line.endswith(" 1")
    assert "failures like it: 12" in text
    again = "eltwise --mode=C --batch=fuzz-eltwise-3.txt --lib"
    assert recorded(again, faulty, cwd=tmp_path, FAULT="changes_source").statuses == ["failed"]
    repro = re.search(r"^# benchpy (.*)", text, re.M)[1]
    assert benchpy(repro, FAULT="changes_source").code == 1


def test_fuzz_overwrites_only_a_file_that_is_named(tmp_path):
    search = f"fuzz matmul --count=3 {ONE_TARGET} --shrink-seconds=0 --dt=f32"
    search += " --impl=ref --check-ref-impl=true"
    mine, second = tmp_path / "fuzz-matmul-0.txt", tmp_path / "fuzz-matmul-0-2.txt"
    mine.write_text("mine")
    assert f"Wrote {second.name}" in benchpy(search, cwd=tmp_path).out
    assert mine.read_text() == "mine"
    benchpy(search, "-o", mine, cwd=tmp_path)
    assert mine.read_text() == second.read_text() and len(list(tmp_path.iterdir())) == 2


def test_fuzz_of_a_sound_kernel_varies_the_target_and_leaves_no_file(tmp_path):
    run = recorded("fuzz sum --lib=3.13 --count=140 --jobs=1 --stag=abx --dtag=abx", cwd=tmp_path)
    assert run.code == 0, run.out
    assert len(run.results) == 140
    assert run.statuses.count("passed") > 100
    assert len({result["isa"] for result in run.results}) == 2
    assert not list(tmp_path.iterdir())


def test_fuzz_keeps_to_the_given_options():
    lines = benchpy("fuzz ip --mode=L --count=40 --dir=BWD_D,BWD_W --mb=9").out.splitlines()
    problems = list(map(parse_problem, lines))
    assert {(p.options.values["dir"], p.shape.mb) for p in problems} == {("BWD_D", 9), ("BWD_W", 9)}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fuzz cnov", "did you mean conv?"),
        ("fuzz conv ic3ih5oc4kh3", "draws its own problems"),
        ("fuzz conv --seconds=-1", "--seconds=-1"),
        ("fuzz conv --mode=P", "only times"),
        ("fuzz conv -o no/such/folder/found", "No such file"),
        ("shrink conv", "no problems"),
        ("explain conv ic3", "oc"),
    ],
)
def test_bad_input_is_refused(words, message):
    run = benchpy(words)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_shrink_follows_a_crash(faulty):  # noqa: F811
    problem = "--attr-post-ops=relu --stag=ab 2x2:2x1"
    run = recorded("shrink matmul --threads=1", problem, "--lib", faulty, FAULT="reads_after")
    assert run.code == 1
    assert [(r["status"], r["problem"]) for r in run.results] == [("crashed", "--matmul 1x1:1x1")]
    assert shlex.split(run.out.splitlines()[-1])[-1] == "1x1:1x1"


def test_shrink_leaves_its_input_alone(tmp_path):
    (tmp_path / "mine").write_text("2x3:3x4")
    assert benchpy("shrink matmul --batch mine -o mine", cwd=tmp_path).code == 2
    assert (tmp_path / "mine").read_text() == "2x3:3x4"


def test_shrink_says_when_nothing_fails():
    run = benchpy("shrink matmul 2x3:3x4")
    assert run.code == 0
    assert "1 passed; nothing to shrink" in run.out


def test_all_impls_runs_what_explain_lists(lib):
    problem = f"conv --lib={lib} --threads=1 ic16ih8oc16kh3"
    run = recorded(problem, "--all-impls --fix-times-per-prb=2 --jobs=1")
    impls = [result["impl"] for result in run.results]
    assert set(run.statuses) == {"passed"}
    assert len(impls) > 2 and impls[-1].startswith("ref")
    assert all(r["time_ms"] and r["default_index"] == 0 for r in run.results)
    text = benchpy("explain", problem).out
    assert f"Implementation: {impls[0]}\n" in text
    assert re.findall(r"^  (\S+) +src:", text, re.M) == impls[1:]


def test_explain_shows_layouts_scratchpad_and_refusals():
    text = benchpy("explain conv --lib=3.13 --stag=abx --dtag=abx --impl=gemm ic3ih8oc5kh3").out
    assert re.search(r"src +f32 +2x3x8x8 +abcd +1,536 bytes", text)
    assert re.search(r"Scratchpad: [1-9][\d,]+ bytes", text)
    assert re.search(r"jit_\w+ +unsupported format tag[^(]*\(line \d+\)", text)
    assert max(map(len, text.splitlines()[1:])) <= 80 and "3.2 and earlier" not in text
    assert "onednn_verbose" not in text


def test_explain_says_why_nothing_accepts_a_problem():
    run = benchpy("explain conv --lib=3.13 --dt=f64 ic3ih8oc5kh3")
    assert run.code == 1
    assert "Implementation: none (unsupported" in run.out


def test_filters_reach_implementations_with_similar_and_equal_names():
    names = ["jit:avx2", "jit:avx", "gemm", "gemm", "gemm:ref", "ref"]
    reached = []
    for problem in other_impls(parse_problem("--matmul 2x3:3x4"), names):
        accepts = impl_filter(problem, settings_from(problem.controls).nth_impl)
        reached.append(next(i for i, name in enumerate(names) if accepts(name)))
    assert reached == [1, 2, 3, 4, 5]


def test_only_a_sound_and_clearly_faster_implementation_is_better():
    other, wrong = result(ms=2, impl="b"), result(ms=1, impl="c", status="failed")
    default, *others = Row.of([result(ms=3), other, wrong]).candidates
    assert [each.rank for each in (default, *others)] == [2, 1, None]
    assert better_than(default, others).impl == "b"
    default, *others = Row.of([result(ms=2.1), other, wrong]).candidates
    assert better_than(default, others) is None


def test_the_verdict_on_the_default_stands_in_the_reports_too(tmp_path):
    words = "conv --all-impls --impl=gemm,ref --stag=abx --dtag=abx --mode=C ic4ih5oc4kh3 -o r.md"
    run = benchpy(words, cwd=tmp_path)
    told = "In 1 case with several implementations, the library's choice is never wrong."
    assert told in run.out and told in (tmp_path / "r.md").read_text()
