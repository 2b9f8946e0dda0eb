"""The columns of results and of comparisons. Every table, the CSV and `rows()` use these lists."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from benchpy.model.comparison import Comparison, Record
from benchpy.model.problem import repeat_count
from benchpy.model.result import Result
from benchpy.model.wording import joined, number, printable
from benchpy.writers import cells
from benchpy.writers.series_names import SeriesNames

AnyRecord = TypeVar("AnyRecord", bound=Record)


@dataclass(frozen=True, eq=False)
class Column(Generic[AnyRecord]):
    key: str  # its name in the CSV and in `rows()`; without one, only tables show it
    value: Callable[[AnyRecord], Any]
    _: KW_ONLY
    title: str = ""  # its name in tables; without one, it is only data
    show: Callable[[AnyRecord], str] | None = None  # its text, if that is more than the value
    width: int = 0  # only figures have one. It serves where rows are written as they arrive

    @property
    def is_figure(self) -> bool:
        return self.width > 0

    def text(self, record: AnyRecord) -> str:
        if self.show:
            return self.show(record) if self.is_figure else printable(self.show(record))
        value = self.value(record)
        if value is None:
            return ""
        return number(value) if self.is_figure else printable(value)


def _end(interval: tuple[float, float] | None, which: int) -> float | None:
    return interval[which] if interval else None


_OfResult, _OfComparison = Column[Result], Column[Comparison]

# In the order of tables. Writers name a column only to give it a place or a style of its own.
STATUS = _OfResult("status", lambda r: r.status, title="status")
PROBLEM = _OfResult("problem", lambda r: r.problem, title="problem")
GFLOPS = _OfResult("gflops", lambda r: r.gflops, title="GFLOP/s", width=7)
GBPS = _OfResult("gbps", lambda r: r.gbps, title="GB/s", width=6)
PEAK = _OfResult(
    "peak_share", lambda r: r.peak and r.peak.share, title="of peak", show=cells.peak, width=12
)
SPEEDUP = _OfResult(
    "speedup",
    lambda r: r.speedup,
    title="speed-up",
    show=lambda r: cells.speedup(r.speedup, r.speedup_interval),
    width=11,
)
MIN_MS = _OfResult("min_ms", lambda r: r.time_ms and r.time_ms.min, title="min ms", width=8)
MEDIAN_MS = _OfResult(
    "median_ms", lambda r: r.time_ms and r.time_ms.median, title="median ms", width=9
)
TIME = _OfResult(
    "",
    lambda r: r.typical_ms,
    title="time ms",
    show=lambda r: cells.time_mark(r) + number(r.typical_ms or None),
    width=9,
)
LOG_MS = _OfResult("", lambda r: r.log and r.log.mean_ms, title="log ms", width=8)
SPREAD = _OfResult(
    "spread_ms",
    lambda r: r.time_ms and r.time_ms.spread,
    title="spread",
    show=cells.spread,
    width=6,
)
CREATE_MS = _OfResult(
    "create_ms", lambda r: r.create_ms and r.create_ms.total, title="create ms", width=9
)
EFFICIENCY = _OfResult(
    "efficiency",
    lambda r: r.efficiency,
    title="efficiency",
    show=lambda r: cells.percent(r.efficiency),
    width=10,
)
RANK = _OfResult("rank", lambda r: r.rank, title="rank", show=lambda r: str(r.rank or ""), width=4)
IMPL = _OfResult("impl", lambda r: r.impl, title="implementation", show=cells.impl)
NOTE = _OfResult("note", cells.note, title="note", show=cells.remarks)
RESULT_COLUMNS = (
    _OfResult("index", lambda r: r.index),
    _OfResult("driver", lambda r: r.driver),
    _OfResult("name", lambda r: r.name),
    _OfResult("lib", lambda r: r.lib),
    _OfResult("isa", lambda r: r.isa),
    _OfResult("threads", lambda r: r.threads),
    STATUS,
    _OfResult("reason", lambda r: r.reason),
    _OfResult("", lambda r: cells.point(r.sweep), title="sweep"),
    PROBLEM,
    LOG_MS,
    MIN_MS,
    MEDIAN_MS,
    _OfResult("mean_ms", lambda r: r.time_ms and r.time_ms.mean),
    _OfResult("max_ms", lambda r: r.time_ms and r.time_ms.max),
    SPREAD,
    GFLOPS,
    GBPS,
    CREATE_MS,
    PEAK,
    SPEEDUP,
    _OfResult("speedup_low", lambda r: _end(r.speedup_interval, 0)),
    _OfResult("speedup_high", lambda r: _end(r.speedup_interval, 1)),
    EFFICIENCY,
    RANK,
    IMPL,
    NOTE,
    _OfResult("mode", lambda r: r.mode),
    _OfResult("fault", lambda r: r.fault and r.fault.kind),
    _OfResult("repro", lambda r: r.repro),
    _OfResult("runs", lambda r: r.runs),
    _OfResult("ops", lambda r: r.ops),
    _OfResult("count", lambda r: repeat_count(r.name)),
    _OfResult("tightness", lambda r: r.tightness),
    _OfResult("variant", lambda r: r.variant),
    _OfResult("adjustments", lambda r: joined(*r.adjustments or ())),
    _OfResult("disturbed", lambda r: bool(r.disturbed)),
    _OfResult("started", lambda r: r.started),
    _OfResult("known_bug", lambda r: r.known_bug),
)

CHANGE = _OfComparison("verdict", lambda r: r.verdict, title="verdict")
COMPARED_TARGET = _OfComparison("", lambda r: cells.place(r.series), title="target")
COMPARED_PROBLEM = _OfComparison("problem", lambda r: r.problem, title="problem")
COMPARED_NOTE = _OfComparison("", cells.remarks, title="note")
BASE_MS = _OfComparison("base_ms", lambda r: r.base_ms, title="base ms", width=8)
NEW_MS = _OfComparison("new_ms", lambda r: r.new_ms, title="new ms", width=8)
PAIRS = _OfComparison(
    "pairs", lambda r: r.pairs, title="pairs", show=lambda r: str(r.pairs or ""), width=5
)
CREATION = _OfComparison(
    "create_ratio",
    lambda r: r.create_ratio,
    title="creation",
    show=lambda r: cells.change(r.create_ratio),
    width=8,
)
COMPARISON_COLUMNS = (
    _OfComparison("index", lambda r: r.index),
    _OfComparison("driver", lambda r: r.driver),
    _OfComparison("name", lambda r: r.name),
    _OfComparison("isa", lambda r: r.isa),
    _OfComparison("threads", lambda r: r.threads),
    CHANGE,
    _OfComparison("blocks", lambda r: r.blocks),
    _OfComparison("reason", lambda r: r.reason),
    COMPARED_TARGET,
    COMPARED_PROBLEM,
    _OfComparison(
        "ratio",
        lambda r: r.ratio,
        title="time",
        show=lambda r: cells.change(r.ratio),
        width=7,
    ),
    _OfComparison(
        "ratio_low",
        lambda r: _end(r.interval, 0),
        title="interval",
        show=lambda r: cells.interval(r) if r.confidence else "",
        width=18,
    ),
    _OfComparison(  # stored times have no confidence interval
        "ratio_high",
        lambda r: _end(r.interval, 1),
        title="range",
        show=lambda r: "" if r.confidence else cells.interval(r),
        width=18,
    ),
    BASE_MS,
    NEW_MS,
    PAIRS,
    CREATION,
    _OfComparison("base_create_ms", lambda r: r.base_create_ms),
    _OfComparison("new_create_ms", lambda r: r.new_create_ms),
    _OfComparison("variant", lambda r: r.variant),
    _OfComparison("base_status", lambda r: r.base_status),
    _OfComparison("new_status", lambda r: r.new_status),
    _OfComparison("base_impl", lambda r: r.base_impl),
    _OfComparison("new_impl", lambda r: r.new_impl, title="implementation"),
    COMPARED_NOTE,
    _OfComparison("repro", lambda r: r.repro),
    _OfComparison("count", lambda r: repeat_count(r.name)),
)


def target_column(names: SeriesNames) -> Column[Result]:
    return _OfResult("", lambda r: names[r.series], title="target")


def result_table(names: SeriesNames) -> list[Column[Result]]:
    """The columns of a document's table."""
    status, *others = (column for column in RESULT_COLUMNS if column.title)
    return [status, target_column(names), *others]


def comparison_table(has_several_targets: bool) -> list[Column[Comparison]]:
    columns = [column for column in COMPARISON_COLUMNS if column.title]
    return [each for each in columns if has_several_targets or each is not COMPARED_TARGET]


def figures(columns: Iterable[Column[AnyRecord]]) -> list[Column[AnyRecord]]:
    return [column for column in columns if column.is_figure]
