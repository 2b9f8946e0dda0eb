"""A run's answer: one headline, and the sections that support it."""

from benchpy.analysis.summary import Summary
from benchpy.model.table import Answer, Figures
from benchpy.writers.answers.curves import curve_answer
from benchpy.writers.answers.history import history_answer
from benchpy.writers.answers.ranking import impl_answer, variant_sections
from benchpy.writers.answers.totals import total_answer
from benchpy.writers.series_names import SeriesNames


def answer_of(summary: Summary) -> Answer:
    """The most direct section comes first."""
    info, names = summary.info, SeriesNames(summary.info)
    if summary.history:
        return history_answer(summary.history, summary.totals, info, names)
    found = (
        curve_answer(summary.curves, summary.cliffs, info, names),
        impl_answer(summary, names),
        total_answer(summary.totals, names),
    )
    headline = ""
    sections: list[Figures] = []
    for answer in filter(None, found):
        sections += [[answer.headline], *answer.sections] if headline else answer.sections
        headline = headline or answer.headline
    if headline and (summary.totals.untrusted or 2 * summary.disturbed > summary.timed):
        times = f"{summary.disturbed:,} of {summary.timed:,} times"
        headline = f"Other work disturbed {times}, so this answer cannot be trusted. {headline}"
    return Answer(headline, [*sections, *variant_sections(summary)])
