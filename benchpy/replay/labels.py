"""Short texts for the cells of replay's tables, which have to fit 80 columns."""

from collections.abc import Sequence

from benchpy.drivers import get_driver
from benchpy.model.attributes import Binary, Eltwise, PostOp
from benchpy.model.problem import Problem, without_name

_DISTINGUISHING_OPTIONS = ("dir", "prop", "alg", "cfg", "dt", "sdt", "ddt")


def share(ms: float, total: float) -> str:
    return f"{ms / total:.1%}" if total else "-"


def labels(problems: Sequence[Problem]) -> list[str]:
    """A brief label for each. Two that would be equal get the options in which they differ."""
    brief = list(map(_label, problems))
    shared: dict[str, set[str]] = {}
    options = [str(problem).split()[1:-1] for problem in problems]
    for text, own in zip(brief, options, strict=True):
        shared[text] = shared.get(text, set(own)).intersection(own)
    return [
        " ".join([text, *(word for word in own if word not in shared[text])])
        for text, own in zip(brief, options, strict=True)
    ]


def _label(problem: Problem) -> str:
    """The driver, what most sets the problem apart, and the shape. It is no canonical line."""
    texts, usual = {}, set()
    for option in get_driver(problem.driver).problem_options:
        texts[option.name] = option.kind.format(problem[option])
        if not option.word(problem[option]):
            usual.add(option.name)
    words = [texts[name] for name in _DISTINGUISHING_OPTIONS if name in texts and name not in usual]
    words = [_once_if_equal(word) for word in words if not word.startswith("FWD")]
    if problem.driver == "reorder":
        types = dict.fromkeys([texts["sdt"], texts["ddt"]])
        words = [] if list(types) == ["f32"] else [">".join(types)]
        words.append(f"{texts['stag']}>{texts['dtag']}")
    words.append(without_name(problem.descriptor))
    if post_ops := problem.attributes.post_ops:
        words.append("".join(f"+{_post_op_name(op)}" for op in post_ops))
    return " ".join(dict.fromkeys([problem.driver, *words]))


def _once_if_equal(types: str) -> str:
    first, *others = types.split(":")
    return first if all(other == first for other in others) else types


def _post_op_name(op: PostOp) -> str:
    return op.alg if isinstance(op, Binary | Eltwise) else type(op).__name__.lower()


def conditions(version: str | None, isa: str | None, threads: object) -> list[str]:
    """The version, ISA and threads that are known, worded alike for the log and for a replay."""
    known = {"oneDNN {}": version, "{}": isa, "threads: {}": threads}
    return [text.format(value) for text, value in known.items() if value]
