"""Makes, builds and runs the C programs of `benchpy repro`, with all warnings as errors.

\b
known  Each case of the catalogue that this CPU can show on --lib must fail as it does in benchpy.
       Where a library at hand passes the case, its program must pass there too.
smoke  The program of each smoke problem that passes on --lib must pass too.

NAMES limit either to these drivers, or ids of bugs.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator

import click

from benchpy import Repro, Session, Status
from benchpy.drivers import driver_summaries, get_driver
from benchpy.known_bugs.catalogue import known_bugs
from benchpy.model.status import SUCCESSES
from benchpy.model.target import version_numbers
from benchpy.parsers.batch import Batch
from benchpy.runner.compiling import try_program

STRICT_COMPILER = "cc -Wall -Wextra -Werror"


def known(session: Session, lib: str, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields how each check ended, with a complaint if there is one."""
    targets = session.targets(lib=lib, isa="all")
    version, isas = targets[0].library.version, {target.isa for target in targets}
    cases = [(bug, case) for bug in known_bugs() for case in bug.cases]
    for bug, case in cases:
        if version not in case.fails or (names and not {bug.id, case.driver} & set(names)):
            continue
        if case.isa not in isas:
            yield "cases whose ISA this CPU lacks", ""
            continue
        target = {"isa": case.isa, "threads": case.threads}
        repro = session.repro([case.problem], lib=lib, shrink_seconds=0, **target)
        if repro is None:
            yield "cases that did not fail in benchpy", f"{bug.id}: {case.line}"
        elif not repro.confirmed:
            yield "programs that do not fail as benchpy does", _described(bug.id, repro)
        else:
            yield "programs that fail as benchpy does", ""
            yield from _on_later_versions(session, bug.id, repro, case.passes)


def _on_later_versions(
    session: Session, name: str, repro: Repro, passing: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    own = version_numbers(repro.target.library.version)
    later = [each for each in passing if version_numbers(each) > own]
    for version in sorted(later, key=version_numbers)[-1:]:
        trial = try_program(repro.program, session.targets(lib=version)[0].library)
        if trial.status is Status.PASSED:
            yield "of these, programs that pass on a mended version", ""
        else:
            yield "of these, programs that do not", f"{name} on {version}:\n{trial.output}"


def smoke(
    session: Session, lib: str, names: tuple[str, ...], step: int = 1
) -> Iterator[tuple[str, str]]:
    for driver in names or driver_summaries():
        problems = list(Batch(get_driver(driver), ["--batch=smoke"]))[::step]
        results = session.run(problems, lib=lib, mode="C")
        for result in (each for each in results if each.status in SUCCESSES):
            repro = session.repro(result.problem, lib=lib, force=True)
            if repro.confirmed:
                yield "programs that pass", ""
            else:
                yield "programs that do not pass", _described(driver, repro)


def _described(name: str, repro: Repro) -> str:
    result = repro.result
    return f"{name}: {result.problem}\nbenchpy: {result.reason}\n{repro.decisive.trial.output}"


@click.command(help=__doc__)
@click.argument("which", type=click.Choice(["known", "smoke"]))
@click.argument("names", nargs=-1)
@click.option("--lib", default="3.13")
def main(which: str, names: tuple[str, ...], lib: str) -> None:
    os.environ.setdefault("CC", STRICT_COMPILER)
    counts, complaints = Counter[str](), 0
    with Session(jobs=1) as session:
        for ending, complaint in {"known": known, "smoke": smoke}[which](session, lib, names):
            counts[ending] += 1
            if complaint:
                complaints += 1
                print(f"{complaint}\n", flush=True)
    for ending, count in counts.items():
        print(f"{ending}: {count:,}")
    sys.exit(1 if complaints or not counts else 0)


if __name__ == "__main__":
    main()
