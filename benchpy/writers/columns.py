"""The columns of results and of comparisons. Every table, the CSV and `rows()` use these lists."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

from benchpy.model.comparison import Comparison
from benchpy.model.problem import repeat_count
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Table
from benchpy.model.verdict import fails
from benchpy.model.wording import joined, number, printable
from benchpy.writers import cells
from benchpy.writers.labels import SeriesNames


class ResultRow(Struct, frozen=True):
    record: Result
    target: str = ""
    speedup: float | None = None
    fails: bool = False


class ComparisonRow(Struct, frozen=True):
    record: Comparison
    target: str = ""  # empty if all have the same

    @property
    def fails(self) -> bool:
        return self.record.blocks


Row = TypeVar("Row", bound=ResultRow | ComparisonRow)


@dataclass(frozen=True, eq=False)
class Column(Generic[Row]):
    key: str  # its name in the CSV and in `rows()`; without one, only tables show it
    value: Callable[[Row], Any]
    _: KW_ONLY
    title: str = ""  # its name in tables; without one, it is only data
    show: Callable[[Row], str] | None = None  # its text, if that is more than the value
    width: int = 0  # only figures have one. It serves where rows are written as they arrive
    rank: int = 0  # a narrow terminal loses the figures of the highest rank first

    @property
    def is_figure(self) -> bool:
        return self.width > 0

    def text(self, row: Row) -> str:
        if self.show:
            return self.show(row) if self.is_figure else printable(self.show(row))
        value = self.value(row)
        if value is None:
            return ""
        return number(value) if self.is_figure else printable(value)


def _end(interval: tuple[float, float] | None, which: int) -> float | None:
    return interval[which] if interval else None


_OfResult, _OfComparison = Column[ResultRow], Column[ComparisonRow]

# In the order of tables. Writers name a column only to give it a place or a style of its own.
STATUS = _OfResult("status", lambda r: r.record.status, title="status")
TARGET = _OfResult("", lambda r: r.target, title="target")
PROBLEM = _OfResult("problem", lambda r: r.record.problem, title="problem")
GFLOPS = _OfResult("gflops", lambda r: r.record.gflops, title="GFLOP/s", width=7, rank=1)
GBPS = _OfResult("gbps", lambda r: r.record.gbps, title="GB/s", width=6, rank=6)
PEAK = _OfResult(
    "peak_share",
    lambda r: r.record.peak and r.record.peak.share,
    title="of peak",
    show=lambda r: cells.peak(r.record),
    width=8,
    rank=2,
)
SPEEDUP = _OfResult(
    "",
    lambda r: r.speedup,
    title="speed-up",
    show=lambda r: cells.speedup(r.speedup, r.record.speedup_interval),
    width=11,
)
MIN_MS = _OfResult(
    "min_ms", lambda r: r.record.time_ms and r.record.time_ms.min, title="min ms", width=8, rank=4
)
MEDIAN_MS = _OfResult(
    "median_ms", lambda r: r.record.time_ms and r.record.time_ms.median, title="median ms", width=9
)
EFFICIENCY = _OfResult(
    "efficiency",
    lambda r: r.record.efficiency,
    title="efficiency",
    show=lambda r: cells.percent(r.record.efficiency),
    width=10,
)
RANK = _OfResult(
    "rank",
    lambda r: r.record.rank,
    title="rank",
    show=lambda r: str(r.record.rank or ""),
    width=4,
    rank=3,
)
IMPL = _OfResult(
    "impl", lambda r: r.record.impl, title="implementation", show=lambda r: cells.impl(r.record)
)
NOTE = _OfResult(
    "note", lambda r: cells.note(r.record), title="note", show=lambda r: cells.remarks(r.record)
)
RESULT_COLUMNS = (
    _OfResult("index", lambda r: r.record.index),
    _OfResult("driver", lambda r: r.record.driver),
    _OfResult("name", lambda r: r.record.name),
    _OfResult("lib", lambda r: r.record.lib),
    _OfResult("isa", lambda r: r.record.isa),
    _OfResult("threads", lambda r: r.record.threads),
    STATUS,
    _OfResult("reason", lambda r: r.record.reason),
    TARGET,
    _OfResult("", lambda r: cells.point(r.record.sweep), title="sweep"),
    PROBLEM,
    MIN_MS,
    MEDIAN_MS,
    _OfResult("mean_ms", lambda r: r.record.time_ms and r.record.time_ms.mean),
    _OfResult("max_ms", lambda r: r.record.time_ms and r.record.time_ms.max),
    _OfResult(
        "spread_ms",
        lambda r: r.record.time_ms and r.record.time_ms.spread,
        title="spread",
        show=lambda r: cells.spread(r.record),
        width=6,
        rank=5,
    ),
    GFLOPS,
    GBPS,
    _OfResult(
        "create_ms",
        lambda r: r.record.create_ms and r.record.create_ms.total,
        title="create ms",
        width=9,
        rank=7,
    ),
    PEAK,
    SPEEDUP,
    _OfResult("speedup", lambda r: r.record.speedup),
    _OfResult("speedup_low", lambda r: _end(r.record.speedup_interval, 0)),
    _OfResult("speedup_high", lambda r: _end(r.record.speedup_interval, 1)),
    EFFICIENCY,
    RANK,
    IMPL,
    NOTE,
    _OfResult("mode", lambda r: r.record.mode),
    _OfResult("fault", lambda r: r.record.fault and r.record.fault.kind),
    _OfResult("repro", lambda r: r.record.repro),
    _OfResult("runs", lambda r: r.record.runs),
    _OfResult("ops", lambda r: r.record.ops),
    _OfResult("count", lambda r: repeat_count(r.record.name)),
    _OfResult("tightness", lambda r: r.record.tightness),
    _OfResult("variant", lambda r: r.record.variant),
    _OfResult("adjustments", lambda r: joined(*r.record.adjustments or ())),
    _OfResult("disturbed", lambda r: bool(r.record.disturbed)),
    _OfResult("started", lambda r: r.record.started),
    _OfResult("known_bug", lambda r: r.record.known_bug),
)

CHANGE = _OfComparison("verdict", lambda r: r.record.verdict, title="verdict")
COMPARED_TARGET = _OfComparison("", lambda r: r.target, title="target")
COMPARED_PROBLEM = _OfComparison("problem", lambda r: r.record.problem, title="problem")
COMPARED_NOTE = _OfComparison("", lambda r: cells.remarks(r.record), title="note")
COMPARISON_COLUMNS = (
    _OfComparison("index", lambda r: r.record.index),
    _OfComparison("driver", lambda r: r.record.driver),
    _OfComparison("name", lambda r: r.record.name),
    _OfComparison("isa", lambda r: r.record.isa),
    _OfComparison("threads", lambda r: r.record.threads),
    CHANGE,
    _OfComparison("blocks", lambda r: r.record.blocks),
    _OfComparison("reason", lambda r: r.record.reason),
    COMPARED_TARGET,
    COMPARED_PROBLEM,
    _OfComparison(
        "ratio",
        lambda r: r.record.ratio,
        title="time",
        show=lambda r: cells.change(r.record.ratio),
        width=7,
    ),
    _OfComparison(
        "ratio_low",
        lambda r: _end(r.record.interval, 0),
        title="interval",
        show=lambda r: cells.interval(r.record) if r.record.confidence else "",
        width=18,
    ),
    _OfComparison(  # stored times have no confidence interval
        "ratio_high",
        lambda r: _end(r.record.interval, 1),
        title="range",
        show=lambda r: "" if r.record.confidence else cells.interval(r.record),
        width=18,
    ),
    _OfComparison("base_ms", lambda r: r.record.base_ms, title="base ms", width=8, rank=1),
    _OfComparison("new_ms", lambda r: r.record.new_ms, title="new ms", width=8, rank=2),
    _OfComparison(
        "pairs",
        lambda r: r.record.pairs,
        title="pairs",
        show=lambda r: str(r.record.pairs or ""),
        width=5,
        rank=3,
    ),
    _OfComparison(
        "create_ratio",
        lambda r: r.record.create_ratio,
        title="creation",
        show=lambda r: cells.change(r.record.create_ratio),
        width=8,
        rank=1,
    ),
    _OfComparison("base_create_ms", lambda r: r.record.base_create_ms),
    _OfComparison("new_create_ms", lambda r: r.record.new_create_ms),
    _OfComparison("variant", lambda r: r.record.variant),
    _OfComparison("base_status", lambda r: r.record.base_status),
    _OfComparison("new_status", lambda r: r.record.new_status),
    _OfComparison("base_impl", lambda r: r.record.base_impl),
    _OfComparison("new_impl", lambda r: r.record.new_impl, title="implementation"),
    COMPARED_NOTE,
    _OfComparison("repro", lambda r: r.record.repro),
    _OfComparison("count", lambda r: repeat_count(r.record.name)),
)


def titled(columns: Iterable[Column[Row]]) -> list[Column[Row]]:
    return [column for column in columns if column.title]


def figures(columns: Iterable[Column[Row]]) -> list[Column[Row]]:
    return [column for column in columns if column.is_figure]


def result_rows(info: RunInfo, names: SeriesNames, siblings: Sequence[Result]) -> list[ResultRow]:
    """The rows of one problem's results."""
    return [
        ResultRow(
            record=result,
            target=names[result.series],
            speedup=cells.speedup_of(result, siblings),
            fails=fails(info, result),
        )
        for result in siblings
    ]


def comparison_rows(comparisons: Iterable[Comparison], names_targets: bool) -> list[ComparisonRow]:
    return [ComparisonRow(each, cells.place(each) if names_targets else "") for each in comparisons]


def table_of(
    columns: Iterable[Column[Row]],
    rows: Sequence[Row],
    text: Callable[[Column[Row], Row], str] = Column.text,
) -> Table:
    """The texts of the rows, in those of the columns that have any."""
    texts = {column: [text(column, row) for row in rows] for column in columns}
    kept = [column for column in texts if any(texts[column])]
    return Table(
        rows=list(zip(*(texts[column] for column in kept), strict=True)),
        titles=[column.title for column in kept],
        numeric=[position for position, column in enumerate(kept) if column.is_figure],
    )
