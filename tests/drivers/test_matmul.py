from itertools import product

import numpy as np
import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.errors import InputError, Skipped
from benchpy.model.fills import Computed
from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Role
from benchpy.model.plan import Inputs
from benchpy.parsers.batch import Batch
from benchpy.verify.fills import generate
from tests.support import recorded


def evaluate(line):
    """The inputs of a problem and its expected outputs, without the library."""
    problem = parse_problem(f"--{line}")
    plan = get_driver(problem.driver).plan(problem)
    inputs = Inputs()
    inputs.exact = plan.exact
    inputs.layouts = {n: layout_of_tag(t.dims, t.dtype, "abx") for n, t in plan.tensors.items()}
    for name, tensor in plan.tensors.items():
        if tensor.role is not Role.OUT and not isinstance(tensor.fill, Computed):
            inputs[name] = generate(tensor, tensor.fill, 1).astype(np.float64)
    inputs.update(plan.derive(inputs) if plan.derive else {})
    return inputs, {name: result.value for name, result in plan.reference(inputs).items()}


def expand(text):
    batch = Batch(get_driver("matmul"), text.split())
    batch.survey()
    return [str(problem) for problem in batch]


def test_batches_bias_and_grouped_quantization_match_naive_loops():
    x, out = evaluate(
        "matmul --dt=u8:s4:f32 --attr-scales=src:per_ocic:f32:1x4+wei:per_ocic:f32:2x3 "
        "--attr-zero-points=wei:per_oc --attr-precomputed-reductions=src:per_tensor:s32:1x4 "
        "--bia-dt=f32 --bia_mask=5 2x3x8:1x8x6"
    )
    for b, m, n in product(range(2), range(3), range(6)):
        terms = (
            x["src"][b, m, k]
            * x["scales.src"][0, m, k // 4]
            * (x["wei"][0, k, n] - x["zero_points.wei"][0, 0, n])
            * x["scales.wei"][0, k // 2, n // 3]
            for k in range(8)
        )
        assert out["dst"][b, m, n] == sum(terms) + x["bia"][b, 0, n]
    assert x["precomputed_reductions.src"][1, 2, 1] == x["src"][1, 2, 4:].sum()


def test_each_group_of_rows_has_its_own_weights_bias_and_factor():
    x, out = evaluate(
        "matmul --grouped=0:3:2+0+3 --attr-post-ops=mul:f32:0+mul:f32:3:grouped "
        "--bia-dt=f32 5x4:3x4x6"
    )
    assert list(x["src#1"]) == list(x["dst#1"]) == list(x["post_op1.src1#1"]) == [2, 2, 5]
    for m, g in enumerate([0, 0, 2, 2, 2]):
        row = (x["src"][m] @ x["wei"][g] + x["bia"][g]) * x["post_op0.src1"][g]
        assert (out["dst"][m] == row * x["post_op1.src1"][m]).all()


def test_each_group_of_terms_has_its_own_result():
    line = "--matmul --grouped=1:3:4+0+8 5x12:12x6"
    x, out = evaluate(line[2:])
    assert str(parse_problem(line)) == line
    assert list(x["src#1"]) == list(x["wei#1"]) == [4, 4, 12]
    assert out["dst"].shape == (3, 5, 6)
    for g, terms in enumerate([range(4), range(0), range(4, 12)]):
        for m, n in product(range(5), range(6)):
            assert out["dst"][g, m, n] == sum(x["src"][m, k] * x["wei"][k, n] for k in terms)


@pytest.mark.parametrize("kind", ["csr", "coo"])
def test_sparse_weights_are_sorted_distinct_and_multiply_as_dense(kind):
    x, out = evaluate(f"matmul --encoding=:{kind}+0.75: 3x10:10x8")
    rows, columns = x["wei#1"], x["wei#2"]
    if kind == "csr":
        rows, columns = np.repeat(np.arange(10), np.diff(x["wei#2"])), x["wei#1"]
    assert len(rows) == 20
    assert (np.diff(rows * 8 + columns) > 0).all()
    dense = np.zeros((10, 8))
    dense[rows, columns] = x["wei"]
    assert (out["dst"] == x["src"] @ dense).all()


def test_packed_weights_have_the_stated_number_of_values():
    x, _ = evaluate("matmul --dt=u8:s8:s32 --encoding=:packed+0.75: 3x16:16x8")
    assert np.count_nonzero(x["wei"]) == 32


def test_mx_scales_put_each_groups_peak_in_the_top_binade():
    x, out = evaluate("matmul --dt=f32:f32:f4_e2m1 --attr-scales=dst:mx:e8m0:1x32 3x8:8x64")
    peaks = abs(out["dst"]).reshape(3, 2, 32).max(2)
    assert ((peaks >= 4) & (peaks <= 6)).all()
    scaled = x["src"] @ x["wei"] / out["scales.dst"].repeat(32, 1)
    assert abs(scaled).max() > 6
    assert (out["dst"] == scaled.clip(-6, 6)).all()


def test_bias_masks_multiply_only_with_a_bias():
    assert expand("--bia_dt=undef,f32 --bia_mask=1,2 2x3:3x4:2x4") == [
        "--matmul 2x3:3x4",
        "--matmul --bia-dt=f32 --bia_mask=1 2x3:3x4",
        "--matmul --bia-dt=f32 2x3:3x4",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2x3:4x5", "K=3"),
        ("3:3", "two dimensions"),
        ("2x2x3:3x3x4", "batch sizes 2 and 3"),
        ("2x3:3x4:2x5", "the product is 2x4"),
        ("2x3:2x3x4", "needs --grouped"),
        ("--attr-post-ops=mul:f32:3:grouped 2x3:3x4", "needs --grouped"),
        ("--stag=abc 2x3:3x4", "3 dimensions"),
        ("--encoding=csr 2x3:3x4", "two colons"),
        ("--encoding=::csr 2x3:3x4", "destination"),
        ("--encoding=packed:: 2x3:3x4", "only the weights"),
        ("--encoding=csr+2:: 2x3:3x4", "outside 0 to 1"),
        ("--grouped=2:2:1+1 2x3:2x3x4", "only dimension 0"),
        ("--grouped=1:2:1+1 2x3:3x4", "need the shape Mx2:2xN"),
        ("--grouped=1:2:1+2 2x3:2x3x4", "need the shape Mx3:3xN"),
        ("--grouped=0:3:1+1 2x3:2x3x4", "3 groups, but 2 sizes"),
        ("--grouped=0:2:1+2 2x3:2x3x4", "need the shape 3xK:2xKxN"),
        ("--grouped=0:2:0+2:1 2x3:2x3x4", "has 2 rows"),
    ],
)
def test_bad_input_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        expand(text)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--runtime_dims_masks=1:0", "needs a layout"),
        ("--stag=ab --runtime_dims_masks=2:0", "K must"),
        ("--attr-scales=wei:per_ocic:f32:4x1", "do not divide"),
        ("--encoding=csr:csr:", "only one operand"),
    ],
)
def test_meaningless_combinations_are_skipped(options, reason):
    with pytest.raises(Skipped, match=reason):
        evaluate(f"matmul {options} 2x6:6x4")


@pytest.mark.parametrize(("name", "count"), [("bert_base", 6), ("llama3_8b", 22)])
def test_bundled_models_expand(name, count):
    assert len(expand(f"--batch={name}")) == count


def test_slices_of_large_problems_keep_their_groups_of_scales():
    run = recorded(
        "matmul --lib=3.13 --mode=C --jobs=1 --bia-dt=f32 --bia_mask=3",
        "--attr-post-ops=add:f32:per_tensor 2100x160:160x3",
        "--dt=f32:u4:f32 --attr-fpmath=bf16:true --attr-scales=wei:per_ocic:f32:32x1",
        "--attr-zero-points=wei:per_ocic:u4:32x1 1x96:96x3200",
    )
    assert run.statuses == ["passed", "passed"], run.out


def test_newer_features_name_the_version_that_they_need():
    run = recorded(
        "matmul --lib=bundled --mode=C --jobs=1 --encoding=coo:: 4x8:8x4",
        "--reset --attr-dropout=0.5 4x8:8x4",
    )
    assert run.statuses == ["unsupported"] * 2
    assert "needs oneDNN 3.9" in run.results[0]["reason"]
    assert "needs oneDNN 3.6" in run.results[1]["reason"]


def test_half_a_byte_beside_a_4_bit_result_is_not_judged():
    run = recorded("matmul --lib=3.13 --mode=C --dt=f32:f32:f4_e2m1 1x1:1x1")
    assert run.statuses == ["passed"]


def test_precomputed_reductions_of_an_empty_source():
    x, out = evaluate(
        "matmul --dt=s8:s4:f32 --attr-zero-points=wei:common:2 "
        "--attr-precomputed-reductions=src:per_tensor:s32:1x32 3x0:0x2"
    )
    assert x["precomputed_reductions.src"].shape == (3, 0)
    assert out["dst"].tolist() == [[0, 0]] * 3


def test_types_that_a_version_predates_are_unsupported():
    run = recorded("matmul --lib=bundled --mode=C --dt=s8:u8:s32,f32:u8:f32 2x3:3x4")
    assert run.statuses == ["unsupported"] * 2
    assert "needs oneDNN 3.6" in run.results[0]["reason"]
