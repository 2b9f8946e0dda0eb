import csv
import json
import signal
import subprocess
from functools import partial

import psutil
import pytest

from tests.support import COMMAND, benchpy, environment, recorded

SHAPE = "ic16ih5oc16kh3ph1"


def test_resnet50_is_verified_and_timed(lib):
    run = recorded("conv --batch resnet50 --fix-times-per-prb=3 --lib", lib)
    assert (run.code, run.statuses) == (0, ["passed"] * 20)
    header, first = run.records[:2]
    assert (header["type"], header["schema"], header["seed"]) == ("run", 1, 0)
    assert header["libraries"][0]["path"] in run.out
    assert first["runs"] == 3
    times = first["time_ms"]
    assert 0 < times["min"] <= times["median"] <= times["max"]
    assert first["gflops"] == pytest.approx(first["ops"] / times["min"] / 1e6)
    assert all(result["problem"] in run.out for result in run.results)


@pytest.mark.parametrize(("model", "layers"), [("resnet50", 53), ("mobilenet_v2", 52)])
def test_bundled_models_have_all_their_layers(model, layers, tmp_path):
    run = recorded("conv --mode=L --dt=bf16 --batch", model, cwd=tmp_path)
    assert sum(int(r["name"].partition("*")[2] or 1) for r in run.results) == layers
    assert all(r["status"] == "listed" and "bf16" in r["problem"] for r in run.results)


@pytest.mark.parametrize(
    ("mode", "status", "is_timed"),
    [("C", "passed", False), ("CP", "passed", True), ("P", "unchecked", True)]
    + [(mode, "unchecked", False) for mode in "RI"],
)
def test_modes(mode, status, is_timed):
    (result,) = recorded("conv", SHAPE, f"--mode={mode}").results
    assert (result["status"], "time_ms" in result) == (status, is_timed)


def test_implementation_filters_move_on():
    def impl(flags):
        (result,) = recorded("conv --mode=C", flags, SHAPE).results
        return result["impl"] or result["status"]

    first = impl("")
    assert impl(f"--skip-impl={first}") not in (first, "skipped")
    assert impl("--impl=nothing,ref").startswith("ref")
    assert impl("--impl=nothing") == "skipped"


def test_a_fall_to_ref_is_flagged_and_can_fail():
    run = recorded("conv --mode=C --impl=ref", SHAPE, "--check-ref-impl=true", SHAPE)
    assert (run.code, run.statuses) == (1, ["passed", "failed"])
    assert "ref:any (slow)" in run.out


def test_unsupported_fails_only_on_request_or_alone():
    problems = f"conv --mode=C --dt=f32,f8_e5m2 {SHAPE}"
    run = recorded(problems)
    assert (run.code, run.statuses) == (0, ["passed", "unsupported"])
    assert "needs oneDNN 3.4" in run.results[1]["reason"]
    assert benchpy(problems, "--fail-on=unsupported").code == 1
    assert benchpy("conv --dt=f8_e5m2", SHAPE).code == 1


def test_a_problem_too_big_for_memory_is_skipped_with_its_size():
    run = recorded("conv mb100000ic4096ih1024oc4096kh1", SHAPE)
    assert run.statuses == ["skipped", "passed"]
    assert "GiB" in run.results[0]["reason"]


def test_names_stay_text_in_csv(tmp_path):
    benchpy("conv --mode=C", f"'{SHAPE}n\"=1+1,[bold]\"' -o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as stream:
        (row,) = csv.DictReader(stream)
    assert (row["name"], row["status"]) == ("'=1+1,[bold]", "passed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o missing/out.jsonl", "missing/out.jsonl: No such file"),
        ("-o out.json", "did you mean .jsonl?"),
        ("--isa=avx512", "did you mean avx512_core?"),
        ("--threads=0", "--threads=0"),
        ("--lib=9.9", "benchpy libs install 9.9"),
        ("ic16ih5oc16oh9kh3ph0 --dt=s8", "no problem follows"),
        ("ic8ih10oc8oh6kh3", "padding"),
    ],
)
def test_bad_usage_runs_nothing_and_loses_nothing(tmp_path, arguments, message):
    (tmp_path / "old.jsonl").write_text("kept")
    run = benchpy("conv -o old.jsonl", SHAPE, arguments, cwd=tmp_path)
    assert (run.code, run.out) == (2, "")
    assert message in run.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_full_disk_is_a_clear_error(tmp_path):
    (tmp_path / "full.jsonl").symlink_to("/dev/full")
    run = benchpy("conv", SHAPE, "-o", tmp_path / "full.jsonl")
    assert run.code == 1
    assert "No space left" in run.err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_valid_files_and_no_process(tmp_path, ending):
    path = tmp_path / "out.jsonl"
    command = [*COMMAND, "conv", "--max-ms-per-prb=300", "--batch=resnet50", "-o", path]
    # A shell starts a background job with Ctrl-C ignored, and its children inherit that.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(), preexec_fn=heed_interrupts
    ) as process:
        next(line for line in process.stdout if line.startswith("passed"))
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(ending)
        process.communicate()
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    assert workers
    alive = psutil.wait_procs(workers, timeout=2)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert 2 <= len([json.loads(line) for line in path.read_text().splitlines()]) < 21
