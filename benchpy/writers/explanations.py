"""The text of `explain`."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePosixPath

from benchpy.model.choices import Explanation, Implementation, Refusal
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.status import Status
from benchpy.model.table import Section, Table
from benchpy.model.target import version_numbers
from benchpy.model.tensor_names import is_private
from benchpy.parsers.values import DIMS
from benchpy.writers.text import section_lines


def explanation_lines(explanations: Iterable[Explanation], width: int) -> list[str]:
    sections: list[Section] = []
    for _, group in groupby(explanations, lambda explanation: explanation.target.id):
        alike = list(group)
        target, library = alike[0].target, alike[0].target.library
        wrap = f", under {library.wrap}" if library.wrap else ""
        title = f"oneDNN {library.label} ({library.threading}) {library.path}"
        sections.append([title, f"{target.isa}, threads: {target.threads}{wrap}"])
        sections += [list(_parts(explanation)) for explanation in alike]
    return section_lines(sections, width)[1:]


def _parts(explanation: Explanation) -> Iterator[str | Table]:
    chosen, others = explanation.chosen, explanation.others
    yield from ("Problem:", f"  {explanation.problem}")
    if chosen:
        yield from _chosen_parts(chosen)
    elif others:
        yield "Implementation: none passes the filter"
    else:
        yield f"Implementation: none ({explanation.status}: {explanation.reason})"
    if others:
        yield "Others that accept it, in the library's order (--all-impls runs them):"
        yield Table([(o.name, f"{_tags(o)}; scratchpad {_bytes(o, 'scratchpad')}") for o in others])
    if explanation.may_be_more:
        yield "Others may accept it too, but this build cannot list them."
    if explanation.refusals:
        yield "Declined first:" if chosen or others else "Declined:"
        yield Table(
            [(each.kernel or each.primitive, _reason(each)) for each in explanation.refusals]
        )
    elif explanation.status not in (Status.SKIPPED, Status.ERROR):
        is_old = version_numbers(explanation.target.library.version) < [3, 3]
        remark = " (3.2 and earlier seldom do)" if is_old else ""
        yield f"Declined: the library reported nothing{remark}"


def _reason(refusal: Refusal) -> str:
    place = PurePosixPath(refusal.place).name.replace(f"{refusal.kernel}.cpp:", "line ")
    return f"{refusal.reason} ({place})" if place else refusal.reason


def _chosen_parts(chosen: Implementation) -> Iterator[str | Table]:
    yield f"Implementation: {chosen.name}"
    yield f"Scratchpad: {_bytes(chosen, 'scratchpad')}"
    if "workspace" in chosen.layouts:
        yield f"Workspace: {_bytes(chosen, 'workspace')}"
    if chosen.partitions:
        yield "Partitions, with their kernels and the primitives in those:"
        yield Table(
            [(" ".join(p.ops), p.kernel, " ".join(p.primitives)) for p in chosen.partitions]
        )
    yield "Layouts:"
    rows = [
        (name, layout.dtype, DIMS.format(layout.dims), layout.tag, *_storage(layout))
        for name, layout in chosen.layouts.items()
        if not is_private(name)
    ]
    yield Table(rows)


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
