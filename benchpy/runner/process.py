"""Worker processes, as their parent sees them. No other module starts a process."""

import mmap
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Thread
from time import monotonic, sleep
from typing import Any

from benchpy.model.ending import WrapperFailure, describe_exit
from benchpy.model.errors import InputError, NoKernel, RunError, Unsupported
from benchpy.model.fault import Fault, FaultKind, combined
from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.status import SkipCause, Status
from benchpy.native.status_page import StatusPage
from benchpy.worker.messages import Answer, Message, Preload

_BOOT = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from benchpy.worker.child import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])"
)
# A wrapper may stay as the worker's parent. It must then end with benchpy, as a worker does.
_BOOT_WRAPPER = (
    "import os, sys; sys.path[:] = sys.argv[1].split(os.pathsep); "
    "from benchpy.native.system import die_with_parent; "
    "die_with_parent(); os.execvp(sys.argv[2], sys.argv[2:])"
)
_WRAPPER_ENDING_SECONDS = 60  # a profiler writes its file once the worker has ended
_SHELL_SIGNALS = 128  # as a shell does, a wrapper may add this to the signal that ended its child
STOPPED_SECONDS = 5  # a worker that someone else keeps stopped for this long is given up
_LONGEST_PAUSING = 0.05  # seconds
# Python and numpy do not end so by themselves. glibc aborts when it finds its heap overwritten.
_SIGNS_OF_DAMAGE = ("SIGABRT", "SIGSEGV", "SIGBUS")


class WorkerDied(Exception):
    """A worker ended before it answered. `position` is the task in the batch that was running."""

    def __init__(self, position: int, fault: Fault, impl: str = "", lack_of_type: str = ""):
        super().__init__(fault)
        self.position, self.fault, self.impl = position, fault, impl
        self._lack_of_type = lack_of_type

    @property
    def is_refusal(self) -> bool:
        """Whether the library only had no kernel, which it tells a graph's caller by throwing."""
        fault = self.fault
        is_thrown = fault.kind is FaultKind.EXCEPTION and fault.call == "creation"
        return is_thrown and fault.answer == "unimplemented"

    @property
    def outcome(self) -> Outcome:
        if self.is_refusal and self._lack_of_type:
            return Outcome().ended_by(Unsupported(self._lack_of_type, SkipCause.DATA_TYPE))
        if self.is_refusal:
            return Outcome().ended_by(NoKernel(f"the library {self.fault.detail}"))
        return Outcome(impl=self.impl).failed_with(self.fault)

    def after_retry(self, second: Outcome) -> Outcome:
        """The outcome when another try, alone in a fresh worker, came to `second`."""
        if self.fault.status is Status.ERROR:  # not the library's doing, and now gone
            return second
        note = f"this did not repeat in a fresh worker, where it was {second.status}"
        # A known crash must not hide what the second try found.
        fault = combined([self.fault, second.fault]) if second.fault else self.fault
        failed = second.failed_with(fault)
        return replace(failed, reason=f"{fault}; {note}", impl=self.impl or second.impl)


class Worker:
    """The handle on one process. It talks over a socket, since the library may print."""

    def __init__(
        self,
        library_path: str,
        environment: Mapping[str, str],
        warn: Callable[[str], None],
        wrapper: Sequence[str],
        note_failure: Callable[[WrapperFailure], None],
    ):
        self._library_path, self._note_failure = library_path, note_failure
        self._warn, self._unanswered, self._seconds_stopped = warn, 0, 0
        self._is_paused, self._has_died_in_library, self._wrapper = False, False, wrapper
        python = [sys.executable, "-P", "-c"]
        prefix = [*python, _BOOT_WRAPPER, os.pathsep.join(sys.path), *wrapper] if wrapper else []
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(True)  # whatever default time-out the program has set
        theirs.setblocking(True)
        self._channel = Connection(os.dup(self._socket.fileno()))
        with theirs, tempfile.TemporaryFile() as page:
            page.truncate(mmap.PAGESIZE)
            self._page = StatusPage.of_file(page.fileno())
            shared = theirs.fileno(), page.fileno()
            self._process = subprocess.Popen(
                [*prefix, *python, _BOOT, *map(str, shared), library_path, *sys.path],
                stdin=subprocess.DEVNULL,
                env=environment,
                pass_fds=shared,
                start_new_session=True,  # Ctrl-C is for the parent alone
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_busy(self) -> bool:
        return self._unanswered > 0 and self.is_alive

    def fileno(self) -> int:
        """The descriptor that is readable once the worker has answered or died."""
        return self._socket.fileno()

    def preload(self, drivers: Sequence[str]) -> None:
        """Lets it do its slow imports, without waiting for them."""
        with suppress(OSError):  # `receive` will tell how it died
            self._channel.send(Preload(drivers))

    def send(self, message: Message[Any]) -> None:
        self._unanswered += 1
        with suppress(OSError):  # likewise
            self._channel.send(message)

    def receive(self, message: Message[Answer]) -> Answer:
        """The answer to `message`, the last one sent. Raises `WorkerDied`, or what it raised."""
        while True:
            while not _answering_within_a_second([self]):
                self.note_silent_second()
            try:
                answer: Answer | Exception = self._channel.recv()
            except (EOFError, OSError):
                fault = self._cause_of_death()
                self._has_died_in_library = fault.status is not Status.ERROR
                if self._has_died_in_library and self._page.own_scratchpad:
                    fault = replace(fault, own_scratchpad=True)
                impl, lack_of_type = self._page.impl.decode(), self._page.lack_of_type.decode()
                raise WorkerDied(self._page.position, fault, impl, lack_of_type) from None
            self._unanswered -= 1
            if isinstance(answer, Exception):
                raise answer
            if not self._unanswered:
                return answer

    def call(self, message: Message[Answer]) -> Answer:
        self.send(message)
        return self.receive(message)

    def note_silent_second(self) -> None:
        """Ends a worker that stays stopped, since its own time-out cannot fire."""
        import psutil  # slow to import

        if not self.is_alive or psutil.Process(self._process.pid).status() != psutil.STATUS_STOPPED:
            self._seconds_stopped = 0
            return
        self._seconds_stopped += 1
        if self._seconds_stopped == STOPPED_SECONDS:
            self._warn(f"worker {self._process.pid} was stopped from outside, so it was ended")
            self._signal(signal.SIGKILL)
            self._process.wait()

    def pause(self) -> None:
        """Keeps its spinning threads off the cores until `resume`."""
        if self._is_paused:  # a stop is reported only once
            return
        self._is_paused = True
        self._signal(signal.SIGSTOP)
        # Its threads spin on until the main one gets a core, which the next worker would hold.
        deadline = monotonic() + _LONGEST_PAUSING
        while self._process.poll() is None and monotonic() < deadline:
            has_changed, status = os.waitpid(self._process.pid, os.WUNTRACED | os.WNOHANG)
            if has_changed:
                if not os.WIFSTOPPED(status):  # it has ended, and nobody else can learn how
                    self._process.returncode = os.waitstatus_to_exitcode(status)
                return
            sleep(1e-5)

    def resume(self) -> None:
        self._is_paused = False
        self._signal(signal.SIGCONT)

    def begin_closing(self) -> None:
        """Spares `close` most of its wait, so that several workers can end at once."""
        if not self._wrapper:
            self._signal(signal.SIGKILL)

    def close(self, waits_if_busy: bool = False) -> None:
        """Ends the worker. A wrapper may finish its work, unless the worker is still busy."""
        try:
            if self._wrapper and (waits_if_busy or not self.is_busy):
                self._let_wrapper_finish()
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._socket.close()
            self._channel.close()

    def _signal(self, number: int) -> None:
        """Reaches the whole group, since the worker may be the child of a wrapper."""
        if self.is_alive:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _let_wrapper_finish(self) -> None:
        was_idle = self.is_alive and not self._unanswered
        self.resume()
        # This ends the worker. Closing would not, while a fork of the caller has the socket too.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        try:
            status = self._exit_status(_WRAPPER_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            self._note_failure(WrapperFailure(self._wrapper[0], self._library_path, None))
            return
        # A death amid a problem is that problem's outcome, and no word of the wrapper's.
        is_told = self._has_died_in_library or (status < 0 and not was_idle)
        if status and not is_told:
            self._note_failure(WrapperFailure(self._wrapper[0], self._library_path, status))

    def _exit_status(self, seconds: float | None = None) -> int:
        """Waits for the process. Gives the signal that ended the worker as a negative status."""
        status = self._process.wait(seconds)
        if self._wrapper and status - _SHELL_SIGNALS in signal.valid_signals():
            return _SHELL_SIGNALS - status
        return status

    def _cause_of_death(self) -> Fault:
        code, phase = self._exit_status(), self._page.phase.decode() or "benchpy"
        detail = self._page.detail.decode(errors="replace")
        if self._seconds_stopped >= STOPPED_SECONDS:
            return Fault(FaultKind.WORKER_STOPPED, detail=f"{STOPPED_SECONDS} s")
        if code == -signal.SIGALRM:
            return Fault(FaultKind.TIMEOUT, call=phase)
        if thrown := self._page.thrown.decode():
            return Fault(FaultKind.EXCEPTION, call=phase, answer=thrown, detail=detail)
        how = describe_exit(code)
        if code == -signal.SIGKILL:
            return Fault(FaultKind.WORKER_KILLED, answer=how)
        if self._wrapper and code >= 0:
            if not detail:
                return Fault(
                    FaultKind.WRAPPER_ENDED, call=phase, answer=how, detail=self._wrapper[0]
                )
            how = "SIGSEGV"  # the worker has described the access
        if phase == "benchpy" and self._page.has_executed and how in _SIGNS_OF_DAMAGE:
            return Fault(FaultKind.DAMAGED_HEAP, answer=how)
        if phase == "benchpy":
            return Fault(FaultKind.WORKER_DIED, answer=how)
        return Fault(FaultKind.CRASH, call=phase, answer=how, detail=detail)


_Order = tuple[str, Mapping[str, str], Sequence[str], SimpleQueue[Worker | Exception]]


class Launcher:
    """Starts workers and waits for them. The schedulers' tests put a fake in its place."""

    def __init__(self, warn: Callable[[str], None]):
        self._warn, self._numbers = warn, count(1)
        self.wrapper_failures: list[WrapperFailure] = []  # distinct ones, until they are cleared
        self._orders: SimpleQueue[_Order | None] = SimpleQueue()
        # Linux kills a worker when the thread that started it ends, and a caller's thread may.
        # An executor would not do: it refuses work once the main thread has ended.
        Thread(target=self._serve, name="benchpy-launcher", daemon=True).start()

    def _serve(self) -> None:
        for library_path, environment, wrapper, answers in iter(self._orders.get, None):
            try:
                answers.put(
                    Worker(library_path, environment, self._warn, wrapper, self.note_failure)
                )
            except Exception as error:
                answers.put(error)

    def note_failure(self, failure: WrapperFailure) -> None:
        if failure not in self.wrapper_failures:
            self.wrapper_failures.append(failure)
            self._warn(f"{failure}, with {failure.library}")

    def spawn_worker(self, library_path: str, environment: Mapping[str, str], wrap: str) -> Worker:
        wrapper = shlex.split(wrap.replace("{n}", str(next(self._numbers))))
        if wrapper and not shutil.which(wrapper[0]):
            raise InputError(f"--wrap: there is no program {wrapper[0]!r}")
        answers = SimpleQueue[Worker | Exception]()
        self._orders.put((library_path, environment, wrapper, answers))
        answer = answers.get()
        if isinstance(answer, OSError):
            raise RunError(f"cannot start a worker: {answer.strerror}; try fewer --jobs")
        if isinstance(answer, Exception):
            raise answer
        return answer

    def wait_for_answers(
        self, workers: Collection[Worker], seconds: int | None = None
    ) -> list[Worker]:
        """The workers that have answered or died. The list is empty only after `seconds`."""
        for _ in count() if seconds is None else range(seconds):
            if answering := _answering_within_a_second(workers):
                return answering
            for worker in workers:
                worker.note_silent_second()
        return []

    def close(self) -> None:
        self._orders.put(None)


def _answering_within_a_second(workers: Collection[Worker]) -> list[Worker]:
    poll = select.poll()
    for worker in workers:
        poll.register(worker, select.POLLIN)
    readable = {descriptor for descriptor, _ in poll.poll(1000)}
    return [worker for worker in workers if worker.fileno() in readable]


def run_to_end(command: Sequence[str]) -> tuple[int, str]:
    """The exit status of another program, or its signal as a negative one, and all it printed."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    return done.returncode, done.stdout
