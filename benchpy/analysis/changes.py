"""What changed between two Results of one problem."""

import re

from benchpy.model.comparison import Change, Comparison
from benchpy.model.isas import ISA_ALIASES, without_isa
from benchpy.model.not_run import why_not_run
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.status import RAN_WELL, SkipCause, Status
from benchpy.model.wording import joined

_BLOCKING = (Change.BROKEN, Change.MISSING)
_ALIKE_COSTS = 1.5  # two estimates of one cost of the thread pool differ by less
_MORE_WRONG = 2  # times as many wrong elements as in the base make it another fault
# oneDNN 3.5 renamed these kernels. It also renamed ISAs, as 3.12 did.
_RENAMES = {"brg_matmul:": "brg:", "brg_conv_fwd:": "brgconv:"}


def compare_statuses(base: Result, new: Result) -> Comparison:
    """Compares how a gate's two sides ended. The verdict is `untimed` where times must decide."""
    comparison = _compare_endings(base, new)
    for result in (new, base):
        # As with an absent ISA, the machine could not answer what the gate was asked.
        if result.skip_cause is SkipCause.MEMORY and not comparison.blocks:
            return replace(comparison, verdict=Change.MISSING, blocks=True, reason=_told(result))
    return comparison


def _compare_endings(base: Result | None, new: Result | None) -> Comparison:
    known = new or base
    assert known
    verdict, reason = _verdict(base, new)
    base_impl, new_impl = base.impl if base else "", new.impl if new else ""
    return Comparison(
        index=known.index,
        driver=known.driver,
        problem=known.problem,
        verdict=verdict,
        blocks=verdict in _BLOCKING,
        reason=reason,
        name=known.name,
        isa=known.isa,
        threads=known.threads,
        variant=known.variant,
        base_status=base.status if base else None,
        new_status=new.status if new else None,
        base_impl=base_impl,
        new_impl=new_impl,
        impl_changed=is_another_impl(base_impl, new_impl),
        repro=known.repro,
        why_not_run=why_not_run(known) if verdict is Change.SKIPPED else None,
    )


def is_another_impl(base: str, new: str) -> bool:
    """Whether two names mean other implementations, and not one that a release renamed."""
    if base == new or not base or not new:
        return False
    return _old_name(base) != _old_name(new)


def is_another_kernel(base: str, new: str) -> bool:
    """Whether two implementations differ in more than their ISA."""
    return bool(base and new) and without_isa(_old_name(base)) != without_isa(_old_name(new))


def _old_name(impl: str) -> str:
    for new, old in _RENAMES.items():
        impl = impl.replace(new, old)
    return re.sub(r"\w+", lambda word: ISA_ALIASES.get(word[0], word[0]), impl)


def _told(result: Result) -> str:
    told = f"{result.status}: {result.reason}" if result.reason else result.status
    return joined(told, result.known_bug and f"known bug {result.known_bug}")


def _verdict(base: Result | None, new: Result | None) -> tuple[Change, str]:
    if new is None:
        return Change.MISSING, "absent from the new run"
    # After an error nothing was learnt, so nothing may pass.
    if new.status is Status.ERROR:
        return Change.BROKEN, f"new {_told(new)}"
    if base and base.status is Status.ERROR:
        return Change.BROKEN, f"base {_told(base)}"
    if expectation := new.expected_failure:
        return Change.FAILING, f"{_told(new)}; expected: {expectation}"
    base_ran, base_failed = base and base.status in RAN_WELL, base and base.is_faulty
    if new.is_faulty:
        if not (base and base_failed):
            return Change.BROKEN, _told(new)
        if _is_another_fault(base, new):
            return Change.BROKEN, f"{_told(new)}; the base has another fault, {_told(base)}"
        return Change.FAILING, f"on the base too; {_told(new)}"
    if new.status not in RAN_WELL:
        if base_ran:
            lost = Change.BROKEN if new.status is Status.UNSUPPORTED else Change.MISSING
            return lost, _told(new)
        return (Change.FAILING if base_failed else Change.SKIPPED), _told(new)
    if base is None:
        return Change.ADDED, "absent from the base"
    if base_failed and new.status is not Status.PASSED:
        return Change.FAILING, f"{new.status} now; the base {_told(base)}"
    if not base_ran:
        return (Change.FIXED if base_failed else Change.ADDED), f"base {_told(base)}"
    if new.now_passes:
        return Change.UNTIMED, f"passes, though expected to fail: {new.now_passes}"
    return Change.UNTIMED, ""


def _is_another_fault(base: Result, new: Result) -> bool:
    """Whether the new side of two failures has a fault that the base lacks."""
    if new.known_bug and new.known_bug == base.known_bug:
        return False  # one bug may end in several ways, as when it reads stray memory
    if new.status is not base.status:
        return True
    before, after = base.fault, new.fault
    if not (before and after):  # benchdnn's output does not tell
        return False
    if not after.signature <= before.signature:
        return True
    is_counted_alike = before.wrong and after.tensor == before.tensor
    return bool(is_counted_alike and (after.wrong or 0) > _MORE_WRONG * (before.wrong or 0))


def compare_stored(
    base: Result | None, new: Result | None, threshold: float, times_block: bool
) -> Comparison:
    """Compares two results whose times were not paired, and so have no confidence interval.

    In its place stand the ratios of the least and of the typical times, which must agree.
    """
    comparison = _compare_endings(base, new)
    if comparison.verdict is not Change.UNTIMED or not (base and new):
        return comparison
    before, after = base.time_ms, new.time_ms
    if not (before and after):
        return comparison
    reason = comparison.reason
    if bool(before.median) != bool(after.median):  # like must be compared with like
        before, after = replace(before, median=None), replace(after, median=None)
        reason = joined(reason, "the means are compared, since one side has no median")
    ratio = after.typical / before.typical
    low, high = sorted((ratio, after.min / before.min))
    if base.disturbed:
        reason = joined(reason, "the base time was disturbed")
    if new.disturbed:
        reason = joined(reason, "the new time was disturbed")
    limit = 1 + threshold / 100
    if low > limit:
        verdict = Change.REGRESSED
    elif high < 1 / limit:
        verdict = Change.IMPROVED
    else:
        verdict = Change.UNCHANGED if high <= limit else Change.INCONCLUSIVE
    # A disturbed time is too long. It can feign a slowdown as the new one, or hide it as the base.
    if new.disturbed if verdict is Change.REGRESSED else base.disturbed:
        verdict = Change.INCONCLUSIVE
    timed = replace(
        comparison,
        verdict=verdict,
        reason=reason,
        blocks=times_block and verdict is Change.REGRESSED,
        base_ms=before.typical,
        new_ms=after.typical,
        ratio=ratio,
        interval=(low, high),
        threshold=threshold,
    )
    return clear_of_pool(timed, base, new)


def clear_of_pool(timed: Comparison, base: Result, new: Result, strict: bool = False) -> Comparison:
    """Makes a verdict on times `inconclusive` if it may rest on benchpy's own thread pool.

    A cost that both sides pay only dilutes a change. One that a single side pays can feign a
    slowdown, or hide it.
    """
    assert timed.interval and timed.threshold is not None
    base_cost, new_cost = base.pool_ms or 0, new.pool_ms or 0
    if max(base_cost, new_cost) <= _ALIKE_COSTS * min(base_cost, new_cost):
        return timed
    payer, side = (new, "new") if new_cost > base_cost else (base, "base")
    assert payer.time_ms
    excess = min(abs(new_cost - base_cost) / payer.time_ms.typical, 1)
    # The cost is only an estimate, and tends to be too low.
    rest = 1 - (2 * excess if payer.pool_is_noticeable else excess)
    (low, high), limit = timed.interval, 1 + timed.threshold / 100
    if timed.verdict is Change.REGRESSED:
        stands = payer is base or low * rest > limit
    else:
        stands = payer is new or not payer.pool_is_noticeable or high < limit * rest
    if stands:
        return timed
    reason = f"benchpy's thread pool adds about {excess:.0%} to the {side} side's time alone"
    return replace(
        timed, verdict=Change.INCONCLUSIVE, blocks=strict, reason=joined(timed.reason, reason)
    )
