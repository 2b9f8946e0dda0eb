"""Run a suite: a YAML file of drivers, batches, libraries and expected failures."""

from typing import Any

import click

from benchpy.commands.common.judged_run import exit_status, judging_flags
from benchpy.parsers.suite import bundled_suites
from benchpy.session import Session
from benchpy.workflows.keywords import RunKeywords

_HELP = f"""{__doc__}

SUITE is a file, or one of: {", ".join(bundled_suites())}. Options beat the suite's own.
"""


@click.command("run", help=_HELP, params=judging_flags(RunKeywords))
@click.argument("suite")
def command(suite: str, **keywords: Any) -> int:
    return exit_status(Session.run_suite, suite, **keywords)
