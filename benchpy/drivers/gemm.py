"""The BLAS-like functions, such as dnnl_sgemm, plain or with packed operands."""

from typing import Any

from benchpy.drivers.common.attributes import SMALL_INTEGERS
from benchpy.drivers.common.base import Driver
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.model.attributes import Attributes, Quantization
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError, Skipped
from benchpy.model.fills import OneOf
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Plan, Split
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import format_tensors, parse_tensors
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, COUNT, Choice, Each, Integer, Real
from benchpy.ref.gemm import gemm

Shape = tuple[Dims, Dims]
_TYPES = Choice(
    "set of types",
    ("f32", "bf16:bf16:f32", "u8:s8:s32", "s8:s8:s32"),
    {"f32:f32:f32": "f32", "bf16": "bf16:bf16:f32"},
)
_FACTOR = Real(-DTYPES["f32"].highest, DTYPES["f32"].highest)
_OFFSETS = OneOf((-9, -4, 3, 7, 20))
_PACKED = {"none": (), "a": ("src",), "b": ("wei",), "ab": ("src", "wei")}


class Gemm(Driver):
    name = "gemm"
    descriptor_form = "MxK:KxN[_nNAME]"
    example = "--dt=f32,u8:s8:s32 --pack=none,b 128x768:768x3072"
    attribute_options = ()
    own_options = (
        Option("dt", _TYPES, "f32", "Data types of A, B and C, which choose the function."),
        Option("transa", BOOLEAN, "false", "A is stored transposed."),
        Option("transb", BOOLEAN, "false", "B is stored transposed."),
        Option("ld", Each(COUNT, ("A", "B", "C")), "0", "Leading dimensions; 0 is the least."),
        Option("alpha", _FACTOR, "1", "Factor of the product."),
        Option("beta", _FACTOR, "0", "Factor of the old C."),
        Option("ao", Integer(-128, 255), "0", "Offset subtracted from an integer A."),
        Option("bo", Integer(-128, 127), "0", "Offset subtracted from an integer B."),
        Option(
            "offsetc",
            Choice("offset kind", ("fixed", "column", "row")),
            "fixed",
            "What is added to an integer C: one value, a column of M or a row of N.",
        ),
        Option("pack", Choice("operand", _PACKED), "none", "Operands to pack ahead of time."),
    )

    def parse_shape(self, text: str) -> Shape:
        a, b = parse_tensors(text, 2, 2, "128x768:768x3072")
        if (len(a), len(b)) != (2, 2):
            raise InputError("gemm multiplies two matrices, as in 128x768:768x3072")
        if a[1] != b[0]:
            raise InputError(f"A has K={a[1]}, but B has K={b[0]}")
        return a, b

    def format_shape(self, shape: Shape) -> str:
        return format_tensors(shape)

    def check(self, options: Options, shape: Shape) -> None:
        widths = _widths(options.values["transa"], options.values["transb"], shape)
        for matrix, ld, width in zip("ABC", options.values["ld"], widths, strict=True):
            if 0 < ld < width:
                raise InputError(f"--ld gives {matrix} {ld}, but its stored rows are {width} long")

    def plan(self, problem: Problem) -> Plan:
        (m, k), (_, n) = problem.shape
        given, (a, b, c) = _arguments(problem), _matrices(problem)
        offsets = tuple(
            Quantization(name, "common", "s32", given[f"{name}_offset"]) for name in ("src", "wei")
        )
        fills = product_fills(
            Operand("src", a.dtype, a.dims, (1,)),
            Operand("wei", b.dtype, b.dims, (0,)),
            c.dtype,
            k,
            Attributes(zero_points=offsets),
            even=is_integer(b.dtype) and given["alpha"] % 1 != 0,  # keeps halves whole
        )
        c = c._replace(role=Role.IN_OUT, fill=SMALL_INTEGERS) if given["beta"] else c
        tensors = [a._replace(fill=fills.a), b._replace(fill=fills.b), c]
        if is_integer(c.dtype):
            dims = {"fixed": (1, 1), "column": (m, 1), "row": (1, n)}[given["offset_kind"]]
            tensors.append(Tensor("offset", dims, "s32", "abx", _OFFSETS, is_data=False))
        return Plan(
            Operation("gemm", given, tuple(tensors)),
            lambda inputs: {"dst": gemm(inputs, given)},
            2 * m * n * k,
            fills.exact,
            Split(dict.fromkeys(("wei", "dst", "offset"), 1)),
        )


def _widths(transa: bool, transb: bool, shape: Shape) -> Dims:
    """The lengths of the stored rows of A, B and C."""
    (m, k), (_, n) = shape
    return m if transa else k, k if transb else n, n


def _matrices(problem: Problem) -> list[Tensor]:
    a, b = problem.shape
    dtypes = ("f32",) * 3 if problem["dt"] == "f32" else problem["dt"].split(":")
    transposed = problem["transa"], problem["transb"], False
    widths = _widths(*transposed[:2], problem.shape)
    matrices = []
    for i, (name, dims) in enumerate((("src", a), ("wei", b), ("dst", (a[0], b[1])))):
        ld = problem["ld"][i] or max(1, widths[i])
        role = Role.OUT if name == "dst" else Role.IN
        strides = (1, ld) if transposed[i] else (ld, 1)
        matrices.append(Tensor(name, dims, dtypes[i], role=role, strides=strides))
    return matrices


def _arguments(problem: Problem) -> dict[str, Any]:
    has_offsets, source = problem["ao"] or problem["bo"], problem["dt"].partition(":")[0]
    if not is_integer(source) and (has_offsets or problem["offsetc"] != "fixed"):
        raise Skipped("only the integer functions take offsets")
    if not DTYPES[source].lowest <= problem["ao"] <= DTYPES[source].highest:
        raise Skipped(f"{source} cannot hold A's offset")
    if problem["pack"] != "none" and (has_offsets or problem["alpha"] != 1):
        raise Skipped("the packed functions fix alpha at 1 and the offsets of A and B at 0")
    return {
        "trans_src": problem["transa"],
        "trans_wei": problem["transb"],
        "alpha": problem["alpha"],
        "beta": problem["beta"],
        "src_offset": problem["ao"],
        "wei_offset": problem["bo"],
        "offset_kind": problem["offsetc"],
        "packed": _PACKED[problem["pack"]],
    }


DRIVER = Gemm()
