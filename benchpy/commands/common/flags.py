"""The flags of a whole run, made from the keywords of the Session's call."""

from collections.abc import Mapping
from typing import Any

import click

from benchpy.workflows.request import KEYWORDS, Keyword

# click takes out the flags. The order of a driver's own words matters, so they pass by.
PASS_WORDS: dict[str, Any] = {"ignore_unknown_options": True}


def flags(declared: Any, *others: str, helps: Mapping[str, str] = {}) -> list[click.Parameter]:
    """An option for each keyword of the TypedDict `declared`. The Session checks the values."""
    return [
        _option(keyword, helps.get(name, keyword.help), name in declared.__required_keys__)
        for name, keyword in KEYWORDS.items()
        if name in declared.__annotations__ or name in others
    ]


def _option(keyword: Keyword, description: str, required: bool) -> click.Option:
    names = ["-o", keyword.flag] if keyword.name == "output" else [keyword.flag]
    if keyword.is_switch:
        return click.Option(names, is_flag=True, help=description)
    usage = keyword.usage or keyword.kind.usage
    return click.Option(
        names, metavar=usage, multiple=keyword.repeatable, required=required, help=description
    )


def search_flags(declared: Any, helps: Mapping[str, str] = {}) -> list[click.Parameter]:
    """The flags of a command that searches for bugs, whose output may be a batch file."""
    from benchpy.report import FORMATS  # other commands start their workers before this import

    output = f"The batch file to write; or results, if it ends in {', '.join(FORMATS)}."
    mode = (
        "C verifies; B checks that a repeat is bitwise equal; R only runs, I only creates, "
        "L only lists. Modes that only time are refused. Default: C."
    )
    return flags(declared, "jobs", helps={"output": output, "mode": mode, **helps})


def words_argument(usage: str) -> click.Argument:
    return click.Argument(["words"], nargs=-1, type=click.UNPROCESSED, metavar=usage)
