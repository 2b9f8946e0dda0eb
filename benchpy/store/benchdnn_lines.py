"""The problem that a line of benchdnn's output is about."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from benchpy.drivers import driver_summaries, find_driver, get_driver
from benchpy.drivers.common.base import Driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.tags import letter_tag
from benchpy.parsers.descriptors import split_name
from benchpy.parsers.values import TAG


class Subject(NamedTuple):
    """Our canonical line for a problem, or benchdnn's own words if we cannot read them."""

    driver: str
    line: str
    name: str = ""

    @classmethod
    def of(cls, problem: Problem) -> "Subject":
        return cls(problem.driver, str(problem), problem.name)


def subject_of_repro(repro: str) -> Subject:
    words = repro.split() or [""]
    # benchdnn's own settings stand before the driver.
    words = words[next((i for i, word in enumerate(words) if "=" not in word), 0) :]
    name = words[0].removeprefix("--")
    if driver := find_driver(name):
        with suppress(InputError):
            return Subject.of(driver.problem(" ".join([f"--{name}", *words[1:]])))
    return Subject(name, " ".join(words))


def drivers_with_columns(columns: tuple[str, ...]) -> list[Driver]:
    """The drivers whose `csv` template has these columns. It does not name its driver."""
    return [d for d in map(get_driver, driver_summaries()) if d.csv_columns == columns]


def subject_of_columns(drivers: list[Driver], fields: Mapping[str, str]) -> Subject:
    """The problem of a line of the `csv` template, for the first of `drivers` that fits it."""
    marked = [d for d in drivers if any(mark in fields["impl"] for mark in d.impl_marks)]
    for driver in marked or drivers:
        with suppress(InputError):
            return Subject.of(_problem_of_columns(driver, fields))
    values = [fields[column] for column in (*drivers[0].csv_columns, "attr", "desc")]
    return Subject(drivers[0].name, ",".join(values))


def _problem_of_columns(driver: Driver, fields: Mapping[str, str]) -> Problem:
    rank = driver.shapes.rank(driver.shapes.parse(split_name(fields["desc"])[0]))
    # The template prints tags in letters, but batch files have these two at any rank.
    usual = {letter_tag(tag, rank): tag for tag in ("axb", "abx")}
    words = []
    for column in driver.csv_columns:
        option, text = driver.option_for_column(column), fields[column]
        if option and option.item_kind is TAG:
            text = ":".join(usual.get(tag, tag) for tag in text.split(":"))
        elif text == "undef":
            continue
        if option and text:
            words.append(f"--{option.name}={text}")
    return driver.problem(" ".join([f"--{driver.name}", *words, fields["attr"], fields["desc"]]))
