"""The main loop of a worker process."""

import gc
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import xxhash

from benchpy.model.errors import InputError, ProblemEnded
from benchpy.native.api import Api
from benchpy.native.backend import open_library
from benchpy.native.effective_isa import effective_isa
from benchpy.native.system import die_with_parent
from benchpy.worker.messages import Describe, LibraryFacts
from benchpy.worker.status_page import StatusPage


def main(pipe: int, page: int, path: str) -> None:
    """Answers each message with its value, or with the exception that it ended in."""
    die_with_parent()
    connection = Connection(pipe)
    try:
        api = open_library(path)
        facts = _facts(api)
    except (InputError, ProblemEnded) as error:
        connection.recv()
        connection.send(InputError(str(error)))
        return
    service = None
    while True:
        try:
            message = connection.recv()
        except (EOFError, ConnectionError):  # the parent is done, or gone
            break
        answer: Any
        if isinstance(message, Describe):
            answer = (
                facts._replace(content_hash=_content_hash(path)) if message.with_hash else facts
            )
        else:
            if service is None:
                # Only now: numpy loads the system's libstdc++, which may be too old for oneDNN.
                from benchpy.worker.service import Service

                service = Service(api, StatusPage(page))
                gc.freeze()  # all that exists by now stays for good
                gc.enable()
            answer = service.answer(message)
        with suppress(ConnectionError):
            connection.send(answer)
    if service:
        service.release()
    api.close()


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
        content_hash="",
    )


def _content_hash(path: str) -> str:
    digest = xxhash.xxh3_128()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()
