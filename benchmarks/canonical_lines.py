"""Checks that a real benchdnn reads benchpy's canonical lines as the same problems.

    BENCHDNN=path/to/benchdnn python benchmarks/canonical_lines.py [DRIVER...] [--inputs FOLDER]

benchdnn lists a batch file, and then benchpy's canonical lines for that file. A line is
  identical  if benchdnn prints the same text both times;
  respelled  if not, but benchpy reads both of benchdnn's texts back as that line;
  different  otherwise, which fails the check.
The files are the bundled inputs and, with --inputs, benchdnn's own smoke and CI files.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from benchpy.drivers import driver_summaries, get_driver
from benchpy.model.errors import InputError
from benchpy.parsers.batch import Batch
from benchpy.parsers.words import BUNDLED_INPUTS

OURS_ALONE = ("gemm", "mlp", "graph", "sdpa")
FRESH = "--reset --check-ref-impl=false --allow-enum-tags-only=true"


def listing(benchdnn, driver, path):
    """benchdnn's repro lines, and its complaint if it stopped."""
    command = [benchdnn, "--mode=L", f"--{driver}", f"--batch={path}"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=path.parent, check=False)
    lines = re.findall(r"__REPRO: --mode=L (.*)", done.stdout)
    messages = [line for line in (done.stdout + done.stderr).splitlines() if "__REPRO" not in line]
    if not done.returncode:
        return lines, ""
    return lines, " ".join(messages[:2]) or "it crashed"


def read_back(driver, line):
    try:
        return [str(problem) for problem in Batch(get_driver(driver), line.split())]
    except InputError as error:
        return [str(error)]


def echoes(benchdnn, driver, lines):
    """What benchdnn makes of each line. It stops at one that it refuses, so it is started again."""
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines")
        while rest := lines[len(answers) :]:
            path.write_text("".join(f"{FRESH} {line.partition(' ')[2]}\n" for line in rest))
            listed, complaint = listing(benchdnn, driver, path)
            if not complaint and len(listed) != len(rest):
                sys.exit(f"{driver}: benchdnn lists {len(listed)} problems for {len(rest)} lines")
            answers += listed
            if complaint:
                answers.append(f"refused: {complaint}")
    return answers


def check_file(benchdnn, driver, path, step):
    ours = [str(problem) for problem in Batch(get_driver(driver), [f"--batch={path}"])]
    theirs, complaint = listing(benchdnn, driver, path)
    if complaint or len(theirs) != len(ours):
        print(f"  {path}: only read back; benchdnn lists {len(theirs)} of {len(ours)} {complaint}")
        theirs = [None] * len(ours)
    lines, originals, counts = ours[::step], theirs[::step], Counter()
    for line, original, echo in zip(lines, originals, echoes(benchdnn, driver, lines), strict=True):
        if echo == original:
            counts["identical"] += 1
        elif all(read_back(driver, text) == [line] for text in (echo, original) if text):
            counts["respelled"] += 1
        else:
            counts["different"] += 1
            if counts["different"] <= 2:
                print(f"  {path}\n    ours:     {line}")
                print(f"    as read:  {echo}\n    original: {original}")
    return counts


@click.command(help=__doc__)
@click.argument("drivers", nargs=-1, type=click.Choice(list(driver_summaries())))
@click.option("--inputs", type=click.Path(exists=True, path_type=Path), help="benchdnn's inputs.")
@click.option("--every", type=click.IntRange(1), default=1, help="Take every Nth of their lines.")
def main(drivers, inputs, every):
    if not (benchdnn := os.environ.get("BENCHDNN")):
        raise click.UsageError("set BENCHDNN to the path of a benchdnn")
    benchdnn, total = os.path.abspath(benchdnn), Counter()
    for driver in drivers or [name for name in driver_summaries() if name not in OURS_ALONE]:
        counts = Counter()
        for path in sorted((BUNDLED_INPUTS / driver).glob("*")):
            counts += check_file(benchdnn, driver, path, step=1)
        if inputs:
            for kind in ("smoke", "ci"):
                if (path := inputs.absolute() / driver / f"test_{driver}_{kind}").exists():
                    counts += check_file(benchdnn, driver, path, every)
        print(f"{driver}: {', '.join(f'{n:,} {kind}' for kind, n in counts.items())}", flush=True)
        total += counts
    print(f"all: {', '.join(f'{n:,} {kind}' for kind, n in total.items())}")
    sys.exit(1 if total["different"] else 0)


if __name__ == "__main__":
    main()
