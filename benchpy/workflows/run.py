"""Verifies and times problems on every target: here or on a cluster, whole or in shards."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import NamedTargets, RunInfo
from benchpy.model.settings import Mode
from benchpy.model.target import Target
from benchpy.model.variant import Variant
from benchpy.report import Stream
from benchpy.runner.candidates import Candidates, find_rivals
from benchpy.store.fingerprints import (
    READING,
    OlderReading,
    bundled_digest,
    data_digest,
    fingerprint,
    older_default_threads,
)
from benchpy.store.resume import ResumedFile, stored_run_info
from benchpy.workflows.all_impls import AllImplementations
from benchpy.workflows.checks import check_files, data_files
from benchpy.workflows.cliffs import CliffSearch
from benchpy.workflows.context import Context
from benchpy.workflows.request import Request
from benchpy.workflows.sources import Source
from benchpy.workflows.variants import checked_variants

if TYPE_CHECKING:
    from benchpy.runner.cluster import Cluster


@contextmanager
def run(context: Context, source: Source) -> Iterator[Stream]:
    engine, request = context.engine, context.request
    variants = checked_variants(request, source)
    check_files(context, source)
    resumed_path = _resumed_path(request)
    if resumed_path and not request.threads and (stored := stored_run_info(resumed_path)):
        threads = older_default_threads(stored, context.observer.command)
        request = dataclasses.replace(request, threads=threads)
        context = context.with_request(request)
    with ExitStack() as stack:
        rivals = find_rivals(source, source.drivers)
        cluster = _cluster(context, variants, rivals, stack)
        targets: list[Target] = []
        if cluster:
            targets, cpu, environment = cluster.describe()
        elif request.settings.mode is not Mode.LIST:
            mode = request.settings.mode
            engine.start_ahead(request.selection, mode, source.drivers, source.count)
            targets = engine.targets(request.selection)
        impls = None
        if request.all_impls:
            impls = AllImplementations(context, source, engine.targets(request.selection))
            source = impls.source
            rivals = find_rivals(source, source.drivers)  # the copies have moved the indices
        defaults = impls.default_indices if impls else ()
        candidates = Candidates(
            targets,
            request.controls,
            variants=variants,
            default_indices=defaults,
            first_rivals=rivals,
        )
        info = _run_info(context, source, candidates)
        if cluster:
            info = replace(info, cpu=cpu, environment=environment)
        mark = partial(source.rules.marked, libraries=info.libraries)

        due: Iterable[tuple[int, Problem]] = enumerate(source)
        if shard := request.shard:
            due = (pair for pair in due if shard.has(pair[0]))
        resumed = None
        if resumed_path:
            older = OlderReading(chain.from_iterable(source.parts_with_leaks), source)
            resumed = ResumedFile(stack, resumed_path, info, judge_anew=mark, older=older)
            due = (pair for pair in due if resumed.is_due(pair[0]))
        running = (
            cluster.run(due, info.problems, targets) if cluster else engine.run(due, candidates)
        )

        results: Iterable[Result] = stack.enter_context(closing(running))
        if source.rules.mark_results:
            results = map(mark, results)
        if not cluster and _shows_peaks(request, targets):
            engine.expect_peaks(targets)
            results = (engine.peaks.added_to(result, info.libraries) for result in results)
        if sweep := source.sweep:
            written = impls.written_indices if impls else range(source.count)
            results = (sweep.placed(result, written[result.index]) for result in results)
        if resumed:
            results = resumed.followed_by(results)
        stream = Stream(info, results, request.output, resumed=resumed)
        # Timing a pair again needs both of its problems, and the machine that timed them.
        if sweep and not (cluster or shard):
            search = CliffSearch(context, source, candidates)
            stream = dataclasses.replace(
                stream, records=search.watch(results), cliffs=search.cliffs
            )
        yield stream


def _run_info(context: Context, source: Source, candidates: Candidates) -> RunInfo:
    request, info = context.request, context.run_info(source, candidates.targets)
    info = replace(info, variants=tuple(map(str, candidates.variants)), all_impls=request.all_impls)
    if shard := request.shard:
        named = NamedTargets(request.isa, request.threads)
        info = replace(info, problems=shard.size(source.count), shard=shard, named=named)
    if shard or request.has_output(".jsonl"):
        info = replace(
            info,
            fingerprint=fingerprint(source),
            bundled_inputs=bundled_digest(source.files),
            data_hash=data_digest(data_files(source.settings(request.controls))),
            reading=READING,
        )
    return info


def _resumed_path(request: Request) -> Path | None:
    if not request.resume:
        return None
    paths = [path for path in request.output if path.suffix.lower() == ".jsonl"]
    if len(paths) != 1:
        raise InputError("--resume needs exactly one -o FILE.jsonl")
    return paths[0]


def _cluster(
    context: Context, variants: Sequence[Variant], rivals: Mapping[int, int], stack: ExitStack
) -> "Cluster | None":
    request = context.request
    if not request.scheduler or request.settings.mode is Mode.LIST:
        return None
    if request.all_impls:
        raise InputError("--all-impls depends on the CPU, so it cannot go with --scheduler")
    from benchpy.runner.cluster import Cluster, HostOrder

    order = HostOrder(
        request.selection,
        request.controls,
        jobs=request.jobs,
        variants=variants,
        first_rivals=rivals,
    )
    cluster = Cluster(request.scheduler, order, context.engine.workers.launcher.note_failure)
    return stack.enter_context(closing(cluster))


def _shows_peaks(request: Request, targets: Sequence[Target]) -> bool:
    """Whether results get their share of the machine's peaks.

    Measuring those takes about a second, which a quick look at one target is spared.
    """
    if request.settings.mode not in (Mode.VERIFY_AND_TIME, Mode.TIME):
        return False
    return len(targets) > 1 or request.has_output(".jsonl", ".html")
