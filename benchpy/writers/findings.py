"""The findings of `fuzz` and `shrink`, as text and as a batch file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchpy.model.finding import Finding
from benchpy.model.table import Section
from benchpy.store.output_files import writing_to


def reported(findings: Sequence[Finding], batch_files: Sequence[Path]) -> list[Section]:
    """Writes the batch files. Gives a section for each finding and each file."""
    sections: list[Section] = []
    for finding in findings:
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
        words = "--reset", *finding.settings, finding.result.problem.partition(" ")[2]
        lines.append(" ".join(words))
        if finding.settings:  # --reset would leave them in force
            lines.append(" ".join(word.partition("=")[0] + "=" for word in finding.settings))
    with writing_to(path):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")


def _description(finding: Finding) -> Iterator[str]:
    result = finding.result
    yield f"{result.status.upper()}: {' '.join(result.reason.split())}"
    place = f"oneDNN {result.lib}, {result.isa}, threads: {result.threads}"
    yield ", ".join(filter(None, [place, result.impl, f"failures like it: {finding.count:,}"]))
    if not finding.repeats:
        yield "not shrunk: alone in a fresh worker it did not fail in this way"
    elif not finding.minimal:
        yield "may not be minimal: shrinking stopped early"
    if finding.original.problem != result.problem:
        yield f"found as: {finding.original.problem}"
