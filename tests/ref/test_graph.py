"""The graph evaluator against plain numpy, and its bounds against kernels that round."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.plan import Inputs
from benchpy.model.shapes import whole_region
from benchpy.ref.bounded import Bounded, perhaps_rounded
from benchpy.ref.softmax import log_sum_exp, short_softmax, softmax
from benchpy.ref.storage import round_to
from tests.graphs import op, write

SEEDS = st.integers(0, 2**32)


def evaluated(line, **arrays):
    problem = parse_problem(line)
    plan, inputs = get_driver(problem.driver).plan(problem), Inputs(arrays)
    inputs.regions = {name: whole_region(dims) for name, dims in plan.shapes.items()}
    with np.errstate(all="ignore"):
        return plan.reference(inputs)


def attention(query, key, value, scale, mask, kept=lambda x: x):
    scores = query @ key * scale + mask
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    # As flash attention does, this divides only at the end.
    return kept(powers) @ value / powers.sum(-1, keepdims=True)


@given(SEEDS, st.integers(1, 40), st.sampled_from(["f32", "bf16", "f16"]), st.sampled_from([1, 8]))
def test_attention_is_within_its_bound_whether_or_not_a_kernel_rounds(seed, keys, dtype, size):
    rng = np.random.default_rng(seed)
    shapes = {"query": (1, 2, 3, 8), "key": (1, 2, 8, keys), "value": (1, 2, keys, 4)}
    arrays = {
        name: round_to(rng.standard_normal(dims) * size, dtype) for name, dims in shapes.items()
    }
    mask = np.where(rng.random((1, 1, 3, keys)) < 0.3, -np.inf, 0).astype("f")
    mask[..., 0] = 0
    arrays |= {"scale": np.float32([8**-0.5]), "mask": mask}
    line = f"--sdpa --dt={dtype} --mask=buffer_2d 1x2x3x8:1x2x8x{keys}:1x2x{keys}x4"
    expected = evaluated(line, **arrays)["dst"]
    exact = attention(**{name: x.astype(float) for name, x in arrays.items()})
    assert np.allclose(expected.value, exact, rtol=1e-9, atol=1e-12)
    for kept in (lambda x: x, lambda x: round_to(x, dtype)):
        assert (np.abs(attention(**arrays, kept=kept) - exact) <= expected.error).all()


def test_the_backward_pass_gives_the_gradients_of_the_forward_one():
    rng, shape = np.random.default_rng(0), "1x2x3x4:1x2x4x5:1x2x5x6"
    dims = {"query": (1, 2, 3, 4), "key": (1, 2, 4, 5), "value": (1, 2, 5, 6)}
    arrays = {name: rng.standard_normal(each) for name, each in dims.items()}
    arrays["scale"], diff_dst = np.float32([0.5]), rng.standard_normal((1, 2, 3, 6))
    kept = {n: x.value for n, x in evaluated(f"--sdpa --dir=FWD_D {shape}", **arrays).items()}
    found = evaluated(f"--sdpa --dir=BWD_D {shape}", **arrays, **kept, diff_dst=diff_dst)
    for name in dims:
        step = rng.standard_normal(dims[name]) * 1e-6
        moved = attention(**arrays | {name: arrays[name] + step}, mask=0)
        gradient = found[f"diff_{name}"].value
        gradient = gradient.swapaxes(-1, -2) if name == "key" else gradient
        change = ((moved - kept["dst"]) * diff_dst).sum()
        assert change == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_ops_that_the_library_has_no_kernel_for(tmp_path):
    ops = (
        op("Pow", "0:f32:2x3x4", "1", beta=1.5),
        op("BiasAddBackprop", "1", "2", data_format="NCX"),
    )
    x = np.arange(24, dtype="f").reshape(2, 3, 4)
    result = evaluated(f"--graph --case={write(tmp_path / 'a.json', *ops)}", t0=x)["t2"]
    assert np.allclose(result.value, (x**1.5).sum((0, 2)))


@given(SEEDS, st.integers(1, 300))
def test_the_short_softmax_is_the_usual_one_with_bounds_as_tight(seed, terms):
    logits = (np.random.default_rng(seed).standard_normal((3, terms)) * 5).astype("f")
    with np.errstate(all="ignore"):
        short = short_softmax(Bounded(logits), 1, "f32")
        long = softmax("SOFTMAX", logits, 1), log_sum_exp(logits, 1)
    for ours, usual in zip(short, long, strict=True):
        assert np.allclose(ours.value, usual.value, rtol=1e-12, atol=1e-12)
        assert (0.5 * usual.error <= ours.error).all() and (ours.error <= 4 * usual.error).all()


@given(SEEDS, st.sampled_from([("bf16", 8, -126), ("f16", 11, -14), ("f8_e4m3", 4, -6)]))
def test_a_value_that_is_perhaps_rounded_has_room_for_that(seed, form):
    rng, (dtype, digits, least) = np.random.default_rng(seed), form
    values = (rng.standard_normal(200) * 2.0 ** rng.integers(-20, 5, 200)).astype("f")
    kept = perhaps_rounded(Bounded(values), digits, least)
    assert (np.abs(round_to(values, dtype) - values) <= kept.error).all()
    assert perhaps_rounded(Bounded(round_to(values[abs(values) > 1], dtype)), digits, least).exact


@given(SEEDS, st.booleans())
def test_a_fused_sum_may_start_from_the_other_operand(tmp_path_factory, seed, has_signs):
    ops = op("MatMul", "0:f32:8x24 1:f32:24x16", "2"), op("Add", "2 3:f32:8x16", "4")
    case, rng = write(tmp_path_factory.mktemp("sum") / "a.json", *ops), np.random.default_rng(seed)
    source = rng.integers(-63 if has_signs else 1, 64, (8, 24)).astype("f")
    weights = rng.integers(1, 16, (24, 16)).astype("f")
    total = start = (rng.standard_normal((8, 16)) * 300).astype("f")
    for term in range(24):
        total = total + np.outer(source[:, term], weights[term])
    expected = evaluated(f"--graph --case={case}", t0=source, t1=weights, t3=start)["t4"]
    assert (np.abs(total - expected.value) <= expected.error).all()
    assert expected.error.max() < 1e-6 * np.abs(expected.value).max()
