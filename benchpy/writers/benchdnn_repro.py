"""A problem as benchdnn prints it. oneDNN's scripts pair the lines of two runs by this text."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from benchpy.drivers import get_driver
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.settings import Mode, Settings
from benchpy.parsers.attribute_options import DROPOUT
from benchpy.parsers.options import COMMON_OPTIONS, ENUM_TAGS_ONLY, ISA_HINTS, Option
from benchpy.parsers.settings import benchdnn_ms, repro_flags

_FIRST_OPTIONS = (ENUM_TAGS_ONLY, ISA_HINTS)
_SETTINGS_AFTER_THE_DRIVER = ("--mem-check=", "--attr-same-pd-check=", "--cold-cache=")


def repro_line(
    problem: Problem, settings: Settings, target_flags: Sequence[str], with_defaults: bool
) -> str:
    """`with_defaults` adds the options that are at their defaults, as --canonical asks."""
    flags = []
    if settings.mode is not Mode.VERIFY or with_defaults:
        flags.append(f"--mode={settings.mode}")
    if settings.max_ms_per_prb != benchdnn_ms(settings.mode) or with_defaults:
        flags.append(f"--max-ms-per-prb={settings.max_ms_per_prb:g}")
    flags += repro_flags(replace(settings, mode=Mode.VERIFY_AND_TIME, max_ms_per_prb=0))
    if with_defaults:
        return " ".join([*flags, *target_flags, spelled_out(problem)])
    later = [flag for flag in flags if flag.startswith(_SETTINGS_AFTER_THE_DRIVER)]
    earlier = [flag for flag in flags if flag not in later]
    return " ".join([*earlier, *target_flags, f"--{problem.driver}", *later, *_words(problem)])


def spelled_out(problem: Problem) -> str:
    """The canonical line, with the options that are at their defaults too."""
    words = (
        f"--{option.name}={option.kind.format(problem[option])}"
        if option.default
        else option.word(problem[option])
        for option in get_driver(problem.driver).problem_options
    )
    return " ".join([f"--{problem.driver}", *filter(None, words), problem.descriptor])


def _words(problem: Problem) -> list[str]:
    driver = get_driver(problem.driver)
    texts = dict(word[2:].split("=", 1) for word in problem.options.text.split()[1:])
    for option, value in driver.values_that_benchdnn_prints(problem).items():
        texts[option.name] = option.kind.format(value)
    if DROPOUT.name in texts:
        texts[DROPOUT.name] = texts[DROPOUT.name].replace(":true", ":1")
    words = [f"--{name}={texts[name]}" for name in _order(driver.name) if name in texts]
    return [*words, driver.descriptor_that_benchdnn_prints(problem)]


@cache
def _order(driver_name: str) -> list[str]:
    """The options' names: the driver's own, then attributes, then those of all drivers."""
    driver = get_driver(driver_name)

    def group(option: Option[Any]) -> int:
        if option in _FIRST_OPTIONS:
            return 0
        if option in COMMON_OPTIONS:
            return 3
        is_attribute = option.name.startswith("attr-") and option not in driver.own_options
        return 2 if is_attribute else 1

    options = dict.fromkeys((*driver.order_that_benchdnn_prints, *driver.problem_options))
    return [option.name for option in sorted(options, key=group)]
