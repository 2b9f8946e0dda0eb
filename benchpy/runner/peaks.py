"""This machine's measured peaks, and the share of them that a result reaches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace as replace_fields
from math import log
from typing import NamedTuple

from benchpy.drivers import get_driver, parse_problem
from benchpy.libraries.builds import version_numbers
from benchpy.model.operation import Role
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Peak, Result
from benchpy.model.settings import Mode, Settings
from benchpy.model.target import LibraryInfo, Target
from benchpy.runner.jobs import Job
from benchpy.runner.timer import PairedTimer

_PROBE = Settings(mode=Mode.TIME, timeout=10, max_ms_per_prb=25)
_TYPES = {"f32": "f32", "bf16": "bf16", "f16": "f16", "int8": "u8:s8:s8"}
_TRIES = 3  # of a probe that is disturbed
_PLAUSIBLE = 1.1  # a higher share of a disturbed probe tells only of the disturbance
_LEAST_BYTES, _MOST_BYTES = 4**9, 4**14  # 256 KiB and 256 MiB


class _Rate(NamedTuple):
    """The best of some probes, in GFLOP/s or GB/s. It is 0 if none of them ran."""

    value: float = 0
    is_disturbed: bool = False


class Peaks:
    """Measures each peak when it is first needed, and keeps it."""

    def __init__(self, new_timer: Callable[[], PairedTimer]):
        self._new_timer = new_timer
        self._probes: defaultdict[tuple[Target, str], list[Outcome]] = defaultdict(list)

    def added_to(self, result: Result, libraries: Sequence[LibraryInfo]) -> Result:
        """The result with its share of the peaks, if it was timed."""
        if not (result.gbps and result.threads):
            return replace(result, peak=None)
        target = probing_target(libraries, result.threads)
        arithmetic = arithmetic_of(parse_problem(result.problem))
        gflops = self._gflops(target, arithmetic) if result.gflops else _Rate()
        gbps = self._gbps(target, (result.input_bytes or 0) + (result.output_bytes or 0))
        shares = {}
        if gbps.value:
            shares["memory"] = result.gbps / gbps.value
        if result.gflops and gflops.value:
            shares["compute"] = result.gflops / gflops.value
        if not shares:
            return replace(result, peak=None)
        bound = max(shares, key=shares.__getitem__)
        peak = Peak(
            shares[bound], bound, arithmetic, gflops=gflops.value or None, gbps=gbps.value or None
        )
        if not (gflops.is_disturbed or gbps.is_disturbed):
            return replace(result, peak=peak)
        if peak.share < _PLAUSIBLE:
            return replace(result, peak=peak, peak_disturbed=True)
        return result

    def _gflops(self, target: Target, arithmetic: str) -> _Rate:
        """The best rate in that arithmetic or in f32, to which a type may have to fall back."""
        threads = target.threads
        shapes = {"matmul": f"{256 * threads}x512:512x512", "conv": f"mb{threads}ic128ih26oc128kh3"}
        probes = [
            self._tries(target, f"--{driver} --dt={_TYPES[name]} --skip-impl=ref {shape}")
            for name in dict.fromkeys(("f32", arithmetic))
            for driver, shape in shapes.items()
        ]
        best = max(outcome.gflops or 0 for tries in probes for outcome in tries)
        return _Rate(best, is_disturbed=any(tries[-1].disturbed for tries in probes))

    def _gbps(self, target: Target, size: int) -> _Rate:
        """The bandwidth over about `size` bytes, since it depends on the cache that holds them."""
        size = min(max(size, _LEAST_BYTES * target.threads), _MOST_BYTES)
        elements = 4 ** int(log(size, 4) + 0.5) // 8
        tries = self._tries(target, f"--eltwise --alg=relu {elements}")
        best = max(outcome.gbps or 0 for outcome in tries)
        return _Rate(best, is_disturbed=bool(tries[-1].disturbed))

    def _tries(self, target: Target, line: str) -> list[Outcome]:
        """A probe's outcomes. One that was disturbed is tried again for the next few results."""
        tries = self._probes[target, line]
        if not tries or (tries[-1].disturbed and len(tries) < _TRIES):
            with self._new_timer() as timer:
                tries += timer.time([Job(0, parse_problem(line), target, _PROBE)])
        return tries


def probing_target(libraries: Sequence[LibraryInfo], threads: int) -> Target:
    """Where the probes run: in the newest library, without a wrapper library or an ISA cap."""
    newest = max(libraries, key=lambda library: version_numbers(library.version))
    return Target(replace_fields(newest, path=newest.core_path), isa="", threads=threads)


def arithmetic_of(problem: Problem) -> str:
    """The kind of arithmetic that a problem asks for, by the type of its first input."""
    tensors = get_driver(problem.driver).plan(problem).operation.tensors
    source = next((tensor for tensor in tensors if tensor.role is not Role.OUT), tensors[0])
    if source.dtype in ("u8", "s8"):
        return "int8"
    allowed = (source.dtype, problem.attributes.fpmath.mode)
    return next((name for name in allowed if name in ("bf16", "f16")), "f32")
