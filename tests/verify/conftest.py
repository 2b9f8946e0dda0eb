from pathlib import Path

import pytest

from tests.conftest import fetch_libraries
from tests.support import forwarding_library


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """A library that forwards to oneDNN 3.13 and plants the fault that FAULT names."""
    fetch_libraries()
    built = tmp_path_factory.mktemp("faulty") / "libfaulty.so"
    return forwarding_library(Path(__file__).with_name("faulty_dnnl.c"), built, "-O1")
