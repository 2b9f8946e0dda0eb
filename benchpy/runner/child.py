"""The main loop of a worker process."""

from multiprocessing.connection import Connection
from pathlib import Path

import xxhash

from benchpy.model.errors import InputError, ProblemEnded
from benchpy.native.backend import open_library
from benchpy.native.system import die_with_parent
from benchpy.runner.marker import Marker


def main(pipe: int, marker: int, path: str) -> None:
    """Answers each (method, arguments) with (True, value) or (False, exception)."""
    die_with_parent()
    connection = Connection(pipe)
    try:
        api = open_library(path)
        library = api.library
        facts = {"isa": library.effective_isa(), "threads": library.threads()}
    except (InputError, ProblemEnded) as error:
        connection.recv()
        connection.send((False, InputError(str(error))))
        return
    method, arguments = connection.recv()
    if method == "describe":
        facts |= {"version": library.version_text, "runtime": library.runtime}
        facts |= {"commit": library.commit, "core_path": library.core_path()}
        if arguments[0]:
            facts["content_hash"] = xxhash.xxh3_128_hexdigest(Path(path).read_bytes())
        connection.send((True, facts))
        return

    # Only now: numpy loads the system's libstdc++, which may be too old for the library.
    from benchpy.runner.service import Service

    service = Service(api, Marker(marker), *arguments)
    connection.send((True, None))
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            service.release()
            api.close()
            return
        connection.send(service.serve(method, arguments))
