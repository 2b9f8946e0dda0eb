"""Matrix multiplication, with batches, quantization and sparse operands."""

from functools import cached_property
from math import lcm, prod
from typing import Any

from benchpy.drivers.common.attributes import split_along, with_attributes
from benchpy.drivers.common.base import Driver, check_layout, strides_option, tag_option
from benchpy.drivers.common.matrix_forms import Dense, Indexed, form_of
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.model.attributes import Binary
from benchpy.model.errors import InputError, Skipped
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan, Split
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims, masked
from benchpy.model.sparse import is_index
from benchpy.parsers.descriptors import format_tensors, parse_tensors
from benchpy.parsers.encodings import Encodings, Grouping
from benchpy.parsers.options import COMMON_OPTIONS, Option
from benchpy.parsers.values import DTYPE, DTYPE_OR_UNDEF, MASK, Each
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish
from benchpy.ref.matmul import group_sums
from benchpy.ref.product import product
from benchpy.ref.storage import Array

Shape = tuple[Dims, Dims]  # source, weights
_TENSORS = (("src", "stag"), ("wei", "wtag"), ("dst", "dtag"))


class _RuntimeMasks(Each):
    def parse(self, text: str) -> tuple[Any, ...]:
        return super().parse(text if ":" in text else f"{text}:0")


_BIAS_OPTIONS = (
    Option("bia-dt", DTYPE_OR_UNDEF, "undef", "Bias type.", aliases=("bia_dt",)),
    Option("bia_mask", MASK, "2", "The dimensions that the bias has, as bits.", only_with="bia-dt"),
)


class Matmul(Driver):
    name = "matmul"
    descriptor_form = "[Bx...]MxK:[Bx...]KxN[_nNAME]"
    example = "--dt=f32,u8:s8:f32 128x768:768x3072"
    own_options = (
        Option(
            "dt", Each(DTYPE, ("SRC", "WEI", "DST")), "f32", "Data types; one serves all three."
        ),
        tag_option("stag", "any", "the source"),
        tag_option("wtag", "any", "the weights"),
        tag_option("dtag", "any", "the destination"),
        Option(
            "encoding",
            Encodings(),
            "",
            "A sparse operand and its share of zeros.",
            clears="grouped",
        ),
        Option("grouped", Grouping(), "", "Rows in groups, for MxK:GxKxN.", clears="encoding"),
        strides_option("SRC", "WEI", "DST"),
        Option(
            "runtime_dims_masks",
            _RuntimeMasks(MASK, ("SRC", "WEI")),
            "0:0",
            "A bit for each dimension that the library learns only at execution.",
        ),
        *_BIAS_OPTIONS,
    )

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """The bias varies fastest."""
        outer = (option for option in self.own_options if option not in _BIAS_OPTIONS)
        return (*outer, *self.attribute_options, *_BIAS_OPTIONS, *COMMON_OPTIONS)

    def parse_shape(self, text: str) -> Shape:
        src, wei, *dst = parse_tensors(text, 2, 3, "128x768:768x3072")
        if min(len(src), len(wei)) < 2:
            raise InputError("a matrix needs two dimensions, as in 128x768:768x3072")
        if src[-1] != wei[-2]:
            raise InputError(f"the source has K={src[-1]}, but the weights have K={wei[-2]}")
        if dst and dst[0] != result_dims(src, wei):
            raise InputError(f"the product is {format_tensors([result_dims(src, wei)])}")
        return src, wei

    def format_shape(self, shape: Shape) -> str:
        return format_tensors(shape)

    def settle(self, values: dict[str, Any]) -> None:
        if values["bia-dt"] == "undef":
            values["bia_mask"] = 2

    def check(self, options: Options, shape: Shape) -> None:
        values, dims = options.values, (*shape, result_dims(*shape))
        if values["grouped"]:
            _check_groups(options, *shape)
        elif len(shape[0]) != len(shape[1]):
            raise InputError("the weights have one dimension more, which needs --grouped")
        elif any(isinstance(op, Binary) and op.tag == "grouped" for op in values["attr-post-ops"]):
            raise InputError("a post-op's operand is grouped, which needs --grouped")
        for i, (name, tag) in enumerate(_TENSORS):
            if values[tag] != "any" or values["strides"][i]:
                check_layout(name, len(dims[i]), values[tag], values["strides"][i])

    def plan(self, problem: Problem) -> Plan:
        src, wei, dst, *bia = _tensors(problem)
        form = form_of(problem)
        fills = product_fills(
            Operand("src", src.dtype, src.dims, (len(src.dims) - 1,)),
            Operand("wei", wei.dtype, wei.dims, (len(wei.dims) - 2,)),
            dst.dtype,
            form.terms,
            problem.attributes,
            # Without VNNI the library halves the weights of an s8 source, and rounds them.
            even=src.dtype == wei.dtype == "s8",
        )
        inputs = [src._replace(fill=fills.a), wei._replace(fill=fills.b)]
        inputs += [tensor._replace(fill=fills.bias) for tensor in bia]
        dense, attributes = with_attributes(problem.attributes, [*inputs, dst], _mask)
        tensors = tuple(part for tensor in dense for part in form.stored(tensor))
        operation = Operation("matmul", {}, tensors, attributes, _needs(src.dtype, wei.dtype))
        reductions = operation.by_name.get("precomputed_reductions.src")

        def derive(inputs: Inputs) -> dict[str, Array]:
            sums = (
                {reductions.name: group_sums(inputs["src"], reductions.dims)} if reductions else {}
            )
            return sums | form.derive(inputs)

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            inputs, formula = form.broadcastable(inputs), form.formula(inputs)
            x = product(formula, inputs, ("src", "wei"), form.terms, attributes, inputs.get("bia"))
            return finish(x, attributes, inputs)

        return Plan(
            operation,
            reference,
            round(2 * prod(dst.dims) * src.dims[-1] * form.density),
            fills.exact,
            _split(operation, form),
            derive=derive if reductions or type(form) is not Dense else None,
        )


def result_dims(src: Dims, wei: Dims) -> Dims:
    if (len(src), len(wei)) == (2, 3):  # grouped
        return src[0], wei[2]
    if len(src) != len(wei):
        raise InputError(f"the source has {len(src)} dimensions, but the weights have {len(wei)}")
    for a, b in zip(src[:-2], wei[:-2], strict=True):
        if a != b and 1 not in (a, b):
            raise InputError(f"batch sizes {a} and {b} differ, and neither is 1")
    batch = (b if a == 1 else a for a, b in zip(src[:-2], wei[:-2], strict=True))
    return *batch, src[-2], wei[-1]


def _check_groups(options: Options, src: Dims, wei: Dims) -> None:
    values = options.values
    sizes = values["grouped"].sizes
    if src[:-1] != (sum(sizes),) or wei[:-2] != (len(sizes),):
        raise InputError(f"these groups need the shape {sum(sizes)}xK:{len(sizes)}xKxN")
    if values["bia_mask"] != 2 or any(values["runtime_dims_masks"]):
        raise InputError("--grouped goes with neither --bia_mask nor --runtime_dims_masks")


def _tensors(problem: Problem) -> list[Tensor]:
    """The source, the weights, the destination and any bias."""
    dims = *problem.shape, result_dims(*problem.shape)
    masks = _runtime_masks(len(dims[0]), *problem["runtime_dims_masks"])
    tensors = []
    for i, (name, tag) in enumerate(_TENSORS):
        if masks[i] and problem[tag] == "any":
            raise Skipped(f"{name} has runtime dimensions, so it needs a layout (--{tag})")
        tensor = Tensor(name, dims[i], problem["dt"][i], problem[tag], runtime_mask=masks[i])
        role = Role.OUT if name == "dst" else Role.IN
        tensors.append(tensor._replace(role=role, strides=problem["strides"][i]))
    if problem["bia-dt"] != "undef":
        mask, layout = problem["bia_mask"], "abx" if masks[2] else "any"
        bias = Tensor("bia", masked(dims[2], mask), problem["bia-dt"], layout)
        tensors.append(bias._replace(runtime_mask=masks[2] & mask))
    return tensors


def _needs(src: str, wei: str) -> tuple[str, str] | None:
    """Earlier versions call these types invalid, not unimplemented."""
    if src in ("s8", "u8") and wei in ("u8", "s4", "u4"):
        return "3.6", f"an integer source with {wei} weights"
    return ("3.4", f"{src} with u8 weights") if src in ("f32", "bf16") and wei == "u8" else None


def _runtime_masks(rank: int, src: int, wei: int) -> tuple[int, int, int]:
    row, column = 1 << rank - 2, 1 << rank - 1
    src, wei, batch = src % 2**rank, wei % 2**rank, row - 1
    if bool(src & column) != bool(wei & row):
        raise Skipped("K must be a runtime dimension in both operands or in neither")
    if src & batch != wei & batch:
        raise Skipped("a batch must be a runtime dimension in both operands or in neither")
    return src, wei, src & (batch | row) | wei & column


def _mask(policy: str, arg: str, rank: int) -> int | None:
    """For quantization, channels are the last dimensions. Post-ops keep the usual masks."""
    if arg not in ("src", "wei", "dst"):
        return None
    return {"per_oc": 1 << rank - 1, "per_ocic": 3 << rank - 2}.get(policy)


def _split(operation: Operation, form: Dense) -> Split | None:
    """Cuts the larger operand: the weights into columns, or the source into rows."""
    tensors, attributes = operation.by_name, operation.attributes
    by_rows = type(form) is Dense and tensors["src"].nbytes > tensors["wei"].nbytes
    name, axis = ("src", -2) if by_rows else ("wei", -1)
    whole = split_along(axis, operation.tensors, name, "bia", "dst")
    if not whole or (isinstance(form, Indexed) and form.name == name):
        return None
    entries = *attributes.scales, *attributes.zero_points, *attributes.precomputed_reductions
    groups = [(1, 1, *entry.groups)[axis] for entry in entries if entry.arg in (name, "dst")]
    axes = {cut: len(tensors[cut].dims) + axis for cut in whole.axes if not is_index(cut)}
    return Split(axes, lcm(*groups))


DRIVER = Matmul()
