"""A primitive on a `Recorder`."""

from contextlib import ExitStack

from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Role, Tensor
from benchpy.model.sparse import Sparse, is_index
from benchpy.native import rnn_attributes
from benchpy.native.primitive import Primitive, as_passed, is_described_by_library
from benchpy.native.recording import c_text
from benchpy.native.recording.api import RecordingApi
from benchpy.native.v3 import sparse
from benchpy.program.observation import Observed, may_have_workspace
from benchpy.program.tensors import Tensors


class RecordedPrimitive(Primitive):
    """Records a primitive's calls. Only the running program knows the layouts that it chooses."""

    api: RecordingApi

    def __init__(
        self, api: RecordingApi, owner: ExitStack, observed: Observed, hint: Primitive | None
    ):
        self._observed = observed
        super().__init__(api, owner, observed.operation, accepts=None, hint=hint)
        if observed.place:
            name, nth = observed.place
            arguments = api.library.text_of(self.handle), c_text.string(name.encode()), str(nth)
            api.library.write(f"advance_to({', '.join(arguments)});")

    def _describe(self, tensor: Tensor) -> None:
        dtype = self._observed.kernel.layouts[tensor.name].dtype
        self.tensors[tensor.name] = tensor._replace(dtype=dtype)

    def _add_private(self, name: str, role: Role) -> None:
        # Another version may need one where this one does not.
        is_there = name in self._observed.kernel.tensors
        if is_there or name == "scratchpad" or may_have_workspace(self._operation):
            self.tensors[name] = Tensor(name, (), "u8", role=role)

    def create(self) -> None:
        self.api.library.write(f"show_implementation({self.api.library.text_of(self.handle)});")
        super().create()

    def allocate(self, name: str, variable: str, tensors: Tensors) -> None:
        api, library, tensor = self.api, self.api.library, self.tensors[name]
        if not is_described_by_library(tensor) or name in self._observed.undescribed:
            self._allocate_ourselves(tensor, variable, tensors)
            return
        query = api.chosen_descriptor(self.handle, api.argument(name))
        self._descriptors[name] = query
        if tensor.fill_dtype and tensor.role is Role.IN:
            attributes = rnn_attributes.for_weights_reorder(library, self._owner, self._operation)
            if attributes:
                library.write(f"{variable}.quantization = {library.text_of(attributes)};")
        if not isinstance(tensor.encoding, Sparse):
            library.write(f"allocate_as(&{variable}, {library.text_of(query)});")
        elif tensor.encoding.kind == "packed":
            library.write(f"allocate_packed(&{variable}, {library.text_of(query)});")
        else:
            tensors.allocate(variable, sparse.layout(library, query, tensor))

    def _allocate_ourselves(self, tensor: Tensor, variable: str, tensors: Tensors) -> None:
        api, passed = self.api, as_passed(tensor)
        if not (tensor.within or is_index(tensor.name)):
            self._descriptors[tensor.name] = api.descriptor(self._owner, passed)
        if tensor.strides:
            own = api.descriptor(self._owner, passed._replace(view=None))
            api.library.write(f"allocate_as(&{variable}, {api.library.text_of(own)});")
        else:
            layout = layout_of_tag(tensor.dims, tensor.dtype, passed.tag)
            tensors.allocate(variable, layout.at(tensor.offset))
