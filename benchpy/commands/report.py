"""Turn result files into a table, a page, Markdown, JUnit XML or CSV."""

import click

from benchpy.commands.common.console import console_session, warn
from benchpy.commands.common.flags import flags
from benchpy.workflows.keywords import ReportKeywords

_HELP = f"""{__doc__}

Several files become one report, in which a problem's targets stand side by side.
Without -o it goes to the screen. The exit status is 1 if results or shards are missing,
doubled or unfinished. Failed results change it only with --check.
"""


@click.command("report", help=_HELP, params=flags(ReportKeywords))
@click.option("--check", is_flag=True, help="Exit with 1 unless the verdict is PASSED.")
@click.argument("files", nargs=-1, required=True)
def command(files: tuple[str, ...], check: bool, output: tuple[str, ...]) -> int:
    with console_session(screen=lambda _: None) if output else console_session() as session:
        verdict = session.report(*files, output=output).verdict
    for gap in verdict.gaps:
        warn(gap)
    return verdict.exit_status if check or verdict.gaps else 0
