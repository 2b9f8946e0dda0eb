"""What it costs to pack a kernel's operands, and when that pays."""

from collections.abc import Callable
from math import ceil

from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.wording import counted
from benchpy.native.inner_loop import InnerLoop
from benchpy.native.kernel import Execution
from benchpy.worker.timing_loop import sample

_ROUNDS = 5
_ROUND_MS = 4


def with_packing_cost(outcome: Outcome, execution: Execution) -> Outcome:
    """Adds the cost of packing, if the kernel has packed operands. They are packed afterwards."""
    if (packing := execution.packing) is None:
        return outcome

    def fastest(call: Callable[[], int], loop: InnerLoop | None = None) -> float:
        return min(sample(Execution(call, execution.check, inner_loop=loop), _ROUND_MS, 2)) / 1e6

    if packing.unpacked_call is None:
        pack_ms = fastest(packing.pack, packing.inner_loop)
        return replace(outcome, pack_ms=pack_ms, note=f"packing takes {pack_ms:.3g} ms")
    # The three calls take turns, so that all see the same machine. Each counts at its best.
    calls = packing.pack, execution.call, packing.unpacked_call
    rounds = [[fastest(call) for call in calls] for _ in range(_ROUNDS)]
    return with_payoff(outcome, *map(min, zip(*rounds, strict=True)))


def with_payoff(outcome: Outcome, pack_ms: float, packed_ms: float, unpacked_ms: float) -> Outcome:
    saved = unpacked_ms - packed_ms
    calls = max(1, ceil(pack_ms / saved)) if saved > 0 else None
    payoff = f"pays after {counted(calls, 'call')}" if calls else "never pays"
    return replace(
        outcome,
        pack_ms=pack_ms,
        packed_ms=packed_ms,
        unpacked_ms=unpacked_ms,
        break_even_calls=calls,
        note=f"packing takes {pack_ms:.3g} ms and {payoff}",
    )
