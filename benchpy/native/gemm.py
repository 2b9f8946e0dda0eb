"""oneDNN's BLAS-like functions as a `Kernel`, plain or with packed operands."""

import ctypes
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Operation, Tensor
from benchpy.native.api import Api
from benchpy.native.kernel import Execution, Kernel, Packing
from benchpy.native.library import Prototype


class _Family(NamedTuple):
    plain: str
    packed: str  # the stem of the C++ names
    # The parameters that end those names.
    pack_ending: str
    compute_ending: str


_FAMILIES = {
    "f32": _Family("sgemm", "sgemm", "PKfPf", "PKlS5_S5_PKfS5_S7_S5_S7_PfS5_"),
    "bf16": _Family(
        "gemm_bf16bf16f32",
        "gemm_bf16bf16f32",
        "PKNS0_10bfloat16_tEPS6_",
        "PKlS5_S5_PKNS0_10bfloat16_tES5_S8_S5_PKfPfS5_",
    ),
    "u8": _Family("gemm_u8s8s32", "gemm_s8u8s32", "PKvPv", "S3_PKlS5_S5_PKaS5_PKhS5_PKfPiS5_PKi"),
    "s8": _Family("gemm_s8s8s32", "gemm_s8s8s32", "PKvPv", "S3_PKlS5_S5_PKaS5_S7_S5_PKfPiS5_PKi"),
}
_REAL, _INTEGER = "cclllfplplfpl", "ccclllfplbplbfplp"
_PACK_HEAD = "S3_PKlS5_S5_S5_S5_"
# The packed functions are column-major: to them C is B^T A^T, so A and B swap, as do M and N.
_IDENTIFIERS = {"src": b"B", "wei": b"A"}
_PLAIN_OFFSETS = {"fixed": b"F", "column": b"C", "row": b"R"}
_PACKED_OFFSETS = {"fixed": b"F", "column": b"R", "row": b"C"}


class GemmKernel(Kernel):
    """One function. Its tensors' strides give their transposition and their leading dimension."""

    def __init__(self, api: Api, operation: Operation):
        self._library, self._arguments = api.library, operation.arguments
        self.version, self.tensors = api.library.version, dict(operation.by_name)
        self.layouts = {name: blas_layout(tensor) for name, tensor in self.tensors.items()}
        self._family = _FAMILIES[self.tensors["src"].dtype]
        self._is_integer = "offset" in self.tensors
        self._packed: tuple[str, ...] = self._arguments["packed"]
        plain = self._family.plain
        letters = _INTEGER if self._is_integer else _REAL
        self._library.declare({plain: Prototype(letters, is_in_header="bf16" not in plain)})
        self.impl = f"{self._family.packed}_compute" if self._packed else f"dnnl_{plain}"
        self._m, self._k = self.tensors["src"].dims
        self._n = self.tensors["wei"].dims[1]
        self._trans = {n: b"T" if self._arguments[f"trans_{n}"] else b"N" for n in ("src", "wei")}
        self._ld = {name: max(self.tensors[name].strides) for name in ("src", "wei", "dst")}
        self._library.function(plain)  # raises where the library lacks it

    def create(self) -> None:
        self._sizes = {name: self._packed_size(name) for name in self._packed}

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        addresses = {name: at + self.layouts[name].offset_bytes for name, at in addresses.items()}
        plain = self._plain_call(addresses)
        check = partial(self._library.check, name=self._family.plain)
        idle_call = self._plain_call(dict.fromkeys(addresses, 0))  # refused at the first test
        if not self._packed:
            return Execution(plain, check, idle_call)
        packed = {n: self._library.memory_of_size(owner, size) for n, size in self._sizes.items()}
        steps = [self._pack_call(name, addresses[name], packed[name]) for name in packed]

        def pack() -> int:
            return max(step() for step in steps)

        self._library.check(pack(), f"{self._family.packed}_pack")
        call = self._compute_call({**addresses, **packed})
        check = partial(self._library.check, name=self.impl)
        return Execution(call, check, idle_call, Packing(pack, plain))

    def _plain_call(self, addresses: Mapping[str, int]) -> Callable[[], int]:
        given, ld = self._arguments, self._ld
        a, b, c = ([addresses[name], ld[name]] for name in ("src", "wei", "dst"))
        flags = [self._trans["src"], self._trans["wei"]]
        if self._is_integer:
            flags.append(_PLAIN_OFFSETS[given["offset_kind"]])
            a.append(given["src_offset"])
            b.append(given["wei_offset"])
            c.append(addresses["offset"])
        values = *flags, self._m, self._n, self._k, given["alpha"], *a, *b, given["beta"], *c
        return self._library.bound(self._family.plain, *values)

    def _packed_size(self, name: str) -> int:
        size = ctypes.c_size_t()
        arguments = *self._pack_arguments(name), ctypes.byref(size), None
        status = self._internal("pack_get_size", f"{_PACK_HEAD}PmPb", arguments)()
        self._library.check(status, f"{self._family.packed}_pack_get_size")
        return size.value

    def _pack_call(self, name: str, source: int, target: int) -> Callable[[], int]:
        arguments = *self._pack_arguments(name), source, target
        return self._internal("pack", _PACK_HEAD + self._family.pack_ending, arguments)

    def _pack_arguments(self, name: str) -> tuple[Any, ...]:
        sizes = self._n, self._m, self._k, self._ld["wei"], self._ld["src"]
        return _IDENTIFIERS[name], self._trans["wei"], self._trans["src"], *map(_by_pointer, sizes)

    def _compute_call(self, addresses: Mapping[str, int]) -> Callable[[], int]:
        flags = [b"P" if name in self._packed else self._trans[name] for name in ("wei", "src")]
        b, a, c = ([addresses[n], _by_pointer(self._ld[n])] for n in ("wei", "src", "dst"))
        if self._is_integer:
            flags.append(_PACKED_OFFSETS[self._arguments["offset_kind"]])
            c.append(addresses["offset"])
        sizes = map(_by_pointer, (self._n, self._m, self._k))
        beta = ctypes.byref(ctypes.c_float(self._arguments["beta"]))
        arguments = *flags, *sizes, *b, *a, beta, *c
        return self._internal("compute", self._family.compute_ending, arguments)

    def _internal(self, step: str, ending: str, arguments: tuple[Any, ...]) -> Callable[[], int]:
        """A call of a function in dnnl::impl::cpu. All take only pointers."""
        name = f"{self._family.packed}_{step}"
        symbol = f"_ZN4dnnl4impl3cpu{len(name)}{name}EPKcS3_{ending}"
        self._library.declare({symbol: Prototype("p" * len(arguments), since="2.0")})
        return self._library.bound(symbol, *arguments)


def _by_pointer(size: int) -> Any:
    return ctypes.byref(ctypes.c_int64(size))


def blas_layout(tensor: Tensor) -> Layout:
    """A matrix's layout. As in BLAS, even one row takes up its whole leading dimension."""
    if not tensor.strides:
        return layout_of_tag(tensor.dims, tensor.dtype, tensor.tag).at(tensor.offset)
    layout = Layout(tensor.dims, tensor.dtype, 0, tensor.dims, tensor.strides)
    return layout._replace(size=layout.element_bytes).at(tensor.offset)


def make(api: Api, owner: ExitStack, operation: Operation) -> Kernel:
    api.threads.lend_pool(owner)
    return GemmKernel(api, operation)
