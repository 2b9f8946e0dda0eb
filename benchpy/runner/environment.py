"""The environment variables that matter to oneDNN, as read and as given to workers."""

import os
from enum import Enum, auto
from typing import Any, NamedTuple

from benchpy.machine.topology import cores
from benchpy.model.attributes import FpMath
from benchpy.model.errors import InputError
from benchpy.model.target import Target
from benchpy.parsers.attribute_options import FPMATH, FPMATH_MODE

PREFIXES = ("ONEDNN_", "DNNL_")
OLD_PREFIXES = (*PREFIXES, "MKLDNN_")  # up to oneDNN 2.4
_RECORDED = (*OLD_PREFIXES, "OCL_ICD_", "OMP_", "GOMP_", "KMP_", "BENCHPY_")
# These become part of the Target or the Problem, and reach a worker only from there.
_FOLDED = ("MAX_CPU_ISA", "CPU_ISA_HINTS", "DEFAULT_FPMATH_MODE")
_PLACEMENT = ("OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


class Purpose(Enum):
    VERIFY = auto()
    TIME = auto()
    LIST_IMPLS = auto()
    EXPLAIN = auto()
    REPRODUCE = auto()


_VERBOSITY = {
    Purpose.LIST_IMPLS: "0",
    Purpose.EXPLAIN: "dispatch,check,profile_create",
    Purpose.REPRODUCE: "2",
}


class Launch(NamedTuple):
    """All that a process takes only once. Workers with equal launches can stand for each other."""

    library_path: str
    isa_cap: str
    hints: str
    threads: int
    purpose: Purpose
    wrap: str = ""

    @classmethod
    def of(cls, target: Target, purpose: Purpose) -> "Launch":
        library = target.library
        return cls(
            library.path,
            isa_cap=target.isa_cap,
            hints=target.hints,
            threads=target.threads,
            purpose=purpose,
            wrap=library.wrap,
        )


def library_variable(name: str, prefixes: tuple[str, ...] = PREFIXES) -> tuple[str, str]:
    """The variable that sets `name` and its value, or two empty texts."""
    spellings = (prefix + name for prefix in prefixes)
    return next(((key, os.environ[key]) for key in spellings if os.environ.get(key)), ("", ""))


def verbose_variable() -> str:
    """The variable that makes the library print its calls, if one does."""
    variable, level = library_variable("VERBOSE", OLD_PREFIXES)
    return "" if level.lower() in ("", "0", "none") else variable


def recorded_environment() -> dict[str, str]:
    return {key: os.environ[key] for key in sorted(os.environ) if key.startswith(_RECORDED)}


def default_option_values() -> dict[str, Any]:
    """The defaults that variables give to options. What changes a result is part of its problem."""
    variable, mode = library_variable("DEFAULT_FPMATH_MODE")
    try:
        return {FPMATH.name: FpMath(FPMATH_MODE.parse(mode))} if mode else {}
    except InputError as error:
        raise InputError(f"variable {variable}: {error}") from None


def worker_environment(launch: Launch, blas_threads: int) -> dict[str, str]:
    folded = {prefix + name for prefix in OLD_PREFIXES for name in _FOLDED}
    environment = {key: value for key, value in os.environ.items() if key not in folded}
    # Up to 2.4 the library does not know the ONEDNN_ spelling.
    newest = {key: value for key, value in environment.items() if key.startswith("ONEDNN_")}
    environment |= {key.replace("ONEDNN_", "DNNL_", 1): value for key, value in newest.items()}
    for name, value in (("MAX_CPU_ISA", launch.isa_cap), ("CPU_ISA_HINTS", launch.hints)):
        if value not in ("", "none"):
            environment |= {prefix + name: value.upper() for prefix in PREFIXES}
    if launch.purpose in _VERBOSITY:
        environment["ONEDNN_VERBOSE"] = _VERBOSITY[launch.purpose]
    if launch.purpose is Purpose.REPRODUCE:  # or the compiling of a graph would turn it off
        environment["DNNL_VERBOSE"] = _VERBOSITY[launch.purpose]
    if launch.purpose is not Purpose.VERIFY:
        blas_threads = 1
    environment |= {"OMP_NUM_THREADS": str(launch.threads), "OMP_DYNAMIC": "false"}
    environment |= {"OPENBLAS_NUM_THREADS": str(blas_threads), "OPENBLAS_THREAD_TIMEOUT": "4"}
    if launch.purpose is Purpose.TIME:
        return _binding() | environment
    # Verifying workers share the cores, so they must neither pin nor spin.
    for name in (*_PLACEMENT, "GOMP_SPINCOUNT"):
        environment.pop(name, None)
    return environment | {"OMP_PROC_BIND": "false", "OMP_WAIT_POLICY": "passive"}


def _binding() -> dict[str, str]:
    """The variables that bind a timing worker's threads.

    Unbound threads can double a time, and so can two on one core. A user's binding is kept.
    """
    has_own_policy = os.environ.get("OMP_PROC_BIND", "true").lower() != "true"
    has_own_places = any(name in os.environ for name in (*_PLACEMENT, "KMP_HW_SUBSET"))
    # A runtime that is asked for cores complains where the system does not list them.
    if has_own_policy or has_own_places or all(len(core) == 1 for core in cores()):
        return {"OMP_PROC_BIND": "true"}
    return {"OMP_PROC_BIND": "true", "OMP_PLACES": "cores"}
