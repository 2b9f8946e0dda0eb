"""Format tags: from named and rank-free spellings to letters."""

import re
import string
from functools import lru_cache

from benchpy.model.errors import InputError
from benchpy.model.shapes import MAX_RANK

SPECIAL_TAGS = ("any", "undef")
_LETTERS = string.ascii_lowercase[:MAX_RANK]
# The named families: their axes in logical order, and the axes that every member has.
_FAMILIES = (
    ("goidhw", "goi"),
    ("oidhw", "oi"),
    ("ncdhw", "nc"),
    ("tnc", "tn"),
    ("ldnc", "ldnc"),
    ("ldigo", "ldo"),
)


@lru_cache(maxsize=4096)
def letter_tag(tag: str, rank: int | None = None) -> str:
    """`tag` in letters (`nChw8c` is `aBcd8b`). With no rank, `x` stands for one axis."""
    if tag in SPECIAL_TAGS:
        return tag
    letters = _expand_x(tag, rank) if "x" in tag else _rename_axes(tag)
    outer, _ = split_tag(letters, tag)
    if rank is not None and len(outer) != rank:
        raise InputError(f"tag {tag} has {len(outer)} dimensions, but the tensor has {rank}")
    return letters


def split_tag(letters: str, written: str = "") -> tuple[list[int], list[tuple[int, int]]]:
    """The outer axes, slowest first, and the inner blocks as (axis, size)."""
    match = re.fullmatch(r"([a-lA-L]+)((?:[1-9]\d{0,5}[a-l])*)", letters)
    if match:
        blocks = [(letter, int(size)) for size, letter in re.findall(r"(\d+)(\D)", match[2])]
        outer = match[1].lower()
        capitals = {letter.lower() for letter in match[1] if letter.isupper()}
        if sorted(outer) == list(_LETTERS[: len(outer)]) and capitals == dict(blocks).keys():
            axis = _LETTERS.index
            return [axis(a) for a in outer], [(axis(a), size) for a, size in blocks]
    raise InputError(
        f"{written or letters} is no format tag; tags look like any, abx, axb, nhwc or aBcd16b, "
        "where a capital marks a blocked dimension"
    )


def _expand_x(tag: str, rank: int | None) -> str:
    if tag == "x":
        return "a"
    first = max([1, *(_LETTERS.find(letter) for letter in tag.lower())]) + 1
    rank = first + 1 if rank is None else rank
    expanded = tag.replace("x", _LETTERS[first:rank], 1)
    absent = _LETTERS[rank:]
    return re.sub(rf"\d*[{absent}]", "", expanded, flags=re.I) if absent else expanded


def _rename_axes(tag: str) -> str:
    used = set(tag.lower()) - set(string.digits)
    for axes, required in _FAMILIES:
        if set(required) <= used <= set(axes):
            old = "".join(axis for axis in axes if axis in used)
            new = _LETTERS[: len(old)]
            return tag.translate(str.maketrans(old + old.upper(), new + new.upper()))
    return tag
