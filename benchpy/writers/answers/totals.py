"""How long it all takes."""

from collections.abc import Sequence

from benchpy.analysis.totals import Totals
from benchpy.model.answers import Total
from benchpy.model.labels import labels_of
from benchpy.model.table import Answer, Section, Table
from benchpy.model.wording import counted, number
from benchpy.writers import cells
from benchpy.writers.series_names import SeriesNames


def total_answer(totals: Totals, names: SeriesNames) -> Answer | None:
    records, left_out = totals.records, omissions(totals, names)
    if not records:
        if all(result.series in totals.lacking for result in totals.examples):  # nothing was timed
            return None
        return Answer("There is no total, since no problem has a time everywhere.", [left_out])
    problems = counted(records[0].problems + totals.left_out, "problem")
    if totals.left_out:
        problems = f"{records[0].problems:,} of {problems}"
    counts = f", where {cells.COUNTS}" if totals.has_counts else ""
    logged = f" In the log it is {number(totals.logged_ms)} ms." if totals.logged_ms else ""
    if len(records) == 1:
        place = f" with {names[records[0].series]}" if totals.lacking else ""
        total = f"The total time of {problems}{place} is {number(records[0].ms)} ms{counts}."
        return Answer(total + logged, [left_out] if totals.lacking else [])
    section: Section = [
        f"The total time of {problems}{counts}.{logged}",
        _table(records, names),
        *left_out,
    ]
    part = f" That is for {problems}." if totals.left_out else ""
    return Answer(_comparison(records, names) + part, [section])


def _comparison(records: Sequence[Total], names: SeriesNames) -> str:
    """Speed-ups are over the first total, so that is one of the two."""
    first, *rest = records
    fastest = min(rest, key=lambda total: total.ms)
    speedup, interval = fastest.speedup, fastest.speedup_interval
    if not speedup:
        return "The totals are 0, since every count is."
    faster, slower = names[fastest.series], names[first.series]
    if interval and interval[0] <= 1 <= interval[1]:
        return f"In total, {faster} is not clearly faster or slower than {slower}."
    if speedup < 1:
        faster, slower, speedup = slower, faster, 1 / speedup
    return f"In total, {faster} is the fastest: {speedup:.2f}x as fast as {slower}."


def _table(records: Sequence[Total], names: SeriesNames) -> Table:
    columns = {
        "total ms": [number(total.ms) for total in records],
        "speed-up": [cells.speedup(total.speedup, None) for total in records],
        "90% interval": [cells.factors(total.speedup_interval) for total in records],
        "efficiency": [cells.percent(total.efficiency) for total in records],
        "disturbed": [f"{total.disturbed:,}" if total.disturbed else "" for total in records],
    }
    shown = {title: texts for title, texts in columns.items() if any(texts)}
    shown["run with"] = [names[total.series] for total in records]
    return Table(list(zip(*shown.values(), strict=True)), list(shown), range(len(shown) - 1))


def omissions(totals: Totals, names: SeriesNames) -> Section:
    """What the totals leave out."""
    section: Section = []
    for series, count in totals.lacking.items():
        timed = f"only {counted(count, 'problem')}" if count else "no problem"
        section.append(f"There is no total for {names[series]}, where {timed} could be timed.")
    if not totals.left_out:
        return section
    section.append(f"Every total leaves out {counted(totals.left_out, 'problem')}:")
    rows = []
    for result, label in zip(totals.examples, labels_of(totals.examples), strict=True):
        why = f"{result.status} with {names[result.series]}"
        if result.time_ms:
            why = "it has no result elsewhere"
        rows.append((f"#{result.index}", f"{label}: {why}"))
    section.append(Table(rows))
    if hidden := totals.left_out - len(rows):
        section.append(f"  and {hidden:,} more, which each lack a time among the results")
    return section
