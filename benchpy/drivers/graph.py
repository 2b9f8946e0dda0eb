"""Any graph of the Graph API, from the JSON that oneDNN dumps."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from benchpy.drivers.common.base import Driver
from benchpy.drivers.common.graph import rewriting
from benchpy.drivers.common.graph.planning import FUSION, plan_of_graph
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError, ProblemEnded, suggest
from benchpy.model.graph.structure import Graph
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.parsers.file_search import FileSearch, named_file
from benchpy.parsers.graph_json import digest_of_graph, read_graph
from benchpy.parsers.options import Option
from benchpy.parsers.shape_family import ShapeFamily
from benchpy.parsers.values import COUNT
from benchpy.parsers.words import BUNDLED_INPUTS, Word

_CASE = "--case="
_BUNDLED = BUNDLED_INPUTS / "graph"
_NAME = re.compile(r'_n"(.*)"$')
PARTITIONS = Option(
    "expected-n-partitions", COUNT, "1", "Fail a graph that has another number; 0 takes any."
)


class CaseFile(NamedTuple):
    """A graph's file. It is read only when a problem is checked or planned."""

    name: str

    @property
    def path(self) -> Path:
        is_bundled = not os.path.exists(self.name) and os.path.exists(_BUNDLED / self.name)
        return _BUNDLED / self.name if is_bundled else Path(self.name)


class _CaseFiles(ShapeFamily[CaseFile]):
    """Graphs' files as shapes. A path's blanks are written as in a URL, since lines split there."""

    def parse(self, text: str) -> CaseFile:
        if not text.startswith(_CASE):
            raise InputError(f"name a graph's file as {_CASE}FILE.json")
        return CaseFile(unquote(text.removeprefix(_CASE), errors="surrogateescape"))

    def format(self, shape: CaseFile) -> str:
        def escaped(letter: str) -> str:
            is_plain = letter.isprintable() and letter not in ' %"'
            return letter if is_plain else quote(letter, errors="surrogateescape")

        return _CASE + "".join(map(escaped, shape.name))

    def columns(self, shape: CaseFile) -> dict[str, Any]:
        return {"case": shape.name}

    def rank(self, shape: CaseFile) -> int:
        return 0

    def sizes(self, shape: CaseFile) -> list[int]:
        return []

    def draw(self, rng: EdgeRandom, example: CaseFile, values: OptionValues) -> str:
        return self.format(example)

    def simpler(self, shape: CaseFile) -> Iterator[str]:
        yield from ()


class GraphDriver(Driver):
    descriptor_form = "--case=FILE.json; --batch=FOLDER takes all the graphs in a folder"
    example = "--mb=8 --case=graphs/conv_relu.json"
    shapes = _CaseFiles()
    log_names = ()
    csv_columns = ()
    attribute_options = ()
    own_options = (
        rewriting.IN_SHAPES,
        rewriting.OP_ATTRS,
        PARTITIONS,
        rewriting.GRAPH_FPMATH,
        rewriting.OP_KINDS,
        rewriting.PROPERTIES,
        rewriting.TYPES,
        rewriting.BATCH,
        FUSION,
    )

    def is_descriptor(self, word: str) -> bool:
        return word.startswith(_CASE) or super().is_descriptor(word)

    def split_name(self, descriptor: str) -> tuple[str, str]:
        name = _NAME.search(descriptor)
        return (descriptor[: name.start()], name[1]) if name else (descriptor, "")

    def located(self, word: Word, search: FileSearch) -> Word:
        """The word with the path of its graph's file.

        benchdnn's batch files name their graphs from the folder above their own.
        """
        if not word.text.startswith(_CASE):
            raise word.error(f"name a graph's file as {_CASE}{word.text}")
        text, _ = self.split_name(word.text)
        written = named_file(word._replace(text=text))
        paths = search.matches(word, self.name, (written, unquote(written)), also_above=True)
        for path in paths:
            if os.path.isdir(path):
                raise word.error(f"this is a folder; --batch={written} runs its graphs")
            if os.path.isfile(path):
                search.warn_if_hiding(word, path, paths)
                is_bundled = path.is_relative_to(_BUNDLED)
                case = CaseFile(str(path.relative_to(_BUNDLED) if is_bundled else path))
                return word._replace(text=self.shapes.format(case) + word.text.removeprefix(text))
        nearby = (Path(written).parent / p.name for p in Path(written).parent.glob("*.json"))
        hint = suggest(written, map(str, nearby), "ONEDNN_GRAPH_DUMP=subgraph makes such files")
        missing = search.where_sought(word, self.name, written, also_above=True)
        raise word.error(f"{missing}; {hint}")

    def words_of_folder(self, folder: Path) -> list[str]:
        """A case for each dump, with any number of partitions, since libraries differ in that."""
        paths = sorted(folder.glob("*.json"))
        cases = [f"{_CASE}{path}" for path in paths if not path.stem.endswith("-partitioning")]
        return [f"--{PARTITIONS.name}=0", *cases] if cases else []

    def as_in_a_file(
        self, options: Options, shape: CaseFile, warn: Callable[[str], None]
    ) -> Options:
        """Drops shapes for tensors that are no ports, which benchdnn's own batch files give."""
        ports, shapes = read_graph(shape.path).ports, options[rewriting.IN_SHAPES]
        if not (unknown := [str(tensor) for tensor, _ in shapes if tensor not in ports]):
            return options
        ids = " or ".join(unknown)
        warn(f"--in-shapes: the graph has no input or output {ids}; that is passed over")
        kept = tuple(entry for entry in shapes if entry[0] in ports)
        return self.changed(options, shape, {rewriting.IN_SHAPES.name: kept})[0]

    def check(self, options: Options, shape: CaseFile) -> None:
        with suppress(ProblemEnded):  # that is this case's result, and the others still run
            graph_of(options, shape)

    def plan(self, problem: Problem) -> Plan:
        graph = graph_of(problem.options, problem.shape)
        return plan_of_graph(problem, graph, problem[PARTITIONS])

    def digest_of_files(self, problem: Problem) -> str:
        return digest_of_graph(problem.shape.path)


def graph_of(options: Options, case: CaseFile) -> Graph:
    """The graph of a file under a problem's options. Raises `InputError` or `ProblemEnded`."""
    return _rewritten(read_graph(case.path), options)


_rewritten = lru_cache(maxsize=256)(rewriting.rewritten)
