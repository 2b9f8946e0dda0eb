"""What a driver asks of the library, in terms that no API generation owns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple, NewType

from benchpy.model.attributes import NO_ATTRIBUTES, Attributes
from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Fill
from benchpy.model.shapes import Dims

# Only `native/signatures.py` makes these, so that mypy finds a misspelt one.
OperationKind = NewType("OperationKind", str)


class Role(Enum):
    IN = "in"
    OUT = "out"
    IN_OUT = "in-out"


class Passing(Enum):
    """How a tensor reaches the library."""

    DESCRIBED = "described"  # described at creation, so the library may choose its layout
    FLAT = "flat"  # only at execution, as a vector: scales and zero points
    PLAIN = "plain"  # only at execution, in the layout of its tag
    HOST_SCALAR = "host scalar"


class View(NamedTuple):
    """How the library sees a tensor: reshaped to `dims`, or with axis i as `permutation[i]`."""

    dims: Dims
    permutation: tuple[int, ...] = ()


class Tensor(NamedTuple):
    """One argument of an operation. `model/tensor_names.py` lists the names."""

    name: str
    dims: Dims
    dtype: str
    tag: str = "any"
    fill: Fill | None = None
    role: Role = Role.IN
    strides: Dims = ()  # in place of the tag
    passing: Passing = Passing.DESCRIBED
    is_data: bool = True  # false where other values would change the problem, as with scales
    shares: str = ""  # in-place: the input whose buffer this output overwrites
    # The type of an in-out tensor's old contents, or from which the library converts an input.
    fill_dtype: str = ""
    within: tuple[str, int] | None = None  # the output whose buffer holds this one, and the offset
    runtime_mask: int = 0  # the dimensions that the library learns only at execution
    encoding: Any = None  # a sparse encoding or compensation request, for `native/`
    offset: int = 0  # of a sub-memory, in elements
    view: View | None = None
    is_weights: bool = False  # for --cold-cache=wei, where its name does not tell

    @property
    def seen_dims(self) -> Dims:
        """The dimensions as the library sees them."""
        return self.view.dims if self.view else self.dims

    @property
    def nbytes(self) -> int:
        return -(-prod(self.dims) * DTYPES[self.dtype].bits // 8)


@dataclass(frozen=True)
class Operation:
    """One primitive. `native/signatures.py` lists the kinds and the arguments of each.

    Tensors serve as the arguments of the same name; an absent one is passed as null.
    """

    kind: OperationKind
    arguments: Mapping[str, Any]
    tensors: tuple[Tensor, ...]
    attributes: Attributes = NO_ATTRIBUTES
    # A version and a feature of it, where older libraries would answer invalid_arguments.
    needs: tuple[str, str] | None = None
    # Tensors that become sub-memories, once it is known which layouts the library would choose.
    offsets: tuple[tuple[str, int], ...] = ()

    @cached_property
    def by_name(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.tensors}

    def with_tensors(self, changed: Mapping[str, Tensor]) -> "Operation":
        """A copy with these in place of the tensors of the same names, also in the arguments."""

        def current(value: Any) -> Any:
            if isinstance(value, list):
                return [current(item) for item in value]
            return changed.get(value.name, value) if isinstance(value, Tensor) else value

        # An argument `dst` is the result before a fused convolution, and no tensor's buffer.
        arguments = {k: v if k == "dst" else current(v) for k, v in self.arguments.items()}
        return replace(self, arguments=arguments, tensors=tuple(map(current, self.tensors)))

    def with_user_scratchpad(self) -> "Operation":
        return replace(self, attributes=_with_user_scratchpad(self.attributes))


@lru_cache(maxsize=256)
def _with_user_scratchpad(attributes: Attributes) -> Attributes:
    return replace(attributes, scratchpad="user")
