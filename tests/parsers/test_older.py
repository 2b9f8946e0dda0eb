"""Older spellings keep their meaning."""

import numpy as np
import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.errors import InputError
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
        ("conv", "--attr-post-ops=sum:2:u8", "--attr-post-ops=sum:2:0:u8"),
        ("conv", "--attr-post-ops=soft_relu", "--attr-post-ops=soft_relu:1"),
        ("conv", "--attr-post-ops='relu:0:0:3;abs:0:0:1'", "--attr-post-ops=relu+linear:3+abs"),
        ("conv", "--attr-post-ops='linear:2:1:3'", "--attr-post-ops=linear:6:3"),
        (
            "conv",
            "--attr-oscale=common:0.25 --attr-post-ops=linear:2:1+abs",
            "--attr-post-ops=linear:0.5:1+abs",
        ),
        ("conv", "--attr=post_ops='relu:0:0:3'", "--attr-post-ops=relu+linear:3"),
        (
            "conv",
            "--attr-post-ops=add:f32:per_mb_spatial+mul:f32:per_dim_23+min:f32:per_dim_03",
            "--attr-post-ops=add:f32:13+mul:f32:12+min:f32:9",
        ),
        ("conv", '--skip-impl="ref:gemm"', "--skip-impl=ref,gemm"),
        ("conv", "--attr-oscale=per_oc:2.25", "--attr-post-ops=mul:f32:per_oc"),
        ("matmul", "--cfg=u8s8u8 --attr-oscale=per_oc:2", "--dt=u8:s8:u8 --attr-scales=wei:per_oc"),
    ],
)
def test_options(driver, older, today):
    shape = SHAPES[driver]
    assert problems(driver, f"{older} {shape}") == problems(driver, f"{today} {shape}")


@pytest.mark.parametrize(
    ("driver", "older", "today", "shape"),
    [
        ("bnorm", "--flags=GS,SR", "--flags=GCH,CHR", "ic12ih5"),
        ("lnorm", "--flags=S", "--flags=CH", "6x40"),
        ("softmax", "--dt=bf16 --tag=abx", "--sdt=bf16 --ddt=bf16 --stag=abx --dtag=abx", "6x40"),
        ("softmax", "--dt=bf16 --dt=", "", "6x40"),
        ("softmax", "--tag=axb --reset", "", "6x40"),
        ("resampling", "--dt=bf16", "--sdt=bf16 --ddt=bf16", "ic12ih5oh9"),
        ("reorder", "--alg=bootstrap", "", "6x40"),
        (
            "reorder",
            "--oflag=none,conv_s8s8,gconv_zp_comp,gconv_s8s8:gconv_zp_comp",
            "--oflag=,s8s8_comp:1,zp_comp:3,s8s8_comp:3+zp_comp:3",
            "6x40",
        ),
        (
            "reorder",
            "--attr-oscale=common:0.*,per_tensor:2",
            "--attr-scales="
            + "".join(f"src:common:{2**power}," for power in range(-3, 4))
            + "src:per_tensor",
            "6x40",
        ),
        ("eltwise", "--alg=soft_relu --alpha=0", "--alg=soft_relu --alpha=1", "6x40"),
        ("eltwise", "--alg=logsigmoid --alpha=0 --beta=0", "--alg=soft_relu --alpha=-1", "6x40"),
        ("eltwise", "--alg=bounded_relu --alpha=2,6", "--alg=clip --beta=2,6", "6x40"),
        ("eltwise", "--alg=soft_relu_v2 --alpha=2", "--alg=soft_relu --alpha=2", "6x40"),
        ("matmul", "--runtime_m=true", "--runtime_dims_masks=1:0", "m6n9k12"),
        ("matmul", "--runtime_m=0,1 --runtime_k=1", "--runtime_dims_masks=2:1,3:1", "6x4:4x9"),
        ("matmul", "--runtime_mb=1 --runtime_n=1", "--runtime_dims_masks=1:5", "mb2m6n9k12"),
        (
            "matmul",
            "--attr-post-ops=bounded_relu:6+logsigmoid",
            "--attr-post-ops=clip:0:6+soft_relu:-1",
            "2x3:3x4",
        ),
        (
            "binary",
            "--attr-scales=src:common:2_src1:common:4",
            "--attr-scales=src:common:2+src1:common:4",
            "6x40:6x40",
        ),
        ("conv", "--attr=post_ops='relu'", "--attr-post-ops=relu", "ic8ih6oc8kh3"),
        (
            "matmul",
            "--attr=post_ops=sum;relu;oscale=common:2*;zero_points=src:1*_dst:-2;",
            "--attr-zero-points=src:common:1+dst:common:-2 --attr-post-ops=linear:2+sum+relu",
            "2x3:3x4",
        ),
    ],
)
def test_options_that_were_split_or_merged(driver, older, today, shape):
    found = problems(driver, f"{older} {shape}")
    assert found == problems(driver, f"{today} {shape}")
    assert [p.options.values for p in found] == [
        parse_problem(str(p)).options.values for p in found
    ]


def test_a_line_and_a_change_take_older_options_too():
    today = parse_problem("--softmax --sdt=bf16 --ddt=bf16 6x40")
    assert parse_problem("--softmax --dt=bf16 6x40") == today
    assert parse_problem("--softmax 6x40").replace({"dt": "bf16"}) == today


@pytest.mark.parametrize(
    ("driver", "text", "cause"),
    [
        ("softmax", "--dt=bf16 --ddt=s8 6x40", "older way to set --ddt; give only one"),
        ("matmul", "--attr=post_ops=relu --attr-post-ops=tanh 2x3:3x4", "give only one"),
        ("eltwise", "--alg=soft_relu_v2 6x40", "divides by alpha"),
        ("matmul", "--attr=postops=relu 2x3:3x4", "starts with none of oscale="),
    ],
)
def test_an_older_option_is_never_dropped_in_silence(driver, text, cause):
    with pytest.raises(InputError, match=cause):
        problems(driver, text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("--attr-post-ops=sum+relu:0:0:0.75 4 --attr-post-ops=,abs:0:0:2 4", "third number"),
        ("--attr-post-ops=abs+hardswish 4", "0 everywhere"),
        ("--alg=abs,hardswish 4 --dt=bf16 4", "0 everywhere"),
        ("--attr-post-ops=relu:0:0:1,'abs:0:0:2',add:f32:2:a,hardswish:0.2:0.5 4", None),
        ("--alg=hardswish --alpha=0.2 --beta=0.5 4", None),
    ],
)
def test_a_spelling_whose_meaning_has_changed_gets_one_warning(text, warning):
    warnings = Batch(get_driver("eltwise"), text.split()).survey().warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


@pytest.mark.parametrize("name", ["ref:any", "x64:gemm", "gemm:ref", "jit:avx2"])
def test_the_colon_in_an_implementations_name_separates_nothing(name):
    (problem,) = problems("conv", f"--skip-impl={name} {SHAPES['conv']}")
    assert problem.options.values["skip-impl"] == (name,)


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
