"""The columns of results and of comparisons. Every table, the CSV and `rows()` use these."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from operator import attrgetter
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


def _as_stored(*keys: str) -> list[Column[Any]]:
    """Columns that are a record's keys, as they are."""
    return [Column(key, attrgetter(key)) for key in keys]


def _end(interval: tuple[float, float] | None, which: int) -> float | None:
    return interval[which] if interval else None


_OfResult, _OfComparison = Column[Result], Column[Comparison]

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
SWEEP = _OfResult("", lambda r: cells.point(r.sweep), title="sweep")
RESULT_FIGURES = (
    *(LOG_MS, MIN_MS, MEDIAN_MS, SPREAD, GFLOPS, GBPS, CREATE_MS),
    *(PEAK, SPEEDUP, EFFICIENCY, RANK),
)
# The CSV's. Spreadsheets know them by their places, so a new one goes to the end.
RESULT_DATA = (
    *_as_stored("index", "driver", "name", "problem", "lib", "isa", "threads", "status", "reason"),
    *(IMPL, MIN_MS, MEDIAN_MS),
    _OfResult("mean_ms", lambda r: r.time_ms and r.time_ms.mean),
    _OfResult("max_ms", lambda r: r.time_ms and r.time_ms.max),
    *(SPREAD, GFLOPS, GBPS, CREATE_MS, SPEEDUP),
    _OfResult("speedup_low", lambda r: _end(r.speedup_interval, 0)),
    _OfResult("speedup_high", lambda r: _end(r.speedup_interval, 1)),
    *(PEAK, NOTE, EFFICIENCY, RANK),
    *_as_stored("mode"),
    _OfResult("fault", lambda r: r.fault and r.fault.kind),
    *_as_stored("repro", "runs", "ops"),
    _OfResult("count", lambda r: repeat_count(r.name)),
    *_as_stored("tightness", "variant"),
    _OfResult("adjustments", lambda r: joined(*r.adjustments or ())),
    _OfResult("disturbed", lambda r: bool(r.disturbed)),
    *_as_stored("started", "known_bug"),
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
RATIO = _OfComparison(
    "ratio", lambda r: r.ratio, title="time", show=lambda r: cells.change(r.ratio), width=7
)
INTERVAL = _OfComparison(
    "ratio_low",
    lambda r: _end(r.interval, 0),
    title="interval",
    show=lambda r: cells.interval(r) if r.confidence else "",
    width=18,
)
RANGE = _OfComparison(  # stored times have no confidence interval
    "ratio_high",
    lambda r: _end(r.interval, 1),
    title="range",
    show=lambda r: "" if r.confidence else cells.interval(r),
    width=18,
)
NEW_IMPL = _OfComparison("new_impl", lambda r: r.new_impl, title="implementation")
COMPARISON_FIGURES = RATIO, INTERVAL, RANGE, BASE_MS, NEW_MS, PAIRS, CREATION
COMPARISON_DATA = (
    *_as_stored("index", "driver", "name", "problem", "isa", "threads", "verdict", "blocks"),
    *_as_stored("reason", "base_status", "new_status", "base_impl"),
    *(NEW_IMPL, BASE_MS, NEW_MS, PAIRS, RATIO, INTERVAL, RANGE, CREATION),
    *_as_stored("base_create_ms", "new_create_ms", "variant", "repro"),
    _OfComparison("count", lambda r: repeat_count(r.name)),
)


def target_column(names: SeriesNames) -> Column[Result]:
    return _OfResult("", lambda r: names[r.series], title="target")


def result_table(names: SeriesNames) -> list[Column[Result]]:
    """The columns of a document's table."""
    return [STATUS, target_column(names), SWEEP, PROBLEM, *RESULT_FIGURES, IMPL, NOTE]


def comparison_table(has_several_targets: bool) -> list[Column[Comparison]]:
    target = [COMPARED_TARGET] if has_several_targets else []
    return [CHANGE, *target, COMPARED_PROBLEM, *COMPARISON_FIGURES, NEW_IMPL, COMPARED_NOTE]
