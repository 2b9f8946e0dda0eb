"""Run a suite: a YAML file of drivers, batches, libraries and expected failures."""

from typing import Any

import click

from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import flags
from benchpy.parsers.suite import bundled_suites
from benchpy.workflows.keywords import RunKeywords

_HELP = f"""{__doc__}

SUITE is a file, or one of: {", ".join(bundled_suites())}. Options beat the suite's own.
"""


@click.command("run", help=_HELP, params=flags(RunKeywords, "jobs"))
@click.argument("suite")
def command(suite: str, jobs: int | None, **keywords: Any) -> int:
    with console_session(jobs) as session:
        return session.run_suite(suite, **keywords).verdict.exit_status
