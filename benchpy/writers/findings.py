"""The findings of `fuzz` and `shrink`, as text and as a batch file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchpy.model.finding import Finding
from benchpy.model.table import Section
from benchpy.model.wording import counted
from benchpy.store.output_files import writing_to
from benchpy.writers import cells


def reported(findings: Sequence[Finding], batch_files: Sequence[Path]) -> list[Section]:
    """Writes the batch files. Gives a section for each finding and each file."""
    sections: list[Section] = []
    for heading, group in _groups(findings):
        sections.append([heading])
        for finding in group:
            title, *details = *_description(finding), finding.result.repro or finding.result.problem
            sections.append([title, *(f"  {line}" for line in details)])
    for path in batch_files:
        save_batch(findings, path)
        sections.append([f"Wrote {path}"])
    return sections


def save_batch(findings: Sequence[Finding], path: Path) -> None:
    """Writes a batch file. ISA and threads hold for a whole run, so the comments have them."""
    lines = ["# Each comment ends with the command that repeats the failure below it."]
    for finding in findings:
        comments = [*_description(finding), *(finding.result.repro or "").splitlines()]
        lines += ["", *(f"# {comment}" for comment in comments)]
        lines += batch_lines(finding.result.problem, finding.settings)
    with writing_to(path):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")


def batch_lines(problem: str, settings: Sequence[str]) -> list[str]:
    """A problem's line with its --fill and --check, so that it stands alone in a batch file."""
    lines = [" ".join(["--reset", *settings, problem.partition(" ")[2]])]
    if settings:  # --reset would leave them in force
        lines.append(" ".join(word.partition("=")[0] + "=" for word in settings))
    return lines


def _groups(findings: Sequence[Finding]) -> Iterator[tuple[str, list[Finding]]]:
    """The new findings, even if there are none, and then the others. Each kind has a heading."""
    kinds = {
        "New findings": [f for f in findings if not (f.known_bug or f.resembles)],
        "Not known as found, but shrunk to a known bug": [f for f in findings if f.resembles],
        "Known bugs": [f for f in findings if f.known_bug],
    }
    for position, (title, group) in enumerate(kinds.items()):
        if group:
            failures = counted(sum(finding.count for finding in group), "failure")
            yield f"{title}: {len(group):,}, from {failures}", group
        elif findings and position == 0:
            yield f"{title}: none", group


def _description(finding: Finding) -> Iterator[str]:
    result = finding.result
    yield f"{result.status.upper()}: {' '.join(result.reason.split())}"
    place = f"oneDNN {result.lib}, {result.isa}, threads: {result.threads}"
    yield ", ".join(filter(None, [place, result.impl, f"failures like it: {finding.count:,}"]))
    if finding.known_bug:
        yield cells.known_bug(finding.known_bug)
    elif finding.resembles:
        yield f"only the shrunk line matches {cells.known_bug(finding.resembles)}"
    if not finding.repeats:
        yield "not shrunk: alone in a fresh worker it did not fail in this way"
    elif not finding.minimal:
        yield "may not be minimal: shrinking stopped early"
    if finding.original.problem != result.problem:
        yield f"found as: {finding.original.problem}"
