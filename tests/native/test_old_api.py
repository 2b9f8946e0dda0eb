"""oneDNN 2.6 computes what oneDNN 3 would, or says why it cannot."""

import pytest

from tests.support import recorded

SHAPE = "g2mb2ic16ih5oc32kh3ph1"


def on_old(*args):
    run = recorded(*args, "--mode=C --lib=2.6")
    assert run.results
    return run


def test_scales_keep_their_meaning():
    scales = (
        "src:common:0.25+wei:per_oc,wei:common:2+dst:common:0.5,"
        "src:common:0.5+wei:per_oc+dst:common:2.25"
    )
    post_ops = ",relu,sum:0.5+relu,linear:2:1,add:f32:per_oc+abs"
    options = f"--dt=u8:s8:f32,u8:s8:s8 --attr-scales={scales} --attr-post-ops={post_ops}"
    for driver, shape in (("conv", SHAPE), ("ip", "mb3ic40oc17")):
        run = on_old(driver, "--dir=FWD_B,FWD_I", options, shape)
        assert set(run.statuses) == {"passed"}, run.out


def test_reorder_takes_scales_along_different_axes():
    scales = "src:per_dim_0+dst:per_dim_1,src:common:0.3+dst:common:2"
    run = on_old(f"reorder --sdt=s8 --ddt=f32 --stag=abx --dtag=axb --attr-scales={scales} 3x5x7")
    assert run.statuses == ["passed"] * 2, run.out


def test_scales_by_channel_can_be_timed():
    run = recorded(
        "conv --lib=2.6 --fix-times-per-prb=3 --dt=u8:s8:u8 --attr-scales=wei:per_oc", SHAPE
    )
    assert run.statuses == ["passed"]
    assert run.results[0]["time_ms"]["min"] > 0


def test_what_cannot_be_restated_is_unsupported():
    reasons = {
        "--dt=u8:s8:f32 --attr-scales=src:common:0": "a scale of 0",
        "--dt=u8:s8:f32 --bia-dt=s32 --attr-scales=src:common:2": "s32 bias",
        "--dt=u8:s8:f32 --attr-scales=wei:per_oc:bf16": "another type",
        "--dt=f32:f16:f32": "these types",
        "--attr-post-ops=hardswish:0.2:0.5": "hardswish",
        "--attr-post-ops=soft_relu:2": "needs oneDNN 2.7",
        "--attr-deterministic=true": "needs oneDNN 3.4",
    }
    run = on_old("conv", *(f"--reset {options} {SHAPE}" for options in reasons))
    for result, reason in zip(run.results, reasons.values(), strict=True):
        assert result["status"] == "unsupported"
        assert reason in result["reason"]


def test_renamed_functions_keep_their_meaning():
    run = on_old("conv --attr-post-ops=soft_relu:1,soft_relu:-1,hardswish:0.16666667:0.5", SHAPE)
    assert run.statuses == ["passed"] * 3, run.out


def test_one_descriptor_never_stands_for_two_layouts():
    run = on_old("lnorm --tag=abx:abx,abx:bac 4x6x16")
    assert run.statuses == ["passed", "unsupported"], run.out


@pytest.mark.parametrize("skipped", ["brg", "jit"])
def test_implementations_can_be_passed_over(skipped):
    (result,) = on_old(f"conv --skip-impl={skipped} ic16ih5oc16kh3ph1").results
    assert result["status"] == "passed"
    assert skipped not in result["impl"]
