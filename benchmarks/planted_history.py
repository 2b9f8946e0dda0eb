"""A small git repository of planted libraries, on which the commands of docs/bisect.md run.

Each commit is a C file that forwards to the real library. As in oneDNN's build tree, the built
file carries a version in its name, `libdnnl.so` links to it, and other versions stay beside it.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchpy.libraries.discovery import find_library

ROOT = Path(__file__).parents[1]
DOES_NOT_COMPILE = "#error this commit does not compile\n"
LACKS_A_SYMBOL = "void absent(void);\nvoid calls_it(void) { absent(); }\n"
CRASHES_ON_LOAD = "__attribute__((constructor)) static void crash(void) { __builtin_trap(); }\n"

_BUILD = """#!/bin/sh
mkdir -p build/src
name=libdnnl.so.$(cat version)
cc -shared -fPIC library.c -o "build/src/$name" {link} && ln -sf "$name" build/src/libdnnl.so
"""


def with_variables(source: Path, **variables: str) -> str:
    """The text of a forwarding library that sets the variables which choose its fault."""
    calls = "".join(f'setenv("{name}", "{value}", 1); ' for name, value in variables.items())
    first = f"__attribute__((constructor(101))) static void choose(void) {{ {calls}}}\n"
    return source.read_text() + first


class PlantedHistory:
    def __init__(self, folder: Path, sources: Sequence[str]):
        """Makes a commit of each text. The first is tagged GOOD, and the last BAD."""
        self._checkout = folder / "checkout"
        self._checkout.mkdir()
        real = find_library("3.13")
        link = ["-Wl,--no-as-needed", str(real), f"-Wl,-rpath,{real.parent}", "-ldl", "-lm"]
        _write_script(folder / "build.sh", _BUILD.format(link=shlex.join(link)))
        python = shlex.quote(sys.executable)
        _write_script(folder / "benchpy", f'#!/bin/sh\nexec {python} -m benchpy "$@"\n')
        # git's own variables, as a hook sets them, would lead to another repository.
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")} | {
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "LC_ALL": "C",
        }
        self.shell("git init; git config user.name benchpy; git config user.email ''")
        for number, source in enumerate(sources):
            (self._checkout / "library.c").write_text(source)
            (self._checkout / "version").write_text(f"3.{number}\n")
            self.shell(f"git add library.c version; git commit -m 'commit {number}'")
        self.shell(f"git tag BAD; git tag GOOD HEAD~{len(sources) - 1}")

    def shell(self, script: str) -> str:
        """All that the script prints. It must succeed."""
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self._checkout,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"exit status {done.returncode} of:\n{script}\n{done.stdout}")
        return done.stdout

    def follow_manual(self, heading: str) -> tuple[int, str]:
        """Runs the commands under a heading. Gives the bad commit's number, and the output."""
        section = (ROOT / "docs" / "bisect.md").read_text().split(f"\n## {heading}\n")[1]
        output = self.shell(section.split("```sh\n")[1].split("```")[0])
        (commit,) = re.findall(r"^(\w+) is the first bad commit", output, re.MULTILINE)
        return int(self.shell(f"git rev-list --count GOOD..{commit}")), output


def _write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)
