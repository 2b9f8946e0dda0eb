"""Shell completion of drivers' options, which click does not parse."""

import re
from collections.abc import Iterable, Sequence
from glob import escape, glob
from os.path import isdir

from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
    add_completion_class,
)

from benchpy.commands.common.judged_run import judging_flags
from benchpy.drivers import driver_summaries, get_driver
from benchpy.parsers.file_search import input_folders
from benchpy.parsers.grammar import Grammar
from benchpy.parsers.settings import CONTROL_OPTIONS
from benchpy.parsers.values import ISA
from benchpy.parsers.words import BUNDLED_INPUTS
from benchpy.workflows.keywords import RunKeywords

VARIABLE = "_BENCHPY_COMPLETE"


def candidates(args: Sequence[str], incomplete: str) -> list[str] | None:
    """Whole words that continue `incomplete`, or None where the line has no driver."""
    named = [w[2:] for w in args if w.startswith("--")]
    drivers = [name for name in (*args[:1], *named) if name in driver_summaries()]
    driver = get_driver(drivers[-1]) if drivers else None
    if not driver and not [*args, incomplete][0].startswith("-"):
        return None
    name, equals, value = incomplete.partition("=")
    if equals:
        done = re.sub(r"[^,:]*$", "", value)
        words: Iterable[str] = (f"{name}={done}{v}" for v in _values(driver, name, value))
    elif incomplete.startswith("-"):
        words = _option_names(driver)
    else:
        words = _values(driver, args[-1], incomplete)
    return sorted({word for word in words if word.startswith(incomplete)})


def _option_names(driver: Grammar | None) -> list[str]:
    options = (*(driver.options if driver else ()), *CONTROL_OPTIONS)
    names = (*(o.name for o in options), *driver_summaries(), "batch", "reset", "help")
    of_whole_run = [name for flag in judging_flags(RunKeywords) for name in flag.opts]
    return [f"--{name}" for name in names] + of_whole_run


def _values(driver: Grammar | None, flag: str, start: str) -> Iterable[str]:
    if flag in ("--batch", "--lib", "-o", "--output", "--data", "--dump", "--jit-dump"):
        paths = [f"{path}/" if isdir(path) else path for path in glob(escape(start) + "*")]
        if driver and flag == "--batch":
            folders = (BUNDLED_INPUTS / driver.name, *input_folders(driver.name))
            paths += dict.fromkeys(path.name for folder in folders for path in folder.glob("*"))
        return paths
    kinds = {f"--{o.name}": o.kind for o in (*CONTROL_OPTIONS, *(driver.options if driver else ()))}
    kind = (kinds | {"--isa": ISA}).get(flag)
    kind = getattr(kind, "item", kind)
    in_usage = getattr(kind, "usage", "").partition("[")[0].split("|")
    choices = getattr(kind, "names", None) or in_usage
    return choices if len(choices) > 1 else ()


class _WithDrivers(ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        # bash cuts words at = and :, and replaces only the last piece.
        *whole, last = re.sub(r"\0?([=:])\0?", r"\1", "\0".join([*args, incomplete])).split("\0")
        if self.name != "bash":
            whole, last = args, incomplete
        found = candidates(whole, last)
        if found is None:
            return super().get_completions(args, incomplete)
        kept = len(re.sub(r"[^=:]*$", "", last)) if self.name == "bash" else 0
        return [CompletionItem(word[kept:]) for word in found]


def install() -> None:
    for shell in (BashComplete, ZshComplete, FishComplete):
        add_completion_class(type(shell.__name__, (_WithDrivers, shell), {}))
