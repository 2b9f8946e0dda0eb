"""`benchpy DRIVER ...`, built from the driver's declarations."""

import click

from benchpy.commands.common.flags import shows_all
from benchpy.commands.common.judged_run import RunCommand, judging_flags
from benchpy.drivers import driver_summaries, get_driver
from benchpy.parsers.attribute_options import POST_OPS
from benchpy.parsers.settings import EXPANSION_OPTIONS
from benchpy.workflows.keywords import RunKeywords

# Of a driver's own options, `--help` leaves these to `--help-all`.
_RARE_OPTIONS = {
    *("strides", "ld", "bia-dt", "bia_mask", "encoding", "grouped", "runtime_dims_masks", "oflag"),
    *("reshape", "permute", "cross-engine", "check-alg", "debug-check-ws", "brgemm-attr"),
    *("ao", "bo"),
    *("offsetc", "expected-n-partitions", "op-kind", "tensor-property", "with-peephole", "scaling"),
    *("with-projection", "scaling-proj", "skip-nonlinear", "trivial-strides"),
}


class DriverCommand(RunCommand):
    """A driver as a command. It leaves the driver's import until after the workers have started."""

    def __init__(self, name: str):
        self._driver_name = name
        super().__init__(
            lambda session, words, **keywords: session.run(name, words, **keywords),
            driver_summaries()[name],
            judging_flags(RunKeywords),
            words="DESCRIPTOR...",
        )

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name, driver = self._driver_name, get_driver(self._driver_name)
        self.help = (
            f"{driver_summaries()[name]}\n\nDescriptor: {driver.descriptor_form}\n\n"
            f"\b\nExamples:\n  benchpy {name} {driver.example}\n"
            f"  benchpy {name} --batch smoke --isa all -o report.html"
        )
        super().format_help_text(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        driver = get_driver(self._driver_name)
        rows = [("--batch FILE", "Read problems from a file or a bundled input.")]
        options = [option for option in driver.own_options if option.name not in _RARE_OPTIONS]
        options += [option for option in driver.options if option is POST_OPS]
        if shows_all(ctx):
            rows.append(("--reset", "Restore the defaults of these options."))
            options = [*driver.options, *EXPANSION_OPTIONS]
        rows += [(f"--{each.name}={each.kind.usage}", each.help_with_default) for each in options]
        with formatter.section("Options for the problems that follow them (comma lists multiply)"):
            formatter.write_dl(rows)
        flags = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        with formatter.section("Options for the whole run"):
            formatter.write_dl([r for p in flags if (r := p.get_help_record(ctx))])
