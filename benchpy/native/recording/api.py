"""The API of oneDNN 3 on a `Recorder`. What depends on the library's answers is left to C."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import count, takewhile

from benchpy.model.compensation import Compensation
from benchpy.model.errors import ProblemEnded
from benchpy.model.layout import Layout
from benchpy.model.operation import Tensor
from benchpy.model.sparse import Sparse
from benchpy.native.constants import Constant
from benchpy.native.library import Library, Prototype, int64s
from benchpy.native.recording.recorder import Recorder
from benchpy.native.v2.descriptor2 import Extra
from benchpy.native.v3 import compensation
from benchpy.native.v3.api3 import Api3

_MD = "const_dnnl_memory_desc_t"
_FIRST_TAG = 2  # after undef and any; the list ends with format_tag_last


class RecordingApi(Api3):
    library: Recorder

    def __init__(self, real: Library):
        self._real = real
        super().__init__(Recorder(real))
        self.library.lines.clear()  # the harness has an engine and a stream of the same names

    def argument(self, name: str) -> int:
        number = super().argument(name)
        assert isinstance(number, Constant)
        self.library.argument_names[number] = number.c_name
        return number

    def descriptor(self, owner: ExitStack, tensor: Tensor) -> int:
        with self.library.naming_after(tensor.name):
            return self._descriptor(owner, tensor)

    def layout(self, descriptor: int) -> Layout | None:
        return None

    def impl(self, primitive_descriptor: int) -> str:
        return ""

    def chosen_descriptor(self, primitive_descriptor: int, argument: int) -> int:
        arguments = (
            self.library.text_of(primitive_descriptor),
            self.library.argument_names[argument],
        )
        return self.library.symbol(f"chosen({', '.join(arguments)})", _MD)

    def memory(
        self, owner: ExitStack, tensor: Tensor, descriptor: int, addresses: Mapping[str, int]
    ) -> int:
        library = self.library
        with library.naming_after(tensor.name):
            if not (isinstance(tensor.encoding, Sparse) and tensor.encoding.kind == "packed"):
                return super().memory(owner, tensor, descriptor, addresses)
            arguments = library.text_of(descriptor), library.text_of(addresses[tensor.name])
            call = f"packed_memory({', '.join(arguments)})"
            memory = library.variable("dnnl_memory_t", "memory", call)
        owner.callback(library.call, "memory_destroy", memory)
        return memory

    def _with_compensation(self, owner: ExitStack, plain: int, request: Compensation) -> int:
        extra, library = Extra(), self.library
        compensation.fill_in(extra, request)
        masks = f"{extra.flags}, {extra.compensation_mask}, {extra.asymm_compensation_mask}"
        call = f"with_compensation({library.text_of(plain)}, {masks})"
        descriptor = library.variable("dnnl_memory_desc_t", "md", call)
        owner.callback(library.call, "memory_desc_destroy", descriptor)
        return descriptor

    def _format_tag(self, letters: str, dims: tuple[int, ...], dtype: int) -> int | None:
        """A tag by its enumerator's name, which keeps a program to the public API, or else None.

        An enumerator gives an empty tensor other strides, and is refused for odd rows of 4-bit
        values.
        """
        if 0 in dims or not (number := self._tag_numbers.get(letters)):
            return None
        shape = len(dims), int64s(dims), dtype
        with ExitStack() as owner, suppress(ProblemEnded):
            creation = "memory_desc_create_with_tag", *shape, number
            self._real.create(owner, "memory_desc_destroy", *creation)
            return Constant(number, f"dnnl_{letters}")
        return None

    @cached_property
    def _tag_numbers(self) -> dict[str, int]:
        if not self._real.has("fmt_tag2str"):
            return {}
        self._real.declare({"fmt_tag2str": Prototype("i", "s")})
        names = (
            self._real.function("fmt_tag2str")(number).decode() for number in count(_FIRST_TAG)
        )
        return {name: n for n, name in enumerate(takewhile(str.isalnum, names), _FIRST_TAG)}
