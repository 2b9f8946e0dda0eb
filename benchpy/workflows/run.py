"""Verifies and times problems on every target: here or on a cluster, whole or in shards."""

import dataclasses
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from benchpy.libraries.discovery import default_library_like
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import NamedTargets, RunInfo
from benchpy.model.settings import Mode
from benchpy.model.target import Target
from benchpy.report import Stream
from benchpy.runner.candidates import Candidates
from benchpy.runner.cluster import Cluster, HostOrder
from benchpy.runner.targets import library_specs
from benchpy.store.fingerprints import data_digest, fingerprint
from benchpy.store.resume import ResumedFile, stored_run_info
from benchpy.workflows.alternatives import AllImplementations, written_alternatives
from benchpy.workflows.checks import check_files, data_files
from benchpy.workflows.cliffs import CliffSearch
from benchpy.workflows.context import Context
from benchpy.workflows.request import Request
from benchpy.workflows.sources import Source
from benchpy.workflows.variants import checked_variants


def run(context: Context, source: Source) -> Stream:
    if resumed_path := _resumed_path(context.request):
        context = _with_library_of(resumed_path, context)
    engine, request = context.engine, context.request
    variants = checked_variants(request, source)
    check_files(context, source)
    candidates = Candidates((), request.controls, variants, written_alternatives(source))
    cluster = _cluster(context, candidates)
    targets: list[Target] = []
    if cluster:
        targets, cpu, environment = cluster.describe()
    elif request.settings.mode is not Mode.LIST:
        mode = request.settings.mode
        engine.start_ahead(request.selection, mode, source.drivers, source.count)
        targets = engine.targets(request.selection)
    candidates = candidates._replace(targets=targets)
    impls = None
    if request.all_impls:
        impls = AllImplementations(context, source, engine.targets(request.selection))
        source = impls.source
        alternatives = impls.alternatives | written_alternatives(source)
        candidates = candidates._replace(alternatives=alternatives)
    info = _run_info(context, source, candidates)
    if cluster:
        info = replace(info, cpu=cpu, environment=environment)
    mark = partial(source.rules.marked, libraries=info.libraries)

    due: Iterable[tuple[int, Problem]] = enumerate(source)
    if shard := request.shard:
        due = (pair for pair in due if shard.has(pair[0]))
    resumed = None
    if resumed_path:
        resumed = ResumedFile(context.stack, resumed_path, info, judge_anew=mark)
        due = (pair for pair in due if resumed.is_due(pair[0]))
    running = cluster.run(due, info.problems, targets) if cluster else engine.run(due, candidates)

    results: Iterable[Result] = map(mark, context.stack.enter_context(closing(running)))
    if not cluster and _shows_peaks(request, targets):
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
        stream = dataclasses.replace(stream, records=search.watch(results), cliffs=search.cliffs)
    return stream


def _run_info(context: Context, source: Source, candidates: Candidates) -> RunInfo:
    request, info = context.request, context.run_info(source, candidates.targets)
    info = replace(info, variants=tuple(map(str, candidates.variants)), all_impls=request.all_impls)
    if any(each.variant.choices for each in candidates.alternatives.values()):
        info = replace(info, has_alternatives=True)
    if shard := request.shard:
        named = NamedTargets(request.isa, request.threads)
        info = replace(info, problems=shard.size(source.count), shard=shard, named=named)
    if shard or request.has_output(".jsonl"):
        info = replace(
            info,
            fingerprint=fingerprint(source),
            data_hash=data_digest(data_files(source.settings(request.controls))),
        )
    return info


def _resumed_path(request: Request) -> Path | None:
    if not request.resume:
        return None
    paths = [path for path in request.output if path.suffix.lower() == ".jsonl"]
    if len(paths) != 1:
        raise InputError("--resume needs exactly one -o FILE.jsonl")
    return paths[0]


def _with_library_of(resumed: Path, context: Context) -> Context:
    """A run that took the default library keeps it, also if a newer one was installed since."""
    request, stored = context.request, stored_run_info(resumed)
    if any(library_specs(request.selection)) or not (stored and stored.libraries):
        return context
    name = default_library_like(stored.libraries[0].version)
    return context.with_request(dataclasses.replace(request, lib=(name,))) if name else context


def _cluster(context: Context, candidates: Candidates) -> Cluster | None:
    request = context.request
    if not request.scheduler or request.settings.mode is Mode.LIST:
        return None
    if request.all_impls:
        raise InputError("--all-impls depends on the CPU, so it cannot go with --scheduler")
    order = HostOrder(request.selection, candidates, request.jobs)
    cluster = Cluster(request.scheduler, order, context.engine.workers.launcher.note_failure)
    return context.stack.enter_context(closing(cluster))


def _shows_peaks(request: Request, targets: Sequence[Target]) -> bool:
    """Whether results get their share of the machine's peaks.

    Measuring those takes about a second, which a quick look at one target is spared.
    """
    if request.settings.mode not in (Mode.VERIFY_AND_TIME, Mode.TIME):
        return False
    return len(targets) > 1 or request.has_output(".jsonl", ".html")
