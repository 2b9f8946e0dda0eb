"""References follow oneDNN's guide, and a failure says where the guide promises nothing."""

from dataclasses import replace

import numpy as np
import pytest

from benchpy import Session
from benchpy.model.attributes import Quantization
from benchpy.model.shapes import Slide
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import dynamic_scales
from benchpy.ref.pool import tied_maxima
from benchpy.ref.resampling import nearest_ties
from tests.support import recorded, usable_isas
from tests.verify.test_planted_faults import assert_caught, run_with

TO_E4M3 = "matmul --dt=f32:f32:f8_e4m3 --attr-scales=dst:{} 1x1:1x32"


def with_row(path, row):
    np.savez(path, src=np.ones((1, 1)), wei=np.reshape(row, (1, 32)))
    return path


def test_a_value_beyond_its_mx_scale_saturates(faulty, tmp_path):
    data = with_row(tmp_path / "row.npz", [500.0] * 8 + [100.0] * 24)
    words = TO_E4M3.format("mx:e8m0:1x32"), "--data", data
    assert_caught(run_with(faulty, "none", *words), "failed", "NaN in dst: 8 .* expected 448")
    assert run_with(faulty, "saturates_e4m3", *words).statuses == ["passed"]


def test_a_dynamic_scale_of_zero_is_wrong(tmp_path):
    data = with_row(tmp_path / "row.npz", [100.0] * 16 + [0.01] * 16)
    run = recorded(TO_E4M3.format("dynamic_fp:f8_e4m3:1x16"), "--mode=C --lib=3.13 --data", data)
    assert run.statuses == ["failed"]


@pytest.mark.parametrize(
    ("peak", "right", "wrong"),
    [
        (448 * 3, [3], [2.75, 3.25]),
        (0.01, [2**-9, 2**-6, 0.125], [0, 0.25]),  # too small, so any floor up to 1/8 will do
        (0, [0.125, 1], [0, 2]),
        (448 * 1000, [448], [np.nan, 416]),
    ],
)
def test_which_dynamic_scales_are_right(peak, right, wrong):
    entry = replace(Quantization("dst", "dynamic_fp", "f8_e4m3"), groups=(1, 16), mask=3)

    def is_taken(chosen):
        group = Bounded(np.full((1, 16), float(peak)))
        return dynamic_scales(group, entry, "f8_e4m3", np.full((1, 1), chosen)).value == chosen

    assert all(map(is_taken, right)) and not any(map(is_taken, wrong))


def test_halved_weights_are_not_taken_for_saturation():
    if "avx2" not in usable_isas():
        pytest.skip("the weights are halved with AVX2")
    weights = np.random.default_rng(0).choice([-3, -1, 1, 3], (16, 16, 3, 3))
    with Session("3.13", "avx2") as session:
        problem = "--dt=s8:s8:f32 ic16ih5oc16kh3"
        (result,) = session.run("conv", problem, mode="C", data={"wei": weights})
    assert result.fault.kind == "halved_weights" and "saturat" not in result.reason


def test_a_maximum_that_passes_over_nan_breaks_no_promise():
    src = np.arange(64.0).reshape(1, 1, 8, 8)
    src[0, 0, 3, 3] = np.nan
    with Session("3.13") as session:
        (result,) = session.run("pool", "--impl=ref mb1ic1ih8kh3", mode="C", data={"src": src})
    assert result.status == "failed" and result.fault.unpromised == "what NaN inputs give"
    assert result.reason.endswith("guide does not promise what NaN inputs give")


def test_the_other_neighbour_breaks_no_promise(faulty):
    run = run_with(faulty, "truncates_to_s8", "reorder --ddt=s8 4x16")
    assert_caught(run, "failed", "does not promise to which of its two neighbours")


def test_a_wrong_result_is_not_excused(faulty):
    run = run_with(faulty, "wrong", "eltwise --alg=abs 4x16")
    assert run.statuses == ["failed"] and "promise" not in run.results[0]["reason"]


def test_the_last_of_equal_maxima_breaks_no_promise(faulty, tmp_path):
    np.savez(tmp_path / "equal.npz", src=np.ones((1, 1, 2)))
    words = "pool --dir=BWD_D mb1ic1iw2kw2 --data", tmp_path / "equal.npz"
    assert run_with(faulty, "none", *words).statuses == ["passed"]
    run = run_with(faulty, "swaps_gradients", *words)
    assert_caught(run, "failed", "does not promise which of equal maxima gets the gradient")


def test_the_masks_of_ties():
    src = np.array([[[1.0, 5, 5, 0, 2, 7]]])
    assert tied_maxima(src, (Slide(6, 2, 3, 3),)).ravel().tolist() == [0, 1, 1, 0, 0, 0]
    assert nearest_ties((2,), (3,)).tolist() == [0, 1, 0]
    assert nearest_ties((4,), (2,), back=True).all()
    assert not nearest_ties((3,), (6,)).any()
