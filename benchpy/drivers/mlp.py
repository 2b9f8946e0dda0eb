"""A gated MLP, as a graph: down(activation(gate(x)) * up(x))."""

from benchpy.drivers.common.base import Driver, tag_option
from benchpy.drivers.common.graph.building import GraphBuilder, strides_of_tag
from benchpy.drivers.common.graph.planning import FUSION, plan_of_graph
from benchpy.drivers.common.tensor_shapes import MatrixProduct
from benchpy.model.attributes import FpMath
from benchpy.model.dtypes import is_integer
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError, Skipped
from benchpy.model.graph.structure import Graph, GraphTensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.attribute_options import FPMATH
from benchpy.parsers.descriptors import parse_tensors
from benchpy.parsers.graph_options import FLOAT_TYPE
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, COUNT, Choice, Each

Shape = tuple[Dims, Dims]
_TYPE = Choice("data type", (*FLOAT_TYPE.names, "s8", "u8", "s4", "u4"))
_DT = Option("dt", Each(_TYPE, ("SRC", "WEI", "DST")), "f32", "Data types. WEI may be an integer.")
_STAG = tag_option("stag", "abx", "the source")
_WTAG = tag_option("wtag", "abx", "the three weights; ba is that of PyTorch")
_DTAG = tag_option("dtag", "abx", "the result")
_ACTIVATION = Option(
    "activation",
    Choice("activation", ("swish", "gelu_erf", "gelu_tanh", "relu"), {"silu": "swish"}),
    "swish",
    "The gate's function.",
)
_GROUP = Option(
    "group", COUNT, "128", "The terms of a sum that share a scale of integer weights; 0 is all."
)
_ZERO_POINTS = Option(
    "zero-points", BOOLEAN, "false", "Give signed weights zero points; unsigned ones have them."
)


class _Shapes(MatrixProduct):
    def parse(self, text: str) -> Shape:
        source, weights = parse_tensors(text, 2, 2, "1x4096:4096x14336")
        if (len(source), len(weights)) != (2, 2) or 0 in (*source, *weights):
            raise InputError("give the source and the gate's weights, as in 1x4096:4096x14336")
        if source[1] != weights[0]:
            raise InputError(f"the source has K={source[1]}, but the weights have K={weights[0]}")
        return source, weights

    def draw(self, rng: EdgeRandom, example: Shape, values: OptionValues) -> str:
        tokens = 1 if rng.chance(0.2) else rng.size()
        width, hidden = rng.size(), rng.size()
        if is_integer(values[_DT][1]) and (group := values[_GROUP]):
            width, hidden = group * rng.small(), group * rng.small()
        return self.format(((tokens, width), (width, hidden)))


class Mlp(Driver):
    descriptor_form = "MxK:KxN[_nNAME], for M tokens, a model of width K and a hidden layer of N"
    example = "--dt=f32,f32:u4:f32 8x256:256x1024"
    shapes = _Shapes()
    is_in_benchdnn = False
    log_names = ()
    csv_columns = ("sdt", "stag", "wtag", "dtag")
    attribute_options = (FPMATH,)
    own_options = (_DT, _STAG, _WTAG, _DTAG, _ACTIVATION, _GROUP, _ZERO_POINTS, FUSION)

    def canonicalize(self, values: OptionValues) -> None:
        source, weights, result = values[_DT]
        if is_integer(source) or is_integer(result):
            raise InputError("only the weights can be integers, as in --dt=bf16:u4:bf16")
        if not is_integer(weights):
            values[_GROUP] = _GROUP.defaults[0]
        if not weights.startswith("s"):
            values[_ZERO_POINTS] = False

    def check(self, options: Options, shape: Shape) -> None:
        for option in (_STAG, _WTAG, _DTAG):
            strides_of_tag(f"--{option.name}", shape[0], options[option])
        group = options[_GROUP]
        if is_integer(options[_DT][1]) and group and any(size % group for size in shape[1]):
            raise InputError(f"--group={group} must divide both K and N")

    def plan(self, problem: Problem) -> Plan:
        if problem[_DT][1].endswith("4") and any(size % 2 for size in problem.shape[1]):
            raise Skipped("rows of 4-bit weights must be whole bytes, so K and N must be even")
        return plan_of_graph(problem, _MlpBuilder(problem).graph())


class _MlpBuilder(GraphBuilder):
    """Builds the pattern that oneDNN's guide gives for a gated MLP."""

    def __init__(self, problem: Problem):
        super().__init__()
        self.problem = problem
        self.source_type, self.weights_type, self.result_type = problem[_DT]

    def operand(self, name: str, dtype: str, dims: Dims, tag: str, role: str = "variable") -> int:
        return self.tensor(
            GraphTensor(dtype, dims, strides_of_tag(name, dims, tag), property=role, name=name)
        )

    def graph(self) -> Graph:
        problem, (tokens, widening) = self.problem, self.problem.shape
        source = self.operand("src", self.source_type, tokens, problem[_STAG])
        gate = self._activated(self.op("MatMul", source, self._weights("gate", widening)))
        hidden = self.op("Multiply", gate, self.op("MatMul", source, self._weights("up", widening)))
        hidden = self.as_type(hidden, self.source_type)
        down = self._weights("down", widening[::-1])
        result = self.operand("dst", self.result_type, tokens, problem[_DTAG])
        self.op_into([result], "MatMul", hidden, down)
        fpmath = problem[FPMATH]
        if is_integer(self.weights_type):  # this is how oneDNN is told to decompress them
            is_narrow = fpmath.mode == "strict" and self.source_type != "f32"
            fpmath = FpMath(
                self.source_type if is_narrow else fpmath.mode, applies_to_integers=True
            )
        return self.finished(fpmath)

    def _activated(self, x: int) -> int:
        activation = self.problem[_ACTIVATION]
        if activation == "swish":
            return self.op("Multiply", x, self.op("Sigmoid", x))
        return self.op("ReLU", x) if activation == "relu" else self.op("GELU", x, mode=activation)

    def _weights(self, name: str, dims: Dims) -> int:
        problem, dtype = self.problem, self.weights_type
        operands = [self.operand(f"wei_{name}", dtype, dims, problem[_WTAG], "constant")]
        if not is_integer(dtype):
            return operands[0]
        group = problem[_GROUP] or dims[0]
        counts = dims[0] // group, dims[1]
        operands.append(self.operand(f"scales.wei_{name}", self.source_type, counts, "abx"))
        if dtype.startswith("u") or problem[_ZERO_POINTS]:
            operands.append(self.operand(f"zero_points.wei_{name}", f"{dtype[0]}8", counts, "abx"))
        attributes = {"qtype": "per_group", "group_shape": (group, 1)}
        return self.op("DynamicDequantize", *operands, dtype=self.source_type, **attributes)
