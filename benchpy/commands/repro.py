"""Turn a failing problem into a C program, or into a bug report."""

from typing import Any

import click

from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import PASS_WORDS, flags, words_argument
from benchpy.model.wording import printable
from benchpy.workflows.keywords import ReproKeywords
from benchpy.writers.bug_report import confirmation

_HELP = f"""{__doc__}

Takes a driver's options and problems, and shrinks the first one that fails. The program needs only
oneDNN, and is built and run here if there is a compiler. Exits with 1 if nothing fails, or if the
program does not show the failure.

\b
Example: benchpy repro lnorm --lib 3.13 --dir=BWD_DW --flags=M 8x64 -o report.md
"""
_OUTPUT = (
    "The program (.c) or the report (.md) to write. Repeatable. "
    "Default: repro.c, or repro-2.c if that exists, and so on."
)
_PARAMETERS = [
    *flags(ReproKeywords, "jobs", helps={"output": _OUTPUT}),
    click.Argument(["driver"]),
    words_argument("[OPTIONS] DESCRIPTOR..."),
]


@click.command("repro", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(driver: str, words: tuple[str, ...], jobs: int | None, **keywords: Any) -> int:
    with console_session(jobs) as session:
        repro = session.repro(driver, words, **keywords)
    if repro is None:
        return 1
    result, trial = repro.result, repro.decisive.trial
    lines = [f"{result.status.upper()}: {result.reason}".rstrip(": "), f"  {result.problem}"]
    if result.known_bug:
        lines += [f"  It matches the known bug {result.known_bug}."]
    lines += ["", confirmation(repro)]
    if trial.compiler:
        lines += [f"  {line}" for line in trial.output.splitlines()]
    lines += ["", *(f"Wrote {path}" for path in repro.files)]
    click.echo("\n".join(map(printable, lines)))
    return 1 if repro.confirmed is False else 0
