"""benchdnn's `perf,...` lines."""

from contextlib import suppress

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.tags import letter_tag
from benchpy.parsers.perf_template import MEASURES, Field, split_template

_HEAD = "perf,%engine%,%impl%,%name%,"
_TAIL = ",%Gops%,%+ctime%,%-time%,%-Gflops%,%0time%,%0Gflops%"
# Where a driver has no option of a field's name, this one stands in.
_STAND_INS = {"sdt": "dt", "dt": "sdt", "cfg": "dt", "flags": "oflag", "stag": "tag"}
_STATISTICS = {"": "min", "-": "min", "0": "mean", "+": "max"}
_PREFIXES = {"": "", "-": "min_", "0": "avg_", "+": "max_"}
_UNITS = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9}
_CREATION_STEPS = {
    "ctime": ("descriptor", "primitive"),
    "cpdtime": ("descriptor",),
    "cptime": ("primitive",),
}


class PerfReport:
    def __init__(self, template: str, driver: str):
        if template == "csv":
            columns = (*get_driver(driver).csv_columns, "attr", "desc")
            template = _HEAD + ",".join(f"%{column}%" for column in columns) + _TAIL
        self.template = _HEAD + "%prb%" + _TAIL if template == "def" else template
        self._parts = split_template(self.template)

    def heading(self) -> list[str]:
        titles = (
            part if isinstance(part, str) else _PREFIXES[part.statistic] + part.unit + part.name
            for part in self._parts
        )
        return [f"Template entries: {self.template}", "".join(titles)]

    def line(self, problem: Problem, result: Result, repro: str) -> str:
        def text(field: Field) -> str:
            if field.name in MEASURES:
                return f"{measure(field, result) / _UNITS[field.unit]:g}"
            return repro if field.name == "prb" else _fact(field.name, problem, result)

        return "".join(part if isinstance(part, str) else text(part) for part in self._parts)


def measure(field: Field, result: Result) -> float:
    """0 where nothing was measured, as with clock ticks, which benchdnn's usual build lacks too."""
    if field.name in _CREATION_STEPS:
        times, steps = result.create_ms or {}, _CREATION_STEPS[field.name]
        cold = sum(times.get(step, 0) for step in steps)
        cached = sum(times.get(f"cached_{step}", times.get(step, 0)) for step in steps)
        return {"-": cached, "0": (cold + cached) / 2}.get(field.statistic, cold)
    ms = result.time_ms[_STATISTICS[field.statistic]] if result.time_ms else 0
    read, written, ops = result.input_bytes or 0, result.output_bytes or 0, result.ops or 0
    per_second = 1e3 / ms if ms else 0
    amounts = {"time": ms, "ibytes": read, "obytes": written, "iobytes": read + written, "ops": ops}
    rates = {"bw": (read + written) * per_second, "flops": ops * per_second}
    return (amounts | rates).get(field.name, 0)


def _fact(name: str, problem: Problem, result: Result) -> str:
    attributes = (word for word in problem.options.text.split() if word.startswith("--attr-"))
    facts = {
        "attr": "".join(f"{word} " for word in attributes),
        "desc": problem.descriptor,
        "driver": problem.driver,
        "engine": "cpu",
        "idx": str(result.index + 1),
        "impl": result.impl,
        "mb": str(getattr(problem.shape, "mb", 0)),
        "name": problem.name and f'"{problem.name}"',
    }
    if name in facts:
        return facts[name]
    options = {option.name: option for option in get_driver(problem.driver).problem_options}
    if not (option := options.get(name) or options.get(_STAND_INS.get(name, ""))):
        return ""
    text = option.kind.format(problem[option])
    if name.startswith("ctx-"):
        return f"{text}:auto:auto"
    return _in_letters(text, name, problem) if name in ("tag", "stag", "wtag", "dtag") else text


def _in_letters(tags: str, option: str, problem: Problem) -> str:
    """`abx` as `abcd`."""
    with suppress(InputError, ProblemEnded):
        tensors = get_driver(problem.driver).plan(problem).operation.tensors
        wanted = {"wtag": "wei", "dtag": "dst"}.get(option, "src")
        rank = len(next((t for t in tensors if wanted in t.name), tensors[0]).dims)
        return ":".join(letter_tag(tag, rank) for tag in tags.split(":"))
    return tags
