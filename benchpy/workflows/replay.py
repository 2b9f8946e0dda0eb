"""Runs the problems of an application's verbose log, and tells where its time went."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchpy.machine.caches import cache_bytes
from benchpy.model import records
from benchpy.model.errors import InputError
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import WARM, Mode
from benchpy.model.table import Section
from benchpy.model.wording import number
from benchpy.parsers.log.window import STEADY, parse_window
from benchpy.replay.beside_log import BesideLog
from benchpy.replay.breakdown import SHOWN_PROBLEMS, breakdown
from benchpy.replay.emit import emit
from benchpy.replay.weights import weights_per_pass
from benchpy.replay.windows import read_steady_state
from benchpy.replay.workload import Workload, read_workload
from benchpy.report import Stream
from benchpy.runner.environment import verbose_variable
from benchpy.workflows.context import Context
from benchpy.workflows.logged_target import as_logged, warn_of_differences
from benchpy.workflows.request import KEYWORDS
from benchpy.workflows.run import run
from benchpy.workflows.sources import from_workload


@contextmanager
def replay(context: Context, log: Path) -> Iterator[Stream]:
    request, observer, mode = context.request, context.observer, context.request.settings.mode
    workload = _workload(context, log)
    source = from_workload(workload, log, observer, request.top)
    if mode.times and (variable := verbose_variable()):
        observer.warn(f"{variable} is still set, and its printing will slow what is timed")
    entries = workload.costliest(request.top)
    beside_log, header = BesideLog(workload, entries), workload.log.header
    follows_log = request.as_logged and mode is not Mode.LIST
    with run(as_logged(context, header) if follows_log else context, source) as stream:
        warn_of_differences(context, header, stream.info)
        if request.emit:
            written = ", ".join(path.name for path in emit(source, request.emit, log))
            observer.tell(f"wrote to {request.emit}: {written}")

        def closing_sections() -> list[Section]:
            compared = beside_log.sections(request.top or SHOWN_PROBLEMS)
            # A listing gets the hint too, ahead of the run that it prepares.
            if compared or mode is Mode.LIST:
                compared += _cold_cache_hint(context, workload, stream.info)
            return [*stream.sections(), *compared]

        yield replace(
            stream,
            info=records.replace(stream.info, opening=breakdown(workload, request.top)),
            records=(beside_log.with_log(r) for r in stream.records if isinstance(r, Result)),
            sections=closing_sections,
        )


def _workload(context: Context, log: Path) -> Workload:
    text = context.request.window
    if text is None:
        return read_workload(log)
    if text == STEADY:
        return read_steady_state(log)
    try:
        window = parse_window(text)
    except InputError as error:
        raise InputError(f"{context.observer.spell(KEYWORDS['window'], text)}: {error}") from None
    return read_workload(log, window)


def _cold_cache_hint(context: Context, workload: Workload, info: RunInfo) -> list[Section]:
    is_cold = context.request.settings.cold_cache.tensors != WARM.tensors
    is_varied = any("cold-cache=" in variant for variant in info.variants)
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
