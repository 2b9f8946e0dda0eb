"""Spellings that oneDNN 2's benchdnn read in another way than today's does.

Nothing tells which is meant. They get today's meaning, and a warning that names the older one.
"""

import re
from collections.abc import Iterator

from benchpy.model.attributes import Eltwise, PostOp
from benchpy.parsers.attribute_options import ELTWISE
from benchpy.parsers.older import OLDER_ELTWISE, is_older_chain

HARDSWISH_OF_ZEROS = (
    "hardswish with alpha and beta 0 is 0 everywhere; "
    "oneDNN 2's hardswish is now alpha 0.16666667 and beta 0.5"
)
_IGNORED_SCALE = (
    "an eltwise post-op's third number is ignored, as in benchdnn 3; "
    "oneDNN 2's scale is now a further post-op, linear:SCALE"
)
_WITH_THREE_NUMBERS = re.compile(r"(?:^|[,+])\"?(\w+):[^:,+]+:[^:,+]+:([-.\de]+)(?=$|[,+\"])")


def warnings_for_post_ops(text: str, chains: tuple[tuple[PostOp, ...], ...]) -> Iterator[str]:
    """Warns of post-ops that oneDNN 2's benchdnn read in another way.

    `text` is the option's value as written, and `chains` is what it was read as.
    """
    if any(Eltwise("hardswish") in chain for chain in chains):
        yield HARDSWISH_OF_ZEROS
    todays = ",".join(chain for chain in text.lower().split(",") if not is_older_chain(chain))
    for name, scale in _WITH_THREE_NUMBERS.findall(todays):
        if (name in ELTWISE or name in OLDER_ELTWISE) and float(scale) != 1:
            yield _IGNORED_SCALE
