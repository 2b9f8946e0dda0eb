"""The flags of a whole run, made from the keywords of the Session's call."""

from collections.abc import Mapping
from typing import Any

import click

from benchpy.workflows.request import KEYWORDS, Keyword

# click takes out the flags. The order of a driver's own words matters, so they pass by.
PASS_WORDS: dict[str, Any] = {"ignore_unknown_options": True}


def shows_all(context: click.Context) -> bool:
    return bool(context.meta.get("help_all"))


class RareOption(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        return super().get_help_record(ctx) if shows_all(ctx) else None


def _show_all(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        context.meta["help_all"] = True
        click.echo(context.get_help())
        context.exit()


def flags(declared: Any, *others: str, helps: Mapping[str, str] = {}) -> list[click.Parameter]:
    """An option for each keyword of the TypedDict `declared`. The Session checks the values."""
    options: list[click.Parameter] = [
        _option(keyword, helps.get(name, keyword.help), name in declared.__required_keys__)
        for name, keyword in KEYWORDS.items()
        if name in declared.__annotations__ or name in others
    ]
    help_all = click.Option(
        ["--help-all"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_show_all,
        help="Show all options.",
    )
    return [*options, help_all]


def _option(keyword: Keyword, description: str, required: bool) -> click.Option:
    names = ["-o", keyword.flag] if keyword.name == "output" else [keyword.flag]
    kind = click.Option if keyword.is_common else RareOption
    if keyword.default is False:
        return kind(names, is_flag=True, help=description)
    if keyword.default:
        description += f" Default: {keyword.default}."
    usage = keyword.usage or keyword.kind.usage
    return kind(
        names, metavar=usage, multiple=keyword.is_repeatable, required=required, help=description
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
