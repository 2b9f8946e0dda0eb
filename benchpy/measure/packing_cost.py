"""What it costs to pack a kernel's operands, and when that pays."""

from collections.abc import Callable
from math import ceil
from typing import Any

from benchpy.measure.loop import sample
from benchpy.native.kernel import Execution

_ROUNDS = 5
_ROUND_MS = 4


def packing_details(execution: Execution) -> dict[str, Any]:
    """The three calls take turns, so that all see the same machine. Each counts at its best."""
    if execution.packing is None:
        return {}

    def fastest(call: Callable[[], int]) -> float:
        return min(sample(Execution(call, execution.check), _ROUND_MS, 2)) / 1e6

    calls = execution.packing.pack, execution.call, execution.packing.unpacked_call
    rounds = [[fastest(call) for call in calls] for _ in range(_ROUNDS)]
    return payoff(*map(min, zip(*rounds, strict=True)))


def payoff(pack_ms: float, packed_ms: float, unpacked_ms: float) -> dict[str, Any]:
    saved = unpacked_ms - packed_ms
    calls = max(1, ceil(pack_ms / saved)) if saved > 0 else None
    verdict = f"pays after {calls:,} call{'s' * (calls > 1)}" if calls else "never pays"
    return {
        "pack_ms": pack_ms,
        "packed_ms": packed_ms,
        "unpacked_ms": unpacked_ms,
        "break_even_calls": calls,
        "note": f"packing takes {pack_ms:.3g} ms and {verdict}",
    }
