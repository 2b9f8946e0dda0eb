"""The axes along which a reference can run on slices."""

from collections.abc import Collection
from math import prod

from benchpy.model.operation import Role, Tensor
from benchpy.model.plan import Halo, Inputs, Split
from benchpy.model.shapes import Dims, Window

_SLAB = 1 << 18  # elements
Splits = tuple[Split, ...]


def split_along(axis: int, tensors: tuple[Tensor, ...], *names: str, granule: int = 1) -> Splits:
    """Cuts the named tensors along `axis`, and the attributes' tensors with them.

    There is no split where an attribute depends on an element's neighbours, or on its place in
    the whole tensor.
    """
    for tensor in tensors:
        if tensor.name in ("rounding_seed", "dropout_seed"):
            return ()
        if tensor.name == "scales.dst" and tensor.role is Role.OUT:
            return ()
    quantized = {name.removeprefix("diff_") for name in names}
    axes = {
        tensor.name: axis
        for tensor in tensors
        if tensor.name in names
        or tensor.name.startswith("post_op")
        or tensor.name.partition(".")[2] in quantized
    }
    return (Split(axes, granule),)


def split_across(dims: Dims, tensors: tuple[Tensor, ...], whole: Collection[int] = ()) -> Splits:
    """Cuts all tensors along the axes that are not `whole`.

    The first is the outermost that gives small slices.
    """
    axes = [axis for axis, size in enumerate(dims) if size > 1 and axis not in whole]
    axes.sort(key=lambda axis: max(prod(dims) // dims[axis], _SLAB))
    names = [tensor.name for tensor in tensors]
    return tuple(split for axis in axes for split in split_along(axis, tensors, *names))


def split_window(
    window: Window, tensors: tuple[Tensor, ...], cut: str, read: str, reads_results: bool = False
) -> Splits:
    """Cuts one tensor along each spatial axis, and another as far as the window reaches."""
    if not (by_sample := split_along(0, tensors, cut, read)):
        return ()
    names, own = by_sample[0].axes, (read, read.removeprefix("diff_"))
    overlapping = tuple(name for name in names if name == read or name.partition(".")[2] in own)
    return tuple(
        Split(dict.fromkeys(names, axis), halo=Halo(overlapping, slide, reads_results))
        for axis, slide in enumerate(window, 2)
    )


def window_of_slice(window: Window, inputs: Inputs, source: str, result: str) -> Window:
    """The window between the parts of two tensors that a slice holds."""
    if not inputs.is_slice:
        return window
    parts = zip(window, inputs.regions[source][2:], inputs.regions[result][2:], strict=True)
    return tuple(slide.between(sources, results) for slide, sources, results in parts)
