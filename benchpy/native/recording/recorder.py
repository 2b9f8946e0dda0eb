"""A library that turns each call into a C statement."""

import ctypes
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from benchpy.model.dtypes import DTYPES
from benchpy.native.constants import Constant
from benchpy.native.enums import ENUMS
from benchpy.native.graph import enums as graph_enums
from benchpy.native.graph.building import LogicalTensor
from benchpy.native.inner_loop import InnerLoop
from benchpy.native.library import SUCCESS, Library, symbol_of
from benchpy.native.primitive import ExecArg
from benchpy.native.recording import c_text
from benchpy.native.v3.api3 import RUNTIME_DIM

# What exists only once the program runs, such as a handle, is a multiple of this meanwhile.
# Code may add an offset to it, as to an address.
_SPACING, _FIRST_SYMBOL = 1 << 40, 1 << 50
_PARAMETERS = {"p": "const void *", "s": "const char *", "i": "int", "l": "int64_t"}
_PARAMETERS |= {"z": "size_t", "f": "float", "c": "char", "b": "int8_t"}
_ELEMENTS: dict[Any, str] = {ctypes.c_float: "float", ctypes.c_int: "int"}
_ELEMENTS |= {ctypes.c_int64: "int64_t", ctypes.c_uint8: "uint8_t"}
_SHORT_NAMES = {"memory_desc": "md", "primitive_desc": "pd", "primitive_attr": "attr"}
_SHORT_NAMES |= {"graph_graph": "graph", "graph_op": "op"}
_DTYPES = {ENUMS[name]: f"dnnl_{name}" for name in (*DTYPES, "boolean", "data_type_undef")}


class Recorder(Library):
    """Stands in for the real library. It has the same version, and lacks no function."""

    def __init__(self, real: Library):
        self.version, self.version_text = real.version, real.version_text
        self.feature_level, self.prototypes = real.feature_level, dict(real.prototypes)
        self.runtime = "sequential"  # the program sets its threads itself
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}  # of the functions that no header has
        self.argument_names: dict[int, str] = {}  # a table of arguments holds only their numbers
        self._symbols: list[tuple[str, str]] = []  # an expression, and its type
        self._names: set[str] = set()
        self._logical_tensors: dict[bytes, str] = {}
        self._subject, self._depth = "", 1

    def write(self, statement: str = "") -> None:
        self.lines.append(c_text.wrapped(statement, "    " * self._depth))

    def heading(self, text: str) -> None:
        self.write()
        self.write(f"/* {c_text.comment_text(text)} */")

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.write(f"{head} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.write("}")

    @contextmanager
    def between(self, first: str, last: str) -> Iterator[None]:
        """Puts two statements around those that are written meanwhile, if there are any."""
        self.write(first)
        count = len(self.lines)
        yield
        if len(self.lines) == count:
            self.lines.pop()
        else:
            self.write(last)

    @contextmanager
    def naming_after(self, subject: str) -> Iterator[None]:
        """Starts the names of the variables that are made meanwhile with `subject`."""
        before = self._subject
        if not before.endswith(f"{subject}_"):
            self._subject += f"{subject}_"
        yield
        self._subject = before

    def new_name(self, wanted: str) -> str:
        name = stem = c_text.identifier(wanted)
        number = 1
        while name in self._names:
            number += 1
            name = f"{stem}_{number}"
        self._names.add(name)
        return name

    def symbol(self, expression: str, c_type: str = "void *") -> int:
        """A number that stands for an expression in all later calls."""
        self._symbols.append((expression, c_type))
        return _FIRST_SYMBOL + (len(self._symbols) - 1) * _SPACING

    def variable(self, c_type: str, wanted: str, value: str) -> int:
        name = self.new_name(self._subject + wanted)
        self.write(f"{c_type} {name} = {value};".replace("* ", "*", 1))
        return self.symbol(name, c_type)

    def text_of(self, number: int) -> str:
        """The expression that a symbol stands for, or else the number."""
        index, offset = divmod(number - _FIRST_SYMBOL, _SPACING)
        if not 0 <= index < len(self._symbols):
            return str(number)
        expression = self._symbols[index][0]
        return f"{expression} + {offset}" if offset else expression

    def has(self, name: str) -> bool:
        return True

    def function(self, name: str) -> Callable[..., Any]:
        return partial(self._record, name)

    def bound(self, name: str, *arguments: Any) -> Callable[[], int]:
        return partial(self.function(name), *arguments)

    def inner_loop(self, name: str, argument_lists: Sequence[Sequence[int]]) -> InnerLoop:
        return _RecordedLoop([self.bound(name, *arguments) for arguments in argument_lists])

    def address_of(self, owner: ExitStack, array: Any) -> int:
        if array._type_ is ctypes.c_void_p:
            pointers = c_text.braced(map(self.text_of, array))
            return self.variable("const void **", "addresses", f"(const void *[]){pointers}")
        return self.variable(f"{_ELEMENTS[array._type_]} *", "numbers", self._array(array))

    def memory_of_size(self, owner: ExitStack, size: int) -> int:
        address = self.variable("char *", "packed", f"aligned({self.text_of(size)})")
        owner.callback(self.write, f"free({self.text_of(address)});")
        return address

    def create(self, owner: ExitStack, destroyer: str, name: str, *arguments: Any) -> int:
        kind = destroyer.removesuffix("_destroy")
        values = self._arguments(name, arguments, first=1)
        variable = self.new_name(self._subject + _SHORT_NAMES.get(kind, kind))
        self.write(f"dnnl_{kind}_t {variable};")
        self._write_call(name, [f"&{variable}", *values])
        handle = self.symbol(variable, f"const_dnnl_{kind}_t")
        owner.callback(self.call, destroyer, handle)
        return handle

    def _record(self, name: str, *arguments: Any) -> int:
        self._write_call(name, self._arguments(name, arguments))
        return SUCCESS

    def _write_call(self, name: str, values: Sequence[str]) -> None:
        prototype, symbol = self.prototypes[name], symbol_of(name)
        function = _last_part(symbol)
        if function != symbol or not prototype.is_in_header:
            parameters = ", ".join(_PARAMETERS[letter] for letter in prototype.arguments)
            label = f' __asm__("{symbol}")' if function != symbol else ""
            self.declarations[function] = f"dnnl_status_t {function}({parameters}){label};"
        self.write(f"CHECK({function}({', '.join(values)}));")

    def _arguments(self, name: str, arguments: Sequence[Any], first: int = 0) -> list[str]:
        letters = self.prototypes[name].arguments[first:]
        return [self._argument(*pair) for pair in zip(letters, arguments, strict=True)]

    def _argument(self, letter: str, value: Any) -> str:
        if letter == "f":
            return c_text.single(value)
        if letter == "c":
            return f"'{value.decode()}'"
        if isinstance(value, Constant):
            return value.c_name
        if isinstance(value, bytes):
            return c_text.string(value)
        if letter != "p":
            return self.text_of(int(value))
        if isinstance(value, int) or value is None:
            return self._pointer(value)
        target = getattr(value, "_obj", value)  # of `ctypes.byref`
        if isinstance(target, ctypes.Array):
            return self._array(target)
        if isinstance(target, LogicalTensor):
            return f"&{self.logical_tensor(target)}"
        if isinstance(target, ctypes.c_size_t):  # it receives the library's answer
            target.value = self.variable("size_t", "size", "0")
            return f"&{self.text_of(target.value)}"
        return f"&({_ELEMENTS[type(target)]}){{{_number(target.value)}}}"

    def _pointer(self, value: int | None) -> str:
        return self.text_of(value) if value else "NULL"

    def _array(self, array: Any) -> str:
        if array._type_ is ExecArg:
            names = self.argument_names
            pairs = (f"{{{names[each.arg]}, {self.text_of(each.memory)}}}" for each in array)
            return f"(dnnl_exec_arg_t[]){c_text.braced(pairs)}"
        if array._type_ is ctypes.c_void_p:
            c_type = self._symbols[(array[0] - _FIRST_SYMBOL) // _SPACING][1]
            return f"({c_type}[]){c_text.braced(map(self._pointer, array))}"
        values = list(array)
        if array._type_ is not ctypes.c_int64 or len(values) != 12:
            return f"({_ELEMENTS[array._type_]}[]){c_text.braced(map(_number, values))}"
        while values and values[-1] == 0:
            values.pop()
        return f"(dnnl_dims_t){c_text.braced(map(_number, values))}"

    def logical_tensor(self, described: LogicalTensor) -> str:
        """The variable that holds it, which is declared at its first use."""
        if (key := bytes(described)) not in self._logical_tensors:
            name = self._logical_tensors[key] = self.new_name(f"logical_{described.id}")
            properties, layouts = graph_enums.PROPERTIES.values(), graph_enums.LAYOUTS.values()
            fields = {
                "id": f"{described.id}u",
                "ndims": described.ndims,
                "dims": c_text.braced(described.dims[: described.ndims]),
                "data_type": _DTYPES[described.data_type],
                "property": list(properties)[described.property].c_name,
                "layout_type": list(layouts)[described.layout_type].c_name,
                "layout.strides": c_text.braced(described.strides[: described.ndims]),
            }
            values = c_text.braced(f".{field} = {value}" for field, value in fields.items())
            self.write(f"dnnl_graph_logical_tensor_t {name} = {values};")
        return self._logical_tensors[key]


class _RecordedLoop(InnerLoop):
    def __init__(self, calls: Sequence[Callable[[], int]]):
        self._calls = calls

    def repeated(self, rounds: int) -> Callable[[], int]:
        return lambda: sum(call() for _ in range(rounds) for call in self._calls)


def _number(value: float) -> str:
    if isinstance(value, float):
        return c_text.real(value)
    return "DNNL_RUNTIME_DIM_VAL" if value == RUNTIME_DIM else str(value)


def _last_part(symbol: str) -> str:
    """The plain name of a C++ function, in which each part follows its length. Else the symbol."""
    name, rest = symbol, re.sub(r"^_ZN?", "", symbol)
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        name, rest = rest[length.end() : end], rest[end:]
    return name
