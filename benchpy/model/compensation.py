"""The sums that int8 kernels expect behind their weights."""

from typing import NamedTuple


class Compensation(NamedTuple):
    """The `encoding` of a reorder's destination. A mask names the axes that are not summed."""

    s8s8_comp: int | None = None  # for a signed source, which kernels shift by 128
    zp_comp: int | None = None  # for a source with a zero point

    @property
    def masks(self) -> dict[str, int]:
        """The masks that are set, by name, in the order in which their sums lie in memory."""
        return {name: mask for name, mask in self._asdict().items() if mask is not None}
