"""A loaded shared object, and the functions in it, exported or not."""

import ctypes
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from benchpy.model.errors import InputError
from benchpy.native.local_symbols import local_symbols

_RTLD_DI_LINKMAP = 2
_Function = ctypes.CFUNCTYPE(ctypes.c_int)


class SharedObject:
    def __init__(self, path: str):
        """Loads a file. Raises `InputError` unless it holds oneDNN, or depends on one that does."""
        try:
            self._handle = _load(Path(path))
        except OSError as error:
            raise InputError(
                f"cannot load {path}: {error}".replace(f"{path}: " * 2, f"{path}: ")
            ) from None
        self._local: dict[str, int] = {}
        if self.has("dnnl_version"):
            return
        if self.has("mkldnn_engine_create"):
            raise InputError(f"{path} is MKL-DNN 1.0 or older; benchpy needs oneDNN 1.5")
        self._local = local_symbols(path)

    def has(self, symbol: str) -> bool:
        return symbol in self._local or hasattr(self._handle, symbol)

    def function(self, symbol: str) -> Any:
        """A new ctypes function each time, whose types are the caller's to set."""
        if symbol in self._local:
            return _Function(self._base_address + self._local[symbol])
        return self._handle[symbol]

    def file_of(self, symbol: str) -> str:
        """The object that defines a symbol, which may be one that this one depends on."""
        info = (ctypes.c_char_p * 4)()  # Dl_info, of which only the first field is a path
        ctypes.CDLL(None).dladdr(self.function(symbol), info)
        return os.path.realpath(os.fsdecode(info[0] or b""))

    @cached_property
    def _base_address(self) -> int:
        link_map = ctypes.POINTER(ctypes.c_size_t)()  # its first field is that address
        handle = ctypes.c_void_p(self._handle._handle)
        ctypes.CDLL(None).dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map))
        return int(link_map[0])


def _load(path: Path) -> ctypes.CDLL:
    """Loads a library with what it needs. Raises `OSError`.

    Intel's wheels record no search path, so their dependencies are sought beside them.
    """
    if (driver := path.with_name("libintelocl.so")).exists():  # SYCL's CPU device
        os.environ.setdefault("OCL_ICD_FILENAMES", str(driver))
    return _load_with_neighbours(path, set())


def _load_with_neighbours(path: Path, tried: set[str]) -> ctypes.CDLL:
    while True:
        try:
            return ctypes.CDLL(str(path))
        except OSError as error:
            if re.search(r"undefined symbol: _?Py", str(error)) and (library := _load_lazily(path)):
                return library
            missing = re.match(r"([^/:]+): cannot open shared object file", str(error))
            if not missing or missing[1] in tried or not path.with_name(missing[1]).exists():
                raise
            tried.add(missing[1])
            _load_with_neighbours(path.with_name(missing[1]), tried)


def _load_lazily(path: Path) -> ctypes.CDLL | None:
    """Loads a library without resolving its symbols, or gives None.

    JAX's library names functions of the Python that it was built for. oneDNN calls none.
    """
    dlopen = ctypes.CDLL(None).dlopen  # ctypes itself always has every name resolved at once
    dlopen.restype = ctypes.c_void_p
    handle = dlopen(os.fsencode(path), os.RTLD_LAZY)
    return ctypes.CDLL(str(path), handle=handle) if handle else None
