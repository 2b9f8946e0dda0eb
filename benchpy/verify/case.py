"""A problem that is ready to be loaded and run."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from benchpy.model.fills import Computed
from benchpy.model.plan import Plan
from benchpy.model.settings import Settings
from benchpy.native.kernel import Kernel


@dataclass(frozen=True)
class Case:
    """A plan whose kernels exist."""

    plan: Plan
    kernel: Kernel
    forward: Kernel | None
    settings: Settings
    owner: ExitStack
    in_library: AbstractContextManager[Any]  # surrounds library calls, to time them out
    problem: str
    isa: str
    cores: int = 1  # for the fills and the reference, each with a worker's share of the memory
    reference_key: Hashable = None  # see `Driver.reference_key`
    # Creates the kernel anew with the library's own scratchpad, where that is to be tried too.
    with_own_scratchpad: Callable[[], Kernel] | None = None


def runs_forward_pass(kernel: Kernel) -> bool:
    """Whether a backward kernel needs what its forward one gives, and not only its descriptor."""
    borrows = any(tensor.fill is Computed.BY_FORWARD_PASS for tensor in kernel.tensors.values())
    return borrows or "workspace" in kernel.tensors
