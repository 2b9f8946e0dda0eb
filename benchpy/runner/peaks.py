"""This machine's measured peaks, and the share of them that a result reaches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import log
from typing import TypeVar

from benchpy.drivers import parse_problem
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.target import Target
from benchpy.runner.crew import Crew
from benchpy.runner.jobs import Job
from benchpy.runner.machine import free_memory

_Record = TypeVar("_Record")
_PROBE = Settings(mode="P", timeout=10)
_TYPES = {"f32": "f32", "bf16": "bf16", "f16": "f16", "int8": "u8:s8:s8"}
_LEAST_BYTES, _MOST_BYTES = 4**9, 4**14  # 256 KiB and 256 MiB


def with_peaks(results: Iterable[_Record], targets: Sequence[Target]) -> Iterator[_Record]:
    """Adds `peak` to each timed result. A peak is measured when it is first needed."""
    with closing(_Peaks(targets)) as peaks:
        for result in results:
            if isinstance(result, Result) and result.gbps and result.threads:
                size = (result.input_bytes or 0) + (result.output_bytes or 0)
                family = type_family(result.problem)
                gflops = peaks.gflops(result.threads, family) if result.gflops else None
                gbps = peaks.gbps(result.threads, size)
                shares = {"memory": result.gbps / gbps} if gbps else {}
                if result.gflops and gflops:
                    shares["compute"] = result.gflops / gflops
                if shares:
                    bound = max(shares, key=shares.__getitem__)
                    found = {"share": shares[bound], "bound": bound, "type": family}
                    result.details["peak"] = found | {"gflops": gflops, "gbps": gbps}
            yield result


def type_family(line: str) -> str:
    """The kind of arithmetic that a canonical line asks for, by its source's type."""
    found = re.search(r"--(?:dt|cfg)=(u8|s8|bf16|f16)|--attr-fpmath=(bf16|f16)", line)
    name = found[1] or found[2] if found else "f32"
    return "int8" if name in ("u8", "s8") else name


class _Peaks:
    """Probes run in the run's newest library with no ISA cap, and bypass any wrapper around it."""

    def __init__(self, targets: Sequence[Target]):
        libraries = (target.library for target in targets)
        newest = max(libraries, key=lambda library: [*map(int, library.version.split("."))])
        self._library = replace(newest, path=newest.core_path)
        self._crew = Crew(free_memory())
        self._rates: dict[tuple[int, str, str], float] = {}

    def close(self) -> None:
        self._crew.close()

    def gflops(self, threads: int, family: str) -> float | None:
        """A type without instructions of its own computes in f32."""
        options = (f"--dt={_TYPES[name]} --skip-impl=ref" for name in ("f32", family))
        shapes = {"matmul": f"{256 * threads}x512:512x512", "conv": f"mb{threads}ic128ih26oc128kh3"}
        lines = (f"--{name} {words} {shape}" for words in options for name, shape in shapes.items())
        return max(self._rate(threads, line, "gflops") for line in lines) or None

    def gbps(self, threads: int, size: int) -> float | None:
        """Bandwidth depends on the cache that holds the data, so the probe is about as large."""
        size = min(max(size, _LEAST_BYTES * threads), _MOST_BYTES)
        elements = 4 ** int(log(size, 4) + 0.5) // 8
        return self._rate(threads, f"--eltwise --alg=relu {elements}", "gbps") or None

    def _rate(self, threads: int, line: str, unit: str) -> float:
        if (threads, line, unit) not in self._rates:
            job = Job(0, parse_problem(line), Target(self._library, "", threads), _PROBE)
            (timing,) = self._crew.time([job], lambda sides: [[sides[0](25, 4)]])
            self._rates[threads, line, unit] = timing.outcome.get(unit) or 0.0
        return self._rates[threads, line, unit]
