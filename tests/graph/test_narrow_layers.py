"""A network that ends in a few units and a ReLU gets data that keeps them alive."""

import random
from itertools import count

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchpy.drivers import get_driver, parse_problem
from benchpy.verify.fills import generate
from tests.graphs import convolution, op, write
from tests.ref.test_graph import evaluated
from tests.support import recorded

BIASES = ("none", "fused", "Add", "BiasAdd")


def network(rows, widths, bias, activation="ReLU", convolves=False):
    """Layers from the first width to the last. The last activation is always a ReLU."""
    ids, ops, spatial = count(), [], (1, 1) if convolves else ()

    def given_tensor(*dims):
        return f"{next(ids)}:f32:{'x'.join(map(str, dims))}"

    def add(kind, *inputs, **attributes):
        result = str(next(ids))
        ops.append(op(kind, " ".join(inputs), result, **attributes))
        return result

    x = given_tensor(rows, widths[0], *spatial)
    for layer, units in enumerate(widths[1:], 1):
        operands = [x, given_tensor(units, widths[layer - 1], *spatial)]
        if bias == "fused":
            operands.append(given_tensor(units))
        if convolves:
            x = add("Convolution", *operands, **convolution(padding=0))
        else:
            x = add("MatMul", *operands, transpose_b=True)
        if bias == "Add":
            x = add("Add", x, given_tensor(units, *spatial))
        elif bias == "BiasAdd":
            x = add("BiasAdd", x, given_tensor(units), data_format="NCX")
        x = add("ReLU" if layer == len(widths) - 1 else activation, x)
    return ops


def test_narrow_heads_pass(tmp_path):
    rng = random.Random(0)
    for number in range(80):
        widths = [*rng.choices((4, 24, 64, 256), k=rng.randint(1, 4)), rng.choice((1, 1, 2))]
        activation = rng.choice(("ReLU", "ReLU", "Tanh", "GELU", "Sigmoid"))
        rows, bias = rng.choice((1, 2, 16)), rng.choice(BIASES)
        ops = network(rows, widths, bias, activation, convolves=number % 4 == 0)
        write(tmp_path / f"{number}.json", *ops)
    run = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert run.statuses == ["passed"] * 80
    assert max(result.get("tightness", 0) for result in run.results) < 1e-3


@given(st.lists(st.integers(16, 99), min_size=1, max_size=3), st.integers(0, 2**32))
def test_the_last_relu_passes_some_rows_and_stops_others(tmp_path_factory, widths, seed):
    case = write(tmp_path_factory.mktemp("head") / "a.json", *network(4, [*widths, 1], "fused"))
    line = f"--graph --case={case}"
    tensors = get_driver("graph").plan(parse_problem(line)).operation.tensors
    arrays = {each.name: generate(each, each.fill, seed) for each in tensors if each.fill}
    (result,) = evaluated(line, **arrays).values()
    assert np.sign(result.value).ravel().tolist() == [1, 0, 1, 0]
