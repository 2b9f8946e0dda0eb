"""Cuts a problem into slices, so that its reference stays in cache and its memory flat."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from benchpy.model.plan import Split
from benchpy.model.shapes import Dims, Region, extents, whole_region

# Elements of a slice's largest tensor. The first split aims at the cache, the rest at memory.
_IN_CACHE, _IN_MEMORY = 1 << 18, 1 << 22
Slice = dict[str, Region]  # by tensor


def slices(splits: Sequence[Split], shapes: Mapping[str, Dims]) -> Iterator[Slice]:
    """Slices that cover each output: once, or for one that sums over them once per slice."""
    whole = {name: whole_region(dims) for name, dims in shapes.items()}
    if max(map(prod, shapes.values()), default=0) <= _IN_CACHE:
        return iter([whole])
    return _cut(_with_targets(splits), whole)


def largest_slice(splits: Sequence[Split], shapes: Mapping[str, Dims]) -> dict[str, int]:
    """The most elements of each tensor that one slice holds."""
    sizes = dict(shapes)
    for split, target in _with_targets(splits):
        if not (steps := _steps_of(split, sizes, target)):
            continue
        axes, extent, step = steps
        for name, axis in axes.items():
            size = sizes[name][axis]
            kept = -(-step * size // extent)
            if split.halo and name in split.halo.names:
                kept = split.halo.longest(step)
            sizes[name] = (*sizes[name][:axis], min(size, kept), *sizes[name][axis + 1 :])
    return {name: prod(dims) for name, dims in sizes.items()}


def _with_targets(splits: Sequence[Split]) -> list[tuple[Split, int]]:
    return [
        (split, _IN_CACHE if split is splits[0] or split.aims_at_cache else _IN_MEMORY)
        for split in splits
    ]


def _cut(splits: Sequence[tuple[Split, int]], regions: Slice) -> Iterator[Slice]:
    if not splits:
        yield regions
        return
    (split, target), sizes = splits[0], {name: extents(region) for name, region in regions.items()}
    if not (steps := _steps_of(split, sizes, target)):
        yield from _cut(splits[1:], regions)
        return
    axes, extent, step = steps
    for first in range(0, extent, step):
        last, part = min(first + step, extent), dict(regions)
        for name, axis in axes.items():
            size = sizes[name][axis]
            kept = slice(first * size // extent, last * size // extent)
            if split.halo and name in split.halo.names:
                kept = split.halo.reach(slice(first, last))
            part[name] = (*part[name][:axis], kept, *part[name][axis + 1 :])
        yield from _cut(splits[1:], part)


def _steps_of(
    split: Split, sizes: Mapping[str, Dims], target: int
) -> tuple[dict[str, int], int, int] | None:
    """The axes to cut, their extent and the step. None if the tensors are small enough."""
    axes = {n: axis for n, axis in split.axes.items() if n in sizes and sizes[n][axis] > 1}
    leading = [name for name in axes if not (split.halo and name in split.halo.names)]
    if not leading:
        return None
    largest = max(prod(sizes[name]) for name in axes)
    # Each slice reads the uncut tensors again, so it should not be smaller than they are.
    uncut = sum(prod(dims) for name, dims in sizes.items() if name not in axes)
    target = min(max(target, uncut), _IN_MEMORY)
    if largest <= target:
        return None
    extent = max(sizes[name][axes[name]] for name in leading)
    step = max(1, extent * target // largest // split.granule) * split.granule
    return axes, extent, step
