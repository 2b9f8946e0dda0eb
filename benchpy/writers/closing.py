"""The words that close every run: the counts, the first failures, the verdict and the answer."""

from collections.abc import Iterator

from benchpy.analysis.summary import KEPT_FAILURES, Summary
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.run_info import ComparisonTerms
from benchpy.model.wording import counted, joined, number
from benchpy.writers import cells
from benchpy.writers.answers.collection import answer_of
from benchpy.writers.text import section_lines

_SHOWN_REASONS = 5


def closing_lines(summary: Summary, width: int | None, wraps_all: bool = False) -> list[str]:
    """The last lines stay in sight. They have what calls for action, or else the answer.

    Unless `wraps_all`, the verdict stays on one line, where a script can find it.
    """
    headline, details = answer_of(summary)
    before = section_lines([*summary.sections, *reversed(details)], width)
    verdict = section_lines([verdict_lines(summary)], width if wraps_all else None)
    answer = section_lines([[headline]], width) if headline else []
    if summary.verdict.passed:
        return [*before, *verdict, *answer][1:]
    return [*before, *answer, *verdict][1:]


def overview(summary: Summary) -> list[str]:
    """The counts, and then indented lines that elaborate on them."""
    if terms := summary.info.comparison:
        return _overview_of_comparisons(summary, terms)
    lines = [summary.tally.counts()]
    reasons = *summary.reasons.most_common(_SHOWN_REASONS), *summary.expectations.items()
    lines += [f"  {count:,} {reason}" for reason, count in reasons]
    lines += _known_bug_lines(summary)
    if summary.reference_kernels:
        lines.append(f"  {summary.reference_kernels:,} fell to a slow ref implementation")
    if summary.disturbed:
        lines.append(f"  {summary.disturbed:,} disturbed by other work on the machine")
    return lines


def _known_bug_lines(summary: Summary) -> list[str]:
    bugs = summary.tally.known_bugs
    how = "allowed" if summary.info.allow_known_bugs else "recognised"
    shown = bugs.most_common(_SHOWN_REASONS)
    lines = [f"  {count:,} {how} as {cells.known_bug(bug_id)}" for bug_id, count in shown]
    if others := bugs.total() - sum(count for _, count in shown):
        lines.append(f"  {others:,} {how} as {counted(len(bugs) - len(shown), 'other known bug')}")
    return lines


def _overview_of_comparisons(summary: Summary, terms: ComparisonTerms) -> list[str]:
    changes = summary.tally.changes
    counts = ", ".join(f"{changes[c]:,} {c}" for c in Change if changes[c]) or "no results"
    lines = [f"{counts} (threshold {terms.threshold:g}%)"]
    if mean := summary.mean_ratio:
        lines += [f"  geometric mean of the times: {cells.change(mean)}"]
        lines += _total_lines(summary, terms)
    if all(summary.creation_ms):
        lines.append(f"  creation of all: {_from_to(*summary.creation_ms)}")
    if summary.changed_impls:
        lines.append(f"  {summary.changed_impls:,} changed implementation")
    if mean and not terms.paired:
        lines.append("  unpaired timings are weaker evidence than `benchpy gate`")
    return lines


def _total_lines(summary: Summary, terms: ComparisonTerms) -> Iterator[str]:
    places = summary.compared_totals
    for place, totals in places.items():
        if not (totals.records and totals.records[0].ms):
            continue
        base, new = totals.records
        text = _from_to(base.ms, new.ms)
        if terms.paired and new.speedup_interval:
            high, low = (cells.change(1 / speedup) for speedup in new.speedup_interval)
            text += f", within {low} to {high}"
        yield f"  total on {cells.place(place)}: {text}" if len(places) > 1 else f"  total: {text}"
        if totals.left_out:
            problems = counted(base.problems + totals.left_out, "problem")
            yield f"    it covers only the {base.problems:,} of {problems} with times on both sides"
    if any(totals.has_counts for totals in places.values()):
        yield f"  in a total, {cells.COUNTS}"


def _from_to(before: float, after: float) -> str:
    return f"{cells.change(after / before)} ({number(before)} to {number(after)} ms)"


def verdict_lines(summary: Summary) -> list[str]:
    """The overview, the first failures with their commands, and the verdict."""
    verdict, new, known = summary.verdict, summary.new_failures, summary.known_failures
    if summary.info.comparison:
        repros = [line for failure in new for line in (*_told(failure), "")]
        return [*repros, *overview(summary), str(verdict)]
    lines = overview(summary)
    failures = [*new, *known][:KEPT_FAILURES]  # known bugs must not crowd out what is new
    for failure in failures:
        lines += ["", *_told(failure)]
    if (hidden := summary.tally.failed_results - len(failures)) > 0:
        lines += ["", f"... and {hidden:,} more failures; -o FILE.jsonl keeps them all"]
    if failures:
        lines.append("")
    if known and not new:
        lines.append("Every failure is a known bug, which --allow-known-bugs would allow.")
    # The counts say as much for a clean run, and for a listing, which runs nothing.
    if not verdict.passed or (verdict.caveats and summary.info.targets):
        lines.append(str(verdict))
    return lines


def _told(failure: Record) -> tuple[str, str]:
    if isinstance(failure, Comparison):
        title = f"{failure.verdict.upper()} #{failure.index}"
        change = f"time {cells.change(failure.ratio)}" if failure.ratio else ""
        reason = joined(change, failure.reason)
    else:
        place = joined(f"oneDNN {failure.lib}", failure.isa, failure.impl, separator=", ")
        place = joined(place, failure.known_bug and f"known bug {failure.known_bug}")
        title, reason = f"{failure.status.upper()} #{failure.index} ({place})", failure.reason
    return f"{title}: {reason}", f"  {failure.repro or failure.problem}"
