"""Turns --lib, --isa and --threads into Targets, by asking each library in a worker."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from benchpy.libraries.discovery import find_library, is_version, starts_with
from benchpy.model.errors import InputError
from benchpy.model.target import ISA_ALIASES, ISAS, LibraryInfo, Target
from benchpy.parsers.options import COMMON_OPTIONS
from benchpy.parsers.values import Choice, Integer, Kind
from benchpy.runner.environment import OLD_PREFIXES, PREFIXES, library_variable, worker_environment
from benchpy.runner.machine import usable_cores
from benchpy.runner.worker import Worker, WorkerDied

ISA = Choice("ISA", (*ISAS, "all", "default"), ISA_ALIASES)
THREADS = Integer(1, 4096)
_LOAD_SECONDS = 60
_NEWEST_KNOWN = (3, 13)


def resolve_targets(
    libs: Sequence[str] = (), isas: Sequence[str] = (), threads: Sequence[int] = ()
) -> list[Target]:
    """Every combination. Flags beat variables. Raises `InputError`."""
    specs = libs or os.environ.get("BENCHPY_LIB", "").split(",")
    paths = [str(find_library(spec or None)) for spec in specs]
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    default_threads = _from_variable(THREADS, "OMP_NUM_THREADS", outermost, usable_cores())
    targets = []
    for spec, (library, usual) in zip(specs, _libraries(paths, default_threads), strict=True):
        _check_version(spec, library)
        inherited_cap, hints = _inherited(library, bool(isas))
        named = isas or [inherited_cap]
        caps = dict.fromkeys(cap for isa in named for cap in (ISAS if isa == "all" else [isa]))
        found = []
        for cap, count in product(caps, dict.fromkeys(threads or [default_threads])):
            target = Target(library, usual["isa"], usual["threads"], hints=hints)
            if cap not in ("", "default") or (threads and count != usual["threads"]):
                target = _probe(target, "" if cap == "default" else cap, count, bool(threads))
            if not target.unavailable or cap in named:
                found.append(target)
        # A CPU that has none of the named ISAs still has its own.
        targets += found or [Target(library, usual["isa"], usual["threads"], hints=hints)]
    return list({(t.library, t.isa, t.threads): t for t in targets}.values())


def _series(library: LibraryInfo) -> tuple[int, ...]:
    return tuple(map(int, library.version.split(".")[:2]))


def _check_version(spec: str, library: LibraryInfo) -> None:
    if is_version(spec) and not os.path.isfile(spec) and not starts_with(library.version, spec):
        raise InputError(f"no oneDNN {spec} was found; {library.path} is {library.version}")
    if _series(library) > _NEWEST_KNOWN:
        print(
            f"warning: oneDNN {library.version} is newer than benchpy, which knows up to "
            f"{_NEWEST_KNOWN[0]}.{_NEWEST_KNOWN[1]}; a failure may be a change of its API",
            file=sys.stderr,
        )


def _inherited(library: LibraryInfo, isa_is_named: bool) -> tuple[str, str]:
    """The ISA cap and the hints that variables set. As a variable, `all` means no cap."""
    prefixes = OLD_PREFIXES if _series(library) <= (2, 4) else PREFIXES
    variable = ("", "") if isa_is_named else library_variable("MAX_CPU_ISA", prefixes)
    hint_kind = next(option.kind for option in COMMON_OPTIONS if option.name == "cpu-isa-hints")
    hints = _from_variable(hint_kind, *library_variable("CPU_ISA_HINTS", prefixes), "none")
    return _from_variable(ISA, *variable, "all").replace("all", ""), hints


def _from_variable(kind: Kind[Any], name: str, text: str, default: Any) -> Any:
    try:
        return kind.parse(text) if text else default
    except InputError as error:
        raise InputError(f"variable {name}: {error}") from None


def _libraries(paths: Sequence[str], threads: int) -> list[tuple[LibraryInfo, dict[str, Any]]]:
    described = [_describe(path, "", threads, with_hash=True) for path in paths]
    totals, seen = Counter(facts["version"] for facts in described), Counter[str]()
    libraries = []
    for path, facts in zip(paths, described, strict=True):
        version = facts["version"]
        seen[version] += 1
        label = version if totals[version] == 1 else f"{version}#{seen[version]}"
        details = {key: facts[key] for key in ("runtime", "content_hash", "commit", "core_path")}
        libraries.append((LibraryInfo(label, path, version, **details), facts))
    return libraries


def _probe(target: Target, cap: str, threads: int, threads_named: bool) -> Target:
    library = target.library
    facts = _describe(library.path, cap, threads)
    if threads_named and facts["threads"] != threads:
        raise InputError(
            f"--threads={threads}: the {library.runtime} build at {library.path} "
            f"would use {facts['threads']}"
        )
    target = replace(target, isa=cap or facts["isa"], isa_cap=cap, threads=facts["threads"])
    if cap and facts["isa"] != cap:
        return replace(
            target, unavailable=f"{cap} is absent from this CPU or oneDNN {library.version}"
        )
    return target


def _describe(path: str, cap: str, threads: int, with_hash: bool = False) -> dict[str, Any]:
    worker = Worker(path, worker_environment(cap, "none", threads))
    try:
        worker.send("describe", with_hash)
        if not worker.connection.poll(_LOAD_SECONDS):
            raise InputError(f"{path} did not load within {_LOAD_SECONDS} s")
        facts: dict[str, Any] = worker.receive()
    except WorkerDied as death:
        raise InputError(f"cannot load {path}: {str(death).rpartition(': ')[2]}") from None
    finally:
        worker.close()
    return facts
