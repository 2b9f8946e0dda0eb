"""A library with the ukernel API, which the builds that the tests fetch all lack."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from benchpy.libraries.discovery import find_library
from tests.support import forwarding_library

_SOURCE = Path(__file__).parent / "drivers" / "plain_ukernel.c"


@cache
def ukernel_library(*definitions):
    """oneDNN 3.13 with the API added in plain C. Its source lists the definitions."""
    real, folder = find_library("3.13"), tempfile.mkdtemp(prefix="ukernel-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    include = next(up / "include" for up in real.parents if (up / "include/dnnl.h").exists())
    flags = "-O1", f"-I{include}", *(f"-D{each}" for each in definitions)
    return forwarding_library(_SOURCE, f"{folder}/libukernel.so", *flags)


def newest_library_for(driver):
    """A value of --lib on which the driver runs."""
    return ukernel_library() if driver == "brgemm" else "3.13"
