"""Short labels for problems that are shown together."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from benchpy.model.comparison import Record
from benchpy.model.problem import without_name
from benchpy.model.wording import joined, printable


class Named(Struct, frozen=True, gc=False):
    """What a label is made of, where the whole record is too much to keep."""

    index: int
    problem: str
    name: str


def short_labels(rows: Sequence[Sequence[Record | Named]]) -> tuple[str, list[str]]:
    """The options that all problems share, and for each its other options, its shape and its name.

    A row has a problem's records. An option in which their variants differ is left to those.
    """
    options = [_shared([_words(record)[:-1] for record in row]) for row in rows]
    shared = _shared(options) if rows else []
    numbered = []
    for (first, *_), own in zip(rows, options, strict=True):
        words = [word for word in own if word not in shared]
        label = joined(*words, _words(first)[-1], printable(first.name), separator=" ")
        numbered.append((label, first.index))
    # Such problems differ at most in their settings, and only their numbers tell them apart.
    repeats = Counter(label for label, _ in set(numbered))
    labels = [f"{label} #{index}" if repeats[label] > 1 else label for label, index in numbered]
    return " ".join(shared), labels


def labels_of(records: Sequence[Record | Named]) -> list[str]:
    return short_labels([[record] for record in records])[1]


def _words(record: Record | Named) -> list[str]:
    return printable(without_name(record.problem)).split() or [""]


def _shared(lists: Sequence[Sequence[str]]) -> list[str]:
    common = set(lists[0]).intersection(*lists)
    return [word for word in lists[0] if word in common]
