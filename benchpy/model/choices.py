"""The implementations that a library offers for a problem, and how a problem picks one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from benchpy.model.layout import Layout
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
