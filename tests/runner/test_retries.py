"""What the schedulers do when workers die. A fake worker follows a script for each problem."""

from collections import defaultdict
from itertools import groupby

import pytest

from benchpy.analysis.ratios import speedup_between
from benchpy.drivers import parse_problem
from benchpy.model.errors import Skipped
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Outcome
from benchpy.model.settings import WARM, Settings
from benchpy.model.status import SkipCause, Status
from benchpy.model.target import LibraryInfo, Target
from benchpy.parsers.settings import settings_from
from benchpy.runner.environment import Launch, Purpose
from benchpy.runner.jobs import Job
from benchpy.runner.process import WorkerDied
from benchpy.runner.timer import PairedTimer
from benchpy.runner.verifier import Verifier
from benchpy.runner.workers import Workers
from benchpy.worker.messages import Allowance, Loss, Prepare, Release, Sample, TellLosses, Verify

CRASH = Fault(FaultKind.CRASH, call="execution", answer="SIGSEGV")
KILLED = Fault(FaultKind.WORKER_KILLED)
NO_KERNEL = Fault(FaultKind.REFUSED, call="dnnl_primitive_create", answer="runtime_error")
ALLOWANCE = Allowance(2**30, ".")


class FakeLauncher:
    """`script` gives the faults of a problem's first tries, by its number. Later tries pass."""

    def __init__(self, script):
        self.script = defaultdict(list, {number: [*faults] for number, faults in script.items()})
        self.workers, self.tries, self.stolen = [], defaultdict(list), []
        self.needed_bytes, self.held = defaultdict(int), {}  # by problem, and by worker

    def spawn_worker(self, library_path, environment, wrap):
        self.workers.append(FakeWorker(self, environment["OMP_PROC_BIND"] != "false"))
        return self.workers[-1]

    def wait_for_answers(self, workers, seconds=None):
        return [list(workers)[-1]]  # the latest first, so that answers come out of order


class FakeWorker:
    def __init__(self, launcher, has_bound_threads):
        self.has_bound_threads = has_bound_threads
        self.launcher, self.is_alive, self.is_busy, self.is_paused = launcher, True, False, False
        self.numbers, self.is_importing = [], False

    def send(self, message):
        assert self.is_alive and not self.is_busy
        self.is_busy = True

    def receive(self, message):
        self.is_busy = self.is_importing = False
        assert not self.is_paused
        if isinstance(message, Verify):
            return self.verify(message.tasks)
        if isinstance(message, Prepare):
            self.fault = self.next_fault(message.task)
            if (needed := self.launcher.needed_bytes[self.numbers[-1]]) > message.allowance.memory:
                return Outcome(needed_bytes=needed).ended_by(Skipped("", SkipCause.MEMORY))
            self.launcher.held[self] = needed
            assert sum(self.launcher.held.values()) <= ALLOWANCE.memory
            outcome = Outcome(impl="fake", input_bytes=1)
            return outcome.failed_with(NO_KERNEL) if self.fault is NO_KERNEL else outcome
        if isinstance(message, Sample):
            alive = [worker for worker in self.launcher.workers if worker.is_alive]
            assert not any(worker.is_importing for worker in alive)
            assert [w for w in alive if w.has_bound_threads and not w.is_paused] == [self]
            if self.fault:
                self.die(0, self.fault)
            return [1000 * self.numbers[-1]] * max(message.runs, 1)
        if isinstance(message, Release):
            self.launcher.held.pop(self, None)
        if isinstance(message, TellLosses):
            share = self.launcher.stolen.pop(0) if self.launcher.stolen else 0
            return [Loss(round(100 * share), 100)]
        return None

    def verify(self, tasks):
        outcomes = []
        for position, task in enumerate(tasks):
            fault = self.next_fault(task)
            if fault is NO_KERNEL:
                return [*outcomes, Outcome().failed_with(fault)]
            if fault:
                self.die(position, fault)
            outcomes.append(Outcome(Status.PASSED, impl=str(self.numbers[-1])))
        return outcomes

    def next_fault(self, task):
        launcher, number = self.launcher, parse_problem(task[0]).shape[0][0]
        is_alone = not any(worker.is_busy for worker in launcher.workers)
        launcher.tries[number].append({"fresh": not self.numbers, "alone": is_alone, "by": self})
        self.numbers.append(number)
        return launcher.script[number].pop(0) if launcher.script[number] else None

    def die(self, position, fault):
        self.is_alive = False
        raise WorkerDied(position, fault)

    def call(self, message):
        self.send(message)
        return self.receive(message)

    def preload(self, drivers):
        self.is_importing = True

    def begin_closing(self):
        pass

    def pause(self):
        self.is_paused = True

    def resume(self):
        self.is_paused = False

    def close(self):
        self.is_alive = self.is_busy = False
        self.launcher.held.pop(self, None)


def jobs(count):
    target = Target(LibraryInfo("3", "lib.so"), "avx2", 1)
    settings = Settings(fix_times_per_prb=6)
    numbers = range(1, count + 1)
    return [Job(n, parse_problem(f"--matmul {n}x1:1x1"), target, settings) for n in numbers]


def verified(script, count=20):
    launcher = FakeLauncher(script)
    pairs = list(Verifier(Workers(launcher), 2, ALLOWANCE).run(jobs(count)))
    assert [job.number for job, _ in pairs] == list(range(1, count + 1))
    others = {job.number: outcome.impl for job, outcome in pairs if job.number not in script}
    assert others == {number: str(number) for number in others}
    return {job.number: outcome for job, outcome in pairs}, launcher


def timed(script, count, shares_of_memory=()):
    launcher = FakeLauncher(script)
    for number, share in enumerate(shares_of_memory, 1):
        launcher.needed_bytes[number] = int(share * ALLOWANCE.memory)
    with PairedTimer(Workers(launcher), ALLOWANCE) as timer:
        return timer.time(jobs(count)), launcher


@pytest.mark.parametrize("number", [1, 3, 6, 20])
def test_a_crash_is_tried_once_more_alone_in_a_fresh_worker(number):
    outcomes, launcher = verified({number: [CRASH] * 5})
    assert (outcomes[number].status, outcomes[number].reason) == ("crashed", str(CRASH))
    _, second = launcher.tries[number]
    assert second["fresh"] and second["alone"]


def test_a_crash_that_does_not_repeat_still_fails():
    outcomes, launcher = verified({3: [CRASH]})
    assert (outcomes[3].status, outcomes[3].fault) == ("crashed", CRASH)
    assert "did not repeat in a fresh worker, where it was passed" in outcomes[3].reason
    assert not launcher.tries[3][1]["by"].is_alive  # it may have been damaged all the same


def test_a_kill_from_outside_counts_only_if_it_repeats():
    outcomes, _ = verified({2: [KILLED], 7: [KILLED, KILLED], 8: [KILLED, CRASH]})
    assert [outcomes[number].status for number in (2, 7, 8)] == ["passed", "error", "crashed"]


def test_every_job_may_crash():
    outcomes, _ = verified({number: [CRASH, CRASH] for number in range(1, 21)})
    assert {outcome.status for outcome in outcomes.values()} == {"crashed"}


def test_a_worker_that_could_not_generate_a_kernel_gets_no_more_work():
    outcomes, launcher = verified({2: [NO_KERNEL]})
    (only,) = launcher.tries[2]
    assert outcomes[2].status == "invalid"
    assert only["by"].numbers[-1] == 2 and not only["by"].is_alive


def test_a_run_that_is_closed_early_leaves_no_busy_worker():
    launcher = FakeLauncher({})
    running = Verifier(Workers(launcher), 2, ALLOWANCE).run(jobs(50))
    next(running)
    running.close()
    assert not any(worker.is_busy for worker in launcher.workers)


@pytest.mark.parametrize(
    ("faults", "status", "tries"),
    [
        ([KILLED], "unchecked", 2),
        ([KILLED, KILLED], "error", 2),
        ([CRASH], "crashed", 2),
        ([CRASH] * 5, "crashed", 2),
        ([NO_KERNEL], "invalid", 1),
    ],
)
def test_the_timer_follows_the_same_rules(faults, status, tries):
    (outcome,), launcher = timed({1: faults}, 1)
    assert (outcome.status, len(launcher.tries[1])) == (status, tries)
    assert launcher.tries[1][-1]["fresh"] and not launcher.tries[1][0]["by"].is_alive


def test_the_other_candidates_are_still_paired_when_the_first_drops_out():
    (first, second, third), _ = timed({1: [CRASH, CRASH]}, 3)
    assert (first.status, second.runs, third.runs) == ("crashed", 6, 6)
    speedup, interval = speedup_between(second, third)
    assert speedup == pytest.approx(2 / 3) and interval


def test_candidates_that_do_not_fit_together_are_timed_one_by_one():
    (first, second, third, fourth), _ = timed({}, 4, [0.2, 0.9, 1.1, 0.9])
    assert [each.runs for each in (first, second, fourth)] == [6, 6, 6]
    speedup, interval = speedup_between(first, second)
    assert (speedup, third.skip_cause) == (pytest.approx(1 / 2), "memory")
    assert "timed by itself" in second.note and interval


def test_candidates_still_take_turns_beside_one_that_could_never_fit():
    (first, second, third), _ = timed({}, 3, [0.2, 0.2, 1.1])
    assert (first.note, second.runs, third.skip_cause) == (None, 6, "memory")


@pytest.mark.parametrize(("fault", "status"), [(NO_KERNEL, "invalid"), (CRASH, "crashed")])
def test_no_failure_is_lost_when_candidates_are_timed_one_by_one(fault, status):
    (first, second), _ = timed({1: [fault] * 2}, 2, [0.2, 0.9])
    assert (first.status, second.runs) == (status, 6)


def test_a_crash_in_a_later_process_is_the_candidates_outcome():
    (first, second), _ = timed({2: [None, None, CRASH, CRASH]}, 2)
    assert (first.status, second.status, second.time_ms) == ("unchecked", "crashed", None)


@pytest.mark.parametrize(
    ("stolen", "tries", "marked"), [([0.05], 1, None), ([0.5], 2, None), ([0.6, 0.3, 0.5], 3, 0.3)]
)
def test_a_disturbed_time_is_taken_again_and_otherwise_marked(stolen, tries, marked):
    launcher = FakeLauncher({})
    launcher.stolen += stolen
    job = jobs(1)[0]._replace(settings=Settings(max_ms_per_prb=1))
    with PairedTimer(Workers(launcher), ALLOWANCE) as timer:
        (outcome,) = timer.time([job])
    assert len(launcher.tries[1]) == tries
    assert (outcome.stolen, bool(outcome.disturbed)) == (marked, bool(marked))


@pytest.mark.parametrize("runs", [0, 30])
def test_a_warm_side_takes_no_short_turns_with_a_cold_one(runs, monkeypatch):
    order, receive = [], FakeWorker.receive

    def noted(worker, message):
        if isinstance(message, Sample):
            order.append(worker)
        return receive(worker, message)

    monkeypatch.setattr(FakeWorker, "receive", noted)
    settings = [
        settings_from((("fix-times-per-prb", runs), ("cold-cache", cold)))
        for cold in (WARM, WARM._replace(tensors="wei"))
    ]
    sides = [jobs(1)[0]._replace(settings=each) for each in settings]
    with PairedTimer(Workers(FakeLauncher({})), ALLOWANCE) as timer:
        warm, _ = timer.time(sides)
    assert len(list(groupby(order))) == len(set(order)) == 6  # one turn in each process
    assert warm.runs == runs or not runs


def test_nothing_is_timed_beside_a_worker_that_was_started_ahead_and_is_still_importing():
    launcher = FakeLauncher({})
    workers, (job,) = Workers(launcher), jobs(1)
    workers.start_ahead(Launch.of(job.target, Purpose.VERIFY), drivers=["sum"])
    assert launcher.workers[0].is_importing
    with PairedTimer(workers, ALLOWANCE) as timer:
        assert timer.time([job])[0].runs == 6
