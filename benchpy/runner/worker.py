"""The manager's handle on one worker process."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from multiprocessing import Pipe
from typing import Any

from benchpy.model.status import Status
from benchpy.runner import marker

_BOOT = (
    "import sys; sys.path[:] = sys.argv[4:]; from benchpy.runner.child import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])"
)


class WorkerDied(Exception):
    """`position` is the job in the batch that was running; `outcome` has fields of its Result."""

    def __init__(self, position: int, outcome: dict[str, Any]):
        super().__init__(outcome["reason"])
        self.position, self.outcome = position, outcome

    def after_retry(self, outcome: dict[str, Any]) -> dict[str, Any]:
        """The verdict when a second try, alone in a fresh worker, came to `outcome`."""
        if self.outcome["status"] is Status.ERROR:  # not the library's doing, and now gone
            return outcome
        note = f"; this did not repeat in a fresh worker, where it was {outcome['status']}"
        return outcome | self.outcome | {"reason": self.outcome["reason"] + note}


class Worker:
    """Talks over a private pipe, since the library writes to standard output."""

    def __init__(self, library_path: str, environment: Mapping[str, str]):
        self.connection, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as page:
            page.truncate(marker.SIZE)
            self._marker = marker.Marker(page.fileno())
            shared = theirs.fileno(), page.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, *map(str, shared), library_path, *sys.path],
                stdin=subprocess.DEVNULL,
                env=environment,
                pass_fds=shared,
                start_new_session=True,  # Ctrl-C is for the manager alone
            )
        self._unanswered = 0

    def send(self, method: str, *arguments: Any) -> None:
        self._unanswered += 1
        try:
            self.connection.send((method, arguments))
        except OSError:  # `receive` will tell how it died
            return

    def receive(self) -> Any:
        """The answer to the last request. Raises `WorkerDied`, or what the worker raised."""
        while True:
            try:
                succeeded, value = self.connection.recv()
            except (EOFError, OSError):
                raise WorkerDied(self._marker.position, self._cause_of_death()) from None
            self._unanswered -= 1
            if not succeeded:
                raise value
            if not self._unanswered:
                return value

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def wait_until_idle(self) -> None:
        if self._unanswered:
            self.receive()

    def pause(self) -> None:
        """Keeps its spinning threads off the cores until `resume`."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self.connection.close()

    def _cause_of_death(self) -> dict[str, Any]:
        code, phase = self._process.wait(), self._marker.phase
        self.connection.close()
        impl, _, fault = self._marker.note.partition("\n")
        how = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        if code == -signal.SIGALRM:
            status, reason = Status.TIMEOUT, f"the library was still in {phase} at the --timeout"
        elif code == -signal.SIGKILL:
            status, reason = Status.ERROR, "the worker was killed, most likely for lack of memory"
        elif phase == "benchpy":
            status, reason = Status.ERROR, f"the worker died outside the library: {how}"
        else:
            status, reason = Status.CRASHED, f"{how} in {phase}" + (f": {fault}" if fault else "")
        return {"status": status, "reason": reason, "impl": impl}
