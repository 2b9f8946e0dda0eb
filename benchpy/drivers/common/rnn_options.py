"""The options of a recurrent network, and the cells and types that they choose among."""

from typing import NamedTuple

from benchpy.model.dtypes import is_integer
from benchpy.native import signatures
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, TAG, Choice, Each, Flags


class CellKind(NamedTuple):
    kind: str  # as the reference names it
    passes: signatures.Passes
    gates: int
    biases: int


class Types(NamedTuple):
    iter: str  # of src_iter and dst_iter
    src: str
    dst: str
    cell: str = "f32"  # of the bias and of an LSTM's cell states

    @property
    def is_int8(self) -> bool:
        return is_integer(self.src)


CELLS = {
    "VANILLA_RNN": CellKind("vanilla_rnn", signatures.VANILLA_RNN, 1, 1),
    "VANILLA_LSTM": CellKind("lstm", signatures.LSTM, 4, 4),
    "VANILLA_GRU": CellKind("gru", signatures.GRU, 3, 3),
    "LBR_GRU": CellKind("lbr_gru", signatures.LBR_GRU, 3, 4),
    "VANILLA_AUGRU": CellKind("augru", signatures.AUGRU, 3, 3),
    "LBR_AUGRU": CellKind("lbr_augru", signatures.LBR_AUGRU, 3, 4),
}
CONFIGURATIONS = {
    **{dtype: Types(dtype, dtype, dtype, dtype) for dtype in ("f32", "bf16", "f16")},
    **{f"{dtype}f32": Types(dtype, dtype, dtype) for dtype in ("bf16", "f16")},
    **{
        f"{state}{src}{state}{dst}": Types(state, src, dst)
        for src in ("u8", "s8")
        for state in (src, "f32")
        for dst in (src, "f32")
    },
}
DIRECTIONS = {
    "left2right": "unidirectional_left2right",
    "right2left": "unidirectional_right2left",
    "concat": "bidirectional_concat",
    "sum": "bidirectional_sum",
}


def _choice(name: str, what: str, names: tuple[str, ...], help: str) -> Option[str]:
    return Option(name, Choice(what, names), names[0], help)


PROP = _choice("prop", "propagation kind", ("FWD_I", "FWD_D", "BWD_DW"), "Propagation kind.")
CFG = _choice("cfg", "configuration", tuple(CONFIGURATIONS), "Data types.")
TAGS = Option("tag", Each(TAG, ("SRC", "WEI", "DST")), "any", "Layouts.")
ALG = _choice("alg", "cell", tuple(CELLS), "Cell.")
WITH_PEEPHOLE = Option("with-peephole", BOOLEAN, "false", "An LSTM's gates see its cell state.")
WITH_PROJECTION = Option(
    "with-projection", BOOLEAN, "false", "An LSTM projects dhc channels to dic."
)
SCALING = _choice("scaling", "policy", ("common", "per_oc"), "Scales of int8 weights.")
SCALING_PROJ = _choice(
    "scaling-proj", "policy", ("common", "per_oc"), "Scales of an int8 projection."
)
DIRECTION = _choice(
    "direction", "direction", tuple(DIRECTIONS), "Order of time; the last two run both."
)
ACTIVATION = _choice(
    "activation", "activation", ("RELU", "LOGISTIC", "TANH", "UNDEF"), "Of VANILLA_RNN."
)
SKIP_NONLINEAR = Option(
    "skip-nonlinear", BOOLEAN, "false", "Make activations linear: oneDNN's test mode."
)
TRIVIAL_STRIDES = Option(
    "trivial-strides", BOOLEAN, "true", "If false, leave gaps in sequences and states."
)
FLAGS = Option("flags", Flags("O"), "", "O overwrites the weights' gradients; else they add up.")
