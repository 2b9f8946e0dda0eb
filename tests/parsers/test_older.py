"""Older spellings keep their meaning."""

import numpy as np
import pytest

from benchpy.drivers import get_driver
from benchpy.model.layout import layout_of_tag
from benchpy.model.plan import Inputs
from benchpy.parsers.batch import Batch
from benchpy.ref.bounded import bounded

SHAPES = {"conv": "ic4ih5oc4kh1", "matmul": "2x3:3x4"}


def problems(driver, text):
    return list(Batch(get_driver(driver), text.split()))


@pytest.mark.parametrize(
    ("driver", "older", "today"),
    [
        ("conv", "--cfg=u8s8u8,f32,s8s8s32_wino", "--dt=u8:s8:u8,f32,s8:s8:s32"),
        ("conv", "--cfg=bf16bf16f32", "--dt=bf16:bf16:f32"),
        ("conv", "--cfg=bf16bf16bf16", "--dt=bf16 --dir=FWD_D --bia-dt=bf16"),
        ("conv", "--cfg=bf16bf16bf16 --dir=FWD_I", "--dt=bf16 --dir=FWD_I"),
        ("conv", "--cfg=bf16bf16bf16 --dt=bf16", "--dt=bf16"),
        ("conv", "--dir=FWD_I --bia_dt=f32", "--dir=FWD_I --bia-dt=f32"),
        ("matmul", "--cfg=bf16bf16bf16 --bia_dt=f32", "--dt=bf16 --bia-dt=f32"),
        (
            "conv",
            "--attr-scales=src:common:0.5*+wei:per_oc:2*",
            "--attr-scales=src:common:0.5+wei:per_oc",
        ),
        ("conv", "--attr-zero-points=src:common:3*+dst:none", "--attr-zero-points=src:common:3"),
        ("conv", "--attr-post-ops='sum:0.5;relu'", "--attr-post-ops=sum:0.5+relu"),
        ("conv", "--attr-post-ops=dw_k3s2p1:u8", "--attr-post-ops=dw:k3s2p1:u8"),
        (
            "conv",
            "--attr-post-ops=dw_k3s1p1:u8:common:2+relu",
            "--attr-post-ops=dw:k3s1p1:u8+linear:2+relu",
        ),
        (
            "conv",
            "--attr-oscale=,common:2* --attr-post-ops=relu",
            "--attr-post-ops=relu,linear:2+relu",
        ),
        ("conv", "--attr-oscale=per_oc:2.25", "--attr-post-ops=mul:f32:per_oc"),
        ("matmul", "--cfg=u8s8u8 --attr-oscale=per_oc:2", "--dt=u8:s8:u8 --attr-scales=wei:per_oc"),
    ],
)
def test_options(driver, older, today):
    shape = SHAPES[driver]
    assert problems(driver, f"{older} {shape}") == problems(driver, f"{today} {shape}")


@pytest.mark.parametrize(
    ("older", "today"),
    [
        ("m10n20k30", "10x30:30x20"),
        ("mb2_k30m10n20", "2x10x30:2x30x20"),
        ('m1n2k3n"n1"', '1x3:3x2_n"n1"'),
    ],
)
def test_matmul_descriptor(older, today):
    assert problems("matmul", older) == problems("matmul", today)


def test_the_output_scale_multiplies_the_bias_too():
    (problem,) = problems("ip", "--cfg=u8s8f32 --attr-oscale=common:0.5 mb1ic1oc1")
    inputs = Inputs(src=np.float32([[3]]), wei=np.float32([[4]]), bia=np.float32([10]))
    plan = get_driver("ip").plan(problem)
    inputs.exact = True
    inputs.layouts = {t.name: layout_of_tag(t.dims, t.dtype, "abx") for t in plan.operation.tensors}
    result = bounded(plan.reference(inputs)["dst"])
    assert result.value.item() == (3 * 4 + 10) * 0.5
