"""Inner product, or fully connected layer."""

from math import prod
from typing import NamedTuple

from benchpy.drivers.common.base import MB
from benchpy.drivers.common.weighted import LAYER_OPTIONS, Layer, WeightedDriver
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import (
    format_spatial,
    parse_fields,
    require,
    spatial_axes,
    spatial_keys,
)


class IpShape(NamedTuple):
    mb: int
    ic: int
    spatial: Dims
    oc: int


class InnerProduct(WeightedDriver):
    name = "ip"
    primitive = "inner_product"
    descriptor_form = "[mbN]icN[idN][ihN][iwN]ocN[nNAME]"
    example = "--dir=FWD_B,BWD_WB mb32ic2048oc1000"
    own_options = (*LAYER_OPTIONS, MB)

    def parse_shape(self, text: str) -> IpShape:
        fields = parse_fields(text, ("mb", "ic", "oc", *spatial_keys("i")))
        ic, oc = require(fields, "ic", "oc")
        spatial = tuple(fields[f"i{axis}"] for axis in spatial_axes(fields, "i"))
        return IpShape(fields.get("mb", 2), ic, spatial, oc)

    def format_shape(self, shape: IpShape) -> str:
        spatial = format_spatial("i", shape.spatial, len(set(shape.spatial)) == 1)
        return f"mb{shape.mb}" * (shape.mb != 2) + f"ic{shape.ic}{spatial}oc{shape.oc}"

    def ranks(self, shape: IpShape) -> tuple[int, int, int]:
        return 2 + len(shape.spatial), 2 + len(shape.spatial), 2

    def layer(self, problem: Problem) -> Layer:
        mb, ic, spatial, oc = problem.shape
        width = ic * prod(spatial)
        return Layer(
            (mb, ic, *spatial),
            (oc, ic, *spatial),
            (mb, oc),
            mb * oc * width,
            {},
            lambda src, wei: src.reshape(-1, width) @ wei.reshape(oc, width).T,
            lambda diff_dst, wei: (diff_dst @ wei.reshape(oc, width)).reshape(-1, ic, *spatial),
            lambda src, diff_dst: (diff_dst.T @ src.reshape(-1, width)).reshape(oc, ic, *spatial),
        )


DRIVER = InnerProduct()
