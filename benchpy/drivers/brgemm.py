"""The batch-reduce GEMM of the ukernel API, which PyTorch's oneDNN has."""

import re
from typing import Any

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import STRIDES, Driver, check_layout, strides_option, tag_option
from benchpy.drivers.common.operands import BIA_DT, DT
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.drivers.common.quantization_data import old_result_fill
from benchpy.drivers.common.splits import split_along
from benchpy.drivers.common.tensor_shapes import TwoMatrices
from benchpy.model.attributes import Attributes, Prelu
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError, Skipped, Unsupported
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.native import signatures
from benchpy.parsers.attribute_options import ATTRIBUTE_OPTIONS, POST_OPS, SCALES, SCRATCHPAD
from benchpy.parsers.options import Option
from benchpy.parsers.values import COUNT, DTYPE_OR_UNDEF, REAL, Choice, Each, Integer, Text
from benchpy.ref.brgemm import brgemm

Shape = tuple[Dims, Dims]
_B_BLOCK = 16  # the default LDB is N, rounded up to this
_SCALE_MASKS = {"src": (0,), "wei": (0, 2), "dst": (0,)}
_SCALE_POLICIES_OF_PRIMITIVES = ("host_scalar", "mx", "dynamic_fp")


class _LeadingDimension(Integer):
    """A leading dimension. An empty text, or 0, is the default."""

    def parse(self, text: str) -> int:
        return COUNT.parse(text) if text else 0

    def format(self, value: int) -> str:
        return str(value or "")


class _KernelAttributes(Text):
    def parse(self, text: str) -> str:
        if text and not re.fullmatch(r"\w+:-?\d+(\+\w+:-?\d+)*", text):
            raise InputError(f"expected {self.usage}, as in use_uker:1")
        return text


_ONLY_DEFAULT_RUNS = "Only its default runs, since the ukernel API has no such setting."
_BIA_DT = Option(
    BIA_DT.name, DTYPE_OR_UNDEF, "undef", f"Bias type. {_ONLY_DEFAULT_RUNS}", aliases=("bia_dt",)
)
_WTAG = tag_option("wtag", "abx", "B before it is packed")
_LD = Option(
    "ld",
    Each(_LeadingDimension(), ("LDA", "LDB", "LDD"), broadcast=False),
    "",
    "Leading dimensions; an empty part is K times --bs, N rounded up to 16, and N.",
)
_ALPHA = Option("alpha", REAL, "1", f"Factor of the product. {_ONLY_DEFAULT_RUNS}")
_BETA = Option("beta", REAL, "0", "0 overwrites C, and 1 adds to it.")
_BS = Option("bs", Integer(1, 2**16), "1", "Batch size: the number of products that are summed.")
_KERNEL_ATTRIBUTES = Option(
    "brgemm-attr", _KernelAttributes("KEY:N[+...]"), "", f"Internal settings. {_ONLY_DEFAULT_RUNS}"
)
_BATCH_KIND = Option(
    "batch-kind",
    Choice("batch kind", ("offs", "addr")),
    "offs",
    f"Whether the batch is given by offsets or by addresses. {_ONLY_DEFAULT_RUNS}",
)
# Scratchpads are always the user's, so either mode means the same.
_NOT_IN_THE_API: tuple[Option[Any], ...] = (
    *(_BIA_DT, _ALPHA, _KERNEL_ATTRIBUTES, _BATCH_KIND),
    *(option for option in ATTRIBUTE_OPTIONS if option not in (SCALES, POST_OPS, SCRATCHPAD)),
)


class Brgemm(Driver):
    descriptor_form = "MxK:KxN[_nNAME]"
    example = "--dt=f32,u8:s8:s32 --bs=16 32x64:64x64"
    shapes = TwoMatrices("brgemm", "32x64:64x64")
    log_names = ()
    csv_columns = ("dt",)  # benchdnn leaves this column empty
    own_options = (
        *(DT, _BIA_DT, _WTAG, strides_option("SRC", "WEI", "DST"), _LD),
        *(_ALPHA, _BETA, _BS, _KERNEL_ATTRIBUTES, _BATCH_KIND),
    )

    def check(self, options: Options, shape: Shape) -> None:
        (_, k), (_, n) = shape
        widths = {"LDA": k * options[_BS], "LDB": n, "LDD": n}
        for (name, width), ld in zip(widths.items(), options[_LD], strict=True):
            if 0 < ld < width:
                raise InputError(f"--ld gives {name} {ld}, but the rows are {width} long")
        src_strides, wei_strides, dst_strides = options[STRIDES]
        if src_strides or dst_strides:
            raise InputError("only B takes strides, as in --strides=:64x1:; the others take --ld")
        check_layout("wei", 2, options[_WTAG], wei_strides, usual_tag="abx")

    def plan(self, problem: Problem) -> Plan:
        _refuse_what_the_api_lacks(problem)
        (m, k), (_, n) = problem.shape
        if 0 in (m, n, k):
            raise Skipped("a ukernel takes no empty matrices")
        terms, (lda, ldb, ldd), dtypes = k * problem[_BS], problem[_LD], problem[DT]
        b_strides, b_is_transposed = _layout_of_b(problem, terms, n)
        src = Tensor("src", (m, terms), dtypes[0], "abx", strides=(lda or terms, 1))
        wei = Tensor("wei", (terms, n), dtypes[1], "abx", strides=b_strides)
        dst = Tensor("dst", (m, n), dtypes[2], "abx", role=Role.OUT, strides=(ldd or n, 1))
        fills = product_fills(
            Operand("src", src.dtype, src.dims, (1,), (1,), is_scaled_after=True),
            Operand("wei", wei.dtype, wei.dims, (0,), (0,), is_scaled_after=True),
            dst.dtype,
            terms,
            problem.attributes,
        )
        acc_dtype = "s32" if is_integer(wei.dtype) else "f32"
        has_d = bool(problem[SCALES] or problem[POST_OPS]) or dst.dtype != acc_dtype
        matrices = [src._replace(fill=fills.a), wei._replace(fill=fills.b), dst]
        old_c = None
        if problem[_BETA] and has_d:
            old_c = "acc"
            matrices.append(Tensor("acc", dst.dims, acc_dtype, "abx", fills.bias(acc_dtype)))
        elif problem[_BETA]:
            old_c = "dst"
            matrices[2] = dst._replace(role=Role.IN_OUT, fill=old_result_fill(dst.dims, acc_dtype))
        tensors, attributes = _with_attributes(problem.attributes, matrices)
        arguments = {
            "batch": problem[_BS],
            "ldb": ldb or -(-n // _B_BLOCK) * _B_BLOCK,
            "b_has_own_layout": b_is_transposed or bool(problem[STRIDES][1]),
            "b_is_transposed": b_is_transposed,
            "acc_dtype": acc_dtype,
            "adds_to_c": bool(old_c),
            "has_d": has_d,
        }
        columns = split_along(1, tensors, "wei", "acc", "dst")
        return Plan(
            Operation(signatures.BRGEMM, arguments, tensors, attributes),
            reference=lambda inputs: brgemm(inputs, attributes, old_c),
            operations=2 * m * n * terms,
            exact=fills.exact,
            splits=columns + split_along(0, tensors, "src", "acc", "dst"),
        )


def _refuse_what_the_api_lacks(problem: Problem) -> None:
    for option in _NOT_IN_THE_API:
        if word := option.word(problem[option]):
            raise Unsupported(f"the ukernel API has no setting for {word}")
    if problem[_BETA] not in (0, 1):
        raise Unsupported("the ukernel API overwrites C or adds to it, so --beta is 0 or 1")
    if any(isinstance(op, Prelu) for op in problem[POST_OPS]):
        raise Unsupported("the ukernel API has no prelu post-op")
    for dtype in problem[DT]:
        if DTYPES[dtype].bits not in (8, 16, 32) or dtype == "e8m0":
            raise Unsupported(f"the ukernel API has no {dtype} matrices")


def _layout_of_b(problem: Problem, rows: int, columns: int) -> tuple[Dims, bool]:
    """B's strides as the user holds it, and whether it is transposed."""
    tag, strides = letter_tag(problem[_WTAG], 2), problem[STRIDES][1]
    if not strides and (tag == "ab" or tag in SPECIAL_TAGS):
        return (columns, 1), False
    if tag == "ba":
        return (1, rows), True
    if strides and strides[1] == 1 and strides[0] >= columns:
        return strides, False
    if strides and strides[0] == 1 and strides[1] >= rows:
        return strides, True
    raise Unsupported("the ukernel API takes B in whole rows or in whole columns")


def _with_attributes(
    given: Attributes, matrices: list[Tensor]
) -> tuple[tuple[Tensor, ...], Attributes]:
    tensors, attributes = with_attributes(given, matrices)
    for scale in attributes.scales:
        is_plain = (
            scale.dtype == "f32"
            and not scale.groups
            and scale.policy not in _SCALE_POLICIES_OF_PRIMITIVES
        )
        if not is_plain or scale.mask not in _SCALE_MASKS.get(scale.arg, ()):
            raise Unsupported(
                "the ukernel API takes f32 scales: one each for A and D, and one or N for B"
            )
    # No primitive descriptor is there to choose the layout of a post-op's operand.
    tensors = tuple(t._replace(tag="abx") if t.tag in SPECIAL_TAGS else t for t in tensors)
    return tensors, attributes
