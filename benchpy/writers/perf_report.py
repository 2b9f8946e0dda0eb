"""benchdnn's `perf,...` lines."""

from contextlib import suppress

from benchpy.drivers import get_driver
from benchpy.drivers.common.operands import BIA_DT
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.outcome import Creation
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.tags import letter_tag
from benchpy.parsers.perf_template import MEASURES, Field, split_template

_HEAD = "perf,%engine%,%impl%,%name%,"
_TAIL = ",%Gops%,%+ctime%,%-time%,%-Gflops%,%0time%,%0Gflops%"
_PREFIXES = {"": "", "-": "min_", "0": "avg_", "+": "max_"}
_UNITS = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9}
_CREATION_FIELDS = ("ctime", "cpdtime", "cptime")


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
    """The value of a field. It is 0 where nothing was measured, as with clock ticks."""
    if field.name in _CREATION_FIELDS:
        return _creation_ms(field, result.create_ms) if result.create_ms else 0
    ms = 0.0
    if times := result.time_ms:
        ms = {"0": times.mean, "+": times.max}.get(field.statistic) or times.min
    read, written, ops = result.input_bytes or 0, result.output_bytes or 0, result.ops or 0
    per_second = 1e3 / ms if ms else 0
    amounts = {"time": ms, "ibytes": read, "obytes": written, "iobytes": read + written, "ops": ops}
    rates = {"bw": (read + written) * per_second, "flops": ops * per_second}
    return (amounts | rates).get(field.name, 0)


def _creation_ms(field: Field, times: Creation) -> float:
    """The greatest time is that with the cache empty, and the least that from the cache."""
    steps = []
    if field.name != "cptime":
        steps.append((times.descriptor, times.cached_descriptor))
    if field.name != "cpdtime":
        steps.append((times.primitive, times.cached_primitive))
    cold = sum(first for first, _ in steps)
    cached = sum(first if again is None else again for first, again in steps)
    return {"-": cached, "0": (cold + cached) / 2}.get(field.statistic, cold)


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
    if name == "bia_dt":
        return _bias_type(problem)
    if not (option := get_driver(problem.driver).option_for_column(name)):
        return ""
    text = option.kind.format(problem[option])
    if name.startswith("ctx-"):
        return f"{text}:auto:auto"
    return _in_letters(text, name, problem) if name in ("tag", "stag", "wtag", "dtag") else text


def _bias_type(problem: Problem) -> str:
    """Also that of a bias which only the direction asks for, as FWD_B does."""
    written = problem.options.get(BIA_DT, "")
    if written == "undef":
        with suppress(InputError, ProblemEnded):
            tensors = get_driver(problem.driver).plan(problem).operation.by_name
            if bias := tensors.get("bia") or tensors.get("diff_bia"):
                return bias.dtype
    return written


def _in_letters(tags: str, option: str, problem: Problem) -> str:
    """`abx` as `abcd`."""
    with suppress(InputError, ProblemEnded):
        tensors = get_driver(problem.driver).plan(problem).operation.tensors
        wanted = {"wtag": "wei", "dtag": "dst"}.get(option, "src")
        rank = len(next((t for t in tensors if wanted in t.name), tensors[0]).dims)
        return ":".join(letter_tag(tag, rank) for tag in tags.split(":"))
    return tags
