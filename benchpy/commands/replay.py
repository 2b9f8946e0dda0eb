"""Verify and time what an application's verbose log shows, and see where its time went."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from benchpy.commands.common.run_options import RunOptions, parsed_by, run_parameters
from benchpy.commands.common.running import run_problems, warn
from benchpy.parsers.values import POSITIVE
from benchpy.replay.breakdown import Ledger, overview
from benchpy.replay.emit import emit
from benchpy.replay.workload import read_workload
from benchpy.report import check_outputs
from benchpy.runner.environment import library_variable
from benchpy.writers.cells import printable

_SHOWN_PROBLEMS = 15
_HELP = f"""{__doc__}

LOG is the application's output, or - for standard input. --mode=L needs no library.

\b
Example: ONEDNN_VERBOSE=1 python model.py > model.log
         benchpy replay model.log --top 10
"""


@click.command("replay", help=_HELP, params=run_parameters())
@click.argument("log", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--top",
    metavar="N",
    callback=parsed_by(POSITIVE),
    help="Keep only the N problems that took the most time.",
)
@click.option(
    "--emit",
    "folder",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Also write the problems to DIR, as a batch file for each driver.",
)
def command(log: Path, top: int | None, folder: Path | None, **parameters: Any) -> int:
    options = RunOptions.take(parameters)
    check_outputs(options.outputs, inputs=(log,))
    workload = read_workload(log)
    for message in workload.left_out():
        warn(printable(message))
    variable, level = library_variable("VERBOSE")
    if options.settings.times and level not in ("", "0", "none"):
        warn(f"{variable} is still set, and its printing will slow what is timed")
    entries = workload.entries[:top]
    problems = [entry.problem for entry in entries]
    if folder:
        written = ", ".join(path.name for path in emit(problems, folder, log))
        click.echo(printable(f"wrote to {folder}: {written}"), err=True)
    ledger = Ledger(workload, entries)
    drivers = dict.fromkeys(problem.driver for problem in problems)
    status = run_problems(problems, len(problems), drivers, options, ledger.mark)
    lines = ["", *overview(workload), "", *ledger.lines(top or _SHOWN_PROBLEMS)]
    _show(lines, as_comments=options.settings.mode == "L")
    return status


def _show(lines: Iterable[str], as_comments: bool) -> None:
    """In a listing the breakdown is a comment, so that only problems stand bare."""
    for line in lines:
        click.echo(printable(f"# {line}".rstrip() if as_comments else line))
