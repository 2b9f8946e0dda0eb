"""The descriptor and the geometry that conv and deconv share."""

import re
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from benchpy.drivers.common.base import LoggedOptions
from benchpy.drivers.common.field_shapes import Windows
from benchpy.drivers.common.weighted import Layer, Products, WeightedDriver
from benchpy.model.errors import InputError
from benchpy.model.problem import OptionKey, Problem
from benchpy.model.shapes import Window, real_taps
from benchpy.parsers.descriptors import (
    WINDOW_KEYS,
    format_minibatch,
    format_window,
    parse_fields,
    parse_window,
    require,
)
from benchpy.parsers.log.call import LoggedCall
from benchpy.ref.conv import convolve, convolve_transposed, correlate
from benchpy.ref.storage import Array

ALG: OptionKey[str] = OptionKey("alg")
_LIBRARY_ALGORITHMS = {"direct": "direct", "wino": "winograd", "auto": "auto"}


class ConvShape(NamedTuple):
    groups: int | None  # None: the weights have no group dimension
    mb: int
    ic: int
    oc: int
    window: Window


class ConvShapes(Windows[ConvShape]):
    has_groups = True
    channels = ("ic", "oc")

    def __init__(self, transposed: bool):
        self.transposed = transposed
        if transposed:  # the kernel slides over the output
            self.slide_prefixes = "oikspd"

    def parse(self, text: str) -> ConvShape:
        fields = parse_fields(text, ("g", "mb", "ic", "oc", *WINDOW_KEYS))
        groups, ic, oc = require({"g": 1, **fields}, "g", "ic", "oc")
        if ic % groups or oc % groups:
            raise InputError(f"{groups} groups do not divide both ic{ic} and oc{oc}")
        window = parse_window(fields, self.transposed)
        for slide in window:
            # oneDNN lets a kernel stop short of the end by less than one stride, and no more.
            if slide.padding < 0 or slide.end_padding + slide.stride <= 0:
                raise InputError(
                    f"the sizes imply a padding of {slide.padding} before and {slide.end_padding} "
                    "after, which oneDNN refuses; leave out the output size to have it deduced"
                )
        return ConvShape(fields.get("g"), fields.get("mb", 2), ic, oc, window)

    def format(self, shape: ConvShape) -> str:
        source, result, kernel = format_window(shape.window, self.transposed)
        head = (f"g{shape.groups}" if shape.groups else "") + format_minibatch(shape.mb)
        return f"{head}ic{shape.ic}{source}oc{shape.oc}{result}{kernel}"


class ConvolutionDriver(WeightedDriver):
    descriptor_form = (
        "[gN][mbN]icN[idN][ihN]iwNocN[odN][ohN][owN][kdN][khN]kwN[sN..][pN..][dN..][nNAME], where "
        "strides, padding and dilation take d, h and w too. Height alone means a square and "
        "depth alone a cube. A missing output size or padding is deduced."
    )
    primitive: ClassVar[str]  # as its algorithms are named
    shapes: ClassVar[ConvShapes]
    csv_columns = ("dir", "sdt", "stag", "wtag", "dtag", "alg")

    def ranks(self, shape: ConvShape) -> tuple[int, int, int]:
        rank = 2 + len(shape.window)
        weights_rank = rank + 1 if shape.groups else rank
        return rank, weights_rank, rank

    def layer(self, problem: Problem) -> Layer:
        alg = f"{self.primitive}_{_LIBRARY_ALGORITHMS[problem[ALG]]}"
        return convolution_layer(problem.shape, alg, self.shapes.transposed)

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        ranks = {len(re.sub(r"\d.*", "", call.one(name).tag)) for name in ("src", "wei")}
        if len(ranks) == 1:  # 0.x writes g1 for weights without groups too
            call.descriptor = re.sub(r"g1(?!\d)", "", call.descriptor)
        if re.search(r"\bdw[:_]k", call.record.attributes):
            # Older logs give the size after the fused depthwise convolution, not the one before.
            call.descriptor = re.sub(r"i([dhw])(\d+)o\1\d+", r"i\1\2o\1\2", call.descriptor)
        alg = call["alg"].partition("_")[2].replace("winograd", "wino")
        return super().from_log(call) | {ALG: alg}


def window_arguments(window: Window) -> dict[str, Any]:
    return {
        "kernel": tuple(slide.kernel for slide in window),
        "strides": tuple(slide.stride for slide in window),
        "dilations": tuple(slide.dilation for slide in window),
        "padding": tuple(slide.padding for slide in window),
        "end_padding": tuple(slide.end_padding for slide in window),
    }


@lru_cache(maxsize=256)
def convolution_layer(shape: ConvShape, alg: str, transposed: bool) -> Layer:
    groups, window = shape.groups or 1, shape.window
    arguments = window_arguments(window) | {"alg": alg}
    grouped_dims = groups, shape.oc // groups, shape.ic // groups, *arguments["kernel"]
    wei_dims = grouped_dims if shape.groups else grouped_dims[1:]
    sizes = [[slide.source for slide in window], [slide.result for slide in window]]
    src_size, dst_size = reversed(sizes) if transposed else sizes
    # A deconvolution is a convolution with source and destination exchanged.
    onward, back = (
        (convolve_transposed, convolve) if transposed else (convolve, convolve_transposed)
    )

    def as_convolution(wei: Array) -> Array:
        return wei.reshape(grouped_dims).swapaxes(1, 2) if transposed else wei.reshape(grouped_dims)

    @lru_cache(maxsize=4)  # the same functions, so that their results can be remembered
    def products(part: Window) -> Products:
        def backward_weights(src: Array, diff_dst: Array) -> Array:
            if transposed:
                return correlate(diff_dst, src, groups, part).swapaxes(1, 2).reshape(wei_dims)
            return correlate(src, diff_dst, groups, part).reshape(wei_dims)

        return Products(
            lambda src, wei: onward(src, as_convolution(wei), part),
            lambda diff_dst, wei: back(diff_dst, as_convolution(wei), part),
            backward_weights,
        )

    return Layer(
        src=(shape.mb, shape.ic, *src_size),
        wei=wei_dims,
        dst=(shape.mb, shape.oc, *dst_size),
        multiply_adds=shape.mb * shape.oc * shape.ic // groups * real_taps(window),
        arguments=arguments,
        products=products,
        window=window,
        is_transposed=transposed,
    )
