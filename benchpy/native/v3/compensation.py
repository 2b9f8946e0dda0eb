"""Asks for compensation sums, through the `extra` field of a memory descriptor."""

import ctypes
from contextlib import ExitStack

from benchpy.model.compensation import Compensation
from benchpy.model.errors import Unsupported
from benchpy.native.library import Library, Prototype
from benchpy.native.v2.descriptor2 import Extra

_PROTOTYPES = {
    "memory_desc_get_blob": Prototype("ppp", since="3.5"),
    "memory_desc_create_with_blob": Prototype("pp", since="3.5"),
}
_S8S8, _ASYMMETRIC_SRC = 1, 8
# oneDNN 3 hides the struct, but the field starts as it did in 2. Its place, by the struct's size:
EXTRA_OFFSETS = {664: 640, 768: 640, 784: 656}


def fill_in(extra: Extra, request: Compensation) -> None:
    if request.s8s8_comp is not None:
        extra.flags |= _S8S8
        extra.compensation_mask = request.s8s8_comp
    if request.zp_comp is not None:
        extra.flags |= _ASYMMETRIC_SRC
        extra.asymm_compensation_mask = request.zp_comp


def descriptor(library: Library, owner: ExitStack, plain: int, request: Compensation) -> int:
    """A copy of oneDNN 3's descriptor `plain`, with the request."""
    library.declare(_PROTOTYPES)
    size = ctypes.c_size_t()
    library.call("memory_desc_get_blob", None, ctypes.byref(size), plain)
    if size.value not in EXTRA_OFFSETS:
        raise Unsupported(f"benchpy cannot set compensation in a descriptor of {size.value} bytes")
    blob = ctypes.create_string_buffer(size.value + ctypes.sizeof(Extra))
    library.call("memory_desc_get_blob", blob, ctypes.byref(size), plain)
    fill_in(Extra.from_buffer(blob, EXTRA_OFFSETS[size.value]), request)
    return library.create(owner, "memory_desc_destroy", "memory_desc_create_with_blob", blob)
