"""One logged call, with the questions that every primitive's translation asks of it."""

from typing import TYPE_CHECKING

from benchpy.model.errors import InputError
from benchpy.parsers.log.tensors import LoggedTensor, Mangled, read_tensors

if TYPE_CHECKING:  # every driver imports this module, and few runs read a log
    from benchpy.parsers.log.records import LoggedLine

DATA_NAMES = ("src", "data", "diff_src", "diff")
_DIRECTIONS = {
    "forward_training": "FWD_D",
    "forward_inference": "FWD_I",
    "forward_scoring": "FWD_I",
    "backward_data": "BWD_D",
    "backward_weights": "BWD_W",
    "backward": "BWD_DW",
}


class LoggedCall:
    """One execution in a verbose log. `assumed` collects what the log leaves open."""

    def __init__(self, record: "LoggedLine"):
        self.record = record
        self.descriptor = record.problem
        self.tensors = read_tensors(record.tensors)
        self.auxiliary = dict(word.partition(":")[::2] for word in record.auxiliary.split())
        self.assumed: set[str] = set()
        self.substituted: set[str] = set()  # what runs in place of a feature that oneDNN lacks
        if any(not tensor.dtype for tensor in self.tensors):
            self.assumed.add("data types are f32")
            self.tensors = [t._replace(dtype=t.dtype or "f32") for t in self.tensors]
        if any(tensor.has_offset for tensor in self.tensors):
            self.assumed.add("a sub-memory starts at offset 0")

    def __getitem__(self, key: str) -> str:
        if key not in self.auxiliary:
            raise Mangled
        return self.auxiliary[key]

    @property
    def direction(self) -> str:
        if self.record.prop not in _DIRECTIONS:
            raise Mangled
        return _DIRECTIONS[self.record.prop]

    @property
    def is_forward(self) -> bool:
        return self.direction.startswith("FWD")

    def all(self, *names: str) -> list[LoggedTensor]:
        return [tensor for name in names for tensor in self.tensors if tensor.name == name]

    def find(self, *names: str) -> LoggedTensor | None:
        return next(iter(self.all(*names)), None)

    def one(self, *names: str) -> LoggedTensor:
        """The first tensor with one of the names, which differ among generations of oneDNN."""
        if not (tensor := self.find(*names)):
            raise Mangled
        return tensor

    @property
    def data(self) -> LoggedTensor:
        """The source, or in a backward pass without one, its gradient."""
        return self.one(*DATA_NAMES)

    @property
    def result(self) -> LoggedTensor | None:
        """The destination or its gradient, where the log tells it from the source."""
        return self.find("dst", "diff_dst")

    @property
    def data_tag(self) -> str:
        """The source's layout. A backward pass may ask for `any`, but its forward pass cannot."""
        return self.exact_tag(self.data)

    def tag_unless_strided(self, tensor: LoggedTensor, usual: str) -> str:
        """The tensor's tag, or the `usual` one where strides give its layout."""
        return usual if self.strides(tensor) else self.tag(tensor)

    def exact_tag(self, tensor: LoggedTensor) -> str:
        if tensor.kind != "blocked":
            raise InputError(f"with a tensor in the {tensor.kind} format")
        if tensor.strides:
            self.assumed.add("a tensor with gaps is dense")
        return tensor.tag

    def tag(self, tensor: LoggedTensor) -> str:
        return "any" if tensor.asked_any else self.exact_tag(tensor)

    def weights_tag(self, tensor: LoggedTensor) -> str:
        """The tag of weights, which is `any` if the library seems to have chosen it.

        Applications do not block weights by hand, and the blocking differs among versions.
        """
        private = tensor.kind != "blocked" or tensor.extra not in ("", "f0")
        if not tensor.asked_any and (private or (tensor.asked_any is None and tensor.has_blocks)):
            self.assumed.add("the library chose the layout of blocked weights")
            return "any"
        return self.tag(tensor)

    @staticmethod
    def strides(*tensors: LoggedTensor) -> str:
        """The value of --strides, if the application gave any that the option can repeat."""
        strides = ["" if t.asked_any or t.has_blocks else t.strides for t in tensors]
        return ":".join(strides) if any(strides) else ""


def types_of(*tensors: LoggedTensor) -> str:
    return ":".join(tensor.dtype for tensor in tensors)
