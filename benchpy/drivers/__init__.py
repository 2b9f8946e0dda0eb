"""One module per primitive, named as its command. Each defines one `Driver` class."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from benchpy.model.errors import InputError, suggest
from benchpy.model.files import module_summaries

if TYPE_CHECKING:
    from benchpy.drivers.common.base import Driver
    from benchpy.model.problem import Problem

DRIVER_CLASSES: dict[str, type["Driver"]] = {}  # by module; each adds itself as it is defined


@cache
def driver_summaries() -> dict[str, str]:
    return module_summaries(__file__)


@cache
def get_driver(name: str) -> "Driver":
    import_module(f"{__name__}.{name}")
    return DRIVER_CLASSES[name](name)


def find_driver(name: str) -> "Driver | None":
    return get_driver(name) if name in driver_summaries() else None


def require_driver(written: str) -> "Driver":
    """The driver of that name, with or without the dashes of a canonical line."""
    name = written.removeprefix("--")
    if name not in driver_summaries():
        raise InputError(f"no driver '{written}'; {suggest(name, driver_summaries())}")
    return get_driver(name)


def parse_problem(line: str) -> "Problem":
    """Makes a Problem of a line such as `--matmul 8x8:8x8`. Raises `InputError` if it is none."""
    if not isinstance(line, str):
        raise InputError(f"expected a problem's line as text, but found {line!r}")
    return require_driver(line.partition(" ")[0]).problem(line)
