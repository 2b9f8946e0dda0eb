"""What a call of a Session returns."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchpy.model.answers import Cliff, Total
from benchpy.model.comparison import Comparison, Record
from benchpy.model.finding import Finding
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.verdict import Verdict, fails
from benchpy.report import Stream, check_outputs, deliver
from benchpy.store.output_files import check_writable
from benchpy.workflows.keywords import File
from benchpy.writers.findings import save_batch
from benchpy.writers.flat import FlatRow, flat_rows
from benchpy.writers.summary import Summary
from benchpy.writers.text import section_lines


class Run(list[Result]):
    """A run's Results in problem order, with its verdict and all else that it found."""

    def __init__(
        self,
        records: Sequence[Record],
        summary: Summary,
        warnings: Iterable[str],
        findings: Iterable[Finding],
    ):
        super().__init__(record for record in records if isinstance(record, Result))
        self.comparisons = [record for record in records if isinstance(record, Comparison)]
        self.totals: list[Total] = summary.totals
        self.cliffs: list[Cliff] = list(summary.cliffs)
        self.info: RunInfo = summary.info
        self.verdict: Verdict = summary.verdict
        self.warnings = list(warnings)
        self.findings = list(findings)
        self._summary = summary

    @property
    def failures(self) -> list[Record]:
        """The records that fail the run."""
        return [record for record in self._records() if fails(self.info, record)]

    def summary(self) -> str:
        """The text that closes this run on the command line."""
        sections = [*self.info.opening, *self._summary.sections, *self._summary.answers[::-1]]
        return "\n".join([*self._summary.screen_lines(), *section_lines(sections)])

    def rows(self) -> list[FlatRow]:
        """A flat dictionary for each Result, or for each Comparison where the run has those."""
        return flat_rows(self._records(), self._summary)

    def save(self, *files: File) -> None:
        """Writes reports, as `-o` does. The suffix picks the format."""
        paths = [Path(file) for file in files]
        check_outputs(paths, (), self.warnings.append)
        sections, cliffs = self._summary.sections, self.cliffs
        deliver(Stream(self.info, self._records(), paths, lambda: sections, cliffs=lambda: cliffs))

    def save_findings(self, file: File) -> None:
        """Writes the findings of `fuzz` or `shrink` as a batch file."""
        check_writable(Path(file))
        save_batch(self.findings, Path(file))

    def _records(self) -> list[Record]:
        return [*self, *self.comparisons]
