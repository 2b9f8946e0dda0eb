"""The one owner of workers. Schedulers lease them, and sound ones stay warm for the next."""

from collections import defaultdict
from collections.abc import Sequence

from benchpy.model.ending import WrapperFailure
from benchpy.model.errors import InputError, UnusableLibrary
from benchpy.runner.environment import Launch, worker_environment
from benchpy.runner.library_files import LibraryFiles
from benchpy.runner.process import Launcher, Worker, WorkerDied
from benchpy.worker.messages import Answer, Describe, LibraryFacts, Message

_LOAD_SECONDS, _WRAPPED_LOAD_SECONDS = 60, 600


class Workers:
    def __init__(self, launcher: Launcher, blas_threads: int = 1):
        """Starts with no workers. `blas_threads` is what numpy may use for a reference."""
        self.launcher, self._blas_threads = launcher, blas_threads
        self.library_files = LibraryFiles()
        self._idle: defaultdict[Launch, list[Worker]] = defaultdict(list)
        self._leased: dict[Worker, Launch] = {}
        self._starting: dict[Worker, Launch] = {}  # idle ones that may still be using a core
        self._abandoned: list[Worker] = []  # busy ones, whose wrappers have yet to end

    def start_ahead(self, launch: Launch, count: int = 1, drivers: Sequence[str] = ()) -> None:
        """Sees that `count` workers are idle, without waiting for their start.

        With `drivers`, new ones go on to import what they need for problems of those.
        """
        while len(self._idle[launch]) < count:
            worker = self._spawn(launch)
            self._idle[launch].insert(0, worker)  # it will be the last to be ready
            self._starting[worker] = launch
            if drivers:
                worker.preload(drivers)

    def finish_starting(self) -> None:
        """Waits for the workers that were started ahead and not used, lest they disturb a time."""
        for worker, launch in list(self._starting.items()):
            del self._starting[worker]
            try:
                worker.call(Describe())  # any answer comes after the imports
            except (WorkerDied, InputError):  # whoever needs one like it will learn the cause
                self._idle[launch].remove(worker)
                worker.close()

    def lease(self, launch: Launch, fresh: bool = False) -> Worker:
        """A worker of the caller's own, until `give_back` or `discard`."""
        idle = self._idle[launch]
        while idle and not fresh:
            worker = idle.pop()
            self._starting.pop(worker, None)
            if worker.is_alive:
                break
            worker.close()
        else:
            worker = self._spawn(launch)
        self._leased[worker] = launch
        return worker

    def _spawn(self, launch: Launch) -> Worker:
        self.library_files.check_unchanged(launch.library_path)
        environment = worker_environment(launch, self._blas_threads)
        return self.launcher.spawn_worker(launch.library_path, environment, launch.wrap)

    def give_back(self, worker: Worker) -> None:
        self._idle[self._leased.pop(worker)].append(worker)

    def discard(self, worker: Worker) -> None:
        """Ends a worker that has died, is in an unknown state, or is not needed again."""
        self._end(worker, self._leased.pop(worker, None))

    def _end(self, worker: Worker, launch: Launch | None) -> None:
        if launch and launch.wrap and worker.is_busy:
            self._abandoned.append(worker)  # its wrapper may object to an earlier problem
        else:
            worker.close()

    def ask(self, launch: Launch, message: Message[Answer]) -> Answer:
        """The answer of any worker of that kind. Raises `WorkerDied`."""
        worker = self.lease(launch)
        try:
            answer = worker.call(message)
        except BaseException:
            self.discard(worker)
            raise
        self.give_back(worker)
        return answer

    def describe(self, launch: Launch) -> LibraryFacts:
        """Loads a library, in a worker that can go on to use it. Raises `UnusableLibrary`."""
        path, message, worker = launch.library_path, Describe(), self.lease(launch)
        seconds = _LOAD_SECONDS
        if launch.wrap:
            path, seconds = f"{path} under --wrap {launch.wrap!r}", _WRAPPED_LOAD_SECONDS
        try:
            worker.send(message)
            if not self.launcher.wait_for_answers([worker], seconds):
                raise InputError(f"{path} did not load within {seconds} s")
            facts = worker.receive(message)
        except BaseException as error:
            self.discard(worker)
            if isinstance(error, WorkerDied):
                how = error.fault.answer or error
                raise UnusableLibrary(f"cannot load {path}: {how}") from None
            if isinstance(error, InputError):
                raise UnusableLibrary(str(error)) from None
            raise
        self.give_back(worker)
        return facts

    def discard_idle(self, launch: Launch | None = None) -> None:
        """Ends the idle workers of one kind, or of all."""
        kinds = [launch] if launch else list(self._idle)
        ending = [worker for kind in kinds for worker in self._idle.get(kind, ())]
        for worker in ending:
            self._starting.pop(worker, None)
            worker.begin_closing()
        for kind in kinds:
            while self._idle[kind]:
                self._end(self._idle[kind].pop(), kind)

    def end_wrappers(self, waits_if_busy: bool = True) -> tuple[WrapperFailure, ...]:
        """Ends the workers under --wrap. Gives the wrappers' failures since the last such call."""
        for launch in [launch for launch in self._idle if launch.wrap]:
            self.discard_idle(launch)
        while self._abandoned:
            self._abandoned.pop().close(waits_if_busy)
        failures = tuple(self.launcher.wrapper_failures)
        self.launcher.wrapper_failures.clear()
        return failures

    def close(self) -> None:
        self.discard_idle()
        for worker in list(self._leased):
            self.discard(worker)
        while self._abandoned:
            self._abandoned.pop().close()
