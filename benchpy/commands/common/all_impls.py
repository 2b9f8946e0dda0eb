"""--all-impls: a problem for each implementation, and a verdict on the library's default choice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from benchpy.drivers import get_driver
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.status import FAILURES, Status
from benchpy.model.target import Target
from benchpy.parsers.options import impl_filter
from benchpy.runner.inspector import Inspector

_CLEARLY_FASTER = 1.1  # by both the least and the median time
_SHOWN = 20


class AllImplementations:
    """Each problem as written, followed by copies whose filters pick the other implementations."""

    def __init__(self, problems: Iterable[Problem], targets: Sequence[Target], timeout: float):
        self.problems: list[Problem] = []
        self._origins: list[int] = []  # for each problem, the index of the one as written
        self._results: defaultdict[tuple[object, ...], list[Result]] = defaultdict(list)
        self._several_targets = len(targets) > 1
        with ExitStack() as stack:
            inspectors = [
                stack.enter_context(closing(Inspector(target, timeout)))
                for target in targets
                if not target.unavailable
            ]
            for problem in problems:
                variants = {(str(problem), problem.controls): problem}
                for inspector in inspectors:
                    names = [impl.name for impl in inspector.choices(problem).implementations]
                    variants |= {(str(p), p.controls): p for p in alternatives(problem, names)}
                self._origins += [len(self.problems)] * len(variants)
                self.problems += variants.values()

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            origin = self._origins[result.index]
            result.details["default_index"] = origin
            if result.impl:
                self._results[origin, result.lib, result.isa, result.threads].append(result)
            yield result

    def verdicts(self) -> list[str]:
        """Lines to close the run with."""
        rivals = [
            results
            for (origin, *_), results in self._results.items()
            if len(results) > 1 and results[0].index == origin
        ]
        found = [(r[0], text) for r in rivals if (text := judge_default(r[0], r[1:]))]
        lines = [
            "",
            f"{len(rivals):,} with a choice of implementations; "
            f"the default is wrong or clearly slower in {len(found):,}",
        ]
        for default, text in found[:_SHOWN]:
            place = f" (oneDNN {default.lib}, {default.isa}, {default.threads} threads)"
            lines += [f"  {text}{place * self._several_targets}", f"    {default.problem}"]
        return lines + [f"  ... and {len(found) - _SHOWN:,} more"] * (len(found) > _SHOWN)


def alternatives(problem: Problem, names: Sequence[str]) -> Iterator[Problem]:
    """For each of `names` that the problem's own filter allows, but the first."""
    allowed = [position for position, name in enumerate(names) if impl_filter(problem)(name)]
    for position in allowed[1:]:
        name, earlier = names[position], names[:position]
        filters: dict[str, tuple[str, ...]] = {"impl": (name,), "skip-impl": ()}
        controls = problem.controls
        # Filters match parts of names: jit:avx would find jit:avx2 first.
        if shadows := sum(name in other for other in earlier):
            if any(other in name for other in earlier):  # no filter of benchdnn's reaches it
                controls += (("nth-impl", shadows + 1),)
            else:
                filters = {"impl": (), "skip-impl": tuple(dict.fromkeys(earlier))}
        options = get_driver(problem.driver).combine({**problem.options.values, **filters})
        yield replace(problem, options=options, controls=controls)


def judge_default(default: Result, others: Sequence[Result]) -> str:
    """What speaks against the default, if anything."""
    if default.status in FAILURES:
        right = next((other for other in others if other.status is Status.PASSED), None)
        return f"{default.impl} {default.status}, but {right.impl} passed" if right else ""
    if not (times := default.time_ms):
        return ""
    speedups = [
        (min(times[key] / other.time_ms[key] for key in ("min", "median")), other.impl)
        for other in others
        if other.time_ms and other.status not in FAILURES and other.impl != default.impl
    ]
    speedup, impl = max(speedups, default=(0.0, ""))
    return f"{impl} is {speedup:.2f}x as fast as {default.impl}" * (speedup >= _CLEARLY_FASTER)
