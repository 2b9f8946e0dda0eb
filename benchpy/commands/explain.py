"""Show which implementation and layouts the library picks for a problem, and why."""

import shutil
from typing import Any

import click

from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import PASS_WORDS, flags, words_argument
from benchpy.workflows.keywords import ExplainKeywords
from benchpy.writers.explanations import explanation_lines

_HELP = f"""{__doc__}

Takes what `benchpy DRIVER` takes, and executes nothing. Exits with 1 if there is no implementation.

\b
Example: benchpy explain conv --stag=abx --dtag=abx mb1ic64ih56oc64kh3ph1
"""
_PARAMETERS = [
    *flags(ExplainKeywords),
    click.Argument(["driver"]),
    words_argument("[OPTIONS] DESCRIPTOR"),
]


@click.command("explain", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(driver: str, words: tuple[str, ...], **keywords: Any) -> int:
    with console_session() as session:
        explanations = session.explain(driver, words, **keywords)
    click.echo("\n".join(explanation_lines(explanations, shutil.get_terminal_size().columns)))
    return 0 if all(explanation.chosen for explanation in explanations) else 1
