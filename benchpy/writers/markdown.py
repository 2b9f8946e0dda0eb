"""Markdown for a pull request or a job summary: the conclusion first, the long table folded."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from benchpy.model.comparison import Comparison, Verdict
from benchpy.model.result import Result
from benchpy.writers import cells, verdicts
from benchpy.writers.base import DocumentWriter

# Characters for each of the two tables: a comment on GitHub holds 65,536.
_TABLE_BUDGET = 28_000
_UNFOLDED_ROWS = 30
_LONGEST_CELL = 600
_ROUTINE = (Verdict.UNCHANGED, Verdict.UNTIMED, Verdict.SKIPPED)
_LEFT = ("verdict", "status", "target", "problem", "implementation", "note", "repro")


def text(words: str) -> str:
    """Markup, mentions and links in `words` stay as they are written."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)|__+", _escape, cells.printable(words))
    for letter, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@&#8203;")):
        escaped = escaped.replace(letter, entity)
    return escaped


def _escape(found: re.Match[str]) -> str:
    return "".join(f"\\{letter}" for letter in found[0])


def _code(words: str) -> str:
    """A code span where that is safe in every renderer, else escaped text."""
    words = cells.printable(words[:_LONGEST_CELL]) + "..." * (len(words) > _LONGEST_CELL)
    return text(words) if re.search(r"[`|<\\]", words) or not words else f"`{words}`"


class MarkdownWriter(DocumentWriter):
    def finish(self) -> None:
        summary = self.summary
        body = self._comparisons() if "comparison" in self.run else self._results()
        counts, *details = summary.overview()
        blocks = [
            f"## benchpy: {text(summary.conclusion())}",
            f"**{text(counts)}**",
            "\n".join(f"- {text(line.strip()[:_LONGEST_CELL])}" for line in details),
            *body,
            *map(text, cells.footnotes(self.results)),
            "\n".join(f"- {text(line)}" for line in cells.heading(self.run)),
        ]
        self.stream.write("\n\n".join(filter(None, blocks)) + "\n")

    def _comparisons(self) -> list[str]:
        rows = verdicts.worst_first(self.comparisons)
        notable = [row for row in rows if row.verdict not in _ROUTINE or row.impl_changed]
        rest = [row for row in rows if row.verdict in _ROUTINE and not row.impl_changed]
        several = len({cells.place(row) for row in rows}) > 1

        def table(some: list[Comparison]) -> str:
            found = verdicts.columns(some, bool(self.run["comparison"].get("paired")))
            found["verdict"] = [f"**{c.verdict}**" if c.blocks else c.verdict for c in some]
            found["target"] = [text(cells.place(row)) * several for row in some]
            found["problem"] = [_code(row.problem) for row in some]
            found["note"] = [text(cells.comparison_remarks(row)[:_LONGEST_CELL]) for row in some]
            return _table(found)

        return [table(notable), _folded(f"{len(rest):,} more", table(rest))]

    def _results(self) -> list[str]:
        names = cells.target_names(self.run["targets"])
        rows = [list(row) for _, row in groupby(self.results, lambda result: result.index)]
        results = self.results
        failures = [result for result in results if self.summary.fails(result)]

        def targets(some: Iterable[Result]) -> list[str]:
            return [text(names.get(cells.target_of(result), "")) for result in some]

        failed = {
            "status": [f"**{result.status}**" for result in failures],
            "target": targets(failures),
            "note": [text(result.reason[:_LONGEST_CELL]) for result in failures],
            "repro": [_code(result.repro or result.problem) for result in failures],
        }
        everything = _table(
            {
                "problem": [_code(r.problem) * (r is row[0]) for row in rows for r in row],
                "target": targets(results),
                "status": [result.status.value for result in results],
                "min ms": [cells.time(result, "min") for result in results],
                "median ms": [cells.time(result, "median") for result in results],
                "GFLOP/s": [cells.number(result.gflops) for result in results],
                "GB/s": [cells.number(result.gbps) for result in results],
                "of peak": [cells.peak(result) for result in results],
                "speed-up": [cells.speedup(result, row) for row in rows for result in row],
                "implementation": [text(cells.impl(result)) for result in results],
                "note": [text(cells.remarks(result)[:_LONGEST_CELL]) for result in results],
            }
        )
        if len(results) > _UNFOLDED_ROWS:
            everything = _folded(f"{len(results):,} results", everything)
        return [_table(failed), everything]


def _table(columns: Mapping[str, Sequence[str]]) -> str:
    if not (columns := {title: texts for title, texts in columns.items() if any(texts)}):
        return ""
    rules = ["---" if title in _LEFT else "--:" for title in columns]
    rows = [list(columns), rules, *zip(*columns.values(), strict=True)]
    lines, size = [], 0
    for row in rows:
        lines.append(f"| {' | '.join(row)} |")
        if (size := size + len(lines[-1])) > _TABLE_BUDGET and len(lines) < len(rows):
            lines += ["", f"{len(rows) - len(lines):,} more rows; a .jsonl or .html file has all."]
            break
    return "\n".join(lines)


def _folded(title: str, table: str) -> str:
    return table and f"<details><summary>{title}</summary>\n\n{table}\n\n</details>"
