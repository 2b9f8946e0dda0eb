"""Problems that fit in the memory only by themselves."""

import pytest

from benchpy import Session
from benchpy.runner import engine

# A timed problem's estimate is at least 128 MiB, so one of these fits and two do not.
MEMORY, FITS_ALONE, TOO_LARGE = 200 << 20, "64x64", "65536x65536"


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(engine, "free_memory", lambda: MEMORY)


def test_the_gate_times_what_fits_alone_and_blocks_on_what_does_not():
    with Session(threads=1) as session:
        words = ["--alg=relu", FITS_ALONE, TOO_LARGE]
        run = session.gate("eltwise", words, base="3.13", new="3.13", mode="P", threshold=900)
    timed, skipped = run.comparisons
    assert (timed.verdict, timed.blocks) == ("unchanged", False)
    assert (skipped.verdict, skipped.blocks) == ("missing", True)
    assert "GiB of memory" in skipped.reason and str(run.verdict) == "FAILED: 1 missing"
