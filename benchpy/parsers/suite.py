"""Suites in YAML. Only the document's nodes are read, so nothing is built and 3.10 stays 3.10."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from benchpy.model.errors import InputError, suggest
from benchpy.model.pattern import Pattern
from benchpy.model.problem import Controls
from benchpy.model.rules import (
    DEFAULT_THRESHOLD,
    EXPECTABLE,
    ExpectedFailure,
    MustRun,
    Rules,
    Threshold,
)
from benchpy.model.status import Status
from benchpy.model.target import Selection
from benchpy.parsers.settings import SETTING_OPTIONS
from benchpy.parsers.values import ISA, PERCENT, THREADS, Choice, Kind, T, Text
from benchpy.parsers.words import BUNDLED_INPUTS, Word, with_values_joined

MAX_BYTES = 1 << 20
MAX_WRITTEN_OUT = 2_000_000  # characters, with each alias replaced by its value
MAX_WORDS = 1_000_000  # in the command lines that a suite's runs come to
_BUNDLED = BUNDLED_INPUTS / "suites"
_TOP = (
    *("description", "runs", "matrix", "settings"),
    *("threshold", "thresholds", "expected_failures", "must_run"),
)
_RUN = ("name", "driver", "options", "batch", "problems", "log")
_SOURCES = {"batch", "problems"}
_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|value|seq|map)")


_TEXT = Text("TEXT")


class SuiteRun(NamedTuple):
    """One driver of an entry of `runs`."""

    driver: str
    # A command line for each batch and problem, so that none can leave anything to the next.
    command_lines: list[list[Word]]
    place: str


class SuiteLog(NamedTuple):
    """An entry of `runs` that names a verbose log."""

    path: Path
    place: str


@dataclass(frozen=True)
class Suite:
    runs: list[SuiteRun | SuiteLog]
    selection: Selection
    lib_place: str
    controls: Controls
    rules: Rules


def bundled_suites() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.yaml"))


def find_suite(name: str) -> Path | None:
    paths = Path(os.path.expanduser(name)), _BUNDLED / f"{name}.yaml"
    return next((path for path in paths if os.path.exists(path) and not path.is_dir()), None)


def read_suite(path: Path, drivers: Collection[str]) -> Suite:
    """Reads and checks a suite's file. Raises `InputError`."""
    top = _Value(_root_node(path), path, key="").fields((*_TOP, "name"), "runs")
    matrix = top["matrix"].fields(("lib", "isa", "threads")) if "matrix" in top else {}
    libs = matrix["lib"].words(_TEXT) if "lib" in matrix else ()
    selection = Selection(
        libs=tuple(_library_beside(path, spec) for spec in libs),
        isas=matrix["isa"].words(ISA) if "isa" in matrix else (),
        threads=matrix["threads"].words(THREADS) if "threads" in matrix else (),
    )

    def items(key: str) -> list[_Value]:
        return top[key].items() if key in top else []

    runs: list[SuiteRun | SuiteLog] = []
    room = MAX_WORDS
    for value in items("runs"):
        if "log" in value.fields(_RUN):
            log = value.fields(("name", "log"))["log"]
            name = os.path.expanduser(log.parsed(_TEXT))
            runs.append(SuiteLog(Path(_beside(path, name)), log.place))
            continue
        new_runs = _runs(value, drivers, room)
        room -= sum(len(words) for run in new_runs for words in run.command_lines)
        runs += new_runs
    if not runs:
        raise top["runs"].error("the list is empty")
    rules = Rules(
        threshold=top["threshold"].parsed(PERCENT) if "threshold" in top else DEFAULT_THRESHOLD,
        thresholds=tuple(map(_threshold, items("thresholds"))),
        expected_failures=tuple(map(_expected_failure, items("expected_failures"))),
        must_run=tuple(map(_must_run, items("must_run"))),
    )
    controls = _controls(top["settings"]) if "settings" in top else ()
    lib_place = matrix["lib"].place if "lib" in matrix else ""
    return Suite(runs, selection, lib_place, controls, rules)


def _root_node(path: Path) -> Node:
    """The YAML document of a suite, if it is within the limits. Raises `InputError`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: a suite has at most {MAX_BYTES:,} bytes")
        root: Node | None = yaml.compose(data, yaml.SafeLoader)
        if root and _written_out_size(root, {}) > MAX_WRITTEN_OUT:
            limit = f"{MAX_WRITTEN_OUT:,} characters"
            raise InputError(f"{path}: with its aliases written out, a suite has at most {limit}")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in cause:
            cause = "YAML takes spaces here, not tabs"
        elif re.search(rb"\s\{\w+\}", b"".join(data.splitlines()[line - 1 : line])):
            cause = "a text that starts with a name in braces needs quotes"
        raise InputError(f"{path}:{line}: not valid YAML: {cause}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: the file nests too deeply") from None
    if root is None:
        raise InputError(f"{path}: the file is empty; a suite needs `runs`")
    return root


def _written_out_size(node: Node, sizes: dict[int, int]) -> int:
    """About the characters that a node would take without aliases. `sizes` has those known."""
    if id(node) not in sizes:
        sizes[id(node)] = 1  # a node that holds itself is refused where it is read
        if isinstance(node, ScalarNode):
            sizes[id(node)] += len(node.value)
        elif isinstance(node, MappingNode):
            sizes[id(node)] += sum(_written_out_size(n, sizes) for pair in node.value for n in pair)
        else:
            sizes[id(node)] += sum(_written_out_size(item, sizes) for item in node.value)
    return sizes[id(node)]


class _Value:
    """A node, and the key that leads to it."""

    def __init__(self, node: Node, path: Path, key: str):
        self.node, self.path, self.key = node, path, key
        self.place = f"{path}:{node.start_mark.line + 1}" + (f": {key}" if key else "")
        if not _PLAIN_TAG.fullmatch(node.tag):
            raise self.error("a suite is plain data, without tags or merge keys")

    def error(self, cause: object) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def fields(self, known: Collection[str] | None, *required: str) -> dict[str, "_Value"]:
        if not isinstance(self.node, MappingNode):
            raise self.error(f"expected keys with values, such as {', '.join(known or ['dt'])}")
        found: dict[str, _Value] = {}
        for key_node, node in self.node.value:
            name = _Value(key_node, self.path, self.key).parsed(_TEXT)
            key = _Value(key_node, self.path, name)
            if known is not None and name not in known:
                raise key.error(f"no such key here; {suggest(name, known)}")
            if name in found:
                raise key.error("the key is given twice")
            found[name] = _Value(node, self.path, name)
        for name in required:
            if name not in found:
                raise self.error(f"the key `{name}` is missing")
        return found

    def items(self) -> list["_Value"]:
        """The entries of a list. One value stands for a list of one, and none for an empty list."""
        if isinstance(self.node, SequenceNode):
            return [_Value(node, self.path, self.key) for node in self.node.value]
        return [] if self.node.value == "" else [self]

    def parsed(self, kind: Kind[T]) -> T:
        if not isinstance(self.node, ScalarNode):
            raise self.error("expected one value, not a list or keys; quote it if it is text")
        if not (text := self.node.value.strip()):
            raise self.error("the value is empty")
        try:
            return kind.parse(text)
        except InputError as error:
            raise self.error(error) from None

    def words(self, kind: Kind[T]) -> tuple[T, ...]:
        """The entries of a list, or of a comma list as on the command line."""
        if not (items := self.items()):
            raise self.error("the value is empty")
        return tuple(
            _Value(
                ScalarNode(item.node.tag, text, item.node.start_mark), self.path, self.key
            ).parsed(kind)
            for item in items
            for text in item.parsed(_TEXT).split(",")
        )

    def pattern(self) -> Pattern:
        text = self.parsed(_TEXT)
        try:
            return Pattern(text, self.place)
        except InputError as error:
            raise self.error(error) from None

    def word(self, text: str) -> Word:
        return Word(text, origin=self.place)

    def split(self) -> list[Word]:
        try:
            return list(map(self.word, shlex.split(self.parsed(_TEXT))))
        except ValueError as error:
            raise self.error(error) from None


def _beside(suite: Path, name: str) -> str:
    """A file beside the suite, if there is one; else the name, for the usual search."""
    return str(path) if os.path.exists(path := suite.parent / name) else name


def _library_beside(suite: Path, spec: str) -> str:
    """A value of --lib, as seen from the suite's folder. In `torch@venv`, that is for `venv`."""
    framework, _, environment = spec.partition("@")
    if environment and framework.isalpha() and not os.path.exists(suite.parent / spec):
        return f"{framework}@{_beside(suite, environment)}"
    return _beside(suite, spec)


def _runs(value: _Value, drivers: Collection[str], room: int) -> list[SuiteRun]:
    """The runs of one entry, which may have at most `room` words."""
    fields = value.fields(_RUN, "driver")
    sources = [(key, item) for key in fields if key in _SOURCES for item in fields[key].items()]
    if not fields.keys() & _SOURCES:
        raise value.error("a run needs `batch` or `problems`")
    options = _options(fields["options"]) if "options" in fields else []
    named = fields["driver"].words(Choice("driver", (*drivers, "all")))
    runs = []
    chosen = drivers if "all" in named else named
    for driver in chosen:
        command_lines = []
        for key, item in sources:
            own = [_batch(item, driver)] if key == "batch" else _problem_words(item)
            command_lines.append([*options, *own])
            if (room := room - len(command_lines[-1])) < 0:
                raise value.error(f"the suite's runs come to more than {MAX_WORDS:,} words")
        runs.append(SuiteRun(driver, command_lines, value.place))
    return runs


def _options(value: _Value) -> list[Word]:
    if not isinstance(value.node, MappingNode):
        return [word for item in value.items() for word in item.split()]
    words = []
    for name, setting in value.fields(None).items():
        texts = ",".join(item.parsed(_TEXT) for item in setting.items())
        words.append(setting.word(f"--{name.removeprefix('--')}={texts}"))
    return words


def _problem_words(value: _Value) -> list[Word]:
    """The words of an entry of `problems`. A graph's file may lie beside the suite."""
    words = []
    for word in with_values_joined(value.split()):
        option, _, name = word.text.partition("=")
        if option == "--case":
            word = word._replace(text=f"{option}={_beside(value.path, name)}")
        words.append(word)
    return words


def _batch(value: _Value, driver: str) -> Word:
    name = value.parsed(_TEXT)
    if value.path.parent == _BUNDLED:  # a bundled suite means the same in every folder
        return value.word(f"--batch={BUNDLED_INPUTS / driver / name}")
    return value.word(f"--batch={_beside(value.path, name)}")


def _controls(value: _Value) -> Controls:
    options = {option.name: option for option in SETTING_OPTIONS}
    return tuple((name, v.parsed(options[name].kind)) for name, v in value.fields(options).items())


def _threshold(value: _Value) -> Threshold:
    fields = value.fields(("match", "percent"), "match", "percent")
    return Threshold(fields["match"].pattern(), fields["percent"].parsed(PERCENT))


def _must_run(value: _Value) -> MustRun:
    fields = value.fields(("match", "since"), "match", "since")
    since = fields["since"].parsed(_TEXT)
    if not re.fullmatch(r"never|[0-9]{1,4}(\.[0-9]{1,4}){0,2}", since):
        raise fields["since"].error("expected a version such as 3.11, or never")
    return MustRun(fields["match"].pattern(), None if since == "never" else since)


def _expected_failure(value: _Value) -> ExpectedFailure:
    fields = value.fields(("match", "reason", "version", "isa", "status"), "match", "reason")

    def words(key: str, kind: Kind[T]) -> tuple[T, ...]:
        return fields[key].words(kind) if key in fields else ()

    return ExpectedFailure(
        pattern=fields["match"].pattern(),
        reason=fields["reason"].parsed(_TEXT),
        versions=words("version", _TEXT),
        isas=words("isa", ISA),
        statuses=tuple(map(Status, words("status", Choice("status", EXPECTABLE)))),
    )
