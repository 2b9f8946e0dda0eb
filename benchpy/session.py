"""The Session: the one way to run anything, for programs and for the command line."""

from __future__ import annotations

import dataclasses
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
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

_Workflow = Callable[[Context], AbstractContextManager["Stream"]]


class Session:
    """Owns targets and warm workers. Calls from several threads take turns.

    The keywords of a call are the flags of its command, and beat those given here. Each call
    imports its own workflow, which keeps the start of a command quick.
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
        """Every combination of library, ISA and threads that a run would use."""
        with self._call_without_verdict(kw.TargetKeywords, keywords) as context:
            return list(self._engine.targets(context.request.selection))

    def run(self, problems: Problems, args: Words = (), **keywords: Unpack[kw.RunKeywords]) -> Run:
        """Verifies and times a driver's problems, as `benchpy DRIVER ARGS` does."""

        def workflow(context: Context) -> AbstractContextManager[Stream]:
            request = context.request
            if not (request.scheduler or request.resume):
                mode, drivers = request.settings.mode, named_drivers(problems)
                context.engine.start_ahead(request.selection, mode, drivers)
            from benchpy.workflows.run import run

            source = source_of(problems, args, kw.RunKeywords, context)
            return run(context, source)

        return self._finish(workflow, kw.RunKeywords, keywords)

    def run_suite(self, suite: File, **keywords: Unpack[kw.RunKeywords]) -> Run:
        """Runs a suite's file, or a bundled suite."""
        from benchpy.workflows.run import run
        from benchpy.workflows.suites import from_suite

        def workflow(context: Context) -> AbstractContextManager[Stream]:
            source, request = from_suite(text_of(suite), context.request, context.observer)
            return run(context.with_request(request), source)

        return self._finish(workflow, kw.RunKeywords, keywords)

    def run_as_benchdnn(self, args: Words, **keywords: Unpack[kw.DropinKeywords]) -> Run:
        """Runs a command line that was written for benchdnn, with benchdnn's defaults."""
        from benchpy.workflows.dropin import dropin

        words = words_of(args, kw.DropinKeywords)
        return self._finish(lambda c: dropin(c, words), kw.DropinKeywords, keywords)

    def replay(self, log: File, **keywords: Unpack[kw.ReplayKeywords]) -> Run:
        """Verifies and times what an application's verbose log shows."""
        from benchpy.workflows.replay import replay

        path = path_of(log)
        return self._finish(lambda c: replay(c, path), kw.ReplayKeywords, keywords)

    def gate(self, problems: File, args: Words = (), **keywords: Unpack[kw.GateKeywords]) -> Run:
        """Compares two libraries on a driver's problems, a suite or a verbose log."""
        from benchpy.workflows.gate import gate

        words = [text_of(problems), *words_of(args, kw.GateKeywords)]
        return self._finish(lambda c: gate(c, words), kw.GateKeywords, keywords)

    def compare(self, old: File, new: File, **keywords: Unpack[kw.CompareKeywords]) -> Run:
        """Compares two stored runs."""
        from benchpy.workflows.compare import compare

        paths = path_of(old), path_of(new)
        return self._finish(lambda c: compare(c, *paths), kw.CompareKeywords, keywords)

    def report(self, *files: File, **keywords: Unpack[kw.ReportKeywords]) -> Run:
        """Reads stored runs as one."""
        from benchpy.workflows.report import report

        paths = [path_of(file) for file in files]
        return self._finish(lambda c: report(c, paths), kw.ReportKeywords, keywords)

    def fuzz(self, driver: str, args: Words = (), **keywords: Unpack[kw.FuzzKeywords]) -> Run:
        """Verifies random problems, and shrinks those that fail."""
        from benchpy.workflows.fuzz import fuzz

        name, words = text_of(driver), words_of(args, kw.FuzzKeywords)
        return self._finish(lambda c: fuzz(c, name, words), kw.FuzzKeywords, keywords)

    def shrink(
        self, problems: Problems, args: Words = (), **keywords: Unpack[kw.ShrinkKeywords]
    ) -> Run:
        """Reduces failing problems to minimal ones, which are the Results."""
        from benchpy.workflows.shrink import shrink

        def workflow(context: Context) -> AbstractContextManager[Stream]:
            source = source_of(problems, args, kw.ShrinkKeywords, context)
            return shrink(context, source)

        return self._finish(workflow, kw.ShrinkKeywords, keywords)

    def repro(
        self, problems: Problems, args: Words = (), **keywords: Unpack[kw.ReproKeywords]
    ) -> Repro | None:
        """Makes a C program of the first problem that fails. Gives None if none does."""
        from benchpy.workflows.repro import repro

        with ExitStack() as afterwards:
            given = _with_arrays_in_a_file(keywords, afterwards)
            with self._call_without_verdict(kw.ReproKeywords, given) as context:
                return repro(context, source_of(problems, args, kw.ReproKeywords, context))

    def explain(
        self, problems: Problems, args: Words = (), **keywords: Unpack[kw.ExplainKeywords]
    ) -> list[Explanation]:
        """Tells which implementation and layouts the library picks, and executes nothing."""
        from benchpy.workflows.explain import explain

        with self._call_without_verdict(kw.ExplainKeywords, keywords) as context:
            source = source_of(problems, args, kw.ExplainKeywords, context)
            return explain(context, source)

    def _finish(self, workflow: _Workflow, declared: type, keywords: Mapping[str, Any]) -> Run:
        """Runs a workflow to its end."""
        with ExitStack() as unless_failed:
            keywords = _with_arrays_in_a_file(keywords, unless_failed)
            observer = self._observer
            records: list[Record] = []
            with self._call(declared, keywords) as context, workflow(context) as stream:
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
    def _call_without_verdict(
        self, declared: type, keywords: Mapping[str, Any]
    ) -> Iterator[Context]:
        """A call that gives no Run, and so can tell of a wrapper's failure only by raising."""
        with self._call(declared, keywords) as context:
            yield context
            if failures := self._engine.workers.end_wrappers():
                raise RunError(joined(*dict.fromkeys(map(str, failures))))

    @contextmanager
    def _call(self, declared: type, keywords: Mapping[str, Any]) -> Iterator[Context]:
        """Checks a call's keywords, and gives it the engine to itself."""
        if os.getpid() != self._process_id:
            raise InputError("a session's workers belong to one process; make a new one after fork")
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
                yield Context(self._engine, self._observer, request)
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


def _with_arrays_in_a_file(keywords: Mapping[str, Any], owner: ExitStack) -> Mapping[str, Any]:
    """Workers read `data` from a file, which lasts until `owner` closes."""
    if not isinstance(arrays := keywords.get("data"), Mapping):
        return keywords
    file = saved_arrays(arrays) if arrays else None
    if file:
        owner.callback(file.unlink)
    return {**keywords, "data": file}


def load(*files: File) -> Run:
    """Reads result files, benchdnn's output or verbose logs as one run."""
    with Session() as session:
        return session.report(*files)
