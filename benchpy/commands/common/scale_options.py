"""The options for long runs: --resume, --shard and --scheduler."""

import re

import click

from benchpy.commands.common.run_options import parsed_by
from benchpy.model.errors import InputError
from benchpy.model.shard import Shard


class _ShardKind:
    usage = "I/N"

    def parse(self, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError("expected I/N with I from 1 to N, as in 2/8")
        return Shard(int(match[1]), int(match[2]))

    def format(self, value: Shard) -> str:
        return f"{value.number}/{value.of}"


def scale_parameters() -> list[click.Parameter]:
    return [
        click.Option(
            ["--resume"],
            is_flag=True,
            help="Go on with the .jsonl file that -o names, if it exists.",
        ),
        click.Option(
            ["--shard"],
            metavar=_ShardKind.usage,
            callback=parsed_by(_ShardKind()),
            help="Run the Ith of N equal parts. `benchpy report` merges their files.",
        ),
        click.Option(
            ["--scheduler"],
            metavar="ADDRESS",
            help="Spread the run over this trusted Dask cluster.",
        ),
    ]
