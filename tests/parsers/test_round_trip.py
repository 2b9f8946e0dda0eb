"""A canonical line parses back to the same problem, and any text is read or refused."""

import random
from contextlib import suppress

import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.attributes import BINARY_ALGORITHMS, ELTWISE_ALGORITHMS
from benchpy.model.errors import InputError
from benchpy.parsers.batch import Batch
from benchpy.parsers.settings import CONTROL_OPTIONS

TYPES = ("f32", "bf16", "s8", "u8")


def number(rng):
    return rng.choice(["0", "1", "-2", "0.1", "1e+10", repr(rng.uniform(-9, 9)), "1e-30"])


def some(rng, *fields):
    return list(fields[: rng.randint(0, len(fields))])


def post_op(rng, driver):
    policy = rng.choice(["common", "per_oc", "per_tensor", "3"])
    binary = rng.choice([alg for alg in BINARY_ALGORITHMS if alg != "select"])
    choices = [
        ["sum", *some(rng, number(rng), str(rng.randint(-3, 3)), rng.choice(TYPES))],
        [rng.choice(ELTWISE_ALGORITHMS), *some(rng, number(rng), number(rng))],
        [binary, rng.choice(TYPES), *some(rng, policy, rng.choice(["any", "axb"]))],
        ["select", ".".join(["f32", *some(rng, policy, "abx")])],
        ["prelu", *some(rng, policy)],
    ]
    if driver == "conv":
        choices.append(["dw", f"k3s{rng.randint(1, 2)}p1", *some(rng, rng.choice(TYPES))])
    return ":".join(rng.choice(choices))


def quantization(rng, value):
    def entry(arg):
        policy = rng.choice([f"common:{value}", f"host_scalar:{value}", "per_oc", "per_ocic", "5"])
        return ":".join([arg, policy, *some(rng, rng.choice(TYPES), "32x1")])

    return "+".join(map(entry, rng.sample(["src", "wei", "dst"], rng.randint(0, 3))))


def attributes(rng, driver="conv"):
    words = [
        f"--attr-post-ops={'+'.join(post_op(rng, driver) for _ in range(rng.randint(0, 4)))}",
        f"--attr-scales={quantization(rng, number(rng))}",
        f"--attr-zero-points={quantization(rng, rng.randint(-9, 9))}",
        f"--attr-fpmath={':'.join([rng.choice(['strict', 'bf16', 'tf32']), *some(rng, 'true')])}",
        f"--attr-dropout={':'.join([str(rng.random()), *some(rng, '7', 'abx', '2', 'true')])}",
        f"--attr-rounding-mode={':'.join(['dst:stochastic', *some(rng, '12')])}",
        f"--attr-oscale=common:{number(rng)}",
        "--attr-scratchpad=user",
    ]
    return rng.sample(words, rng.randint(0, len(words)))


def window(rng):
    groups = rng.randint(1, 3)
    fields = [f"g{groups}", f"mb{rng.randint(0, 3)}", f"ic{groups * 2}", f"oc{groups * 3}"]
    for axis in rng.choice(["w", "h", "hw", "d", "dhw"]):
        fields += [f"i{axis}{rng.randint(12, 14)}", f"k{axis}{rng.randint(1, 3)}"]
        optional = {"s": (1, 3), "d": (0, 2), "p": (-1, 2), "o": (3, 15)}
        fields += [f"{k}{axis}{rng.randint(*r)}" for k, r in optional.items() if rng.random() < 0.5]
    rng.shuffle(fields)
    return rng.choice(["", "_"]).join(fields) + rng.choice(["", "nx", '_n"[b]=1*3"', 'n"a"b"'])


def matrices(rng):
    batch = "".join(f"{rng.randint(1, 3)}x" for _ in range(rng.randint(0, 3)))
    return f"{batch}{rng.randint(0, 9)}x5:{batch}5x{rng.randint(1, 9)}" + rng.choice(["", "_nmm"])


@pytest.mark.parametrize(
    ("driver", "shape"), [("conv", window), ("deconv", window), ("matmul", matrices)]
)
def test_canonical_lines(driver, shape):
    rng, possible = random.Random(driver), []
    for _ in range(600):
        with suppress(InputError):  # a drawn output size can imply an impossible padding
            possible += Batch(get_driver(driver), [shape(rng)])
    assert len(possible) > 150
    for bare in possible:
        (problem,) = Batch(get_driver(driver), [*attributes(rng, driver), bare.descriptor])
        assert (problem.shape, problem.name) == (bare.shape, bare.name)
        (in_batch,) = Batch(get_driver(driver), str(problem).split())
        for again in (parse_problem(str(problem)), in_batch):
            assert (again, str(again)) == (problem, str(problem))
            assert again.attributes == problem.attributes


def test_damaged_words_raise_nothing_but_input_errors():
    rng, read = random.Random(1), 0
    settings = [f"--{option.name}={option.default}" for option in CONTROL_OPTIONS]
    settings += ["--cold-cache=all+tlb:1.5G", "--cfg=u8s8u8", "--stag=aBx16b", "-v1", "--match=a*"]
    for _ in range(3000):
        words = [*attributes(rng)[:1], rng.choice(settings), window(rng)]
        word = words[position := rng.randrange(len(words))]
        cut, junk = rng.randrange(len(word)), rng.choice([*":+,*=x-.%²٣\\[", "", "nan", "9" * 40])
        words[position] = word[:cut] + junk + word[cut + rng.randint(0, 3) :]
        with suppress(InputError):
            read += bool(Batch(get_driver("conv"), words).survey().count)
    assert 100 < read < 2000
