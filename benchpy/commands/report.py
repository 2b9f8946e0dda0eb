"""Turn result files into a table, a page, Markdown, JUnit XML or CSV."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from benchpy.commands.common.run_options import run_parameters
from benchpy.commands.common.running import warn
from benchpy.commands.common.sources import stored_run
from benchpy.model.comparison import Comparison
from benchpy.model.errors import InputError
from benchpy.model.result import Result
from benchpy.model.shard import shard_faults, shard_identity
from benchpy.parsers.results import StoredRun, targets_of
from benchpy.report import check_outputs, report, write

_HELP = f"""{__doc__}

Several files become one report, in which a problem's targets stand side by side.
Without -o it goes to the screen. The exit status is 0 whatever the results say,
and 1 if a run's shards are missing, doubled or unfinished.
"""


@click.command("report", help=_HELP, params=[p for p in run_parameters() if p.name == "outputs"])
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
def command(files: tuple[Path, ...], outputs: tuple[Path, ...]) -> int:
    check_outputs(outputs, inputs=files)
    runs = [stored_run(path) for path in files]
    faults = shard_faults(stored.run for stored in runs)
    for fault in faults:
        warn(fault)
    incomplete = bool(faults) or any("shard" in s.run and s.warnings for s in runs)
    runs = list({shard_identity(stored.run) or id(stored): stored for stored in runs}.values())
    whole = runs[0] if len(runs) == 1 else _merged(runs)
    records: list[Result | Comparison] = [*whole.results, *whole.comparisons]
    if outputs:
        write(whole.run, records, outputs, None, lambda _: None)
    else:
        report(whole.run, records, also_failing=whole.run.get("fail_on", ()))
    return int(incomplete)


def _merged(runs: Sequence[StoredRun]) -> StoredRun:
    if len({"comparison" in stored.run for stored in runs}) > 1:
        raise InputError("a gate's or comparison's file cannot share a report with a plain run's")
    if len(cpus := {s.run["cpu"]["name"] for s in runs if s.run.get("cpu")}) > 1:
        warn(f"the runs are from different CPUs: {', '.join(sorted(cpus))}")
    whole = StoredRun(runs[0].run | {"libraries": _relabel(runs), "command": None})
    whole.run.pop("shard", None)
    whole.comparisons = [comparison for stored in runs for comparison in stored.comparisons]
    # A row is a problem's n-th occurrence on a target, so that runs on other targets line up.
    rows: dict[tuple[str, int], int] = {}
    seen = Counter[tuple[Any, ...]]()
    for result in sorted((r for stored in runs for r in stored.results), key=lambda r: r.index):
        seen[key := (result.problem, result.lib, result.isa, result.threads)] += 1
        result.index = rows.setdefault((result.problem, seen[key]), len(rows))
        whole.results.append(result)
    whole.results.sort(key=lambda result: result.index)
    whole.run["targets"] = targets_of(r for stored in runs for r in stored.results)
    if any(stored.run["targets"] != runs[0].run["targets"] for stored in runs):
        for result in whole.results:  # these were over the first target of their own run
            result.details.pop("speedup", None)
            result.details.pop("speedup_interval", None)
    whole.run |= {"problems": len(rows), "timed": any(stored.run["timed"] for stored in runs)}
    if "comparison" in whole.run:
        parts = [stored.run["comparison"] for stored in runs]
        sides = {k: "; ".join(dict.fromkeys(part[k] for part in parts)) for k in ("base", "new")}
        whole.run["comparison"] = parts[0] | sides | {"count": sum(p["count"] for p in parts)}
    return whole


def _relabel(runs: Sequence[StoredRun]) -> list[dict[str, Any]]:
    """The libraries of all runs. Two builds with one label get labels of their own."""
    libraries: dict[str, dict[str, Any]] = {}
    for stored in runs:
        labels = {}
        for library in stored.run["libraries"]:
            label, number = library["label"], 1
            while libraries.get(label, library).get("content_hash") != library.get("content_hash"):
                label = f"{library['label']}#{(number := number + 1)}"
            labels[library["label"]] = label
            libraries.setdefault(label, library | {"label": label})
        for result in stored.results:
            result.lib = labels.get(result.lib, result.lib)
    return list(libraries.values())
