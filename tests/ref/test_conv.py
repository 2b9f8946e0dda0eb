from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.shapes import Slide, real_taps
from benchpy.ref.conv import convolve, convolve_transposed, correlate

small = st.integers(1, 3)
slides = st.builds(
    Slide, st.integers(1, 6), st.integers(1, 4), small, small, st.integers(-2, 4), st.integers(0, 2)
)
windows = st.lists(slides, min_size=1, max_size=3).map(tuple)


def pairs(window):
    """Each (result position, tap, source position) that is not padding."""
    for result in product(*(range(slide.result) for slide in window)):
        for tap in product(*(range(slide.kernel) for slide in window)):
            source = tuple(
                o * slide.stride - slide.padding + k * (slide.dilation + 1)
                for o, k, slide in zip(result, tap, window, strict=True)
            )
            if all(0 <= i < slide.source for i, slide in zip(source, window, strict=True)):
                yield result, tap, source


def integers(rng, *shape):
    return rng.integers(-5, 6, shape).astype(float)


def tensors(window, batch, groups, outputs, inputs):
    rng = np.random.default_rng(0)
    return (
        integers(rng, batch, groups * inputs, *(slide.source for slide in window)),
        integers(rng, groups, outputs, inputs, *(slide.kernel for slide in window)),
        integers(rng, batch, groups * outputs, *(slide.result for slide in window)),
    )


def naive_convolution(src, wei, window):
    groups, outputs, inputs = wei.shape[:3]
    dst = np.zeros((len(src), groups * outputs, *(slide.result for slide in window)))
    for (result, tap, source), g, o, i in product(pairs(window), *map(range, wei.shape[:3])):
        dst[:, g * outputs + o, *result] += src[:, g * inputs + i, *source] * wei[g, o, i, *tap]
    return dst


@given(windows, small, small, small, small)
def test_forward_equals_a_naive_loop(window, batch, groups, outputs, inputs):
    src, wei, _ = tensors(window, batch, groups, outputs, inputs)
    assert np.array_equal(convolve(src, wei, window), naive_convolution(src, wei, window))
    assert real_taps(window) == len(list(pairs(window)))


@given(windows, small, small, small, small)
def test_gradients_equal_finite_differences(window, batch, groups, outputs, inputs):
    """The loss is linear in each operand, so a step of any length gives the exact derivative."""
    src, wei, diff_dst = tensors(window, batch, groups, outputs, inputs)
    rng = np.random.default_rng(1)
    src_step, wei_step = integers(rng, *src.shape), integers(rng, *wei.shape)

    def loss(src, wei):
        return (convolve(src, wei, window) * diff_dst).sum()

    by_src, by_wei = (
        convolve_transposed(diff_dst, wei, window),
        correlate(src, diff_dst, groups, window),
    )
    assert (by_src * src_step).sum() == loss(src + src_step, wei) - loss(src, wei)
    assert (by_wei * wei_step).sum() == loss(src, wei + wei_step) - loss(src, wei)


def layer_of(line):
    problem = parse_problem(line)
    return get_driver(problem.driver).layer(problem)


def test_deconvolution_spreads_each_input_over_its_kernel():
    layer = layer_of("--deconv mb1ic1iw2oc1kw3sw2")
    result = layer.products(layer.window).forward(
        np.array([[[1.0, 10]]]), np.array([[[1.0, 2, 3]]])
    )
    assert result.tolist() == [[[1, 2, 13, 20, 30]]]


def test_inner_product_sums_over_channels_and_space():
    layer = layer_of("--ip mb1ic2iw2oc1")
    result = layer.products(()).forward(
        np.array([[[1.0, 2], [3, 4]]]), np.array([[[1.0, 10], [100, 1000]]])
    )
    assert result.tolist() == [[4321]]


def test_each_layers_gradients_are_those_of_its_forward_pass():
    rng = np.random.default_rng(2)
    for line in ("--deconv g2ic4ih3iw4oc6kh3kw2sh2sw1ph1pw0", "--ip mb3ic4ih2iw3oc5"):
        layer = layer_of(line)
        src, wei, diff_dst = (integers(rng, *dims) for dims in layer[:3])
        products = layer.products(layer.window)
        loss = (products.forward(src, wei) * diff_dst).sum()
        assert (products.backward_data(diff_dst, wei) * src).sum() == loss
        assert (products.backward_weights(src, diff_dst) * wei).sum() == loss


def test_padding_is_no_operation():
    problem = parse_problem("--conv mb1ic2iw4oc3kw3pw1")
    assert get_driver("conv").plan(problem).operations == 2 * 2 * 3 * (2 + 3 + 3 + 2)


@given(small, small, st.integers(2, 3), small, st.integers(0, 1), st.integers(-1, 1))
def test_a_large_pointwise_convolution_equals_a_naive_loop(
    batch, groups, inputs, stride, padding, extra_rows
):
    """It has a path of its own, unless its window meets padding at either end."""
    rows = Slide(source=12 * stride, result=12 + extra_rows, kernel=1, stride=stride)
    columns = Slide(source=13, result=13, kernel=1, stride=1, padding=padding)
    src, wei, _ = tensors((rows, columns), batch, groups, 2, inputs)
    expected = naive_convolution(src, wei, (rows, columns))
    assert np.array_equal(convolve(src, wei, (rows, columns)), expected)
