from pathlib import Path

import pytest

from tests.support import forwarding_library


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """A library that forwards to oneDNN 3.13 and plants the fault that FAULT names."""
    built = tmp_path_factory.mktemp("faulty") / "libfaulty.so"
    return forwarding_library(Path(__file__).with_name("faulty_dnnl.c"), built, "-O1")
