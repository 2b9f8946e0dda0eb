"""`benchpy --DRIVER`: benchdnn's defaults, text and exit status."""

import re
from pathlib import Path

import pytest

from benchpy.commands.common.completing import candidates
from benchpy.drivers import driver_summaries, get_driver, parse_problem
from benchpy.model.settings import Mode, Settings
from benchpy.parsers.batch import Batch
from benchpy.writers.benchdnn_repro import repro_line
from tests.support import benchpy, recorded

SHAPE = "ic16ih5oc16oh3kh3ph0"
UNIMPLEMENTED = f"--dt=u8:bf16:s32 {SHAPE}"
QUICK = "--mode=P --fix-times-per-prb=3"


def statuses(run):
    return re.findall(r"(?m)^\d+:([A-Z_]+)", run.out)


def test_it_verifies_by_default_and_warns_of_the_default_library():
    run = benchpy(f"--conv {SHAPE} {UNIMPLEMENTED} --dt=s8", BENCHPY_LIB="")
    first, second, *_, counts, total = run.out.splitlines()
    assert re.fullmatch(rf"0:PASSED \(\d+ ms\) __REPRO: --conv {SHAPE}", first)
    assert second.startswith("1:SKIPPED (Case not supported: ")
    assert counts == (
        "tests:2 passed:1 skipped:1 mistrusted:0 unimplemented:0 invalid_arguments:0 "
        "failed:0 listed:0"
    )
    assert total.startswith("total: ")
    assert run.code == 0
    for part in (
        "oneDNN 3.13",
        "warning: this is benchpy's default",
        "warning: --dt=s8 has no effect",
    ):
        assert part in run.err


def test_failures_set_the_status_and_are_summed_up():
    run = benchpy(
        f"--lib 3.13 --fail-on=unsupported --summary=no-impl+impl-csv --conv {UNIMPLEMENTED}",
        f"--reset --check-ref-impl=true --global-impl=ref {SHAPE}",
    )
    assert run.code == 1
    assert statuses(run) == ["UNIMPLEMENTED", "FAILED"] * 2
    assert "unimplemented:1 invalid_arguments:0 failed:2" in run.out
    assert "benchdnn_summary,impl_names,ref:any:1" in run.out
    assert "Implementation statistics" not in run.out
    assert "bundled" not in run.err


def test_modes_and_drivers_are_positional():
    run = recorded(
        f"--start=1 --conv {SHAPE} --mode=L {SHAPE} --mode=i {SHAPE} --ip --mode=R ic2oc2",
        "--mode=B ic2oc2 --mode=S ic2oc2 --matmul --mode=CP --max-ms-per-prb=1 m2n3k4",
    )
    assert statuses(run) == ["SKIPPED", "LISTED", "INITIALIZED", "EXECUTED", "PASSED", "PASSED"]
    assert "(Skip-start option hit)" in run.out
    assert [result["index"] for result in run.results if "time_ms" in result] == [5, 6]
    assert run.results[5]["runs"] == 1
    assert "__REPRO: --mode=CP --max-ms-per-prb=10 --matmul 2x4:4x3\n" in run.out


def test_perf_templates():
    custom = "%idx%|%Kops%|%-time%|%0time%|%+time%|%-Gflops%|%iobytes%|%0Mbw%|%ctime%|%-cptime%"
    run = recorded(
        f"{QUICK} --ip ic8oc4nfc --perf-template=csv --stag=abx --attr-post-ops=relu ic8oc4",
        f"--perf-template={custom} --reset ic8oc4",
    )
    lines = run.out.splitlines()
    assert lines[1] == (
        "perf,engine,impl,name,prb,Gops,max_ctime,min_time,min_Gflops,avg_time,avg_Gflops"
    )
    assert ',"fc",--mode=P --fix-times-per-prb=3 --ip ic8oc4n"fc",1.28e-07,' in lines[2]
    assert ",,FWD_B,f32:f32:f32,ab,any,any,--attr-post-ops=relu ,ic8oc4,1.28e-07," in lines[5]
    result = run.results[2]
    times, created = result["time_ms"], result["create_ms"]
    size = 4 * (2 * 8 + 8 * 4 + 4 + 2 * 4)
    expected = [3, 0.128, times["min"], times["mean"], times["max"], result["gflops"], size]
    expected += [size / times["mean"] / 1e3, created["descriptor"] + created["primitive"]]
    expected += [created["cached_primitive"]]
    assert [float(text) for text in lines[8].split("|")] == pytest.approx(expected, rel=1e-4)


def test_a_spelled_out_repro_line_gives_the_same_problem():
    run = benchpy(f"--mode=L --canonical=true --conv --attr-post-ops=relu {SHAPE}")
    repro = run.out.splitlines()[0].partition("__REPRO: ")[2]
    assert "--dir=FWD_B" in repro
    assert f"__REPRO: --mode=L --conv --attr-post-ops=relu {SHAPE}\n" in benchpy(repro).out


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        (f"--engine=gpu --conv {SHAPE}", 2, "CPU engine only"),
        ("--self", 2, "no --self driver"),
        ("--reorder --ddt=s8 --strides=:9x1 --oflag=zp_comp:1 2x3", 2, "strides without gaps"),
        ("--softmax --stag=any --dtag=ab 2x3", 2, "needs a definite layout"),
        ("--softmax --dir=BWD_D --stag=any 2x3", 2, "needs a definite layout"),
        (f"--mode=P conv {SHAPE}", 2, "put the command first"),
        ("--conv", 0, "no problems to run"),
    ],
)
def test_lines_that_run_nothing(line, code, message):
    run = benchpy(line)
    assert run.code == code
    assert message in run.err


def test_attributes_that_change_the_implementation_fail_the_check():
    run = recorded(
        f"conv --mode=I --attr-same-pd-check=true --attr-post-ops=relu,relu+sum:2+sum {SHAPE}"
    )
    assert run.statuses == ["unchecked", "failed"]
    assert "the attributes change" in run.results[1]["reason"]


def test_thread_contexts_reach_the_library_and_are_undone():
    run = benchpy(
        f"--threads=2 --jobs=1 --conv --ctx-init=1 --ctx-exe=1 {SHAPE} --reset {SHAPE}",
        ONEDNN_VERBOSE="1",
    )
    assert statuses(run) == ["PASSED", "PASSED"]
    assert "nthr:1" in run.out


@pytest.mark.parametrize(
    ("flags", "targets"),
    [("--mode=C", 1), ("--mode=I", 1), ("--mode=S", 1), ("--mode=R --threads=1,2", 2)],
)
def test_verbose_lines_come_just_before_their_problems_line(flags, targets):
    sizes = [str(size) for size in range(101, 109)]
    run = benchpy(f"--lib=3.13 --jobs=2 {flags} --eltwise", *sizes, ONEDNN_VERBOSE="2")
    logged, shown = set(), []
    for line in run.out.splitlines():
        if found := re.fullmatch(r"onednn_verbose,.*,cpu,eltwise,.*,(\d+),[^,]+", line):
            logged.add(found[1])
        elif found := re.search(r"--eltwise .* (\d+)", line):
            assert logged == {found[1]}
            shown.append(logged.pop())
    assert shown == sorted(sizes * targets)


def test_the_librarys_switches_work_and_are_recorded(tmp_path):
    run = recorded(
        f"conv --mode=I --primitive-cache-capacity=0 --jit-profile=jitdump {SHAPE} --jit-dump",
        tmp_path / "code",
        JITDUMPDIR=str(tmp_path),
    )
    (result,), settings = run.results, run.records[0]["settings"]
    assert (settings["primitive_cache_capacity"], settings["jit_profile"]) == (0, "jitdump")
    assert "cached_primitive" not in result["create_ms"]
    assert result["jit_dump"]
    assert all(Path(path).stat().st_size for path in result["jit_dump"])
    assert list(tmp_path.rglob(f"jit-{result['worker_pid']}.dump"))


def test_creation_is_timed_cold_and_cached_even_for_a_repeated_problem():
    run = benchpy(f"--mode=I --jobs=1 --conv {SHAPE} {SHAPE}", ONEDNN_VERBOSE="2")
    assert re.findall(r"create:cache_(\w+)", run.out) == ["miss", "hit"] * 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("conv --di", ["--dir"]),
        ("conv --dir=FWD_I,BWD_W", ["--dir=FWD_I,BWD_W", "--dir=FWD_I,BWD_WB"]),
        ("--mode=P --matmul --dt=u8:s8:bf", ["--dt=u8:s8:bf16"]),
        ("--dec", ["--deconv"]),
        ("conv --batch resnet5", ["resnet50"]),
        ("libs ins", None),
    ],
)
def test_completion_candidates(line, expected):
    *args, incomplete = line.split()
    assert candidates(args, incomplete) == expected


def test_completion_through_bash():
    assert "_BENCHPY_COMPLETE=bash_complete" in benchpy("completion bash").out
    variables = {"COMP_WORDS": "benchpy conv --alg = wi", "COMP_CWORD": "4"}
    assert benchpy(_BENCHPY_COMPLETE="bash_complete", **variables).out == "plain,wino\n"


def test_lines_as_the_verbose_converter_writes_them():
    run = benchpy(
        "--lib=3.13 --softmax --dir=BWD_D --stag=any --dtag=ba 6x20",
        "--reorder --ddt=s8 --strides=:1x1x40x10 --oflag=zp_comp:1 1x10x3x4",
        "--strides=:1x6x180x60 6x10x2x3",
    )
    assert statuses(run) == ["PASSED"] * 3


def test_repro_lines_are_spelled_as_benchdnn_spells_them():
    """Scripts pair the lines of two runs by their text."""
    lines = [
        "--eltwise --alg=exp --alpha=0 --beta=0 --inplace=true --attr-dropout=0.5:1:any:2:1 3x4",
        "--concat --stag=axb:axb 2x3x4:2x5x4",
        "--sum --sdt=f32:f32:f32 --stag=axb:axb:axb --scales=1:1:1 2x3x4",
        "--gnorm mb1g2ic4iw3",
        "--matmul --encoding=csr+0.5:: --dtag=ab --bia-dt=f32 --attr-post-ops=relu 2x3:3x4",
        "--reorder --sdt=f32 --ddt=s8 --stag=ab --dtag=ba --runtime-dim-mask=1 "
        "--attr-post-ops=sum 2x3",
        "--rnn --tag=any:any:any --alg=VANILLA_LSTM --activation=UNDEF --with-peephole=true "
        "l1t1mb2sic3slc3dhc3dic3",
        "--ip --cpu-isa-hints=prefer_ymm --dir=FWD_I ic2oc2",
    ]
    run = benchpy("--mode=L", *lines, "--cpu-isa-hints=none --cold-cache=all --ip ic2oc2")
    expected = [*lines, "--ip --cold-cache=all ic2oc2"]
    assert re.findall(r"__REPRO: --mode=L (.*)", run.out) == expected


@pytest.mark.parametrize("driver", driver_summaries())
def test_a_repro_line_reads_back_as_its_problem(driver):
    settings = Settings(mode=Mode.VERIFY, max_ms_per_prb=3000)
    for problem in list(Batch(get_driver(driver), ["--batch=smoke"]))[::5]:
        assert parse_problem(repro_line(problem, settings, [], False)) == problem
