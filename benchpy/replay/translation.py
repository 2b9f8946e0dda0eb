"""One record of a verbose log as a problem."""

import re
from functools import cache, lru_cache

from benchpy.drivers import driver_summaries, get_driver
from benchpy.drivers.common.base import DIR, Driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.parsers.log.attributes import attribute_options
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.log.records import LoggedLine
from benchpy.parsers.log.split_lines import Reading
from benchpy.parsers.log.tensors import Mangled

ANY_TAG = "--allow-enum-tags-only=false"
_PRIMITIVE = re.compile(r"[a-z][a-z_]{1,39}")
_AUXILIARY = re.compile(r"(?:[a-z_-]+:(?:[a-z\d_.:+-]*|[A-Z]+)(?: +|$))*")
_USUAL_TENSOR = re.compile(
    r"(diff_)?(src|wei|bias?|dst|data|diff|stats|ws|scale|shift)(\d|_layer|_iter(_c)?|_\w{4,8})?"
)
_USUAL_TAG = re.compile(r"[a-l]*|[a-lA-L]+(\d+[a-l])+|any|csr|coo|packed")
_USUAL_IMPL = re.compile(r"[a-z\d_:+]*")
_USUAL_PROP = re.compile(r"undef|forward_(training|inference)|backward(_data|_weights)?")
_OPTION = re.compile(r"--[\w-]+(=[\w:.+*-]+)?")


@cache
def _drivers_by_log_name() -> dict[str, Driver]:
    drivers = map(get_driver, driver_summaries())
    return {name: driver for driver in drivers for name in driver.log_names}


def driver_of(record: LoggedLine) -> str:
    """The name of a record's driver, or the log's own name for a primitive that has none."""
    primitive = record.primitive.removesuffix("_v2")
    driver = _drivers_by_log_name().get(primitive)
    return driver.name if driver else primitive


def reading_of(record: LoggedLine) -> Reading:
    try:
        _, call = translate(record)
    except Mangled:
        return Reading.MANGLED
    except InputError:
        return Reading.PLAUSIBLE
    return Reading.EXACT if _has_usual_words(call) else Reading.PLAUSIBLE


def _has_usual_words(call: LoggedCall) -> bool:
    """Whether even the parts that a problem does not depend on are free of other text."""
    if call.substituted or not _USUAL_IMPL.fullmatch(call.record.impl):
        return False
    if not _USUAL_PROP.fullmatch(call.record.prop):
        return False
    return all(
        _USUAL_TENSOR.fullmatch(tensor.name) and _USUAL_TAG.fullmatch(tensor.tag)
        for tensor in call.tensors
    )


@lru_cache(maxsize=20_000)  # a record is checked as it is read, and made a problem later
def translate(record: LoggedLine) -> tuple[Problem, LoggedCall]:
    """The problem of a record, and the call with its assumptions.

    Raises `Mangled` for what oneDNN cannot have written. The text of any other `InputError`
    completes a sentence that starts "left out 2 lines".
    """
    primitive = record.primitive.removesuffix("_v2")
    if not _PRIMITIVE.fullmatch(primitive):
        raise Mangled
    if not (driver := _drivers_by_log_name().get(primitive)):
        raise InputError(f"of the primitive '{primitive}' (it has no driver)")
    if "*" in record.problem and re.fullmatch(r"[\d*x:bmnk]+", record.problem):
        raise InputError("with run-time sizes (the log lacks them)")
    if not _AUXILIARY.fullmatch(record.auxiliary):
        raise Mangled
    call = LoggedCall(record)
    try:
        values = {option.name: text for option, text in driver.from_log(call).items()}
        if any(option.name == DIR.name for option in driver.own_options):
            values.setdefault(DIR.name, call.direction)
        if driver.attribute_options:
            values |= attribute_options(call)
    except (ValueError, TypeError, IndexError):  # a field with too few parts, or too many
        raise Mangled from None
    words = [f"--{driver.name}", *(f"--{name}={text}" for name, text in values.items() if text)]
    if not all(map(_OPTION.fullmatch, words)) or not _is_shape(driver, call.descriptor):
        raise Mangled
    try:
        try:
            problem = driver.problem(" ".join([*words, call.descriptor]))
        except InputError:  # the library also picks layouts that its enumeration lacks
            problem = driver.problem(" ".join([*words, ANY_TAG, call.descriptor]))
    except InputError as error:
        raise InputError(f"that {driver.name} cannot read ({error})") from None
    return problem, call


def _is_shape(driver: Driver, descriptor: str) -> bool:
    try:
        driver.validated(descriptor, "")
    except InputError:
        return False
    return " " not in descriptor
