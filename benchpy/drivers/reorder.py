"""Reorder: from one layout and type to another."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import Any

import numpy as np

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    STRIDES,
    LoggedOptions,
    check_layout,
    strides_option,
    tag_option,
)
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import OneShapeDriver, subnormals
from benchpy.drivers.common.views import (
    PERMUTE,
    RESHAPE,
    as_described,
    behind_view,
    through_view,
    with_view,
)
from benchpy.model.attributes import Attributes, Quantization
from benchpy.model.compensation import Compensation
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import FaultFound, InputError, Skipped
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.fills import Reals
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims, masked
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.native import signatures
from benchpy.parsers.attribute_options import ATTRIBUTE_OPTIONS
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.older_options import OlderOption
from benchpy.parsers.options import OLD_OUTPUT_SCALE, Option
from benchpy.parsers.values import DTYPE, MASK, Choice
from benchpy.ref.bounded import Bounded, rounded, where
from benchpy.ref.epilogue import dequantized, finish
from benchpy.ref.reorder import compensation

_TIES = (0.5, 1.5, 2.5, -0.5, -1.5)
_OLDER_FLAGS = {
    "none": "",
    "conv_s8s8": "s8s8_comp:1",
    "gconv_s8s8": "s8s8_comp:3",
    "conv_zp_comp": "zp_comp:1",
    "gconv_zp_comp": "zp_comp:3",
}
_SCALES_FOR_ZERO = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


class _CompensationFlags:
    usage = "s8s8_comp:MASK[+zp_comp:MASK]"
    _flag = Choice("flag", Compensation._fields)

    def parse(self, text: str) -> Compensation:
        older = text.lower().split(":")
        if all(flag in _OLDER_FLAGS for flag in older):
            text = "+".join(_OLDER_FLAGS[flag] for flag in older)
        entries = [entry.partition(":") for entry in text.split("+") if text]
        if not all(mask for _, _, mask in entries):
            raise InputError("each flag needs a mask, as in s8s8_comp:1")
        return Compensation(**{self._flag.parse(f): MASK.parse(mask) for f, _, mask in entries})

    def format(self, value: Compensation) -> str:
        return "+".join(f"{flag}:{mask}" for flag, mask in value.masks.items())


_SDT = Option("sdt", DTYPE, "f32", "Source type.", always_printed=True)
_DDT = Option("ddt", DTYPE, "f32", "Destination type.", always_printed=True)
_STAG = tag_option("stag", "abx", "the source", always_printed=True)
_DTAG = tag_option("dtag", "abx", "the destination", always_printed=True)
_OFLAG = Option("oflag", _CompensationFlags(), "", "Compensation sums; MASK has the axes kept.")
_RUNTIME_DIM_MASK = Option(
    "runtime-dim-mask", MASK, "0", "Dimensions that are known only at execution."
)


_CHECK = OlderOption(
    "alg",
    Choice("check", ("reference", "bootstrap"), {"ref": "reference", "boot": "bootstrap"}),
    "reference",
    "Older: it chose how benchdnn checks, and has no effect.",
)


class Reorder(OneShapeDriver):
    example = "--ddt=f32,s8 --stag=abx --dtag=axb,aBx16b 2x64x56x56"
    log_names = ("reorder",)
    csv_columns = ("sdt", "ddt", "stag", "dtag", "flags")
    own_older_options = (_CHECK,)
    own_options = (
        _SDT,
        _DDT,
        _STAG,
        _DTAG,
        strides_option("SRC", "DST"),
        _OFLAG,
        RESHAPE,
        PERMUTE,
        Option("cross-engine", Choice("engine pair", ("none",)), "none", "Only none, on a CPU."),
    )
    attribute_options = (*ATTRIBUTE_OPTIONS, _RUNTIME_DIM_MASK)

    def read_option(self, word: str) -> tuple[Option[Any], tuple[Any, ...]]:
        """Reads an option. An older output scale of 0 stands for each of several scales."""
        option, values = super().read_option(word)
        if option is not OLD_OUTPUT_SCALE:
            return option, values
        scales = []
        for scale in values:
            if scale and scale.value == 0:
                scales += [replace(scale, value=value) for value in _SCALES_FOR_ZERO]
            else:
                scales.append(scale)
        return option, tuple(scales)

    def argument_for_output_scale(self, values: OptionValues, scale: Quantization) -> str:
        return "src"

    def check(self, options: Options, shape: Dims) -> None:
        tags = options[_STAG], options[_DTAG]
        for end, tag, strides in zip(("src", "dst"), tags, options[STRIDES], strict=True):
            if tag in SPECIAL_TAGS:
                raise InputError(f"a reorder needs a definite layout for {end}, not {tag}")
            check_layout(end, len(as_described(options, end, shape)[0]), tag, strides, "abx")
        has_view = options[RESHAPE] or options[PERMUTE]
        if has_view and (options[_OFLAG].masks or options[_RUNTIME_DIM_MASK]):
            raise InputError("--reshape and --permute go without --oflag and --runtime-dim-mask")
        if options[_OFLAG].masks and options[STRIDES][1]:
            _dense_tag(shape, options[STRIDES][1])

    def plan(self, problem: Problem) -> Plan:
        dims, request, strides = problem.shape, problem[_OFLAG], problem[STRIDES]
        unknown = problem[_RUNTIME_DIM_MASK] & (2 ** len(dims) - 1)
        src, dst = (
            Tensor(name, dims, problem[dt], problem[tag], strides=given, runtime_mask=unknown)
            for name, dt, tag, given in (
                ("src", _SDT, _STAG, strides[0]),
                ("dst", _DDT, _DTAG, strides[1]),
            )
        )
        if request.masks and dst.strides:
            dst = dst._replace(tag=_dense_tag(dims, dst.strides), strides=())
        _check_meaning(src, dst, request, problem.attributes)
        src = src._replace(fill=_values(src.dtype, dst.dtype))
        dst = dst._replace(role=Role.OUT, encoding=request if request.masks else None)
        sums = list(_sums_behind(dst, request))
        tensors, attributes = with_attributes(problem.attributes, [src, dst, *sums])
        src, dst = (with_view(problem.options, tensor) for tensor in tensors[:2])
        tensors = src, dst, *tensors[2:]

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            for tensor in (src, dst):
                _check_placement(tensor, inputs.layouts[tensor.name])
            inputs = copy(inputs)
            inputs |= {
                t.name: through_view(t, inputs[t.name]) for t in (src, dst) if t.name in inputs
            }
            x = dequantized(inputs, "src")
            if src.dtype == "s32":  # it may pass through f32, the type of all steps between
                x = rounded(x.wide, x.error)
            result = finish(x, attributes, inputs)["dst"]
            # Near a tie the library may store either neighbour, but must sum what it stored.
            stored = result
            if "dst" in inputs.chosen:
                stored = where(np.isnan(result.value), result, inputs.chosen["dst"])
            return {"dst": result.moved(partial(behind_view, dst))} | {
                t.name: compensation(t.name, stored, request.masks[t.name], t.dims) for t in sums
            }

        is_grouped = any(entry.groups for entry in (*attributes.scales, *attributes.zero_points))
        splits = () if sums or is_grouped or src.view or dst.view else split_across(dims, tensors)
        operation = Operation(signatures.REORDER, {}, tensors, attributes)
        return Plan(
            operation,
            reference=reference,
            splits=splits,
            follows=("dst",) if sums else (),
            defines_special_values=True,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        src, dst = call.one("src"), call.one("dst")
        if "rnn_data_qparams" in call.record.attributes:
            raise InputError("of reorders that quantize for an RNN")
        request = Compensation(dst.extra_number("s8m"), dst.extra_number("zpm"))
        return {
            _SDT: src.dtype,
            _DDT: dst.dtype,
            _STAG: call.tag_unless_strided(src, ""),
            _DTAG: call.tag_unless_strided(dst, ""),
            STRIDES: call.strides(src, dst),
            _OFLAG: _OFLAG.kind.format(request),
            _RUNTIME_DIM_MASK: call.auxiliary.get("runtime-dim-mask", ""),
        }


def _dense_tag(dims: Dims, strides: Dims) -> str:
    """The tag that has these strides, for weights with compensation. Raises `InputError`."""
    axes = sorted(range(len(dims)), key=lambda axis: (-strides[axis], -dims[axis]))
    tag = "".join(ascii_lowercase[axis] for axis in axes)
    dense = layout_of_tag(dims, "s8", tag).strides
    if any(dims[axis] > 1 and strides[axis] != dense[axis] for axis in axes):
        raise InputError("--oflag needs a tag for dst, or strides without gaps")
    return tag


def _check_meaning(src: Tensor, dst: Tensor, request: Compensation, attributes: Attributes) -> None:
    for tensor in (src, dst):
        if attributes.zero_point(tensor.name) and not is_integer(tensor.dtype):
            raise Skipped(
                f"a zero point needs an integer type, but {tensor.name} is {tensor.dtype}"
            )
    if request.masks and dst.dtype != "s8":
        raise Skipped("compensation is for s8 weights only")
    if request.masks and dst.runtime_mask:
        raise Skipped("compensation lies behind the weights, so their size must be known")
    if any(mask >> len(dst.dims) for mask in request.masks.values()):
        raise Skipped(f"a compensation mask names an axis beyond the {len(dst.dims)} there are")


def _values(src_dtype: str, dst_dtype: str) -> Reals:
    """Full-precision values, with ties, and a few that are too large or subnormal."""
    src, dst = DTYPES[src_dtype], DTYPES[dst_dtype]
    size = min(src.highest, dst.highest * 1.1, 2**12)
    specials: tuple[float, ...] = (*_TIES, 2**24 - 1, -(2**24), 1e5)
    if not dst.is_integer and dst.highest < 2**32:
        # Scales and sums must have room, so that only the chosen few overflow.
        size = min(size, max(dst.highest / 16, 6))
        specials = (*_TIES, dst.highest, -dst.highest * 1.5)
    if not dst.is_integer and 1 < dst.digits < src.digits:
        # Of these ties, the first has its even neighbour below, and the second above.
        specials += tuple(2.0**dst.digits + odd for odd in (1, 3))
    if dst.lowest < 0:
        specials += subnormals(src_dtype)
    low = -size if src.lowest < 0 else 0
    if dst.lowest >= 0:
        low /= 8
    return Reals(low, size, tuple(min(max(x, src.lowest), src.highest) for x in specials))


def _sums_behind(dst: Tensor, request: Compensation) -> Iterator[Tensor]:
    """The compensation sums. They follow the weights, in their layout less the summed axes."""
    if not request.masks or 0 in dst.dims:
        return
    layout = layout_of_tag(dst.dims, dst.dtype, dst.tag)
    offset = -(-layout.size // 4) * 4
    for name, mask in request.masks.items():
        dims = masked(layout.padded_dims, mask)
        sums = Tensor(name, dims, "s32", _tag_within(dst, mask), role=Role.OUT)
        yield sums._replace(within=("dst", offset))
        offset += sums.nbytes


def _tag_within(tensor: Tensor, mask: int) -> str:
    """The tensor's tag, without the blocks of the axes outside `mask`."""
    tag = letter_tag(tensor.tag, len(tensor.dims))
    for axis, letter in enumerate(ascii_lowercase[: len(tensor.dims)]):
        if not mask >> axis & 1:
            tag = re.sub(rf"\d+{letter}", "", tag).replace(letter.upper(), letter)
    return tag


def _check_placement(tensor: Tensor, theirs: Layout) -> None:
    """Raises `FaultFound` unless the library's layout, by which we read and write, equals ours."""

    def placement(layout: Layout) -> tuple[object, ...]:
        strides = [
            stride if size > layout.block(axis) else None  # a lone block's stride is never used
            for axis, (size, stride) in enumerate(zip(layout.dims, layout.strides, strict=False))
        ]
        return layout.padded_dims, strides, [block for block in layout.blocks if block[1] > 1]

    ours = layout_of_tag(tensor.dims, tensor.dtype, tensor.tag)
    ours = ours._replace(strides=tensor.strides or ours.strides)
    if placement(ours) != placement(theirs):
        detail = f"{theirs}, not as {ours}"
        raise FaultFound(Fault(FaultKind.WRONG_DESCRIPTOR, tensor.name, detail=detail))
