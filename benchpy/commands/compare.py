"""Compare two stored runs, of benchpy or of benchdnn."""

import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import click

from benchpy import __version__
from benchpy.commands.common.run_options import parsed_by, run_parameters
from benchpy.commands.common.running import warn
from benchpy.commands.common.sources import stored_run
from benchpy.measure.changes import compare_stored
from benchpy.model.comparison import Verdict
from benchpy.model.errors import InputError
from benchpy.model.problem import without_name
from benchpy.model.result import Result
from benchpy.model.rules import DEFAULT_THRESHOLD
from benchpy.parsers.results import StoredRun, bare_run
from benchpy.parsers.suite import PERCENT
from benchpy.replay.stored import align
from benchpy.report import check_outputs, report

_HELP = f"""{__doc__}

OLD and NEW are .jsonl files, what benchdnn printed, or verbose logs. A new failure fails the
comparison, and so does a missing problem, except between logs.
Stored times were not paired and are weak evidence, so they fail it only with
--threshold; `benchpy gate` is the better judge of speed.
"""


@click.command("compare", help=_HELP, params=[p for p in run_parameters() if p.name == "outputs"])
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--threshold",
    metavar="PERCENT",
    callback=parsed_by(PERCENT),
    help=f"Fail on a slowdown beyond this. Without it, those over {DEFAULT_THRESHOLD:g} are shown.",
)
def command(old: Path, new: Path, threshold: float | None, outputs: tuple[Path, ...]) -> int:
    check_outputs(outputs, inputs=(old, new))
    before, after = stored_run(old), stored_run(new)
    for path, stored in ((old, before), (new, after)):
        if not stored.run["targets"]:
            raise InputError(f"{path} holds no results of a run")
    if len(_libraries(before)) != len(_libraries(after)):
        raise InputError(
            f"{old} has results of {len(_libraries(before))} libraries and {new} of "
            f"{len(_libraries(after))}; they are compared one to one"
        )
    facts = _conditions(before), _conditions(after)
    for key in facts[0]:
        if key in facts[1] and facts[0][key] != facts[1][key]:
            warn(f"the runs differ in {key}: {facts[0][key]} and {facts[1][key]}")
    percent = DEFAULT_THRESHOLD if threshold is None else threshold
    if of_logs := "log" in before.run and "log" in after.run:
        align(before, after)
    comparisons = [
        compare_stored(base, result, percent, threshold is not None)
        for base, result in _matched(before, after)
    ]
    for comparison in comparisons:
        if of_logs and comparison.verdict is Verdict.MISSING:
            comparison.blocks = False  # such as a reorder that is no longer needed
    run = bare_run(benchpy=__version__, command=["benchpy", *sys.argv[1:]])
    run["problems"] = len(comparisons)
    run["comparison"] = {
        "paired": False,
        "base": f"{old} ({', '.join(_libraries(before))})",
        "new": f"{new} ({', '.join(_libraries(after))})",
        "threshold": percent,
        "times_block": threshold is not None,
        "count": len(comparisons),
    }
    return report(run, comparisons, outputs)


def _libraries(stored: StoredRun) -> list[str]:
    return list(dict.fromkeys(target["lib"] for target in stored.run["targets"]))


def _conditions(stored: StoredRun) -> dict[str, Any]:
    """What should be equal for times to be comparable."""
    run = stored.run
    if "log" in run:
        return {"tool": "a log"} | {k: v for k, v in run["log"].items() if k == "threads"}
    if not run.get("cpu"):
        return {"tool": _libraries(stored)[0]}
    facts = {"tool": "benchpy", "CPU": run["cpu"]["name"], "cores": run["cpu"].get("cores")}
    for key, title in (("isa", "ISA"), ("threads", "threads")):
        facts[title] = ",".join(sorted({str(target[key]) for target in run["targets"]}))
    facts |= {f"--{key.replace('_', '-')}": v for key, v in run.get("settings", {}).items()}
    variables = (f"{k}={v}" for k, v in run.get("environment", {}).items() if "BENCHPY" not in k)
    return facts | {"variables": " ".join(variables) or "none"}


def _matched(before: StoredRun, after: StoredRun) -> Iterator[tuple[Result | None, Result | None]]:
    """Repeats of a line pair up in order; those beyond the other run's meet its last."""
    # A setting that has one value in each run need not be the same: the runs may differ in it.
    axes = [
        axis
        for axis in ("isa", "threads")
        if any(len({t[axis] for t in stored.run["targets"]}) > 1 for stored in (before, after))
    ]

    def keyed(stored: StoredRun) -> list[tuple[Hashable, Result]]:
        libraries = _libraries(stored)
        return [
            ((without_name(r.problem), libraries.index(r.lib), *(getattr(r, a) for a in axes)), r)
            for r in stored.results
            if r.lib is not None
        ]

    bases: defaultdict[Hashable, list[Result]] = defaultdict(list)
    for key, result in keyed(before):
        bases[key].append(result)
    seen = Counter[Hashable]()
    for key, result in keyed(after):
        yield bases[key][min(seen[key], len(bases[key]) - 1)] if key in bases else None, result
        seen[key] += 1
    yield from ((results[0], None) for key, results in bases.items() if not seen[key])
