"""Runs problems, and reduces those that fail to minimal lines."""

from contextlib import closing

from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.run_info import targets_of
from benchpy.model.settings import Mode
from benchpy.model.table import Section
from benchpy.model.verdict import Tally, is_failure
from benchpy.report import Stream
from benchpy.workflows.alternatives import AllImplementations
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.findings import (
    jobs_with_results,
    minimize,
    untimed,
    without_batch_files,
)
from benchpy.workflows.sources import Source
from benchpy.writers.findings import reported


def shrink(context: Context, source: Source) -> Stream:
    """Runs the problems, and shrinks those that fail.

    The records are the minimal failures, not the results of the problems as written.
    """
    request, batch_files = without_batch_files(untimed(context.request))
    if request.settings.mode is Mode.LIST:
        raise InputError("--mode=L runs nothing, so nothing would fail")
    context = context.with_request(request)
    check_files(context, source, batch_files)
    targets = context.engine.targets(request.selection)
    if request.all_impls:
        source = AllImplementations(context, source, targets).source
    info = context.run_info(source, targets)
    tally, failures = Tally(replace(info, has_ending=False)), []  # that comes after shrinking
    with closing(jobs_with_results(context, dict(enumerate(source)), targets)) as finished:
        for job, result in finished:
            tally.add(result)
            if is_failure(info, result):
                failures.append((job, result))
    findings = minimize(context, failures)
    # What is excused depends on the problems as they were given, as in a run of them.
    minimal = [
        replace(finding.result, index=index, known_bug=finding.known_bug)
        for index, finding in enumerate(findings)
    ]
    verdict, ids = tally.verdict(), {target.id for target in targets}
    info = replace(
        info,
        targets=(*info.targets, *(t for t in targets_of(minimal) if t.id not in ids)),
        problems=len(minimal),
        scattered=True,
        gaps=(*verdict.gaps, *verdict.objections),
    )
    counts = tally.counts() if failures else f"{tally.counts()}; nothing to shrink"
    sections: list[Section] = [[counts], *reported(findings, batch_files)]
    return Stream(info, minimal, request.output, lambda: sections, findings=findings)
