"""Builds a C program against a library, and runs it."""

import os
import re
import shlex
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchpy.libraries.discovery import how_to_get
from benchpy.libraries.headers import include_folders
from benchpy.model.program import Program
from benchpy.model.repro import Trial
from benchpy.model.status import Status
from benchpy.model.target import LibraryInfo, version_numbers
from benchpy.runner.process import run_to_end

# The harness's exit statuses. With any other, the program could not tell.
_STATUSES = (Status.PASSED, Status.FAILED, Status.CRASHED, Status.INVALID, Status.TIMEOUT)
_FAULT_LINE = re.compile(r"^FAULT (\w+) (.*)\n", re.MULTILINE)
_FATAL_SIGNALS = (-4, -6, -7, -8, -11)  # it handles these, unless its stack is destroyed


def try_program(program: Program, library: LibraryInfo) -> Trial:
    if version_numbers(library.version) < [3]:
        return Trial(None, "it needs oneDNN 3")
    try:
        compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    except ValueError as error:
        return Trial(None, f"variable CC: {str(error).lower()}")
    if not shutil.which(compiler[0]):
        return Trial(None, f"there is no compiler {compiler[0]}; install one, or name it in CC")
    core = Path(library.core_path or library.path)
    if not (includes := include_folders(core, library.version)):
        reason = f"no headers of oneDNN {library.version} or later are at hand"
        return Trial(None, f"{reason}; {how_to_get('latest')}")
    with TemporaryDirectory(prefix="benchpy-") as name:
        folder = Path(name)
        source, built, data = (f"{name}/{file}" for file in ("repro.c", "repro", "data"))
        Path(source).write_text(program.source, encoding="utf-8")
        Path(data).write_bytes(program.data)
        flags = [*(f"-I{include}" for include in includes), *_linking(library, core, folder)]
        status, output = run_to_end([*compiler, source, "-o", built, *flags])
        if status:
            return Trial(None, f"it does not build: {_first_error(output)}")
        wrapper = shlex.split(library.wrap.replace("{n}", "0"))
        status, output = run_to_end([*wrapper, built, data])
        version = run_to_end([*compiler, "--version"])[1].partition("\n")[0]
    faults, text = tuple(_FAULT_LINE.findall(output)), _FAULT_LINE.sub("", output).strip()
    passed = any(kind in ("none", "declined") for kind, _ in faults)
    ending = _status_of(
        status, has_started=bool(output), has_ended=bool(faults) and passed != bool(status)
    )
    return Trial(ending, text or f"it ended with {status}", version, faults)


def _linking(library: LibraryInfo, core: Path, folder: Path) -> list[str]:
    """The compiler's flags that link a program with the library.

    The loader looks a library up by its soname, which may lead to another in its own folder.
    """
    (folder / "libdnnl.so.3").symlink_to(core)
    files = list(dict.fromkeys([Path(library.path), core]))
    flags = [*map(str, files), "-lm", "-Wl,--disable-new-dtags,--allow-shlib-undefined"]
    for place in (folder, *(file.parent for file in files)):
        flags += ["-Xlinker", "-rpath", "-Xlinker", str(place)]
    return ["-Wl,--no-as-needed", *flags]


def _first_error(output: str) -> str:
    lines = output.splitlines() or ["the compiler gives no reason"]
    if any("undefined reference to `dnnl_version" in line for line in lines):
        return "this library does not export oneDNN's functions"
    line = next((line for line in lines if "error" in line or "undefined" in line), lines[0])
    return line.rpartition(": ")[2]


def _status_of(exit_status: int, has_started: bool, has_ended: bool) -> Status | None:
    if exit_status in _FATAL_SIGNALS and has_started:
        return Status.CRASHED
    # A wrapper or the loader may end with such a status too, and then the program says nothing.
    return _STATUSES[exit_status] if has_ended and exit_status in range(len(_STATUSES)) else None
