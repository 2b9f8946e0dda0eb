"""Problems that share a row: the implementations of --all-impls, and the values of --fusion."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError, RunError
from benchpy.model.problem import Problem
from benchpy.model.target import Target
from benchpy.model.variant import Variant
from benchpy.parsers.options import IMPL, SKIP_IMPL, Option, impl_filter
from benchpy.runner.candidates import Alternative
from benchpy.runner.jobs import Job
from benchpy.workflows.context import Context
from benchpy.workflows.sources import Source


class AllImplementations:
    """Each problem as written, followed by copies whose filters pick the other implementations."""

    def __init__(self, context: Context, written: Source, targets: Sequence[Target]):
        self._context, self._targets = context, targets
        problems: list[Problem] = []
        self.alternatives: dict[int, Alternative] = {}
        self.written_indices: list[int] = []  # the index that each had without the copies
        for index, problem in enumerate(written):
            first, copies = len(problems), self._copies(problem)
            problems += copies
            self.alternatives |= dict.fromkeys(range(first, len(problems)), Alternative(first))
            self.written_indices += [index] * len(copies)
        if len(set(self.written_indices)) != written.count:
            raise RunError("a batch file changed while it was read")
        self.source = dataclasses.replace(written, parts=[problems], count=len(problems))

    def _copies(self, problem: Problem) -> list[Problem]:
        engine, controls = self._context.engine, self._context.request.controls
        copies = [problem]
        for target in self._targets:
            choices = engine.choices(Job.of(0, problem, target, controls))
            if choices.may_be_more:
                path = target.library.path
                raise InputError(f"--all-impls: {path} can give only its first implementation")
            copies += other_impls(problem, [each.name for each in choices.implementations])
        return list({(str(each), each.controls): each for each in copies}.values())


def other_impls(problem: Problem, names: Sequence[str]) -> Iterator[Problem]:
    """A copy for each of `names` that the problem's own filter allows, but the first."""
    allowed = [position for position, name in enumerate(names) if impl_filter(problem)(name)]
    for position in allowed[1:]:
        name, earlier = names[position], names[:position]
        filters: dict[str, tuple[str, ...]] = {IMPL.name: (name,), SKIP_IMPL.name: ()}
        controls = problem.controls
        # Filters match parts of names: jit:avx would find jit:avx2 first.
        if shadows := sum(name in other for other in earlier):
            if any(other in name for other in earlier):  # no filter of benchdnn's reaches it
                controls += (("nth-impl", shadows + 1),)
            else:
                filters = {IMPL.name: (), SKIP_IMPL.name: tuple(dict.fromkeys(earlier))}
        yield problem.replace(filters, controls=controls)


def written_alternatives(source: Source) -> dict[int, Alternative]:
    """The neighbours that differ only in an option such as --fusion, by their indices."""
    if not any(map(_side_by_side_options, source.drivers)):
        return {}
    rows: list[list[tuple[int, Problem]]] = []
    for _, alike in groupby(enumerate(source), lambda entry: _work(*entry)):
        rows.append([])
        for index, problem in alike:
            # A problem that comes again starts a new row.
            if any((problem, problem.controls) == (p, p.controls) for _, p in rows[-1]):
                rows.append([])
            rows[-1].append((index, problem))
    return {
        index: Alternative(row[0][0], _variant_of(problem))
        for row in rows
        if len(row) > 1
        for index, problem in row
    }


def _side_by_side_options(driver: str) -> list[Option[Hashable]]:
    return [option for option in get_driver(driver).options if option.side_by_side]


def _work(index: int, problem: Problem) -> Hashable:
    """What the problems of one row have in common."""
    if not (options := _side_by_side_options(problem.driver)):
        return index
    differing = [option.word(problem[option]) for option in options]
    return tuple(word for word in str(problem).split() if word not in differing)


def _variant_of(problem: Problem) -> Variant:
    options = _side_by_side_options(problem.driver)
    return Variant(tuple((each.name, each.kind.format(problem[each])) for each in options))
