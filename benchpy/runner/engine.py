"""What a Session runs problems with: targets, warm workers, the verifier and the timer."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby, islice

from benchpy.analysis.rows import Row
from benchpy.libraries.discovery import advice_on_default
from benchpy.machine.resources import free_memory, usable_cores
from benchpy.model.choices import Choices
from benchpy.model.errors import InputError, RunError, refuse_windows
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Controls, Problem
from benchpy.model.program import LastStep, Program, ProgramOrder
from benchpy.model.result import Result
from benchpy.model.settings import Mode
from benchpy.model.status import SUCCESSES
from benchpy.model.target import Selection, Target
from benchpy.parsers.settings import settings_from
from benchpy.runner.candidates import Candidates
from benchpy.runner.environment import Launch, Purpose, recorded_environment
from benchpy.runner.jobs import Job, listed
from benchpy.runner.library_files import LibraryFiles
from benchpy.runner.peaks import Peaks
from benchpy.runner.process import Launcher, WorkerDied
from benchpy.runner.targets import describing_launches, library_specs, named_paths, resolve_targets
from benchpy.runner.timer import PairedTimer
from benchpy.runner.verifier import Verifier
from benchpy.runner.workers import Workers
from benchpy.worker.messages import Allowance, Inspect, Reproduce

_Say = Callable[[str], None]
_CHUNK = 32  # problems verified in parallel before they are timed alone
_MOST_JOBS_BY_DEFAULT = 16


class Engine:
    def __init__(self, jobs: int | None, warn: _Say, sharers: int = 1, tell: _Say | None = None):
        """Starts with no workers.

        `sharers` is how many engines, with this one, may use the cores and the memory.
        """
        self.jobs, self.warn, self._sharers, self._tell = jobs, warn, sharers, tell
        cores = max(1, usable_cores() // sharers)
        self._size = jobs or min(cores, _MOST_JOBS_BY_DEFAULT)
        self.workers = Workers(Launcher(warn), max(1, cores // self._size))
        self._forget()

    def close(self) -> None:
        self.workers.close()
        self.workers.launcher.close()

    def refresh(self) -> None:
        """Starts anew if a library or a variable has changed since the workers started."""
        if (
            self.workers.library_files.have_changed()
            or recorded_environment() != self._environment
            or any(named_paths(specs) != paths for specs, paths in self._named_paths.items())
        ):
            self.workers.close()
            self._forget()

    def _forget(self) -> None:
        self._targets: dict[Selection, list[Target]] = {}
        self._started_ahead: dict[Selection, list[Launch]] = {}  # of the present call
        self._named_paths: dict[tuple[str, ...], list[str | None]] = {}  # by the values of --lib
        self.workers.library_files = LibraryFiles()
        self._environment = recorded_environment()
        self.peaks = Peaks(self.timer)

    def start_ahead(
        self, selection: Selection, mode: Mode, drivers: Sequence[str], problems: int = 1
    ) -> None:
        """Starts the workers that a run is likely to need, while its caller goes on preparing it.

        A wrong guess only wastes a start. What is wrong with the selection is for `targets` to say.
        """
        if selection in self._targets or selection.wrap or mode is Mode.LIST:
            return
        try:
            refuse_windows()
            launches = self._started_ahead.get(selection) or describing_launches(selection)
        except InputError:
            return
        self._started_ahead[selection] = launches
        is_one_target = len(launches) == 1 and not selection.isas and len(selection.threads) <= 1
        for launch in launches:
            # Under an ISA cap, and for timing, other workers take over from this one.
            if selection.isas or (mode.times and not mode.verifies):
                self.workers.start_ahead(launch)
            else:
                count = min(problems, self._size) if is_one_target else 1
                self.workers.start_ahead(launch, count, drivers)
        if mode.times and is_one_target:
            self.workers.start_ahead(launches[0]._replace(purpose=Purpose.TIME), 1, drivers)

    def drop_unused_starts(self) -> None:
        """Ends what `start_ahead` began for a run that never came to its targets.

        Nothing watches the files that those workers have loaded.
        """
        if self._started_ahead.keys() - self._targets.keys():
            self.workers.discard_idle()
        self._started_ahead.clear()

    def targets(self, selection: Selection) -> list[Target]:
        """Every combination of the selection. Raises `InputError`."""
        refuse_windows()
        if selection not in self._targets:
            try:
                self._targets[selection] = resolve_targets(self.workers, selection, self.warn)
            except BaseException:
                self.workers.discard_idle()  # nothing watches the files that these have loaded
                raise
            if self._tell and not any(library_specs(selection)) and (advice := advice_on_default()):
                self._tell(advice)
                self._tell = None  # once is enough
            self._named_paths[selection.libs] = named_paths(selection.libs)
            for target in self._targets[selection]:
                self.workers.library_files.watch(target.library)
        return self._targets[selection]

    def verifier(self) -> Verifier:
        return Verifier(self.workers, self._size, self._allowance())

    def timer(self) -> PairedTimer:
        return PairedTimer(self.workers, self._allowance())

    def _allowance(self) -> Allowance:
        return Allowance(free_memory() // self._sharers, os.getcwd())

    def choices(self, job: Job, in_detail: bool = False) -> Choices:
        """A problem's implementations. `in_detail` adds layouts, and why others declined."""
        if skipped := job.skipped_outcome:
            return Choices(status=skipped.status, reason=skipped.reason)
        launch = Launch.of(job.target, Purpose.EXPLAIN if in_detail else Purpose.LIST_IMPLS)
        message = Inspect(str(job.problem), in_detail, job.settings.timeout, os.getcwd())
        try:
            return self.workers.ask(launch, message)
        except WorkerDied as death:
            return Choices(status=death.outcome.status, reason=death.outcome.reason)

    def program(self, job: Job, order: ProgramOrder, last_step: LastStep) -> Program:
        """A job's C program. Where the library dies, it is asked for one step less."""
        launch = Launch.of(job.target, Purpose.REPRODUCE)
        try:
            return self.workers.ask(launch, Reproduce(job.task, order, last_step, os.getcwd()))
        except WorkerDied as death:
            if last_step is LastStep.NOTHING:
                raise RunError(f"cannot write the program: {death.fault}") from None
            return self.program(job, order, LastStep(last_step - 1))
        finally:
            if order.fault:  # it may have damaged the worker
                self.workers.discard_idle(launch)

    def run(
        self, problems: Iterable[tuple[int, Problem]], candidates: Candidates
    ) -> Generator[Result, None, None]:
        """Yields the Results of numbered problems in order. Close the iterator to end early."""
        allowance = self._allowance()
        verifier = Verifier(self.workers, self._size, allowance)
        with PairedTimer(self.workers, allowance) as timer:
            for own, group in groupby(problems, lambda pair: _apart_from_impl(pair[1].controls)):
                settings = settings_from(own + candidates.controls)
                if settings.mode is Mode.LIST:
                    for index, problem in group:
                        for changed, _, form in candidates.forms(index, problem):
                            yield listed(index, changed, form)
                    continue
                if settings.mode.times:
                    rows = candidates.rows(group)
                    while chunk := list(islice(rows, _CHUNK)):
                        yield from _verify_then_time(verifier, timer, chunk)
                    continue
                jobs = (job for entry in group for job in candidates.jobs(*entry))
                with closing(verifier.run(jobs)) as finished:
                    yield from (job.result(outcome) for job, outcome in finished)


def _apart_from_impl(controls: Controls) -> Controls:
    """The controls without --nth-impl.

    A problem's implementations are timed together, even where only --nth-impl reaches one.
    """
    return controls[:-1] if controls and controls[-1][0] == "nth-impl" else controls


def _verify_then_time(
    verifier: Verifier, timer: PairedTimer, rows: list[list[Job]]
) -> Iterator[Result]:
    # Variants that leave a problem as it was are one job, and share its outcome.
    distinct = [{(job.task, job.target): job for job in row} for row in rows]
    outcomes = iter(verified(verifier, [job for jobs in distinct for job in jobs.values()]))
    for row, jobs in zip(rows, distinct, strict=True):
        found = dict(zip(jobs, islice(outcomes, len(jobs)), strict=True))
        fit = [key for key, outcome in found.items() if outcome.status in SUCCESSES]
        for key, timed in zip(fit, timer.time([jobs[key] for key in fit]), strict=True):
            found[key] = found[key].with_timing(timed)
        yield from Row.of([job.result(found[job.task, job.target]) for job in row]).candidates


def verified(
    verifier: Verifier, jobs: Sequence[Job], progress: Callable[[str], None] = lambda _: None
) -> list[Outcome]:
    """The outcomes that timing starts from. Jobs whose mode does not verify stay unchecked."""
    outcomes = [job.skipped_outcome or Outcome() for job in jobs]
    due = [position for position, job in enumerate(jobs) if job.settings.mode.verifies]
    with closing(verifier.run(jobs[position] for position in due)) as finished:
        for done, (_, outcome) in enumerate(finished):
            outcomes[due[done]] = outcome
            progress(f"verifying: {done + 1:,} of {len(due):,}")
    return outcomes
