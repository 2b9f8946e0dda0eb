"""Compiles a partition, and learns the name of its kernel."""

import ctypes
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from benchpy.model.errors import Refused, Unsupported
from benchpy.model.outcome import Partition
from benchpy.model.status import SkipCause
from benchpy.native.api import Api
from benchpy.native.graph.building import LogicalTensor, NativePartition, unsupported
from benchpy.native.library import Library, Prototype
from benchpy.native.system import captured_output

_KERNEL = re.compile(r",graph,compile:.*,(\w+),\w+_backend,")
_PRIMITIVE = re.compile(r",create:\w+,cpu,(\w+),([^,]+),")
_ONLY_AT_LEVEL_2 = re.compile(r",(compile|create)(_nested)?:\w*cache|,debuginfo,")


def compiled(
    api: Api,
    owner: ExitStack,
    partition: NativePartition,
    inputs: Sequence[LogicalTensor],
    outputs: Sequence[LogicalTensor],
) -> tuple[int, Partition]:
    """The compiled partition, and what a result says of it."""
    library = api.library
    handle = library.create(
        owner,
        "graph_compiled_partition_destroy",
        "graph_compiled_partition_create",
        partition.handle,
    )
    ports = *_counted(inputs), *_counted(outputs)
    try:
        with _creations_logged(library) as lines:
            library.call("graph_partition_compile", partition.handle, handle, *ports, api.engine)
    except (Unsupported, Refused) as refusal:
        refused = unsupported(api, f"cannot compile {_named(partition)}: {refusal}")
        # The newest library has accepted these ops, so any answer but `unimplemented` is its fault.
        if isinstance(refusal, Refused) and refused.skip_cause is SkipCause.NO_KERNEL:
            raise
        raise refused from None
    kernels = [found[1] for line in lines if (found := _KERNEL.search(line))]
    parts = [f"{found[1]}:{found[2]}" for line in lines if (found := _PRIMITIVE.search(line))]
    ops = tuple(f"{op.id}:{op.kind}" for op in partition.ops)
    return handle, Partition(
        ops, kernels[0] if kernels else "partition", tuple(dict.fromkeys(parts))
    )


def _named(partition: NativePartition) -> str:
    first, *others = partition.ops
    return f"{first} and the {len(others)} fused with it" if others else str(first)


def _counted(tensors: Sequence[LogicalTensor]) -> tuple[int, Any]:
    return len(tensors), (ctypes.c_void_p * len(tensors))(*map(ctypes.addressof, tensors))


@contextmanager
def _creations_logged(library: Library) -> Iterator[list[str]]:
    """Collects the verbose lines of a compilation, since only those name the kernels.

    Only a numeric level can be set again afterwards. Other settings of the user's stay in force.
    """
    level = os.environ.get("DNNL_VERBOSE", "").lower().replace("none", "0") or "0"
    is_switched = level in ("0", "1")
    library.declare({"set_verbose": Prototype("i")})
    lines: list[str] = []
    try:
        with captured_output(lines), ExitStack() as stack:
            if is_switched:
                library.call("set_verbose", 2)
                stack.callback(library.call, "set_verbose", int(level))
            yield lines
    finally:
        if level != "0":  # pass on the lines that the user asked for
            for line in lines:
                if not (is_switched and _ONLY_AT_LEVEL_2.search(line)):
                    os.write(1, f"{line}\n".encode())
