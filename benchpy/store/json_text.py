"""The text that `json.dumps` gives, in a fifth of the time."""

import json
import re
from typing import Any

import msgspec

_EXPONENT = re.compile(rb"e(?<=\de)[-+\d]")


def json_text(fields: dict[str, Any]) -> str:
    """Result files have always had Python's spelling, which is mostly msgspec's too.

    They differ in characters beyond printable ASCII, in very small and very large numbers, and
    in NaN and infinity, which msgspec writes as null.
    """
    try:
        text = msgspec.json.encode(fields)
    except UnicodeEncodeError:
        return json.dumps(fields)
    has_odd_characters = not text.isascii() or b"\x7f" in text
    has_odd_numbers = b"0.0000" in text or _EXPONENT.search(text) or _has_nan(text, fields)
    if has_odd_characters or has_odd_numbers:
        return json.dumps(fields)
    return msgspec.json.format(text, indent=0).decode()


def _has_nan(text: bytes, fields: dict[str, Any]) -> bool:
    """Whether the text may have a null that stands for no None."""
    nulls = text.count(b"null")
    return nulls > 0 and nulls != list(fields.values()).count(None)
