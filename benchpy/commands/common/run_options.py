"""The run-wide options, which hold wherever they stand on the command line."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchpy.model.errors import InputError
from benchpy.model.problem import Controls
from benchpy.model.settings import Settings
from benchpy.model.shard import Shard
from benchpy.model.status import Status
from benchpy.model.target import Target
from benchpy.parsers.settings import SETTING_OPTIONS, settings_from
from benchpy.parsers.values import POSITIVE, Choice, Kind, Text
from benchpy.runner.targets import ISA, THREADS, resolve_targets


@dataclass(frozen=True)
class RunOptions:
    libs: tuple[str, ...] = ()
    isas: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    jobs: int | None = None
    outputs: tuple[Path, ...] = ()
    fail_on: tuple[Status, ...] = ()
    all_impls: bool = False
    resume: bool = False
    shard: Shard | None = None
    scheduler: str | None = None
    controls: Controls = ()

    @classmethod
    def take(cls, parameters: dict[str, Any]) -> "RunOptions":
        """Removes the run-wide options from a command's parameters."""
        given = ((o.name, parameters.pop(o.name.replace("-", "_"), None)) for o in SETTING_OPTIONS)
        controls = tuple((name, value) for name, value in given if value is not None)
        named = [name for name in cls.__dataclass_fields__ if name in parameters]
        return cls(controls=controls, **{name: parameters.pop(name) for name in named})

    @property
    def settings(self) -> Settings:
        return settings_from(self.controls)

    def targets(self) -> list[Target]:
        return resolve_targets(self.libs, self.isas, self.threads)


def parsed_by(kind: Kind[Any], convert: Callable[[Any], Any] = lambda v: v) -> Callable[..., Any]:
    """A click callback. A repeatable option is a comma list, and its values add up."""

    def callback(_: click.Context, option: click.Option, given: Any) -> Any:
        def parse(text: str) -> Any:
            try:
                if not text:
                    raise InputError("the value is empty")
                return convert(kind.parse(text))
            except InputError as error:
                raise InputError(f"command line: {option.opts[-1]}={text}: {error}") from None

        if option.multiple:
            return tuple(parse(entry) for text in given for entry in text.split(","))
        return None if given is None else parse(given)

    return callback


def target_parameters() -> list[click.Parameter]:
    return [
        click.Option(
            ["--lib", "libs"],
            metavar="LIB[,LIB]",
            multiple=True,
            callback=parsed_by(Text("LIB")),
            help="A shared object, a build or install folder, or a version such as 3.13. "
            "Default: BENCHPY_LIB, else the bundled library.",
        ),
        click.Option(
            ["--isa", "isas"],
            metavar="ISA[,ISA]|all",
            multiple=True,
            callback=parsed_by(ISA),
            help="ISA caps, named as in ONEDNN_MAX_CPU_ISA.",
        ),
        click.Option(
            ["--threads"],
            metavar="N[,N]",
            multiple=True,
            callback=parsed_by(THREADS),
            help="The library's threads. Default: OMP_NUM_THREADS, else all cores.",
        ),
    ]


def run_parameters() -> list[click.Parameter]:
    settings = [
        click.Option(
            [f"--{option.name}"],
            metavar=option.kind.usage,
            callback=parsed_by(option.kind),
            help=option.help + (f" Default: {option.default}." if option.default else ""),
        )
        for option in SETTING_OPTIONS
    ]
    harmless = Choice("status", ("unsupported", "skipped", "mistrusted"))
    return [
        *target_parameters(),
        click.Option(
            ["--jobs"],
            metavar="N",
            callback=parsed_by(POSITIVE),
            help="Parallel workers, never while timing. Default: the cores, up to 16.",
        ),
        click.Option(
            ["-o", "--output", "outputs"],
            metavar="FILE",
            multiple=True,
            type=click.Path(path_type=Path),
            help="Write the results; the suffix picks the format. Repeatable.",
        ),
        click.Option(
            ["--fail-on"],
            metavar=harmless.usage,
            multiple=True,
            callback=parsed_by(harmless, Status),
            help="Let these statuses fail the run too.",
        ),
        click.Option(
            ["--all-impls"],
            is_flag=True,
            help="Run every implementation that the library offers, not only its first choice.",
        ),
        *settings,
    ]
