"""The main loop of a worker process."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from benchpy.drivers import find_driver
from benchpy.machine.topology import allowed_cpus
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.native.api import Api
from benchpy.native.backend import open_library
from benchpy.native.effective_isa import effective_isa
from benchpy.native.status_page import StatusPage
from benchpy.native.system import die_with_parent
from benchpy.worker.messages import Describe, LibraryFacts, Preload

if TYPE_CHECKING:
    from benchpy.worker.service import Service


def main(connection: int, page: int, path: str) -> None:
    """Answers each message with its value, or with the exception that it ended in."""
    die_with_parent()
    channel, all_cpus = Connection(connection), allowed_cpus()
    try:
        api = open_library(path)
        facts = _facts(api)
    except (InputError, ProblemEnded) as error:
        for message in _messages(channel):
            if not isinstance(message, Preload):
                channel.send(InputError(str(error)))
                break
        return
    service = None
    for message in _messages(channel):
        if isinstance(message, Preload):
            service = service or _new_service(api, page, all_cpus, message.drivers)
            continue
        answer: Any = facts
        if not isinstance(message, Describe):
            service = service or _new_service(api, page, all_cpus)
            answer = service.answer(message)
        with suppress(ConnectionError):
            channel.send(answer)
    if service:
        service.release()
    api.close()


def _messages(channel: Connection) -> Iterator[Any]:
    """Yields what the parent sends, until it is done or gone."""
    with suppress(EOFError, OSError):
        while True:
            yield channel.recv()


def _new_service(api: Api, page: int, all_cpus: set[int], drivers: Sequence[str] = ()) -> "Service":
    """Does the slow imports. They must follow the loading of the library.

    numpy loads the system's libstdc++, which may be too old for oneDNN.
    """
    with _unbound(all_cpus):
        from benchpy.worker.service import Service

        for name in drivers:
            find_driver(name)
    service = Service(api, StatusPage.of_file(page))
    gc.freeze()  # all that exists by now stays for good
    return service


@contextmanager
def _unbound(all_cpus: set[int]) -> Iterator[None]:
    """Lets this thread run on any CPU for a while.

    A runtime binds the first thread of every timing worker to the same core, where workers that
    start together would wait for each other.
    """
    bound_to = allowed_cpus()
    if bound_to == all_cpus:
        yield
        return
    os.sched_setaffinity(0, all_cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, bound_to)


def _facts(api: Api) -> LibraryFacts:
    library = api.library
    return LibraryFacts(
        isa=effective_isa(library),
        threads=api.threads.count,
        version=library.version_text,
        runtime=library.runtime,
        commit=library.commit,
        core_path=library.core_path(),
        pool=api.threads.pool.NAME if api.threads.pool else "",
    )
