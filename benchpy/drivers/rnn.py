"""Recurrent networks: vanilla, LSTM, GRU and AUGRU cells."""

from dataclasses import replace
from functools import partial
from math import prod

from benchpy.drivers.common import rnn_data
from benchpy.drivers.common.base import MB, Driver, check_layout, forward_kind
from benchpy.drivers.common.rnn_tensors import (
    CELLS,
    CONFIGURATIONS,
    MATRICES,
    RnnShape,
    backward_tensors,
    forward_tensors,
)
from benchpy.model.errors import Skipped
from benchpy.model.operation import Operation
from benchpy.model.plan import Plan, Split
from benchpy.model.problem import Options, Problem
from benchpy.model.rnn import RnnQuantization
from benchpy.parsers.attributes import ATTRIBUTE_OPTIONS
from benchpy.parsers.descriptors import parse_fields, require
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.values import BOOLEAN, COUNT, TAG, Choice, Each, Flags
from benchpy.ref.rnn import BATCH_AXES, Network
from benchpy.ref.rnn_arithmetic import Arithmetic

_DIRECTIONS = {
    "left2right": "unidirectional_left2right",
    "right2left": "unidirectional_right2left",
    "concat": "bidirectional_concat",
    "sum": "bidirectional_sum",
}
_KEYS = ("l", "t", "mb", "sic", "slc", "dhc", "dic")  # in the order of `RnnShape`
_ATTRIBUTES = ("attr-scratchpad", "attr-fpmath", "attr-deterministic")


def _choice(name: str, what: str, names: tuple[str, ...], help: str) -> Option:
    return Option(name, Choice(what, names), names[0], help)


class Rnn(Driver):
    name = "rnn"
    descriptor_form = "[lN][tN][mbN]sicN[slcN][dhcN][dicN][nNAME]"
    example = "--alg=VANILLA_LSTM --prop=FWD_I,BWD_DW l2t10mb16sic128"
    attribute_options = tuple(o for o in ATTRIBUTE_OPTIONS if o.name in _ATTRIBUTES)
    own_options = (
        _choice("prop", "propagation kind", ("FWD_I", "FWD_D", "BWD_DW"), "Propagation kind."),
        _choice("cfg", "configuration", tuple(CONFIGURATIONS), "Data types."),
        Option("tag", Each(TAG, ("SRC", "WEI", "DST")), "any", "Layouts."),
        _choice("alg", "cell", tuple(CELLS), "Cell."),
        Option("with-peephole", BOOLEAN, "false", "An LSTM's gates see its cell state."),
        Option("with-projection", BOOLEAN, "false", "An LSTM projects dhc channels to dic."),
        _choice("scaling", "policy", ("common", "per_oc"), "Scales of int8 weights."),
        _choice("scaling-proj", "policy", ("common", "per_oc"), "Scales of an int8 projection."),
        _choice(
            "direction", "direction", tuple(_DIRECTIONS), "Order of time; the last two run both."
        ),
        _choice(
            "activation", "activation", ("RELU", "LOGISTIC", "TANH", "UNDEF"), "Of VANILLA_RNN."
        ),
        Option("skip-nonlinear", BOOLEAN, "false", "Make activations linear: oneDNN's test mode."),
        Option("trivial-strides", BOOLEAN, "true", "If false, leave gaps in sequences and states."),
        Option("flags", Flags("O"), "", "O overwrites the weights' gradients; else they add up."),
        Option("l", COUNT, "0", "Layers, in place of the descriptor's.", Scope.SHAPE),
        Option("t", COUNT, "0", "Time steps, in place of the descriptor's.", Scope.SHAPE),
        MB,
    )

    def parse_shape(self, text: str) -> RnnShape:
        fields = {"l": 1, "t": 1, "mb": 2} | parse_fields(text, _KEYS)
        layers, steps, sic = require(fields, "l", "t", "sic")
        slc, dhc = fields.get("slc") or sic, fields.get("dhc") or sic
        return RnnShape(layers, steps, fields["mb"], sic, slc, dhc, fields.get("dic") or dhc)

    def format_shape(self, shape: RnnShape) -> str:
        return "".join(f"{key}{size}" for key, size in zip(_KEYS, shape, strict=True))

    def override(self, shape: RnnShape, field: str, value: int) -> RnnShape:
        return shape._replace(**{RnnShape._fields[_KEYS.index(field)]: value})

    def check(self, options: Options, shape: RnnShape) -> None:
        for what, rank, tag in zip(
            ("src", "weights", "dst"), (3, 5, 3), options.values["tag"], strict=True
        ):
            check_layout(what, rank, tag)

    def plan(self, problem: Problem) -> Plan:
        if reason := _contradiction(problem):
            raise Skipped(reason)
        cell, types = CELLS[problem["alg"]], CONFIGURATIONS[problem["cfg"]]
        quantization = _quantization(problem) if types.is_int8 else None
        linear = rnn_data.linear_gates(cell.gates) if problem["skip-nonlinear"] else None
        activation, fpmath = problem["activation"].lower(), problem.attributes.fpmath.mode
        math = Arithmetic(types.src, types.cell, fpmath, quantization, linear, rnn_data.RELU_SLOPE)
        network = Network(cell.kind, problem["direction"], activation, math, types.iter, types.dst)
        arguments = {
            "prop": forward_kind(problem["prop"]),
            "alg": f"eltwise_{activation}",
            "direction": _DIRECTIONS[problem["direction"]],
            "flags": ("rnn_flags_diff_weights_overwrite",) if problem["flags"] else (),
            "alpha": rnn_data.RELU_SLOPE,
            "beta": 0,
            "rnn_quantization": quantization,
            "linear_gates": linear,
        }
        tensors = forward_tensors(problem)
        forward = Operation(f"{cell.kind}_forward", arguments, tensors, problem.attributes)
        derive = partial(rnn_data.shaped_weights, quantized=quantization)
        operations = _operations(forward, problem.shape)
        if problem["prop"] != "BWD_DW":
            return Plan(
                forward, network.forward, operations, split=Split(BATCH_AXES), derive=derive
            )
        backward = replace(
            forward,
            kind=f"{cell.kind}_backward",
            arguments=arguments | {"prop": "backward"},
            tensors=backward_tensors(problem, tensors),
        )
        return Plan(backward, network.backward, 2 * operations, forward=forward, derive=derive)


def _contradiction(problem: Problem) -> str:
    """Why the options and the shape make no network, if they do not."""
    layers, steps, _, sic, slc, dhc, dic = problem.shape
    kind, projects = CELLS[problem["alg"]].kind, problem["with-projection"]
    src_tag, _, dst_tag = problem["tag"]
    rules = {
        "only an LSTM has a peephole or a projection": kind != "lstm"
        and (projects or problem["with-peephole"]),
        "VANILLA_RNN needs an activation": kind == "vanilla_rnn"
        and problem["activation"] == "UNDEF",
        "without a projection, dic must equal dhc": not projects and dic != dhc,
        "with several layers, slc must equal dic": layers > 1 and slc != dic,
        "with several time steps, sic must equal dic": steps > 1 and sic != dic,
        "a GRU needs sic equal to dic": "gru" in kind and sic != dic,
        "an AUGRU has one layer and runs left2right": "augru" in kind
        and (layers > 1 or problem["direction"] != "left2right"),
        "--trivial-strides=false needs src and dst tags to widen": not problem["trivial-strides"]
        and "any" in (src_tag, dst_tag),
    }
    return next((reason for reason, broken in rules.items() if broken), "")


def _quantization(problem: Problem) -> RnnQuantization:
    shape, gates = problem.shape, CELLS[problem["alg"]].gates
    weights = gates * shape.dhc if problem["scaling"] == "per_oc" else 1
    projection = shape.dic if problem["scaling-proj"] == "per_oc" else 1
    dtype = CONFIGURATIONS[problem["cfg"]].src
    return rnn_data.quantization(dtype, weights, projection * problem["with-projection"])


def _operations(forward: Operation, shape: RnnShape) -> int:
    """Those of the matrix products: each weight serves once for each step and row."""
    matrices = (t for t in forward.tensors if t.name in MATRICES)
    return 2 * shape.steps * shape.mb * sum(prod(t.dims) for t in matrices)


DRIVER = Rnn()
