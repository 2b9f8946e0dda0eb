"""What every workflow gets from its Session, and the first record that it makes of that."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from platform import node
from typing import TYPE_CHECKING, NamedTuple

from benchpy import __version__
from benchpy.drivers import get_driver
from benchpy.machine.resources import cpu_name, usable_cores
from benchpy.model.run_info import Cpu, RunInfo, TargetInfo
from benchpy.model.target import Target
from benchpy.runner.engine import Engine
from benchpy.runner.environment import recorded_environment
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request

if TYPE_CHECKING:
    from benchpy.workflows.sources import Source


class Context(NamedTuple):
    engine: Engine
    observer: Observer
    request: Request
    stack: ExitStack  # it closes once the records have been delivered

    def run_info(self, source: "Source", targets: Sequence[Target]) -> RunInfo:
        """The first record of a run of all these problems on all these targets."""
        request = self.request
        modes = tuple(dict.fromkeys(each.mode for each in source.settings(request.controls)))
        is_timed = any(mode.times for mode in modes)
        return RunInfo(
            benchpy=__version__,
            command=self.observer.command,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            host=node(),
            cpu=Cpu(cpu_name(), usable_cores()),
            libraries=tuple(dict.fromkeys(target.library for target in targets)),
            targets=tuple(TargetInfo(*target.id, target.hints) for target in targets),
            environment=recorded_environment(),
            seed=request.settings.seed,
            settings=request.settings,
            modes=modes,
            problems=source.count,
            timed=is_timed,
            has_totals=is_timed,
            has_ending=any(target.library.wrap for target in targets),
            memory_bound=all(get_driver(name).memory_bound for name in source.drivers),
            fail_on=request.fail_on,
            allow_known_bugs=request.allow_known_bugs,
            gaps=source.gaps,
            omissions=source.omissions,
        )

    def with_request(self, request: Request) -> "Context":
        return self._replace(request=request)
