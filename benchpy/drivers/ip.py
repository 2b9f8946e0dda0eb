"""Inner product, or fully connected layer."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from benchpy.drivers.common.base import MB
from benchpy.drivers.common.feature_map import format_map
from benchpy.drivers.common.field_shapes import NamedFields
from benchpy.drivers.common.weighted import LAYER_OPTIONS, Layer, Products, WeightedDriver
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.descriptors import (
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


class _Shapes(NamedFields[IpShape]):
    channels = ("ic", "oc")

    def parse(self, text: str) -> IpShape:
        fields = parse_fields(text, ("mb", "ic", "oc", *spatial_keys("i")))
        ic, oc = require(fields, "ic", "oc")
        spatial = tuple(fields[f"i{axis}"] for axis in spatial_axes(fields, "i"))
        return IpShape(fields.get("mb", 2), ic, spatial, oc)

    def format(self, shape: IpShape) -> str:
        return f"{format_map(shape.mb, shape.ic, shape.spatial)}oc{shape.oc}"


class InnerProduct(WeightedDriver):
    passes = signatures.INNER_PRODUCT
    descriptor_form = "[mbN]icN[idN][ihN][iwN]ocN[nNAME]"
    example = "--dir=FWD_B,BWD_WB mb32ic2048oc1000"
    shapes = _Shapes()
    log_names = ("inner_product",)
    csv_columns = ("dir", "sdt", "stag", "wtag", "dtag")
    own_options = (*LAYER_OPTIONS, MB)

    def ranks(self, shape: IpShape) -> tuple[int, int, int]:
        return 2 + len(shape.spatial), 2 + len(shape.spatial), 2

    def layer(self, problem: Problem) -> Layer:
        return _layer(problem.shape)


@lru_cache(maxsize=256)  # the same functions, so that their results can be remembered
def _layer(shape: IpShape) -> Layer:
    mb, ic, spatial, oc = shape
    width = ic * prod(spatial)
    products = Products(
        lambda src, wei: src.reshape(-1, width) @ wei.reshape(oc, width).T,
        lambda diff_dst, wei: (diff_dst @ wei.reshape(oc, width)).reshape(-1, ic, *spatial),
        lambda src, diff_dst: (diff_dst.T @ src.reshape(-1, width)).reshape(oc, ic, *spatial),
    )
    src, wei = (mb, ic, *spatial), (oc, ic, *spatial)
    return Layer(src, wei, (mb, oc), mb * oc * width, {}, lambda _: products)
