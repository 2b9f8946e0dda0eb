"""benchdnn's text: status lines, perf lines and the closing summary."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any, TextIO

from benchpy.drivers import get_driver
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.status import FAILURES, Status
from benchpy.parsers.settings import TEXT_OPTIONS, repro_flags, settings_from
from benchpy.writers.base import Writer
from benchpy.writers.perf_report import PerfReport

_SHOWN_FAILURES = 10
_COUNTED = ("passed", "skipped", "mistrusted", "unimplemented", "invalid_arguments", "failed")
_FAILING_WORDS = ("UNIMPLEMENTED", "INVALID_ARGUMENTS", "FAILED")
_UNCHECKED_WORDS = {"I": "INITIALIZED", "R": "EXECUTED"}
# Parts of our reasons, and the phrases that scripts look for.
_PHRASES = {
    "--start": "Skip-start option hit",
    "implementation filter": "Skip-impl option hit",
    "memory": "Not enough RAM",
}
_TEXT_DEFAULTS = {option.name: option.defaults[0] for option in TEXT_OPTIONS}


def benchdnn_ms(mode: str) -> float:
    """How long benchdnn times a problem unless told."""
    return 10 if mode == "F" else 3000


class BenchdnnWriter(Writer):
    """`problem_at` gives the problem of an index, with all its controls."""

    def __init__(
        self,
        stream: TextIO,
        problem_at: Callable[[int], Problem],
        final_controls: Mapping[str, Any],
        also_failing: Collection[Status],
    ):
        super().__init__(stream)
        self._problem_at, self._also_failing = problem_at, also_failing
        self._summaries = {**_TEXT_DEFAULTS, **final_controls}["summary"]
        self._words: Counter[str] = Counter()
        self._impls: Counter[str] = Counter()
        self._ms: Counter[str] = Counter()
        self._failures: list[str] = []
        self._template = ""
        self.exit_status = 0

    def start(self, run: Mapping[str, Any]) -> None:
        self._started = self._last = perf_counter()
        self._several_targets = len(run["targets"]) > 1

    def add(self, result: Result) -> None:
        problem = self._problem_at(result.index)
        settings, text = settings_from(problem.controls), _TEXT_DEFAULTS | dict(problem.controls)
        repro = self._repro(problem, result, settings, text["canonical"])
        word = self._word(result.status, settings.mode)
        self._count(word, result)
        if text["verbose"] >= 1:
            self._print(f"create: {repro}")
        if text["verbose"] >= 5 and result.impl:
            self._print(f"oneDNN implementation: {result.impl}")
        if text["verbose"] >= 1 and word != "LISTED":
            self._print(f"run: {repro}")
        if result.reason and (word in _FAILING_WORDS or text["verbose"] >= 2):
            self._print(f"{'Error' if word in _FAILING_WORDS else 'Note'}: {result.reason}")
        before, self._last = self._last, perf_counter()
        ms = (self._last - before) * 1e3
        line = f"{result.index}:{word}{_remark(word, result)} ({ms:.0f} ms) __REPRO: {repro}"
        if word != "PASSED" or settings.verifies:
            self._print(line)
        if word in _FAILING_WORDS and len(self._failures) < _SHOWN_FAILURES:
            self._failures.append(line)
        if settings.times:
            report = PerfReport(text["perf-template"], problem.driver)
            if report.template != self._template:
                self._template = report.template
                self._print(*report.heading())
            self._print(report.line(problem, result, repro))

    def _word(self, status: Status, mode: str) -> str:
        if status is Status.UNCHECKED:
            return _UNCHECKED_WORDS.get(mode, "PASSED")
        if status is Status.UNSUPPORTED:
            return "UNIMPLEMENTED" if status in self._also_failing else "SKIPPED"
        if status is Status.INVALID:
            return "INVALID_ARGUMENTS"
        return "FAILED" if status in FAILURES else status.upper()

    def _count(self, word: str, result: Result) -> None:
        counted = "passed" if word in _UNCHECKED_WORDS.values() else word.lower()
        self._words.update({"tests", counted, *["failed"] * (word in _FAILING_WORDS)})
        self.exit_status |= word in _FAILING_WORDS or result.status in self._also_failing
        if result.impl and word != "SKIPPED":
            self._impls[result.impl] += 1
        self._ms.update((result.time_ms or {}) | (result.create_ms or {}))

    def _repro(self, problem: Problem, result: Result, settings: Settings, whole: bool) -> str:
        flags = [] if settings.mode == "C" and not whole else [f"--mode={settings.mode}"]
        if settings.max_ms_per_prb != benchdnn_ms(settings.mode) or whole:
            flags.append(f"--max-ms-per-prb={settings.max_ms_per_prb:g}")
        flags += repro_flags(replace(settings, mode=Settings.mode, max_ms_per_prb=0))
        if self._several_targets and result.lib:
            flags += [f"--lib={result.lib}", f"--isa={result.isa}", f"--threads={result.threads}"]
        return " ".join([*flags, spelled_out(problem) if whole else result.problem])

    def finish(self) -> None:
        impls = sorted(self._impls.items(), key=lambda item: (-item[1], item[0]))
        if impls and "impl" in self._summaries:
            self._print(*_implementation_table(impls))
        if impls and "impl-csv" in self._summaries:
            self._print(",".join(["benchdnn_summary,impl_names", *(f"{i}:{n}" for i, n in impls)]))
        if self._failures and "failures" in self._summaries:
            title = "= Failed cases summary (--summary=no-failures to disable) ="
            self._print("=" * len(title), title, "=" * len(title), *self._failures, "=" * 28)
        self._print(" ".join(f"{n}:{self._words[n]}" for n in ("tests", *_COUNTED, "listed")))
        if self._template:
            self._print(f"total perf: min(ms):{self._ms['min']:g} avg(ms):{self._ms['mean']:g}")
        total = perf_counter() - self._started
        shares = (
            f" {title}: {self._ms[step] / 1e3:.2f}s ({self._ms[step] / 1e3 / total:.0%});"
            for title, step in (("create_pd", "descriptor"), ("create_prim", "primitive"))
            if step in self._ms
        )
        self._print(f"total: {total:.2f}s;{''.join(shares)}")

    def _print(self, *lines: str) -> None:
        self.stream.writelines(f"{line}\n" for line in lines)


def spelled_out(problem: Problem) -> str:
    """The canonical line, with the options that are at their defaults too."""
    words = (
        f"--{option.name}={option.kind.format(problem[option])}"
        if option.default
        else option.word(problem[option])
        for option in get_driver(problem.driver).problem_options
    )
    return " ".join([f"--{problem.driver}", *filter(None, words), problem.descriptor])


def _remark(word: str, result: Result) -> str:
    """What stands in parentheses after the status."""
    reason = " ".join(result.reason.replace("(", "[").replace(")", "]").split())
    if word == "SKIPPED" and result.status is Status.UNSUPPORTED:
        return f" (Case not supported: {reason})"
    if word == "SKIPPED":
        return f" ({next((v for k, v in _PHRASES.items() if k in reason), reason)})"
    if word != "FAILED":
        return ""
    if "--check-ref-impl" in reason:
        return " (Ref Impl Not Expected)"
    if result.status is not Status.FAILED:
        return f" ({result.status})"
    counts = re.search(r"(\d+) of (\d+)", reason.replace(",", ""))
    return f" (errors:{counts[1]} total:{counts[2]})" if counts else ""


def _implementation_table(impls: list[tuple[str, int]]) -> list[str]:
    title = "= Implementation statistics (--summary=no-impl to disable) ="
    total, longest = sum(n for _, n in impls), max(len(name) for name, _ in impls)
    rows = [f"| {name:>{longest}} : {n} ({n / total:.0%})" for name, n in impls]
    width = max(len(title), *(len(row) + 2 for row in rows))
    return ["=" * width, title, "=" * width, *(f"{row:{width - 1}}|" for row in rows), "=" * width]
