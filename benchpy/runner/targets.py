"""Turns --lib, --isa and --threads into Targets, by asking each library in a worker."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

from benchpy.libraries.discovery import find_library, is_version, starts_with
from benchpy.model.errors import InputError
from benchpy.model.isas import ISAS
from benchpy.model.target import LibraryInfo, Selection, Target
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.values import ISA, THREADS, Kind, T
from benchpy.runner.environment import OLD_PREFIXES, PREFIXES, Launch, Purpose, library_variable
from benchpy.runner.machine import usable_cores
from benchpy.runner.workers import Workers
from benchpy.worker.messages import LibraryFacts

_NEWEST_KNOWN = (3, 13)


def resolve_targets(
    workers: Workers, selection: Selection, warn: Callable[[str], None]
) -> list[Target]:
    """Every combination of the selection, which beats the variables. Raises `InputError`."""
    specs, isas, threads = library_specs(selection), selection.isas, selection.threads
    paths = [str(find_library(spec or None)) for spec in specs]
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    default_threads = _from_variable(THREADS, "OMP_NUM_THREADS", outermost, usable_cores())
    if threads:  # so that the worker that describes a library can go on to use it
        default_threads = threads[0]
    targets = []
    for spec, (library, usual) in zip(
        specs, _libraries(workers, paths, default_threads), strict=True
    ):
        _check_version(spec, library, warn)
        inherited_cap, hints = _inherited(library, bool(isas))
        named = isas or [inherited_cap]
        caps = dict.fromkeys(cap for isa in named for cap in (ISAS if isa == "all" else [isa]))
        found = []
        for cap, count in product(caps, dict.fromkeys(threads or [default_threads])):
            target = Target(library, usual.isa, usual.threads, hints=hints)
            if cap not in ("", "default") or (threads and count != usual.threads):
                real_cap = "" if cap == "default" else cap
                target = _probe(workers, target, real_cap, count, bool(threads))
            if not target.unavailable or cap in named:
                found.append(target)
        # A CPU that has none of the named ISAs still has its own.
        targets += found or [Target(library, usual.isa, usual.threads, hints=hints)]
    return list({(t.library, t.isa, t.threads): t for t in targets}.values())


def library_specs(selection: Selection) -> Sequence[str]:
    """The libraries as the user names them. An empty name is the bundled one."""
    return selection.libs or os.environ.get("BENCHPY_LIB", "").split(",")


def _series(library: LibraryInfo) -> tuple[int, ...]:
    return tuple(map(int, library.version.split(".")[:2]))


def _check_version(spec: str, library: LibraryInfo, warn: Callable[[str], None]) -> None:
    if is_version(spec) and not os.path.isfile(spec) and not starts_with(library.version, spec):
        raise InputError(f"no oneDNN {spec} was found; {library.path} is {library.version}")
    if _series(library) > _NEWEST_KNOWN:
        warn(
            f"oneDNN {library.version} is newer than benchpy, which knows up to "
            f"{_NEWEST_KNOWN[0]}.{_NEWEST_KNOWN[1]}; a failure may be a change of its API"
        )


def _inherited(library: LibraryInfo, isa_is_named: bool) -> tuple[str, str]:
    """The ISA cap and the hints that variables set. As a variable, `all` means no cap."""
    prefixes = OLD_PREFIXES if _series(library) <= (2, 4) else PREFIXES
    variable = ("", "") if isa_is_named else library_variable("MAX_CPU_ISA", prefixes)
    hints = _from_variable(ISA_HINTS.kind, *library_variable("CPU_ISA_HINTS", prefixes), "none")
    return _from_variable(ISA, *variable, "all").replace("all", ""), hints


def _from_variable(kind: Kind[T], name: str, text: str, default: T) -> T:
    try:
        return kind.parse(text) if text else default
    except InputError as error:
        raise InputError(f"variable {name}: {error}") from None


def _libraries(
    workers: Workers, paths: Sequence[str], threads: int
) -> list[tuple[LibraryInfo, LibraryFacts]]:
    launches = [Launch(path, "", "none", threads, Purpose.VERIFY) for path in paths]
    described = [workers.describe(launch, with_hash=True) for launch in launches]
    totals, seen = Counter(facts.version for facts in described), Counter[str]()
    libraries = []
    for path, facts in zip(paths, described, strict=True):
        version = facts.version
        seen[version] += 1
        library = LibraryInfo(
            label=version if totals[version] == 1 else f"{version}#{seen[version]}",
            path=path,
            version=version,
            runtime=facts.runtime,
            content_hash=facts.content_hash,
            commit=facts.commit,
            core_path=facts.core_path,
        )
        libraries.append((library, facts))
    return libraries


def _probe(workers: Workers, target: Target, cap: str, threads: int, threads_named: bool) -> Target:
    """The target under that cap and number of threads, as the library itself reports it."""
    library = target.library
    launch = Launch(library.path, cap, "none", threads, Purpose.VERIFY)
    facts = workers.describe(launch)
    if threads_named and facts.threads != threads:
        raise InputError(
            f"--threads={threads}: the {library.runtime} build at {library.path} "
            f"would use {facts.threads}"
        )
    target = replace(target, isa=cap or facts.isa, isa_cap=cap, threads=facts.threads)
    if cap and facts.isa != cap:
        workers.discard_idle(launch)
        absent = f"{cap} is absent from this CPU or oneDNN {library.version}"
        return replace(target, unavailable=absent)
    return target
