"""What every driver provides, and the options that many declare."""

from abc import abstractmethod
from typing import ClassVar

from benchpy.model.errors import InputError
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.model.tags import letter_tag
from benchpy.parsers.grammar import Grammar
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.values import BOOLEAN, COUNT, DIMS, TAG, Choice, Each


class Driver(Grammar):
    descriptor_form: ClassVar[str]  # for --help
    example: ClassVar[str]  # arguments, for --help; the tests run it
    memory_bound: ClassVar[bool] = False  # tables lead with GB/s, not GFLOP/s

    @abstractmethod
    def plan(self, problem: Problem) -> Plan:
        """Raises `Skipped` for a sweep's meaningless combination."""


def direction_option(*directions: str) -> Option:
    """The first is the default."""
    return Option("dir", Choice("direction", directions), directions[0], "Propagation kind.")


def tag_option(name: str, default: str, of: str, always_printed: bool = False) -> Option:
    return Option(name, TAG, default, f"Layout of {of}.", always_printed=always_printed)


def strides_option(*parts: str) -> Option:
    kind = Each(DIMS, parts, broadcast=False)
    return Option("strides", kind, "", "Strides in place of a tag; leave a part empty for none.")


MB = Option("mb", COUNT, "0", "Minibatch, in place of the descriptor's.", Scope.SHAPE)
INPLACE = Option("inplace", BOOLEAN, "false", "Write the result over the source.")


def is_forward(direction: str) -> bool:
    return direction.startswith("FWD")


def forward_kind(direction: str) -> str:
    """The prop kind of a forward problem, or of a backward problem's forward pass."""
    return "forward_inference" if direction == "FWD_I" else "forward_training"


def check_layout(
    what: str, rank: int, tag: str, strides: Dims = (), usual_tag: str = "any"
) -> None:
    """Raises `InputError` unless the tag or the strides suit a tensor of that rank."""
    if not strides:
        try:
            letter_tag(tag, rank)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
    elif tag != usual_tag:
        raise InputError(f"{what} has both a tag ({tag}) and strides; give one")
    elif len(strides) != rank:
        raise InputError(f"{what} has {rank} dimensions, but {len(strides)} strides")
