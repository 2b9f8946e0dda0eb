"""Recurrent networks: vanilla, LSTM, GRU and AUGRU cells."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, ClassVar

from benchpy.drivers.common import rnn_data
from benchpy.drivers.common.base import (
    MB,
    Driver,
    LoggedOptions,
    check_layout,
    forward_kind,
)
from benchpy.drivers.common.field_shapes import (
    Fields,
    NamedFields,
)
from benchpy.drivers.common.rnn_options import (
    ACTIVATION,
    ALG,
    CELLS,
    CFG,
    CONFIGURATIONS,
    DIRECTION,
    DIRECTIONS,
    FLAGS,
    PROP,
    SCALING,
    SCALING_PROJ,
    SKIP_NONLINEAR,
    TAGS,
    TRIVIAL_STRIDES,
    WITH_PEEPHOLE,
    WITH_PROJECTION,
)
from benchpy.drivers.common.rnn_tensors import (
    MATRICES,
    RnnShape,
    backward_tensors,
    forward_tensors,
)
from benchpy.model.errors import InputError, Skipped
from benchpy.model.operation import Operation
from benchpy.model.plan import Plan, Split
from benchpy.model.problem import Options, Problem
from benchpy.model.rnn import RnnQuantization
from benchpy.parsers.attribute_options import DETERMINISTIC, FPMATH, SCRATCHPAD
from benchpy.parsers.descriptors import parse_fields, require
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.log.tensors import LoggedTensor
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.values import COUNT
from benchpy.ref.rnn import BATCH_AXES, Network, rows_at_a_time
from benchpy.ref.rnn_arithmetic import Arithmetic

_KEYS = ("l", "t", "mb", "sic", "slc", "dhc", "dic")  # in the order of `RnnShape`


class _Shapes(NamedFields[RnnShape]):
    channels = ("sic", "slc", "dhc", "dic")
    spatial_prefixes = ""
    parameters: ClassVar[Mapping[str, None]] = dict.fromkeys("lt")

    def parse(self, text: str) -> RnnShape:
        fields = {"l": 1, "t": 1, "mb": 2} | parse_fields(text, _KEYS)
        layers, steps, sic = require(fields, "l", "t", "sic")
        slc, dhc = fields.get("slc") or sic, fields.get("dhc") or sic
        return RnnShape(layers, steps, fields["mb"], sic, slc, dhc, fields.get("dic") or dhc)

    def format(self, shape: RnnShape) -> str:
        return "".join(f"{key}{size}" for key, size in zip(_KEYS, shape, strict=True))

    def override(self, shape: RnnShape, field: str, value: int) -> RnnShape:
        return shape._replace(**{RnnShape._fields[_KEYS.index(field)]: value})

    def fields(self, shape: RnnShape) -> Fields:
        return dict(zip(_KEYS, shape, strict=True))


class Rnn(Driver):
    descriptor_form = "[lN][tN][mbN]sicN[slcN][dhcN][dicN][nNAME]"
    example = "--alg=VANILLA_LSTM --prop=FWD_I,BWD_DW l2t10mb16sic128"
    attribute_options = (SCRATCHPAD, FPMATH, DETERMINISTIC)
    shapes = _Shapes()
    log_names = ("rnn",)
    csv_columns = ("prop", "cfg", "stag", "alg", "activation", "direction")
    order_that_benchdnn_prints = (
        PROP,
        CFG,
        TAGS,
        ALG,
        DIRECTION,
        ACTIVATION,
        SKIP_NONLINEAR,
        FLAGS,
    )
    own_options = (
        PROP,
        CFG,
        TAGS,
        ALG,
        WITH_PEEPHOLE,
        WITH_PROJECTION,
        SCALING,
        SCALING_PROJ,
        DIRECTION,
        ACTIVATION,
        SKIP_NONLINEAR,
        TRIVIAL_STRIDES,
        FLAGS,
        Option("l", COUNT, "0", "Layers, in place of the descriptor's.", Scope.SHAPE),
        Option("t", COUNT, "0", "Time steps, in place of the descriptor's.", Scope.SHAPE),
        MB,
    )

    def values_that_benchdnn_prints(self, problem: Problem) -> dict[Option[Any], Any]:
        return {TAGS: problem[TAGS]}

    def check(self, options: Options, shape: RnnShape) -> None:
        for what, rank, tag in zip(
            ("src", "weights", "dst"), (3, 5, 3), options[TAGS], strict=True
        ):
            check_layout(what, rank, tag)

    def plan(self, problem: Problem) -> Plan:
        if reason := _contradiction(problem):
            raise Skipped(reason)
        cell, types = CELLS[problem[ALG]], CONFIGURATIONS[problem[CFG]]
        quantization = _quantization(problem) if types.is_int8 else None
        linear = rnn_data.linear_gates(cell.gates) if problem[SKIP_NONLINEAR] else None
        activation, fpmath = problem[ACTIVATION].lower(), problem.attributes.fpmath.mode
        math = Arithmetic(
            dtype=types.src,
            cell_dtype=types.cell,
            fpmath=fpmath,
            quantization=quantization,
            linear=linear,
            relu_slope=rnn_data.RELU_SLOPE,
        )
        network = Network(
            cell.kind,
            problem[DIRECTION],
            activation,
            math,
            iter_dtype=types.iter,
            dst_dtype=types.dst,
        )
        arguments = {
            "prop": forward_kind(problem[PROP]),
            "alg": f"eltwise_{activation}",
            "direction": DIRECTIONS[problem[DIRECTION]],
            "flags": ("rnn_flags_diff_weights_overwrite",) if problem[FLAGS] else (),
            "alpha": rnn_data.RELU_SLOPE,
            "beta": 0,
            "rnn_quantization": quantization,
            "linear_gates": linear,
        }
        tensors = forward_tensors(problem)
        forward = Operation(cell.passes.forward, arguments, tensors, problem.attributes)
        derive = partial(rnn_data.shaped_weights, quantized=quantization)
        operations = _operations(forward, problem.shape)
        layers, steps, mb, _, _, dhc, _ = problem.shape
        # Each step's objects take as much as some more channels would.
        directions, width = forward.by_name["bia"].dims[1], dhc + 16
        if problem[PROP] != "BWD_DW":
            return Plan(
                forward,
                reference=network.forward,
                operations=operations,
                splits=(Split({**BATCH_AXES, "gates": 1}),),
                intermediates={"gates": (steps, mb, directions * cell.gates * width)},
                derive=derive,
            )
        backward = replace(
            forward,
            kind=cell.passes.backward,
            arguments=arguments | {"prop": "backward"},
            tensors=backward_tensors(problem, tensors),
        )
        rows = min(mb, rows_at_a_time(layers * directions * steps * dhc))
        return Plan(
            backward,
            reference=network.backward,
            operations=2 * operations,
            forward=forward,
            intermediates={"history": (layers, directions, steps, rows, 8 * width)},
            derive=derive,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        if not (src := call.find("src_layer")):
            raise InputError("of an RNN whose tensors are not logged")
        wei, dst = call.one("wei_layer"), call.one("dst_layer")
        configuration = _logged_configuration(call, src, dst)
        if "dlc" in call.descriptor:
            call.descriptor = call.descriptor.replace("dic", "dhc").partition("dlc")[0]
        # 3.2 does not mark an RNN's `any`. Gaps, or a backward pass's two layouts, betray it.
        if not wei.asked_any and (wei.strides or not call.is_forward):
            call.assumed.add("the library chose the layout of an RNN's weights")
            wei = wei._replace(asked_any=True)
        # Gaps in the sequences are repeated by --trivial-strides.
        src_tag, dst_tag = (call.tag(tensor._replace(strides="")) for tensor in (src, dst))
        activation = call["activation"].removeprefix("eltwise_").upper()
        return {
            PROP: call.direction,
            CFG: configuration,
            TAGS: f"{src_tag}:{call.weights_tag(wei)}:{dst_tag}",
            ALG: call["alg"].upper(),
            WITH_PEEPHOLE: str(bool(call.find("wei_peephole"))),
            WITH_PROJECTION: str(bool(call.find("wei_proj"))),
            DIRECTION: call["direction"].rpartition("_")[2],
            ACTIVATION: activation if call["alg"] == "vanilla_rnn" else "UNDEF",
            TRIVIAL_STRIDES: str(not src.strides),
            FLAGS: call.auxiliary.get("flags", ""),
        }


def _logged_configuration(call: LoggedCall, src: LoggedTensor, dst: LoggedTensor) -> str:
    state, bias = call.find("src_iter", "dst_iter") or src, call.find("bias")
    if not (bias and call.find("src_iter") and call.find("dst_iter")):
        call.assumed.add("an RNN has a bias, and initial and final states")
    for name, types in CONFIGURATIONS.items():
        if types == (state.dtype, src.dtype, dst.dtype, bias.dtype if bias else "f32"):
            return name
    raise InputError("of an RNN with data types that no --cfg has")


def _contradiction(problem: Problem) -> str:
    """Why the options and the shape make no network, if they do not."""
    layers, steps, _, sic, slc, dhc, dic = problem.shape
    kind, projects = CELLS[problem[ALG]].kind, problem[WITH_PROJECTION]
    src_tag, _, dst_tag = problem[TAGS]
    if kind != "lstm" and (projects or problem[WITH_PEEPHOLE]):
        return "only an LSTM has a peephole or a projection"
    if kind == "vanilla_rnn" and problem[ACTIVATION] == "UNDEF":
        return "VANILLA_RNN needs an activation"
    if not projects and dic != dhc:
        return "without a projection, dic must equal dhc"
    if layers > 1 and slc != dic:
        return "with several layers, slc must equal dic"
    if steps > 1 and sic != dic:
        return "with several time steps, sic must equal dic"
    if "gru" in kind and sic != dic:
        return "a GRU needs sic equal to dic"
    if "augru" in kind and (layers > 1 or problem[DIRECTION] != "left2right"):
        return "an AUGRU has one layer and runs left2right"
    if not problem[TRIVIAL_STRIDES] and "any" in (src_tag, dst_tag):
        return "--trivial-strides=false needs src and dst tags to widen"
    return ""


def _quantization(problem: Problem) -> RnnQuantization:
    shape, gates = problem.shape, CELLS[problem[ALG]].gates
    weights = gates * shape.dhc if problem[SCALING] == "per_oc" else 1
    projection = 0
    if problem[WITH_PROJECTION]:
        projection = shape.dic if problem[SCALING_PROJ] == "per_oc" else 1
    dtype = CONFIGURATIONS[problem[CFG]].src
    return rnn_data.quantization(dtype, weights, projection)


def _operations(forward: Operation, shape: RnnShape) -> int:
    """The operations of the matrix products: each weight serves once for each step and row."""
    matrices = (t for t in forward.tensors if t.name in MATRICES)
    return 2 * shape.steps * shape.mb * sum(prod(t.dims) for t in matrices)
