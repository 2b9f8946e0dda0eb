"""Reduce failing problems to minimal lines."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import click

from benchpy.commands.common import findings
from benchpy.commands.common.all_impls import AllImplementations
from benchpy.commands.common.driver_argument import PASS_WORDS, driver_arguments
from benchpy.commands.common.run_options import RunOptions
from benchpy.commands.common.running import read_batch, run_record
from benchpy.model.errors import InputError
from benchpy.report import write
from benchpy.runner import manager
from benchpy.writers.cells import heading
from benchpy.writers.summary import Summary

_HELP = f"""{__doc__}

Takes what `benchpy DRIVER` takes. Drops options and reduces sizes for as long as the same kind
of fault stays in the same implementation. Exits with 1 if a problem fails, as a run does.

\b
Example: benchpy shrink conv --lib 3.11 --dt=s8:s8:s32 ic1ih32iw64oc1oh16ow64kh2kw4sh2sw1pw1
"""
_PARAMETERS = [*findings.finding_parameters(), *driver_arguments("[OPTIONS] DESCRIPTOR...")]


@click.command("shrink", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(driver: str, words: tuple[str, ...], shrink_seconds: float, **parameters: Any) -> int:
    options = RunOptions.take(parameters)
    options = replace(options, controls=findings.untimed(options))
    if options.settings.mode == "L":
        raise InputError("--mode=L runs nothing, so nothing would fail")
    problems = list(read_batch(driver, words)[0])
    result_files, batch_files = findings.split_outputs(options.outputs, words)
    targets = options.targets()
    if options.all_impls:
        problems = AllImplementations(problems, targets, options.settings.timeout).problems
    run = run_record(options, targets, len(problems), [driver])
    click.echo("\n".join(heading(run)))
    summary, failures = Summary(options.fail_on), []
    by_place = {(t.library.label, t.isa, t.threads): t for t in targets}
    with closing(
        manager.run(enumerate(problems), targets, options.controls, options.jobs)
    ) as results:
        for result in results:
            summary.add(result)
            if result.status in summary.failing:
                target = by_place[result.lib or "", result.isa or "", result.threads or 0]
                job = findings.job_of(result, problems[result.index], target, options)
                failures.append((job, result))
    click.echo(summary.lines()[0] + "; nothing to shrink" * (not failures))
    found = findings.minimize(failures, shrink_seconds)
    findings.show(found)
    minimal = [replace(finding.result, index=index) for index, finding in enumerate(found)]
    run = run_record(
        options,
        list(dict.fromkeys([*targets, *(f.job.target for f in found)])),
        len(found),
        [driver],
    )
    write(run, minimal, result_files, None, lambda _: None)
    for path in batch_files:
        findings.save(found, path)
    return summary.exit_status
