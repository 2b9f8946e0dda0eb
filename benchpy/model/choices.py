"""The implementations that a library offers for a problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchpy.model.layout import Layout
from benchpy.model.outcome import Partition
from benchpy.model.status import Status
from benchpy.model.target import Target


@dataclass(frozen=True)
class Implementation:
    name: str
    layouts: Mapping[str, Layout] = field(default_factory=dict)  # with workspace and scratchpad
    partitions: Sequence[Partition] = ()  # of a graph


@dataclass(frozen=True)
class Choices:
    implementations: Sequence[Implementation] = ()  # the default first
    messages: Sequence[str] = ()  # printed while the default was sought
    status: Status = Status.LISTED  # or why there is no implementation
    reason: str = ""
    may_be_more: bool = False  # the build cannot go on from its first implementation


class Refusal(NamedTuple):
    """Why the library passed over a kernel, in its own words."""

    primitive: str  # a kernel may try primitives of other kinds as its parts
    kernel: str  # the implementation's name, or else its source file's
    reason: str
    place: str  # file:line in oneDNN's source


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What a library makes of a problem, on one target."""

    problem: str
    target: Target
    chosen: Implementation | None
    others: tuple[Implementation, ...]  # that accept the problem, in the library's order
    refusals: tuple[Refusal, ...]
    status: Status  # `listed`, or why there is no implementation
    reason: str
    may_be_more: bool = False  # the build cannot list any but its first implementation
