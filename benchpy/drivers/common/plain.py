"""The plain problems, which every oneDNN must run because its guide lists them.

A plain problem has a primitive, a direction, types and perhaps an algorithm, and every other option
at its default. A problem that is wrongly taken for plain raises a false alarm, so the table leaves
out what some version from 2 on declines although the guide lists it. f16 counts from oneDNN 3.
"""

import re
from typing import NamedTuple

from benchpy.drivers import get_driver
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError
from benchpy.model.isas import types_promised_on
from benchpy.model.problem import Problem


class _Listing(NamedTuple):
    """What the guide lists for a primitive.

    `pattern` is for the values of the options `listed`, joined by colons. A plain problem may
    have any value of the options `free`.
    """

    listed: tuple[str, ...]
    pattern: str
    free: tuple[str, ...] = ()


_FLOAT = "(f32|bf16|f16)"
_ONE_FLOAT = r"(?P<type>f32|bf16|f16)(:(?P=type))*"
_INT8 = "[su]8"
_FLOATS = f"[A-Z_]+:{_ONE_FLOAT}"  # in any direction
_INT8_PRODUCT = "[su]8:s8:(f32|s32|s8|u8)"
_PRODUCT = f"{_INT8_PRODUCT}|bf16:bf16:f32"
_LAYER = _Listing(
    ("dir", "dt"),
    f"{_FLOATS}|FWD_.:({_PRODUCT})|BWD_D:f32:bf16:bf16|BWD_WB?:bf16:f32:bf16",
)
_COPY = _Listing(("sdt", "ddt"), f"{_ONE_FLOAT}|((f32|s8|u8):?)+", ("axis",))
_GUIDE = {
    "binary": _Listing(("sdt", "ddt"), f"{_ONE_FLOAT}|({_INT8}:?)+", ("alg",)),
    "bnorm": _Listing(("dir", "dt"), _FLOATS),
    "concat": _COPY,
    "conv": _LAYER,
    "deconv": _LAYER,
    "eltwise": _Listing(("dir", "dt"), f"{_FLOATS}|FWD_.:(s32|s8|u8)", ("alg", "alpha", "beta")),
    "gemm": _Listing(("dt",), "f32"),
    "gnorm": _Listing(("dir", "dt"), _FLOATS),
    "ip": _LAYER,
    "lnorm": _Listing(("dir", "dt"), _FLOATS),
    "lrn": _Listing(("dir", "dt"), _FLOATS, ("alg",)),
    "matmul": _Listing(("dt",), f"{_ONE_FLOAT}|{_PRODUCT}"),
    "pool": _Listing(("dir", "dt"), f"{_FLOATS}|FWD_.:(s8:s8|u8:u8|s32:s32)", ("alg",)),
    "prelu": _Listing(("dir", "sdt"), _FLOATS),
    "reduction": _Listing(("sdt", "ddt"), f"{_ONE_FLOAT}|s8:s8|u8:u8", ("alg", "p")),
    "reorder": _Listing(
        ("sdt", "ddt"), f"({_FLOAT}|{_INT8}):f32|f32:({_FLOAT}|{_INT8})|s8:s8|u8:u8"
    ),
    "resampling": _Listing(("dir", "sdt", "ddt"), f"{_FLOATS}|FWD_.:(s8:s8|u8:u8)", ("alg",)),
    "rnn": _Listing(("prop", "cfg"), "[A-Z_]+:(f32|bf16)", ("alg", "direction")),
    "shuffle": _Listing(("dir", "dt"), f"{_FLOATS}|FWD_.:(s32|s8|u8)", ("axis", "group")),
    "softmax": _Listing(("dir", "sdt", "ddt"), _FLOATS, ("alg", "axis")),
    "sum": _COPY,
}


def plain_form(problem: Problem, isa: str, version: tuple[int, ...]) -> Problem | None:
    """The problem without its attributes, layouts and flags, if this library must run that."""
    if not (listing := _GUIDE.get(problem.driver)):
        return None
    options = {option.name: option for option in get_driver(problem.driver).problem_options}
    values = ":".join(options[name].kind.format(problem[options[name]]) for name in listing.listed)
    if not re.fullmatch(listing.pattern, values):
        return None
    if not DTYPES.keys() & values.split(":") <= types_promised_on(isa, version):
        return None
    kept = (*listing.listed, *listing.free)
    defaults = {name: option.defaults[0] for name, option in options.items() if name not in kept}
    try:
        return problem.replace(defaults)
    except InputError:  # its shape has a meaning only with one of those options
        return None
