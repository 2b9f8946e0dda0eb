"""What the real library made of an operation, or a stand-in where it cannot be asked."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from benchpy.model.layout import layout_of_strides, layout_of_tag
from benchpy.model.operation import Operation
from benchpy.model.plan import Plan
from benchpy.model.tags import SPECIAL_TAGS
from benchpy.native import signatures
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.library import Version
from benchpy.native.primitive import Primitive, is_described_by_library

_CELLS = ("vanilla_rnn", "lstm", "gru", "lbr_gru", "augru", "lbr_augru")


@dataclass(frozen=True)
class Observed:
    operation: Operation  # with definite sub-memories
    kernel: Kernel
    undescribed: frozenset[str] = frozenset()  # tensors that the library should know, and does not
    place: tuple[str, int] | None = None  # a filter's choice: its name, and which of that name


@dataclass(frozen=True)
class ObservedPasses:
    main: Observed
    forward: Observed | None


def observed_passes(
    plan: Plan,
    version: Version,
    kernel: Kernel | None = None,
    forward: Kernel | None = None,
    offered: tuple[str, ...] = (),
) -> ObservedPasses:
    """What is known of a plan's passes, from the real kernels where there are any.

    `offered` are the implementations up to the kernel's own.
    """
    main = _observed(plan.operation, version, kernel, offered)
    return ObservedPasses(main, _observed(plan.forward, version, forward) if plan.forward else None)


def _observed(
    operation: Operation, version: Version, kernel: Kernel | None, offered: tuple[str, ...] = ()
) -> Observed:
    kernel = kernel or _StandInKernel(operation, version)
    sub_memories = {name: kernel.tensors[name] for name, _ in operation.offsets}
    operation = replace(operation, offsets=()).with_tensors(sub_memories)
    place = (offered[-1], offered.count(offered[-1])) if len(offered) > 1 else None
    return Observed(operation, kernel, _undescribed(operation, kernel), place)


def _undescribed(operation: Operation, kernel: Kernel) -> frozenset[str]:
    if not isinstance(kernel, Primitive):
        return frozenset()
    api = kernel.api
    return frozenset(
        tensor.name
        for tensor in operation.tensors
        if is_described_by_library(tensor) and not tensor.encoding
        if api.layout(api.chosen_descriptor(kernel.handle, api.argument(tensor.name))) is None
    )


def may_have_workspace(operation: Operation) -> bool:
    """Whether the guide lets a forward pass leave a workspace for the backward one."""
    kind, given = operation.kind, operation.arguments
    if given.get("prop") == "forward_inference":
        return False
    if kind in signatures.POOLING:
        return bool(given["alg"] == "pooling_max")
    if kind in signatures.BATCH_NORMALIZATION:
        return any(flag.startswith("fuse") for flag in given["flags"])
    return kind in signatures.LRN or kind.startswith(_CELLS)


class _StandInKernel(Kernel):
    """Gives a reference the layouts that the problem states, and else plain ones."""

    impl = ""

    def __init__(self, operation: Operation, version: Version):
        self.version, self.tensors, self.layouts = version, dict(operation.by_name), {}
        for name, offset in operation.offsets:
            tensor = self.tensors[name]
            tag = "abx" if tensor.tag in SPECIAL_TAGS else tensor.tag
            self.tensors[name] = tensor._replace(tag=tag, offset=offset)
        for name, tensor in self.tensors.items():
            if tensor.strides or tensor.tag in SPECIAL_TAGS:
                self.layouts[name] = layout_of_strides(tensor.dims, tensor.dtype, tensor.strides)
            else:
                self.layouts[name] = layout_of_tag(tensor.dims, tensor.dtype, tensor.tag)

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        raise NotImplementedError
