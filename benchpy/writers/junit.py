"""JUnit XML: a suite per driver and target, and a case per result or comparison."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from sys import intern
from xml.sax.saxutils import escape, quoteattr

from msgspec import Struct

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.result import Result
from benchpy.model.status import RAN_WELL, Status
from benchpy.model.verdict import fails
from benchpy.model.wording import joined, number, printable
from benchpy.store.spool import Spool
from benchpy.writers import cells
from benchpy.writers.answers.collection import answer_of
from benchpy.writers.base import Writer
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

    def __init__(self) -> None:
        self.tags, self.seconds = Counter[str](), 0.0
        self.positions = array("Q")  # of its cases' texts
        self.names = Counter[str]()


class JunitWriter(Writer):
    def start(self) -> None:
        self._suites = defaultdict[str, _Suite](_Suite)
        self._texts = Spool()

    def add(self, record: Record) -> None:
        if isinstance(record, Comparison):
            if self.info.comparison:
                self._add_case(_compared(record))
        elif not self.info.comparison:
            self._add_case(self._tested(record))

    def _add_case(self, case: _Case) -> None:
        suite, name, seconds = self._suites[case.suite], intern(case.name), (case.ms or 0) / 1e3
        suite.names[name] += 1
        if suite.names[name] > 1:  # CI systems merge cases that have one name
            name += f" ({suite.names[name]})"
        suite.tags[case.tag] += 1
        suite.seconds += seconds
        attributes = _attributes(classname=case.suite, name=name, time=f"{seconds:.6f}")
        text = f"    <testcase {attributes}>\n      {_outcome(case)}\n    </testcase>\n"
        suite.positions.append(self._texts.append(text))

    def finish(self, summary: Summary) -> None:
        if reasons := joined(*summary.verdict.gaps, *summary.verdict.objections):
            name = "the run as a whole"
            self._add_case(
                _Case(suite="benchpy", name=name, tag="failure", kind="incomplete", message=reasons)
            )
        counts = _counts(list(self._suites.values()))
        del counts["skipped"]  # the usual schema has none there
        self.write_lines('<?xml version="1.0" encoding="utf-8"?>')
        self.write_lines(f"<testsuites {_attributes(name='benchpy', **counts)}>")
        properties = {"verdict": str(summary.verdict)} | self._conditions()
        headline, sections = answer_of(summary)
        answer = "\n".join(section_lines([[headline], *sections])).strip()
        for name, suite in self._suites.items():
            self.write_lines(
                f"  <testsuite {_attributes(name=name, **_counts([suite]))}>",
                "    <properties>",
                *(
                    f"      <property {_attributes(name=k, value=v)} />"
                    for k, v in properties.items()
                ),
                "    </properties>",
            )
            self.stream.writelines(self._texts[position] for position in suite.positions)
            if answer:  # the schema has no place for text about all suites, so the first gets it
                self.write_lines(f"    <system-out>{escape(answer)}</system-out>")
                answer = ""
            self.write_lines("  </testsuite>")
        self.write_lines("</testsuites>")

    def _conditions(self) -> dict[str, str]:
        pool = next((library.pool for library in self.info.libraries if library.pool), "")
        return {name: text for name, text in (("wrap", self.info.wrap), ("pool", pool)) if text}

    def _tested(self, result: Result) -> _Case:
        if fails(self.info, result):
            tag = "error" if result.status is Status.ERROR else "failure"
        else:
            tag = "" if result.status in RAN_WELL else "skipped"
        ms = result.typical_ms
        took = f"{number(ms)} ms" if ms else ""
        return _Case(
            suite=_suite_name(result.driver, result.lib, cells.place(result.series)),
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
        suite=_suite_name(found.driver, cells.place(found.series)),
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
    seconds = sum(suite.seconds for suite in suites)
    counts = {attribute: str(tags[tag]) for attribute, tag in _COUNTS.items()}
    return {"tests": str(tags.total()), **counts, "time": f"{seconds:.3f}"}


def _outcome(case: _Case) -> str:
    """The one element inside a case."""
    if not case.tag:
        return f"<system-out>{_escaped(case.message)}</system-out>"
    if case.tag == "skipped":
        return f"<skipped {_attributes(message=case.message)} />"
    text = f"{_escaped(case.message)}\n{_escaped(case.repro or '')}".strip()
    attributes = _attributes(message=case.message, type=case.kind)
    return f"<{case.tag} {attributes}>{text}</{case.tag}>"


def _escaped(text: str) -> str:
    return escape(printable(text))


def _attributes(**values: str) -> str:
    return " ".join(f"{name}={quoteattr(printable(text))}" for name, text in values.items())
