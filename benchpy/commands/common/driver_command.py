"""`benchpy DRIVER ...`, built from the driver's declarations."""

from typing import Any

import click

from benchpy.commands.common.run_options import RunOptions, run_parameters
from benchpy.commands.common.running import read_batch, run_problems, warn
from benchpy.commands.common.scale_options import scale_parameters
from benchpy.drivers import driver_summaries, get_driver
from benchpy.parsers.settings import EXPANSION_OPTIONS, TEXT_OPTIONS


class DriverCommand(click.Command):
    """click takes out the run-wide options. The order of the others matters, so they pass by."""

    def __init__(self, name: str):
        self.driver = get_driver(name)
        words = click.Argument(["words"], nargs=-1, type=click.UNPROCESSED, metavar="DESCRIPTOR...")
        super().__init__(
            name,
            {"ignore_unknown_options": True},
            self._run,
            [*run_parameters(), *scale_parameters(), words],
            help=f"{driver_summaries()[name]}\n\nDescriptor: {self.driver.descriptor_form}\n\n"
            f"\b\nExample: benchpy {name} {self.driver.example}",
        )

    def _run(self, words: tuple[str, ...], **parameters: Any) -> int:
        batch, count = read_batch(self.driver.name, words)
        survey = batch.survey()
        for option in TEXT_OPTIONS:
            if option.name in survey.final_controls:
                warn(f"--{option.name} shapes benchdnn's text, which benchpy --{self.name} prints")
        return run_problems(batch, count, survey.drivers, RunOptions.take(parameters))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            ("--batch FILE", "Read options and descriptors from a file or a bundled input."),
            ("--reset", "Restore the defaults of these options."),
        ]
        for option in (*self.driver.options, *EXPANSION_OPTIONS):
            default = f" Default: {option.default}." if option.default else ""
            rows.append((f"--{option.name}={option.kind.usage}", option.help + default))
        with formatter.section("Options for the problems that follow them (comma lists multiply)"):
            formatter.write_dl(rows)
        with formatter.section("Options for the whole run"):
            formatter.write_dl([r for p in self.get_params(ctx) if (r := p.get_help_record(ctx))])
