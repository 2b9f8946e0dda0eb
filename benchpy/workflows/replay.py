"""Runs the problems of an application's verbose log, and tells where its time went."""

from dataclasses import replace
from pathlib import Path

from benchpy.machine.caches import cache_bytes
from benchpy.model import records
from benchpy.model.result import Result
from benchpy.model.settings import WARM, Mode
from benchpy.model.table import Section
from benchpy.model.wording import joined, number
from benchpy.replay.breakdown import breakdown
from benchpy.replay.emit import emit
from benchpy.replay.weights import weights_per_pass
from benchpy.replay.workload import LoggedProblem, Workload
from benchpy.report import Stream
from benchpy.runner.environment import verbose_variable
from benchpy.workflows.context import Context
from benchpy.workflows.logged_target import as_logged, warn_of_differences
from benchpy.workflows.run import run
from benchpy.workflows.sources import from_workload, workload_for


def replay(context: Context, log: Path) -> Stream:
    request, observer, mode = context.request, context.observer, context.request.settings.mode
    workload = workload_for(context, log)
    source = from_workload(workload, log, observer, request.top)
    if mode.times and (variable := verbose_variable()):
        observer.warn(f"{variable} is still set, and its printing will slow what is timed")
    entries, header = {each.problem.name: each for each in workload.entries}, workload.log.header
    follows_log = request.as_logged and mode is not Mode.LIST
    stream = run(as_logged(context, header) if follows_log else context, source)
    warn_of_differences(context, header, stream.info)
    if request.emit:
        written = ", ".join(path.name for path in emit(source, request.emit, log))
        observer.tell(f"wrote to {request.emit}: {written}")

    # A listing gets the hint too, ahead of the run that it prepares.
    hint = _cold_cache_hint(context, workload) if mode.times or mode is Mode.LIST else []
    results = (record for record in stream.records if isinstance(record, Result))
    return replace(
        stream,
        info=records.replace(stream.info, opening=breakdown(workload, request.top)),
        records=(_with_log(result, entries[result.name]) for result in results),
        sections=lambda: hint,
    )


def _with_log(result: Result, entry: LoggedProblem) -> Result:
    note = result.note
    is_as_logged = result.problem == str(entry.problem)  # no variant has changed it
    if is_as_logged and entry.impl and result.impl not in ("", entry.impl):
        note = joined(note, f"the log has {entry.impl}")
    return records.replace(result, log=entry.logged, note=note or "")


def _cold_cache_hint(context: Context, workload: Workload) -> list[Section]:
    is_cold = context.request.settings.cold_cache.tensors != WARM.tensors
    is_varied = any(each.option == "cold-cache" for each in context.request.vary)
    if is_cold or is_varied:
        return []
    weights, caches = weights_per_pass(workload), cache_bytes()
    if weights <= caches:
        return []
    amount = "about" if workload.log.steady else "at least"
    hint = (
        f"one pass of the model reads {amount} {number(weights / 2**20)} MiB of weights, and this "
        f"machine's caches hold {number(caches / 2**20)} MiB. A problem that is timed alone keeps "
        "its weights warm, so its time can be too good: 2 to 3 times in LLM decoding. "
        "--cold-cache=wei reads them from memory, as the application does."
    )
    return [[hint]]
