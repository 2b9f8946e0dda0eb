"""Where the application's time went, and how the replay compares."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import shorten

from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.model.result import Logged, Result
from benchpy.model.table import Section, Table
from benchpy.model.target import TargetId
from benchpy.model.wording import number
from benchpy.replay.workload import HOW_TO_DUMP, LoggedProblem, Workload, driver_of

_GRAPHS = "graph, outside its primitives"
_SHOWN_PARTITIONS = 10


def _total_ms(workload: Workload) -> float:
    log = workload.log
    return sum(tally.own_ms for tally in (*log.executions.values(), *log.partitions.values()))


def _share(ms: float, total: float) -> str:
    return f"{ms / total:.1%}" if total else "-"


def overview(workload: Workload) -> list[Section]:
    """The log's time by primitive. It counts every execution on the CPU, replayable or not."""
    total = _total_ms(workload)
    times: dict[str, float] = {}
    calls = Counter[str]()
    for record, tally in workload.log.executions.items():
        driver = driver_of(record)
        times[driver] = times.get(driver, 0) + tally.own_ms
        calls[driver] += tally.lines.count
    if partitions := workload.log.partitions.values():
        times[_GRAPHS] = sum(tally.own_ms for tally in partitions)
        calls[_GRAPHS] = sum(tally.lines.count for tally in partitions)
    rows = [
        (_share(ms, total), number(ms), f"{calls[driver]:,}", driver)
        for driver, ms in sorted(times.items(), key=lambda item: -item[1])
    ]
    rows.append((_share(total, total), number(total), f"{calls.total():,}", "total"))
    table = Table(rows, ("share", "ms", "calls", "primitive"), numeric=range(3))
    overheads: Section = [*_overheads(workload, times.get("reorder", 0))]
    return [_origin(workload), [table], overheads, *_graphs(workload)]


def _graphs(workload: Workload) -> Iterator[Section]:
    """The costliest partitions, each with the time of the primitives in it."""
    found = sorted(workload.log.partitions.items(), key=lambda item: -item[1].total_ms)
    if not found:
        return
    total = _total_ms(workload)
    rows = [
        (
            _share(tally.total_ms, total),
            number(tally.total_ms),
            f"{tally.lines.count:,}",
            str(tally.lines.numbers[0]),
            partition.kernel or partition.kind,
            shorten(partition.ops.replace(";", " "), 60, placeholder=" ..."),
        )
        for partition, tally in found[:_SHOWN_PARTITIONS]
    ]
    share = _share(sum(tally.total_ms for _, tally in found), total)
    yield [
        f"graph partitions: {len(found):,}, which take {share} of the time with their primitives",
        Table(rows, ("share", "ms", "calls", "line", "kernel", "ops"), numeric=range(4)),
        HOW_TO_DUMP,
    ]


def _origin(workload: Workload) -> Section:
    log, facts = workload.log, {"version": "oneDNN {}", "threads": "threads: {}"}
    origin = [text.format(log.header[key]) for key, text in facts.items() if key in log.header]
    usable = sum(entry.count for entry in workload.entries)
    return [
        ", ".join([workload.name, *origin]),
        f"executions: {usable:,}, distinct problems: {len(workload.entries):,}, "
        f"creations: {log.creations:,}, diagnostics: {log.diagnostics:,}, "
        f"lines left out: {sum(lines.count for lines in log.left_out.values()):,}",
    ]


def _overheads(workload: Workload, reorder_ms: float) -> Iterator[str]:
    log, total = workload.log, _total_ms(workload)
    in_ref = sum(tally.own_ms for r, tally in log.executions.items() if "ref" in r.impl)
    creation = "not logged (ONEDNN_VERBOSE=2 logs it)"
    if log.creations:
        share = _share(log.creation_ms, total + log.creation_ms)
        creation = f"{number(log.creation_ms)} ms more, {share} of all"
    yield (
        f"reorders: {_share(reorder_ms, total)}; "
        f"ref implementations: {_share(in_ref, total)}; creation: {creation}"
    )
    if nested := sum(entry.tally.nested for entry in workload.entries):
        yield f"gemm calls inside primitives, whose time counts once: {nested:,}"
    for assumption, count in workload.assumed.most_common():
        yield f"not in the log, so assumed in {count:,} of the problems: {assumption}"


class Breakdown:
    """Puts the log's figures on each result, and keeps ours for the closing tables."""

    def __init__(self, workload: Workload, entries: Sequence[LoggedProblem]):
        self._total = _total_ms(workload)
        self._entries = {entry.problem.name: entry for entry in entries}
        self._results: dict[TargetId, dict[str, Result]] = {}

    def with_log(self, result: Result) -> Result:
        entry = self._entries[result.name]
        logged = Logged(
            line=entry.tally.lines.numbers[0],
            count=entry.count,
            impl=entry.impl,
            min_ms=entry.tally.min_ms,
            mean_ms=round(entry.mean_ms, 6),
            total_ms=round(entry.tally.own_ms, 6),
        )
        told = f"logged: {entry.count:,} x {number(entry.mean_ms)} ms {entry.impl}".rstrip()
        if result.lib is not None:
            # With --all-impls the library's first choice comes first.
            self._results.setdefault(result.target, {}).setdefault(result.name, result)
        return replace(result, log=logged, note="; ".join(filter(None, (result.note, told))))

    def sections(self, shown: int) -> list[Section]:
        """The costliest problems, for each target that ran."""
        if len(self._results) < 2:
            return [self._section(next(iter(self._results.values()), {}), shown)]
        return [
            ["oneDNN {}, {}, threads: {}".format(*target), *self._section(results, shown)]
            for target, results in self._results.items()
        ]

    def _section(self, results: dict[str, Result], shown: int) -> Section:
        section: Section = [self._table(results, shown)]
        if (hidden := len(self._entries) - shown) > 0:
            section.append(f"... and {hidden:,} cheaper; --top N shows the N costliest")
        return [*section, *self._totals(results)]

    def _table(self, results: dict[str, Result], shown: int) -> Table:
        rows = []
        for name, entry in list(self._entries.items())[:shown]:
            result = results.get(name)
            row = {
                "share": _share(entry.tally.own_ms, self._total),
                "calls": f"{entry.count:,}",
                "log min": number(entry.tally.min_ms),
                "log mean": number(entry.mean_ms),
                "our ms": number(result.time_ms.typical) if result and result.time_ms else "",
                "log's implementation": entry.impl,
                "ours": result.impl if result else "",
                "problem": without_name(str(entry.problem)),
            }
            if not results:
                del row["our ms"], row["ours"]
            rows.append(row)
        cells = [list(row.values()) for row in rows]
        return Table(cells, list(rows[0]), numeric=range(5 if results else 4))

    def _totals(self, results: dict[str, Result]) -> Iterator[str]:
        timed = [
            (self._entries[name], r.time_ms.typical) for name, r in results.items() if r.time_ms
        ]
        if timed:
            logged = sum(entry.tally.own_ms for entry, _ in timed)
            ours = sum(ms * (entry.count - entry.tally.nested) for entry, ms in timed)
            yield (
                f"total, weighted by count: {number(logged)} ms in the log, {number(ours)} ms here "
                f"(timed problems: {len(timed):,}, {_share(logged, self._total)} of the log's time)"
            )
