"""A Session, as programs use it."""

import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import psutil
import pytest

from benchpy import FaultKind, InputError, RunError, Session, load, parse_problem
from benchpy.drivers import driver_summaries, get_driver
from benchpy.libraries.discovery import find_library
from benchpy.model.files import content_hash
from benchpy.workflows.observer import Observer
from tests.support import ROOT, benchpy, environment
from tests.verify.conftest import faulty  # noqa: F401 (a fixture)

TINY = "4x8:8x2"


@pytest.fixture
def session(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Session("3.13", threads=1, jobs=1) as session:
        yield session
    assert capfd.readouterr() == ("", "")
    assert not workers()


def workers():
    children = psutil.Process().children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return {child.pid for child in alive if "worker.child" in " ".join(child.cmdline())}


def statuses(run):
    return [result.status for result in run]


def python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=300)


def test_workers_stay_warm_between_calls(session):
    session.run("matmul", TINY, fix_times_per_prb=2)
    before = workers()
    assert statuses(session.run("eltwise", "--alg=relu 3x5", fix_times_per_prb=2)) == ["passed"]
    assert workers() == before and len(before) == 2


def test_workers_outlive_the_thread_that_first_used_them(session):
    for _ in range(2):
        thread = threading.Thread(target=session.run, args=("matmul", TINY), kwargs={"mode": "C"})
        thread.start()
        thread.join()
    before = workers()
    assert statuses(session.run("matmul", TINY, mode="C")) == ["passed"]
    assert workers() == before


def test_threads_get_their_own_results(session):
    lines = [f"--matmul {rows}x8:8x2" for rows in range(1, 25)]
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda line: session.run(line, mode="C"), lines))
    assert [(run[0].problem, run[0].status) for run in runs] == [(x, "passed") for x in lines]


def test_a_thread_may_go_on_after_the_main_one_and_need_not_close():
    done = python(
        "import benchpy, threading\n"
        "session = benchpy.Session()\n"
        "def work():\n"
        "    threading.main_thread().join()\n"
        f"    print(session.run('matmul', '{TINY}', mode='C').verdict)\n"
        "threading.Thread(target=work).start()"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "PASSED\n", "")


def test_it_works_inside_an_event_loop_and_loads_no_click_numpy_or_library():
    done = python(
        "import asyncio, sys, benchpy\n"
        "assert [name for name in sys.modules if name.startswith('benchpy')] == ['benchpy']\n"
        f"async def cell(): return benchpy.Session().run('matmul', '{TINY}', mode='C')\n"
        "print(asyncio.run(cell()).verdict, 'click' in sys.modules)\n"
        "print('libdnnl' in open('/proc/self/maps').read())"
    )
    assert (done.stdout, done.stderr) == ("PASSED False\nFalse\n", "")


def test_a_forked_process_is_told_to_make_its_own():
    done = python(
        "import os, benchpy\n"
        "session = benchpy.Session()\n"
        f"session.run('matmul', '{TINY}', mode='C')\n"
        "if os.fork(): os.wait()\n"
        f"print(session.run('matmul', '{TINY}', mode='C').verdict)"
    )
    assert done.stdout == "PASSED\n" and "make a new one after fork" in done.stderr


def test_a_process_that_is_forked_amid_a_call_can_close_and_holds_up_nothing(tmp_path):
    done = python(
        "import os, signal, threading, warnings, benchpy\n"
        "from benchpy.workflows.observer import Observer\n"
        "warnings.simplefilter('ignore')\n"
        f"path, (waits, ends) = {str(tmp_path / 'run.jsonl')!r}, os.pipe()\n"
        "def fork():\n"
        "    if os.fork(): return\n"
        "    signal.alarm(100); os.close(ends); session.close(); os.read(waits, 1)\n"
        "    print('closed', flush=True); os._exit(0)\n"
        "class Forking(Observer):\n"
        "    def screen(self, stream):\n"
        "        thread = threading.Thread(target=fork); thread.start(); thread.join()\n"
        "session = benchpy.Session(observer=Forking(), wrap='env', jobs=1)\n"
        f"print(session.run('matmul', '{TINY}', mode='C', output=path).verdict, flush=True)"
    )
    assert (done.stdout, done.stderr) == ("PASSED\nclosed\n", "")


def test_a_run_can_be_pickled_as_a_process_pool_does(session):
    failing = f"--impl=ref --check-ref-impl=true {TINY}"
    for run in (
        session.run("matmul", f"{TINY} {failing}", fix_times_per_prb=1),
        session.gate("matmul", TINY, base="bundled", new="3.13", mode="C"),
        session.shrink("matmul", failing, shrink_seconds=0),
    ):
        copy = pickle.loads(pickle.dumps(run))
        for name in ("verdict", "comparisons", "totals", "findings", "failures"):
            assert getattr(copy, name) == getattr(run, name)
        assert (copy, copy.rows(), copy.summary()) == (run, run.rows(), run.summary())
        copy.save("copy.jsonl")
        assert load("copy.jsonl").verdict == run.verdict


def test_a_crash_is_a_result_and_the_session_goes_on(session, faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "aborts")
    (result,) = run = session.run("matmul", TINY, mode="C", lib=faulty)
    assert (result.status, result.fault.kind) == ("crashed", FaultKind.CRASH)
    assert (result.fault.answer, run.failures, run.verdict.exit_status) == ("SIGABRT", [result], 1)
    assert session.run("matmul", TINY, mode="C").verdict.passed


def test_an_idle_worker_that_was_killed_is_replaced(session):
    session.run("matmul", TINY, fix_times_per_prb=2)
    for pid in workers():
        os.kill(pid, signal.SIGKILL)
    assert statuses(session.run("matmul", TINY, fix_times_per_prb=2)) == ["passed"]


def test_an_interrupt_leaves_the_session_usable(session, faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "hangs")
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(2)
    with pytest.raises(KeyboardInterrupt):
        session.run("matmul", TINY, mode="C", lib=faulty)
    signal.signal(signal.SIGALRM, earlier)
    assert not workers()
    assert [r.problem for r in session.run("matmul", "1x2:2x3", mode="C")] == ["--matmul 1x2:2x3"]


def test_a_rebuilt_library_is_loaded_anew(session, faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "wrong")
    built = Path("libmine.so")
    shutil.copy(faulty, built)
    assert statuses(session.run("matmul", TINY, mode="C", lib=built)) == ["failed"]
    built.unlink()
    built.symlink_to(find_library("3.13"))
    assert statuses(session.run("matmul", TINY, mode="C", lib=built)) == ["passed"]


def test_a_build_folder_is_followed_when_its_link_moves(session, faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "wrong")
    link = Path("build/src/libdnnl.so")
    link.parent.mkdir(parents=True)
    wrong = Path(shutil.copy(faulty, "build/src/libdnnl.so.3.14")).absolute()
    for library, status in ((find_library("3.13"), "passed"), (wrong, "failed")):
        link.unlink(missing_ok=True)
        link.symlink_to(library)
        assert statuses(session.run("matmul", TINY, mode="C", lib="build")) == [status]


def test_a_library_that_is_rebuilt_amid_a_run_ends_it(faulty, tmp_path, monkeypatch):  # noqa: F811
    class Rebuilding(Observer):
        def screen(self, stream):
            with built.open("ab") as file:
                file.write(additions.pop(0))
            built.touch()

    monkeypatch.setenv("FAULT", "none")
    built, additions = Path(shutil.copy(faulty, tmp_path)), [b"another build", b""]
    with Session(built, "sse41", threads=1, jobs=1, observer=Rebuilding()) as session:
        with pytest.raises(RunError, match="was changed or removed during the run"):
            session.run("matmul", TINY, mode="S")  # whose worker starts only then
        run = session.run("matmul", TINY, mode="S")  # a file that was only touched is the same
    assert run.verdict.passed and run.info.libraries[0].content_hash == content_hash(built)


def test_a_name_is_looked_up_anew_in_another_folder(session, faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "wrong")
    for folder, library, status in (("a", find_library("3.13"), "passed"), ("b", faulty, "failed")):
        Path(folder).mkdir()
        monkeypatch.chdir(folder)
        Path("libmine.so").symlink_to(library)
        assert statuses(session.run("matmul", TINY, mode="C", lib="libmine.so")) == [status]


def test_a_changed_variable_takes_effect(session, monkeypatch):
    assert session.run("matmul", TINY, mode="C")[0].isa != "sse41"
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "SSE41")
    assert session.run("matmul", TINY, mode="C")[0].isa == "sse41"


def test_each_call_verifies_its_own_arrays_and_leaves_no_file(session):
    ramp, zeros = np.arange(32).reshape(4, 8).astype(ml_dtypes.bfloat16), np.zeros((4, 8))
    runs = [session.run("matmul", TINY, mode="C", data={"src": src}) for src in (ramp, zeros, ramp)]
    assert [run[0].status for run in runs] == ["passed", "mistrusted", "passed"]
    assert not list(Path().iterdir())


def test_the_repro_of_a_failure_has_its_arrays(session, faulty, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FAULT", "wrong")
    data = {"src": np.ones((4, 8)), "wei": np.ones((8, 2))}
    (result,) = session.run("matmul", TINY, mode="C", lib=faulty, data=data)
    again = benchpy(shlex.join(shlex.split(result.repro)[1:]))
    assert "expected 8, got 9" in result.reason and result.reason in again.out


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("matmul", TINY), {"mode": "X"}, "mode='X': unknown mode"),
        (("matmul", TINY), {"mdoe": "C"}, "no setting 'mdoe' here; did you mean mode?"),
        (("matmul", TINY), {"base": "3.13"}, "no setting 'base' here"),
        (("matmul", TINY), {"lib": 3.1}, "lib=3.1: expected LIB as text, not float"),
        (("matmul", TINY), {"threads": [1, 0]}, "threads=0"),
        (("matmul", TINY), {"seed": True}, "seed=True"),
        (("matmul", TINY), {"isa": "avx512"}, "did you mean avx512_core?"),
        (("matmul", TINY), {"output": "a.json"}, "did you mean .jsonl?"),
        (("matmul", TINY), {"data": {"src": np.ones((8, 4))}}, "src has shape (8, 4)"),
        (("matmul", TINY), {"data": {"scr": np.ones((4, 8))}}, "did you mean src?"),
        (("matmul", TINY), {"data": {"src": "text"}}, "not real numbers"),
        (("matmul", TINY), {"data": np.ones((4, 8))}, "not ndarray"),
        (("matmul", f"--isa=avx2 {TINY}"), {}, "give it as a keyword"),
        (("matmul", "--dt=f33 4x8:8x2"), {}, "args: --dt=f33"),
        (("matmul", "'4x8"), {}, "no closing quotation"),
        (("matmul", [4]), {}, "expected text or a path, but found 4"),
        (("matmull", TINY), {}, "did you mean matmul?"),
        (("",), {}, "no driver"),
        ((None,), {}, "expected a driver's name or Problems"),
        (([],), {}, "no problems to run"),
    ],
)
def test_bad_input_raises_and_leaves_nothing(session, arguments, keywords, message):
    with pytest.raises(InputError) as caught:
        session.run(*arguments, **keywords)
    assert message in str(caught.value)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("wrong", [5, None, b"run.md", ["run.md"]])
def test_a_value_of_the_wrong_type_is_refused(session, wrong):
    run = session.run("matmul", TINY, mode="L")
    for call in (run.save, run.save_findings, load, parse_problem, session.replay, session.fuzz):
        with pytest.raises(InputError, match=r"expected .*, but found"):
            call(wrong)
    with pytest.raises(InputError, match="expected an Observer"):
        Session(observer=5)


def test_a_problem_with_an_unknown_setting_or_mode_is_refused(session):
    for controls in ((("mdoe", "C"),), (("mode", "X"),)):
        with pytest.raises(InputError):
            session.run(parse_problem(f"--matmul {TINY}").replace(controls=controls))


def test_a_session_checks_its_own_arguments_and_stays_closed():
    with pytest.raises(InputError, match="jobs=0"):
        Session(jobs=0)
    with Session() as session:
        pass
    with pytest.raises(InputError, match="closed"):
        session.run("matmul", TINY)


def test_a_full_disk_is_a_run_error(session):
    Path("full.md").symlink_to("/dev/full")
    with pytest.raises(RunError, match="No space left"):
        session.run("matmul", TINY, mode="C", output="full.md")


def test_warnings_belong_to_their_call(session):
    run = session.run("matmul", f"--dt=s8 --reset {TINY}", mode="L")
    assert run.warnings == ["--dt=s8 reached no problem: --reset overrides it"]
    assert session.run("matmul", TINY, mode="L").warnings == []


def test_a_saved_run_loads_as_it_was(session):
    run = session.run("matmul", f"--dt=f32,f64 {TINY}_n'a,b*3'", isa="sse41,avx", mode="F")
    run.save("run.jsonl")
    again = load("run.jsonl")
    assert (again, again.verdict, again.rows()) == (run, run.verdict, run.rows())
    assert session.run(run[0].problem, mode="L")[0].problem == run[0].problem


@pytest.mark.parametrize("driver", driver_summaries())
def test_rows_are_flat_and_no_option_or_field_hides_a_column(session, driver):
    run = session.run(driver, "--batch=smoke", mode="L")
    rows = run.rows()
    assert {type(cell) for row in rows for cell in row.values()} <= {
        str,
        int,
        float,
        bool,
        type(None),
    }
    assert len({tuple(row) for row in rows}) == 1
    assert {option.name for option in get_driver(driver).own_options} <= {"mb", *rows[0]}
    for row, result in zip(rows, run, strict=True):
        own = result.index, result.driver, result.name, result.status, result.mode, None
        assert tuple(row[k] for k in ("index", "driver", "name", "status", "mode", "runs")) == own


def test_replay_suites_fuzz_and_the_dropin_are_reachable(session):
    released = ROOT / "tests" / "released" / "files"
    replayed = session.replay(released / "model.log", mode="C", top=1)
    assert replayed[0].log.count > 0 and "primitive" in replayed.summary()
    assert len(session.run_suite("smoke", mode="L")) > 1000
    assert session.run_as_benchdnn(f"--matmul {TINY}")[0].mode == "C"
    pins = "--impl=ref --check-ref-impl=true --dt=f32"
    fuzzed = session.fuzz("matmul", pins, count=3, isa="avx2", shrink_seconds=0)
    assert (len(fuzzed), fuzzed.verdict.passed) == (3, False) and not list(Path().iterdir())
    fuzzed.save_findings("found")
    assert len(session.run("matmul", "--batch=found", mode="L")) == len(fuzzed.findings) > 0
