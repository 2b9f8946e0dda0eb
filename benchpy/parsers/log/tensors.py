"""The memory descriptors of a verbose line."""

import re
from typing import NamedTuple

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError
from benchpy.model.tags import letter_tag

_DESCRIPTOR = re.compile(
    rf"(?P<name>\w+?)[_:](?P<dtype>{'|'.join(DTYPES)}|undef):(?P<flags>[apo0]*):(?P<kind>\w+)"
    r":(?P<tag>grouped:\d+:\d+|[\w*]*)(?::(?P<strides>[\dx*]*)(?=:))?"
    r":(?P<extra>(?:f\d+(?:[:_][\w:.]*)?)?)"
)
_KIND = re.compile(r"blocked|any|undef|sparse|wino|opaque|[a-z]+_[a-z]+")  # such as `rnn_packed`
# Version 0.x: `fsrc:nChw8c`, and for reorders `in:f32_nchw`.
_NAMED = re.compile(r"[fd](\w+):()([\w-]+)|(in|out):([a-z]+\d+)_(\w+)")
_OLD_NAMES = {"in": "src", "out": "dst"}


class Mangled(InputError):
    """A line of a log is not as oneDNN writes them."""

    def __init__(self) -> None:
        super().__init__("cut or mangled")


class LoggedTensor(NamedTuple):
    name: str
    dtype: str  # empty where the log has none
    kind: str  # `blocked`, or a format without a tag, such as `wino` or `sparse`
    tag: str  # of a sparse tensor, its encoding
    strides: str = ""  # only where there are gaps
    extra: str = ""
    asked_any: bool | None = None  # logs tell from 3.2 on
    has_offset: bool = False  # logs do not tell how large it is

    @property
    def has_blocks(self) -> bool:
        return not self.tag.islower()

    def extra_number(self, key: str) -> int | None:
        """The number that follows `key` in the descriptor's last part.

        `s8m` and `zpm` are the masks of compensation sums, and `_mask` is a bias's.
        """
        found = re.search(rf"{key}(\d+)", self.extra)
        return int(found[1]) if found else None


def read_tensors(text: str) -> list[LoggedTensor]:
    """The tensors of a line, without those that are absent. Raises `InputError`."""
    if shuffle := re.fullmatch(r"dt:(\w+) fmt:(\w+)", text):
        return [_named("data", shuffle[1], shuffle[2])]
    tensors = [_tensor(word) for word in text.split()]
    return [tensor for tensor in tensors if "undef" not in (tensor.dtype, tensor.kind)]


def _tensor(word: str) -> LoggedTensor:
    if found := _DESCRIPTOR.fullmatch(word):
        name, dtype, flags, kind, tag, strides, extra = found.groups()
        if not _KIND.fullmatch(kind):
            raise Mangled
        asked_any = None if strides is None else "a" in flags
        # Compensation sums after the elements make a dense tensor print its strides.
        gaps = strides if strides and extra.startswith("f0") else ""
        return LoggedTensor(
            name,
            dtype,
            kind,
            tag.partition(":")[0],  # less the axis and the count of groups
            strides=gaps,
            extra=extra,
            asked_any=asked_any,
            has_offset="0" in flags,
        )
    if found := _NAMED.fullmatch(word):
        return _named(*(part for part in found.groups() if part is not None))
    raise Mangled


def _named(name: str, dtype: str, layout: str) -> LoggedTensor:
    name = _OLD_NAMES.get(name, name)
    try:
        tag = letter_tag(layout)
    except InputError:
        return LoggedTensor(name, dtype, "unnamed" if layout == "blocked" else layout, "")
    return LoggedTensor(name, dtype, "undef" if tag == "undef" else "blocked", tag)
