"""The library's `create:dispatch` and `create:check` messages: why it passed over a kernel."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from benchpy.model.choices import Refusal

_MESSAGE = re.compile(r"(?:onednn|dnnl)_verbose,.*?create:(?:dispatch|check),(\w+),(.*)")
_PLACE = re.compile(r"(.*),([^,]+:\d+)")
# Engine, primitive, implementation, prop kind, tensors, attributes, auxiliary, shape; the reason.
_WITH_PROBLEM = re.compile(r"cpu,\w+,([^,]*),(?:[^,]*,){5}(.*)")


def parse_refusals(lines: Iterable[str]) -> list[Refusal]:
    """The refusals among the library's messages, in its order and each once."""
    refusals = []
    for message in filter(None, map(_MESSAGE.match, lines)):
        primitive, reason = message.groups()
        if primitive == "pattern_matcher":  # a line for each op that each fusion does not start at
            continue
        place = ""
        if placed := _PLACE.fullmatch(reason):
            reason, place = placed.groups()
        kernel = PurePosixPath(place).stem
        if named := _WITH_PROBLEM.fullmatch(reason):
            kernel, reason = named[1].removesuffix(":undef") or kernel, named[2]
        refusals.append(Refusal(primitive, kernel, reason, place))
    return list(dict.fromkeys(refusals))
