"""Every signature, constant and struct agrees with the headers of each library that has them."""

import ctypes
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pytest

from benchpy import native
from benchpy.libraries.discovery import known_libraries
from benchpy.model.graph.kinds import KINDS
from benchpy.native import arguments, enums, library, ukernel
from benchpy.native.graph import enums as graph_enums
from benchpy.native.graph.building import LogicalTensor
from benchpy.native.primitive import ExecArg
from benchpy.native.signatures import SIGNATURES, creator
from benchpy.native.v2 import api2, attributes2, descriptor2, enums2
from benchpy.native.v2.signatures2 import CREATORS, INITIALIZERS
from benchpy.native.v3 import api3

HEAD = """
#include <stddef.h>
#include <dnnl_config.h>
#undef DNNL_EXPERIMENTAL_GROUPED_MEMORY
#define DNNL_EXPERIMENTAL_GROUPED_MEMORY 1
#undef DNNL_EXPERIMENTAL_UKERNEL
#define DNNL_EXPERIMENTAL_UKERNEL 1
#include <dnnl.h>
#include <dnnl_debug.h>
#include <dnnl_threadpool.h>
#if __has_include(<oneapi/dnnl/dnnl_graph.h>)
#include <oneapi/dnnl/dnnl_graph.h>
#endif
#if __has_include(<oneapi/dnnl/dnnl_ukernel.h>)
#include <oneapi/dnnl/dnnl_ukernel.h>
#endif
"""
EXPERIMENTAL = {"memory_desc_create_with_grouped_encoding": "3.13"}
LETTERS = {"float": "f", "size_t": "z", "char": "c", "int8_t": "b", "uint8_t": "b"}
LETTERS |= dict.fromkeys(("dnnl_dim_t", "int64_t"), "l")
# What the headers call our arguments, where it is not the same.
PARAMETERS = {
    "alg": "alg_kind|activation",
    "count": "n",
    "axis": r"\w*axis|concat_dimension",
    "sources": "srcs?",
    "dilations": "dilates|dilation",
    "padding": "padding_l",
    "end_padding": "padding_r",
    "eps": "eps|epsilon",
    "mean": "stat",
    "prop": "prop_kind",
    "hint": "hint_fwd_pd",
    "engine": r"\w*engine",
    "attributes": "attr",
    "ss_dtype": "scale_shift_data_type",
    "diff_ss_dtype": "diff_scale_shift_data_type",
    "src": "src0?|data",
    "dst": "dst|data",
    "src=dst": "data",
    "diff_src=diff_dst": "diff_data",
}


@dataclass
class Headers:
    include: Path
    version: tuple

    @cached_property
    def text(self):
        return self.compile("", "-E", "-P", "-dD")

    def compile(self, source, *flags):
        command = ["gcc", "-xc", f"-I{self.include}", *flags, "-"]
        done = subprocess.run(command, input=HEAD + source, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def assert_equal(self, expressions):
        lines = [f'_Static_assert(({c}) == {value}LL, "{c}");' for c, value in expressions.items()]
        self.compile("\n".join(lines), "-fsyntax-only")

    @cached_property
    def functions(self):
        """The result type and the (type, name) of each parameter."""
        text = re.sub(r"^#.*|__attribute__\(\(.*?\)\)\)?|\bconst\b", "", self.text, flags=re.M)
        return {
            name: (result, re.findall(r"\s*([^,]*[\s*])(\w+)\s*(?:,|$)", parameters))
            for result, name, parameters in re.findall(r"(\w+[\s*]+)dnnl_(\w+)\(([^;()]*)\);", text)
        }

    def letter(self, c_type):
        name = c_type.strip()
        if "*" in name or name == "dnnl_dims_t" or re.search(rf"\*\s*{name};", self.text):
            return "p"
        return LETTERS.get(name, "i")

    def predates(self, since):
        level = (2, 1) if self.version == (1, 8) else self.version
        return bool(since) and level < tuple(map(int, since.split(".")))


def installed_headers():
    found = {}
    for each in known_libraries():
        includes = [up / "include" for up in each.path.parents[:3]]
        if include := next((path for path in includes if (path / "dnnl.h").exists()), None):
            found[each.version] = Headers(include, tuple(map(int, each.version.split(".")[:2])))
    return found


def series_to_check():
    """The two series that the tests fetch, and any other that is already here."""
    return sorted({(2, 6), (3, 13), *(headers.version for headers in installed_headers().values())})


@pytest.fixture(params=series_to_check(), ids=str, scope="module")
def headers(request):
    return next(each for each in installed_headers().values() if each.version == request.param)


def prototypes(is_old):
    """Those of every module in `native/` that serves this generation."""
    tables = {}
    for module in walk_packages(native.__path__, "benchpy.native."):
        if not re.search(r"\.v3|\.graph" if is_old else r"\.v2", module.name):
            names = vars(import_module(module.name))
            tables |= names.get("PROTOTYPES", {}) | names.get("_PROTOTYPES", {})
    return tables


def test_functions(headers):
    ours = prototypes(headers.version < (3,))
    if headers.version >= (3, 6):
        ours |= ukernel.prototypes(headers.version)
        headers.assert_equal({f"dnnl_pack_type_{k}": n for k, n in ukernel.PACK_TYPES.items()})
    assert ours.keys() >= (api2 if headers.version < (3,) else api3).PROTOTYPES.keys()
    for name, prototype in ours.items():
        if name.startswith("_Z") or not prototype.is_in_header:
            continue
        if name not in headers.functions:
            assert headers.predates(prototype.since or EXPERIMENTAL.get(name)), name
            continue
        result, parameters = headers.functions[name]
        letters = "".join(headers.letter(c_type) for c_type, _ in parameters)
        assert prototype.arguments.replace("s", "p") == letters, name
        assert prototype.returns.replace("s", "p") == headers.letter(result), name


def test_the_graph_apis_enumerators_and_struct(headers):
    if headers.version < (3,):
        assert "graph_op_create" not in headers.functions
        return
    expressions = {}
    for kind, number in graph_enums.OP_KINDS.items():
        is_declared = f"{number.c_name}," in headers.text
        assert is_declared != headers.predates(KINDS[kind].since), kind
        if is_declared:
            expressions[number.c_name] = number
    for name, number in graph_enums.ATTRIBUTES.items():
        if not headers.predates(graph_enums.ATTRIBUTES_SINCE.get(name)):
            expressions[number.c_name] = number
    for values in (graph_enums.LAYOUTS, graph_enums.POLICIES, graph_enums.PROPERTIES):
        for number in values.values():
            if headers.version >= (3, 13) or number.c_name in headers.text:
                expressions[number.c_name] = number
    for name, _ in LogicalTensor._fields_:
        field = f"offsetof(dnnl_graph_logical_tensor_t, {'layout' if name == 'strides' else name})"
        expressions[field] = getattr(LogicalTensor, name).offset
    expressions["sizeof(dnnl_graph_logical_tensor_t)"] = ctypes.sizeof(LogicalTensor)
    headers.assert_equal(expressions)


def test_order_of_arguments(headers):
    if headers.version < (3,):
        lists = {form.function: form.arguments for forms in INITIALIZERS.values() for form in forms}
        lists |= {f"{kind}_primitive_desc_create": names for kind, names in CREATORS.items()}
    else:
        lists = {creator(kind): (*names, "attributes") for kind, names in SIGNATURES.items()}
    for function in lists.keys() & headers.functions.keys():
        theirs = [re.sub("_descs?$", "", name) for _, name in headers.functions[function][1][1:]]
        for ours, name in zip(lists[function], theirs, strict=True):
            spelled = ours.replace("wei", "weights").replace("bia", "bias")
            assert re.fullmatch(PARAMETERS.get(ours, spelled), name), (function, ours, name)


def test_enumerators(headers):
    table = enums2 if headers.version < (3,) else enums
    declared = {name for name in table.ENUMS if re.search(rf"\bdnnl_{name}\b", headers.text)}
    for name in table.ENUMS.keys() - declared:
        assert headers.predates(table.SINCE.get(name)), name
    ends = "dnnl_iterator_ends" if headers.version < (3,) else "dnnl_last_impl_reached"
    headers.assert_equal(
        {f"dnnl_{name}": table.ENUMS[name] for name in declared}
        | {ends: library.LAST_IMPL_REACHED, "dnnl_unimplemented": library.UNIMPLEMENTED}
        | {"dnnl_cpu": 1, "dnnl_stream_default_flags": 1, "DNNL_MAX_NDIMS": 12}
        | {"DNNL_RUNTIME_DIM_VAL + 1": api3.RUNTIME_DIM + 1, "INT32_MIN": attributes2.RUNTIME_S32}
    )


def macro(name):
    name = re.sub(r"(src|dst)(\d)", r"\1_\2", name).replace("attention", "augru_attention")
    name = re.sub("^(?=dropout|rounding)", "attr_", name)
    return "DNNL_ARG_" + name.replace("wei", "weights").replace("bia", "bias").upper()


def test_argument_numbers(headers):
    is_old = headers.version < (3,)
    number = (enums2 if is_old else arguments).argument_number
    names = [*arguments.ARGUMENTS, *(enums2.JOINED_ARGUMENTS if is_old else ())]
    macros = {macro(name): name for name in names} | {
        "DNNL_ARG_MULTIPLE_SRC + 2": "msrc2",
        "DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST": "zero_points.dst",
        "DNNL_ARG_ATTR_POST_OP_DW | DNNL_ARG_BIAS": "dw.bia",
        "DNNL_ARG_ATTR_MULTIPLE_POST_OP(3) | DNNL_ARG_SRC_1": "post_op3.src1",
        "DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS": "scales.wei",
        "DNNL_ARG_ATTR_PRECOMPUTED_REDUCTIONS | DNNL_ARG_SRC": "precomputed_reductions.src",
    }
    defined = set(re.findall(r"#define (DNNL_ARG_\w+)", headers.text))
    present = {c: name for c, name in macros.items() if re.match(r"\w+", c)[0] in defined}
    assert present == macros if headers.version >= (3, 13) else len(present) > 30
    headers.assert_equal({c: number(name) for c, name in present.items()})
    if not is_old:
        headers.assert_equal({number(name).c_name: number(name) for name in present.values()})


def test_structs(headers):
    structs = {"dnnl_version_t": library._VersionInfo, "dnnl_exec_arg_t": ExecArg}
    facts = {}
    if headers.version < (3,):
        structs |= {
            "dnnl_memory_desc_t": descriptor2.MemoryDesc,
            "dnnl_blocking_desc_t": descriptor2.Blocking,
            "dnnl_memory_extra_desc_t": descriptor2.Extra,
        }
        for name in set(re.findall(r"\bdnnl_\w+_desc_t\b", headers.text)):
            facts[f"sizeof({name}) <= {api2.OPERATION_BYTES}"] = 1
    for name, struct in structs.items():
        facts[f"sizeof({name})"] = ctypes.sizeof(struct)
        for field, _ in struct._fields_:
            if field != "reserved" and re.search(rf"\b{field}\b", headers.text):
                facts[f"offsetof({name}, {field})"] = getattr(struct, field).offset
                facts[f"sizeof((({name} *)0)->{field})"] = getattr(struct, field).size
    headers.assert_equal(facts)
