"""The problems that an application asked for, and that no line shows it to have got.

Under ONEDNN_VERBOSE=dispatch or all, an implementation that passes over a problem logs it. Where
all of them do, these messages are the problem's only trace.
"""

import re
from collections.abc import Collection, Hashable

from benchpy.parsers.log.records import LoggedLine
from benchpy.parsers.log.tensors import Mangled, read_tensors

_LAST_RESORT = re.compile("ref|simple")
_UNNAMED_REFERENCE = ("deconvolution", "rnn")  # their last implementations do not log their names
# The primitives that an implementation of another one may ask for, to do its work.
_ASKED_FOR_BY = {
    "convolution": ("deconvolution",),
    "inner_product": ("convolution",),
    "matmul": ("inner_product", "rnn"),
    "reorder": ("concat", "sum"),
}


class DeclinedRequests:
    def __init__(self) -> None:
        self._first_lines: dict[LoggedLine, int] = {}
        # The newest requests, all of one primitive. The next line tells who made them.
        self.latest: dict[LoggedLine, int] = {}

    def add(self, record: LoggedLine, line: int) -> None:
        if self.latest and next(iter(self.latest)).primitive != record.primitive:
            self.close_latest(record.primitive)
        self.latest.setdefault(record, line)

    def close_latest(self, next_primitive: str) -> None:
        for record, line in self.latest.items():
            if next_primitive not in _ASKED_FOR_BY.get(record.primitive, ()):
                self._first_lines.setdefault(record, line)
        self.latest.clear()

    def never_granted(self, granted: Collection[LoggedLine]) -> dict[LoggedLine, int]:
        """Each request with its first line, but for those that were created or executed.

        An application also asks for problems only to learn their layouts. So in a log that shows
        what ran, a request counts only if even a reference implementation passed over it.
        """
        self.close_latest("")
        if not self._first_lines:
            return {}
        first: dict[Hashable, tuple[LoggedLine, int]] = {}
        refused = set()
        for record, line in self._first_lines.items():
            request = _request(record)
            first.setdefault(request, (record._replace(impl=""), line))
            if (
                not granted
                or _LAST_RESORT.search(record.impl)
                or record.primitive in _UNNAMED_REFERENCE
            ):
                refused.add(request)
        refused -= set(map(_request, granted))
        return dict(found for request, found in first.items() if request in refused)


def _request(record: LoggedLine) -> Hashable:
    """A record less what an implementation fills in: open layouts, a workspace, an algorithm."""
    try:
        tensors = read_tensors(record.tensors)
    except Mangled:
        return record
    asked = [(t.name, t.dtype, "any" if t.asked_any else t.tag) for t in tensors if t.name != "ws"]
    auxiliary = "" if record.primitive.endswith("convolution") else record.auxiliary
    return record.primitive, record.prop, tuple(asked), record.attributes, auxiliary, record.problem
