"""What one line of a verbose log says, for any generation of oneDNN."""

import re
from typing import NamedTuple

from benchpy.parsers.log.header import header_facts
from benchpy.parsers.log.records import LoggedLine, LoggedPartition

# Before a blank or a quote, the word is part of a sentence or a command.
MARKER = re.compile(r"""(?:onednn|dnnl|mkldnn)_verbose,(?![ '"`])""")
# A decimal comma comes from the application's locale.
PREAMBLE = r"(?:v\d+,)?(?:(\d+[.,]\d+),)?"
TIME = re.compile(r"(\d{1,20}(?:[.,]\d+)?(?:e[-+]?\d\d?)?)(?![\w.]|,\S)")

_COMPONENTS = ("primitive", "graph", "common", "ukernel", "cpu", "gpu")
_CREATION = re.compile(r"create(_nested)?(:\w*cache\w*)?")
_DIAGNOSTIC = re.compile(r"error|warn|warning|debuginfo|acl|(create|create_nested|exec):[a-z]+")
_REORDER_DEBUGGING = re.compile(r"(cache|init|norm|smpl|split|tile|ker|prb) *: |ndims_ker_max")
_GPU = re.compile(r"(cpu2)?gpu(2cpu|2gpu)?(:\d+)?")
_BACKEND = re.compile(r"dnnl|\w+_backend")
_INNER_OP = re.compile(r"\w+\(.*")
_SIZES = re.compile(r"[a-z]{0,2}[\d*](?:[a-z\d_:.*+ -]*[\d*])?[ :]*")
_WINDOWED = ("convolution", "deconvolution", "pooling")


class Execution(NamedTuple):
    record: LoggedLine
    ms: float | None


class Creation(NamedTuple):
    record: LoggedLine
    ms: float | None
    is_nested: bool


class Partition(NamedTuple):
    """The execution of a graph's partition."""

    partition: LoggedPartition
    ms: float


class Compilation(NamedTuple):
    """That of a graph's partition. Its time is mostly that of the primitives that it creates."""


class Header(NamedTuple):
    facts: dict[str, str]


class Diagnostic(NamedTuple):
    declined: LoggedLine | None = None  # the problem that an implementation passed over


class Foreign(NamedTuple):
    """A call of something other than a CPU primitive."""

    reason: str  # it completes "left out 2 lines"


class Damaged(NamedTuple):
    """A line that is cut or mangled, with what its start still tells."""

    is_creation: bool = False
    foreign: Foreign | None = None
    untimed: LoggedLine | None = None  # it is whole if its last size is, which nothing shows


Message = Execution | Creation | Partition | Compilation | Header | Diagnostic | Foreign | Damaged


def read_message(text: str) -> Message:
    """Reads the text after a line's marker, version and timestamp."""
    fields = text.split(",")
    component = fields.pop(0) if fields[0] in _COMPONENTS and fields[1:] else "primitive"
    operation, *fields = fields
    creation = _CREATION.fullmatch(operation)
    if operation == "info":
        return Header(header_facts(text))
    if operation == "create:dispatch" and component == "primitive":
        return Diagnostic(_declined(fields[1:]))
    if _DIAGNOSTIC.fullmatch(operation) or _REORDER_DEBUGGING.match(operation):
        return Diagnostic()
    if component == "graph" and operation.startswith("compile"):
        return Compilation()
    if operation != "exec" and not creation:
        return Damaged(is_creation=operation.startswith("cr"))
    if fields and _GPU.fullmatch(fields[0]):
        return _foreign("for a GPU", fields)
    if component == "ukernel":
        return _foreign("of the ukernel API", fields)
    if component == "graph":
        return _graph_call(fields)
    record, rest = _record(fields)
    if not record:
        return Damaged(is_creation=bool(creation))
    if rest is None:
        # A part of a window's descriptor would be read as another problem.
        is_short = record.primitive.startswith(_WINDOWED) and "pw" not in record.problem
        return Damaged(is_creation=bool(creation), untimed=None if is_short else record)
    if creation:
        return Creation(record, _milliseconds(rest), is_nested=bool(creation[1]))
    return Execution(record, _milliseconds(rest))


def _record(fields: list[str]) -> tuple[LoggedLine | None, str | None]:
    """The record in the fields after the operation, and the text after the comma that ends it."""
    if fields and re.fullmatch(r"cpu(:\d+)?", fields[0]):
        fields = fields[1:]
    # Up to 1.0 there is no field for attributes, and the problem stands in the auxiliary's place.
    if len(fields) > 5 and _SIZES.fullmatch(fields[5]) and ":" not in "".join(fields[6:7]):
        fields = [*fields[:4], "", *fields[4:]]
    if len(fields) < 7 or not _SIZES.fullmatch(fields[6]):
        return None, None
    record = LoggedLine(*(text.strip() for text in fields[:7]))
    return record, ",".join(fields[7:]) if fields[7:] else None


def _declined(fields: list[str]) -> LoggedLine | None:
    """The problem in a message of dispatching. Many give only a reason."""
    record, reason = _record(fields) if fields[:1] == ["cpu"] else (None, None)
    return record if reason is not None else None


def _foreign(reason: str, fields: list[str]) -> Foreign | Damaged:
    ends_with_time = fields and TIME.match(fields[-1])
    return Foreign(reason) if ends_with_time else Damaged(foreign=Foreign(reason))


def _graph_call(fields: list[str]) -> Partition | Foreign | Damaged:
    if fields[1:] and _INNER_OP.match(fields[1]):
        return _foreign("of ops that a graph runs without a primitive", fields)
    backend = next((i for i, text in enumerate(fields) if _BACKEND.fullmatch(text)), 0)
    ms = _milliseconds(",".join(fields[backend + 1 :]))
    if backend < 6 or ms is None:  # the primitives in it have lines of their own
        return Damaged(foreign=Foreign("of graph partitions, cut or mangled"))
    kernel = "" if ":" in fields[backend - 1] else fields[backend - 1]  # older logs name none
    tensors = next((text for text in fields if text.startswith("in0_")), "")
    return Partition(LoggedPartition(fields[2], fields[3], tensors, kernel), ms)


def _milliseconds(text: str) -> float | None:
    time = TIME.match(text)
    return decimal(time[1]) if time else None


def decimal(text: str) -> float:
    return float(text.replace(",", "."))
