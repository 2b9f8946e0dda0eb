"""Compares benchpy with benchdnn's recorded problem counts and verdicts.

FOLDER holds `inputs/DRIVER/*`, `counts.tsv` (driver, file, problems) and `verdicts/FILE.tsv.gz`
(status, implementation, repro line). NAMES are drivers or file names, with wildcards.

A failure is a `known bug` if the catalogue explains all of its faults, and otherwise an alarm,
as is a problem that the library declined though it should run it.
`bug absent` counts problems that pass although the catalogue would excuse a failure of theirs.
"""

import argparse
import csv
import fnmatch
import gzip
import os
import sys
import time
from collections import Counter, defaultdict
from itertools import zip_longest
from pathlib import Path

from benchpy import Session
from benchpy.drivers import find_driver, get_driver, parse_problem
from benchpy.known_bugs.recognition import applying_cases
from benchpy.model.errors import InputError
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.parsers.batch import Batch
from benchpy.parsers.words import Word

MISTRUSTED_SHARE = 0.01
COLUMNS = ("problems", "benchdnn passes", "passed", "mistrusted", "type absent", "not passed")
COLUMNS += ("also passed", "known bugs", "alarms", "errors", "bug absent", "other impl", "seconds")
WITH_EXAMPLES = ("mistrusted", "not passed", "alarms", "errors", "bug absent", "other impl")


def is_chosen(names, driver, file):
    return not names or any(driver == name or fnmatch.fnmatch(file, name) for name in names)


def expand(folder, driver, file):
    return Batch(get_driver(driver), [f"--batch={folder / 'inputs' / driver / file}"])


def check_counts(arguments):
    with (arguments.folder / "counts.tsv").open() as table:
        rows = list(csv.reader(table, delimiter="\t"))[1:]
    rows = [row for row in rows if is_chosen(arguments.names, *row[:2])]
    wrong = 0
    for driver, file, expected in rows:
        try:
            batch = expand(arguments.folder, driver, file)
            found = {batch.survey().count, sum(1 for _ in batch)}
        except InputError as error:
            found = {str(error)}
        if found != {int(expected)}:
            wrong += 1
            print(f"{driver}/{file}: benchdnn lists {expected}, we {found}")
    print(f"{len(rows) - wrong} of {len(rows)} files expand to benchdnn's count")
    return bool(rows) and not wrong


def read_repro(line):
    """benchdnn prints its common options before the driver; ours follow it."""
    words = line.split()
    driver = next(word for word in words if "=" not in word)
    words.remove(driver)
    if driver == "--graph":  # as in the batch file that it came from
        (problem,) = Batch(get_driver("graph"), [Word(word, Path("verdicts")) for word in words])
        return problem
    return parse_problem(" ".join([driver, *words]))


def check_file(arguments, session, file, rows):
    """The tally of one verdict file, its known bugs, and examples of each disagreement."""
    tally, known_bugs, examples = Counter(), Counter(), defaultdict(list)
    problems = [read_repro(line) for _, _, line in rows]
    driver = problems[0].driver
    if (arguments.folder / "inputs" / driver / file).exists():
        for ours, theirs in zip_longest(expand(arguments.folder, driver, file), problems):
            if str(ours) != str(theirs):
                tally["errors"] += 1
                examples["expands differently"].append(f"{ours}\n    benchdnn: {theirs}")
    chosen = [
        i for i in range(0, len(problems), arguments.every) if arguments.only in str(problems[i])
    ]
    start = time.monotonic()
    results = session.run([problems[i] for i in chosen], mode="C") if chosen else ()
    targets = {target.isa: target for target in session.targets()}
    for result in results:
        verdict, impl, _ = rows[chosen[result.index]]
        columns = list(classify(verdict, impl, result, arguments.other_cpu))
        job = problems[chosen[result.index]], targets[result.isa], Settings()
        if result.status is Status.PASSED and applying_cases(*job, result.impl):
            columns.append("bug absent")
        if result.known_bug:
            known_bugs[result.known_bug] += 1
        for column in columns:
            tally[column] += 1
            if column in WITH_EXAMPLES:
                detail = f"{result.status} {result.impl} ({verdict} {impl}) {result.reason}"
                examples[column].append(f"{result.problem}\n    {detail}")
    tally["seconds"] = round(time.monotonic() - start)
    return tally, known_bugs, examples


def classify(verdict, impl, result, other_cpu):
    yield "problems"
    if result.known_bug:
        yield "known bugs"
    elif result.is_faulty:
        yield "errors" if result.status is Status.ERROR else "alarms"
    if verdict != "PASSED":
        if result.status is Status.PASSED:
            yield "also passed"
        return
    yield "benchdnn passes"
    if result.status in (Status.PASSED, Status.MISTRUSTED):
        yield str(result.status)
        if impl and result.impl != impl and not other_cpu:
            yield "other impl"
    elif result.status is Status.UNSUPPORTED and other_cpu:
        yield "type absent"
    elif not result.is_faulty:
        yield "not passed"


def check_verdicts(arguments):
    session = Session(arguments.lib, arguments.isa, jobs=arguments.jobs)
    by_driver, by_bug, conforming = defaultdict(Counter), Counter(), True
    for path in sorted((arguments.folder / "verdicts").glob("*.tsv.gz")):
        with gzip.open(path, "rt") as table:
            rows = [line.rstrip("\n").split("\t") for line in table]
        file = path.name.removesuffix(".tsv.gz")
        driver = next(word for word in rows[0][2].split() if "=" not in word)[2:]
        if not (find_driver(driver) and is_chosen(arguments.names, driver, file)):
            continue
        tally, known_bugs, examples = check_file(arguments, session, file, rows)
        conforms = not (tally["not passed"] or tally["alarms"] or tally["errors"])
        conforms &= tally["mistrusted"] <= MISTRUSTED_SHARE * tally["benchdnn passes"]
        conforming &= conforms
        by_driver[driver] += tally
        by_bug += known_bugs
        figures = ", ".join(f"{column} {tally[column]}" for column in COLUMNS if tally[column])
        print(f"{file}: {'conforms' if conforms else 'DOES NOT CONFORM'}: {figures}", flush=True)
        for kind, lines in examples.items():
            for line in lines[:: -(-len(lines) // arguments.show)]:
                print(f"  {kind}: {line}")
    print("\n| driver | " + " | ".join(COLUMNS) + " |\n|" + " --- |" * (1 + len(COLUMNS)))
    for driver, tally in sorted(by_driver.items()):
        print(f"| {driver} | " + " | ".join(f"{tally[column]:,}" for column in COLUMNS) + " |")
    total = sum(by_driver.values(), Counter())
    failures = total["known bugs"] + total["alarms"]
    print(f"\n{total['known bugs']:,} of {failures:,} failures were recognised as known bugs")
    for bug_id, count in by_bug.most_common():
        print(f"{count:7,} {bug_id}")
    return bool(by_driver) and conforming


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("counts", "verdicts"))
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAMES")
    parser.add_argument("--lib", default="3.13")
    parser.add_argument("--isa")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run every Nth problem")
    parser.add_argument("--only", default="", metavar="TEXT", help="run lines that contain TEXT")
    parser.add_argument("--show", type=int, default=5, metavar="N", help="examples of each kind")
    parser.add_argument(
        "--other-cpu",
        action="store_true",
        help="the verdicts are from another CPU or version: count unsupported problems apart",
    )
    arguments = parser.parse_args()
    # The recorded lines of graphs name their files from there.
    arguments.folder = arguments.folder.resolve()
    os.chdir(arguments.folder / "inputs" / "graph")
    check = check_counts if arguments.check == "counts" else check_verdicts
    sys.exit(0 if check(arguments) else 1)


if __name__ == "__main__":
    main()
