"""Checks the catalogue of known bugs against the libraries at hand, and counts its bugs.

Each case that this CPU can run must fail as its entry says, be recognised as its own bug, and pass
on the versions that it lists as passing. Then problems near it are drawn, on several targets. One
that satisfies the case's conditions must not pass, since a new fault there would be taken for the
known bug.

NAMES are .toml files, to read in place of the bundled catalogue, and drivers or ids of bugs, to
check only those.
"""

import dataclasses
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from random import Random

import click
from catalogue_checks import read_catalogue
from nearby_problems import nearby

from benchpy.known_bugs import recognition
from benchpy.known_bugs.catalogue import CATALOGUE, FILL, Bug, BugCase, BugClass
from benchpy.model.errors import InputError
from benchpy.model.fault import FaultKind
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.status import FAILURES, Status
from benchpy.model.target import Selection, Target, version_numbers
from benchpy.runner.engine import Engine
from benchpy.runner.jobs import Job

_NEWEST = "3.13.4"
_CONTROLS = (("mode", "C"), ("timeout", 30.0))
_THREADS = (1, 2, 3, 7)
_FILLS = ("default", "normal", "full-range", "special")
_SEEDS = 30
_CRASH_COST = 5  # in draws, since each crash takes a new process
_MOST_COMPLAINTS = 3  # of problems that pass, for one case
_MOST_WARM_WORKERS = 20
_SITES = (FaultKind.CRASH, FaultKind.EXCEPTION, FaultKind.REFUSED)  # these have a call and answer


class Checker:
    def __init__(self, engine: Engine, bugs: Sequence[Bug], libs: Sequence[str], wrap: str):
        self._engine, self._bugs, self._wrap = engine, bugs, wrap
        self._specs: dict[str, str] = {}  # by version
        self._warm: set[Target] = set()
        self.counts: Counter[str] = Counter()
        for spec in libs:
            with suppress(InputError):
                (target,) = engine.targets(Selection((spec,), (), (1,), wrap))
                self._specs[target.library.version] = spec
        self._targets = cache(self._targets_of)

    def _targets_of(self, version: str) -> dict[str, Target]:
        """The target of each ISA that the library has on this CPU."""
        if version not in self._specs:
            return {}
        found = self._engine.targets(Selection((self._specs[version],), ("all",), (1,), self._wrap))
        return {target.isa: target for target in found}

    def _run(self, job: Job) -> Outcome:
        if job.target not in self._warm and len(self._warm) >= _MOST_WARM_WORKERS:
            self._engine.workers.discard_idle()
            self._warm.clear()
        self._warm.add(job.target)
        return self._engine.verifier().run_once(job)

    def _own_job(self, case: BugCase, version: str) -> Job | None:
        if target := self._targets(version).get(case.isa):
            target = dataclasses.replace(target, threads=case.threads)
            return Job.of(0, case.problem, target, _CONTROLS)
        return None

    def complaints_about_entry(self, bug: Bug, case: BugCase) -> Iterator[str]:
        for version in case.passes:
            if (job := self._own_job(case, version)) and self._run(job).status in FAILURES:
                yield f"it fails on {version}, which is listed as passing"
        for version in case.fails:
            if not (job := self._own_job(case, version)):
                self.counts["runs of cases that this machine cannot make"] += 1
                continue
            self.counts["runs of cases"] += 1
            outcome = self._run(job)
            seen = job.problem, job.target, job.settings, outcome
            if differences := list(_differences(case, *seen)):
                yield f"on {version} it differs in {', '.join(differences)}: {_described(outcome)}"
            elif (taken_for := recognition.recognised(*seen, self._bugs)) is not bug:
                other = taken_for.id if taken_for else "a new fault"
                yield f"on {version} it is taken for {other}: {_described(outcome)}"
            elif (fault := outcome.fault) and fault.kind in _SITES and not case.call:
                yield f'on {version} it lacks: call = "{fault.call}", answer = "{fault.answer}"'

    def complaints_about_seeds(self, case: BugCase) -> Iterator[str]:
        """Names seeds that hide a tiny problem's fault. Crashes are left out, for their cost."""
        job = self._own_job(case, max(case.fails, key=version_numbers))
        if not job or case.only_default_seed:
            return
        for seed in range(1, _SEEDS):
            status = self._run(job._replace(settings=replace(job.settings, seed=seed))).status
            if status is Status.PASSED:
                yield f"it passes with --seed={seed}: set only_default_seed = true"
            if status is not Status.FAILED:
                return

    def complaints_about_reach(self, case: BugCase, draws: int, seed: int) -> Iterator[str]:
        """Names problems that match the case but pass, or have faults that no entry lists."""
        spent = complaints = 0
        for job in self._jobs_near(case, seed):
            if spent >= draws or complaints >= _MOST_COMPLAINTS:
                return
            outcome = self._run(job)
            spent += _CRASH_COST if outcome.status is Status.CRASHED else 1
            is_in_reach = recognition.has_impl(case, outcome.impl) or recognition.has_impl(case, "")
            self.counts["nearby problems"] += 1
            self.counts["nearby problems in the case's implementation"] += 1 if is_in_reach else 0
            if is_in_reach and outcome.status is Status.PASSED:
                complaints += 1
                yield f"this matches, but passes: {_words_of(job)}"
                if remedy := self._remedy(case, job):
                    yield f"  {remedy}"
                    return
            elif self._has_unknown_further_faults(case, job, outcome):
                complaints += 1
                yield f"this has further faults: {_words_of(job)}: {_described(outcome)}"

    def _has_unknown_further_faults(self, case: BugCase, job: Job, outcome: Outcome) -> bool:
        seen = job.problem, job.target, job.settings, outcome
        if any(_differences(case, *seen)):
            return False
        return recognition.recognised(*seen, self._bugs) is None

    def _remedy(self, case: BugCase, passing: Job) -> str:
        """Finds whether the seed, the threads or the ISA alone let the job pass."""
        target = passing.target
        own_isa = self._targets(target.library.version).get(case.isa, target)
        trials = {
            "seed: set only_default_seed = true, or leave out small shapes": passing._replace(
                settings=replace(passing.settings, seed=0)
            ),
            "threads: set min_threads or max_threads": passing._replace(
                target=dataclasses.replace(target, threads=case.threads)
            ),
            "ISA: set isas": passing._replace(
                target=dataclasses.replace(own_isa, threads=target.threads)
            ),
        }
        for remedy, job in trials.items():
            if job != passing and self._run(job).status in FAILURES:
                return f"it fails with the case's own {remedy}"
        return ""

    def _jobs_near(self, case: BugCase, seed: int) -> Iterator[Job]:
        """The case itself on each other ISA, and then nearby problems on drawn targets."""
        rng = Random(f"{case.line} {seed}")
        versions = [v for v in self._specs if recognition.covers_version(case, v)]
        targets = [
            dataclasses.replace(target, threads=threads)
            for version in sorted(versions, key=version_numbers, reverse=True)
            for target in self._targets(version).values()
            for threads in dict.fromkeys((case.threads, *_THREADS))
        ]
        jobs = [job for t in targets if _fits(case, job := Job.of(0, case.problem, t, _CONTROLS))]
        if not jobs:
            return
        newest = [job for job in jobs if job.target.library == jobs[0].target.library]
        yield from (
            j for j in newest if j.target.threads == case.threads and j.target.isa != case.isa
        )

        def is_inside(problem: Problem) -> bool:
            return not any(recognition.differences_of_problem(case, problem))

        # A target keeps a few problems, since each other one needs a process of its own.
        drawn = chain(nearby(case.problem, is_inside, seed), repeat(case.problem, 3))
        for number, problem in enumerate(drawn):
            if number % 8 == 0 or problem is case.problem:
                base = rng.choice(newest if number == 0 else jobs)
            data_seed = 0 if case.only_default_seed else rng.randrange(100)
            settings = replace(base.settings, seed=data_seed)
            if FILL in case.varies:
                settings = replace(settings, fill=rng.choice(_FILLS))
            if _fits(case, job := base._replace(problem=problem, settings=settings)):
                yield job


def _fits(case: BugCase, job: Job) -> bool:
    return not any(recognition.differences_of_job(case, job.problem, job.target, job.settings))


def _words_of(job: Job) -> str:
    target = job.target
    words = f"--lib={target.library.version} --isa={target.isa} --threads={target.threads}"
    return " ".join([words, f"--seed={job.settings.seed}", *job.check_words, str(job.problem)])


def _differences(case, problem, target, settings, outcome):
    """Names all that keeps an outcome's first fault from being taken for a case."""
    yield from recognition.differences_of_fault(case, outcome.fault)
    if not recognition.has_impl(case, outcome.impl):
        yield "impl"
    yield from recognition.differences_of_job(case, problem, target, settings)


def _described(outcome: Outcome) -> str:
    fault = outcome.fault
    if not fault:
        return f"{outcome.status} in '{outcome.impl}' {outcome.reason}"
    faults = []
    for each in fault.all_faults:
        parts = {key: getattr(each, key) for key in ("kind", "tensor", "call", "answer")}
        faults.append(", ".join(f"{key} {value}" for key, value in parts.items() if value))
    return f"impl '{outcome.impl}', " + "; also ".join(faults)


def print_counts(bugs: Sequence[Bug]) -> None:
    newest = [bug for bug in bugs if any(_NEWEST in case.fails for case in bug.cases)]
    rows = {
        "distinct bugs": lambda bug: True,
        **{f"  {kind}": lambda bug, kind=kind: bug.bug_class is kind for kind in BugClass},
        "  ordinary models could meet": lambda bug: bug.ordinary,
        "  traced to a line": lambda bug: bool(bug.source),
    }
    print(f"{'':32}{'all':>6}{_NEWEST:>8}")
    for name, counts in rows.items():
        print(f"{name:32}{sum(map(counts, bugs)):6}{sum(map(counts, newest)):8}")
    cases = [case for bug in bugs for case in bug.cases]
    print(f"{'cases':32}{len(cases):6}{sum(_NEWEST in case.fails for case in cases):8}")


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--draws", default=24, help="Nearby problems for each case. A crash counts as five.")
@click.option("--seed", default=0)
@click.option("--lib", "libs", default="bundled,3.11,3.12,3.13,torch", help="Those to look for.")
@click.option("--wrap", default="", help="Start the workers under this command, as an emulator.")
@click.option("--only-nearby", is_flag=True, help="Do not run the cases as they are written.")
@click.option("--count", is_flag=True, help="Only read the catalogue, and count its bugs.")
def main(
    names: tuple[str, ...],
    draws: int,
    seed: int,
    libs: str,
    wrap: str,
    only_nearby: bool,
    count: bool,
) -> None:
    files = [Path(name) for name in names if name.endswith(".toml")]
    listed = read_catalogue(files or sorted(CATALOGUE.glob("*.toml")))
    bugs = tuple(bug for bug in listed if bug.cases)  # the others cannot be run
    print_counts(bugs)
    if count:
        return
    wanted = {name for name in names if not name.endswith(".toml")}
    cases = [(bug, case) for bug in bugs for case in bug.cases]
    if unknown := wanted - {name for bug, case in cases for name in (bug.id, case.driver)}:
        raise InputError(f"no bug has the id or driver {min(unknown)}")
    with closing(Engine(jobs=1, warn=print)) as engine:
        checker, faulty = Checker(engine, bugs, libs.split(","), wrap), 0
        for bug, case in cases:
            if wanted and not wanted & {bug.id, case.driver}:
                continue
            complaints = [] if only_nearby else list(checker.complaints_about_entry(bug, case))
            complaints += checker.complaints_about_seeds(case)
            if draws:
                complaints += checker.complaints_about_reach(case, draws, seed)
            if complaints:
                faulty += 1
                print(f"\n{bug.id}: {case.line}", *complaints, sep="\n    ", flush=True)
    print()
    for name, number in {**checker.counts, "cases with complaints": faulty}.items():
        print(f"{name}: {number:,}")
    sys.exit(1 if faulty else 0)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
