"""The --attr-* options."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from benchpy.model.attributes import (
    BINARY_ALGORITHMS,
    ELTWISE_ALGORITHMS,
    FULL_CONDITION,
    Binary,
    Condition,
    Depthwise,
    Dropout,
    Eltwise,
    FpMath,
    Policy,
    PostOp,
    Prelu,
    Quantization,
    StochasticRounding,
    Sum,
    eltwise_library_name,
)
from benchpy.model.dtypes import FPMATH_DIGITS
from benchpy.model.errors import InputError, suggest
from benchpy.parsers.older import (
    OLDER_ELTWISE,
    OLDER_POLICIES,
    OUTPUT_SCALE,
    as_post_op,
    is_older_chain,
    modern_eltwise,
    scaled_eltwise,
)
from benchpy.parsers.options import Option
from benchpy.parsers.values import (
    BOOLEAN,
    COUNT,
    DIMS,
    DTYPE,
    DTYPE_OR_UNDEF,
    INT32,
    MASK,
    MAX_INTEGER,
    POSITIVE,
    REAL,
    REAL_OR_INFINITE,
    TAG,
    Choice,
    Integer,
    Kind,
    Real,
    Tag,
)

MAX_POST_OPS = 32
ELTWISE = Choice(
    "eltwise algorithm",
    ELTWISE_ALGORITHMS,
    {eltwise_library_name(alg): alg for alg in ELTWISE_ALGORITHMS},
)
BINARY = Choice(
    "binary algorithm", BINARY_ALGORITHMS, {f"binary_{alg}": alg for alg in BINARY_ALGORITHMS}
)
FPMATH_MODE = Choice("fpmath mode", FPMATH_DIGITS)
_POLICY_NAME = Choice(
    "policy",
    (
        *("common", "per_oc", "per_ocic", "per_tensor", "per_dim_0", "per_dim_1", "per_dim_01"),
        *("per_dim_2", "per_dim_3", "host_scalar", "mx", "dynamic_fp"),
    ),
)
_QUANTIZED_ARG = Choice(
    "argument",
    ("src", "src1", "dst", "wei", "attr_post_op_dw_dst", "attr_post_op_dw_wei"),
    {"src0": "src"},
)


class _Policy(Kind[Policy]):
    usage = "POLICY"

    def parse(self, text: str) -> Policy:
        if text.lower() in OLDER_POLICIES:
            return OLDER_POLICIES[text.lower()]
        return MASK.parse(text) if text.isdigit() else _POLICY_NAME.parse(text)


class _OperandTag(Tag):
    def parse(self, text: str) -> str:
        return text if text == "grouped" else super().parse(text)


POLICY = _Policy()


def _parse_fields(parts: Sequence[str], *kinds: Kind[Any]) -> list[Any]:
    if len(parts) > len(kinds):
        raise InputError(f"'{parts[len(kinds)]}' is one field too many")
    return [kind.parse(part) for kind, part in zip(kinds, parts, strict=False)]


def _join_fields(head: str, *optional: tuple[str, str], separator: str = ":") -> str:
    """`head`, then the (text, default) fields up to the last that is not at its default."""
    shown = max((i + 1 for i, (text, usual) in enumerate(optional) if text != usual), default=0)
    return separator.join([head, *(text for text, _ in optional[:shown])])


class Quantizations:
    usage = "ARG:POLICY[:VALUE][:TYPE[:GROUPS]][+...]"

    def __init__(self, value: Kind[Any], dtype: str):
        self.value, self.dtype = value, dtype

    def parse(self, text: str) -> tuple[Quantization, ...]:
        text = re.sub(r"(?<!_dw)_(?=(src\d?|wei|dst):)", "+", text)  # as older versions joined them
        texts = (t for t in _plus_separated(text) if t.lower().split(":")[1:2] != ["none"])
        entries = {entry.arg: entry for entry in map(self._entry, texts)}
        return tuple(sorted(entries.values(), key=_argument_order))

    def _entry(self, text: str) -> Quantization:
        # A star once asked for a value that is given at execution. Now all are.
        written, *parts = text.removesuffix("*").split(":")
        numbered = re.fullmatch(r"msrc([0-9]{1,4})?", written.lower())
        arg = f"msrc{int(numbered[1] or 0)}" if numbered else _QUANTIZED_ARG.parse(written)
        if not parts:
            raise InputError(f"{written} needs a policy, as in {written}:per_oc")
        policy, value = POLICY.parse(parts.pop(0)), None
        if policy in ("common", "host_scalar", 0):
            if not parts:
                raise InputError(f"{text} needs a value, as in {text}:2")
            value = self.value.parse(parts.pop(0))
        elif len(parts) == 1 and re.match(r"[-+.0-9]", parts[0]):
            self.value.parse(parts.pop())  # once the start of benchdnn's own values
        dtype, groups = _parse_fields(parts, DTYPE, DIMS) + [self.dtype, ()][len(parts) :]
        if 0 in groups:
            raise InputError(f"{text} has a group of size 0")
        return Quantization(arg, policy, dtype, value, groups)

    def format(self, value: tuple[Quantization, ...]) -> str:
        return "+".join(
            _join_fields(
                f"{entry.arg}:{entry.policy}"
                + ("" if entry.value is None else f":{self.value.format(entry.value)}"),
                (entry.dtype, self.dtype),
                (DIMS.format(entry.groups), ""),
            )
            for entry in value
        )


def _argument_order(entry: Quantization) -> tuple[int, int]:
    if entry.arg.startswith("msrc"):
        return len(_QUANTIZED_ARG.names), int(entry.arg[4:])
    return _QUANTIZED_ARG.names.index(entry.arg), 0


def _plus_separated(text: str) -> Iterable[str]:
    """Splits at each + that is not a number's sign or exponent."""
    return filter(None, re.split(r"\+(?![0-9.])", text))


class PostOps:
    usage = "OP[:ARG...][+...]"

    def parse(self, text: str) -> tuple[PostOp, ...]:
        is_older = is_older_chain(text)
        parts = _plus_separated(text.strip("'\"").replace(";", "+"))
        post_ops = tuple(op for part in parts for op in self._post_ops(part, is_older))
        if len(post_ops) > MAX_POST_OPS:
            raise InputError(f"{len(post_ops)} post-ops; oneDNN allows {MAX_POST_OPS}")
        return post_ops

    def _post_ops(self, text: str, is_older: bool) -> Iterator[PostOp]:
        """Reads one entry. An older one may end in a scale, which becomes a further post-op."""
        if not text.lower().startswith(("dw:", "dw_")):
            op = self._post_op(text)
            if is_older and isinstance(op, Eltwise) and text.count(":") == 3:
                yield from scaled_eltwise(op, REAL.parse(text.rpartition(":")[2]))
            else:
                yield op
            return
        window, *rest = text[3:].split(":")
        yield self._post_op(":".join(["dw", window, *rest[:1]]))
        if scale := OUTPUT_SCALE.parse(":".join(rest[1:])):
            yield as_post_op(scale)

    def _post_op(self, text: str) -> PostOp:
        written, *parts = text.split(":")
        name = written.lower()
        if name == "sum":
            if len(parts) == 2 and parts[1][:1].isalpha():  # it once had no zero point
                parts.insert(1, "0")
            return Sum(*_parse_fields(parts, REAL, INT32, DTYPE_OR_UNDEF))
        if name == "prelu":
            return Prelu(*_parse_fields(parts, POLICY))
        if name == "dw":
            window = re.fullmatch(r"k(\d+)s(\d+)p(\d+)", parts[0].lower() if parts else "")
            if not window:
                raise InputError("dw needs kernel, stride and padding, as in dw:k3s1p1")
            fields = [*window.groups(), *parts[1:]]
            return Depthwise(*_parse_fields(fields, POSITIVE, POSITIVE, COUNT, DTYPE))
        if name in ELTWISE or name in OLDER_ELTWISE:
            # oneDNN 3 has no use for the third number, a scale; benchdnn reads past it too.
            numbers = _parse_fields(parts, REAL_OR_INFINITE, REAL_OR_INFINITE, REAL)
            alg = ELTWISE.parse(name) if name in ELTWISE else name
            return modern_eltwise(Eltwise(alg, *numbers[:2]))
        if name in BINARY:
            if not parts:
                raise InputError(f"{written} needs its operand's data type, as in {written}:f32")
            alg = BINARY.parse(name)
            if alg == "select":
                return _select(parts)
            return Binary(alg, *_parse_fields(parts, DTYPE, POLICY, _OperandTag(""), DIMS))
        known = ("sum", "prelu", "dw", *ELTWISE.names, *BINARY.names)
        raise InputError(f"unknown post-op '{written}'; {suggest(written, known)}")

    def format(self, value: tuple[PostOp, ...]) -> str:
        return "+".join(map(self._text, value))

    def _text(self, op: PostOp) -> str:
        match op:
            case Sum():
                fields = (REAL.format(op.scale), "1"), (str(op.zero_point), "0")
                return _join_fields("sum", *fields, (op.dtype, "undef"))
            case Eltwise():
                return _join_fields(
                    op.alg, (REAL.format(op.alpha), "0"), (REAL.format(op.beta), "0")
                )
            case Binary():
                operand = _join_fields(
                    f"{op.alg}:{op.dtype}",
                    (str(op.policy), "common"),
                    (op.tag, "any"),
                    (DIMS.format(op.strides), ""),
                    separator="." if op.alg == "select" else ":",
                )
                if op.condition == FULL_CONDITION:
                    return operand
                policy, tag = op.condition
                return f"{operand}:" + _join_fields(str(policy), (tag, "any"), separator=".")
            case Prelu():
                return _join_fields("prelu", (str(op.policy), "common"))
            case Depthwise():
                return _join_fields(f"dw:k{op.kernel}s{op.stride}p{op.padding}", (op.dtype, "f32"))


def _select(parts: Sequence[str]) -> Binary:
    """Reads a select. Dots join the operand's fields, and after a colon the condition's."""
    operand, *conditions = (part.split(".") for part in parts)
    if len(conditions) > 1:
        raise InputError("expected select:TYPE[.POLICY[.TAG]][:POLICY[.TAG]]")
    select = Binary("select", *_parse_fields(operand, DTYPE, POLICY, _OperandTag(""), DIMS))
    # oneDNN's verbose converter ends every select so, and benchdnn takes it for a full condition.
    if conditions in ([], [["0"]]):
        return select
    return replace(select, condition=Condition(*_parse_fields(conditions[0], POLICY, TAG)))


class _FpMath:
    usage = f"{FPMATH_MODE.usage}[:true]"

    def parse(self, text: str) -> FpMath:
        return FpMath(*_parse_fields(text.split(":"), FPMATH_MODE, BOOLEAN))

    def format(self, value: FpMath) -> str:
        return _join_fields(value.mode, (BOOLEAN.format(value.applies_to_integers), "false"))


class _Dropout:
    usage = "P[:SEED[:TAG[:OFFSET[:HOST_SCALARS]]]]"

    def parse(self, text: str) -> Dropout | None:
        if not text:
            return None
        kinds = Real(0, 1), Integer(-MAX_INTEGER), TAG, COUNT, BOOLEAN
        dropout = Dropout(*_parse_fields(text.split(":"), *kinds))
        return dropout if dropout.probability else None

    def format(self, value: Dropout | None) -> str:
        if value is None:
            return ""
        return _join_fields(
            REAL.format(value.probability),
            (str(value.seed), "0"),
            (value.tag, "any"),
            (str(value.offset), "0"),
            (BOOLEAN.format(value.host_scalars), "false"),
        )


class _Rounding:
    usage = "ARG:stochastic[:SEED][+...]"
    _arg = Choice("argument", ("dst", "diff_src", "diff_weights"), {"diff_wei": "diff_weights"})
    _mode = Choice("rounding mode", ("environment", "stochastic"))

    def parse(self, text: str) -> StochasticRounding | None:
        modes, seed = {}, 0
        for entry in _plus_separated(text):
            if ":" not in entry:
                raise InputError(f"{entry} needs a mode, as in dst:stochastic")
            arg, mode, *rest = _parse_fields(entry.split(":"), self._arg, self._mode, MASK)
            modes[arg], seed = mode, rest[0] if rest else seed
        args = tuple(arg for arg in self._arg.names if modes.get(arg) == "stochastic")
        return StochasticRounding(args, seed) if args else None

    def format(self, value: StochasticRounding | None) -> str:
        if value is None:
            return ""
        return "+".join(
            _join_fields(f"{arg}:stochastic", (str(value.seed), "0")) for arg in value.args
        )


SCALES = Option("attr-scales", Quantizations(REAL, "f32"), "", "Scales.")
ZERO_POINTS = Option("attr-zero-points", Quantizations(INT32, "s32"), "", "Zero points.")
POST_OPS = Option(
    "attr-post-ops", PostOps(), "", "sum, prelu, dw, or any eltwise or binary algorithm."
)
SCRATCHPAD = Option(
    "attr-scratchpad",
    Choice("scratchpad mode", ("library", "user")),
    "library",
    "Who allocates the scratchpad.",
)
FPMATH = Option("attr-fpmath", _FpMath(), "strict", "The type that inputs may be rounded to.")
DROPOUT = Option("attr-dropout", _Dropout(), "", "Dropout before the post-ops.")
DETERMINISTIC = Option("attr-deterministic", BOOLEAN, "false", "Ask for run-to-run determinism.")
ATTRIBUTE_OPTIONS: tuple[Option[Any], ...] = (
    SCALES,
    ZERO_POINTS,
    Option(
        "attr-precomputed-reductions",
        Quantizations(INT32, "s32"),
        "",
        "Group sums of the source, for use with the weights' zero points.",
    ),
    POST_OPS,
    SCRATCHPAD,
    FPMATH,
    Option(
        "attr-acc-mode",
        Choice("accumulation mode", ("strict", "relaxed", "any", "f32", "s32", "f16")),
        "strict",
        "Accumulation mode.",
    ),
    Option("attr-rounding-mode", _Rounding(), "", "Stochastic rounding of an output."),
    DETERMINISTIC,
    DROPOUT,
)
