"""Prints whether each fault of attention and of an MLP is caught.

Run as a program, since the library must be loaded before numpy.
"""

import json

from benchpy.libraries.discovery import find_library
from benchpy.native.backend import open_library

API = open_library(str(find_library("3.13")))

import numpy as np  # noqa: E402

from benchmarks.planting import subject  # noqa: E402
from benchpy.model.errors import Unsupported  # noqa: E402
from benchpy.verify.compare import wrong_elements  # noqa: E402
from benchpy.verify.expectation import expected_parts  # noqa: E402

SHAPES = "2x8x96x64:2x2x64x96:2x2x96x64", "1x32x1x128:1x8x128x2048:1x8x2048x128"


def sees_one_percent_in_any_element(found):
    """Each element is judged by itself, so all can be spoiled at once. A 0 stays what it is."""
    for part in expected_parts(found.loaded.case, found.loaded.data):
        right, nearest = found.right["dst"][part.region], part.expected.value.astype("f")
        for factor in (0.99, 1.01):
            wrong = wrong_elements(part.expected, nearest, right * np.float32(factor), "f32")
            if wrong is None or not (wrong | (right == 0)).all():
                return False
    return True


def in_input(name, fault):
    return lambda found: found.catches_in_input(name, fault)


def faults():
    for shape in SHAPES:
        for mask in ("none", "buffer", "causal_top_left"):
            yield f"sdpa --mask={mask} {shape}", "1%", sees_one_percent_in_any_element
        for dt in ("f32", "bf16"):
            line = f"sdpa --dt={dt} --mask=buffer_1d {shape}"
            yield line, "dropped mask", in_input("mask", np.zeros_like)
            yield line, "scale 5% off", in_input("scale", lambda scale: scale * 1.05)
            for name in ("key", "value"):
                yield line, f"wrong head of {name}", in_input(name, lambda x: np.roll(x, 1, 1))
    for dt in ("f32", "bf16"):
        line = f"sdpa --dt={dt} --mask=causal_bottom_right {SHAPES[0]}"
        yield line, "dropped mask", in_input("keys", lambda keys: keys * 2)
        yield line, "mask off by one", in_input("keys", lambda keys: keys + 1)
    for words in ("", "--dt=f32:u4:f32", "--activation=gelu_erf"):
        yield f"mlp {words} 2x512:512x1792", "1%", sees_one_percent_in_any_element
    for name in ("scales.wei_down", "zero_points.wei_up"):
        line = "mlp --dt=bf16:u4:bf16 2x512:512x1792"
        yield line, f"wrong group of {name}", in_input(name, lambda x: np.roll(x, 1, 0))


def main():
    caught = {}
    for line, name, catches in faults():
        try:
            with subject(API, " ".join(line.split())) as found:
                caught[f"{name}: {line}"] = bool(found.passes and catches(found))
        except Unsupported:  # bf16 needs AVX-512
            continue
    print(json.dumps(caught))


main()
