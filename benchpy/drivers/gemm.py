"""The BLAS-like functions, such as dnnl_sgemm, plain or with packed operands."""

from typing import Any

from benchpy.drivers.common.base import Driver, LoggedOptions
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.drivers.common.quantization_data import old_result_fill
from benchpy.drivers.common.tensor_shapes import TwoMatrices
from benchpy.model.attributes import Attributes, Quantization
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError, Skipped
from benchpy.model.fills import OneOf
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Plan, Split
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.attributes import logged_attributes
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, COUNT, REAL, Choice, Each, Integer
from benchpy.ref.gemm import gemm

Shape = tuple[Dims, Dims]
_TYPES = Choice(
    "set of types",
    ("f32", "bf16:bf16:f32", "u8:s8:s32", "s8:s8:s32"),
    {"f32:f32:f32": "f32", "bf16": "bf16:bf16:f32"},
)
_OFFSETS = OneOf((-9, -4, 3, 7, 20))
_PACKED = {"none": (), "a": ("src",), "b": ("wei",), "ab": ("src", "wei")}


_DT = Option("dt", _TYPES, "f32", "Data types of A, B and C, which choose the function.")
_TRANSA = Option("transa", BOOLEAN, "false", "A is stored transposed.")
_TRANSB = Option("transb", BOOLEAN, "false", "B is stored transposed.")
_LD = Option("ld", Each(COUNT, ("A", "B", "C")), "0", "Leading dimensions; 0 is the least.")
_ALPHA = Option("alpha", REAL, "1", "Factor of the product.")
_BETA = Option("beta", REAL, "0", "Factor of the old C.")
_AO = Option("ao", Integer(-128, 255), "0", "Offset subtracted from an integer A.")
_BO = Option("bo", Integer(-128, 127), "0", "Offset subtracted from an integer B.")
_OFFSETC = Option(
    "offsetc",
    Choice("offset kind", ("fixed", "column", "row")),
    "fixed",
    "What is added to an integer C: one value, a column of M or a row of N.",
)
_PACK = Option("pack", Choice("operand", _PACKED), "none", "Operands to pack ahead of time.")


class Gemm(Driver):
    descriptor_form = "MxK:KxN[_nNAME]"
    example = "--dt=f32,u8:s8:s32 --pack=none,b 128x768:768x3072"
    attribute_options = ()
    shapes = TwoMatrices("gemm", "128x768:768x3072")
    is_in_benchdnn = False
    log_names = ("gemm_api",)
    csv_columns = ("sdt",)
    own_options = (_DT, _TRANSA, _TRANSB, _LD, _ALPHA, _BETA, _AO, _BO, _OFFSETC, _PACK)

    def check(self, options: Options, shape: Shape) -> None:
        widths = _widths(options[_TRANSA], options[_TRANSB], shape)
        for matrix, ld, width in zip("ABC", options[_LD], widths, strict=True):
            if 0 < ld < width:
                raise InputError(f"--ld gives {matrix} {ld}, but its stored rows are {width} long")

    def plan(self, problem: Problem) -> Plan:
        (m, k), (_, n) = problem.shape
        arguments, (a, b, c) = _arguments(problem), _matrices(problem)
        offsets = tuple(
            Quantization(name, "common", "s32", arguments[f"{name}_offset"])
            for name in ("src", "wei")
        )
        fills = product_fills(
            Operand("src", a.dtype, a.dims, (1,), (1,)),
            Operand("wei", b.dtype, b.dims, (0,), (0,)),
            c.dtype,
            k,
            Attributes(zero_points=offsets),
            even=is_integer(b.dtype) and arguments["alpha"] % 1 != 0,  # keeps halves whole
        )
        if arguments["beta"]:
            c = c._replace(role=Role.IN_OUT, fill=old_result_fill(c.dims, c.dtype))
        tensors = [a._replace(fill=fills.a), b._replace(fill=fills.b), c]
        if is_integer(c.dtype):
            dims = {"fixed": (1, 1), "column": (m, 1), "row": (1, n)}[arguments["offset_kind"]]
            tensors.append(Tensor("offset", dims, "s32", "abx", _OFFSETS, is_data=False))
        return Plan(
            Operation(signatures.GEMM, arguments, tuple(tensors)),
            reference=lambda inputs: {"dst": gemm(inputs, arguments)},
            operations=2 * m * n * k,
            exact=fills.exact,
            splits=(
                Split(dict.fromkeys(("wei", "dst", "offset"), 1)),
                Split(dict.fromkeys(("src", "dst", "offset"), 0)),
            ),
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        a, b, c = call.one("src"), call.one("wei"), call.one("dst")
        given = logged_attributes(call.record.attributes)
        if c.dtype == "s32":
            call.assumed.add("an integer gemm has no offsets for A and B, and one for all of C")
        return {
            _DT: types_of(a, b, c),
            _TRANSA: str(a.tag == "ba"),
            _TRANSB: str(b.tag == "ba"),
            _LD: ":".join(given.get(name, "0") for name in ("lda", "ldb", "ldc")),
            _ALPHA: given.get("scales", given.get("oscale", "")).rpartition(":")[2],
            _BETA: given.get("post-ops", "").rpartition(":")[2],
        }


def _widths(transa: bool, transb: bool, shape: Shape) -> Dims:
    """The lengths of the stored rows of A, B and C."""
    (m, k), (_, n) = shape
    return (m if transa else k), (k if transb else n), n


def _matrices(problem: Problem) -> list[Tensor]:
    a, b = problem.shape
    dtypes = ("f32",) * 3 if problem[_DT] == "f32" else problem[_DT].split(":")
    transposed = problem[_TRANSA], problem[_TRANSB], False
    widths = _widths(*transposed[:2], problem.shape)
    matrices = []
    for i, (name, dims) in enumerate((("src", a), ("wei", b), ("dst", (a[0], b[1])))):
        ld = problem[_LD][i] or max(1, widths[i])
        role = Role.OUT if name == "dst" else Role.IN
        strides = (1, ld) if transposed[i] else (ld, 1)
        matrices.append(Tensor(name, dims, dtypes[i], role=role, strides=strides))
    return matrices


def _arguments(problem: Problem) -> dict[str, Any]:
    has_offsets, source = problem[_AO] or problem[_BO], problem[_DT].partition(":")[0]
    if not is_integer(source) and (has_offsets or problem[_OFFSETC] != "fixed"):
        raise Skipped("only the integer functions take offsets")
    if not DTYPES[source].lowest <= problem[_AO] <= DTYPES[source].highest:
        raise Skipped(f"{source} cannot hold A's offset")
    if problem[_PACK] != "none" and (has_offsets or problem[_ALPHA] != 1):
        raise Skipped("the packed functions fix alpha at 1 and the offsets of A and B at 0")
    return {
        "trans_src": problem[_TRANSA],
        "trans_wei": problem[_TRANSB],
        "alpha": problem[_ALPHA],
        "beta": problem[_BETA],
        "src_offset": problem[_AO],
        "wei_offset": problem[_BO],
        "offset_kind": problem[_OFFSETC],
        "packed": _PACKED[problem[_PACK]],
    }
