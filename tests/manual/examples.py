"""Reads the examples of a page, and tells whether a real output is the one that they show.

| block | holds |
| --- | --- |
| `sh` | a command on each line. An `output` block after it shows what the last one prints |
| `console` | commands after `$ `, each with its output. `$ echo $?` shows a status other than 0 |
| `python` | a program |
"""

import re
from dataclasses import dataclass, field

from tests.manual.pages import tokens

_FIGURE = r"[?~]?[-+±]?[\d,.]*\d[x%]?"
# What a page may show, and what another machine or another moment may print in its place.
_VARYING = {
    r"(?<![\w.])[-+]?\d+\.\d+(?!\.?\d)x?": _FIGURE,
    r"[\d,]+ passed, [\d,]+ unsupported": r"[\d,]+ passed, .*unsupported",
    r"[\d,]+ of 2,129 did not run \(this CPU has no bf16": r"[\d,]+ of 2,129 did not run \(.+",
    r"\bjit\w*:\w+": r"\S+",
    r"\bbrg_matmul:\w+": r"\S+",
    r"\bavx2\b": r"\w+",
    r"--threads=\d+": r"--threads=\d+",
    r"worst at \[[\d, ]+\]": r"worst at \[[\d, ]+\]",
    r"\bunchanged\b": "(unchanged|improved|inconclusive)",
}
_ANY_VARYING = re.compile("|".join(f"({shown})" for shown in _VARYING))
# A cell of a table that has only measurements.
_MEASURED_CELL = re.compile(rf"(({_FIGURE}|to|ms) ?)+")
_BETWEEN_PIECES = re.compile(r"\.\.\.|  +")


@dataclass
class Step:
    text: str
    is_python: bool = False
    shown: list[str] = field(default_factory=list)
    status: int = 0


def examples(page):
    """The steps of each block, by the block's place."""
    found, steps = {}, []
    for block in tokens(page):
        if block.type not in ("fence", "code_block"):
            continue
        place = f"{page.name}:{block.map[0] + 1}"
        lines = block.content.replace("\\\n", "").splitlines()
        if block.info == "output":
            steps[-1].shown = lines
            continue
        if block.info == "sh":
            steps = [Step(part) for line in lines for part in line.split(" && ")]
        elif block.info == "console":
            steps = _console_steps(lines)
        elif block.info == "python":
            steps = [Step(block.content, is_python=True)]
        else:
            raise ValueError(f"{place}: a block must be sh, output, console or python")
        found[place] = steps
    return found


def _console_steps(lines):
    steps, rest = [], iter(lines)
    for line in rest:
        if line == "$ echo $?":
            steps[-1].status = int(next(rest))
        elif line.startswith("$ "):
            steps.append(Step(line.removeprefix("$ ")))
        else:
            steps[-1].shown.append(line)
    return steps


def lines_not_printed(shown, output):
    """The shown lines whose fixed text no line of the output has."""
    return [line for line in shown if not re.search(_pattern_of_line(line), output)]


def _pattern_of_line(line):
    """Its pieces in their order. A wider terminal may have more columns between them."""
    pieces = [piece.strip() for piece in _BETWEEN_PIECES.split(line)]
    fixed = [piece for piece in pieces if piece and not _MEASURED_CELL.fullmatch(piece)]
    return ".*".join(map(_pattern_of_piece, fixed))


def _pattern_of_piece(piece):
    pattern, end = "", 0
    for match in _ANY_VARYING.finditer(piece):
        printed = list(_VARYING.values())[match.lastindex - 1]
        pattern += re.escape(piece[end : match.start()]) + printed
        end = match.end()
    pattern += re.escape(piece[end:])
    if piece[0].isalnum():  # so that 120 is not taken for 20
        pattern = rf"(?<!\w){pattern}"
    return rf"{pattern}(?!\w)" if piece[-1].isalnum() else pattern
