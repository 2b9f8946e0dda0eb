"""Show which implementation and layouts the library picks for a problem, and why."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import click

from benchpy.commands.common.driver_argument import PASS_WORDS, driver_arguments
from benchpy.commands.common.run_options import RunOptions, run_parameters
from benchpy.commands.common.running import read_batch
from benchpy.model.choices import Choices, Implementation
from benchpy.model.errors import InputError
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.problem import Problem
from benchpy.model.status import Status
from benchpy.parsers.dispatch import parse_refusals
from benchpy.parsers.options import impl_filter
from benchpy.parsers.settings import settings_from
from benchpy.parsers.values import DIMS
from benchpy.runner.inspector import Inspector

_HELP = f"""{__doc__}

Takes what `benchpy DRIVER` takes, and executes nothing. Exits with 1 if there is no implementation.

\b
Example: benchpy explain conv --stag=abx --dtag=abx mb1ic64ih56oc64kh3ph1
"""
_MAX_PROBLEMS = 100
_PRIVATE = ("scratchpad", "workspace")
_USEFUL = ("libs", "isas", "threads", "timeout", "nth_impl")
_PARAMETERS = [
    *(parameter for parameter in run_parameters() if parameter.name in _USEFUL),
    *driver_arguments("[OPTIONS] DESCRIPTOR"),
]


@click.command("explain", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(driver: str, words: tuple[str, ...], **parameters: Any) -> int:
    options = RunOptions.take(parameters)
    batch, count = read_batch(driver, words)
    if count > _MAX_PROBLEMS:
        raise InputError(f"{count:,} problems are too many to explain; choose some with --match")
    all_chosen = True
    for target in options.targets():
        library = target.library
        click.echo(f"oneDNN {library.label} ({library.runtime}) {library.path}")
        click.echo(f"{target.isa}, threads: {target.threads}\n")
        with closing(Inspector(target, options.settings.timeout, in_detail=True)) as inspector:
            for problem in batch:
                absent = Choices(status=Status.SKIPPED, reason=target.unavailable)
                choices = absent if target.unavailable else inspector.choices(problem)
                nth = settings_from(problem.controls + options.controls).nth_impl
                accepts = impl_filter(problem, nth)
                chosen = next((i for i in choices.implementations if accepts(i.name)), None)
                all_chosen &= chosen is not None
                click.echo("\n".join(_explanation(problem, choices, chosen)) + "\n")
    return int(not all_chosen)


def _explanation(
    problem: Problem, choices: Choices, chosen: Implementation | None
) -> Iterator[str]:
    yield f"Problem: {problem}"
    if chosen:
        yield f"Implementation: {chosen.name}"
        yield f"Scratchpad: {_bytes(chosen, 'scratchpad')}"
        if "workspace" in chosen.layouts:
            yield f"Workspace: {_bytes(chosen, 'workspace')}"
        yield "Layouts:"
        yield from _table(
            [name, layout.dtype, DIMS.format(layout.dims), layout.tag, *_storage(layout)]
            for name, layout in chosen.layouts.items()
            if name not in _PRIVATE
        )
    elif choices.implementations:
        yield "Implementation: none passes the filter"
    else:
        yield f"Implementation: none ({choices.status}: {choices.reason})"
    if others := [other for other in choices.implementations if other is not chosen]:
        yield "Others that accept it, in the library's order (--all-impls runs them):"
        yield from _table(
            [other.name, _tags(other), f"scratchpad {_bytes(other, 'scratchpad')}"]
            for other in others
        )
    if refusals := parse_refusals(choices.messages):
        yield "Declined first:" if choices.implementations else "Declined:"
        yield from _table([r.primitive, r.kernel, r.reason, r.place] for r in refusals)
    elif choices.status not in (Status.SKIPPED, Status.ERROR):
        yield "Declined: the library reported nothing (3.2 and earlier seldom do)"


def _bytes(implementation: Implementation, name: str) -> str:
    layout = implementation.layouts.get(name)
    return f"{layout.size if layout else 0:,} bytes"


def _tags(implementation: Implementation) -> str:
    layouts = implementation.layouts.items()
    return " ".join(f"{n}:{each.tag}" for n, each in layouts if len(each.dims) > 1 and "." not in n)


def _storage(layout: Layout) -> tuple[str, str]:
    notes = []
    if layout.strides:
        if layout.padded_dims != layout.dims:
            notes.append(f"padded to {DIMS.format(layout.padded_dims)}")
        if layout.element_bytes > layout_of_tag(layout.dims, layout.dtype, layout.tag).size:
            notes.append(f"strides {DIMS.format(layout.strides)}")
        if layout.size > layout.element_bytes:
            notes.append("with compensation")
    return f"{layout.size:,} bytes", ", ".join(notes)


def _table(cells: Iterator[Sequence[str]]) -> Iterator[str]:
    rows = list(cells)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
