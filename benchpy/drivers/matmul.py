"""Matrix multiplication, with batches, quantization and sparse operands."""

import re
from functools import cached_property
from math import lcm, prod
from typing import Any

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    STRIDES,
    Driver,
    LoggedOptions,
    check_layout,
    strides_option,
)
from benchpy.drivers.common.matrix_encodings import (
    ENCODING,
    GROUPED,
    RUNTIME_DIMENSIONS,
    RUNTIME_MASKS,
    MatrixGroups,
)
from benchpy.drivers.common.matrix_forms import Dense, GroupedTerms, Indexed, form_of
from benchpy.drivers.common.operands import (
    BIA_DT,
    DT,
    DTAG,
    OPERAND_TAGS,
    STAG,
    WTAG,
    logged_operands,
    weights_take_output_scale,
)
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.drivers.common.splits import Splits, split_along
from benchpy.drivers.common.tensor_shapes import MatrixProduct
from benchpy.model.attributes import Binary, Quantization
from benchpy.model.errors import InputError, Skipped
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan, Split
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims, masked
from benchpy.model.sparse import is_index
from benchpy.native import signatures
from benchpy.parsers.attribute_options import POST_OPS
from benchpy.parsers.descriptors import format_tensors, parse_tensors
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import COMMON_OPTIONS, Option
from benchpy.parsers.values import DTYPE_OR_UNDEF, MASK
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish
from benchpy.ref.matmul import group_sums
from benchpy.ref.product import product
from benchpy.ref.storage import Array

Shape = tuple[Dims, Dims]  # source, weights
_OLD_DESCRIPTOR = re.compile(r"(?:mb(\d+)_*)?((?:[mnk]\d+_*){3})(n.*)?")
_BIAS_MASK = Option(
    "bia_mask", MASK, "2", "The dimensions that the bias has, as bits.", only_with="bia-dt"
)
_BIAS_OPTIONS = (
    Option(BIA_DT.name, DTYPE_OR_UNDEF, "undef", "Bias type.", aliases=("bia_dt",)),
    _BIAS_MASK,
)


class _Shapes(MatrixProduct):
    def parse(self, text: str) -> Shape:
        src, wei, *dst = parse_tensors(text, 2, 3, "128x768:768x3072")
        if min(len(src), len(wei)) < 2:
            raise InputError("a matrix needs two dimensions, as in 128x768:768x3072")
        if src[-1] != wei[-2]:
            raise InputError(f"the source has K={src[-1]}, but the weights have K={wei[-2]}")
        if dst and dst[0] != result_dims(src, wei):
            raise InputError(f"the product is {format_tensors([result_dims(src, wei)])}")
        return src, wei

    def modernize(self, descriptor: str) -> str:
        """Turns `mb2m10n20k30` into `2x10x30:2x30x20`."""
        if not (match := _OLD_DESCRIPTOR.fullmatch(descriptor)):
            return descriptor
        sizes = dict(re.findall(r"([mnk])(\d+)", match[2]))
        if len(sizes) < 3:
            raise InputError("give m, n and k once each, as in m10n20k30")
        batch = f"{match[1]}x" if (match[1] or "").strip("0") else ""
        return "{0}{m}x{k}:{0}{k}x{n}".format(batch, **sizes) + (match[3] or "")


class Matmul(Driver):
    descriptor_form = "[Bx...]MxK:[Bx...]KxN[_nNAME]"
    example = "--dt=f32,u8:s8:f32 128x768:768x3072"
    shapes = _Shapes()
    log_names = ("matmul",)
    csv_columns = ("sdt", "stag", "wtag", "dtag")
    order_that_benchdnn_prints = (DT, STAG, ENCODING, GROUPED)
    own_options = (
        DT,
        STAG,
        WTAG,
        DTAG,
        ENCODING,
        GROUPED,
        strides_option("SRC", "WEI", "DST"),
        RUNTIME_MASKS,
        *_BIAS_OPTIONS,
    )
    own_older_options = RUNTIME_DIMENSIONS

    @cached_property
    def options(self) -> tuple[Option[Any], ...]:
        """All options, in an order in which the bias varies fastest."""
        outer = (option for option in self.own_options if option not in _BIAS_OPTIONS)
        attributes, older = self.attribute_options, self.older_options
        return (*outer, *attributes, *_BIAS_OPTIONS, *COMMON_OPTIONS, *older)

    def argument_for_output_scale(self, values: OptionValues, scale: Quantization) -> str | None:
        return "wei" if weights_take_output_scale(values, scale) else None

    def canonicalize(self, values: OptionValues) -> None:
        if values[BIA_DT] == "undef":
            values[_BIAS_MASK] = 2

    def check(self, options: Options, shape: Shape) -> None:
        dims = _operand_dims(shape, options[GROUPED])
        if groups := options[GROUPED]:
            _check_groups(options, groups, *shape)
        elif len(shape[0]) != len(shape[1]):
            raise InputError("the weights have one dimension more, which needs --grouped")
        elif any(isinstance(op, Binary) and op.tag == "grouped" for op in options[POST_OPS]):
            raise InputError("a post-op's operand is grouped, which needs --grouped")
        for i, (name, tag) in enumerate(OPERAND_TAGS.items()):
            if options[tag] != "any" or options[STRIDES][i]:
                check_layout(name, len(dims[i]), options[tag], options[STRIDES][i])

    def plan(self, problem: Problem) -> Plan:
        src, wei, dst, *bia = _tensors(problem)
        form = form_of(problem)
        is_dense, src_k, wei_k = type(form) is Dense, (len(src.dims) - 1,), (len(wei.dims) - 2,)
        fills = product_fills(
            Operand("src", src.dtype, src.dims, src_k, src_k, is_scaled_after=is_dense),
            Operand("wei", wei.dtype, wei.dims, wei_k, wei_k, is_scaled_after=is_dense),
            dst.dtype,
            form.terms,
            problem.attributes,
            # Without VNNI the library halves the weights of an s8 source, and rounds them.
            even=src.dtype == wei.dtype == "s8",
            mask_rule=_mask,
        )
        inputs = [src._replace(fill=fills.a), wei._replace(fill=fills.b)]
        inputs += [tensor._replace(fill=fills.bias(tensor.dtype)) for tensor in bia]
        dense, attributes = with_attributes(
            problem.attributes, [*inputs, dst], _mask, scales_terms=fills.scales_terms
        )
        tensors = tuple(part for tensor in dense for part in form.stored(tensor))
        operation = Operation(
            signatures.MATMUL, {}, tensors, attributes, _needs(src.dtype, wei.dtype)
        )
        reductions = operation.by_name.get("precomputed_reductions.src")

        def derive(inputs: Inputs) -> dict[str, Array]:
            sums = {}
            if reductions:
                sums[reductions.name] = group_sums(inputs["src"], reductions.dims)
            return sums | form.derive(inputs)

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            inputs, formula = form.broadcastable(inputs), form.formula(inputs)
            names, bias = ("src", "wei"), inputs.get("bia")
            scales = {
                name: inputs[f"scales.{name}"] for name in names if f"scales.{name}" in inputs
            }
            after = {} if fills.scales_terms else scales
            x = product(formula, inputs, names, form.terms, attributes, bias, after)
            return finish(x, attributes, inputs)

        return Plan(
            operation,
            reference=reference,
            operations=round(2 * prod(dst.dims) * src.dims[-1] * form.density),
            exact=fills.exact,
            splits=_splits(operation, form),
            derive=derive if reductions or not is_dense else None,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        modern = self.shapes.modernize(re.sub("^b", "mb", call.descriptor))
        call.descriptor = ":".join(modern.split(":")[:2])
        values = logged_operands(call, with_strides=True)
        values[RUNTIME_MASKS] = call.auxiliary.get("runtime_dims_masks", "")
        if (bias := call.find("bia")) and (mask := bias.extra_number("_mask")) is not None:
            values[_BIAS_MASK] = str(mask)
        encodings = [t.tag if t.kind == "sparse" else "" for t in call.all("src", "wei", "dst")]
        if "grouped" in encodings:
            raise InputError("of grouped matmuls (the log lacks the groups' sizes)")
        if any(encodings):
            call.assumed.add("sparse tensors have the default sparsity")
            values[ENCODING] = ":".join(encodings)
        return values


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


def _operand_dims(shape: Shape, groups: MatrixGroups | None) -> tuple[Dims, Dims, Dims]:
    """The shapes of src, wei and dst. Where K is grouped, each group has its own result."""
    dst = result_dims(*shape)
    return *shape, (len(groups.sizes), *dst) if groups and groups.axis else dst


def _check_groups(options: Options, groups: MatrixGroups, src: Dims, wei: Dims) -> None:
    sizes = groups.sizes
    if groups.axis:
        if src[1:] != (sum(sizes),) or len(wei) != 2:
            raise InputError(f"these groups need the shape Mx{sum(sizes)}:{sum(sizes)}xN")
        if any(isinstance(op, Binary) and op.tag == "grouped" for op in options[POST_OPS]):
            raise InputError("with groups of K, a post-op's operand cannot be grouped")
    elif src[:-1] != (sum(sizes),) or wei[:-2] != (len(sizes),):
        raise InputError(f"these groups need the shape {sum(sizes)}xK:{len(sizes)}xKxN")
    if options[_BIAS_MASK] != 2 or any(options[RUNTIME_MASKS]):
        raise InputError("--grouped goes with neither --bia_mask nor --runtime_dims_masks")


def _tensors(problem: Problem) -> list[Tensor]:
    """The source, the weights, the destination and any bias."""
    dims = _operand_dims(problem.shape, problem[GROUPED])
    masks = _runtime_masks(len(dims[0]), *problem[RUNTIME_MASKS])
    tensors = []
    for i, (name, tag) in enumerate(OPERAND_TAGS.items()):
        if masks[i] and problem[tag] == "any":
            raise Skipped(f"{name} has runtime dimensions, so it needs a layout (--{tag.name})")
        tensor = Tensor(name, dims[i], problem[DT][i], problem[tag], runtime_mask=masks[i])
        role = Role.OUT if name == "dst" else Role.IN
        tensors.append(tensor._replace(role=role, strides=problem[STRIDES][i]))
    if problem[BIA_DT] != "undef":
        mask, layout = problem[_BIAS_MASK], "abx" if masks[2] else "any"
        bias = Tensor("bia", masked(dims[2], mask), problem[BIA_DT], layout)
        tensors.append(bias._replace(runtime_mask=masks[2] & mask))
    return tensors


def _needs(src: str, wei: str) -> tuple[str, str] | None:
    """The first version that knows these types. Earlier ones call them invalid."""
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
    """The mask of a policy, where channels are the last dimensions. Post-ops keep the usual."""
    if arg not in ("src", "wei", "dst"):
        return None
    return {"per_oc": 1 << rank - 1, "per_ocic": 3 << rank - 2}.get(policy)


def _splits(operation: Operation, form: Dense) -> Splits:
    """Cuts into batches, and then the source into rows and the weights into columns.

    The larger of the two is cut first.
    """
    tensors = operation.by_name
    if isinstance(form, GroupedTerms):
        return ()
    columns = _split(operation, -1, "wei")
    if type(form) is not Dense:
        return () if isinstance(form, Indexed) and form.name == "wei" else columns
    rows, dims = _split(operation, -2, "src"), tensors["dst"].dims
    batches = [
        _split(operation, axis, "src", "wei") for axis in range(-len(dims), -2) if dims[axis] > 1
    ]
    matrices = rows + columns if tensors["src"].nbytes > tensors["wei"].nbytes else columns + rows
    return sum(batches, ()) + matrices


def _split(operation: Operation, axis: int, *operands: str) -> Splits:
    """Cuts along an axis that is counted from the end, since grouped weights have one more."""
    tensors, attributes = operation.by_name, operation.attributes
    entries = *attributes.scales, *attributes.zero_points, *attributes.precomputed_reductions
    of_cut = [entry.groups for entry in entries if entry.arg in (*operands, "dst")]
    granule = lcm(*(groups[axis] for groups in of_cut if len(groups) >= -axis))
    return tuple(
        Split({n: len(tensors[n].dims) + axis for n in split.axes if not is_index(n)}, granule)
        for split in split_along(axis, operation.tensors, *operands, "bia", "dst")
    )
