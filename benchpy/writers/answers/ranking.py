"""Which variant or implementation is the fastest, and what had to follow from the variants."""

from collections.abc import Iterator

from benchpy.analysis.ratios import speedup_between
from benchpy.analysis.summary import Summary
from benchpy.model.result import Result
from benchpy.model.status import FAILURES
from benchpy.model.table import Answer, Section, Table
from benchpy.model.wording import counted, joined
from benchpy.writers.series_names import SeriesNames

_SHOWN_ADJUSTMENTS = 30


def impl_answer(summary: Summary, names: SeriesNames) -> Answer | None:
    """Whether the library chose well among the implementations of --all-impls."""
    if not (summary.info.all_impls and summary.info.targets):
        return None
    contests = summary.contests
    cases = f"{counted(contests.choices, 'case')} with several implementations"
    if not contests.poor_choices:
        found = "wrong or clearly slower than another" if summary.timed else "wrong"
        return Answer(f"In {cases}, the library's choice is never {found}.")
    section: Section = []
    for chosen, better in contests.examples:
        if chosen.status in FAILURES:
            text = f"{chosen.impl} {chosen.status}, but {better.impl} passed"
        else:
            speedup, _ = speedup_between(chosen, better)
            text = f"{better.impl} is {speedup:.2f}x as fast as {chosen.impl}"
        place = f" on {names.targets[chosen.target]}" if len(names.targets) > 1 else ""
        section += [f"{text}{place}:", f"  {_line(better)}"]
    if hidden := contests.poor_choices - len(contests.examples):
        section.append(f"... and {hidden:,} more, where the library's choice has no `rank` of 1")
    poor = f"{contests.poor_choices:,} of {cases}"
    return Answer(f"In {poor}, the library's choice is wrong or clearly slower.", [section])


def _line(result: Result) -> str:
    """The problem's line, with the setting that makes it this implementation."""
    driver, _, rest = result.problem.partition(" ")
    nth_impl = f"--nth-impl={result.nth_impl}" if result.nth_impl else ""
    return joined(driver, nth_impl, rest, separator=" ")


def variant_sections(summary: Summary) -> Iterator[Section]:
    wins = summary.contests.wins
    if len(wins) > 1:  # else the totals say as much
        told = (f"{name} in {counted(count, 'case')}" for name, count in wins.most_common())
        yield [f"The fastest variant differs: it is {', '.join(told)}."]
    if shown := sorted(summary.adjustments.most_common(_SHOWN_ADJUSTMENTS)):
        rows = [(variant, counted(count, "problem"), text) for (variant, text), count in shown]
        section: Section = ["What the variants did, besides setting their options:", Table(rows)]
        if len(summary.adjustments) > len(shown):
            section.append("Each result's `adjustments` in a .jsonl or .csv file have the rest.")
        yield section
