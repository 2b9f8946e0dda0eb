"""The first record of a run: what it set out to do, and where."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from benchpy.model.records import Amount, Count
from benchpy.model.result import Result
from benchpy.model.settings import Mode, Settings
from benchpy.model.shard import Shard
from benchpy.model.status import Status
from benchpy.model.table import Section
from benchpy.model.target import LibraryInfo, Series, TargetId


class Cpu(Struct, frozen=True, omit_defaults=True):
    name: str
    cores: int | None = None


class TargetInfo(Struct, frozen=True):
    lib: str | None
    isa: str | None
    threads: int | None
    hints: str = "none"

    @property
    def id(self) -> TargetId:
        return TargetId(self.lib, self.isa, self.threads)


class NamedTargets(Struct, frozen=True):
    """The values of --isa and --threads. Shards on different CPUs share these, not targets."""

    isa: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()


class ComparisonTerms(Struct, frozen=True):
    base: str
    new: str
    count: Count  # of comparisons
    threshold: Amount  # percent
    paired: bool = False  # a gate, rather than stored times
    times_block: bool = False
    only_times: bool = False  # the new side need not be verified where the base was


class RunInfo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    benchpy: str | None = None  # the version
    command: tuple[str, ...] | None = None
    started: str | None = None
    host: str | None = None
    cpu: Cpu | None = None
    libraries: tuple[LibraryInfo, ...] = ()
    targets: tuple[TargetInfo, ...] = ()
    environment: dict[str, str] | None = None
    seed: int | None = None
    settings: Settings | None = None  # of the whole run; a batch file may have set others
    modes: tuple[Mode, ...] = ()  # all those in force
    problems: Count = 0
    timed: bool = True
    memory_bound: bool = False
    fail_on: tuple[Status, ...] = ()
    allow_known_bugs: bool = False
    shard: Shard | None = None
    named: NamedTargets | None = None
    fingerprint: str | None = None  # of the problems and their settings
    data_hash: str | None = None  # of the contents of the files that --data names
    comparison: ComparisonTerms | None = None
    log: dict[str, str] | None = None  # the version, ISA and threads that a verbose log names
    all_impls: bool = False
    has_alternatives: bool = False  # some neighbours are variants of each other, as by --fusion
    history: tuple[str, ...] = ()  # where it holds runs of several dates, the start of each
    conditions: dict[str, dict[str, str]] | None = None  # of each run of a history, by its start
    has_totals: bool = False  # its file ends with them, once it is whole
    has_ending: bool = False  # it is whole only with an `Ending`
    opening: tuple[Section, ...] = ()  # what is known before anything runs; reports begin with it
    # The rest tells the verdict what to expect.
    variants: tuple[str, ...] = ()  # each problem has a result for each, on each target
    scattered: bool = False  # a problem need not have just one record for each target
    results: Count | None = None  # their number in a scattered run, if it is known
    drawn: bool = False  # the problems are random, and there may be any number of them
    may_skip_all: bool = False  # as in benchdnn, a run in which nothing could run passes
    # These two are clauses of the verdict. Gaps fail the run, and omissions are only stated.
    gaps: tuple[str, ...] = ()  # what was lost or doubled in its input, or in the runs it joins
    omissions: tuple[str, ...] = ()  # what its input holds that cannot be a problem here
    extra: dict[str, Any] | None = None  # keys of a stored record that benchpy does not know

    @property
    def results_per_problem(self) -> int:
        """One for each target and variant, unless the run is `scattered`."""
        return max(len({target.id for target in self.targets}), 1) * max(len(self.variants), 1)

    @property
    def wrap(self) -> str:
        """The commands under which its workers started. Only a merged run has several."""
        return "; ".join(dict.fromkeys(library.wrap for library in self.libraries if library.wrap))


def targets_of(results: Iterable[Result | Series]) -> tuple[TargetInfo, ...]:
    """The targets that these results or series ran on, in order."""
    found = dict.fromkeys(result.target for result in results if result.lib is not None)
    return tuple(TargetInfo(*target) for target in found)
