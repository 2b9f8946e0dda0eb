"""JUnit XML: a suite per driver and target, and a case per result or comparison."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from sys import intern
from xml.etree import ElementTree as ET
from xml.sax.saxutils import escape

from msgspec import Struct

from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.result import Result
from benchpy.model.status import RAN_WELL, Status
from benchpy.model.verdict import fails
from benchpy.model.wording import joined, number, printable
from benchpy.store.spool import Spool
from benchpy.writers import cells
from benchpy.writers.base import Writer
from benchpy.writers.summary import Summary
from benchpy.writers.text import section_lines

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_UNDECIDED = (Change.INCONCLUSIVE, Change.FAILING, Change.ADDED, Change.SKIPPED)


class _Case(Struct, frozen=True, kw_only=True):
    suite: str
    name: str
    tag: str  # failure, error, skipped or nothing
    kind: str
    message: str
    repro: str | None = None
    ms: float | None = None


class _Suite:
    """Keeps its cases as text, since a tree of all their elements would take gigabytes."""

    def __init__(self, name: str, texts: Spool[str]):
        self.name, self.tags, self.seconds = name, Counter[str](), array("d")
        self._texts, self._positions = texts, array("Q")
        self._names: dict[str, int] = {}  # with the number of cases that have each
        self._start = f'\n    <testcase classname="{_attribute(name)}"'

    def add(self, case: _Case) -> None:
        name, seconds = intern(case.name), f"{(case.ms or 0) / 1e3:.6f}"
        self._names[name] = count = self._names.get(name, 0) + 1
        if count > 1:  # CI systems merge cases that have one name
            name += f" ({count})"
        self.tags[case.tag] += 1
        self.seconds.append(float(seconds))
        start = f'{self._start} name="{_attribute(name)}" time="{seconds}">'
        text = f"{start}\n      {_outcome(case)}\n    </testcase>"
        self._positions.append(self._texts.append(text))

    def cases(self) -> Iterator[str]:
        return map(self._texts.__getitem__, self._positions)


class JunitWriter(Writer):
    def start(self) -> None:
        self._suites: dict[str, _Suite] = {}
        self._texts = Spool[str](str)

    def add(self, record: Record) -> None:
        if isinstance(record, Comparison):
            if self.info.comparison:
                self._add_case(_compared(record))
        elif not self.info.comparison:
            self._add_case(self._tested(record))

    def _add_case(self, case: _Case) -> None:
        if case.suite not in self._suites:
            self._suites[case.suite] = _Suite(case.suite, self._texts)
        self._suites[case.suite].add(case)

    def finish(self, summary: Summary) -> None:
        if reasons := joined(*summary.verdict.gaps, *summary.verdict.objections):
            name = "the run as a whole"
            self._add_case(
                _Case(suite="benchpy", name=name, tag="failure", kind="incomplete", message=reasons)
            )
        start, *after_each = self._frame(summary).split("\n    <cases />")
        self.stream.write(f'<?xml version="1.0" encoding="utf-8"?>\n{start}')
        for suite, after in zip(self._suites.values(), after_each, strict=True):
            self.stream.writelines(suite.cases())
            self.stream.write(after)
        self.stream.write("\n")

    def _frame(self, summary: Summary) -> str:
        """The document, with an empty element in place of each suite's cases."""
        suites = list(self._suites.values())
        root = ET.Element("testsuites", {"name": "benchpy"} | _counts(suites))
        del root.attrib["skipped"]  # the usual schema has none there
        for suite in suites:
            attributes = {"name": printable(suite.name)} | _counts([suite])
            element = ET.SubElement(root, "testsuite", attributes)
            properties = ET.SubElement(element, "properties")
            for name, value in ({"verdict": str(summary.verdict)} | self._conditions()).items():
                ET.SubElement(properties, "property", name=name, value=printable(value))
            ET.SubElement(element, "cases")
        if suites and (answers := section_lines(summary.answers)):
            # The schema has no place for text about all suites.
            ET.SubElement(root[0], "system-out").text = "\n".join(answers[1:])
        ET.indent(root)
        return ET.tostring(root, "unicode")

    def _conditions(self) -> dict[str, str]:
        pool = next((library.pool for library in self.info.libraries if library.pool), "")
        return {name: text for name, text in (("wrap", self.info.wrap), ("pool", pool)) if text}

    def _tested(self, result: Result) -> _Case:
        if fails(self.info, result):
            tag = "error" if result.status is Status.ERROR else "failure"
        else:
            tag = "" if result.status in RAN_WELL else "skipped"
        ms = cells.typical_ms(result)
        took = f"{number(ms)} ms" if ms else ""
        return _Case(
            suite=_suite_name(result.driver, result.lib, cells.place(result)),
            name=result.problem,
            tag=tag,
            kind=result.status,
            message=joined(result.status, cells.remarks(result), result.impl, took),
            repro=result.repro,
            ms=ms,
        )


def _compared(found: Comparison) -> _Case:
    tag = ""
    if found.blocks:
        tag = "failure"
    elif found.verdict in _UNDECIDED:
        tag = "skipped"
    times = f"time {cells.change(found.ratio)} ({cells.interval(found)})" if found.ratio else ""
    return _Case(
        suite=_suite_name(found.driver, cells.place(found)),
        name=found.problem,
        tag=tag,
        kind=found.verdict,
        message=joined(found.verdict, times, cells.remarks(found)),
        repro=found.repro,
        ms=found.new_ms,
    )


@lru_cache(maxsize=4096)
def _suite_name(driver: str, *target: str | None) -> str:
    """A suite's name. CI systems read dots as the levels of a package."""
    return f"{driver}.{' '.join(filter(None, target)).replace('.', '_')}".rstrip(".")


def _counts(suites: Sequence[_Suite]) -> dict[str, str]:
    tags = sum((suite.tags for suite in suites), Counter[str]())
    seconds = sum(each for suite in suites for each in suite.seconds)
    counts = {attribute: str(tags[tag]) for attribute, tag in _COUNTS.items()}
    return {"tests": str(tags.total()), **counts, "time": f"{seconds:.3f}"}


def _outcome(case: _Case) -> str:
    """The one element inside a case."""
    if not case.tag:
        return f"<system-out>{_escaped(case.message)}</system-out>"
    if case.tag == "skipped":
        return f'<skipped message="{_attribute(case.message)}" />'
    text = f"{_escaped(case.message)}\n{_escaped(case.repro or '')}".strip()
    attributes = f'message="{_attribute(case.message)}" type="{case.kind}"'
    return f"<{case.tag} {attributes}>{text}</{case.tag}>"


def _escaped(text: str) -> str:
    return escape(printable(text))


def _attribute(text: str) -> str:
    return escape(printable(text), {'"': "&quot;"})
