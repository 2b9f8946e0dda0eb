"""Pooling, LRN, resampling and normalization against naive loops and finite differences."""

from itertools import product
from math import floor, prod

import numpy as np
import pytest

from benchpy.model.shapes import Slide
from benchpy.ref.bounded import Bounded
from benchpy.ref.lrn import Lrn
from benchpy.ref.normalization import Normalization, through_relu
from benchpy.ref.pool import coverage, pool, pool_gradient
from benchpy.ref.resampling import resample
from benchpy.ref.storage import round_to

seeds = pytest.mark.parametrize("seed", range(6))


def assert_gradient(function, x, diff_dst, gradient, rng):
    direction, step = rng.normal(size=x.shape), 1e-6
    change = function(x + step * direction) - function(x - step * direction)
    slope = (change * diff_dst).sum() / (2 * step)
    assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-5, abs=1e-6)


def random_window(rng):
    while True:
        slides = []
        for _ in range(rng.integers(1, 4)):
            source, kernel, stride, padding, dilation = rng.integers(
                (3, 1, 1, 0, 0), (7, 4, 4, 2, 2)
            )
            span = (kernel - 1) * (dilation + 1) + 1
            result = max(1, (source + 2 * padding - span) // stride + 1)
            slides.append(Slide(source, result, kernel, stride, padding, dilation))
        if coverage(slides).all():
            return tuple(slides)


@seeds
@pytest.mark.parametrize("alg", ["max", "avg_np", "avg_p"])
def test_pooling(alg, seed):
    rng = np.random.default_rng(seed)
    window = random_window(rng)
    src = rng.normal(size=(2, 3, *(s.source for s in window)))
    dst = pool(alg, src, window).value
    for at in np.ndindex(*(s.result for s in window)):
        places = [
            [i * s.stride - s.padding + tap * (s.dilation + 1) for tap in range(s.kernel)]
            for i, s in zip(at, window, strict=True)
        ]
        inside = [
            src[(..., *place)]
            for place in product(*places)
            if all(0 <= i < s.source for i, s in zip(place, window, strict=True))
        ]
        count = len(inside) if alg == "avg_np" else prod(map(len, places))
        expected = np.max(inside, 0) if alg == "max" else sum(inside) / count
        assert dst[(..., *at)] == pytest.approx(expected)
    diff_dst = rng.normal(size=dst.shape)
    gradient = pool_gradient(alg, src, diff_dst, window).value
    assert_gradient(lambda x: pool(alg, x, window).value, src, diff_dst, gradient, rng)


def test_the_first_of_equal_maxima_takes_the_gradient():
    src, diff_dst = np.array([[[1.0, 5, 5, 5]]]), np.array([[[2.0, 3]]])
    assert pool_gradient("max", src, diff_dst, (Slide(4, 2, 3),)).value.tolist() == [[[0, 5, 0, 0]]]


def test_the_maximum_of_padding_alone_is_left_open():
    result = pool("max", np.ones((1, 1, 2)), (Slide(2, 4, 1, padding=1),))
    assert result.error.tolist() == [np.inf, 0, 0, np.inf]


@seeds
@pytest.mark.parametrize("axes", [(1,), (2, 3)])
def test_lrn(axes, seed):
    rng = np.random.default_rng(seed)
    lrn, src = Lrn(axes, seed + 1, *rng.uniform(0.3, 2, 3)), rng.normal(size=(2, 6, 4, 3))
    dst = lrn.forward(src).value
    for at in np.ndindex(src.shape):
        reach = [seed // 2 * (axis in axes) for axis in range(4)]
        near = src[tuple(slice(max(i - r, 0), i + r + 1) for i, r in zip(at, reach, strict=True))]
        base = lrn.k + lrn.alpha * (near**2).sum() / lrn.size ** len(axes)
        assert dst[at] == pytest.approx(src[at] / base**lrn.beta)
    diff_dst = rng.normal(size=src.shape)
    gradient = lrn.backward(src, diff_dst).value
    assert_gradient(lambda x: lrn.forward(x).value, src, diff_dst, gradient, rng)


@seeds
@pytest.mark.parametrize("alg", ["nearest", "linear"])
def test_resampling(alg, seed):
    rng = np.random.default_rng(seed)
    sources, results = map(tuple, rng.integers(1, 9, (2, seed % 3 + 1)))
    src = expected = rng.normal(size=(2, 2, *sources))

    def along(line, count):
        centres = [(i + 0.5) * len(line) / count for i in range(count)]
        if alg == "nearest":
            return [line[floor(centre)] for centre in centres]
        return np.interp(centres, np.arange(len(line)) + 0.5, line)

    for axis, count in enumerate(results, 2):
        expected = np.apply_along_axis(along, axis, expected, count)
    assert resample(alg, src, sources, results).value == pytest.approx(expected)
    diff_dst = rng.normal(size=expected.shape)
    gradient = resample(alg, diff_dst, sources, results, back=True).value
    assert_gradient(
        lambda x: resample(alg, x, sources, results).value, src, diff_dst, gradient, rng
    )


def normalized(norm, src, scale, shift):
    """In the arithmetic of its arguments."""
    mean = src.mean(norm.axes, keepdims=True) * norm.centred
    variance = ((src - mean) ** 2).mean(norm.axes, keepdims=True)
    return scale * (src - mean) / np.sqrt(variance + norm.eps) + shift


norms = pytest.mark.parametrize(
    "norm",
    [Normalization((0, 2, 3), 0.1), Normalization((2, 3), 1e-3), Normalization((2, 3), 0.1, False)],
    ids=["batch", "group", "rms"],
)


@seeds
@norms
@pytest.mark.parametrize("constant", [False, True])
def test_normalization_gradients(norm, constant, seed):
    rng = np.random.default_rng(seed)
    src, diff_dst = rng.normal(1, size=(2, 3, 2, 4, 5))
    scale, shift = rng.normal(size=(2, 1, 2, 4, 1))
    given = norm.statistics(src)

    def forward(src=src, scale=scale, shift=shift):
        return norm.forward(src, *(given if constant else norm.statistics(src)), scale, shift).value

    assert forward() == pytest.approx(normalized(norm, src, scale, shift))
    statistics = given[0].value, given[1].value
    gradients = norm.backward(src, Bounded(diff_dst), statistics, scale, constant, (0, 3))
    for (name, x), gradient in zip(
        {"src": src, "scale": scale, "shift": shift}.items(), gradients, strict=True
    ):
        value = gradient.value.reshape(x.shape)
        assert_gradient(lambda x, name=name: forward(**{name: x}), x, diff_dst, value, rng)


@norms
def test_the_bound_admits_f32_but_not_a_source_rounded_to_f16(norm):
    rng = np.random.default_rng(0)
    src = rng.uniform(-1, 2, (3, 2, 4, 50)).astype("f")
    scale, shift = rng.normal(size=(2, 1, 2, 4, 1)).astype("f")
    expected = norm.forward(src, *norm.statistics(src), scale, shift)

    def is_within(src):
        return abs(normalized(norm, src, scale, shift) - expected.value) <= expected.error

    assert is_within(src).all()
    assert is_within(round_to(src, "f16")).mean() < 0.5


def test_a_relu_may_go_either_way_only_near_zero():
    gradient = through_relu(np.full(3, 2.0), Bounded(np.array([-1, 1e-9, 1]), 1e-7))
    assert (gradient.value.tolist(), gradient.error.tolist()) == ([0, 2, 2], [0, 2, 0])


@seeds
def test_a_plain_f32_loop_is_within_the_bound_of_a_variance_of_integers(seed):
    src = np.random.default_rng(seed).integers(0, 227, (1, 4000, 792, 1)).astype(np.float32)
    mean, variance = Normalization((2, 3), 0, of_integers=True).statistics(src)
    squares = np.square(src - mean.value.astype(np.float32))
    got = np.cumsum(squares, 2)[:, :, -1:] / np.float32(792)
    assert (abs(got - variance.value) <= variance.error).all()
    assert (variance.error < 1e-4 * variance.value).all()


def test_a_window_that_misses_the_source_is_found_without_visiting_each():
    for source, result, kernel, stride, padding, dilation in product(
        *[range(1, 5)] * 4, range(7), range(5)
    ):
        slide = Slide(source, result, kernel, stride, padding, dilation)
        taps = [
            [at * stride - padding + k * (dilation + 1) for k in range(kernel)]
            for at in range(result)
        ]
        assert slide.misses_source == any(not {*row} & {*range(source)} for row in taps), slide
    assert not Slide(2**62, 2**62, 3, 1, 1).misses_source
