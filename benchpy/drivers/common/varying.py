"""--vary: sets options on a problem, with the other changes that must follow from them."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from benchpy.drivers import get_driver
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Controls, Problem
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.model.variant import Variant
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.settings import SETTING_OPTIONS
from benchpy.parsers.values import Each

# Of the settings, only this one changes what is timed, and not how.
SETTINGS_THAT_VARY = {o.name: o for o in SETTING_OPTIONS if o.name == "cold-cache"}
_TAGS = ("stag", "wtag", "dtag")
_QUANTIZATION = ("attr-scales", "attr-zero-points", "attr-precomputed-reductions")
_Changes = dict[str, Any]
_Consequence = tuple[_Changes, str]  # with its description


class VariedProblem(NamedTuple):
    problem: Problem
    controls: Controls = ()
    adjustments: tuple[str, ...] = ()


@cache
def option_of(driver: str, name: str) -> Option[Any] | None:
    """The option of that name or alias, if it is a part of the driver's problems."""
    try:
        # --vary takes either separator. `find_option` tries underscores, and then dashes.
        option = get_driver(driver).find_option(name.replace("-", "_"))
    except InputError:
        return None
    return option if option.scope in (Scope.PROBLEM, Scope.STICKY, Scope.SHAPE) else None


def varied(problem: Problem, variant: Variant) -> VariedProblem:
    """The problem under a variant. If it cannot take an option, its adjustments say why."""
    controls: Controls = ()
    adjustments: list[str] = []
    chosen = {name for name, _ in variant.choices}
    for name, text in variant.choices:
        if setting := SETTINGS_THAT_VARY.get(name):
            controls += ((name, setting.validated(text)),)
            continue
        try:
            problem, descriptions = _with_option(problem, name, text, chosen)
        except InputError as error:
            descriptions = [f"stays as it was: {error}"]
        adjustments += descriptions
    return VariedProblem(problem, controls, tuple(dict.fromkeys(adjustments)))


def refusal(problem: Problem, name: str, text: str) -> str:
    """Why a problem cannot take a value. It is empty if it can."""
    try:
        if setting := SETTINGS_THAT_VARY.get(name):
            setting.validated(text)
        else:
            _with_option(problem, name, text, {name})
    except InputError as error:
        return str(error)
    return ""


def _with_option(
    problem: Problem, name: str, text: str, chosen: set[str]
) -> tuple[Problem, list[str]]:
    option = option_of(problem.driver, name)
    if name == "dt" and not (option and _takes(option, text)):
        consequences = list(_types_follow(problem, text))
        changes: _Changes = {}
    elif option:
        changes = {option.name: text} | ({option.clears: ""} if option.clears else {})
        consequences = list(_consequences(problem, option, option.validated(text)))
    else:
        raise InputError(f"{problem.driver} has no --{name}")
    descriptions = []
    for further, description in consequences:
        # What the user varies as well is not ours to change.
        if further := {key: value for key, value in further.items() if key not in chosen - {name}}:
            changes |= further
            descriptions.append(description)
    if name == "dt":
        _check_direction(problem, text)
    changed = problem.replace(changes)
    if name == "dt" and _lacks_scales(problem, changed):
        descriptions.append("no scales or conversions are added, which a real model may need")
    return changed, descriptions if changed != problem else []


def _lacks_scales(before: Problem, after: Problem) -> bool:
    """Whether a variant has brought in integer types, and nothing scales them."""
    was_quantized, is_quantized = (
        any(map(is_integer, each.options.values["dt"][:2])) if _has_weights(each) else False
        for each in (before, after)
    )
    return is_quantized and not was_quantized and not after.attributes.scales


def _has_weights(problem: Problem) -> bool:
    return bool(option_of(problem.driver, "wtag") and option_of(problem.driver, "bia-dt"))


def _check_direction(problem: Problem, types: str) -> None:
    """Refuses integer types for a backward pass.

    The library calls such a problem invalid, which would fail the run for our own choice.
    """
    values = problem.options.values
    is_backward = str(values.get("dir", values.get("prop", ""))).startswith("BWD")
    source = types.lower().partition(":")[0]
    if is_backward and source in DTYPES and is_integer(source):
        raise InputError("a backward pass takes no integer types")


def _takes(option: Option[Any], text: str) -> bool:
    try:
        option.validated(text)
    except InputError:
        return False
    return True


def _types_follow(problem: Problem, text: str) -> Iterator[_Consequence]:
    """Gives the types of a product to a layer that has fewer, or that names them otherwise."""
    types = text.lower().split(":")
    for name in types:
        if name not in DTYPES:
            raise InputError(f"'{name}' is no data type; {suggest(name, DTYPES)}")
    if len(types) not in (1, 3):
        raise InputError(f"{problem.driver} takes no --dt with {len(types)} types")
    source = types[0]
    weights = types[1] if len(types) == 3 else source
    values, driver = problem.options.values, problem.driver
    if driver == "reorder":
        if values["sdt"] != values["ddt"]:
            raise InputError("a reorder that converts keeps its types")
        dtype = weights if _is_for_weights(values["dtag"], values["stag"]) else source
        yield {"sdt": dtype, "ddt": dtype}, "reorders take the new types, and keep their layouts"
    elif names := [name for name in ("dt", "sdt", "ddt", "cfg") if name in values]:
        changes = {name: _for_each(driver, name, values[name], source) for name in names}
        yield changes, f"{driver} takes the type of the source, {source}"
    else:
        raise InputError(f"{driver} has no --dt")


def _for_each(driver: str, name: str, old: Any, dtype: str) -> str:
    option = option_of(driver, name)
    return ":".join([dtype] * len(old)) if option and isinstance(option.kind, Each) else dtype


def _is_for_weights(*tags: str) -> bool:
    """Whether a tag is blocked along another axis than b, as no activation's is."""
    return any(set(filter(str.isupper, letter_tag(tag))) - {"B"} for tag in tags)


def _is_blocked(tag: str) -> bool:
    return (letters := letter_tag(tag)) not in SPECIAL_TAGS and not letters.islower()


def _consequences(problem: Problem, option: Option[Any], new: Any) -> Iterator[_Consequence]:
    values = problem.options.values
    if values.get(option.name, new) == new:
        return
    has_weights = _has_weights(problem)
    if option.name == "dt" and has_weights:
        yield from _of_new_types(values, *new[:2])
    elif option.name in (*_TAGS, "tag"):
        if any(values.get("strides", ())):
            yield {"strides": ""}, "strides give way to the new layout"
        if option.name == "stag" and has_weights:
            yield from _of_new_source_layout(values, new)


def _of_new_types(values: Mapping[str, Any], source: str, weights: str) -> Iterator[_Consequence]:
    if blocked := [name for name in _TAGS if _is_blocked(values[name])]:
        yield dict.fromkeys(blocked, "any"), "the library chooses blocked layouts anew"
    bias = values["bia-dt"]
    both_integers = bias != "undef" and is_integer(bias) and is_integer(source)
    if bias not in ("undef", "f32", source) and not both_integers:
        yield {"bia-dt": "f32"}, f"a bias in {bias} becomes f32"
    was_quantized = any(map(is_integer, values["dt"][:2]))
    used = [name for name in _QUANTIZATION if values[name]]
    if was_quantized and used and not (is_integer(source) or is_integer(weights)):
        yield dict.fromkeys(used, ""), "scales and zero points go, with the integers"


def _of_new_source_layout(values: Mapping[str, Any], new: str) -> Iterator[_Consequence]:
    if values["dtag"] != "any":
        yield {"dtag": new}, "the destination takes the layout of the source"
    if _is_blocked(values["wtag"]):
        yield {"wtag": "any"}, "the library chooses blocked layouts anew"
