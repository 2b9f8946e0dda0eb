"""--all-impls: a problem for each implementation that the library offers."""

import dataclasses
from collections.abc import Iterator, Sequence

from benchpy.model.errors import InputError, RunError
from benchpy.model.problem import Problem
from benchpy.model.target import Target
from benchpy.parsers.options import IMPL, SKIP_IMPL, impl_filter
from benchpy.runner.jobs import Job
from benchpy.workflows.context import Context
from benchpy.workflows.sources import Source


class AllImplementations:
    """Each problem as written, followed by copies whose filters pick the other implementations."""

    def __init__(self, context: Context, written: Source, targets: Sequence[Target]):
        self._context, self._targets = context, targets
        problems: list[Problem] = []
        self.default_indices: list[int] = []  # for each problem, that of the one as written
        self.written_indices: list[int] = []  # and the index that this had without the copies
        for index, problem in enumerate(written):
            copies = self._copies(problem)
            self.default_indices += [len(problems)] * len(copies)
            self.written_indices += [index] * len(copies)
            problems += copies
        if len(set(self.default_indices)) != written.count:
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
            copies += alternatives(problem, [each.name for each in choices.implementations])
        return list({(str(each), each.controls): each for each in copies}.values())


def alternatives(problem: Problem, names: Sequence[str]) -> Iterator[Problem]:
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
