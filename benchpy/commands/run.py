"""Run a suite: a YAML file of drivers, batches, libraries and expected failures."""

from typing import Any

import click

from benchpy.commands.common.run_options import RunOptions, run_parameters
from benchpy.commands.common.running import run_problems
from benchpy.commands.common.scale_options import scale_parameters
from benchpy.commands.common.sources import suite_source
from benchpy.parsers.suite import bundled_suites


@click.command(
    "run",
    help=f"{__doc__}\n\nSUITE is a file, or one of: {', '.join(bundled_suites())}. "
    "Options beat the suite's own.",
    params=[*run_parameters(), *scale_parameters()],
)
@click.argument("suite")
def command(suite: str, **parameters: Any) -> int:
    source = suite_source(suite, RunOptions.take(parameters))
    return run_problems(source, source.count, source.drivers, source.options, source.rules.mark)
