"""The one owner of workers. Schedulers lease them, and sound ones stay warm for the next."""

from collections import defaultdict

from benchpy.model.errors import InputError, UnusableLibrary
from benchpy.runner.environment import Launch, worker_environment
from benchpy.runner.process import Launcher, Worker, WorkerDied
from benchpy.worker.messages import Answer, Describe, LibraryFacts, Message

_LOAD_SECONDS, _WRAPPED_LOAD_SECONDS = 60, 600


class Workers:
    def __init__(self, launcher: Launcher, blas_threads: int = 1):
        """`blas_threads` is what numpy may use for a reference."""
        self.launcher, self._blas_threads = launcher, blas_threads
        self._idle: defaultdict[Launch, list[Worker]] = defaultdict(list)
        self._leased: dict[Worker, Launch] = {}

    def lease(self, launch: Launch, fresh: bool = False) -> Worker:
        """A worker of the caller's own, until `give_back` or `discard`."""
        idle = self._idle[launch]
        while idle and not fresh:
            if (worker := idle.pop()).is_alive:
                break
            worker.close()
        else:
            environment = worker_environment(launch, self._blas_threads)
            worker = self.launcher.spawn_worker(launch.library_path, environment, launch.wrap)
        self._leased[worker] = launch
        return worker

    def give_back(self, worker: Worker) -> None:
        self._idle[self._leased.pop(worker)].append(worker)

    def discard(self, worker: Worker) -> None:
        """Ends a worker that has died, is in an unknown state, or is not needed again."""
        self._leased.pop(worker, None)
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

    def describe(self, launch: Launch, with_hash: bool = False) -> LibraryFacts:
        """Loads a library, in a worker that can go on to use it. Raises `UnusableLibrary`."""
        path, message, worker = launch.library_path, Describe(with_hash), self.lease(launch)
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
        for kind in [launch] if launch else list(self._idle):
            for worker in self._idle.pop(kind, ()):
                worker.close()

    def close(self) -> None:
        self.discard_idle()
        for worker in list(self._leased):
            self.discard(worker)
