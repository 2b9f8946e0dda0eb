"""This machine's measured peaks, and the share of them that a result reaches."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace as replace_fields
from math import log

from benchpy.drivers import get_driver, parse_problem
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


class Peaks:
    """Measures each peak when it is first needed, and keeps it."""

    def __init__(self, new_timer: Callable[[], PairedTimer]):
        self._new_timer = new_timer
        self._probes: defaultdict[tuple[Target, str], list[Outcome]] = defaultdict(list)
        self._was_disturbed = False  # some probe for the present result

    def added_to(self, result: Result, libraries: tuple[LibraryInfo, ...]) -> Result:
        """The result with its peak. Probes run in the newest of `libraries`, with no ISA cap."""
        self._was_disturbed = False
        peak = self._peak(result, libraries)
        if not (peak and self._was_disturbed):
            return replace(result, peak=peak)
        return (
            replace(result, peak=peak, peak_disturbed=True) if peak.share < _PLAUSIBLE else result
        )

    def _peak(self, result: Result, libraries: tuple[LibraryInfo, ...]) -> Peak | None:
        if not (result.gbps and result.threads):
            return None
        newest = max(libraries, key=lambda library: [*map(int, library.version.split("."))])
        without_wrapper = replace_fields(newest, path=newest.core_path)
        target = Target(without_wrapper, "", result.threads)
        arithmetic = arithmetic_of(parse_problem(result.problem))
        gflops = self._gflops(target, arithmetic) if result.gflops else None
        gbps = self._gbps(target, (result.input_bytes or 0) + (result.output_bytes or 0))
        shares = {"memory": result.gbps / gbps} if gbps else {}
        if result.gflops and gflops:
            shares["compute"] = result.gflops / gflops
        if not shares:
            return None
        bound = max(shares, key=shares.__getitem__)
        return Peak(shares[bound], bound, arithmetic, gflops, gbps)

    def _gflops(self, target: Target, arithmetic: str) -> float | None:
        """The best rate in that arithmetic or in f32, to which a type may have to fall back."""
        threads = target.threads
        options = (f"--dt={_TYPES[name]} --skip-impl=ref" for name in ("f32", arithmetic))
        shapes = {"matmul": f"{256 * threads}x512:512x512", "conv": f"mb{threads}ic128ih26oc128kh3"}
        lines = (f"--{name} {words} {shape}" for words in options for name, shape in shapes.items())
        return max(self._probe(target, line).gflops or 0 for line in lines) or None

    def _gbps(self, target: Target, size: int) -> float | None:
        """The bandwidth over about `size` bytes, since it depends on the cache that holds them."""
        size = min(max(size, _LEAST_BYTES * target.threads), _MOST_BYTES)
        elements = 4 ** int(log(size, 4) + 0.5) // 8
        return self._probe(target, f"--eltwise --alg=relu {elements}").gbps

    def _probe(self, target: Target, line: str) -> Outcome:
        """The best try. A probe that was disturbed is tried again for the next few results."""
        tries = self._probes[target, line]
        if not tries or (tries[-1].disturbed and len(tries) < _TRIES):
            with self._new_timer() as timer:
                tries += timer.time([Job(0, parse_problem(line), target, _PROBE)])
        self._was_disturbed |= bool(tries[-1].disturbed)
        return max(tries, key=lambda outcome: outcome.gbps or 0)


def arithmetic_of(problem: Problem) -> str:
    """The kind of arithmetic that a problem asks for, by the type of its first input."""
    tensors = get_driver(problem.driver).plan(problem).operation.tensors
    source = next((tensor for tensor in tensors if tensor.role is not Role.OUT), tensors[0])
    if source.dtype in ("u8", "s8"):
        return "int8"
    allowed = (source.dtype, problem.attributes.fpmath.mode)
    return next((name for name in allowed if name in ("bf16", "f16")), "f32")
