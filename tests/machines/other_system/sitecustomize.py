"""On PYTHONPATH, it takes from a Python on Linux what it would lack on the system OTHER_SYSTEM."""

import builtins
import mmap
import os
import resource
import signal
import sys

SYSTEM = os.environ["OTHER_SYSTEM"]


def remove(module, names):
    for name in dir(module):
        if name.startswith(tuple(names.split())):
            delattr(module, name)


def is_called_by_benchpy():
    """Whether the nearest caller outside the standard library is ours."""
    frame = sys._getframe(1).f_back
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in sys.stdlib_module_names:
            return package == "benchpy"
        frame = frame.f_back
    return False


class Sys:
    """What benchpy sees of `sys`. Other packages would load code that is not here."""

    platform = SYSTEM

    def __getattr__(self, name):
        return getattr(sys, name)


def import_as_there(name, globals=None, *arguments, real=__import__, **keywords):
    if (globals or {}).get("__name__", "").startswith("benchpy"):
        if SYSTEM == "win32" and name in ("fcntl", "resource", "termios", "pwd", "grp", "pty"):
            raise ModuleNotFoundError(f"No module named {name!r}")
        if name == "sys":
            return Sys()
    return real(name, globals, *arguments, **keywords)


def refuse(event, arguments):
    if event in ("open", "os.listdir", "os.scandir"):
        if str(arguments[0]).startswith(("/proc/", "/sys/")) and is_called_by_benchpy():
            # A glob has seen that the folder exists, and passes over only this error.
            error = PermissionError if event == "os.scandir" else FileNotFoundError
            raise error(f"{SYSTEM} has no {arguments[0]}")
    elif event == "ctypes.dlopen" and SYSTEM == "win32" and is_called_by_benchpy():
        raise OSError(f"cannot load {arguments[0]} on Windows")


# These look at the real system as they are imported.
import psutil  # noqa: E402, F401

remove(os, "sched_ waitid memfd_create pidfd_open")
remove(resource, "RUSAGE_THREAD")
remove(mmap, "MADV_HUGEPAGE MADV_NOHUGEPAGE")
if SYSTEM == "win32":
    import multiprocessing.connection  # noqa: F401

    remove(os, "fork getuid geteuid getgid killpg setsid sysconf getloadavg pread WNO WUN")
    remove(mmap, "MAP_ PROT_ MADV_")
    remove(signal, "SIGBUS SIGKILL SIGALRM SIGSTOP SIGCONT SIGHUP SIGPIPE SIGUSR setitimer ITIMER")
builtins.__import__ = import_as_there
sys.addaudithook(refuse)
