"""Turns --lib, --isa and --threads into Targets, by asking each library in a worker."""

import mmap
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from benchpy.libraries.builds import is_version, starts_with
from benchpy.libraries.discovery import find_library
from benchpy.machine.resources import usable_cores
from benchpy.model.errors import InputError, UnusableLibrary, suggest
from benchpy.model.files import content_hash
from benchpy.model.isas import ISAS, cap_spelling, is_in_version, isas_of_architecture, isas_under
from benchpy.model.target import LibraryInfo, Selection, Target, version_numbers
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.values import ISA, THREADS, Kind, T
from benchpy.runner.environment import OLD_PREFIXES, PREFIXES, Launch, Purpose, library_variable
from benchpy.runner.workers import Workers
from benchpy.worker.messages import LibraryFacts

_NEWEST_KNOWN = (3, 13)


class _Probe(NamedTuple):
    """Asks a library what it would use under an ISA cap, or under none for an empty one."""

    workers: Workers
    uncapped: Target
    threads: int
    threads_are_named: bool

    def start_ahead(self, cap: str) -> None:
        if launch := self._launch(cap):
            self.workers.start_ahead(launch)

    def target(self, cap: str) -> Target:
        """The target under that cap, with the ISA that the library reports."""
        launch, library = self._launch(cap), self.uncapped.library
        if not launch:
            return self.uncapped
        facts = self.workers.describe(launch)
        if self.threads_are_named and facts.threads != self.threads:
            raise InputError(
                f"--threads={self.threads}: the {library.runtime} build at {library.path} "
                f"would use {facts.threads}"
            )
        target = replace(
            self.uncapped, isa=facts.isa, isa_cap=launch.isa_cap, threads=facts.threads
        )
        if not cap or facts.isa == cap:
            return target
        self.workers.discard_idle(launch)
        reason = f"{cap} is absent from this CPU or oneDNN {library.version}"
        if _includes(facts.isa, cap):
            reason = f"oneDNN {library.version} does not take the cap {cap}, and uses {facts.isa}"
        return replace(target, unavailable=reason)

    def _launch(self, cap: str) -> Launch | None:
        """The worker to ask. None where the uncapped target is the answer."""
        if not cap and (not self.threads_are_named or self.threads == self.uncapped.threads):
            return None
        spelling = cap_spelling(cap, _series(self.uncapped.library))
        capped = replace(self.uncapped, isa_cap=spelling, hints="none", threads=self.threads)
        return Launch.of(capped, Purpose.VERIFY)


def resolve_targets(
    workers: Workers, selection: Selection, warn: Callable[[str], None]
) -> list[Target]:
    """Every combination of the selection, which beats the variables. Raises `InputError`."""
    specs, isas, threads = library_specs(selection), selection.isas, selection.threads
    paths = [_path_of(spec, warn) for spec in specs]
    launches = [_describing_launch(path, selection) for path in paths]
    for launch in launches:
        workers.start_ahead(launch)
    hashes, described = [], []
    for spec, launch in zip(specs, launches, strict=True):
        with _loading(spec):
            hashes.append(_hash_of(launch.library_path))  # while the worker starts
            described.append(workers.describe(launch))
    libraries = _libraries(paths, hashes, described, selection.wrap)
    targets = []
    for spec, library, usual in zip(specs, libraries, described, strict=True):
        _check_version(spec, library, warn)
        ceiling, hints = _inherited(library, bool(isas))
        uncapped = Target(library, usual.isa, usual.threads, hints=hints)
        probes = [
            _Probe(workers, uncapped, count, threads_are_named=bool(threads))
            for count in dict.fromkeys(threads or [launches[0].threads])
        ]
        with _loading(spec):  # again, under each cap
            if isas:
                targets += _demanded(isas, uncapped, probes)
            else:
                cap = _cap_under(ceiling, uncapped, probes[0], warn) if ceiling else ""
                targets += [probe.target(cap) for probe in probes]
    return list({(t.library, t.isa, t.threads): t for t in targets}.values())


def describing_launches(selection: Selection) -> list[Launch]:
    """The worker that `resolve_targets` will first ask of each library. Raises `InputError`."""
    paths = [_path_of(spec, warn=lambda _: None) for spec in library_specs(selection)]
    return [_describing_launch(path, selection) for path in paths]


def _describing_launch(path: str, selection: Selection) -> Launch:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    threads = _from_variable(THREADS, "OMP_NUM_THREADS", outermost, usable_cores())
    if selection.threads:  # so that the worker that describes a library can go on to use it
        threads = selection.threads[0]
    return Launch(
        path, isa_cap="", hints="none", threads=threads, purpose=Purpose.VERIFY, wrap=selection.wrap
    )


def _hash_of(path: str) -> str:
    try:
        return content_hash(path)
    except OSError as error:
        raise UnusableLibrary(f"cannot load {path}: {error.strerror}") from None


def library_specs(selection: Selection) -> Sequence[str]:
    """The libraries as the user names them. An empty name is the default one."""
    return selection.libs or os.environ.get("BENCHPY_LIB", "").split(",")


def named_paths(libs: tuple[str, ...]) -> list[str | None]:
    """The file that each value of --lib means now, or None if it has none.

    That changes with a build folder's link, or with the current folder. A search for a version
    takes longer than a small run, and is left out.
    """
    paths: list[str | None] = []
    for spec in library_specs(Selection(libs)):
        if spec not in ("", "bundled") and not is_version(spec):
            try:
                paths.append(str(find_library(spec)))
            except InputError:
                paths.append(None)
    return paths


def _path_of(spec: str, warn: Callable[[str], None]) -> str:
    with _loading(spec):
        try:
            return str(find_library(spec or None, warn))
        except InputError as error:
            raise UnusableLibrary(str(error)) from None


@contextmanager
def _loading(spec: str) -> Iterator[None]:
    """Notes in the error which of several libraries is unusable."""
    try:
        yield
    except UnusableLibrary as error:
        error.spec = spec
        raise


def _series(library: LibraryInfo) -> tuple[int, ...]:
    return tuple(version_numbers(library.version)[:2])


def _check_version(spec: str, library: LibraryInfo, warn: Callable[[str], None]) -> None:
    if is_version(spec) and not os.path.isfile(spec) and not starts_with(library.version, spec):
        raise InputError(f"no oneDNN {spec} was found; {library.path} is {library.version}")
    if _series(library) > _NEWEST_KNOWN:
        warn(
            f"oneDNN {library.version} is newer than benchpy, which knows up to "
            f"{_NEWEST_KNOWN[0]}.{_NEWEST_KNOWN[1]}; a failure may be a change of its API"
        )


def _inherited(library: LibraryInfo, isa_is_named: bool) -> tuple[str, str]:
    """The ISA ceiling and the hints that variables set. As a variable, `all` means none."""
    prefixes = OLD_PREFIXES if _series(library) <= (2, 4) else PREFIXES
    variable = ("", "") if isa_is_named else library_variable("MAX_CPU_ISA", prefixes)
    hints = _from_variable(ISA_HINTS.kind, *library_variable("CPU_ISA_HINTS", prefixes), "none")
    ceiling = _from_variable(ISA, *variable, "all")
    return "" if ceiling in ("all", "default") else ceiling, hints


def _from_variable(kind: Kind[T], name: str, text: str, default: T) -> T:
    try:
        return kind.parse(text) if text else default
    except InputError as error:
        raise InputError(f"variable {name}: {error}") from None


def _libraries(
    paths: Sequence[str], hashes: Sequence[str], described: Sequence[LibraryFacts], wrap: str
) -> list[LibraryInfo]:
    totals, seen = Counter(facts.version for facts in described), Counter[str]()
    libraries = []
    for path, file_hash, facts in zip(paths, hashes, described, strict=True):
        version = facts.version
        seen[version] += 1
        is_wrapper = facts.core_path != path
        library = LibraryInfo(
            label=version if totals[version] == 1 else f"{version}#{seen[version]}",
            path=path,
            version=version,
            runtime=facts.runtime,
            content_hash=file_hash,
            commit=facts.commit,
            core_path=facts.core_path,
            pool=facts.pool,
            wrap=wrap,
            core_hash=_hash_of(facts.core_path) if is_wrapper else "",
        )
        libraries.append(library)
    return libraries


def _demanded(isas: Sequence[str], uncapped: Target, probes: Sequence[_Probe]) -> list[Target]:
    """The targets of --isa. One that is named but absent stays, as unavailable."""
    library = uncapped.library
    usable = [
        isa for isa in isas_of_architecture(uncapped.isa) if is_in_version(isa, _series(library))
    ]
    if uncapped.isa not in usable:  # it is newer than benchpy, or of a third architecture
        usable.append("default")
    wanted = dict.fromkeys(each for name in isas for each in (usable if name == "all" else [name]))
    for isa in wanted:
        if isa in ISAS and (isa in isas or _is_next_to(isa, uncapped.isa)):
            for probe in probes:
                probe.start_ahead(isa)
    found, absent = [], list[str]()
    for isa in wanted:
        cap = "" if isa == "default" else isa
        if cap and cap not in ISAS:
            _check_newer_name(cap, uncapped, probes[0], f"--isa={cap}")
        extends_an_absent_one = any(_includes(isa, other) for other in absent)
        if extends_an_absent_one and isa not in isas and not _includes(uncapped.isa, isa):
            continue
        for probe in probes:
            target = probe.target(cap)
            if not target.unavailable:
                found.append(target)
                continue
            if not (_includes(target.isa, isa) or _includes(uncapped.isa, isa)):
                absent.append(isa)
            if isa in isas:
                found.append(replace(target, isa=isa))
    return found or [probe.target("") for probe in probes]


def _is_next_to(isa: str, best: str) -> bool:
    """Whether `best` includes all that the ISA extends. A cap can unlock more than is used."""
    return all(_includes(best, lower) for lower in isas_under(isa) if lower != isa)


def _cap_under(ceiling: str, uncapped: Target, probe: _Probe, warn: Callable[[str], None]) -> str:
    """The cap that gives the best ISA under ONEDNN_MAX_CPU_ISA. It is empty if none is needed.

    A ceiling above the CPU cannot be the cap itself, since a repro line makes a demand of the cap.
    """
    source = f"ONEDNN_MAX_CPU_ISA={ceiling.upper()}"
    if ceiling not in ISAS:
        allowed = [_check_newer_name(ceiling, uncapped, probe, source)]
    elif ceiling in isas_of_architecture(uncapped.isa):
        allowed = isas_under(ceiling)
    else:
        warn(f"{source} has no effect, since it names an ISA of another architecture")
        return ""
    # The ceiling itself may be an ISA that the library uses only when the cap names it.
    if uncapped.isa in allowed and uncapped.isa != ceiling and probe.target(ceiling).unavailable:
        return ""
    version = uncapped.library.version
    best = next((isa for isa in allowed if not probe.target(isa).unavailable), None)
    if best is None:
        raise InputError(f"{source}: oneDNN {version} ignores it, and would use {uncapped.isa}")
    if best != ceiling and _includes(uncapped.isa, ceiling):
        warn(f"{source}: oneDNN {version} does not take this cap, so benchpy caps it at {best}")
    return best


def _check_newer_name(name: str, uncapped: Target, probe: _Probe, source: str) -> str:
    """The ISA in effect under a cap that benchpy does not know. Refuses a misspelling.

    A library ignores a name that it lacks, so it must show that it has this one.
    """
    library = uncapped.library
    if _series(library) > _NEWEST_KNOWN:
        reached = probe.target(name).isa
        if reached == name or reached != uncapped.isa or _holds_name(library, name):
            return reached
    raise InputError(
        f"{source}: unknown ISA '{name}', to benchpy and to oneDNN {library.version}; "
        + suggest(name, isas_of_architecture(uncapped.isa) or ISAS)
    )


def _holds_name(library: LibraryInfo, isa: str) -> bool:
    """Whether the ISA is among the texts that the library's `dnnl_cpu_isa2str` can return."""
    with (
        open(library.core_path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(f"cpu_isa_{isa}\0".encode()) >= 0


def _includes(isa: str, other: str) -> bool:
    return isa in ISAS and other in isas_under(isa)
