"""Spreads the slices of one large problem over cores. numpy frees the interpreter as it works."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


def map_on_cores(make: Callable[[Item], Made], items: Iterable[Item], cores: int) -> Iterator[Made]:
    """As `map`, with so many items in the making at a time."""
    rest = iter(items)
    first = list(islice(rest, cores))
    if len(first) < 2:
        return map(make, chain(first, rest))
    return _map_on_threads(make, first, rest)


def _map_on_threads(
    make: Callable[[Item], Made], first: list[Item], rest: Iterator[Item]
) -> Iterator[Made]:
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(len(first)) as threads:
        # The context holds numpy's way with floating-point errors.
        pending = deque(threads.submit(copy_context().run, make, item) for item in first)
        for item in rest:
            made = pending.popleft().result()
            pending.append(threads.submit(copy_context().run, make, item))
            yield made
        while pending:
            yield pending.popleft().result()
