"""Numbers and names as tables show them."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchpy.model.result import Result


def number(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    decimals = 0 if not rounded else max(0, 2 - int(f"{rounded:e}".partition("e")[2]))
    return f"{value:.{decimals}f}"


def time(result: Result, statistic: str) -> str:
    return number(result.time_ms[statistic]) if result.time_ms else ""


def spread(result: Result) -> str:
    if not result.time_ms:
        return ""
    return f"{result.time_ms['spread'] / result.time_ms['median']:.0%}"


def speedup(result: Result, row: Sequence[Result]) -> str:
    """Over the first timed target of the same problem."""
    base = next((other for other in row if other.time_ms), None)
    if not result.time_ms or not base or not base.time_ms or base is result:
        return ""
    return f"{base.time_ms['median'] / result.time_ms['median']:.2f}x"


def impl(result: Result) -> str:
    return result.impl + (" (ref!)" if result.uses_reference_kernel else "")


def target_names(targets: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each target by its ISA, and by whatever else tells it from the others."""
    libs, threads = ({target[key] for target in targets} for key in ("lib", "threads"))
    return [
        f"{target['lib']} " * (len(libs) > 1)
        + target["isa"]
        + f" {target['threads']}t" * (len(threads) > 1)
        for target in targets
    ]


def heading(run: Mapping[str, Any]) -> list[str]:
    """Names each library that was really loaded, and the machine."""
    lines = [
        f"oneDNN {library['label']} ({library['runtime']}) {library['path']}"
        + (f" over {library['core_path']}" if library["core_path"] != library["path"] else "")
        for library in run["libraries"]
    ]
    if run["targets"]:
        threads = ",".join(dict.fromkeys(str(target["threads"]) for target in run["targets"]))
        lines.append(f"{run['cpu']['name']}, threads: {threads}, problems: {run['problems']:,}")
    return lines
