"""For the commands that take a driver's name and then that driver's own words."""

from typing import Any

import click

from benchpy.drivers import driver_summaries
from benchpy.model.errors import InputError, suggest

PASS_WORDS: dict[str, Any] = {"ignore_unknown_options": True}


def driver_arguments(metavar: str) -> list[click.Parameter]:
    def known(_: click.Context, __: click.Parameter, written: str) -> str:
        name = written.removeprefix("--")  # as a canonical line has it
        if name not in driver_summaries():
            raise InputError(f"no driver '{written}'; {suggest(name, driver_summaries())}")
        return name

    return [
        click.Argument(["driver"], callback=known),
        click.Argument(["words"], nargs=-1, type=click.UNPROCESSED, metavar=metavar),
    ]
