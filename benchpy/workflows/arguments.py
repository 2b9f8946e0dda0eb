"""The arguments that only a program gives: words as one text, Problems, and arrays."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.parsers.pasted_lines import REPRO
from benchpy.workflows.context import Context
from benchpy.workflows.keywords import File
from benchpy.workflows.request import SETTINGS

if TYPE_CHECKING:
    from benchpy.workflows.sources import Source

Words = str | Iterable[File]
Problems = File | Problem | Iterable[Problem]


def words_of(args: Words, declared: type) -> list[str]:
    """A driver's words. `declared` has the call's keywords, which are not among them."""
    words = _split(args)
    for word in words:
        flag = word.partition("=")[0]
        name = "output" if flag == "-o" else flag.removeprefix("--").replace("-", "_")
        if flag.startswith("-") and name in declared.__annotations__ and name not in SETTINGS:
            raise InputError(
                f"{word}: this holds for the whole call; give it as a keyword: {name}="
            )
    return words


def _split(args: Words) -> list[str]:
    """A text is split as a shell would split it. The words of a list stay whole."""
    if isinstance(args, str):
        try:
            return shlex.split(args)
        except ValueError as error:
            raise InputError(f"{args}: {str(error).lower()}") from None
    if not isinstance(args, Iterable):
        return [text_of(args)]
    return [text_of(word) for word in args]


def path_of(file: File) -> Path:
    return Path(text_of(file))


def text_of(word: object) -> str:
    if not isinstance(word, str | os.PathLike):
        raise InputError(f"expected text or a path, but found {word!r}")
    if "\0" in (text := os.fsdecode(word)):
        raise InputError(f"{text!r} holds a NUL character")
    return text


def source_of(problems: Problems, args: Words, declared: type, context: Context) -> "Source":
    """The problems of a driver's name, of a line that starts with one, of a log, or of Problems."""
    from benchpy.workflows import sources  # workers start before this

    words = _split(args)
    if isinstance(problems, os.PathLike) or (
        isinstance(problems, str) and sources.names_a_log(problems)
    ):
        if words or context.request.sweep:
            word = words[0] if words else "--sweep"
            raise InputError(f"{word}: a log takes only the options of a whole run; see --help")
        log = path_of(problems)
        return sources.from_workload(sources.workload_for(context, log), log, context.observer)
    if isinstance(problems, str):
        # A result's line has no blanks in its words, and its quotes are part of a name.
        is_canonical = problems.startswith("--") or REPRO in problems
        driver, *first = (problems.split() if is_canonical else _split(problems)) or [""]
        words = words_of([*first, *words], declared)
        return sources.from_words(driver, words, context.observer, context.request.sweep)
    if context.request.sweep:
        raise InputError("a sweep needs words with names in braces, and Problems have none")
    if words:
        raise InputError(f"{words[0]}: Problems take no args; Problem.replace changes an option")
    return sources.from_problems(problems if isinstance(problems, Iterable) else [problems])


def named_drivers(problems: Problems) -> list[str]:
    """The driver that `problems` starts with, as far as it shows without reading them."""
    if not isinstance(problems, str):
        return []
    return [word.removeprefix("--") for word in problems.split()[:1]]


def saved_arrays(arrays: Mapping[str, Any], owner: ExitStack) -> Path:
    """A temporary file with these arrays, which lasts until `owner` closes."""
    from benchpy.verify.real_data import save_arrays  # numpy is slow to import

    descriptor, name = tempfile.mkstemp(".npz", "benchpy-data-")
    owner.callback(os.unlink, name)
    with open(descriptor, "wb") as file:
        save_arrays(arrays, file)
    return Path(name)
