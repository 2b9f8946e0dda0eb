"""Numbers and names as tables show them."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

from benchpy.model.comparison import Comparison
from benchpy.model.result import Result

PEAK_METHOD = (
    "Peak is measured here without an ISA cap: the library's best rate in a cached matmul or conv "
    "of the same type (cpu), or in a ReLU over about as many bytes (mem)."
)
SPEEDUP_METHOD = "Speed-ups are over the first target that ran; ± gives the 90% interval."


def printable(text: str) -> str:
    """Control characters as escapes, so that they act on no terminal and break no format."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def number(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    decimals = 0 if not rounded else max(0, 2 - int(f"{rounded:e}".partition("e")[2]))
    return f"{value:.{decimals}f}"


def time(result: Result, statistic: str) -> str:
    return number((result.time_ms or {}).get(statistic))


def typical_ms(result: Result) -> float | None:
    """benchdnn's output has no median."""
    return result.time_ms.get("median", result.time_ms["min"]) if result.time_ms else None


def spread(result: Result) -> str:
    times = result.time_ms or {}
    return f"{times['spread'] / times['median']:.0%}" if {"spread", "median"} <= {*times} else ""


def speedup_of(result: Result, row: Sequence[Result]) -> float | None:
    """Over the first timed target of the same problem: as paired, or else by the medians."""
    if paired := result.details.get("speedup"):
        return float(paired)
    base = next((other for other in row if other.time_ms), result)
    before, after = typical_ms(base), typical_ms(result)
    return before / after if before and after and base is not result else None


def speedup(result: Result, row: Sequence[Result]) -> str:
    if (value := speedup_of(result, row)) is None:
        return ""
    if not (interval := result.details.get("speedup_interval")):
        return f"{value:.2f}x"
    reach = sqrt(interval[1] / interval[0]) - 1
    return f"{value:.2f}x " + (f"±{reach:.0%}" if reach < 0.995 else "±?")


def peak(result: Result) -> str:
    found = result.details.get("peak")
    return f"{found['share']:.0%} {'mem' if found['bound'] == 'memory' else 'cpu'}" if found else ""


def footnotes(results: Sequence[Result]) -> list[str]:
    notes = {"speedup_interval": SPEEDUP_METHOD, "peak": PEAK_METHOD}
    return [note for key, note in notes.items() if any(key in r.details for r in results)]


def impl(result: Result) -> str:
    return result.impl + (" (ref!)" if result.uses_reference_kernel else "")


def note(result: Result) -> str:
    """What there is to say besides the reason for the status."""
    leads = {"note": "", "expected_failure": "expected: ", "now_passes": "was expected to fail: "}
    return "; ".join(
        f"{lead}{result.details[k]}" for k, lead in leads.items() if k in result.details
    )


def remarks(result: Result) -> str:
    return "; ".join(filter(None, (result.reason, note(result))))


def change(ratio: float | None) -> str:
    """Of time: +12.0% is slower."""
    if ratio is None:
        return ""
    return f"{ratio - 1:+.1%}" if ratio < 2 else f"{ratio:.2f}x" if ratio < 100 else ">99x"


def interval(comparison: Comparison) -> str:
    return " to ".join(map(change, comparison.interval or ()))


def comparison_remarks(comparison: Comparison) -> str:
    moved = f"{comparison.base_impl} -> {comparison.new_impl}" * comparison.impl_changed
    return "; ".join(filter(None, (comparison.reason, moved)))


def place(record: Result | Comparison) -> str:
    return " ".join(filter(None, (record.isa, f"{record.threads}t" * bool(record.threads))))


def target_names(targets: Sequence[Mapping[str, Any]]) -> dict[tuple[Any, ...], str]:
    """Each target by its ISA, and by whatever else tells it from the others."""
    libs, threads = ({target[key] for target in targets} for key in ("lib", "threads"))
    return {
        (target["lib"], target["isa"], target["threads"]): printable(
            f"{target['lib']} " * (len(libs) > 1 or not target["isa"])
            + (target["isa"] or "")
            + f" {target['threads']}t" * (len(threads) > 1)
        ).strip()
        for target in targets
    }


def target_of(result: Result) -> tuple[Any, ...]:
    return result.lib, result.isa, result.threads


def short_labels(records: Sequence[Result | Comparison]) -> tuple[str, list[str]]:
    """The options that all problems share, and each one's other options and its name or shape."""
    lines = [printable(record.problem).split() or [""] for record in records]
    shared = [word for word in lines[0][:-1] if all(word in other for other in lines)]
    shapes: dict[str, set[str]] = {}
    for record, line in zip(records, lines, strict=True):
        shapes.setdefault(record.name, set()).add(line[-1])
    return " ".join(shared), [
        " ".join(
            [
                *(word for word in line[:-1] if word not in shared),
                printable(record.name)
                if record.name and len(shapes[record.name]) == 1
                else line[-1],
            ]
        )
        for record, line in zip(records, lines, strict=True)
    ]


def heading(run: Mapping[str, Any]) -> list[str]:
    """Names each library that was really loaded, and the machine."""
    if sides := run.get("comparison"):
        lines = [f"base: {sides['base']}", f"new:  {sides['new']}"]
    else:
        lines = [
            f"oneDNN {library['label']} ({library.get('runtime')}) {library['path']}"
            + (f" over {core}" if (core := library.get("core_path")) != library["path"] else "")
            for library in run["libraries"]
        ]
    if run["targets"] and run.get("cpu"):
        isas, threads = (
            ",".join(dict.fromkeys(str(target[key]) for target in run["targets"]))
            for key in ("isa", "threads")
        )
        machine = run["cpu"]["name"] + f", {isas}" * bool(sides)
        lines.append(f"{machine}, threads: {threads}, problems: {run['problems']:,}")
    return list(map(printable, lines))
