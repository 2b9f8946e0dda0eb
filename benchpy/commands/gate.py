"""Fail if a new library is wrong or slower than a base."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from time import monotonic
from typing import Any

import click

from benchpy.commands.common.run_options import RunOptions, parsed_by, run_parameters
from benchpy.commands.common.running import check_data, run_record, warn
from benchpy.commands.common.sources import problem_source
from benchpy.measure.decision import DEFAULT_MAX_PAIRS, LEAST_PAIRS
from benchpy.model.errors import InputError
from benchpy.model.rules import DEFAULT_THRESHOLD
from benchpy.model.target import Target
from benchpy.parsers.suite import PERCENT
from benchpy.parsers.values import Integer, Text
from benchpy.report import check_outputs, report
from benchpy.runner import gate
from benchpy.runner.peaks import with_peaks

_HELP = f"""{__doc__}

Both sides are verified, and then timed in turns, over fresh pairs of processes.
The problems are a driver's, with its usual arguments, a suite's, or a verbose log's.

\b
Examples: benchpy gate --base 3.12 --new build/ conv --batch resnet50
          benchpy gate --base main/ --new pr/ models -o gate.md
"""
# The gate chooses the libraries and the amount of timing itself.
_NOT_FOR_THE_GATE = ("libs", "fail_on", "all_impls", "start", "max_ms_per_prb", "fix_times_per_prb")


def _library(side: str, description: str) -> Callable[..., Any]:
    callback = parsed_by(Text("LIB"))
    return click.option(side, metavar="LIB", required=True, callback=callback, help=description)


@click.command("gate", help=_HELP, context_settings={"ignore_unknown_options": True})
@_library("--base", "The library to compare with: a file, a folder, a version or `bundled`.")
@_library("--new", "The library under test.")
@click.option(
    "--threshold",
    metavar="PERCENT",
    callback=parsed_by(PERCENT),
    help=f"The slowdown that counts. Default: the suite's, else {DEFAULT_THRESHOLD:g}.",
)
@click.option("--strict", is_flag=True, help="Fail on inconclusive problems too.")
@click.option(
    "--max-pairs",
    metavar="N",
    default=str(DEFAULT_MAX_PAIRS),
    callback=parsed_by(Integer(LEAST_PAIRS, 10_000)),
    help=f"The most pairs of processes to spend on a problem. Default: {DEFAULT_MAX_PAIRS}.",
)
@click.argument(
    "words", nargs=-1, type=click.UNPROCESSED, metavar="DRIVER ARGUMENTS... | SUITE | LOG"
)
def command(
    base: str,
    new: str,
    threshold: float | None,
    strict: bool,
    max_pairs: int,
    words: tuple[str, ...],
    **parameters: Any,
) -> int:
    source = problem_source(words, replace(RunOptions.take(parameters), libs=(base, new)))
    options = _with_mode(source.options)
    rules = source.rules if threshold is None else replace(source.rules, threshold=threshold)
    check_outputs(options.outputs)
    check_data(source, options.settings)
    sides = _sides(options.targets())
    old, young = (target.library for target in sides[0])
    if (old.content_hash, old.core_path) == (young.content_hash, young.core_path):
        warn("--base and --new are the same library")
    run = run_record(options, [t for side in sides for t in side], source.count, source.drivers)
    run["comparison"] = {
        "paired": True,
        "base": f"oneDNN {old.label} {old.path}",
        "new": f"oneDNN {young.label} {young.path}",
        "threshold": rules.usual_threshold,
        "times_block": options.settings.times,
        "count": source.count * len(sides),
    }
    plan = gate.Plan(sides, options.controls, rules, strict, max_pairs, options.jobs)
    with closing(gate.run(source, plan, _Progress().show)) as records:
        has_roofline = any(path.suffix.lower() == ".html" for path in options.outputs)
        shown = with_peaks(records, sides[0]) if has_roofline else records
        return report(run, shown, options.outputs)


command.params += [p for p in run_parameters() if p.name not in _NOT_FOR_THE_GATE]


def _with_mode(options: RunOptions) -> RunOptions:
    """The mode is fixed for the whole run, so that no batch file can turn a check off."""
    mode = options.settings.mode
    if mode not in ("CP", "C", "P"):
        raise InputError(f"--mode={mode}: the gate verifies and times (CP), or does only C or P")
    if mode == "P":
        warn("in mode P the gate cannot notice wrong results")
    return replace(options, controls=(*options.controls, ("mode", mode)))


def _sides(targets: Sequence[Target]) -> list[tuple[Target, Target]]:
    """Pairs the base's targets with the new library's."""
    base, new = dict.fromkeys(target.library for target in targets)
    sides = []
    for target in (target for target in targets if target.library == base):
        others = [t for t in targets if t.library == new and t.threads == target.threads]
        if not others:
            raise InputError(
                f"the base would use {target.threads} threads, and the new library would not; "
                "give --threads"
            )
        alike = [t for t in others if t.isa == target.isa] or [
            t for t in others if t.isa_cap == target.isa_cap
        ]
        lost = f"{target.isa} is absent from oneDNN {new.version}"
        sides.append(
            (target, alike[0] if alike else replace(target, library=new, unavailable=lost))
        )
    return sides


class _Progress:
    """One line on a terminal's standard error, rewritten in place."""

    def __init__(self) -> None:
        self._shown = 0.0

    def show(self, text: str) -> None:
        if sys.stderr.isatty() and (not text or monotonic() - self._shown > 0.2):
            click.echo(f"\x1b[K{text}\r", err=True, nl=False)
            self._shown = monotonic()
