"""The Session: the one way to run anything, for programs and for the command line."""

from __future__ import annotations

import dataclasses
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import TYPE_CHECKING, Any, Self, Unpack

from benchpy.model.ending import Ending
from benchpy.model.errors import InputError, RunError
from benchpy.model.status import FAILURES
from benchpy.model.target import Target
from benchpy.model.wording import joined
from benchpy.runner.engine import Engine
from benchpy.workflows import keywords as kw
from benchpy.workflows.arguments import (
    Problems,
    Words,
    named_drivers,
    path_of,
    saved_arrays,
    source_of,
    text_of,
    words_of,
)
from benchpy.workflows.context import Context
from benchpy.workflows.keywords import File
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import checked, request_of

if TYPE_CHECKING:  # a run starts its workers first, and imports these while it waits for them
    from benchpy.finished_run import Run
    from benchpy.model.choices import Explanation
    from benchpy.model.comparison import Record
    from benchpy.model.repro import Repro
    from benchpy.report import Stream


_Keywords = Mapping[str, Any]


class Session:
    """Runs problems on warm workers. Calls from several threads take turns.

    `lib`, `isa`, `threads`, `jobs` and `wrap` are the flags of those names, and a call's keywords,
    which are the flags of its command, beat them. `problems` is a driver's name, a canonical line,
    the path of a log, or Problems; `args` has the driver's options, descriptors and batch files.

    Bad input raises `InputError`, and a run that cannot go on `RunError`. What the library does
    wrong is no exception, but stands in the results and the verdict.
    """

    def __init__(
        self,
        lib: File | Sequence[File] | None = None,
        isa: str | Sequence[str] | None = None,
        threads: int | Sequence[int] | None = None,
        jobs: int | None = None,
        *,
        wrap: str | None = None,
        observer: Observer | None = None,
    ):
        if not isinstance(observer, Observer | None):
            raise InputError(f"observer={observer!r}: expected an Observer")
        self._observer = observer or Observer()
        given = {"lib": lib, "isa": isa, "threads": threads, "jobs": jobs, "wrap": wrap}
        self._defaults = checked(given, given, self._observer.spell)
        jobs = self._defaults.get("jobs")
        self._engine = Engine(jobs, self._observer.warn, tell=self._observer.tell)
        self._lock, self._process_id = RLock(), os.getpid()
        self._close_engine = weakref.finalize(self, _close, self._engine, self._process_id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the workers, once any call that is running has returned.

        In a forked process it does nothing, since the workers are the parent's.
        """
        if os.getpid() != self._process_id:  # the lock may be held by a thread that the fork lacks
            return
        with self._lock:
            self._close_engine()

    def targets(self, **keywords: Unpack[kw.TargetKeywords]) -> list[Target]:
        """Returns every combination of library, ISA and threads that a run would use."""
        with self._call_without_verdict(kw.TargetKeywords, keywords) as context:
            return list(self._engine.targets(context.request.selection))

    def run(self, problems: Problems, args: Words = (), **keywords: Unpack[kw.RunKeywords]) -> Run:
        """Verifies and times `problems`. Returns a Result for each on each target and variant."""

        def workflow(context: Context) -> Stream:
            request = context.request
            if not (request.scheduler or request.resume):
                mode, drivers = request.settings.mode, named_drivers(problems)
                context.engine.start_ahead(request.selection, mode, drivers)
            from benchpy.workflows.run import run  # each call imports its own, for a quick start

            return run(context, source_of(problems, args, kw.RunKeywords, context))

        return self._finish(kw.RunKeywords, keywords, workflow)

    def run_suite(self, suite: File, **keywords: Unpack[kw.RunKeywords]) -> Run:
        """Takes a suite's path or a bundled suite's name, and returns its Results as `run` does."""
        from benchpy.workflows.suites import run_suite

        return self._finish(kw.RunKeywords, keywords, run_suite, text_of(suite))

    def run_as_benchdnn(self, args: Words, **keywords: Unpack[kw.DropinKeywords]) -> Run:
        """Takes benchdnn's command line, and returns its Results under benchdnn's defaults."""
        from benchpy.workflows.dropin import dropin

        return self._finish(kw.DropinKeywords, keywords, dropin, words_of(args, kw.DropinKeywords))

    def replay(self, log: File, **keywords: Unpack[kw.ReplayKeywords]) -> Run:
        """Runs the problems of a verbose log. Each Result's `log` has the application's times."""
        from benchpy.workflows.replay import replay

        return self._finish(kw.ReplayKeywords, keywords, replay, path_of(log))

    def gate(self, problems: File, args: Words = (), **keywords: Unpack[kw.GateKeywords]) -> Run:
        """Compares the libraries `base` and `new` on a driver with `args`, a suite or a log.

        Returns both sides' Results, with `comparisons` and the gate's `verdict`.
        """
        from benchpy.workflows.gate import gate

        words = [text_of(problems), *words_of(args, kw.GateKeywords)]
        return self._finish(kw.GateKeywords, keywords, gate, words)

    def compare(self, old: File, new: File, **keywords: Unpack[kw.CompareKeywords]) -> Run:
        """Takes two files as `load` does, and returns a Run with `comparisons` and no Results."""
        from benchpy.workflows.compare import compare

        return self._finish(kw.CompareKeywords, keywords, compare, path_of(old), path_of(new))

    def report(self, *files: File, **keywords: Unpack[kw.ReportKeywords]) -> Run:
        """Returns the files as one Run, as `load` does, and writes any reports in `output`."""
        from benchpy.workflows.report import report

        return self._finish(kw.ReportKeywords, keywords, report, list(map(path_of, files)))

    def fuzz(self, driver: str, args: Words = (), **keywords: Unpack[kw.FuzzKeywords]) -> Run:
        """Verifies random problems of `driver`, within any options in `args`.

        Returns all Results, and in `findings` the distinct failures, shrunk.
        """
        from benchpy.workflows.fuzz import fuzz

        name, words = text_of(driver), words_of(args, kw.FuzzKeywords)
        return self._finish(kw.FuzzKeywords, keywords, fuzz, name, words)

    def shrink(
        self, problems: Problems, args: Words = (), **keywords: Unpack[kw.ShrinkKeywords]
    ) -> Run:
        """Reduces those of `problems` that fail, and returns the Results of the minimal ones."""
        from benchpy.workflows.shrink import shrink

        def workflow(context: Context) -> Stream:
            return shrink(context, source_of(problems, args, kw.ShrinkKeywords, context))

        return self._finish(kw.ShrinkKeywords, keywords, workflow)

    def repro(
        self, problems: Problems, args: Words = (), **keywords: Unpack[kw.ReproKeywords]
    ) -> Repro | None:
        """Returns the first of `problems` that fails with its C program, or None if none does."""
        from benchpy.workflows.repro import repro

        with self._call_without_verdict(kw.ReproKeywords, keywords) as context:
            return repro(context, source_of(problems, args, kw.ReproKeywords, context))

    def explain(
        self, problems: Problems, args: Words = (), **keywords: Unpack[kw.ExplainKeywords]
    ) -> list[Explanation]:
        """Returns what the library picks for each of `problems` on each target. Nothing runs."""
        from benchpy.workflows.explain import explain

        with self._call_without_verdict(kw.ExplainKeywords, keywords) as context:
            return explain(context, source_of(problems, args, kw.ExplainKeywords, context))

    def _finish(
        self, declared: type, keywords: _Keywords, workflow: Callable[..., Stream], *arguments: Any
    ) -> Run:
        """Runs a workflow to its end."""
        observer = self._observer
        records: list[Record] = []
        with ExitStack() as unless_failed, self._call(declared, keywords, unless_failed) as context:
            stream = workflow(context, *arguments)
            from benchpy.finished_run import Run
            from benchpy.report import deliver

            if stream.info.wrap and not stream.read_from:
                stream = dataclasses.replace(stream, ending=self._ending_of_wrappers)
            keep = records.append if observer.keeps_records else None
            summary = deliver(stream, observer.screen(stream), keep, observer.warn)
            finished = Run(records, summary, observer.warnings, stream.findings or ())
            if any(result.status in FAILURES for result in finished):
                unless_failed.pop_all()  # the repro lines name the file of arrays
        return finished

    def _ending_of_wrappers(self) -> Ending:
        return Ending(self._engine.workers.end_wrappers())

    @contextmanager
    def _call_without_verdict(self, declared: type, keywords: _Keywords) -> Iterator[Context]:
        """A call that gives no Run, and so can tell of a wrapper's failure only by raising."""
        with ExitStack() as files, self._call(declared, keywords, files) as context:
            yield context
            if failures := self._engine.workers.end_wrappers():
                raise RunError(joined(*dict.fromkeys(map(str, failures))))

    @contextmanager
    def _call(self, declared: type, keywords: _Keywords, files: ExitStack) -> Iterator[Context]:
        """Checks a call's keywords, and gives it the engine to itself."""
        if os.getpid() != self._process_id:
            raise InputError("a session's workers belong to one process; make a new one after fork")
        if isinstance(arrays := keywords.get("data"), Mapping):  # workers read them from a file
            keywords = {**keywords, "data": saved_arrays(arrays, files) if arrays else None}
        values = checked(keywords, declared.__annotations__, self._observer.spell)
        request = request_of(self._defaults | values)
        with self._lock:
            if not self._close_engine.alive:
                raise InputError("the session is closed")
            self._observer.warnings.clear()
            self._engine.refresh()
            # The library names and dumps some of its code only once in a process.
            needs_own_workers = request.settings.jit_profile or request.settings.jit_dump
            if needs_own_workers:
                self._engine.workers.discard_idle()
            try:
                with ExitStack() as stack:
                    yield Context(self._engine, self._observer, request, stack)
            except InputError:
                raise
            except BaseException:
                self._engine.workers.close()  # an interrupt may have come amid any message
                raise
            finally:
                self._engine.drop_unused_starts()
                # What a wrapper makes of a call that was cut short is no matter of the next.
                self._engine.workers.end_wrappers(waits_if_busy=False)
            if needs_own_workers:
                self._engine.workers.discard_idle()


def _close(engine: Engine, process_id: int) -> None:
    if os.getpid() == process_id:  # a fork runs its parent's finalizers too
        engine.close()


def load(*files: File) -> Run:
    """Takes paths of result files, benchdnn's output or verbose logs, and returns one Run."""
    with Session() as session:
        return session.report(*files)
