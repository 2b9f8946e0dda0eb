"""Shapes that several drivers share."""

from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

Dims = tuple[int, ...]
Region = tuple[slice, ...]  # a part of a tensor: a start and a stop on each axis
MAX_RANK = 12


@lru_cache(maxsize=4096)
def whole_region(dims: Dims) -> Region:
    return tuple(slice(0, size) for size in dims)


def extents(region: Region) -> Dims:
    return tuple([part.stop - part.start for part in region])


class Slide(NamedTuple):
    """A kernel that slides along one spatial axis."""

    source: int
    result: int
    kernel: int
    stride: int = 1
    padding: int = 0
    dilation: int = 0  # as in oneDNN: the gap between taps

    @property
    def span(self) -> int:
        return (self.kernel - 1) * (self.dilation + 1) + 1

    @property
    def end_padding(self) -> int:
        return (self.result - 1) * self.stride + self.span - self.source - self.padding

    @property
    def misses_source(self) -> bool:
        """Whether at some position all taps fall on padding."""
        if max(self.padding, self.end_padding) >= self.span:
            return True
        # A short source can also fall between two taps. Where they fall repeats with the stride.
        step = self.dilation + 1
        distinct = min(self.result, step // gcd(step, self.stride)) if self.source < step else 0
        return any(
            (at * self.stride - self.padding) % step >= self.source for at in range(distinct)
        )

    def positions(self, tap: int) -> range:
        """The result positions at which `tap` falls on the source, not on padding."""
        shift = self.padding - tap * (self.dilation + 1)
        first = max(0, -(-shift // self.stride))
        return range(first, min(self.result, (self.source - 1 + shift) // self.stride + 1))

    def sources_of(self, results: slice) -> slice:
        """The source positions that these results read, and at least one."""
        first = results.start * self.stride - self.padding
        last = (results.stop - 1) * self.stride - self.padding + self.span
        return _within(first, last, self.source)

    def results_of(self, sources: slice) -> slice:
        """The result positions that read these sources, and at least one."""
        first = (sources.start + self.padding - self.span) // self.stride + 1
        return _within(first, -(-(sources.stop + self.padding) // self.stride), self.result)

    def between(self, sources: slice, results: slice) -> "Slide":
        """The same kernel, from a part of the source to a part of the result."""
        return self._replace(
            source=sources.stop - sources.start,
            result=results.stop - results.start,
            padding=self.padding - results.start * self.stride + sources.start,
        )


def _within(first: int, last: int, size: int) -> slice:
    first = min(max(first, 0), size - 1)
    return slice(first, min(max(last, first + 1), size))


Window = tuple[Slide, ...]


def real_taps(window: Window) -> int:
    """The pairs of result position and tap that do not fall on padding."""
    return prod(map(_real_taps, window))


def _real_taps(slide: Slide) -> int:
    if slide.kernel > slide.result:
        # Taps and positions count alike, so the loop can be over the fewer of them.
        slide = slide._replace(
            result=slide.kernel,
            kernel=slide.result,
            stride=slide.dilation + 1,
            dilation=slide.stride - 1,
        )
    return sum(len(slide.positions(tap)) for tap in range(slide.kernel))


def masked(dims: Dims, mask: int) -> Dims:
    """`dims`, with 1 on each axis that `mask` leaves out."""
    return tuple(size if mask >> axis & 1 else 1 for axis, size in enumerate(dims))
