"""Says why problems did not run, in words that many of them share."""

from collections import Counter

from benchpy.model.outcome import Outcome
from benchpy.model.status import SkipCause

_PHRASES = {
    SkipCause.MEANINGLESS: "the options have no meaning together",
    SkipCause.FILTER: "the implementation filter left none",
    SkipCause.MEMORY: "there is too little memory",
    SkipCause.BEFORE_START: "they come before --start",
    SkipCause.UNUSABLE_GRAPH: "the graph's tensors are not fully or rightly described",
    SkipCause.OLD_LIBRARY: "the library is too old",
    SkipCause.FEATURE: "this build or benchpy lacks a feature",
    SkipCause.NO_KERNEL: "the library has no kernel",
    SkipCause.DECLINED: "the library declined what it should run",
}


def why_not_run(outcome: Outcome) -> str | None:
    """The cause of an outcome that did not run. benchdnn's output and older files have none."""
    if outcome.skip_cause is None:
        return None
    return _PHRASES.get(outcome.skip_cause, outcome.reason)  # the others name the type or the ISA


def not_run_clause(causes: Counter[str], total: int) -> str:
    """A clause of a verdict, as in `48 of 56 did not run (this CPU has no bf16)`."""
    if not causes:
        return ""
    shown = causes.most_common()
    told = ", ".join(f"{cause}: {count:,}" for cause, count in shown)
    if len(shown) == 1:
        told = shown[0][0]
    return f"{causes.total():,} of {total:,} did not run ({told})"
