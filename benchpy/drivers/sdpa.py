"""Scaled dot-product attention, as a graph."""

from collections.abc import Iterator
from math import inf, sqrt
from typing import Any, NamedTuple

from benchpy.drivers.common.base import DIR, Driver, direction_option, tag_option
from benchpy.drivers.common.graph.building import GraphBuilder, strides_of_tag
from benchpy.drivers.common.graph.planning import FUSION, plan_of_graph
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError
from benchpy.model.graph.structure import BOOLEAN, Graph, GraphTensor, in_order
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.attribute_options import DROPOUT, FPMATH
from benchpy.parsers.descriptors import format_tensors, parse_tensors
from benchpy.parsers.graph_options import FLOAT_TYPE
from benchpy.parsers.options import Option
from benchpy.parsers.shape_family import ShapeFamily, smaller_sizes
from benchpy.parsers.values import Choice, Each, to_f32

_DT = Option("dt", Each(FLOAT_TYPE, ("Q", "K", "V", "DST")), "f32", "Data types.")
_TAGS = {
    "query": tag_option("qtag", "abx", "the queries"),
    "key": tag_option("ktag", "abx", "the keys; abdc is that of a KV cache"),
    "value": tag_option("vtag", "abx", "the values"),
    "dst": tag_option("dtag", "abx", "the result"),
}
_MASKS = ("none", "buffer", "buffer_1d", "buffer_2d", "causal_top_left", "causal_bottom_right")
_MASK = Option(
    "mask",
    Choice("mask", _MASKS),
    "none",
    "buffer has a value for every score, buffer_2d one matrix for all heads, and buffer_1d one "
    "row for all queries. The causal masks need no tensor.",
)
_MASK_DT = Option("mdt", FLOAT_TYPE, "f32", "Data type of a mask's tensor.")
_SCALE = Option(
    "scale",
    Choice("scale", ("library", "mul", "div")),
    "library",
    "Multiply the scores by 1/sqrt(D), or with div divide them by sqrt(D).",
)


class Attention(NamedTuple):
    batch: int
    kv_heads: int
    group: int  # the query heads for each KV head
    queries: int
    keys: int
    head_size: int
    value_size: int

    def dims(self, name: str) -> Dims:
        """The dimensions of a tensor, as a descriptor has them."""
        heads = self.kv_heads * self.group
        return {
            "query": (self.batch, heads, self.queries, self.head_size),
            "key": (self.batch, self.kv_heads, self.head_size, self.keys),
            "value": (self.batch, self.kv_heads, self.keys, self.value_size),
            "dst": (self.batch, heads, self.queries, self.value_size),
            "stats": (self.batch, heads, self.queries, 1),
            "buffer": (self.batch, heads, self.queries, self.keys),
            "buffer_1d": (1, 1, 1, self.keys),
            "buffer_2d": (1, 1, self.queries, self.keys),
        }[name]


class _Shapes(ShapeFamily[Attention]):
    def parse(self, text: str) -> Attention:
        query, key, value = parse_tensors(text, 3, 3, "1x12x128x64:1x12x64x128:1x12x128x64")
        if {len(query), len(key), len(value)} != {4} or 0 in (*query, *key, *value):
            raise InputError("Q is BxHxSxD, K is BxHxDxS and V is BxHxSxD, with no size of 0")
        if query[1] % key[1]:
            raise InputError(f"{query[1]} query heads are no multiple of {key[1]} KV heads")
        batch, heads, queries, head_size = query
        shape = Attention(batch, key[1], heads // key[1], queries, key[3], head_size, value[3])
        for letter, name, dims in (("K", "key", key), ("V", "value", value)):
            if dims != shape.dims(name):
                raise InputError(f"{letter} must be {format_tensors([shape.dims(name)])} here")
        return shape

    def format(self, shape: Attention) -> str:
        return format_tensors(map(shape.dims, ("query", "key", "value")))

    def columns(self, shape: Attention) -> dict[str, Any]:
        columns = shape._asdict()
        return {"heads": shape.kv_heads * columns.pop("group"), **columns}

    def rank(self, shape: Attention) -> int:
        return 4

    def sizes(self, shape: Attention) -> list[int]:
        return list(shape)

    def draw(self, rng: EdgeRandom, example: Attention, values: OptionValues) -> str:
        group = 1 if rng.chance(0.5) else rng.small()
        head_size = rng.size()
        queries = 1 if rng.chance(0.2) else rng.size()
        keys = queries if rng.chance(0.3) else rng.size()
        value_size = head_size if rng.chance(0.8) else rng.size()
        shape = Attention(rng.small(), rng.small(), group, queries, keys, head_size, value_size)
        return self.format(shape)

    def simpler(self, shape: Attention) -> Iterator[str]:
        together = ("queries", "keys"), ("head_size", "value_size")
        for fields in (*together, *((field,) for field in shape._fields)):
            for size in smaller_sizes(min(getattr(shape, field) for field in fields)):
                yield self.format(shape._replace(**dict.fromkeys(fields, size)))


class Sdpa(Driver):
    descriptor_form = (
        "BxHxSxD:BxHxDxS:BxHxSxD[_nNAME], for Q, K and V; K and V may have fewer heads"
    )
    example = "--mask=causal_top_left 1x8x128x64:1x2x64x128:1x2x128x64"
    shapes = _Shapes()
    is_in_benchdnn = False
    log_names = ()
    csv_columns = ("sdt", "stag", "dtag")
    attribute_options = (FPMATH, DROPOUT)
    own_options = (
        direction_option("FWD_I", "FWD_D", "BWD_D"),
        _DT,
        *_TAGS.values(),
        _MASK,
        _MASK_DT,
        _SCALE,
        FUSION,
    )

    def check(self, options: Options, shape: Attention) -> None:
        for name, option in _TAGS.items():
            strides_of_tag(f"--{option.name}", shape.dims(name), options[option])

    def plan(self, problem: Problem) -> Plan:
        return plan_of_graph(problem, _AttentionBuilder(problem).graph())


class _AttentionBuilder(GraphBuilder):
    """Builds the patterns that oneDNN's guide gives for SDPA and GQA."""

    def __init__(self, problem: Problem):
        super().__init__()
        self.problem, self.shape = problem, problem.shape
        self.types = dict(zip(_TAGS, problem[_DT], strict=True))
        self.query, self.key, self.value = map(self.operand, ("query", "key", "value"))
        root = sqrt(self.shape.head_size)
        self.scaling = "Divide" if problem[_SCALE] == "div" else "Multiply"
        factor = root if self.scaling == "Divide" else 1 / root
        self.scale = self.scalar("scale", "f32", to_f32(factor))

        self.dropout: list[int] = []
        if asked := problem.attributes.dropout:
            self.dropout = [
                self.scalar("dropout_seed", "s64", asked.seed),
                self.scalar("dropout_offset", "s64", asked.offset),
                self.scalar("dropout_probability", "f32", asked.probability),
            ]

    def operand(
        self, name: str, like: str = "", dtype: str = "", is_transposed: bool = False
    ) -> int:
        """A tensor with the shape and the layout of `like`. Grouped heads get an axis more."""
        like, shape = like or name, self.shape
        dims = shape.dims(like)
        strides = strides_of_tag(name, dims, self.problem[_TAGS[like]] if like in _TAGS else "abx")
        if is_transposed:
            dims, strides = (in_order(each, (0, 1, 3, 2)) for each in (dims, strides))
        if shape.group > 1:
            inner = shape.group if dims[1] > shape.kv_heads else 1
            dims = (dims[0], dims[1] // inner, inner, *dims[2:])
            strides = (strides[0], strides[1] * inner, *strides[1:])
        return self.tensor(GraphTensor(dtype or self.types[like], dims, strides, name=name))

    def graph(self) -> Graph:
        product = self.op("MatMul", self.query, self.key)
        scores = self._masked(self.op(self.scaling, product, self.scale))
        if self.problem[DIR] == "BWD_D":
            self._add_backward(scores)
        else:
            outputs = [self.tensor(GraphTensor("f32" if self.dropout else self.types["value"]))]
            if self.problem[DIR] == "FWD_D":
                outputs.append(self.operand("stats", dtype="f32"))
            # A mask may hide all keys from a query, whose result is then 0.
            mode = "none" if self.problem[_MASK] == "none" else "inf_as_zero"
            self.op_into(outputs, "SoftMax", scores, axis=-1, mode=mode)
            weights = self.as_type(self._dropped_out(outputs[0]), self.types["value"])
            self.op_into([self.operand("dst")], "MatMul", weights, self.value)
        return self.finished(self.problem[FPMATH])

    def _masked(self, scores: int) -> int:
        mask = self.problem[_MASK]
        if mask == "none":
            return scores
        if mask.startswith("buffer"):
            return self.op("Add", scores, self.operand("mask", mask, self.problem[_MASK_DT]))
        row = self.op("GenIndex", scores, dtype="s32", axis=-2)
        column = self.op("GenIndex", scores, dtype="s32", axis=-1)
        if mask == "causal_bottom_right":
            keys = self.scalar("keys", "s32", self.shape.keys)
            queries = self.scalar("queries", "s32", self.shape.queries)
            row = self.op("Subtract", self.op("Add", row, keys, dtype="s32"), queries, dtype="s32")
        is_shown = self.op("GreaterEqual", row, column, dtype=BOOLEAN)
        return self.op("Select", is_shown, scores, self.scalar("hidden", "f32", -inf))

    def _dropped_out(self, x: int) -> int:
        return self.op("Dropout", x, *self.dropout) if self.dropout else x

    def _add_backward(self, scores: int) -> None:
        dst, diff_dst = self.operand("dst"), self.operand("diff_dst", "dst")
        probabilities = self.op(
            "Exp", self.op("Subtract", scores, self.operand("stats", dtype="f32"))
        )
        narrow = self.as_type(self._dropped_out(probabilities), self.types["value"])
        self._add_gradient("value", narrow, diff_dst)
        diff_probabilities = self._dropped_out(
            self.op("MatMul", diff_dst, self.value, transpose_b=True)
        )
        last = 3 if self.shape.group == 1 else 4
        mean = self.op(
            "ReduceSum", self.op("Multiply", dst, diff_dst), axes=(last,), keep_dims=True
        )
        diff_scores = self.op(
            "Multiply", probabilities, self.op("Subtract", diff_probabilities, mean)
        )
        diff_product = self.as_type(
            self.op(self.scaling, diff_scores, self.scale), self.types["query"]
        )
        diff_query = self.operand("diff_query", "query")
        self.op_into([diff_query], "MatMul", diff_product, self.key, transpose_b=True)
        self._add_gradient("key", diff_product, self.query)

    def _add_gradient(self, name: str, left: int, right: int) -> None:
        """Adds the gradient of the keys or values, summed over the query heads that share them."""
        gradient = self.operand(f"diff_{name}", name, is_transposed=name == "key")
        if self.shape.group == 1:
            self.op_into([gradient], "MatMul", left, right, transpose_a=True)
            return
        by_head = self.op("MatMul", left, right, dtype=self.types[name], transpose_a=True)
        self.op_into([gradient], "ReduceSum", by_head, axes=(2,), keep_dims=True)
