import numpy as np
import pytest

from benchpy.drivers import driver_summaries
from tests.support import benchpy, recorded, unexpected_failures, unexpectedly_not_run, usable_isas
from tests.ukernel import newest_library_for


@pytest.mark.parametrize("driver", driver_summaries())
def test_normal_data_raises_no_false_alarm(driver):
    words = "--mode=C --threads=2 --fill=normal --seed=3 --batch smoke --lib"
    run = recorded(driver, words, newest_library_for(driver))
    assert unexpected_failures(run) == {}
    assert unexpectedly_not_run(run) == {}
    assert run.statuses.count("passed") > run.statuses.count("mistrusted")


def test_error_is_reported_in_ulps_and_relative_l2():
    (result,) = recorded("matmul --mode=C --fill=normal 64x256:256x64").results
    error = result["error"]["dst"]
    assert error["max_ulp"] > 0.5
    assert 2**-26 < error["relative_l2"] < 16 * 2**-24


def test_seed_changes_the_data_and_order_does_not():
    def errors(arguments):
        run = recorded("matmul --mode=C --jobs=1 --fill=normal", arguments)
        return [result["error"] for result in run.results]

    alone = errors("9x64:64x9")[0]
    assert errors("5x7:7x3 9x64:64x9")[1] == alone != errors("--seed=1 9x64:64x9")[0]


def test_full_range_names_saturation_without_vnni():
    isas = ["sse41", *(isa for isa in usable_isas() if "vnni" in isa)]
    problem = "--dt=u8:s8:s32 --stag=axb --dtag=axb ic64ih5oc16kh3"
    run = recorded("conv --mode=C --lib=3.13 --fill=full-range", f"--isa={','.join(isas)}", problem)
    assert run.statuses == ["failed", *["passed"] * (len(isas) - 1)]
    assert "saturate 16-bit" in run.results[0]["reason"]


def test_tensors_come_from_npy_and_npz(tmp_path):
    np.save(tmp_path / "my source.npy", np.zeros((4, 8)))
    np.savez(tmp_path / "weights.npz", wei=np.ones((8, 3), np.float32))
    both = ["'--data=src=my source.npy,weights.npz'", "4x8:8x3"]
    assert recorded("matmul --mode=C", *both, cwd=tmp_path).statuses == ["mistrusted"]
    assert recorded("matmul --data=weights.npz 4x8:8x3", cwd=tmp_path).statuses == ["passed"]


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("src", np.zeros((8, 4)), "has shape (8, 4), but --matmul --dt=u8:s8:f32 4x8:8x3 needs"),
        ("scr", np.zeros((4, 8)), "did you mean src?"),
        ("src", np.full((4, 8), 300), "outside 0 to 255"),
        ("src", np.full((4, 8), "a"), "save it as float32 or integers"),
        ("src", np.array([{}]), "no .npy or .npz file of numbers"),
    ],
)
def test_unsuitable_data_is_refused(tmp_path, name, values, message):
    np.save(tmp_path / name, values)
    run = benchpy("matmul --dt=u8:s8:f32 4x8:8x3 --data", tmp_path / f"{name}.npy")
    assert (run.code, run.out) == (2, "")
    assert message in run.err
