from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy.model.layout import layout_of_tag
from benchpy.model.tags import letter_tag
from benchpy.verify.packing import Unpacker, pack

TAGS = ["abc", "cab", "aBc4b", "BAc2a3b", "ABc2b4a2b", "acB8b"]
shapes = st.tuples(*[st.integers(1, 9)] * 3)


def offset_of(index, layout):
    index, offset, stride = list(index), 0, 1
    for axis, size in reversed(layout.blocks):
        index[axis], inner = divmod(index[axis], size)
        offset, stride = offset + inner * stride, stride * size
    return offset + sum(i * step for i, step in zip(index, layout.strides, strict=True))


def packed(dims, dtype, tag, values):
    layout = layout_of_tag(dims, dtype, tag)
    raw = np.full(layout.size, 0xEE, np.uint8)
    pack(raw, layout, values)
    return raw, layout


@given(shapes, st.sampled_from(TAGS))
def test_elements_lie_at_their_offsets_and_padding_is_zero(dims, tag):
    values = np.arange(1, prod(dims) + 1, dtype=np.float32).reshape(dims)
    raw, layout = packed(dims, "f32", tag, values)
    expected = np.zeros(layout.size // 4)
    for index in np.ndindex(dims):
        expected[offset_of(index, layout)] = values[index]
    assert np.array_equal(raw.view(np.float32), expected)


@given(shapes, st.sampled_from(TAGS), st.sampled_from(["bf16", "s8", "s4", "f4_e2m1"]), st.data())
def test_any_slice_reads_back(dims, tag, dtype, data):
    values = np.random.default_rng(0).integers(-4, 5, dims).astype(np.float32)
    axis = data.draw(st.integers(0, 2))
    first = data.draw(st.integers(0, dims[axis] - 1))
    unpacker = Unpacker(*packed(dims, dtype, tag, values))
    expected = values.take(range(first, min(first + 3, dims[axis])), axis)
    region = [slice(0, size) for size in dims]
    region[axis] = slice(first, min(first + 3, dims[axis]))
    assert np.array_equal(unpacker.values(tuple(region)), expected)
    assert unpacker.dirty_padding()[0] == 0


def test_the_first_of_two_nibbles_is_the_low_one():
    assert packed((1, 2), "s4", "ab", np.array([[1.0, -2]]))[0].tolist() == [0xE1]


@pytest.mark.parametrize(
    ("tag", "rank", "letters"),
    [
        *[("axb", 2, "ab"), ("axb", 5, "acdeb"), ("abx", 1, "a"), ("aBx16b", 4, "aBcd16b")],
        *[("abxc", 5, "abdec"), ("nhwc", 4, "acdb"), ("nChw8c", 4, "aBcd8b"), ("tnc", 3, "abc")],
        *[("hwigo", 5, "decab"), ("gOIhw4i4o", 5, "aBCde4c4b"), ("ldgoi", 5, "abdec")],
    ],
)
def test_tags_become_letters(tag, rank, letters):
    assert letter_tag(tag, rank) == letters
