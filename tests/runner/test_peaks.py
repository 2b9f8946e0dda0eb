"""Shares of the peak, on a made-up CPU with AMX, whose probes give set rates."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.result import Peak
from benchpy.model.target import LibraryInfo
from benchpy.runner.peaks import Peaks
from benchpy.writers import cells
from tests.records import result
from tests.support import ROOT

GRAPH = ROOT / "inputs/graph/graphs/mean.json"
LIBRARIES = [LibraryInfo("3.13", "libdnnl.so", "3.13.4")]
RATES = {"--dt=bf16": 1600, "--dt=f16": 1200, "--dt=u8": 3200, "--dt=f8": None, "=tf32": 800}


def peaks(rates=RATES, f32=(100,)):
    """Each probe in f32 gives the rates of `f32` in turn, and then keeps the last."""
    left = {}

    def time(jobs):
        line = str(jobs[0].problem)
        own = left.setdefault(line, [rates[word] for word in rates if word in line] or [*f32])
        return [Outcome(gflops=own.pop(0) if len(own) > 1 else own[0], gbps=50)]

    return Peaks(lambda: nullcontext(SimpleNamespace(time=time)))


def peak_of(measured, problem, gflops, gbps=1):
    return measured.added_to(result(problem=problem, gflops=gflops, gbps=gbps), LIBRARIES).peak


@pytest.mark.parametrize(
    ("problem", "arithmetic", "gflops"),
    [
        ("--matmul 4x4:4x4", "f32", 100),
        ("--matmul --attr-fpmath=any 4x4:4x4", "bf16", 1600),
        ("--matmul --attr-fpmath=bf16 4x4:4x4", "bf16", 1600),
        ("--matmul --attr-fpmath=f16 4x4:4x4", "f16", 1200),
        ("--matmul --attr-fpmath=tf32 4x4:4x4", "tf32", 800),
        ("--matmul --dt=f16 --attr-fpmath=bf16 4x4:4x4", "f16", 1200),
        ("--matmul --dt=f8_e5m2 4x4:4x4", "bf16", 1600),
        ("--matmul --dt=u8:s8:f32 --attr-fpmath=any 4x4:4x4", "int8", 3200),
        (f"--graph --attr-fpmath=any --case={GRAPH}", "bf16", 1600),
    ],
)
def test_the_peak_is_of_the_fastest_arithmetic_that_is_allowed(problem, arithmetic, gflops):
    peak = peak_of(peaks(), problem, 80)
    assert (peak.type, peak.gflops, peak.share) == (arithmetic, gflops, 80 / gflops)


def test_a_cpu_without_narrow_arithmetic_has_the_peak_of_f32():
    without = dict.fromkeys(RATES) | {"=tf32": 103}
    peak = peak_of(peaks(without), "--matmul --attr-fpmath=any 4x4:4x4", 80)
    assert (peak.type, peak.gflops) == ("f32", 103)


def test_a_probe_that_is_beaten_is_tried_again_and_gives_no_share_meanwhile():
    measured = peaks(f32=(70, 75, 110))
    found = [peak_of(measured, "--matmul 4x4:4x4", 99) for _ in range(3)]
    assert [peak and peak.share for peak in found] == [None, None, 0.9]
    assert peak_of(measured, "--matmul 4x4:4x4", 99, gbps=60) is None
    assert peak_of(measured, "--matmul 4x4:4x4", 112).share == 1


def test_a_stored_share_above_the_peak_is_not_shown():
    stored = result(peak=Peak(1.42, "compute", "f32"))
    assert cells.peak(stored) == ""
    assert cells.peak(replace(stored, peak=Peak(0.42, "compute", "f32"))) == "42% compute"
