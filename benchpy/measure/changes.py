"""What changed between two Results of one problem."""

from benchpy.model.comparison import Comparison, Verdict
from benchpy.model.result import Result
from benchpy.model.status import FAILURES, SUCCESSES, Status

_RAN = SUCCESSES - {Status.LISTED}
# oneDNN 3.5 renamed these kernels.
_RENAMES = {"brg_matmul:": "brg:", "brg_conv_fwd:": "brgconv:"}


def compare_statuses(base: Result | None, new: Result | None) -> Comparison:
    """The verdict is `untimed` where the times have to decide."""
    known = new or base
    assert known
    verdict, reason = _verdict(base, new)
    base_impl, new_impl = base.impl if base else "", new.impl if new else ""
    return Comparison(
        known.index,
        known.driver,
        known.problem,
        verdict,
        blocks=verdict in (Verdict.BROKEN, Verdict.MISSING),
        reason=reason,
        name=known.name,
        isa=known.isa,
        threads=known.threads,
        base_status=base.status if base else None,
        new_status=new.status if new else None,
        base_impl=base_impl,
        new_impl=new_impl,
        impl_changed=bool(base_impl and new_impl) and _old_name(base_impl) != _old_name(new_impl),
        repro=known.repro,
    )


def _old_name(impl: str) -> str:
    for new, old in _RENAMES.items():
        impl = impl.replace(new, old)
    return impl


def _told(result: Result) -> str:
    return f"{result.status}: {result.reason}" if result.reason else result.status


def _verdict(base: Result | None, new: Result | None) -> tuple[Verdict, str]:
    if new is None:
        return Verdict.MISSING, "absent from the new run"
    for side, result in (("new", new), ("base", base)):
        if result and result.status is Status.ERROR:  # nothing was learnt, so nothing may pass
            return Verdict.BROKEN, f"{side} {_told(result)}"
    if expectation := new.details.get("expected_failure"):
        return Verdict.FAILING, f"{_told(new)}; expected: {expectation}"
    base_ran, base_failed = base and base.status in _RAN, base and base.status in FAILURES
    if new.status in FAILURES:
        if base_failed:
            return Verdict.FAILING, f"on the base too; {_told(new)}"
        return Verdict.BROKEN, _told(new)
    if new.status not in _RAN:
        if base_ran:
            lost = Verdict.BROKEN if new.status is Status.UNSUPPORTED else Verdict.MISSING
            return lost, _told(new)
        return (Verdict.FAILING if base_failed else Verdict.SKIPPED), _told(new)
    if base is None:
        return Verdict.ADDED, "absent from the base"
    if base_failed and new.status is not Status.PASSED:
        return Verdict.FAILING, f"{new.status} now; the base {_told(base)}"
    if not base_ran:
        return (Verdict.FIXED if base_failed else Verdict.ADDED), f"base {_told(base)}"
    expectation = new.details.get("now_passes")
    return Verdict.UNTIMED, f"passes, though expected to fail: {expectation}" if expectation else ""


def compare_stored(
    base: Result | None, new: Result | None, threshold: float, times_block: bool
) -> Comparison:
    """Times that were not paired have no confidence interval.

    In its place stand the ratios of the least and of the typical times, which must agree.
    """
    comparison = compare_statuses(base, new)
    if comparison.verdict is not Verdict.UNTIMED or not (base and new):
        return comparison
    before, after = base.time_ms or {}, new.time_ms or {}
    shared = [statistic for statistic in ("median", "mean", "min") if statistic in before]
    if not (shared := [statistic for statistic in shared if statistic in after]):
        return comparison
    main = "min" if "min" in shared and "median" not in shared else shared[0]
    ratios = [after[statistic] / before[statistic] for statistic in (shared[0], shared[-1])]
    low, high, limit = min(ratios), max(ratios), 1 + threshold / 100
    if low > limit:
        comparison.verdict, comparison.blocks = Verdict.REGRESSED, times_block
    elif high < 1 / limit:
        comparison.verdict = Verdict.IMPROVED
    else:
        comparison.verdict = Verdict.UNCHANGED if high <= limit else Verdict.INCONCLUSIVE
    comparison.base_ms, comparison.new_ms = before[main], after[main]
    comparison.ratio, comparison.interval = after[main] / before[main], [low, high]
    comparison.threshold = threshold
    return comparison
