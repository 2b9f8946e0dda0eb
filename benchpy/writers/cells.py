"""Numbers and names as tables show them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import sqrt

from benchpy.known_bugs import catalogue
from benchpy.model.comparison import Comparison, Record
from benchpy.model.outcome import Partition
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series
from benchpy.model.wording import joined, number, printable

PEAK_METHOD = (
    "A peak is the library's best rate on this machine, without an ISA cap: in a cached matmul or "
    "conv of the same type (compute), or in a ReLU over about as many bytes (memory)."
)
_DISTURBED_PEAK = "< marks a share that may be too high, since other work disturbed its peak."
_SPEEDUPS = "Speed-ups are over a problem's first time; any ± gives the 90% interval."
TIMES, TIMES_AND_RATES = "Times are medians.", "Times are medians; rates are of the fastest call."
COUNTS = "a name that ends in *N counts N times"
_TIME_MARKS = {
    "?": "? marks a time that other work on the machine disturbed.",
    "~": "~ marks a time that was so far behind that it was measured only briefly.",
}
_SHOWN_PARTITIONS = 25


def spread(result: Result) -> str:
    times = result.time_ms
    if times is None or times.spread is None or times.median is None:
        return ""
    return f"{times.spread / times.median:.0%}"


def speedup(value: float | None, interval: tuple[float, float] | None) -> str:
    if value is None:
        return ""
    if not interval:
        return _factor(value)
    reach = sqrt(interval[1] / interval[0]) - 1
    return f"{_factor(value)} " + (f"±{reach:.0%}" if reach < 0.995 else "(unsure)")


def _factor(value: float) -> str:
    return f"{value:.2f}x" if value >= 0.1 else f"{value:.2g}x"


def factors(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(_factor, interval or ()))


def peak(result: Result) -> str:
    if not (found := result.peak) or found.share > 1:  # older files have such shares
        return ""
    return f"{'<' if result.peak_disturbed else ''}{found.share:.0%} {found.bound}"


def footnotes(results: Sequence[Result], shows_peaks: bool = True) -> list[str]:
    notes = []
    if any(result.speedup_interval for result in results):
        notes.append(_SPEEDUPS)
    if shows_peaks and any(result.peak for result in results):
        notes.append(PEAK_METHOD)
    if shows_peaks and any(result.peak_disturbed for result in results):
        notes.append(_DISTURBED_PEAK)
    return notes


def time_mark(result: Result) -> str:
    if result.disturbed:
        return "?"
    return "~" if result.fell_behind else ""


def mark_legend(results: Sequence[Result]) -> list[str]:
    marks = set(map(time_mark, results))
    return [legend for mark, legend in _TIME_MARKS.items() if mark in marks]


def impl(result: Result) -> str:
    return result.impl + (" (slow)" if result.uses_reference_kernel else "")


def partitions(found: Sequence[Partition]) -> str:
    """Each one's ops, kernel and time. Of a lone one, the other columns tell enough."""
    if len(found) < 2:
        return ""
    texts = []
    for partition in found[:_SHOWN_PARTITIONS]:
        time = f" {number(partition.ms)} ms" if partition.ms else ""
        texts.append(f"{'+'.join(partition.ops)} in {partition.kernel}{time}")
    if hidden := len(found) - len(texts):
        texts.append(f"and {hidden:,} more, which a .jsonl file lists")
    return f"partitions: {', '.join(texts)}"


def own_note(result: Result) -> str:
    return printable(result.note or "")


def note(result: Result) -> str:
    """What there is to say besides the reason for the status."""
    notes = [result.note]
    if result.disturbed:
        notes.append(f"disturbed: it lacked a core for {result.stolen or 0:.0%} of the time")
    if result.pool_ms and result.pool_is_noticeable:
        notes.append(f"benchpy's thread pool takes about {result.pool_share:.0%} of the time")
    if result.fell_behind:
        notes.append("so far behind that it was timed only briefly")
    if result.partitions:
        notes.append(partitions(result.partitions))
    if result.known_bug:
        notes.append(f"known bug {result.known_bug}")
    if result.expected_failure:
        notes.append(f"expected: {result.expected_failure}")
    if result.now_passes:
        notes.append(f"was expected to fail: {result.now_passes}")
    return "; ".join(filter(None, notes))


def known_bug(bug_id: str) -> str:
    """The bug's id and summary. A file of another release may have an id that this one lacks."""
    bug = catalogue.known_bug(bug_id)
    return f"known bug {bug_id}" + (f": {' '.join(bug.summary.split())}" if bug else "")


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def point(sweep: Mapping[str, int] | None) -> str:
    if not sweep:
        return ""
    return " ".join(f"{name}={value}" for name, value in sweep.items())


def remarks(record: Record) -> str:
    if isinstance(record, Result):
        more = note(record)
    else:
        more = f"{record.base_impl} -> {record.new_impl}" if record.impl_changed else ""
    return joined(record.reason, more) if more else record.reason


def change(ratio: float | None) -> str:
    """A ratio of times as a change, where +12.0% is slower."""
    if ratio is None:
        return ""
    if ratio < 2:
        return f"{ratio - 1:+.1%}"
    return f"{ratio:.2f}x" if ratio < 100 else ">99x"


def interval(comparison: Comparison) -> str:
    if not comparison.interval:
        return ""
    low, high = comparison.interval
    return f"{change(low)} to {change(high)}"


@lru_cache(maxsize=4096)
def place(series: Series) -> str:
    """The ISA, the threads and the variant."""
    threads = f"{series.threads}t" if series.threads else ""
    return joined(series.isa, threads, series.variant, separator=" ")


def library_lines(info: RunInfo) -> list[str]:
    """Names each library that was really loaded, and any command that it ran under."""
    wrap = [printable(f"workers run under: {info.wrap}")] if info.wrap else []
    if terms := info.comparison:
        return [printable(f"base: {terms.base}"), printable(f"new:  {terms.new}"), *wrap]
    lines = []
    for library in info.libraries:
        is_wrapper = library.core_path not in ("", library.path)
        core = f" over {library.core_path}" if is_wrapper else ""
        lines.append(
            printable(f"oneDNN {library.label} ({library.threading}) {library.path}{core}")
        )
    return [*lines, *wrap]


def heading(info: RunInfo) -> list[str]:
    """Names the libraries and the machine."""
    lines = library_lines(info)
    if info.targets and info.cpu:
        isas = _listed(target.isa for target in info.targets) if info.comparison else ""
        threads = _listed(target.threads for target in info.targets)
        problems = "" if info.drawn else f"problems: {info.problems:,}"
        lines.append(joined(info.cpu.name, isas, f"threads: {threads}", problems, separator=", "))
    return list(map(printable, lines))


def facts(info: RunInfo) -> list[str]:
    """The heading of a document, which is read at another time than its run."""
    first, last = (info.history[0], info.history[-1]) if info.history else (info.started, None)
    dates = joined(first and moment(first), last and moment(last), separator=" to ")
    return [*heading(info), *([printable(f"run on {dates}")] if dates else [])]


def moment(started: str) -> str:
    return started.replace("T", " ").replace("+00:00", " UTC")


def _listed(values: Iterable[object]) -> str:
    return ",".join(dict.fromkeys(map(str, values)))
