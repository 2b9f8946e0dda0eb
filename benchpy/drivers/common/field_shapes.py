"""The families of shapes that are written as named fields, such as `mb2ic3ih5oc4kh3`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from benchpy.model.edge_random import EdgeRandom
from benchpy.model.problem import OptionValues
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import WINDOW_KEYS
from benchpy.parsers.shape_family import S, ShapeFamily, smaller_sizes

Fields = dict[str, Any]  # whole numbers, and real parameters such as eps
_SPATIAL_PREFIXES = {"spatial": "i", "sources": "i", "results": "o"}


def _spatial_fields(prefix: str, sizes: Sequence[int]) -> Fields:
    return {prefix + axis: n for axis, n in zip("dhw"[3 - len(sizes) :], sizes, strict=True)}


class NamedFields(ShapeFamily[S]):
    """A minibatch, channels, spatial sizes and parameters."""

    has_groups: ClassVar[bool] = False
    channels: ClassVar[tuple[str, ...]] = ("ic",)
    spatial_prefixes: ClassVar[str] = "i"
    slide_prefixes = "iokspd"  # of the fields that hold a `Slide`'s values, in their order
    # The other fields. Where one has a default, a shape with that value says nothing about it.
    parameters: ClassVar[Mapping[str, float | None]] = {}

    def fields(self, shape: Any) -> Fields:
        """Every field of the shape, also those that its descriptor leaves to be understood."""
        fields: Fields = {}
        for name, value in shape._asdict().items():
            if name == "window":
                for prefix, sizes in zip(
                    self.slide_prefixes, zip(*value, strict=True), strict=True
                ):
                    fields |= _spatial_fields(prefix, sizes)
            elif name in _SPATIAL_PREFIXES:
                fields |= _spatial_fields(_SPATIAL_PREFIXES[name], value)
            elif value is not None:
                fields["g" if name == "groups" else name] = value
        return fields

    def columns(self, shape: S) -> dict[str, Any]:
        return ({"g": 1} if self.has_groups else {}) | self.fields(shape)

    def rank(self, shape: S) -> int:
        return 2 + len(_axes(self.fields(shape)))

    def sizes(self, shape: S) -> list[int]:
        return [abs(value) for value in self.fields(shape).values() if isinstance(value, int)]

    def draw(self, rng: EdgeRandom, example: S, values: OptionValues) -> str:
        """Draws a descriptor. Channels that are equal in the example mostly stay equal."""
        given = self.fields(example)
        groups = rng.choice((rng.small(), rng.extent())) if self.has_groups else 1
        fields: Fields = {"mb": rng.size() if rng.chance(0.2) else _draw_batch(rng)}
        if self.has_groups:
            fields["g"] = groups
        replacements: dict[int, int] = {}
        for key in sorted([*self.channels, *self.parameters]):
            old = given[key]
            if key in self.channels:
                new = groups * rng.size()
                fields[key] = replacements.setdefault(old, new) if rng.chance(0.85) else new
            elif old == self.parameters[key]:
                rng.random()  # this keeps each seed's sequence of problems
            else:
                fields[key] = rng.small() if old == int(old) and rng.chance(0.7) else old
        for axis in "whd"[: rng.choice((0, 1, 2, 2, 3))]:
            fields |= {prefix + axis: rng.extent() for prefix in self.spatial_prefixes}
        return _text(fields)

    def simpler(self, shape: S) -> Iterator[str]:
        fields = self.fields(shape)
        sizes = {key: n for key, n in fields.items() if isinstance(n, int) and n >= 0}
        yield from _with_fewer_axes(fields)
        yield from self._bold_steps(fields)
        groups = sizes.get("g", 1)
        for count in smaller_sizes(groups):
            scaled = {key: sizes[key] // groups * count for key in self.channels}
            yield _text(fields | {"g": count} | scaled)
        for key in fields:
            if key[0] in "gsd" or key not in sizes:  # these may have a default
                yield _text(fields, key)
        for key in sizes:
            yield from self._with_smaller(fields, key)

    def _bold_steps(self, fields: Fields) -> Iterator[str]:
        yield from ()

    def _with_smaller(self, fields: Fields, key: str) -> Iterator[str]:
        unit = fields.get("g", 1) if key in self.channels else 1
        equal = [other for other in self.channels if fields[other] == fields[key]]
        for n in smaller_sizes(fields[key] // unit):
            yield _text(fields | dict.fromkeys([*equal, key], n * unit))
            yield _text(fields | {key: n * unit})


class Windows(NamedFields[S]):
    """A kernel that slides over a source, with strides, padding and dilation."""

    def draw(self, rng: EdgeRandom, example: S, values: OptionValues) -> str:
        groups = rng.choice((0, 0, 0, 0, 1, 2, 3, rng.size())) if self.has_groups else 0
        depthwise = groups > 3 and rng.chance(0.7)
        fields: Fields = {"g": groups} if groups else {}
        fields["mb"] = _draw_batch(rng)
        for key in self.channels:
            fields[key] = (groups or 1) * (1 if depthwise else rng.size())
        pointwise = rng.chance(0.2)
        slides = [_draw_slide(rng, pointwise) for _ in range(rng.choice((1, 1, 2, 2, 2, 3)))]
        if rng.chance(0.3):
            slides = slides[:1] * len(slides)
        for axis, slide in zip("whd", slides, strict=False):
            fields |= {
                prefix + axis: n for prefix, n in zip(self.slide_prefixes, slide, strict=True)
            }
        return _text(fields)

    def _bold_steps(self, fields: Fields) -> Iterator[str]:
        """Descriptors with a kernel of size 1 along one axis."""
        for axis in _axes(fields):
            deduced = [prefix + axis for prefix in "ospd"]
            for source in (1, fields[f"i{axis}"]):
                yield _text(fields | {f"k{axis}": 1, f"i{axis}": source}, *deduced)

    def _with_smaller(self, fields: Fields, key: str) -> Iterator[str]:
        """Shrinks one field. The output's size is deduced again, or keeps the end padding."""
        if key not in WINDOW_KEYS:
            yield from super()._with_smaller(fields, key)
            return
        prefix, axis = key[0], key[1]
        size, output, stride = fields[key], f"o{axis}", fields[f"s{axis}"]
        least = 0 if prefix in "pd" else 1
        smaller = [] if key == output else smaller_sizes(size, least)
        for n in smaller:
            yield _text(fields | {key: n}, output)
            if prefix == "k":  # the padding may be all that lets the kernel fit
                yield _text(fields | {key: n, f"p{axis}": n // 2}, output)
            if prefix == "i":
                for steps in ((size - n) // stride, (size - n) * stride):
                    if (size - n) % stride == 0 or steps > size - n:
                        yield _text(fields | {key: n, output: fields[output] - steps})
        yield _text(fields, output)


def _text(fields: Fields, *dropped: str) -> str:
    return "".join(f"{key}{value}" for key, value in fields.items() if key not in dropped)


def _axes(fields: Fields) -> list[str]:
    return [axis for axis in "dhw" if f"i{axis}" in fields]


def _with_fewer_axes(fields: Fields) -> Iterator[str]:
    axes = _axes(fields)
    for gone in axes:
        kept = [axis for axis in reversed(axes) if axis != gone]
        renamed = {
            prefix + new: fields[prefix + old]
            for old, new in zip(kept, "wh", strict=False)
            for prefix in "iokspd"
            if fields.get(prefix + old)
        }
        yield _text(fields, *WINDOW_KEYS) + _text(renamed)


def _draw_batch(rng: EdgeRandom) -> int:
    return 0 if rng.chance(0.004) else rng.choice((1, 2, rng.extent()))


def _draw_slide(rng: EdgeRandom, pointwise: bool) -> Dims:
    """Draws one axis of a window: source, result, kernel, stride, padding and dilation."""
    while True:
        source, stride = rng.extent(), rng.choice((1, 1, 1, 1, 2, 2, 3, rng.randint(1, 7)))
        kernel = 1 if pointwise else rng.choice((1, 2, 3, 3, 3, 4, 5, rng.randint(1, 17)))
        dilation = 0 if pointwise else rng.choice((0, 0, 0, 0, 0, 1, rng.small()))
        span = (kernel - 1) * (dilation + 1) + 1
        paddings = (0, 0, span // 2, span // 2, span - 1, rng.randint(0, span + 2))
        before = rng.choice(paddings)
        after = before if rng.chance(0.6) else rng.choice(paddings)
        if (room := source + before + after - span) >= 0:
            return source, room // stride + 1, kernel, stride, before, dilation
