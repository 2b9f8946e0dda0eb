"""Runs benchpy's command line in a fork of a process that has done the imports.

The tests run about a thousand commands, and most would spend more time on imports than on their
work. A fork has its own arguments, variables, folder and CPUs, and ends as any Python does. Its
workers start as they always do.

One thing differs from a user's run: each probe of the machine's peaks takes only two executions.
Every timed run with a result file measures them, and would take a second longer for it.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from threading import Lock

_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG")
_SLOW_IMPORTS = (
    "benchpy.commands.common.driver_command",
    "benchpy.finished_run",
    "benchpy.workflows.gate",
    "benchpy.workflows.replay",
    "psutil",
)


class WarmStart:
    def __init__(self, environment):
        self._environment, self._server, self._lock = environment, None, Lock()

    def run(self, words, cwd, environment, timeout):
        """As `subprocess.run`. Gives None for a command that needs a Python of its own."""
        if _read_at_start(environment) != _read_at_start(self._environment):
            return None
        if not self._lock.acquire(blocking=False):  # commands of several threads run side by side
            return None
        try:
            return self._run(words, cwd, environment, timeout)
        except BaseException:
            self._server = None  # its next answer would be that of this command
            raise
        finally:
            self._lock.release()

    def _run(self, words, cwd, environment, timeout):
        self._server = self._server or self._start_server()
        with tempfile.TemporaryDirectory() as folder:
            out, err = Path(folder, "out"), Path(folder, "err")
            order = {
                "words": words,
                "cwd": os.path.abspath(cwd or "."),
                "environment": {name: os.fspath(value) for name, value in environment.items()},
                "cpus": list(os.sched_getaffinity(0)),
                "outputs": [str(out), str(err)],
                "timeout": timeout,
            }
            print(json.dumps(order), file=self._server.stdin, flush=True)
            code = int(self._server.stdout.readline())
            if code == -signal.SIGALRM:
                raise subprocess.TimeoutExpired(words, timeout)
            return subprocess.CompletedProcess(words, code, out.read_text(), err.read_text())

    def _start_server(self):
        server = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self._environment | {"OPENBLAS_NUM_THREADS": "1"},  # a fork would lose threads
        )
        server.wait()
        return server


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


def _serve():
    """Forks for each order, until the tests end. It returns only in a fork, with the order."""
    for line in sys.stdin:
        child = os.fork()
        if not child:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _become(order):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, path in enumerate(order["outputs"], 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(order["environment"])
    os.chdir(order["cwd"])
    os.sched_setaffinity(0, order["cpus"])
    signal.alarm(order["timeout"])
    sys.argv[1:] = order["words"]


if __name__ == "__main__":
    if os.fork():  # some tests take every child of theirs for a worker
        sys.exit()
    from benchpy.cli import main
    from benchpy.drivers import driver_summaries, get_driver
    from benchpy.model.records import replace
    from benchpy.runner import peaks

    peaks._PROBE = replace(peaks._PROBE, fix_times_per_prb=2)
    for module in _SLOW_IMPORTS:
        import_module(module)
    for driver in driver_summaries():
        get_driver(driver)
    gc.freeze()
    _become(_serve())
    main()
