"""--all-impls: a problem for each implementation, and a verdict on the library's default choice."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from benchpy.model.errors import RunError
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.status import FAILURES, Status
from benchpy.model.table import Section
from benchpy.model.target import Target, TargetId
from benchpy.parsers.options import IMPL, SKIP_IMPL, impl_filter
from benchpy.runner.jobs import Job
from benchpy.runner.timer import PairedTimer
from benchpy.workflows.context import Context
from benchpy.workflows.sources import Source

_CLEARLY_FASTER = 1.1
_SHOWN = 20


class AllImplementations:
    """Each problem as written, followed by copies whose filters pick the other implementations."""

    def __init__(self, context: Context, written: Source, targets: Sequence[Target]):
        self._context, self._targets = context, {target.id: target for target in targets}
        self._problems: list[Problem] = []
        self._defaults: list[int] = []  # for each problem, the index of the one as written
        self._results: defaultdict[tuple[int, TargetId], list[Result]] = defaultdict(list)
        for problem in written:
            variants = self._variants(problem)
            self._defaults += [len(self._problems)] * len(variants)
            self._problems += variants
        if len(set(self._defaults)) != written.count:
            raise RunError("a batch file changed while it was read")
        self.source = dataclasses.replace(
            written, parts=[self._problems], count=len(self._problems)
        )

    def _variants(self, problem: Problem) -> list[Problem]:
        engine, controls = self._context.engine, self._context.request.controls
        variants = [problem]
        for target in self._targets.values():
            offered = engine.choices(Job.of(0, problem, target, controls)).implementations
            variants += alternatives(problem, [each.name for each in offered])
        return list({(str(each), each.controls): each for each in variants}.values())

    def with_default_index(self, result: Result) -> Result:
        return replace(result, default_index=self._defaults[result.index])

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            if result.impl:
                self._results[self._defaults[result.index], result.target].append(result)
            yield result

    def sections(self) -> list[Section]:
        """What speaks against the library's choices."""
        contests = [
            results
            for (default_index, _), results in self._results.items()
            if len(results) > 1 and results[0].index == default_index
        ]
        with self._context.engine.timer() as timer:
            judged = [(first, self._objection(timer, first, rest)) for first, *rest in contests]
        found = [(default, text) for default, text in judged if text]
        lines: Section = [
            f"{len(contests):,} with a choice of implementations; "
            f"the default is wrong or clearly slower in {len(found):,}"
        ]
        for default, text in found[:_SHOWN]:
            if len(self._targets) > 1:
                text += f" (oneDNN {default.lib}, {default.isa}, {default.threads} threads)"
            lines += [f"  {text}", f"    {default.problem}"]
        if len(found) > _SHOWN:
            lines.append(f"  ... and {len(found) - _SHOWN:,} more")
        return [lines]

    def _objection(self, timer: PairedTimer, default: Result, others: Sequence[Result]) -> str:
        if default.status in FAILURES:
            right = next((other for other in others if other.status is Status.PASSED), None)
            return f"{default.impl} {default.status}, but {right.impl} passed" if right else ""
        if not (rival := faster_rival(default, others)):
            return ""
        # They were timed one after the other. Turns show whether the difference is real.
        first, second = timer.time([self._job(default), self._job(rival)])
        speedup = second.speedup or _unpaired_speedup(first, second)
        is_certain = not second.speedup_interval or second.speedup_interval[0] > 1
        if speedup >= _CLEARLY_FASTER and is_certain:
            return f"{rival.impl} is {speedup:.2f}x as fast as {default.impl}"
        return ""

    def _job(self, result: Result) -> Job:
        problem, target = self._problems[result.index], self._targets[result.target]
        return Job.of(result.index, problem, target, self._context.request.controls)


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


def faster_rival(default: Result, others: Sequence[Result]) -> Result | None:
    """The fastest of the sound other implementations, if it looks clearly faster."""
    sound = [o for o in others if o.status not in FAILURES and o.impl != default.impl]
    best = max(sound, key=lambda other: _unpaired_speedup(default, other), default=None)
    return best if best and _unpaired_speedup(default, best) >= _CLEARLY_FASTER else None


def _unpaired_speedup(default: Outcome, other: Outcome) -> float:
    """What both the least and the typical times show."""
    ours, theirs = default.time_ms, other.time_ms
    return min(ours.min / theirs.min, ours.typical / theirs.typical) if ours and theirs else 0
