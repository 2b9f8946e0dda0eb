from dataclasses import replace

import numpy as np
import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.fills import Computed
from benchpy.ref import rnn
from benchpy.ref.storage import round_to
from benchpy.verify.fills import generate

pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # as in `verify`

NETWORKS = [
    "--activation=RELU --direction=concat l2t3mb2sic3",
    "--activation=TANH --direction=sum t2mb3sic3slc5",
    "--activation=LOGISTIC mb2sic2slc3dhc4",
    "--alg=VANILLA_LSTM --direction=right2left l2t3mb2sic3",
    "--alg=VANILLA_LSTM --with-peephole=true --with-projection=true --direction=concat "
    "l2t3mb2sic3dhc4dic3",
    "--alg=VANILLA_GRU --direction=sum l2t3mb2sic3",
    "--alg=LBR_GRU --direction=concat l2t2mb3sic4",
    "--alg=VANILLA_AUGRU t3mb2sic3slc2",
    "--alg=LBR_AUGRU t3mb2sic4slc3",
]
INT8_NETWORKS = [
    "--alg=VANILLA_GRU --cfg=u8u8u8u8 --scaling=per_oc --direction=concat l2t3mb2sic5",
    "--alg=VANILLA_LSTM --cfg=f32u8f32f32 --with-projection=true --scaling-proj=per_oc "
    "--direction=sum t3mb2sic3dhc6dic3",
    "--alg=VANILLA_LSTM --cfg=f32s8f32s8 l2t2mb2sic4",
]


def case(line, seed=0):
    """The network of a line, and the driver's data for it."""
    plan = get_driver("rnn").plan(parse_problem(f"--rnn {line}"))
    filled = [t for t in plan.tensors.values() if t.fill and not isinstance(t.fill, Computed)]
    data = {t.name: generate(t, t.fill, seed).astype(np.float32) for t in filled}
    data |= plan.derive(data)
    typed = {t.name: round_to(data[t.name], t.fill_dtype or t.dtype) for t in filled}
    return plan.reference.__self__, {name: x.astype(float) for name, x in typed.items()}


def naive_cell(net, w, x, h, c, attention, keep):
    """The formulas of oneDNN's guide, for one row of the minibatch."""

    def act(function, v, gate):
        if linear := net.math.linear:
            return v * (linear.cell_scale if gate is None else linear.gate_scales[gate])
        relu = np.where(v > 0, v, v * net.math.relu_slope)
        return {"relu": relu, "tanh": np.tanh(v), "logistic": 1 / (1 + np.exp(-v))}[function]

    def total(gate, state):
        return x @ w["wei_layer"][:, gate] + state @ w["wei_iter"][:, gate] + w["bia"][gate]

    if net.cell == "vanilla_rnn":
        return act(net.activation, total(0, h), 0), c
    if net.cell == "lstm":
        peephole = w.get("wei_peephole", np.zeros(3))
        i, f = (act("logistic", total(n, h) + peephole[n] * c, n) for n in (0, 1))
        c = f * c + i * act("tanh", total(2, h), 2)
        h = act("logistic", total(3, h) + peephole[2] * c, 3) * act("tanh", c, None)
        return (keep(h) @ w["wei_projection"] if "wei_projection" in w else h), c
    u, r = (act("logistic", total(n, h), n) for n in (0, 1))
    if net.cell.startswith("lbr"):
        o = act("tanh", total(2, 0 * h) + r * (h @ w["wei_iter"][:, 2] + w["bia"][3]), 2)
    else:
        o = act("tanh", total(2, keep(r * h)), 2)
    u = (1 - attention) * u
    return u * h + (1 - u) * o, c


def naive_network(net, data, keep=lambda h: h):
    layers, directions, batch, _ = data["src_iter"].shape
    steps, rows = len(data["src_layer"]), []
    attention = data.get("attention", np.zeros((steps, batch, 1)))
    cells = data.get("src_iter_c", data["src_iter"]).copy()
    finals = {}
    for d, n in np.ndindex(directions, batch):
        sequence = list(data["src_layer"][:, n])
        for layer in range(layers):
            w = {name: data[name][layer, d] for name in rnn.PARAMETERS if name in data}
            h, c = keep(data["src_iter"][layer, d, n]), cells[layer, d, n]
            for t in range(steps)[:: -1 if d or net.direction == "right2left" else 1]:
                h, c = naive_cell(net, w, sequence[t], h, c, attention[t, n], keep)
                sequence[t] = h = keep(h)
            finals[layer, d, n], cells[layer, d, n] = h, c
        rows.append(sequence)
    tops = np.reshape(rows, (directions, batch, steps, -1)).swapaxes(1, 2)
    last = np.reshape([finals[key] for key in sorted(finals)], (layers, directions, batch, -1))
    top = tops.sum(0) if net.direction == "sum" else np.concatenate(tops, -1)
    return {"dst_layer": top, "dst_iter": last} | (
        {"dst_iter_c": cells} if net.cell == "lstm" else {}
    )


@pytest.mark.parametrize("linear", ["false", "true"])
@pytest.mark.parametrize("line", NETWORKS)
def test_forward_equals_naive_loops(line, linear):
    net, data = case(f"--skip-nonlinear={linear} {line}")
    expected, got = naive_network(net, data), net.forward(data)
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(got[name].value, values, atol=1e-12)


@pytest.mark.parametrize("line", INT8_NETWORKS)
def test_int8_forward_equals_naive_loops(line):
    net, data = case(line)
    scale, shift, weight_scales, projection_scales = net.math.quantization
    real = dict(data)
    for name, dtype in (("src_layer", net.math.dtype), ("src_iter", net.iter_dtype)):
        real[name] = data[name] if dtype == "f32" else (data[name] - shift) / scale
    for name in data.keys() & {"wei_layer", "wei_iter", "wei_projection"}:
        scales = projection_scales if name == "wei_projection" else weight_scales
        codes = np.rint(data[name].reshape(*data[name].shape[:3], -1) * scales)
        assert 16 < np.abs(codes).max() <= 64
        real[name] = (codes / scales).reshape(data[name].shape)
    expected = naive_network(net, real, keep=lambda h: np.rint(h * scale) / scale)
    dtypes = {"dst_layer": net.dst_dtype, "dst_iter": net.iter_dtype, "dst_iter_c": "f32"}
    for name, got in net.forward(data).items():
        values = expected[name] if dtypes[name] == "f32" else expected[name] * scale + shift
        np.testing.assert_allclose(got.value, values, atol=1e-9)


@pytest.mark.parametrize("line", NETWORKS)
def test_gradients_equal_finite_differences(line):
    net, data = case(f"--prop=BWD_DW {line}")
    rng, gradients = np.random.default_rng(1), net.backward(data)
    sources = [name for name in data if not name.startswith("diff_")]
    assert gradients.keys() == {f"diff_{name}" for name in sources}

    def loss(name, change):
        outputs = naive_network(net, data | {name: data[name] + change})
        return sum((values * data[f"diff_{n}"]).sum() for n, values in outputs.items())

    for name in sources:
        step = rng.normal(size=data[name].shape) * 1e-6
        added = gradients[f"diff_{name}"].value - data.get(f"diff_{name}", 0)
        expected = (loss(name, step) - loss(name, -step)) / 2
        assert (added * step).sum() == pytest.approx(expected, rel=1e-5, abs=1e-13), name


def test_backward_may_take_the_minibatch_in_pieces(monkeypatch):
    net, data = case("--prop=BWD_DW --alg=LBR_AUGRU t3mb5sic4")
    whole = net.backward(data)
    monkeypatch.setattr(rnn, "_REMEMBERED", 24)
    for name, pieces in net.backward(data).items():
        np.testing.assert_allclose(pieces.value, whole[name].value, atol=1e-12)


def escaping_share(right, wrong):
    """The largest share of an output's elements that lie outside its bounds."""
    return max(np.mean(abs(wrong[n].value - x.value) > 2 * x.error) for n, x in right.items())


DEEP = [
    f"--prop={prop} --alg={alg} l6t12mb3sic48"
    for prop in ("FWD_I", "BWD_DW")
    for alg in ("VANILLA_RNN", "VANILLA_LSTM", "VANILLA_GRU", "LBR_GRU")
]


def runner(net, line):
    return net.backward if "BWD" in line else net.forward


@pytest.mark.parametrize("line", DEEP)
def test_f32_bounds_expose_inputs_rounded_to_bf16(line):
    net, data = case(line)
    run = runner(net, line)
    right = run(data)
    for name in ("src_layer", "wei_layer", "wei_iter", "bia"):
        rounded = data | {name: round_to(data[name], "bf16")}
        assert escaping_share(right, run(rounded)) > 0.01, name


@pytest.mark.parametrize(
    "line",
    [
        *(f"--cfg=bf16 {line}" for line in DEEP),
        "--cfg=u8u8u8u8 --alg=VANILLA_LSTM l6t12mb3sic48",
        "--cfg=u8u8u8u8 --alg=VANILLA_GRU l6t12mb3sic48",
    ],
)
def test_narrow_types_expose_a_dropped_bias_and_swapped_weights(line):
    net, data = case(line)
    run = runner(net, line)
    right = run(data)
    axis = -1 if net.cell == "vanilla_rnn" else -2  # channels, or else gates
    mutations = {name: np.roll(data[name], 1, axis) for name in ("wei_layer", "wei_iter")}
    for name, values in (mutations | {"bia": 0 * data["bia"]}).items():
        assert escaping_share(right, run(data | {name: values})) > 0.1, name


def test_fpmath_admits_inputs_rounded_to_its_type():
    net, data = case("--prop=BWD_DW --alg=VANILLA_LSTM --attr-fpmath=bf16 l2t3mb3sic20")
    names = ("src_layer", "src_iter", "wei_layer", "wei_iter")
    rounded = data | {name: round_to(data[name], "bf16") for name in names}
    strict = replace(net, math=replace(net.math, fpmath="strict"))
    got = strict.backward(rounded)
    for name, x in net.backward(data).items():
        assert (abs(got[name].value - x.value) <= x.error).all(), name
