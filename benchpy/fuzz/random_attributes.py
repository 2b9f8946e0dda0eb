"""Random post-op chains and quantization parameters, as option texts."""

from benchpy.model.attributes import BINARY_ALGORITHMS, ELTWISE_ALGORITHMS
from benchpy.model.edge_random import EdgeRandom

# Alpha and beta, for the algorithms that read them.
_PARAMETERS = {
    "relu": ("0", "0.25", "-2"),
    "elu": ("0.5", "2"),
    "linear": ("2:1", "0.5:-3", "-1:0"),
    "clip": ("-2:3", "0:6"),
    "clip_v2": ("-2:3", "0:6"),
    "hardsigmoid": ("0.25:0.5",),
    "hardswish": ("0.25:0.5",),
    "pow": ("1:2", "0.5:3", "2:1", "1:0"),
    "soft_relu": ("1", "-1", "2"),
    "swish": ("1", "0.5"),
}
# On signed data log and sqrt give NaNs, and what a later step makes of a NaN is not defined.
_ELTWISE = [a for a in ELTWISE_ALGORITHMS if not a.endswith("_dst") and a not in ("log", "sqrt")]


def post_op_chain(rng: EdgeRandom, rank: int) -> str:
    steps = {"sum": 2.0, "eltwise": 4, "binary": 5, "prelu": 1}
    chain = []
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 5))):
        match rng.weighted(steps):
            case "sum":
                chain.append(rng.choice(("sum", "sum", "sum:0.5", "sum:2", "sum:1:2")))
                steps["sum"] = 0.1
            case "eltwise":
                alg = rng.choice(("relu", "linear", rng.choice(_ELTWISE), rng.choice(_ELTWISE)))
                chain.append(f"{alg}:{rng.choice(_PARAMETERS.get(alg, ('0',)))}")
            case "binary":
                chain.append(_binary(rng, rank))
            case "prelu":
                chain.append(f"prelu:{_policy(rng, rank)}")
    return "+".join(chain)


def _binary(rng: EdgeRandom, rank: int) -> str:
    alg = rng.choice(("add", "mul", rng.choice(BINARY_ALGORITHMS)))
    dtype = rng.weighted({"f32": 6, "bf16": 1, "s8": 1, "u8": 1, "s32": 1})
    fields = dtype, _policy(rng, rank), rng.weighted({"any": 6, "abx": 1, "axb": 1})
    separator = "." if alg == "select" else ":"
    return f"{alg}:{separator.join(fields)}"


def _policy(rng: EdgeRandom, rank: int) -> str:
    per_channel = "per_oc" if rank > 1 else "per_dim_0"
    mask = str(rng.randrange(2**rank))
    return rng.choice(("common", per_channel, per_channel, "per_tensor", mask, str(1 << rank - 1)))


def quantization(rng: EdgeRandom, policies: dict[str, list[str]]) -> str:
    """Picks some of the arguments, each with one of the entries that `policies` has for it."""
    return "+".join(rng.choice(entries) for entries in policies.values() if rng.chance(0.55))
