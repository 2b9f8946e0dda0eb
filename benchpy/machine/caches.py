"""The size of the machine's caches, and the tensors that --cold-cache=wei keeps out of them."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from benchpy.model.operation import Tensor

_USUAL_CACHE = 128 << 20  # where the system does not tell


@cache
def cache_bytes() -> int:
    """The sum of the machine's caches."""
    sizes = {}
    for folder in Path("/sys/devices/system/cpu").glob("cpu*/cache/index*"):
        with suppress(OSError, ValueError):
            sharers = (folder / "shared_cpu_list").read_text()
            sizes[folder.name, sharers] = int((folder / "size").read_text().strip("K\n")) << 10
    return sum(sizes.values()) or _USUAL_CACHE


def is_weights(tensor: Tensor) -> bool:
    return tensor.is_weights or tensor.name.removeprefix("dw.").startswith("wei")
