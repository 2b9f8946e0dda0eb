"""An operation that is ready to run, whatever carries it out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from benchpy.model.layout import Layout
from benchpy.model.operation import Tensor
from benchpy.model.outcome import Partition
from benchpy.native.inner_loop import InnerLoop


@dataclass(frozen=True)
class Packing:
    """The calls of a kernel whose operands are packed ahead of time. Each returns the status."""

    pack: Callable[[], int]
    # The same result from the operands as they were, where packing is optional.
    unpacked_call: Callable[[], int] | None = None
    inner_loop: InnerLoop | None = None  # repeats `pack`


@dataclass(frozen=True)
class Execution:
    """A kernel bound to its buffers."""

    call: Callable[[], int]  # as bare as possible, for timing; returns the status
    check: Callable[[int], None]
    idle_call: Callable[[], int] | None = None  # costs what `call` costs outside the library
    packing: Packing | None = None
    steps: Sequence[Callable[[], int]] = ()  # what `call` consists of, one for each partition
    inner_loop: InnerLoop | None = None  # repeats `call`, where one may be too short to time
    prepare: Callable[[], None] | None = None  # must precede `call`, and is not timed

    def run(self) -> None:
        if self.prepare:
            self.prepare()
        self.check(self.call())


class Kernel(ABC):
    """An operation in the library. Its native objects last as long as its `owner`."""

    impl: str
    version: tuple[int, ...] = ()  # of the library
    tensors: dict[str, Tensor]  # the operation's, and any workspace or scratchpad
    layouts: dict[str, Layout]
    partitions: tuple[Partition, ...] = ()  # of a graph

    def create(self) -> None:  # noqa: B027 (optional)
        """The costly part of creation, such as generating code."""

    @abstractmethod
    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        """Binds the buffers. They must hold their inputs, since host scalars are read here."""

    def convert(self, name: str, plain_address: int, address: int) -> None:
        """Has the library put a row-major input into a layout that only it can produce."""
        raise NotImplementedError
