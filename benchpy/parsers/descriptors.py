"""Problem descriptors: `mb2ic3ih5oc4kh3` and `2x3:3x4`."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from benchpy.model.errors import InputError, suggest
from benchpy.model.shapes import Dims, Slide, Window
from benchpy.parsers.values import COUNT, DIMS, MAX_INTEGER, REAL, Integer

MAX_KERNEL = 2**24  # taps along one axis; the reference walks over them
_PADDING = Integer(-MAX_INTEGER)
_FIELD = re.compile(r"([a-z]+)([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?_*")


def split_name(text: str) -> tuple[str, str]:
    """The shape's text and the name. No field of a shape contains the letter n."""
    shape, _, name = text.partition("n")
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1]
    return shape.rstrip("_"), name


def parse_fields(
    text: str, integers: Collection[str], reals: Collection[str] = ()
) -> dict[str, Any]:
    fields, position = {}, 0
    while position < len(text):
        match = _FIELD.match(text, position)
        if not match:
            raise InputError(f"expected a field such as mb2, but found '{text[position:]}'")
        key, number = match.groups()
        if key not in integers and key not in reals:
            raise InputError(f"unknown field '{key}'; {suggest(key, [*integers, *reals])}")
        if number is None:
            raise InputError(f"field '{key}' has no value")
        whole = _PADDING if key[0] == "p" else COUNT
        try:
            kind = REAL if key in reals else whole
            fields[key] = kind.parse(number)
        except InputError as error:
            raise InputError(f"field '{key}': {error}") from None
        position = match.end()
    return fields


def require(fields: Mapping[str, Any], *keys: str) -> list[int]:
    """The values of fields that must be given and positive."""
    for key in keys:
        if not fields.get(key):
            raise InputError(f"field '{key}' is {'0' if key in fields else 'missing'}")
    return [fields[key] for key in keys]


def format_minibatch(mb: int) -> str:
    return "" if mb == 2 else f"mb{mb}"


def spatial_keys(prefixes: str) -> list[str]:
    return [prefix + axis for prefix in prefixes for axis in "dhw"]


def spatial_axes(fields: Mapping[str, Any], prefixes: str) -> str:
    """For each spatial axis of the problem, the letter of the fields that describe it.

    Depth alone means a cube, `ddd`, and height alone a square, `hh`.
    """
    given = "".join(
        axis
        for axis in "dhw"
        if any(fields.get(p + axis, 0) > (1 if p == "s" else 0) for p in prefixes)
    )
    if given in ("dh", "dw"):
        raise InputError("with depth, give both height and width, or neither")
    return {"d": "ddd", "h": "hh"}.get(given, given)


def format_spatial(prefix: str, values: Sequence[int], regular: bool) -> str:
    """`ih5iw7`, or `ih5` where the whole problem is `regular`: a square or cube."""
    fields = [
        f"{prefix}{axis}{n}" for axis, n in zip("dhw"[3 - len(values) :], values, strict=True)
    ]
    return "".join(fields[:1] if regular else fields)


WINDOW_KEYS = spatial_keys("iokspd")


def parse_window(fields: Mapping[str, Any], transposed: bool = False) -> Window:
    """The slides, with the missing output size or padding deduced.

    In a `transposed` problem the kernel slides over the output, so that is the slide's source.
    """
    axes = spatial_axes(fields, "iokspd")
    if not axes:
        raise InputError("no spatial size; give at least iw and kw, or ih and kh")
    return tuple(_slide(fields, axis, transposed) for axis in axes)


def _slide(fields: Mapping[str, Any], axis: str, transposed: bool) -> Slide:
    size, kernel, stride = require({f"s{axis}": 1, **fields}, f"i{axis}", f"k{axis}", f"s{axis}")
    if kernel > MAX_KERNEL:
        raise InputError(f"field 'k{axis}': a kernel has at most {MAX_KERNEL:,} taps along an axis")
    output, padding = fields.get(f"o{axis}", 0), fields.get(f"p{axis}")
    dilation = fields.get(f"d{axis}", 0)
    span = (kernel - 1) * (dilation + 1) + 1
    if not output:
        padding = padding or 0
        if transposed:
            output = (size - 1) * stride + span - 2 * padding
        else:
            output = _toward_zero(size + 2 * padding - span, stride) + 1
        if output <= 0:
            raise InputError(f"the kernel does not fit: o{axis} would be {output}")
    source, result = (output, size) if transposed else (size, output)
    slide = Slide(source, result, kernel, stride, padding or 0, dilation)
    return slide._replace(padding=_even_padding(slide)) if padding is None else slide


def _even_padding(slide: Slide) -> int:
    return _toward_zero(slide.padding + slide.end_padding, 2)


def _toward_zero(numerator: int, denominator: int) -> int:
    return numerator // denominator if numerator >= 0 else -(-numerator // denominator)


def format_window(window: Window, transposed: bool = False) -> tuple[str, str, str]:
    """The texts of the input size, the output size, and the kernel with its placement."""
    regular = len(set(window)) == 1
    source, result, kernel, stride, padding, dilation = zip(*window, strict=True)
    if transposed:
        source, result = result, source
    rest = format_spatial("k", kernel, regular)
    if set(stride) != {1}:
        rest += format_spatial("s", stride, regular)
    paddings = format_spatial("p", padding, regular)
    # benchdnn cannot read a negative padding, but it can deduce one.
    if all(slide.padding >= 0 or slide.padding == _even_padding(slide) for slide in window):
        paddings = re.sub(r"p.-\d+", "", paddings)
    rest += paddings
    if any(dilation):
        rest += format_spatial("d", dilation, regular)
    return format_spatial("i", source, regular), format_spatial("o", result, regular), rest


def parse_tensors(text: str, least: int, most: int | None, example: str) -> tuple[Dims, ...]:
    """Reads `2x3:3x4`, as between `least` and `most` lists of dimensions."""
    parts = text.split(":")
    if not all(parts) or not least <= len(parts) <= (most or len(parts)):
        raise InputError(f"expected a descriptor such as {example}")
    return tuple(map(DIMS.parse, parts))


def format_tensors(tensors: Iterable[Dims]) -> str:
    return ":".join(map(DIMS.format, tensors))
