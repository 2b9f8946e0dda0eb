"""How long it all takes."""

from collections.abc import Sequence

from benchpy.analysis.totals import Totals
from benchpy.model.answers import Total
from benchpy.model.table import Answer, Section, Table
from benchpy.model.wording import counted, number
from benchpy.writers import cells
from benchpy.writers.labels import SeriesNames, labels_of


def total_answers(totals: Totals, names: SeriesNames) -> list[Answer]:
    records = totals.records
    if not records:
        if all(result.series in totals.lacking for result in totals.examples):  # nothing was timed
            return []
        return [
            [
                "There is no total, since no problem has a time everywhere.",
                *omissions(totals, names),
            ]
        ]
    covered = f"{counted(records[0].problems, 'problem')}, weighted by *N counts"
    if len(records) == 1 and not totals.lacking:
        line = f"The total is {number(records[0].ms)} ms, for {covered}."
        if totals.left_out:
            line += f" It leaves out {totals.left_out:,} without a time."
        return [[line, *_doubts(records)]]
    lead = f"In total, {names[records[0].series]} takes {number(records[0].ms)} ms."
    if len(records) > 1:
        lead = _comparison(records, names)
    if totals.left_out:
        problems = records[0].problems
        covered = f"only {problems:,} of {problems + totals.left_out:,} problems, by *N counts"
    return [[f"{lead} Totals cover {covered}.", _table(records, names), *omissions(totals, names)]]


def _comparison(records: Sequence[Total], names: SeriesNames) -> str:
    """Speed-ups are over the first total, so that is one of the two."""
    first, *rest = records
    rival = min(rest, key=lambda total: total.ms)
    speedup, interval = rival.speedup, rival.speedup_interval
    if not speedup:
        return "The totals are 0, since every count is."
    faster, slower = names[rival.series], names[first.series]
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
    shown["of"] = [names[total.series] for total in records]
    return Table(list(zip(*shown.values(), strict=True)), list(shown), range(len(shown) - 1))


def _doubts(records: Sequence[Total]) -> Section:
    if disturbed := records[0].disturbed:
        return [f"It rests on {counted(disturbed, 'disturbed time')}."]
    return []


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
        why = "absent elsewhere" if result.time_ms else f"{result.status} in {names[result.series]}"
        rows.append((f"#{result.index}", f"{label}: {why}"))
    section.append(Table(rows))
    if hidden := totals.left_out - len(rows):
        section.append(f"  and {hidden:,} more, which each lack a time among the results")
    return section
