"""Where the application's time went, and how the replay compares."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchpy.model.problem import without_name
from benchpy.model.result import Result
from benchpy.replay.workload import Entry, Workload, driver_of
from benchpy.writers import cells
from benchpy.writers.cells import number


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]], figures: int) -> Iterator[str]:
    """The first `figures` columns are numbers."""
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for row in (titles, *rows):
        padded = (
            (text or "-").rjust(width) if i < figures else (text or "-").ljust(width)
            for i, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "  ".join(padded).rstrip()


def _total_ms(workload: Workload) -> float:
    return sum(tally.own_ms for tally in workload.log.executions.values())


def _share(ms: float, total: float) -> str:
    return f"{ms / total:.1%}" if total else "-"


def overview(workload: Workload) -> Iterator[str]:
    """Counts the time of every execution on the CPU, whether or not it can be replayed."""
    log, total = workload.log, _total_ms(workload)
    times: dict[str, float] = {}
    calls = Counter[str]()
    for record, tally in log.executions.items():
        driver = driver_of(record)
        times[driver] = times.get(driver, 0) + tally.own_ms
        calls[driver] += tally.lines.count
    facts = {"version": "oneDNN {}", "threads": "threads: {}"}
    origin = [text.format(log.header[key]) for key, text in facts.items() if key in log.header]
    usable = sum(entry.count for entry in workload.entries)
    yield ", ".join([workload.name, *origin])
    yield (
        f"executions: {usable:,}, distinct problems: {len(workload.entries):,}, "
        f"creations: {log.creations:,}, diagnostics: {log.diagnostics:,}, "
        f"lines left out: {sum(lines.count for lines in log.left_out.values()):,}"
    )
    yield ""
    rows = [
        (_share(ms, total), number(ms), f"{calls[driver]:,}", driver)
        for driver, ms in sorted(times.items(), key=lambda item: -item[1])
    ]
    rows.append((_share(total, total), number(total), f"{calls.total():,}", "total"))
    yield from _table(("share", "ms", "calls", "primitive"), rows, 3)
    in_ref = sum(tally.own_ms for r, tally in log.executions.items() if "ref" in r.impl)
    creation = "not logged (ONEDNN_VERBOSE=2 logs it)"
    if log.creations:
        share = _share(log.creation_ms, total + log.creation_ms)
        creation = f"{number(log.creation_ms)} ms more, {share} of all"
    yield ""
    yield (
        f"reorders: {_share(times.get('reorder', 0), total)}; "
        f"ref implementations: {_share(in_ref, total)}; creation: {creation}"
    )
    if nested := sum(entry.tally.nested for entry in workload.entries):
        yield f"gemm calls inside primitives, whose time counts once: {nested:,}"
    for assumption, count in workload.assumed.most_common():
        yield f"not in the log, so assumed in {count:,} of the problems: {assumption}"


class Ledger:
    """Puts the log's figures on each result, and keeps ours for the closing table."""

    def __init__(self, workload: Workload, entries: Sequence[Entry]):
        self._total = _total_ms(workload)
        self._entries = {entry.problem.descriptor: entry for entry in entries}
        self._results: dict[tuple[object, ...], dict[str, Result]] = {}

    def mark(self, result: Result) -> Result:
        descriptor = result.problem.rpartition(" ")[2]
        entry = self._entries[descriptor]
        result.details["log"] = {
            "line": entry.tally.lines.numbers[0],
            "count": entry.count,
            "impl": entry.impl,
            "min_ms": entry.tally.min_ms,
            "mean_ms": round(entry.mean_ms, 6),
            "total_ms": round(entry.tally.own_ms, 6),
        }
        told = f"logged: {entry.count:,} x {number(entry.mean_ms)} ms {entry.impl}".rstrip()
        result.details["note"] = "; ".join(filter(None, (result.details.get("note"), told)))
        if result.lib is not None:
            # With --all-impls the library's first choice comes first.
            self._results.setdefault(cells.target_of(result), {}).setdefault(descriptor, result)
        return result

    def lines(self, shown: int) -> Iterator[str]:
        """The costliest problems, for each target that ran."""
        for target, results in self._results.items() or [((), {})]:
            if len(self._results) > 1:
                yield "oneDNN {}, {}, threads: {}".format(*target)
            yield from self._table(results, shown)
            if (hidden := len(self._entries) - shown) > 0:
                yield f"... and {hidden:,} cheaper; --top N shows the N costliest"
            yield from self._totals(results)

    def _table(self, results: dict[str, Result], shown: int) -> Iterator[str]:
        rows = []
        for descriptor, entry in list(self._entries.items())[:shown]:
            result = results.get(descriptor)
            row = {
                "share": _share(entry.tally.own_ms, self._total),
                "calls": f"{entry.count:,}",
                "log min": number(entry.tally.min_ms),
                "log mean": number(entry.mean_ms),
                "our ms": number(cells.typical_ms(result)) if result else "",
                "log's implementation": entry.impl,
                "ours": result.impl if result else "",
                "problem": without_name(str(entry.problem)),
            }
            rows.append({k: v for k, v in row.items() if results or not k.startswith("our")})
        return _table(list(rows[0]), [list(row.values()) for row in rows], 5 if results else 4)

    def _totals(self, results: dict[str, Result]) -> Iterator[str]:
        timed = [
            (self._entries[descriptor], ms)
            for descriptor, result in results.items()
            if (ms := cells.typical_ms(result))
        ]
        if timed:
            logged = sum(entry.tally.own_ms for entry, _ in timed)
            ours = sum(ms * (entry.count - entry.tally.nested) for entry, ms in timed)
            yield (
                f"total, weighted by count: {number(logged)} ms in the log, {number(ours)} ms here "
                f"(timed problems: {len(timed):,}, {_share(logged, self._total)} of the log's time)"
            )
