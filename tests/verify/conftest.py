import subprocess
from pathlib import Path

import pytest

from benchpy.libraries.discovery import find_library
from tests.conftest import fetch_libraries


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """A library that forwards to oneDNN 3.13 and plants the fault that FAULT names."""
    fetch_libraries()
    real, built = find_library("3.13"), tmp_path_factory.mktemp("faulty") / "libfaulty.so"
    source = Path(__file__).with_name("faulty_dnnl.c")
    link = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}", "-ldl"]
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", source, "-o", built, *link], check=True)
    return built
