"""Real oneDNN bugs are caught on the version that has them, and gone on the one that mends them."""

import pytest

from tests.support import recorded, usable_isas

BUGS = {
    "s8_conv_one_channel": (
        "3.11", "3.13", 2,
        "conv --dt=s8:s8:s32 --dir=FWD_I mb1_ic1oc1_ih32oh16kh2sh2dh0ph0_iw64ow64kw4sw1dw0pw1",
    ),
    "matmul_comparison_overread": (
        "3.11", "3.13", 2, "matmul --attr-post-ops=ge:f32:per_oc 16x32:32x17",
    ),
    "gemv_with_sum": (
        "3.11", "3.13", 2,
        "matmul --dt=f32 --stag=ab --wtag=ba --dtag=ab --attr-post-ops=sum 1x3808:3808x246",
    ),
    "reorder_zero_point": (
        "bundled", "3.13", 2,
        "reorder --sdt=u8 --ddt=f32 --stag=abdc --dtag=abcd --attr-zero-points=src:common:1 "
        "1x32x128x33",
    ),
    "transposed_matmul_on_four_threads": (
        "bundled", "3.13", 4, "matmul --stag=acb --wtag=abc --dtag=abc 2x16x2048:2x2048x16",
    ),
    "two_linear_post_ops": (
        "2.6", "bundled", 2,
        "conv --dir=FWD_I --attr-post-ops=linear:2:1+linear:3:5 mb1ic16ih8oc16oh8kh3ph1",
    ),
    "strided_int8_deconv": ("2.6", "bundled", 2, "deconv --dt=u8:s8:f32 ic16id5oc16od9kd1sd2pd0"),
}  # fmt: skip


@pytest.mark.parametrize("bug", BUGS)
def test_bug_is_caught(bug):
    if "avx512_core_bf16" not in usable_isas():
        pytest.skip(f"{bug} is in a kernel for AVX-512 with VNNI and bf16")
    bad, good, threads, problem = BUGS[bug]
    target = f"--lib={bad},{good} --isa=avx512_core_bf16 --threads={threads}"
    run = recorded(problem, "--mode=C", target)
    assert run.statuses[0] in ("failed", "crashed"), run.out
    assert run.statuses[1] == "passed", run.out


def test_an_earlier_problems_kernel_does_not_hide_a_bug():
    """With a size of 1 the two layouts are equal to the primitive cache, but not to the kernel."""
    if "avx512_core" not in usable_isas():
        pytest.skip("the bug was seen with AVX-512")
    problems = "lnorm --attr-post-ops=add:f32:per_oc --tag=abx,axb 2x1x32"
    assert recorded(problems, "--lib=3.13 --mode=C --jobs=1").statuses == ["passed", "failed"]
