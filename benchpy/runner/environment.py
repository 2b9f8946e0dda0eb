"""The environment variables that matter to oneDNN, as read and as given to workers."""

import os

PREFIXES = ("ONEDNN_", "DNNL_")
OLD_PREFIXES = (*PREFIXES, "MKLDNN_")  # up to oneDNN 2.4
_RECORDED = (*OLD_PREFIXES, "OCL_ICD_", "OMP_", "GOMP_", "KMP_", "BENCHPY_")
# These become part of the Target or the Problem, and reach a worker only from there.
_FOLDED = ("MAX_CPU_ISA", "CPU_ISA_HINTS", "DEFAULT_FPMATH_MODE")


def library_variable(name: str, prefixes: tuple[str, ...] = PREFIXES) -> tuple[str, str]:
    """The variable that sets `name` and its value, or two empty texts."""
    spellings = (prefix + name for prefix in prefixes)
    return next(((key, os.environ[key]) for key in spellings if os.environ.get(key)), ("", ""))


def recorded_environment() -> dict[str, str]:
    return {key: value for key, value in sorted(os.environ.items()) if key.startswith(_RECORDED)}


def worker_environment(
    isa_cap: str, hints: str, threads: int, timing: bool = False, blas_threads: int = 1
) -> dict[str, str]:
    folded = {prefix + name for prefix in OLD_PREFIXES for name in _FOLDED}
    environment = {key: value for key, value in os.environ.items() if key not in folded}
    # Up to 2.4 the library does not know the ONEDNN_ spelling.
    newest = {key: value for key, value in environment.items() if key.startswith("ONEDNN_")}
    environment |= {key.replace("ONEDNN_", "DNNL_", 1): value for key, value in newest.items()}
    for name, value in (("MAX_CPU_ISA", isa_cap), ("CPU_ISA_HINTS", hints)):
        if value not in ("", "none"):
            environment |= {prefix + name: value.upper() for prefix in PREFIXES}
    environment |= {"OMP_NUM_THREADS": str(threads), "OMP_DYNAMIC": "false"}
    environment |= {"OPENBLAS_NUM_THREADS": str(blas_threads), "OPENBLAS_THREAD_TIMEOUT": "4"}
    if timing:
        # Unbound threads can double a time. A user's own binding is kept.
        return {"OMP_PROC_BIND": "true"} | environment
    # Verifying workers share the cores, so they must neither pin nor spin.
    for name in ("OMP_PLACES", "GOMP_CPU_AFFINITY", "GOMP_SPINCOUNT", "KMP_AFFINITY"):
        environment.pop(name, None)
    return environment | {"OMP_PROC_BIND": "false", "OMP_WAIT_POLICY": "passive"}
