"""Reads oneDNN's functions from the symbol table of a library that does not export them."""

import mmap
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import xxhash

from benchpy.model.errors import InputError
from benchpy.model.files import cache_root, file_stamp

# The C API, the library's C++ names, and a threading runtime that was linked in with it.
_WANTED = re.compile(rb"(_ZN?K?\d+)?dnnl|omp_|_ZN3tbb")
# Every build names the class of its engines, for C++'s run-time type information.
_MARK = b"11dnnl_engine"


class _Table(msgspec.Struct):
    stamp: tuple[int, ...] | None  # of the library's file
    wanted: bytes  # a later release may want more names
    offsets: dict[str, int]


def local_symbols(path: str) -> dict[str, int]:
    """The offset of each function from where the file is loaded. Raises `InputError` if none."""
    stored = cache_root() / "symbols" / xxhash.xxh3_128_hexdigest(os.fsencode(path))
    stamp = file_stamp(path)
    with suppress(OSError, msgspec.DecodeError):
        table = msgspec.msgpack.decode(stored.read_bytes(), type=_Table)
        if (table.stamp, table.wanted) == (stamp, _WANTED.pattern):
            return table.offsets
    with open(path, "rb") as file:
        offsets = _read_table(file)
        if "dnnl_version" not in offsets:
            raise InputError(f"{path} {_what_it_is(file)}")
    with suppress(OSError):  # without the cache each worker only starts later
        _store(stored, _Table(stamp, _WANTED.pattern, offsets))
    return offsets


def _read_table(file: BinaryIO) -> dict[str, int]:
    from elftools.common.exceptions import ELFError  # slow to import
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        section = ELFFile(file).get_section_by_name(".symtab")
    except ELFError:  # the format of another system
        return {}
    if not isinstance(section, SymbolTableSection):
        return {}
    # Parsing all of a framework's million symbols would take a minute. Each starts with the
    # place of its name, which is enough to pick ours.
    names = section.stringtable.data()
    places = memoryview(section.data()).cast("I")[:: section["sh_entsize"] // 4]
    wanted = (number for number, place in enumerate(places) if _WANTED.match(names, place))
    return {
        symbol.name: symbol["st_value"]
        for symbol in map(section.get_symbol, wanted)
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF"
    }


def _what_it_is(file: BinaryIO) -> str:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        if contents.find(_MARK) < 0:
            return "is no oneDNN library: it has no dnnl_version"
    return (
        "holds oneDNN but is stripped: it neither exports the functions nor lists them in a "
        "symbol table, so nothing can call them; use a build that is not stripped"
    )


def _store(path: Path, table: _Table) -> None:
    """Writes the table under another name first, since several workers may do so at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(msgspec.msgpack.encode(table))
    partial.replace(path)
