"""A batch-reduce GEMM of the ukernel API as a `Kernel`, with the transform that packs its B."""

import ctypes
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Unsupported
from benchpy.model.layout import Layout
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.native import ukernel
from benchpy.native.api import Api
from benchpy.native.gemm import blas_layout
from benchpy.native.kernel import Execution, Kernel, Packing
from benchpy.native.v3 import attributes3

_SCALED = {"src": "A", "wei": "B", "dst": "D"}
_PACKED_B, _UNREAD_C = "workspace.wei", "workspace.acc"
_PACKED_WIDTHS = (16, 32, 48, 64)
_TRANSPOSED_GROUPS = 16  # a transform of a transposed B writes so many 32-bit groups of K at once


class BrgemmKernel(Kernel):
    """One ukernel, with the transform for its B if it needs one.

    The matrices of the batch follow each other along K, in `src` and in `wei`.

    With post-ops, scales or a conversion, `dst` is D, and `acc` is any C that is added to.
    Otherwise `dst` is C.
    """

    def __init__(self, api: Api, owner: ExitStack, operation: Operation):
        ukernel.declare(api.library)
        self._api, self._library, self._owner = api, api.library, owner
        self._operation, self._given = operation, operation.arguments
        self.version, self.tensors = api.library.version, dict(operation.by_name)
        self.impl = "dnnl_brgemm_execute_postops" if self._given["has_d"] else "dnnl_brgemm_execute"
        self._batch, self._ldb = self._given["batch"], self._given["ldb"]
        self._m, self._n = self.tensors["dst"].dims
        self._k = self.tensors["src"].dims[1] // self._batch
        self._handle = self._finalized()
        self._transform, self._has_context = 0, False
        self._b_step = self._k * self._ldb * _element_bytes(self.tensors["wei"])
        self._arrange_b()
        self.layouts = {name: blas_layout(tensor) for name, tensor in self.tensors.items()}
        if self._transform:
            self._add_private(_PACKED_B, self._batch * self._b_step)
        if self._given["has_d"] and "acc" not in self.tensors:
            self._add_private(_UNREAD_C, 4 * self._m * self._n)
        size = ctypes.c_size_t()
        self._library.call("brgemm_get_scratchpad_size", self._handle, ctypes.byref(size))
        self._add_private("scratchpad", size.value)
        a_step = self._k * _element_bytes(self.tensors["src"])
        offsets = [i * step for i in range(self._batch) for step in (a_step, self._b_step)]
        self._offsets = (ctypes.c_int64 * len(offsets))(*offsets)

    def _finalized(self) -> int:
        api, call, given = self._api, self._library.call, self._given
        src, wei, dst = (self.tensors[name] for name in ("src", "wei", "dst"))
        sizes = self._m, self._n, self._k, self._batch
        leading = src.strides[0], self._ldb, self._n if given["has_d"] else dst.strides[0]
        dtypes = map(api.enum, (src.dtype, wei.dtype, given["acc_dtype"]))
        handle = self._library.create(
            self._owner, "brgemm_destroy", "brgemm_create", *sizes, *leading, *dtypes
        )
        call("brgemm_set_add_C", handle, given["adds_to_c"])
        if given["has_d"]:
            # The library gets the address of an operand's first element, so it knows no offset.
            whole = {name: tensor._replace(offset=0) for name, tensor in self.tensors.items()}
            chain = attributes3.post_ops(api, self._owner, self._operation.with_tensors(whole))
            call("brgemm_set_post_ops", handle, dst.strides[0], api.enum(dst.dtype), chain)
        for scale in self._operation.attributes.scales:
            call(f"brgemm_set_{_SCALED[scale.arg]}_scales", handle, scale.mask)
        call("brgemm_finalize", handle)
        return handle

    def _arrange_b(self) -> None:
        """Stores B as the ukernel reads it, or else makes the transform that gets it there."""
        api, wei = self._api, self.tensors["wei"]
        self.needs_packing = needs_packing = self._asks_for_packing()
        if not needs_packing and not self._given["b_has_own_layout"]:
            self.tensors["wei"] = wei._replace(strides=(self._ldb, 1))
            return
        group = 4 // _element_bytes(wei)
        if not needs_packing and group > 1:
            raise Unsupported(f"the ukernel reads this {wei.dtype} B by rows; a transform packs it")
        if self._ldb not in _PACKED_WIDTHS:
            raise Unsupported(
                f"the transform packs B to an LDB of 16, 32, 48 or 64, not {self._ldb}"
            )
        is_transposed = self._given["b_is_transposed"]
        rows = group * _TRANSPOSED_GROUPS if is_transposed else group
        self._b_step = -(-self._k // rows) * rows * self._ldb * _element_bytes(wei)
        kind = ukernel.PACK_TYPES["trans" if is_transposed else "no_trans"]
        source_ld = wei.strides[1] if is_transposed else wei.strides[0]
        dtype = api.enum(wei.dtype)
        arguments = self._k, self._n, kind, source_ld, self._ldb, dtype, dtype
        self._transform = self._library.create(
            self._owner, "transform_destroy", "transform_create", *arguments
        )

    def _asks_for_packing(self) -> bool:
        dtypes = self.tensors["src"].dtype, self.tensors["wei"].dtype
        return ukernel.needs_packing(self._api, self._handle, *dtypes)

    def _add_private(self, name: str, size: int) -> None:
        self.tensors[name] = Tensor(
            name, (size,), "u8", role=Role.OUT, is_data=False, is_weights=name == _PACKED_B
        )
        self.layouts[name] = Layout((size,), "u8", size)

    def create(self) -> None:
        self._library.call("brgemm_generate", self._handle)
        if self._transform:
            self._library.call("transform_generate", self._transform)

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        library, name = self._library, self.impl.removeprefix("dnnl_")
        starts = {name: base + self.layouts[name].offset_bytes for name, base in addresses.items()}
        b = starts[_PACKED_B if self._transform else "wei"]
        arguments = [self._handle, starts["src"], b, library.address_of(owner, self._offsets)]
        if self._given["has_d"]:
            c = starts["acc" if "acc" in starts else _UNREAD_C]
            arguments += [c, starts["dst"], starts["scratchpad"], self._attr_params(owner, starts)]
        else:
            arguments += [starts["dst"], starts["scratchpad"]]
        self._set_hardware_context()
        loop = library.inner_loop(name, [arguments])
        packing = self._packing(starts) if self._transform else None

        def pack() -> None:
            if packing:
                library.check(packing.pack(), "transform_execute")

        return Execution(
            loop.repeated(1),
            partial(library.check, name=name),
            idle_call=loop.repeated(0),
            packing=packing,
            inner_loop=loop,
            prepare=pack,
        )

    def _set_hardware_context(self) -> None:
        """Sets the ukernel's context once. With AMX, that configures the calling thread's tiles."""
        if not self._has_context:
            self._library.call("brgemm_set_hw_context", self._handle)
            self._owner.callback(self._library.call, "brgemm_release_hw_context")
            self._has_context = True

    def _attr_params(self, owner: ExitStack, starts: Mapping[str, int]) -> int:
        params = ukernel.AttrParams(self._library, owner)
        operands = [starts[name] for name in self.tensors if name.startswith("post_op")]
        table = (ctypes.c_void_p * len(operands))(*operands)
        params.set("post_ops_args", self._library.address_of(owner, table))
        for scale in self._operation.attributes.scales:
            params.set(f"{_SCALED[scale.arg]}_scales", starts[f"scales.{scale.arg}"])
        return params.handle

    def _packing(self, starts: Mapping[str, int]) -> Packing:
        """The calls that pack B, one for each matrix, since its K may end within a group."""
        wei = self.tensors["wei"]
        step = self._k * wei.strides[0] * _element_bytes(wei)
        calls = [
            (self._transform, starts["wei"] + i * step, starts[_PACKED_B] + i * self._b_step)
            for i in range(self._batch)
        ]
        loop = self._library.inner_loop("transform_execute", calls)
        return Packing(loop.repeated(1), inner_loop=loop)


def _element_bytes(tensor: Tensor) -> int:
    return DTYPES[tensor.dtype].bits // 8


def make(api: Api, owner: ExitStack, operation: Operation) -> Kernel:
    return BrgemmKernel(api, owner, operation)
