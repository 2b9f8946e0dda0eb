"""Suites in YAML. Only the document's nodes are read, so nothing is built and 3.10 stays 3.10."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Controls
from benchpy.model.rules import EXPECTABLE, ExpectedFailure, Rules, Threshold
from benchpy.model.status import Status
from benchpy.parsers.settings import SETTING_OPTIONS
from benchpy.parsers.values import Choice, Kind, Text
from benchpy.parsers.words import BUNDLED_INPUTS

MAX_BYTES = 1 << 20
_BUNDLED = BUNDLED_INPUTS / "suites"
_TOP = ("description", "runs", "matrix", "settings", "threshold", "thresholds", "expected_failures")
_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|value|seq|map)")


class Percent(Text):
    def parse(self, text: str) -> Any:
        if not re.fullmatch(r"\d{1,4}(\.\d*)? ?%?|\.\d+ ?%?", text):
            raise InputError(f"'{text}' is not a percentage, such as 5 or 7.5")
        return float(text.rstrip(" %"))


PERCENT = Percent("PERCENT")
_TEXT = Text("TEXT")


class Entry(NamedTuple):
    """A driver's command line. `places` has the place of each of its words."""

    driver: str
    words: list[str]
    places: dict[str, str]
    place: str


@dataclass(frozen=True)
class Suite:
    entries: list[Entry]
    matrix: dict[str, tuple[Any, ...]]  # lib, isa, threads
    lib_place: str
    controls: Controls
    rules: Rules


def bundled_suites() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.yaml"))


def find_suite(name: str) -> Path | None:
    paths = Path(name).expanduser(), _BUNDLED / f"{name}.yaml"
    return next((path for path in paths if path.exists() and not path.is_dir()), None)


def read_suite(path: Path, drivers: Collection[str], kinds: Mapping[str, Kind[Any]]) -> Suite:
    """`kinds` parse the matrix's `isa` and `threads`. Raises `InputError`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: a suite has at most {MAX_BYTES:,} bytes")
        root = yaml.compose(data, yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in cause:
            cause = "YAML takes spaces here, not tabs"
        raise InputError(f"{path}:{line}: not valid YAML: {cause}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: the file nests too deeply") from None
    if root is None:
        raise InputError(f"{path}: the file is empty; a suite needs `runs`")
    top = _Value(root, path, "").fields((*_TOP, "name"), "runs")
    matrix = top["matrix"].fields(("lib", "isa", "threads")) if "matrix" in top else {}
    axes = {key: value.words(kinds.get(key, _TEXT)) for key, value in matrix.items()}
    if "lib" in axes:
        axes["lib"] = tuple(_beside(path, spec) for spec in axes["lib"])

    def items(key: str) -> list[_Value]:
        return top[key].items() if key in top else []

    if not (entries := [e for value in items("runs") for e in _entries(value, drivers)]):
        raise top["runs"].error("the list is empty")
    rules = Rules(
        top["threshold"].parsed(PERCENT) if "threshold" in top else None,
        tuple(map(_threshold, items("thresholds"))),
        tuple(_expected_failure(value, kinds["isa"]) for value in items("expected_failures")),
    )
    controls = _controls(top["settings"]) if "settings" in top else ()
    return Suite(entries, axes, matrix["lib"].place if "lib" in matrix else "", controls, rules)


class _Value:
    """A node, and the key that leads to it."""

    def __init__(self, node: Node, path: Path, key: str):
        self.node, self.path, self.key = node, path, key
        self.place = f"{path}:{node.start_mark.line + 1}" + f": {key}" * bool(key)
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
        """One value may stand for a list of one, and none for an empty list."""
        if isinstance(self.node, SequenceNode):
            return [_Value(node, self.path, self.key) for node in self.node.value]
        return [] if self.node.value == "" else [self]

    def parsed(self, kind: Kind[Any]) -> Any:
        if not isinstance(self.node, ScalarNode):
            raise self.error("expected one value, not a list or keys; quote it if it is text")
        if not (text := self.node.value.strip()):
            raise self.error("the value is empty")
        try:
            return kind.parse(text)
        except InputError as error:
            raise self.error(error) from None

    def words(self, kind: Kind[Any]) -> tuple[Any, ...]:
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

    def pattern(self) -> re.Pattern[str]:
        try:
            return re.compile(self.parsed(_TEXT))
        except (re.error, OverflowError, RecursionError) as error:
            raise self.error(f"not a regular expression: {error}") from None


def _beside(suite: Path, name: str) -> str:
    """A file beside the suite, if there is one; else the name, for the usual search."""
    return str(path) if (path := suite.parent / name).exists() else name


def _entries(value: _Value, drivers: Collection[str]) -> list[Entry]:
    fields = value.fields(("name", "driver", "options", "batch", "problems"), "driver")
    if not fields.keys() & {"batch", "problems"}:
        raise value.error("a run needs `batch` or `problems`")
    placed: list[tuple[str, _Value]] = []
    if "options" in fields and isinstance(fields["options"].node, MappingNode):
        for name, setting in fields["options"].fields(None).items():
            texts = ",".join(item.parsed(_TEXT) for item in setting.items())
            placed.append((f"--{name.removeprefix('--')}={texts}", setting))
    elif "options" in fields:
        placed += [(word, item) for item in fields["options"].items() for word in _split(item)]
    options = list(placed)
    # Each batch or problem starts from the options, whatever an earlier batch left behind.
    for key in (key for key in fields if key in ("batch", "problems")):
        for item in fields[key].items():
            if len(placed) > len(options):
                placed += [("--reset", item), *options]
            if key == "batch":
                placed.append((f"--batch={_beside(value.path, item.parsed(_TEXT))}", item))
            else:
                placed += [(word, item) for word in _split(item)]
    names = fields["driver"].words(Choice("driver", (*drivers, "all")))
    words, places = [word for word, _ in placed], {word: item.place for word, item in placed}
    return [Entry(n, words, places, value.place) for n in (drivers if "all" in names else names)]


def _split(value: _Value) -> list[str]:
    try:
        return shlex.split(value.parsed(_TEXT))
    except ValueError as error:
        raise value.error(error) from None


def _controls(value: _Value) -> Controls:
    options = {option.name: option for option in SETTING_OPTIONS}
    return tuple((name, v.parsed(options[name].kind)) for name, v in value.fields(options).items())


def _threshold(value: _Value) -> Threshold:
    fields = value.fields(("match", "percent"), "match", "percent")
    match = fields["match"]
    return Threshold(match.pattern(), fields["percent"].parsed(PERCENT), match.place)


def _expected_failure(value: _Value, isa: Kind[Any]) -> ExpectedFailure:
    fields = value.fields(("match", "reason", "version", "isa", "status"), "match", "reason")

    def words(key: str, kind: Kind[Any]) -> tuple[Any, ...]:
        return fields[key].words(kind) if key in fields else ()

    return ExpectedFailure(
        fields["match"].pattern(),
        fields["reason"].parsed(_TEXT),
        words("version", _TEXT),
        words("isa", isa),
        tuple(map(Status, words("status", Choice("status", EXPECTABLE)))),
        fields["match"].place,
    )
