"""`benchpy DRIVER ...`, built from the driver's declarations."""

from typing import Any

import click

from benchpy.commands.common.flags import PASS_WORDS, words_argument
from benchpy.commands.common.judged_run import exit_status, judging_flags
from benchpy.drivers import driver_summaries, get_driver
from benchpy.parsers.settings import EXPANSION_OPTIONS
from benchpy.session import Session
from benchpy.workflows.keywords import RunKeywords


class DriverCommand(click.Command):
    """A driver as a command. It leaves the driver's import until after the workers have started."""

    def __init__(self, name: str):
        self._driver_name = name
        super().__init__(
            name,
            context_settings=PASS_WORDS,
            callback=self._run,
            params=[*judging_flags(RunKeywords), words_argument("DESCRIPTOR...")],
            help=driver_summaries()[name],
        )

    def _run(self, words: tuple[str, ...], **keywords: Any) -> int:
        return exit_status(Session.run, self._driver_name, words, **keywords)

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name, driver = self._driver_name, get_driver(self._driver_name)
        self.help = (
            f"{driver_summaries()[name]}\n\nDescriptor: {driver.descriptor_form}\n\n"
            f"\b\nExample: benchpy {name} {driver.example}"
        )
        super().format_help_text(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            ("--batch FILE", "Read options and descriptors from a file or a bundled input."),
            ("--reset", "Restore the defaults of these options."),
        ]
        for option in (*get_driver(self._driver_name).options, *EXPANSION_OPTIONS):
            rows.append((f"--{option.name}={option.kind.usage}", option.help_with_default))
        with formatter.section("Options for the problems that follow them (comma lists multiply)"):
            formatter.write_dl(rows)
        with formatter.section("Options for the whole run"):
            formatter.write_dl([r for p in self.get_params(ctx) if (r := p.get_help_record(ctx))])
