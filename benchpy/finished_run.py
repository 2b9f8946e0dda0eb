"""What a call of a Session returns."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchpy.analysis.summary import Summary
from benchpy.model.answers import Cliff, Total
from benchpy.model.comparison import Comparison, Record
from benchpy.model.finding import Finding
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.verdict import Verdict, fails
from benchpy.report import Stream, check_outputs, deliver
from benchpy.store.output_files import check_writable
from benchpy.workflows.arguments import path_of
from benchpy.workflows.keywords import File
from benchpy.writers.closing import closing_lines
from benchpy.writers.findings import save_batch
from benchpy.writers.flat import FlatRow, flat_rows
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
        self.totals: list[Total] = summary.total_records
        self.cliffs: list[Cliff] = list(summary.cliffs)
        self.info: RunInfo = summary.info
        self.verdict: Verdict = summary.verdict
        self.warnings = list(warnings)
        self.findings = list(findings)
        self.ending = summary.tally.coverage.ending
        self._as_delivered, self._sections = records, summary.sections

    def _summary(self) -> Summary:
        """It is made anew, since it has open files, which could not be pickled."""
        return deliver(self._stream(self._as_delivered))

    @property
    def failures(self) -> list[Record]:
        """The records that fail the run."""
        return [record for record in self._records() if fails(self.info, record)]

    def summary(self) -> str:
        """Returns the text that closes this run on the command line."""
        opening = section_lines([*self.info.opening, []])[1:]
        return "\n".join([*opening, *closing_lines(self._summary(), width=None)])

    def rows(self) -> list[FlatRow]:
        """Returns a flat dictionary for each Result, or for each Comparison if there are any."""
        return flat_rows(self._records(), self._summary())

    def save(self, *files: File) -> None:
        """Writes a report to each path, as `-o` does. The suffix picks the format."""
        paths = [path_of(file) for file in files]
        check_outputs(paths, (), self.warnings.append)
        deliver(self._stream(self._records(), paths))

    def save_findings(self, file: File) -> None:
        """Writes the findings of `fuzz` or `shrink` as a batch file."""
        path = path_of(file)
        check_writable(path)
        save_batch(self.findings, path)

    def _stream(self, records: Sequence[Record], outputs: Sequence[Path] = ()) -> Stream:
        return Stream(
            self.info,
            records,
            outputs,
            sections=lambda: self._sections,
            cliffs=lambda: self.cliffs,
            ending=lambda: self.ending,
        )

    def _records(self) -> list[Record]:
        return [*self, *self.comparisons]
