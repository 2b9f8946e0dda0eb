"""Prints whether each of some faults is caught that ordinary data would hide.

Run as a program, since the library must be loaded before numpy.
"""

import json
import sys

from benchpy.libraries.discovery import find_library
from benchpy.native.backend import open_library

API = open_library(str(find_library(sys.argv[1])))

import numpy as np  # noqa: E402

from benchmarks.planting import off_by, subject, term_index, with_digits, without_term  # noqa: E402
from benchpy.model.errors import Unsupported  # noqa: E402


def in_input(name, fault, spared=None):
    return lambda found: found.catches_in_input(name, fault, spared)


def in_output(name, fault):
    return lambda found: found.catches_in_output(name, fault)


def maximum_of_the_first_16(found):
    src = found.loaded.data.values["src"]
    powers = np.exp(src - src[:, :16].max(1, keepdims=True))
    return found.catches_in_output("dst", lambda _: powers / powers.sum(1, keepdims=True))


def variance_in_one_pass(found):
    src = found.loaded.data.values["src"].astype(float)
    mean, squares = (x.mean(1).astype(np.float32) for x in (src, src * src))
    return found.catches_in_output("variance", lambda _: squares - mean * mean)


def ties_away_from_zero(found):
    bits = found.loaded.data.values["src"].view(np.uint32)
    return found.catches_in_output("dst", lambda _: (bits + 0x8000 & 0xFFFF0000).view(np.float32))


def wrapping(found):
    return found.catches_in_output("dst", lambda _: (found.expected("dst") + 128) % 256 - 128)


def nearest_power_of_two(x):
    return np.copysign(2 ** np.rint(np.log2(abs(x))), x)


INT8 = "matmul --dt=u8:s8:f32 --attr-scales=wei:per_oc 8x100:100x8"
INT4 = "matmul --dt=f32:u4:f32 --attr-fpmath=strict:true"
GROUPS = "--attr-scales=wei:per_ocic:f32:32x1 --attr-zero-points=wei:per_ocic:u4:32x1 8x64:64x8"
CONV = "conv --attr-post-ops=sum+add:f32:per_oc mb1ic256ih10oc32kh3ph1"
WINOGRAD = "conv --alg=wino mb2ic64ih14oc64kh3ph1"
FAULTS = {
    "3.13": [
        ("conv --attr-acc-mode=relaxed mb1ic16ih10oc32kh3ph1", in_input("bia", np.zeros_like)),
        ("softmax 16x1000", maximum_of_the_first_16),
        ("pool --tag=axb mb2ic64ih13kh3sh2ph0", in_output("dst", lambda x: np.maximum(x, 0))),
        ("pool --tag=axb mb1ic1ih13kh3sh2ph0", in_output("dst", lambda x: np.maximum(x, 0))),
        (
            "gnorm --flags=CH g1mb1ic4ih512",
            in_input("src", without_term((2,), -1), term_index(4, (2,), -1)),
        ),
        (
            "pool --dir=BWD_D --alg=avg_p --dt=bf16 --tag=axb mb1ic16ih20kh13ph6",
            in_output("diff_src", lambda x: x * 1.1),
        ),
        (
            "bnorm --dir=BWD_DW --flags=CH mb64ic2ih112",
            in_output("diff_scale", off_by(1e-4, "f32")),
        ),
        ("bnorm --flags=CH mb64ic1ih112", in_input("src", with_digits(8))),
        ("lnorm 16x768", variance_in_one_pass),
        (
            "matmul --dt=bf16:s4:bf16 --attr-fpmath=bf16:true 1x4096:4096x64",
            in_input("src", without_term((1,), -1)),
        ),
        ("reduction --alg=max 8x1000:8x1", in_input("src", without_term((1,), -1, -1e30))),
        ("reduction --sdt=s8 --ddt=s8 8x100:8x1", wrapping),
        (INT8, in_input("scales.wei", np.abs)),
        (INT8, in_input("scales.wei", with_digits(11))),
        (f"{INT4} {GROUPS}", in_input("scales.wei", np.abs)),
        (f"{INT4} {GROUPS}", in_input("scales.wei", nearest_power_of_two)),
        (f"{INT4} {GROUPS}", in_input("zero_points.wei", lambda x: np.minimum(x, 7))),
        (CONV, in_input("bia", with_digits(8))),
        (CONV, in_input("dst", with_digits(8))),
        (CONV, in_input("post_op1.src1", with_digits(8))),
        ("reorder --ddt=bf16 2x16x5x5", ties_away_from_zero),
        ("reorder --ddt=f16 2x16x5x5", in_output("dst", lambda x: np.clip(x, -65504, 65504))),
        ("reorder --dtag=axb 2x16x5x5", in_output("dst", lambda x: x * (abs(x) > 1e-38))),
        ("concat 2x16x5:2x8x5", in_output("dst", lambda x: x * (abs(x) > 1e-38))),
    ],
    "2.6": [
        (WINOGRAD, in_output("dst", off_by(1e-4, "f32"))),
        (WINOGRAD, in_output("dst", off_by(1, "f32", in_one=True))),
    ],
}


def main():
    caught = {}
    for number, (line, catches) in enumerate(FAULTS[sys.argv[1]]):
        try:
            with subject(API, line) as found:
                caught[f"{number}: {line}"] = found.passes and catches(found)
        except Unsupported:  # bf16 and Winograd need AVX-512
            continue
    print(json.dumps(caught))


main()
