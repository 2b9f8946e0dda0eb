"""--vary: checks what is asked for against the problems of a run."""

from collections.abc import Sequence
from math import prod

from benchpy.drivers import get_driver
from benchpy.drivers.common.varying import SETTINGS_THAT_VARY, option_of, refusal
from benchpy.model.errors import InputError, suggest
from benchpy.model.variant import Variant, Varied, variants_of
from benchpy.parsers.batch import MAX_PROBLEMS
from benchpy.workflows.request import SETTINGS, Request
from benchpy.workflows.sources import Source

MAX_VARIANTS = 64
_TARGET_OPTIONS = ("lib", "isa", "threads")


def checked_variants(request: Request, source: Source) -> list[Variant]:
    """The variants of --vary. Raises `InputError` unless each value suits some problem."""
    if request.vary and request.all_impls:
        raise InputError("--vary cannot go with --all-impls, since each variant has its own")
    count = prod(len(each.values) for each in request.vary)
    if count > MAX_VARIANTS:
        raise InputError(f"--vary: {count:,} variants, where a run has at most {MAX_VARIANTS}")
    if count * source.count > MAX_PROBLEMS:
        raise InputError(f"--vary: the input expands to more than {MAX_PROBLEMS:,} problems")
    names = [each.option for each in request.vary]
    for each in request.vary:
        if names.count(each.option) > 1:
            raise InputError(f"--vary {each.option}: it is given twice; join its values by commas")
        _check_name(each.option, source.drivers)
        _check_values(each, source)
    return variants_of(request.vary)


def _check_name(name: str, drivers: Sequence[str]) -> None:
    if name in ("dt", *SETTINGS_THAT_VARY) or any(option_of(driver, name) for driver in drivers):
        return
    if name in _TARGET_OPTIONS:
        raise InputError(f"--vary {name}: --{name} itself takes a list, and times it side by side")
    if name.replace("-", "_") in SETTINGS:
        raise InputError(f"--vary {name}: this is a setting of the run, and no part of a problem")
    known = [
        o.name for each in drivers for o in get_driver(each).options if option_of(each, o.name)
    ]
    hint = suggest(name, [*known, *SETTINGS_THAT_VARY])
    raise InputError(f"--vary {name}: no problem has this option; {hint}")


def _check_values(varied: Varied, source: Source) -> None:
    name = varied.option
    for value in varied.values:
        first_reason = ""
        for problem in source:
            if not (reason := refusal(problem, name, value)):
                break
            if option_of(problem.driver, name) or name in ("dt", *SETTINGS_THAT_VARY):
                first_reason = first_reason or reason
        else:
            raise InputError(f"--vary {name}={value}: no problem takes it: {first_reason}")
