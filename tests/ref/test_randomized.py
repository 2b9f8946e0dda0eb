import numpy as np
import pytest

from benchpy.model.attributes import Dropout
from benchpy.model.layout import layout_of_tag
from benchpy.native.version_quirks import quirks_of
from benchpy.ref.bounded import Bounded
from benchpy.ref.philox import philox, positions
from benchpy.ref.randomized import dropped_out, rounded_at_random
from benchpy.verify.packing import pack

ONES = 2**32 - 1


@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [  # The known answers that Philox's authors publish with Random123.
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((ONES,) * 4, (ONES, ONES), (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    ],
)
def test_philox_gives_the_published_words(counter, key, words):
    assert tuple(philox(counter, key)) == words


@pytest.mark.parametrize("tag", ["abc", "cab", "aBc8b", "ABc2b4a2b"])
def test_positions_are_where_packing_puts_the_elements(tag):
    layout, values = layout_of_tag((5, 9, 3), "f32", tag), np.arange(1.0, 136).reshape(5, 9, 3)
    raw = np.zeros(layout.size, np.uint8)
    pack(raw, layout, values)
    assert (raw.view(np.float32)[positions(layout)] == values).all()


@pytest.mark.parametrize(("version", "offset"), [((3, 6), 0), ((3, 13), 0), ((3, 13), 2**40)])
def test_dropout_drops_its_share_and_scales_the_rest(version, offset):
    layout, x = layout_of_tag((200, 200), "f32", "ab"), Bounded(np.full((200, 200), 3.0))
    result, kept = dropped_out(x, Dropout(0.25, 1, offset=offset), layout, quirks_of(version))
    assert kept.mean() == pytest.approx(0.75, abs=0.02)
    assert (result.value == 4 * kept).all()
    assert (
        dropped_out(x, Dropout(0.25, 2, offset=offset), layout, quirks_of(version))[1] != kept
    ).any()


def test_stochastic_rounding_picks_a_neighbour_saturates_and_flushes():
    values = np.repeat([[1.124], [-1.124], [1e4], [1e-3]], 500, axis=1)
    layout = layout_of_tag(values.shape, "f8_e4m3", "ab")
    rows = rounded_at_random(Bounded(values), 5, layout, quirks_of((3, 13))).value
    assert [set(row) for row in rows] == [{1, 1.125}, {-1, -1.125}, {448}, {0}]
    either = rounded_at_random(Bounded(values), 5, layout, quirks_of((3, 6)))
    assert (abs(rows - either.value) <= either.error).all()
    assert either.error.max() == 0.0625
