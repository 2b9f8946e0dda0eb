"""Primitive attributes, as the user wrote them.

A `policy` is a name such as `per_oc` or a bit mask. Drivers turn it into `mask`, since its
meaning depends on the primitive and the rank.
"""

from dataclasses import dataclass
from typing import NamedTuple

Policy = str | int

ELTWISE_ALGORITHMS = (
    *("abs", "clip", "clip_v2", "elu", "exp", "gelu_erf", "gelu_tanh", "hardsigmoid", "hardswish"),
    *("linear", "log", "logistic", "mish", "pow", "relu", "round", "soft_relu", "sqrt", "square"),
    *("swish", "tanh"),
    *("clip_v2_dst", "elu_dst", "exp_dst", "logistic_dst", "relu_dst", "sqrt_dst", "tanh_dst"),
)
BINARY_ALGORITHMS = (
    *("add", "sub", "mul", "div", "max", "min"),
    *("eq", "ne", "ge", "gt", "le", "lt", "select"),
)


def eltwise_library_name(alg: str) -> str:
    return "eltwise_" + alg.replace("_dst", "_use_dst_for_bwd")


@dataclass(frozen=True)
class Quantization:
    """The scales, zero points or precomputed reductions of one argument."""

    arg: str
    policy: Policy
    dtype: str
    value: float | None = None  # only where one value serves the whole tensor
    groups: tuple[int, ...] = ()
    mask: int = 0


@dataclass(frozen=True)
class Sum:
    scale: float = 1.0
    zero_point: int = 0
    dtype: str = "undef"


@dataclass(frozen=True)
class Eltwise:
    alg: str
    alpha: float = 0.0
    beta: float = 0.0


class Condition(NamedTuple):
    """The tensor by which a `select` post-op chooses."""

    policy: Policy = "per_tensor"
    tag: str = "any"


FULL_CONDITION = Condition()


@dataclass(frozen=True)
class Binary:
    alg: str
    dtype: str
    policy: Policy = "common"
    tag: str = "any"
    strides: tuple[int, ...] = ()
    condition: Condition = FULL_CONDITION


@dataclass(frozen=True)
class Prelu:
    policy: Policy = "common"
    mask: int = 0


@dataclass(frozen=True)
class Depthwise:
    kernel: int
    stride: int
    padding: int
    dtype: str = "f32"


PostOp = Sum | Eltwise | Binary | Prelu | Depthwise


@dataclass(frozen=True)
class FpMath:
    mode: str = "strict"
    applies_to_integers: bool = False


@dataclass(frozen=True)
class Dropout:
    probability: float
    seed: int = 0
    tag: str = "any"
    offset: int = 0
    host_scalars: bool = False


@dataclass(frozen=True)
class StochasticRounding:
    args: tuple[str, ...]
    seed: int = 0


@dataclass(frozen=True)
class Attributes:
    scales: tuple[Quantization, ...] = ()
    zero_points: tuple[Quantization, ...] = ()
    precomputed_reductions: tuple[Quantization, ...] = ()
    post_ops: tuple[PostOp, ...] = ()
    scratchpad: str = "library"
    fpmath: FpMath = FpMath()
    acc_mode: str = "strict"
    rounding_mode: StochasticRounding | None = None
    deterministic: bool = False
    dropout: Dropout | None = None

    def scale(self, arg: str) -> Quantization | None:
        return next((entry for entry in self.scales if entry.arg == arg), None)

    def zero_point(self, arg: str) -> Quantization | None:
        return next((entry for entry in self.zero_points if entry.arg == arg), None)


NO_ATTRIBUTES = Attributes()
