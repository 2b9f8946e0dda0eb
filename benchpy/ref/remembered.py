"""Keeps recent products, since a sweep over layouts or post-ops asks for the same ones again."""

from collections.abc import Callable

from benchpy.ref.storage import Array

_MOST_BYTES = 32 << 20
_LARGEST = 1 << 18  # bytes of one product or operand


class RememberedProducts:
    """Knows operands by their identity, so it takes only those that cannot change."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, int, int], tuple[Array, Array, Array]] = {}
        self._bytes = 0

    def of(self, formula: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
        """`formula` of the two. The result may be read-only."""
        if a.flags.writeable or b.flags.writeable:
            return formula(a, b)
        key = formula, id(a), id(b)
        if known := self._known.get(key):
            return known[0]
        result = formula(a, b)
        if max(result.nbytes, a.nbytes, b.nbytes) <= _LARGEST:
            if self._bytes > _MOST_BYTES:
                self._known, self._bytes = {}, 0
            result.flags.writeable = False
            self._known[key] = result, a, b  # while the operands live, their ids are theirs
            self._bytes += result.nbytes + a.nbytes + b.nbytes + 512
        return result
