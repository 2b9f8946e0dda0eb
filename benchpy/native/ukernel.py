"""The functions of oneDNN's ukernel API, from 3.6 on, and the ways to reach them."""

import ctypes
from contextlib import ExitStack

from benchpy.model.errors import Unsupported
from benchpy.native.api import Api
from benchpy.native.constants import Constant
from benchpy.native.library import Library, Prototype

_SINCE = "3.6"
_ARGUMENTS = {
    "brgemm_create": "pllllllliii",
    "brgemm_set_add_C": "pi",
    "brgemm_set_post_ops": "plip",
    "brgemm_set_A_scales": "pi",
    "brgemm_set_B_scales": "pi",
    "brgemm_set_D_scales": "pi",
    "brgemm_finalize": "p",
    "brgemm_get_B_pack_type": "pii",
    "brgemm_get_scratchpad_size": "pp",
    "brgemm_set_hw_context": "p",
    "brgemm_release_hw_context": "",
    "brgemm_generate": "p",
    "brgemm_execute": "pppppp",
    "brgemm_execute_postops": "pppppppp",
    "brgemm_destroy": "p",
    "transform_create": "pllillii",
    "transform_generate": "p",
    "transform_execute": "ppp",
    "transform_destroy": "p",
    "ukernel_attr_params_create": "p",
    "ukernel_attr_params_set_post_ops_args": "pp",
    "ukernel_attr_params_set_A_scales": "pp",
    "ukernel_attr_params_set_B_scales": "pp",
    "ukernel_attr_params_set_D_scales": "pp",
    "ukernel_attr_params_destroy": "p",
}
PACK_TYPES = {
    name: Constant(number, f"dnnl_pack_type_{name}")
    for number, name in enumerate(("undef", "no_trans", "trans", "pack32"))
}
# The parameters of each function of attr_params, as C++ names spell them.
_PARAMS = "24dnnl_ukernel_attr_params"
_MANGLED_PARAMETERS = {
    "create": f"PP{_PARAMS}",
    "set_post_ops_args": f"P{_PARAMS}PPKv",
    "set_A_scales": f"P{_PARAMS}PKv",
    "set_B_scales": f"P{_PARAMS}PKv",
    "set_D_scales": f"P{_PARAMS}PKv",
    "destroy": f"P{_PARAMS}",
}
_NAMESPACES = ("3x64", "7aarch64")


def prototypes(version: tuple[int, ...]) -> dict[str, Prototype]:
    arguments = dict(_ARGUMENTS)
    if _asks_the_object(version):
        arguments["brgemm_get_B_pack_type"] = "pp"
    return {name: Prototype(letters, since=_SINCE) for name, letters in arguments.items()}


def declare(library: Library) -> None:
    """Declares the API's functions. Raises `Unsupported` if the library lacks them."""
    if not library.has("brgemm_create"):
        raise Unsupported(
            "this build lacks the ukernel API, which is in PyTorch's oneDNN (--lib torch) "
            "and in builds with ONEDNN_EXPERIMENTAL_UKERNEL=ON"
        )
    library.require(_SINCE, "this form of the ukernel API")
    library.declare(prototypes(library.version))


def needs_packing(api: Api, brgemm: int, a_dtype: str, b_dtype: str) -> bool:
    """Whether a finalized ukernel takes B in the layout pack32, and not row by row."""
    library, answer = api.library, ctypes.c_int()
    if _asks_the_object(library.version):
        library.call("brgemm_get_B_pack_type", brgemm, ctypes.byref(answer))
    else:
        dtypes = api.enum(a_dtype), api.enum(b_dtype)
        library.call("brgemm_get_B_pack_type", ctypes.byref(answer), *dtypes)
    if answer.value not in (PACK_TYPES["no_trans"], PACK_TYPES["pack32"]):
        raise Unsupported(f"the library has no layout for a {b_dtype} B on this CPU")
    return answer.value == PACK_TYPES["pack32"]


def _asks_the_object(version: tuple[int, ...]) -> bool:
    return version < (3, 8)


class AttrParams:
    """The addresses of a ukernel's scales and of its post-ops' operands."""

    def __init__(self, library: Library, owner: ExitStack):
        self._library = library
        self.handle = library.create(owner, self._function("destroy"), self._function("create"))

    def set(self, what: str, address: int) -> None:
        self._library.call(self._function(f"set_{what}"), self.handle, address)

    def _function(self, step: str) -> str:
        """The name under which the library has one of the functions.

        PyTorch's linker drops these C functions, but keeps the C++ ones that they forward to.
        """
        library, name = self._library, f"ukernel_attr_params_{step}"
        if library.has(name):
            return name
        ending = f"7ukernel{len(f'dnnl_{name}')}dnnl_{name}E{_MANGLED_PARAMETERS[step]}"
        for namespace in _NAMESPACES:
            if library.has(symbol := f"_ZN4dnnl4impl3cpu{namespace}{ending}"):
                library.declare({symbol: library.prototypes[name]})
                return symbol
        return name
