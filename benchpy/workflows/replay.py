"""Runs the problems of an application's verbose log, and tells where its time went."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchpy.model.result import Result
from benchpy.replay.breakdown import Breakdown, overview
from benchpy.replay.emit import emit
from benchpy.report import Stream
from benchpy.runner.environment import library_variable
from benchpy.workflows.any_source import logged_workload
from benchpy.workflows.context import Context
from benchpy.workflows.run import run
from benchpy.workflows.sources import from_problems

_SHOWN_PROBLEMS = 15


@contextmanager
def replay(context: Context, log: Path) -> Iterator[Stream]:
    request, observer = context.request, context.observer
    workload = logged_workload(log, observer)
    variable, level = library_variable("VERBOSE")
    if request.settings.mode.times and level not in ("", "0", "none"):
        observer.warn(f"{variable} is still set, and its printing will slow what is timed")
    entries = workload.entries[: request.top]
    source = from_problems((entry.problem for entry in entries), [log])
    breakdown = Breakdown(workload, entries)
    with run(context, source) as stream:
        if request.emit:
            written = ", ".join(path.name for path in emit(source, request.emit, log))
            observer.tell(f"wrote to {request.emit}: {written}")
        yield replace(
            stream,
            records=(breakdown.with_log(r) for r in stream.records if isinstance(r, Result)),
            sections=lambda: [
                *stream.sections(),
                *overview(workload),
                *breakdown.sections(request.top or _SHOWN_PROBLEMS),
            ],
        )
