"""The library, the ISA and the threads that a log names: --as-logged, and warnings without it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchpy.libraries.discovery import nearest_library
from benchpy.machine.resources import usable_cores
from benchpy.model.isas import ISAS, isas_of_architecture
from benchpy.model.run_info import RunInfo
from benchpy.model.target import minor_version
from benchpy.model.wording import counted
from benchpy.replay.labels import conditions
from benchpy.workflows.context import Context

_Header = Mapping[str, str]


def as_logged(context: Context, header: _Header) -> Context:
    """The context with the log's library, threads and ISA, where its request names none."""
    request, observer = context.request, context.observer
    if not request.lib and "version" in header:
        request = replace(request, lib=_library(context, header["version"]))
    if not request.threads and "threads" in header:
        request = replace(request, threads=(_threads(context, int(header["threads"])),))
    if not request.isa and "isa" in header:
        request = replace(request, isa=_isa(context.with_request(request), header["isa"]))
    named = {"version": request.lib, "isa": request.isa, "threads": request.threads}
    if absent := [key for key, values in named.items() if not values and key not in header]:
        observer.warn(
            f"--as-logged: the log has no header that names its {' or '.join(absent)}, "
            "so the default is used"
        )
    targets = context.engine.targets(request.selection)
    taken = conditions(
        ",".join(dict.fromkeys(target.library.label for target in targets)),
        ",".join(dict.fromkeys(target.isa for target in targets)),
        ",".join(dict.fromkeys(str(target.threads) for target in targets)),
    )
    observer.tell(f"--as-logged: running on {', '.join(taken)}")
    return context.with_request(request)


def _library(context: Context, version: str) -> tuple[str, ...]:
    if not (found := nearest_library(version)):
        return ()
    if minor_version(found.version) != minor_version(version):
        context.observer.warn(
            f"--as-logged: the log is of oneDNN {version}, and the nearest at hand is "
            f"{found.version}; `benchpy libs install {minor_version(version)}` or --lib may give it"
        )
    return (str(found.path),)


def _threads(context: Context, logged: int) -> int:
    cores = usable_cores()
    if logged > cores:
        context.observer.warn(
            f"--as-logged: the log has {logged} threads, but this machine has only "
            f"{counted(cores, 'core')} for them; --threads {logged} would force them"
        )
    return min(logged, cores)


def _isa(context: Context, logged: str) -> tuple[str, ...]:
    """The log's ISA, or else the nearest older one that this CPU and the libraries have."""
    engine, selection = context.engine, context.request.selection

    def is_available(isa: str) -> bool:
        targets = engine.targets(selection._replace(isas=(isa,)))
        return not any(target.unavailable for target in targets)

    if logged in ISAS and is_available(logged):
        return (logged,)
    own = engine.targets(selection)[0].isa
    older: Sequence[str] = ()
    known = isas_of_architecture(own)
    if logged in known and own in known:
        older = known[: min(known.index(logged), known.index(own) + 1)]
    nearest = next(filter(is_available, reversed(older)), None)
    context.observer.warn(
        f"--as-logged: the log's ISA, {logged}, is absent from this CPU or library; "
        f"{nearest or own} runs in its place, with other kernels and times"
    )
    return (nearest,) if nearest else ()


def warn_of_differences(context: Context, header: _Header, info: RunInfo) -> None:
    """Warns where the run's version, ISA or threads are not the log's.

    `context` is the user's own: --as-logged has already spoken of what it chose.
    """
    request = context.request
    ours = {
        "version": [library.version for library in info.libraries],
        "isa": [str(target.isa) for target in info.targets],
        "threads": [str(target.threads) for target in info.targets],
    }
    is_named = {"version": request.lib, "isa": request.isa, "threads": request.threads}
    differing = [
        key
        for key, values in ours.items()
        if key in header and values and not _is_among(key, header[key], values)
        if is_named[key] or not request.as_logged
    ]
    if not differing:
        return
    theirs = conditions(*(header[key] if key in differing else None for key in ours))
    here = conditions(
        *(",".join(dict.fromkeys(ours[key])) if key in differing else None for key in ours)
    )
    advice = "--as-logged takes the log's, unless --lib, --isa or --threads names another"
    if not any(is_named[key] for key in differing):
        advice = "--as-logged takes the log's"
    context.observer.warn(
        f"the log has {', '.join(theirs)}, but this run has {', '.join(here)}, "
        f"so kernels and times may differ; {advice}"
    )


def _is_among(key: str, logged: str, values: Sequence[str]) -> bool:
    if key == "version":  # a patch release seldom changes a kernel
        return minor_version(logged) in map(minor_version, values)
    return logged in values
