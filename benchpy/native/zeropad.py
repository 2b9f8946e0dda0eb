"""The library's zeroing of padding, as a `Kernel`."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

from benchpy.model.errors import FaultFound
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Operation
from benchpy.native.api import Api
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.library import Prototype

_FUNCTION = "impl_zero_pad"


class ZeroPadKernel(Kernel):
    """Zeroes a tensor's padding. The tensor includes it, and the library gets the inner `dims`."""

    impl = "zero_pad"

    def __init__(self, api: Api, owner: ExitStack, operation: Operation):
        api.library.declare({_FUNCTION: Prototype("pp", since="2.1", is_in_header=False)})
        api.library.function(_FUNCTION)  # raises where the library lacks it
        self._api = api
        (padded,) = operation.tensors
        ours = layout_of_tag(padded.dims, padded.dtype, padded.tag).at(padded.offset)
        self.tensors, self.layouts = {padded.name: padded}, {padded.name: ours}
        self._tensor = padded._replace(dims=operation.arguments["dims"])
        self._descriptor = api.descriptor(owner, self._tensor)
        if (theirs := api.layout(self._descriptor)) and theirs.size != ours.size:
            detail = f"{theirs.size} bytes in {padded.tag}, not {ours.size}"
            raise FaultFound(Fault(FaultKind.WRONG_DESCRIPTOR, padded.name, detail=detail))

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        memory = self._api.memory(owner, self._tensor, self._descriptor, addresses)
        library, stream = self._api.library, self._api.stream
        return Execution(
            call=library.bound(_FUNCTION, memory, stream),
            check=partial(library.check, name=_FUNCTION),
            idle_call=library.bound(_FUNCTION, None, stream),
        )


def make(api: Api, owner: ExitStack, operation: Operation) -> Kernel:
    return ZeroPadKernel(api, owner, operation)
