"""This machine's measured peaks, and the share of them that a result reaches."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace as replace_fields
from math import log
from operator import attrgetter
from typing import NamedTuple

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.dtypes import DTYPES
from benchpy.model.graph.structure import Graph
from benchpy.model.operation import Role
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Peak, Result
from benchpy.model.settings import Mode, Settings
from benchpy.model.target import LibraryInfo, Target, version_numbers
from benchpy.runner.jobs import Job
from benchpy.runner.timer import PairedTimer

_PROBE = Settings(mode=Mode.TIME, timeout=10, max_ms_per_prb=25)
# The options of the probes in each kind of arithmetic.
_PROBE_OPTIONS = {
    "f32": "--dt=f32",
    "tf32": "--dt=f32 --attr-fpmath=tf32",
    "bf16": "--dt=bf16",
    "f16": "--dt=f16",
    "f8": "--dt=f8_e4m3",
    "int8": "--dt=u8:s8:s8",
}
# What else than f32 the library may compute in. A mode also allows any more accurate type.
_OF_FPMATH_MODE = {
    "strict": (),
    "tf32": ("tf32",),
    "bf16": ("tf32", "bf16"),
    "f16": ("tf32", "f16"),
    "any": ("tf32", "bf16", "f16"),
}
_ALIKE = 0.8  # a probe with this share of the best rate is as good
_NOISE = 1.05  # a problem that beats the probes by no more than this has reached the peak
_TRIES = 3  # of a probe that is disturbed, or that a problem beats
_LEAST_BYTES, _MOST_BYTES = 4**9, 4**14  # 256 KiB and 256 MiB


class _Rate(NamedTuple):
    """The best of some probes, in GFLOP/s or GB/s. It is 0 if none of them ran."""

    value: float = 0
    is_disturbed: bool = False
    arithmetic: str = "f32"  # of the best one


class Peaks:
    """Measures each peak when it is first needed, and keeps it."""

    def __init__(self, new_timer: Callable[[], PairedTimer]):
        self._new_timer = new_timer
        self._probes: defaultdict[tuple[Target, str], list[Outcome]] = defaultdict(list)

    def added_to(self, result: Result, libraries: Sequence[LibraryInfo]) -> Result:
        """The result with its share of the peaks, if it was timed and they are peaks for it."""
        if not (result.gbps and result.threads):
            return replace(result, peak=None)
        target = _probing_target(libraries, result.threads)
        gflops = _Rate()
        if result.gflops:
            arithmetics = arithmetics_of(parse_problem(result.problem))
            gflops = self._gflops(target, arithmetics, result.gflops)
        size = (result.input_bytes or 0) + (result.output_bytes or 0)
        gbps = self._gbps(target, size, result.gbps)
        shares = {}
        if gbps.value:
            shares["memory"] = result.gbps / gbps.value
        if result.gflops and gflops.value:
            shares["compute"] = result.gflops / gflops.value
        if not shares or max(shares.values()) > 1:  # a rate that was beaten is no peak
            return replace(result, peak=None)
        bound = max(shares, key=shares.__getitem__)
        peak = Peak(
            shares[bound],
            bound,
            gflops.arithmetic,
            gflops=gflops.value or None,
            gbps=gbps.value or None,
        )
        is_disturbed = gflops.is_disturbed or gbps.is_disturbed
        return replace(result, peak=peak, peak_disturbed=is_disturbed or None)

    def _gflops(self, target: Target, arithmetics: Sequence[str], reached: float) -> _Rate:
        """The best rate in any of these kinds of arithmetic."""
        threads = target.threads
        shapes = {"matmul": f"{256 * threads}x512:512x512", "conv": f"mb{threads}ic128ih26oc128kh3"}
        probes = {
            f"--{driver} {_PROBE_OPTIONS[arithmetic]} --skip-impl=ref {shape}": arithmetic
            for arithmetic in arithmetics
            for driver, shape in shapes.items()
        }
        return self._best(target, probes, attrgetter("gflops"), reached)

    def _gbps(self, target: Target, size: int, reached: float) -> _Rate:
        """The bandwidth over about `size` bytes, since it depends on the cache that holds them."""
        size = min(max(size, _LEAST_BYTES * target.threads), _MOST_BYTES)
        elements = 4 ** int(log(size, 4) + 0.5) // 8
        probes = {f"--eltwise --alg=relu {elements}": "f32"}
        return self._best(target, probes, attrgetter("gbps"), reached)

    def _best(
        self,
        target: Target,
        probes: Mapping[str, str],
        rate_of: Callable[[Outcome], float | None],
        reached: float,
    ) -> _Rate:
        """The best rate of some probes, which are lines with their arithmetic.

        A probe is tried again for the next few results if it was disturbed, or if the result
        has `reached` more than all of them.
        """
        outcomes = {line: self._probes[target, line] for line in probes}

        def best_rate(line: str) -> float:
            return max((rate_of(outcome) or 0 for outcome in outcomes[line]), default=0)

        is_beaten = max(map(best_rate, probes)) < reached
        for line, tries in outcomes.items():
            is_doubtful = tries and (tries[-1].disturbed or (is_beaten and best_rate(line)))
            if not tries or (is_doubtful and len(tries) < _TRIES):
                with self._new_timer() as timer:
                    tries += timer.time([Job(0, parse_problem(line), target, _PROBE)])
        best = max(map(best_rate, probes))
        # A CPU that lacks some arithmetic runs its probe in an earlier one, and may win by chance.
        arithmetic = next(probes[line] for line in probes if best_rate(line) >= _ALIKE * best)
        if best < reached <= _NOISE * best:
            best = reached
        is_disturbed = any(tries[-1].disturbed for tries in outcomes.values())
        return _Rate(best, is_disturbed, arithmetic)


def _probing_target(libraries: Sequence[LibraryInfo], threads: int) -> Target:
    """Where the probes run: in the newest library, without a wrapper library or an ISA cap."""
    newest = max(libraries, key=lambda library: version_numbers(library.version))
    return Target(replace_fields(newest, path=newest.core_path), isa="", threads=threads)


def arithmetics_of(problem: Problem) -> tuple[str, ...]:
    """The kinds of arithmetic in which the library may run a problem.

    They follow from its first input and its fpmath mode. Any type may have to fall back to f32.
    """
    operation = get_driver(problem.driver).plan(problem).operation
    tensors = operation.tensors
    source = next((tensor for tensor in tensors if tensor.role is not Role.OUT), tensors[0]).dtype
    if source in ("u8", "s8", "u4", "s4"):
        return "f32", "int8"
    if source in ("bf16", "f16"):
        return "f32", source
    if DTYPES[source].bits <= 8:  # without instructions for these, AMX widens them to 16 bits
        return "f32", "bf16", "f16", "f8"
    graph = operation.arguments.get("graph")  # its file may set the mode
    fpmath = graph.fpmath if isinstance(graph, Graph) else problem.attributes.fpmath
    return "f32", *_OF_FPMATH_MODE[fpmath.mode]
