"""JUnit XML: a suite per driver and target, and a case per result or comparison."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree as ET

from benchpy.model.comparison import Change, Comparison
from benchpy.model.result import Result
from benchpy.model.status import SUCCESSES, Status
from benchpy.model.verdict import Verdict, fails
from benchpy.model.wording import joined, number, printable
from benchpy.writers import cells
from benchpy.writers.base import DocumentWriter
from benchpy.writers.summary import Summary
from benchpy.writers.text import section_lines

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_UNDECIDED = (Change.INCONCLUSIVE, Change.FAILING, Change.ADDED, Change.SKIPPED)


class _Case(NamedTuple):
    suite: str
    name: str
    tag: str  # failure, error, skipped or nothing
    kind: str
    message: str
    text: str = ""
    ms: float | None = None


class JunitWriter(DocumentWriter):
    def finish(self, summary: Summary) -> None:
        root = ET.Element("testsuites", name="benchpy")
        conclusion = printable(str(summary.verdict))
        suites: dict[str, ET.Element] = {}
        seen = Counter[tuple[str, str]]()
        for case in self._cases(summary.verdict):
            if case.suite not in suites:
                suites[case.suite] = ET.SubElement(root, "testsuite", name=printable(case.suite))
            # CI systems merge cases that have one name.
            seen[case.suite, case.name] += 1
            repeat = f" ({count})" if (count := seen[case.suite, case.name]) > 1 else ""
            suites[case.suite].append(_element(case._replace(name=case.name + repeat)))
        for parent in (root, *suites.values()):
            cases = list(parent.iter("testcase"))
            parent.set("tests", str(len(cases)))
            for attribute, tag in _COUNTS.items():
                if parent is not root or tag != "skipped":  # the usual schema has none there
                    parent.set(attribute, str(sum(case.find(tag) is not None for case in cases)))
            parent.set("time", f"{sum(float(case.attrib['time']) for case in cases):.3f}")
        for suite in suites.values():
            properties = ET.Element("properties")
            ET.SubElement(properties, "property", name="verdict", value=conclusion)
            for name, value in self._conditions().items():
                ET.SubElement(properties, "property", name=name, value=printable(value))
            suite.insert(0, properties)
        if suites and (answers := section_lines(summary.answers)):
            # The schema has no place for text about all suites.
            ET.SubElement(next(iter(suites.values())), "system-out").text = "\n".join(answers[1:])
        ET.indent(root)
        self.stream.write('<?xml version="1.0" encoding="utf-8"?>\n')
        self.stream.write(ET.tostring(root, "unicode") + "\n")

    def _conditions(self) -> dict[str, str]:
        pool = next((library.pool for library in self.info.libraries if library.pool), "")
        return {name: text for name, text in (("wrap", self.info.wrap), ("pool", pool)) if text}

    def _cases(self, verdict: Verdict) -> Iterator[_Case]:
        if self.info.comparison:
            yield from map(_compared, self.comparisons)
        else:
            yield from map(self._tested, self.results)
        if reasons := joined(*verdict.gaps, *verdict.objections):
            yield _Case("benchpy", "the run as a whole", "failure", "incomplete", reasons)

    def _tested(self, result: Result) -> _Case:
        if fails(self.info, result):
            tag = "error" if result.status is Status.ERROR else "failure"
        else:
            tag = "" if result.status in SUCCESSES - {Status.LISTED} else "skipped"
        ms = cells.typical_ms(result)
        took = f"{number(ms)} ms" if ms else ""
        suite = _suite(result.driver, result.lib, cells.place(result))
        message = joined(result.status, cells.remarks(result), result.impl, took)
        return _Case(suite, result.problem, tag, result.status, message, result.repro or "", ms)


def _compared(found: Comparison) -> _Case:
    tag = "failure" if found.blocks else "skipped" if found.verdict in _UNDECIDED else ""
    times = f"time {cells.change(found.ratio)} ({cells.interval(found)})" if found.ratio else ""
    message = joined(found.verdict, times, cells.remarks(found))
    suite = _suite(found.driver, cells.place(found))
    return _Case(suite, found.problem, tag, found.verdict, message, found.repro or "", found.new_ms)


def _suite(driver: str, *target: str | None) -> str:
    """A suite's name. CI systems read dots as the levels of a package."""
    return f"{driver}.{' '.join(filter(None, target)).replace('.', '_')}".rstrip(".")


def _element(case: _Case) -> ET.Element:
    names = {"classname": printable(case.suite), "name": printable(case.name)}
    element = ET.Element("testcase", names, time=f"{(case.ms or 0) / 1e3:.6f}")
    message = printable(case.message)
    if not case.tag:
        ET.SubElement(element, "system-out").text = message
    elif case.tag == "skipped":
        ET.SubElement(element, case.tag, message=message)
    else:
        detail = ET.SubElement(element, case.tag, message=message, type=str(case.kind))
        detail.text = f"{message}\n{printable(case.text)}".strip()
    return element
