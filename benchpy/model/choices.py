"""The implementations that a library offers for a problem, and how a problem picks one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count

from benchpy.model.layout import Layout
from benchpy.model.problem import Problem
from benchpy.model.status import Status


@dataclass(frozen=True)
class Implementation:
    name: str
    layouts: Mapping[str, Layout] = field(default_factory=dict)  # with workspace and scratchpad


@dataclass
class Choices:
    implementations: list[Implementation] = field(default_factory=list)  # the default first
    messages: list[str] = field(default_factory=list)  # printed while the default was sought
    status: Status = Status.LISTED  # or why there is no implementation
    reason: str = ""


def impl_filter(problem: Problem, nth: int = 1) -> Callable[[str], bool]:
    """To be asked about each name in the library's order; accepts from the `nth` match on."""
    wanted, unwanted, matches = problem["impl"], problem["skip-impl"], count(1)

    def accepts(impl: str) -> bool:
        named = any(part in impl for part in wanted or unwanted)
        return named == bool(wanted) and next(matches) >= nth

    return accepts
