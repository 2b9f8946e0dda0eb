"""The values of --vary and --sweep, and what a variant makes of a problem."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy import InputError, parse_problem
from benchpy.drivers.common.varying import varied
from benchpy.model.variant import Variant
from benchpy.parsers.what_if import SweptKind, VariedKind
from tests.support import benchpy


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1..4", (1, 2, 3, 4)),
        ("8..30:8", (8, 16, 24)),
        ("1..100:x4", (1, 4, 16, 64)),
        ("7, 1,3..4,3", (1, 3, 4, 7)),
    ],
)
def test_ranges(text, values):
    assert SweptKind().parse(f"M={text}") == ("M", values)


@given(st.integers(0, 500), st.integers(0, 500), st.integers(1, 50))
def test_a_range_has_every_step_up_to_its_end(first, length, step):
    kind = SweptKind()
    swept = kind.parse(f"M={first}..{first + length}:{step}")
    assert swept.values[0] == first and 0 <= first + length - swept.values[-1] < step
    assert len(swept.values) == length // step + 1


@given(st.text("M=.,:x0129- ²", max_size=12))
def test_any_text_is_read_or_refused(text):
    for kind in (SweptKind(), VariedKind()):
        try:
            assert kind.parse(f"M={text}").values
        except InputError as error:
            assert str(error)


@pytest.mark.parametrize(
    ("line", "choice", "expected", "told"),
    [
        (
            "--conv --stag=aBcd16b --wtag=ABcd16b16a --dtag=acdb ic16ih5oc16kh3",
            "dt=u8:s8:u8",
            "--conv --dt=u8:s8:u8 --dtag=acdb ic16ih5oc16kh3",
            "blocked layouts",
        ),
        (
            "--matmul --dt=bf16 --bia-dt=bf16 2x3:3x4",
            "dt=f32",
            "--matmul --bia-dt=f32 2x3:3x4",
            "a bias in bf16 becomes f32",
        ),
        (
            "--matmul --dt=u8:s8:f32 --attr-zero-points=src:common:1 2x3:3x4",
            "dt=bf16",
            "--matmul --dt=bf16 2x3:3x4",
            "zero points go",
        ),
        (
            "--reorder --sdt=f32 --ddt=f32 --stag=abcd --dtag=ABcd16b16a 16x16x3x3",
            "dt=u8:s8:u8",
            "--reorder --sdt=s8 --ddt=s8 --stag=abcd --dtag=ABcd16b16a 16x16x3x3",
            "reorders take the new types",
        ),
        ("--softmax 2x3", "dt=bf16", "--softmax --sdt=bf16 --ddt=bf16 2x3", "type of the source"),
        (
            "--reorder --sdt=f32 --ddt=s8 4",
            "dt=bf16",
            "--reorder --sdt=f32 --ddt=s8 4",
            "as it was",
        ),
        ("--softmax 2x3", "wtag=ba", "--softmax 2x3", "as it was: softmax has no --wtag"),
    ],
)
def test_what_follows_from_a_variant(line, choice, expected, told):
    problem, _, adjustments = varied(parse_problem(line), Variant((tuple(choice.split("=")),)))
    assert problem == parse_problem(expected)
    first, *others = adjustments
    assert told in first and all(other.startswith("no scales") for other in others)


def test_match_may_leave_out_the_first_point_of_a_sweep():
    command = "matmul --mode=L --sweep M=1..4 '--match={}' '{{M}}x8:8x8'"
    assert benchpy(command.format("3x8")).out == "--matmul 3x8:8x8\n"
    none = benchpy(command.format("5x8"))
    assert none.code == 2 and "--match left none" in none.err
