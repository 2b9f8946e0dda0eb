"""A program's tensors: their declarations, their values, and what the outputs must hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod

import numpy as np
from xxhash import xxh3_64_intdigest

from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Computed
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Role, Tensor
from benchpy.model.tensor_names import is_private
from benchpy.native.recording import c_text
from benchpy.native.recording.recorder import Recorder
from benchpy.program.expectations import Expectation
from benchpy.ref.storage import Array
from benchpy.verify.values import Values

_ALWAYS_IN_THE_SOURCE, _LONGEST_IN_THE_SOURCE = 16, 2048  # elements


@dataclass
class Tensors:
    """Declares each tensor as a variable of the harness's type `tensor`."""

    recorder: Recorder
    values: Mapping[str, Values]
    expectations: Mapping[str, Expectation]
    _arrays: dict[str, Array] = field(default_factory=dict)
    _types: dict[str, None] = field(default_factory=dict)
    _declarations: list[str] = field(default_factory=list)
    _of_forward_pass: dict[str, str] = field(default_factory=dict)

    def declare(self, tensors: Mapping[str, Tensor], is_forward: bool = False) -> dict[str, str]:
        """Declares the tensors, those inside another's buffer last, and gives their variables."""
        variables: dict[str, str] = {}
        for name, tensor in sorted(tensors.items(), key=lambda pair: bool(_host(pair[1]))):
            variable = self.recorder.new_name(f"forward_{name}" if is_forward else name)
            role = "FORWARD" if is_forward else _role(tensor, tensors)
            fields = {"name": c_text.string(name.encode()), "role": role}
            if not is_private(name):
                fields |= self._form(tensor)
            if tensor.role is not Role.OUT:
                fields |= self._contents(tensor)
            if not is_forward and name in self.expectations:
                fields |= self._expected(name)
            if host := _host(tensor):
                fields["inside"] = f"&{variables[host]}"
            if tensor.within:
                fields["bytes_inside"] = str(tensor.within[1])
            values = c_text.braced(f".{key} = {value}" for key, value in fields.items())
            self._declarations.append(c_text.wrapped(f"tensor {variable} = {values};"))
            variables[name] = variable
        if is_forward:
            self._of_forward_pass = variables
        return variables

    def _form(self, tensor: Tensor) -> dict[str, str]:
        fields = {"type": self._type(tensor.dtype)}
        if tensor.fill_dtype:
            fields["type_of_values"] = self._type(tensor.fill_dtype)
        return fields | {"rank": str(len(tensor.dims)), "dims": c_text.braced(tensor.dims)}

    def _type(self, dtype: str) -> str:
        self._types[dtype] = None
        return f"&{dtype}"

    def _contents(self, tensor: Tensor) -> dict[str, str]:
        name = tensor.name
        if is_private(name) or tensor.fill is Computed.BY_FORWARD_PASS:
            return {"copy_of": f"&{self._of_forward_pass[name]}"}
        if not prod(tensor.dims):
            return {}
        values = self.values[name][()]
        if tensor.dtype == "s64":  # a double would not hold a seed
            return {"integers": f"(const int64_t[]){c_text.braced(map(int, values.flat))}"}
        return {"values": self.array(f"{name}_values", values)}

    def _expected(self, name: str) -> dict[str, str]:
        expectation = self.expectations[name]
        fields = {"expected": self.array(f"{name}_expected", expectation.nearest)}
        if not expectation.is_exact:
            fields["low"] = self.array(f"{name}_low", expectation.low)
            fields["high"] = self.array(f"{name}_high", expectation.high)
        return fields

    def array(self, name: str, values: Array) -> str:
        """Gives the variable that holds the values. Both passes share one of the same name."""
        variable = c_text.identifier(name)
        self._arrays[variable] = np.ascontiguousarray(values, float).reshape(-1)
        return variable

    def allocate(self, variable: str, layout: Layout) -> None:
        """Gives a tensor its buffer, in a layout that does not depend on the library."""
        if layout.strides and layout == layout_of_tag(layout.dims, layout.dtype, "abx"):
            self.recorder.write(f"allocate_plain(&{variable});")
            return
        fields = {
            "padded": layout.padded_dims and c_text.braced(layout.padded_dims),
            "strides": layout.strides and c_text.braced(layout.strides),
            "blocks": len(layout.blocks),
            "block_axes": layout.blocks and c_text.braced(axis for axis, _ in layout.blocks),
            "block_sizes": layout.blocks and c_text.braced(size for _, size in layout.blocks),
            "offset": layout.offset,
            "size": self.recorder.text_of(layout.size),
        }
        values = c_text.braced(f".{key} = {value}" for key, value in fields.items() if value)
        self.recorder.write(f"allocate(&{variable}, (layout){values});")

    def addresses(self, variables: Mapping[str, str]) -> dict[str, int]:
        return {name: self.recorder.symbol(f"{each}.buffer") for name, each in variables.items()}

    def written(self, room: int) -> "WrittenTensors":
        """The declarations and data. The smallest arrays become literals, as `room` allows."""
        literals = {}
        for name, values in sorted(self._arrays.items(), key=lambda pair: pair[1].size):
            if values.size <= _LONGEST_IN_THE_SOURCE:
                text = c_text.braced(map(c_text.real, values.tolist()))
                if (room := room - len(text)) >= 0 or values.size <= _ALWAYS_IN_THE_SOURCE:
                    literals[name] = text
        lines, reads, first = [*map(type_declaration, self._types), ""], [], 0
        for name, values in self._arrays.items():
            if name in literals:
                lines.append(c_text.wrapped(f"const double {name}[] = {literals[name]};"))
                continue
            lines.append(f"double {name}[{values.size}];")
            reads.append(f"read_data(data_file, {name}, {values.size}, {first});")
            first += values.size
        data = b"".join(x.tobytes() for name, x in self._arrays.items() if name not in literals)
        return WrittenTensors([*lines, "", *self._declarations], reads, data)


@dataclass(frozen=True)
class WrittenTensors:
    declarations: list[str]
    reads: list[str]  # the statements that fill arrays from the data file
    data: bytes

    @property
    def mark(self) -> int:
        """What the data file starts with, so that a program takes no other's."""
        return xxh3_64_intdigest(self.data)


def _host(tensor: Tensor) -> str:
    """The tensor in whose buffer this one lies, if there is one."""
    return tensor.within[0] if tensor.within else tensor.shares


def _role(tensor: Tensor, all_tensors: Mapping[str, Tensor]) -> str:
    if tensor.role is Role.IN_OUT:
        return "IN_OUT"
    if tensor.role is Role.OUT:
        return "SCRATCH" if is_private(tensor.name) else "OUTPUT"
    is_shared = any(other.shares == tensor.name for other in all_tensors.values())
    return "OVERWRITTEN" if is_shared or is_private(tensor.name) else "INPUT"


def type_declaration(dtype: str) -> str:
    info = DTYPES[dtype]
    sign_bits = 1 if info.lowest < 0 else 0
    exponent_bits = 0 if info.is_integer else info.bits - sign_bits - (info.digits - 1)
    fields = f"dnnl_{dtype}", info.bits, exponent_bits, sign_bits, repr(float(info.highest))
    return f"const type {dtype} = {c_text.braced(fields)};"
