"""benchdnn's text: status lines, perf lines and the closing summary."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, TextIO

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Record
from benchpy.model.fault import FaultKind
from benchpy.model.problem import OptionValues, Problem
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import Mode, Settings
from benchpy.model.status import FAILURES, SkipCause, Status
from benchpy.parsers.settings import (
    CANONICAL,
    PERF_TEMPLATE,
    SUMMARY,
    TEXT_OPTIONS,
    VERBOSE,
    settings_from,
)
from benchpy.writers.base import Writer
from benchpy.writers.benchdnn_repro import repro_line
from benchpy.writers.perf_report import PerfReport

_SHOWN_FAILURES = 10
_COUNTED = ("passed", "skipped", "mistrusted", "unimplemented", "invalid_arguments", "failed")
_FAILING_WORDS = ("UNIMPLEMENTED", "INVALID_ARGUMENTS", "FAILED")
_UNCHECKED_WORDS = {Mode.CREATE: "INITIALIZED", Mode.RUN: "EXECUTED"}
# The phrases that scripts look for.
_PHRASES: dict[SkipCause | None, str] = {
    SkipCause.BEFORE_START: "Skip-start option hit",
    SkipCause.FILTER: "Skip-impl option hit",
    SkipCause.MEMORY: "Not enough RAM",
}
_TEXT_DEFAULTS = {option.name: option.defaults[0] for option in TEXT_OPTIONS}


class BenchdnnWriter(Writer):
    def __init__(
        self,
        stream: TextIO,
        info: RunInfo,
        problem_at: Callable[[int], Problem],
        final_controls: Mapping[str, Any],
    ):
        """`problem_at` gives the problem of an index, with all its controls."""
        super().__init__(stream, info)
        self._problem_at = problem_at
        self._summaries = OptionValues({**_TEXT_DEFAULTS, **final_controls})[SUMMARY]
        self._words: Counter[str] = Counter()
        self._impls: Counter[str] = Counter()
        self._least_ms = self._mean_ms = 0.0
        self._creations = 0
        self._descriptor_ms = self._primitive_ms = 0.0
        self._failures: list[str] = []
        self._template = ""

    def start(self) -> None:
        self._started = self._last = perf_counter()
        self._several_targets = len(self.info.targets) > 1

    def add(self, record: Record) -> None:
        if isinstance(record, Result):
            self._add_result(record)
            if record.status is not Status.LISTED:
                self.stream.flush()  # the library's lines for the next problem must come later

    def _add_result(self, result: Result) -> None:
        problem = self._problem_at(result.index)
        settings = settings_from(problem.controls)
        text = OptionValues(_TEXT_DEFAULTS | dict(problem.controls))
        repro = self._repro(problem, result, settings, text[CANONICAL])
        word = self._word(result, settings.mode)
        self._count(word, result)
        if text[VERBOSE] >= 1:
            self.write_lines(f"create: {repro}")
        if text[VERBOSE] >= 5 and result.impl:
            self.write_lines(f"oneDNN implementation: {result.impl}")
        if text[VERBOSE] >= 1 and word != "LISTED":
            self.write_lines(f"run: {repro}")
        if (reason := _reason(result)) and (word in _FAILING_WORDS or text[VERBOSE] >= 2):
            self.write_lines(f"{'Error' if word in _FAILING_WORDS else 'Note'}: {reason}")
        before, self._last = self._last, perf_counter()
        ms = (self._last - before) * 1e3
        line = f"{result.index}:{word}{_remark(word, result)} ({ms:.0f} ms) __REPRO: {repro}"
        if word != "PASSED" or settings.mode.verifies:
            self.write_lines(line)
        if word in _FAILING_WORDS and len(self._failures) < _SHOWN_FAILURES:
            self._failures.append(line)
        if settings.mode.times:
            report = PerfReport(text[PERF_TEMPLATE], problem.driver)
            if report.template != self._template:
                self._template = report.template
                self.write_lines(*report.heading())
            self.write_lines(report.line(problem, result, repro))

    def _word(self, result: Result, mode: Mode) -> str:
        status = result.status
        if status is Status.UNCHECKED:
            return _UNCHECKED_WORDS.get(mode, "PASSED")
        if status is Status.UNSUPPORTED:
            return "UNIMPLEMENTED" if result.is_faulty or status in self.info.fail_on else "SKIPPED"
        if status is Status.INVALID:
            return "INVALID_ARGUMENTS"
        return "FAILED" if status in FAILURES else status.upper()

    def _count(self, word: str, result: Result) -> None:
        counted = "passed" if word in _UNCHECKED_WORDS.values() else word.lower()
        self._words.update(("tests", counted))
        if word in _FAILING_WORDS and counted != "failed":
            self._words["failed"] += 1
        if result.impl and word != "SKIPPED":
            self._impls[result.impl] += 1
        if times := result.time_ms:
            self._least_ms += times.min
            self._mean_ms += times.mean or 0
        if creation := result.create_ms:
            self._creations += 1
            self._descriptor_ms += creation.descriptor
            self._primitive_ms += creation.primitive

    def _repro(self, problem: Problem, result: Result, settings: Settings, whole: bool) -> str:
        flags = []
        if self._several_targets and result.lib:
            flags = [f"--lib={result.lib}", f"--isa={result.isa}", f"--threads={result.threads}"]
        if self.info.wrap:
            flags.append(shlex.quote(f"--wrap={self.info.wrap}"))
        return repro_line(problem, settings, flags, with_defaults=whole)

    def finish(self, summary: Summary) -> None:
        impls = sorted(self._impls.items(), key=lambda item: (-item[1], item[0]))
        if impls and "impl" in self._summaries:
            self.write_lines(*_implementation_table(impls))
        if impls and "impl-csv" in self._summaries:
            self.write_lines(
                ",".join(["benchdnn_summary,impl_names", *(f"{i}:{n}" for i, n in impls)])
            )
        if self._failures and "failures" in self._summaries:
            title = "= Failed cases summary (--summary=no-failures to disable) ="
            self.write_lines("=" * len(title), title, "=" * len(title), *self._failures, "=" * 28)
        self.write_lines(" ".join(f"{n}:{self._words[n]}" for n in ("tests", *_COUNTED, "listed")))
        if self._template:
            self.write_lines(f"total perf: min(ms):{self._least_ms:g} avg(ms):{self._mean_ms:g}")
        total = perf_counter() - self._started
        line = f"total: {total:.2f}s;"
        if self._creations:
            for title, ms in (
                ("create_pd", self._descriptor_ms),
                ("create_prim", self._primitive_ms),
            ):
                line += f" {title}: {ms / 1e3:.2f}s ({ms / 1e3 / total:.0%});"
        self.write_lines(line)
        # benchdnn's text stays as it is.
        verdict = summary.verdict
        remarks = [*verdict.gaps, *verdict.not_run, summary.tally.allowance()]
        if remarks := list(filter(None, remarks)):
            self.stream.flush()
            print(*remarks, sep="\n", file=sys.stderr)


def _reason(result: Result) -> str:
    """As benchdnn does, this names the call. The verdict's causes follow on standard error."""
    call = result.unimplemented_call
    return f"{call} answered unimplemented" if call else result.reason


def _remark(word: str, result: Result) -> str:
    """What stands in parentheses after the status."""
    reason = " ".join(_reason(result).replace("(", "[").replace(")", "]").split())
    if word == "SKIPPED" and result.status is Status.UNSUPPORTED:
        return f" (Case not supported: {reason})"
    if word == "SKIPPED":
        return f" ({_PHRASES.get(result.skip_cause, reason)})"
    if word != "FAILED" or not (fault := result.fault):
        return ""
    if fault.kind is FaultKind.REFERENCE_IMPL:
        return " (Ref Impl Not Expected)"
    if result.status is not Status.FAILED:
        return f" ({result.status})"
    return f" (errors:{fault.wrong} total:{fault.total})" if fault.wrong and fault.total else ""


def _implementation_table(impls: list[tuple[str, int]]) -> list[str]:
    title = "= Implementation statistics (--summary=no-impl to disable) ="
    total, longest = sum(n for _, n in impls), max(len(name) for name, _ in impls)
    rows = [f"| {name:>{longest}} : {n} ({n / total:.0%})" for name, n in impls]
    width = max(len(title), *(len(row) + 2 for row in rows))
    return ["=" * width, title, "=" * width, *(f"{row:{width - 1}}|" for row in rows), "=" * width]
