"""Puts a program together: its comment, settings, data and main(), and the harness that it uses."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from importlib.resources import files

from benchpy.model.program import Program, ProgramOrder
from benchpy.native.library import Library
from benchpy.native.recording import c_text
from benchpy.native.recording.api import RecordingApi
from benchpy.native.registers import machine_code
from benchpy.native.v3.compensation import EXTRA_OFFSETS
from benchpy.program.expectations import Expectation
from benchpy.program.graph import graph_settings
from benchpy.program.steps import Scenario, write_steps
from benchpy.program.tensors import Tensors, WrittenTensors
from benchpy.verify import leak_rule
from benchpy.verify.case import Case
from benchpy.verify.expectation import InputData

# Each has a .h and a .c file. A program gets the first, and those whose functions it calls.
_PARTS = (
    *("checks", "descriptors", "other_implementation", "packed_sparse", "compensation"),
    *("graph", "registers", "error_norm", "leak", "data_file"),
)
_SYSTEM_HEADERS = (
    *("malloc.h", "math.h", "signal.h", "stdarg.h", "stdint.h", "stdio.h", "stdlib.h"),
    *("string.h", "sys/mman.h", "unistd.h"),
)
# An issue on GitHub holds 65,536 characters. This leaves room for comments and the report's text.
_LONGEST_SOURCE = 46_000
_EXIT_STATUSES = (
    "It exits with 0 if the library is right, or declines the problem as unimplemented; with 1 "
    "for a wrong result, 2 for a crash, 3 if a call fails and 4 for a hang; and with 125 if it "
    "cannot tell, as on a CPU that lacks the ISA."
)


def assemble(
    real: Library,
    case: Case,
    scenario: Scenario,
    data: InputData,
    expectations: dict[str, Expectation],
    order: ProgramOrder,
) -> Program:
    api = RecordingApi(real)
    tensors = Tensors(api.library, data.values, expectations)
    write_steps(api, scenario, tensors)
    steps = "\n".join(api.library.lines)
    harness = (_harness(p, suffix) for p in _PARTS for suffix in "hc" if _is_called(p, steps))
    arrays = tensors.written(room=_LONGEST_SOURCE - len(steps) - sum(map(len, harness)))
    main = "\n".join(_main(api.library.lines, arrays, order.data_file))
    parts = [part for part in _PARTS if _is_called(part, main)]
    declared = [_harness(part, "h") for part in parts]
    if undeclared := api.library.declarations.values():
        note = "/* The library exports these, but no public header has them. */"
        declared.append("\n".join([note, *map(c_text.wrapped, undeclared)]))
    settings = {
        "ISA": c_text.string(scenario.isa.upper().encode()),
        "ISA_BITS": hex(_isa_bits(real)),
        "ISA_HINTS": c_text.string(order.hints.replace("none", "no_hints").upper().encode()),
        "THREADS": scenario.threads,
        "SECONDS": max(1, round(min(case.settings.timeout, 1e8))),
        "GUARD_PAGES": int(case.settings.guard_pages),
        "PADDING_MAY_BE_NAN": int(bool(data.tainted)),
        **_settings_of_parts(parts, scenario, arrays),
    }
    sections = [
        _comment([*order.heading, *_data_remark(arrays, order), _EXIT_STATUSES]),
        "\n".join(_includes(main)),
        "\n".join(_define(name, value) for name, value in settings.items()),
        "\n".join(declared),
        "/* The problem. */\n\n" + "\n".join(arrays.declarations),
        main,
        "/* The harness. */",
        *(_harness(part, "c") for part in parts),
    ]
    file = arrays.mark.to_bytes(8, "little") + arrays.data if arrays.data else b""
    return Program("\n\n".join(section.strip("\n") for section in sections) + "\n", file)


def _main(steps: Sequence[str], arrays: WrittenTensors, data_file: str) -> Iterator[str]:
    if arrays.reads:
        name = c_text.string(data_file.encode(errors="surrogateescape"))
        yield "int main(int argc, char **argv) {"
        yield f"    const char *data_file = argc > 1 ? argv[1] : {name};"
        yield from (f"    {read}" for read in arrays.reads)
    else:
        yield "int main(void) {"
    yield "    start();"
    yield from steps
    yield "    return verdict();\n}"


def _harness(part: str, suffix: str) -> str:
    return (files(__package__) / "harness" / f"{part}.{suffix}").read_text(encoding="utf-8")


def _is_called(part: str, main: str) -> bool:
    functions = re.findall(r"^\w[\w *]*?(\w+)\(", _harness(part, "h"), re.MULTILINE)
    return any(f"{function}(" in main for function in functions)


def _includes(main: str) -> Iterator[str]:
    yield "#define _GNU_SOURCE"
    if "dnnl_brgemm_" in main:
        yield "#define DNNL_EXPERIMENTAL_UKERNEL"
    yield from (f"#include <{name}>" for name in _SYSTEM_HEADERS)
    yield "\n#include <oneapi/dnnl/dnnl.h>\n#include <oneapi/dnnl/dnnl_debug.h>"
    if "dnnl_graph_" in main:
        yield "#include <oneapi/dnnl/dnnl_graph.h>"
    if "dnnl_brgemm_" in main:
        yield "#include <oneapi/dnnl/dnnl_ukernel.h>"


def _isa_bits(real: Library) -> int:
    """The library's effective ISA, or 0, which accepts any CPU, if a build cannot tell."""
    if not real.has("get_effective_cpu_isa"):
        return 0
    return int(real.function("get_effective_cpu_isa")())


def _settings_of_parts(
    parts: list[str], scenario: Scenario, arrays: WrittenTensors
) -> dict[str, object]:
    settings: dict[str, object] = {}
    if "graph" in parts:
        settings |= graph_settings(scenario.problem.main.operation)
    if "compensation" in parts:
        settings["EXTRA_OFFSETS"] = c_text.braced(map(c_text.braced, EXTRA_OFFSETS.items()))
    if "registers" in parts:
        settings["REGISTER_CODE"] = c_text.braced(
            f"{byte:#04x}" for byte in machine_code(scenario.isa)
        )
    if "leak" in parts:
        settings["LEAK_ROUNDS"] = c_text.braced(leak_rule.ROUNDS)
        settings["LEAST_LEAK"] = leak_rule.LEAST_LEAK
        settings["TRIES_OF_A_ROUND"] = leak_rule.TRIES_OF_A_ROUND
    if "data_file" in parts:
        settings["DATA_MARK"] = f"{arrays.mark:#x}u"
    return settings


def _define(name: str, value: object) -> str:
    lines = textwrap.wrap(f"#define {name} {value}", c_text.WIDTH - 2, subsequent_indent="    ")
    return " \\\n".join(lines)


def _data_remark(arrays: WrittenTensors, order: ProgramOrder) -> list[str]:
    if not arrays.data:
        return []
    return [
        f"It reads {order.data_file} from the current folder, or else the file that it is given."
    ]


def _comment(paragraphs: Sequence[str]) -> str:
    """A C comment. A paragraph that starts with a space is a command, and stays on one line."""
    lines = []
    for paragraph in paragraphs:
        text = c_text.comment_text(paragraph)
        if text.startswith(" "):
            lines += [text, ""]
        else:
            lines += [*textwrap.wrap(text, c_text.WIDTH - 3, break_on_hyphens=False), ""]
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines[:-1]), " */"])
