import pytest

from benchmarks.programs import STRICT_COMPILER
from tests.verify.conftest import faulty  # noqa: F401 (a fixture)


@pytest.fixture(autouse=True)
def strict_compiler(monkeypatch):
    monkeypatch.setenv("CC", STRICT_COMPILER)
