"""Totals, variants and sweeps, on the real library."""

import csv
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks.gate import build_slow_library
from benchpy import InputError, Session, load
from benchpy.libraries.discovery import find_library
from tests.support import benchpy, recorded

QUICK = "--lib=3.13 --threads=1 --fix-times-per-prb=6"
REPORTS = "-o r.md -o r.html -o r.xml -o r.csv"
LOG = (
    "onednn_verbose,v1,primitive,exec,cpu,matmul,gemm:jit,undef,"
    "src:f32::blocked:ab::f0 wei:f32::blocked:ab::f0 dst:f32::blocked:ab::f0,,,4x8:8x2,0.01\n"
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def quick():
    """Runs problems as `QUICK` does, on warm workers. It is for tests that need several runs."""
    with Session("3.13", threads=1) as session:
        yield partial(session.run, fix_times_per_prb=6)


def assert_told_everywhere(run, words):
    assert words in " ".join(run.out.split())
    for name in ("r.md", "r.html", "r.xml"):
        assert words in Path(name).read_text(), name


def test_a_run_ends_with_totals_of_the_same_problems():
    problems = "8x8:8x8_na*3 9x8:8x8 --impl=avx2 7x8:8x8"
    run = recorded("matmul --isa=sse41,avx2", QUICK, problems, REPORTS)
    for total in (totals := run.of_type("total")):
        first, second, _ = (r.get("time_ms") for r in run.results if r["isa"] == total["isa"])
        assert total["ms"] == pytest.approx(3 * first["median"] + second["median"], abs=1e-6)
        assert (total["problems"], total["left_out"], total["variant"]) == (2, 1, None)
    assert run.records[-2:] == totals and [t["isa"] for t in totals] == ["sse41", "avx2"]
    low, high = totals[1]["speedup_interval"]
    assert low <= totals[1]["speedup"] <= high
    assert totals[1]["speedup"] == pytest.approx(totals[0]["ms"] / totals[1]["ms"], rel=1e-3)
    assert_told_everywhere(run, "The total time of 2 of 3 problems")
    assert_told_everywhere(run, "7x8:8x8: skipped with sse41")
    with open("r.csv", newline="") as file:
        assert {float(row["total_ms"]) for row in csv.DictReader(file)} == {t["ms"] for t in totals}


def test_a_run_ends_with_its_one_total():
    run = benchpy("matmul --fix-times-per-prb=2 4x4:4x4 --dt=f32:s4:f32 4x4:4x4")
    ending = " ".join(run.out.rpartition("\n\n")[2].split())
    assert "The total time of 1 of 2 problems is " in ending and run.out.count("total") == 1


def test_the_times_of_a_row_give_its_speedup():
    base, other = recorded("matmul --isa=sse41,avx2", QUICK, "64x64:64x64").results
    assert other["speedup"] == pytest.approx(base["time_ms"]["median"] / other["time_ms"]["median"])


def test_a_process_on_the_same_core_gets_a_time_marked():
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(everywhere)})
    try:
        with subprocess.Popen([sys.executable, "-c", "while True: 0"]) as rival:
            try:
                run = recorded("matmul --threads=1 --mode=P 256x256:256x256", cold=True)
            finally:
                rival.kill()
    finally:
        os.sched_setaffinity(0, everywhere)
    (result,), (total,) = run.results, run.of_type("total")
    assert result["disturbed"] and total["disturbed"] == 1
    assert "peak" not in result or (result["peak_disturbed"] and result["peak"]["share"] < 1.1)
    assert run.code == 0 and "1 result" in run.disturbance and "cannot be trusted" in run.out


def test_thread_lists_show_parallel_efficiency():
    run = recorded("matmul --threads=1,2 --fix-times-per-prb=3 64x64:64x64")
    for one, two in (run.results, run.of_type("total")):
        assert "efficiency" not in one and two["efficiency"] == pytest.approx(two["speedup"] / 2)
    assert "efficiency" in run.out


def test_variants_beat_a_file_and_are_ranked():
    Path("layers").write_text("--dt=s8:s8:f32 --stag=ab 16x32:32x16")
    varied = "--vary dt=f32,u8:s8:u8 --vary stag=ab,ba"
    run = recorded("matmul", QUICK, varied, "--batch=layers", REPORTS)
    variants = [f"dt={dt} stag={tag}" for dt in ("f32", "u8:s8:u8") for tag in ("ab", "ba")]
    assert run.code == 0 and run.statuses == ["passed"] * 4
    assert [r["variant"] for r in run.results + run.of_type("total")] == variants * 2
    assert run.results[3]["problem"] == "--matmul --dt=u8:s8:u8 --stag=ba 16x32:32x16"
    fastest = min(run.results, key=lambda result: result["time_ms"]["median"])
    assert fastest["rank"] == 1
    assert_told_everywhere(run, "In total, dt=")


def test_a_backward_pass_keeps_its_types_in_an_integer_variant():
    run = recorded("conv --mode=C --vary dt=u8:s8:u8 --dir=FWD_I,BWD_WB ic4ih5oc4kh3")
    assert run.code == 0 and run.statuses == ["passed", "passed"]
    assert ["--dt=u8" in result["problem"] for result in run.results] == [True, False]
    assert "no scales or conversions" in run.results[0]["adjustments"][0]
    assert "a backward pass takes no integer types" in " ".join(run.out.split())


def test_a_variant_that_fails_has_no_rank_and_fails_the_run():
    run = recorded("matmul", QUICK, "--check-ref-impl=true --vary impl=ref,gemm 4x4:4x4")
    assert run.code == 1 and run.statuses == ["failed", "passed"]
    assert "rank" not in run.results[0] and "--impl=ref" in run.results[0]["repro"]


def test_logs_and_suites_take_variants_and_a_suite_names_a_log(tmp_path):
    (tmp_path / "model").mkdir()
    Path("model/app.log").write_text(LOG * 3)
    Path("model/suite.yaml").write_text("runs: [{log: app.log}, {driver: sum, problems: 2x3}]")
    replayed = recorded("replay model/app.log --vary dt=f32,u8:s8:u8", QUICK)
    assert [(t["variant"], t["problems"]) for t in replayed.of_type("total")] == [
        ("dt=f32", 1),
        ("dt=u8:s8:u8", 1),
    ]
    run = recorded("run model/suite.yaml --vary wtag=ab,ba", QUICK, REPORTS)
    assert [result["name"] for result in run.results] == ["line1*3"] * 2 + [""] * 2
    assert run.results[2]["time_ms"] == run.results[3]["time_ms"]
    assert_told_everywhere(run, "sum has no --wtag")
    Path("model/app.log").unlink()
    assert "suite.yaml:1: log: " in benchpy("run model/suite.yaml").err


def test_variants_resume_and_merge_from_shards(quick):
    run = partial(quick, "matmul {M}x4:4x4", vary="dt=f32,u8:s8:u8", sweep="M=1..3")
    run(output="r.jsonl")
    Path("r.jsonl").write_text("".join(Path("r.jsonl").read_text().splitlines(True)[:4]))
    assert benchpy("report r.jsonl").code == 1
    with pytest.raises(InputError, match="variants"):
        run(vary="dt=f32,s8", output="r.jsonl", resume=True)
    for _ in range(2):
        assert run(output="r.jsonl", resume=True).verdict.passed
    for number in (1, 2):
        run(shard=f"{number}/2", output=f"{number}.jsonl")
    stored = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    for records in (stored, recorded("report --check 1.jsonl 2.jsonl").records):
        found = [(r.get("index"), r["variant"]) for r in records[1:] if r["type"] != "cliff"]
        assert found == [(i, f"dt={dt}") for i in (0, 1, 2, None) for dt in ("f32", "u8:s8:u8")]


def test_names_stand_in_options_and_batch_files():
    Path("layers").write_text("--mb={B} ic4ih{H}oc4kh1")
    run = recorded("conv --mode=L --sweep B=1,4 --sweep H=3..7:4 --batch=layers")
    assert [(r["sweep"], r["problem"].split()[-1].partition("oc")[0]) for r in run.results] == [
        ({"B": b, "H": h}, f"mb{b}ic4ih{h}") for b in (1, 4) for h in (3, 7)
    ]


def test_a_suite_sweeps_only_what_has_a_name():
    Path("s.yaml").write_text("runs:\n- driver: matmul\n  problems:\n  - {M}x2:2x2\n  - 9x2:2x2\n")
    assert "s.yaml:4: not valid YAML: a text that starts" in benchpy("run s.yaml --sweep M=1").err
    Path("s.yaml").write_text(Path("s.yaml").read_text().replace("{M}x2:2x2", "'{M}x2:2x2'"))
    run = recorded("run s.yaml --mode=L --sweep M=1,2")
    assert [result.get("sweep") for result in run.results] == [{"M": 1}, {"M": 2}, None]


def test_a_planted_cliff_is_found_and_clean_data_has_none(tmp_path):
    slow = build_slow_library(find_library("3.13"), tmp_path)
    # The reference kernel has no cliffs of its own.
    words = f"matmul --lib={slow} --threads=1 --impl=ref --sweep M=50..53 {{M}}x4:4x4 {REPORTS}"
    # A thousand times slower, so that no load on the machine can hide it.
    run = recorded(words, "-o r.jsonl", SLOW_PROBLEMS="816:816", SLOW_PERCENT="100000")
    assert [(c["kind"], [point["M"] for point in c["sweep"]]) for c in run.of_type("cliff")] == [
        ("rate_falls", [50, 51]),
        ("smaller_is_slower", [51, 52]),
    ]
    assert run.code == 0 and "GFLOP/s by M" in run.out
    assert_told_everywhere(run, "as long as the larger M=52")
    assert "confirmed 2 cliffs" in " ".join(benchpy("report r.jsonl").out.split())
    clean = recorded(words)
    assert not clean.of_type("cliff") and "cliff" not in clean.out.replace(str(slow), "").lower()


def test_python_gets_the_totals():
    with Session("3.13", threads=1) as session:
        keywords = {"sweep": "M=1,2", "vary": ["dt=f32,u8:s8:u8"], "fix_times_per_prb": 3}
        run = session.run("matmul", "{M}x4:4x4", **keywords)
    assert [(total.variant, total.problems) for total in run.totals][1] == ("dt=u8:s8:u8", 2)
    assert [row["sweep_M"] for row in run.rows()] == [1, 1, 2, 2] and "In total" in run.summary()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--vary dtt=f32 2x2:2x2", "did you mean dt?"),
        ("--vary dt=f33 2x2:2x2", "did you mean f32?"),
        ("--vary stag=ab,abc 2x2:2x2", "stag=abc: no problem takes it"),
        ("--vary isa=avx2 2x2:2x2", "--isa itself takes a list"),
        ("--vary dt 2x2:2x2", "as in dt=f32,bf16"),
        ("--vary dt=f32 --vary dt=s8 2x2:2x2", "given twice"),
        ("--vary dt=f32 --all-impls 2x2:2x2", "cannot go with --all-impls"),
        ("--sweep M=4..1 {M}x2:2x2", "ends before it starts"),
        ("--sweep M=1..8:x1 {M}x2:2x2", "a factor of at least 2"),
        ("--sweep M=1..8:0 {M}x2:2x2", "a step of at least 1"),
        ("--sweep M=1,2 --sweep N=1,2 {M}x2:2x2", "no problem has {N}"),
        ("--sweep M=1,2 {M}x2:2x{N}", "no --sweep has the name N"),
        ("--sweep K=2,3 2x{K}:2x2", "2x3:2x2"),
        ("{M}x2:2x2", "{M} needs its values"),
        ("--sweep M=1..999999999999 {M}x2:2x2", "at most 100,000 points"),
        ("--sweep M=1..9999 --sweep N=1..9999 {M}x2:2x{N}", "at most 100,000 points"),
        ("--sweep M=1..9999 --repeats-per-prb=9999 {M}x2:2x2", "1,000,000 problems"),
    ],
)
def test_bad_input_gets_its_cause(words, cause):
    run = benchpy("matmul", words)
    assert (run.code, run.out) == (2, "") and cause in run.err


def test_curves_follow_their_problem_through_a_filter_and_a_constant_one_runs_once():
    words = "--sweep M=1,2 --match=2x8:|x9|x7 {M}x8:8x8 {M}x9:9x9 7x7:7x7"
    found = [(r["problem"], r.get("curve")) for r in recorded("matmul --mode=L", words).results]
    lines = ["1x9:9x9", "7x7:7x7", "2x8:8x8", "2x9:9x9"]
    assert found == list(zip((f"--matmul {line}" for line in lines), (1, None, 0, 1), strict=True))


def test_the_peak_is_that_of_all_curves_and_an_empty_problem_is_on_none():
    run = recorded("matmul", QUICK, "--sweep M=0,8,64 {M}x2:2x2 {M}x64:64x64")
    best = max(run.results, key=lambda result: result["gflops"])
    told = " ".join(run.out.split())
    assert f"GFLOP/s for M={best['sweep']['M']} ({best['problem'].split()[-1]})" in told
    assert "M=0" not in told


@pytest.mark.parametrize(
    ("words", "all_impls"),
    [("mlp --fusion=on,off 1x16:16x32 2x16:16x32", False), ("matmul 4x8:8x8 5x8:8x8", True)],
)
def test_alternatives_meet_again_after_shards_and_resume(quick, words, all_impls):
    def layout(records):
        keys = "type", "index", "default_index", "variant", "problems"
        return [[record.get(key) for key in keys] for record in records[1:]]

    run = partial(quick, words, all_impls=all_impls)
    run(output="cut.jsonl")
    whole = Path("cut.jsonl").read_text().splitlines(keepends=True)
    Path("cut.jsonl").write_text("".join(whole[:2]))
    run(output="cut.jsonl", resume=True)
    for number in (1, 2):
        run(shard=f"{number}/2", output=f"{number}.jsonl")
    for files in ("cut.jsonl", "1.jsonl 2.jsonl"):
        assert layout(recorded("report", files).records) == layout([*map(json.loads, whole)])
        summary = load(*files.split())._summary()
        assert summary.contests.choices + summary.contests.wins.total() == 2


def test_stored_variants_meet_their_like_in_any_order(quick):
    quick("matmul 4x4:4x4", vary=["dt=f32,u8:s8:u8", "cold-cache=none,wei"], output="a.jsonl")
    words = "--vary dt=u8:s8:u8,f32 --vary cold-cache=wei,none 4x4:4x4 -o b.jsonl"
    benchpy("matmul", QUICK, "--isa=sse41", words)
    assert {r["index"] for r in recorded("report a.jsonl b.jsonl").results} == {0}
    benchpy("matmul", QUICK, "--isa=avx --dt=f32,u8:s8:u8 4x4:4x4 -o plain.jsonl")
    assert benchpy("report a.jsonl plain.jsonl").code == 0
    times = {r["variant"]: r["time_ms"]["median"] for r in recorded("report a.jsonl").results}
    compared = recorded("compare a.jsonl b.jsonl").of_type("comparison")
    assert {each["variant"]: each["base_ms"] for each in compared} == times


def test_the_implementations_of_two_libraries_are_ranked_each_by_themselves():
    for lib in ("bundled", "3.13"):
        benchpy(
            f"matmul {QUICK} --all-impls 8x8:8x8 9x8:8x8 -o {lib}.jsonl".replace("=3.13", f"={lib}")
        )
    told = benchpy("report bundled.jsonl 3.13.jsonl").out
    assert "4 cases with several implementations" in " ".join(told.split())


def test_the_total_of_a_log_is_the_time_that_it_logged():
    Path("app.log").write_text(LOG.replace("0.01", "1") + LOG.replace("0.01", "5"))
    assert "of 1 problem is 6.00 ms" in benchpy("report app.log").out
