import pytest
from hypothesis import settings

from benchpy.native.discovery import known_libraries
from benchpy.native.install import install

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Installs the reference library once, before any parallel session needs it."""
    if not any(found.version.startswith("3.13") for found in known_libraries()):
        install("3.13")


@pytest.fixture(params=["bundled", "3.13"])
def lib(request):
    return request.param
