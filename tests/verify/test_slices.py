"""Large tensors are made, packed and judged in parts. Here the parts are made tiny."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy.drivers import driver_summaries, get_driver
from benchpy.model.errors import ProblemEnded
from benchpy.model.fills import Computed
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Role
from benchpy.model.shapes import Slide, whole_region
from benchpy.parsers.batch import Batch
from benchpy.ref.array_cache import ArrayCache
from benchpy.ref.conv import convolve, convolve_transposed
from benchpy.verify import fills, packing, values
from benchpy.verify.packing import POISON, Unpacker, gaps, pack
from tests.verify.test_packing import TAGS, shapes


def drawn_tensors(driver):
    for problem in list(Batch(get_driver(driver), ["--batch=smoke"]))[::7]:
        try:
            tensors = get_driver(driver).plan(problem).tensors.values()
        except ProblemEnded:
            continue
        for tensor in tensors:
            is_drawn = tensor.role is not Role.OUT and not isinstance(tensor.fill, Computed)
            if is_drawn and 0 not in tensor.dims:
                yield tensor


@pytest.mark.parametrize("driver", driver_summaries())
def test_any_region_of_a_fill_is_that_of_the_whole(driver, monkeypatch):
    monkeypatch.setattr(fills, "RECENT", ArrayCache())
    monkeypatch.setattr(fills, "_PERIOD", 101)
    monkeypatch.setattr(values, "LARGEST_HELD", 0)
    rng = np.random.default_rng(0)
    for tensor in drawn_tensors(driver):
        unheld = fills.generate(tensor, tensor.fill, 0)
        whole = unheld[()]
        for _ in range(4):
            cuts = (sorted(rng.choice(size + 1, 2, replace=False)) for size in tensor.dims)
            region = tuple(slice(int(first), int(last)) for first, last in cuts)
            assert np.array_equal(unheld[region], whole[region], equal_nan=True), tensor


@given(shapes, st.sampled_from(TAGS), st.sampled_from(["f32", "s4"]), st.integers(1, 40))
def test_slabs_of_any_size_pack_alike(dims, tag, dtype, slab):
    data = np.random.default_rng(0).integers(1, 8, dims).astype(np.float32)
    layout = layout_of_tag(dims, dtype, tag)
    whole, in_slabs = np.full((2, layout.size), 0xEE, np.uint8)
    pack(whole, layout, data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_SLAB", slab)
        pack(in_slabs, layout, data)
        assert np.array_equal(whole, in_slabs)
        in_slabs[:] = 0x11
        assert (
            Unpacker(in_slabs, layout).dirty_padding()[0] == np.prod(layout.padded_dims) - data.size
        )


@given(shapes, st.tuples(*[st.integers(0, 5)] * 3), st.integers(1, 40))
def test_gaps_are_all_bytes_of_no_element(dims, extra, slab):
    inner = 1 + extra[0]
    middle = inner * dims[2] + extra[1]
    layout = Layout(dims, "bf16", 0, dims, (middle * dims[1] + extra[2], middle, inner))
    layout = layout._replace(size=layout.element_bytes)
    raw, found = np.full(layout.size, POISON, np.uint8), np.zeros(layout.size, bool)
    pack(raw, layout, np.ones(dims, np.float32))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_SLAB", slab)
        for run, mask in gaps(layout):
            found[run] = mask
    assert np.array_equal(found, raw == POISON)


@given(
    st.builds(Slide, *[st.integers(1, 9)] * 2, *[st.integers(1, 4)] * 2, *[st.integers(0, 4)] * 2),
    st.data(),
)
def test_a_part_of_a_window_gives_that_part_of_the_result(slide, data):
    rng = np.random.default_rng(0)
    src, dst = (rng.integers(-9, 9, (1, 2, n)).astype(float) for n in (slide.source, slide.result))
    wei = rng.integers(-9, 9, (1, 2, 2, slide.kernel)).astype(float)

    def some(size):
        first = data.draw(st.integers(0, size - 1))
        return slice(first, data.draw(st.integers(first + 1, size)))

    results = some(slide.result)
    sources = slide.sources_of(results)
    part = convolve(src[..., sources], wei, (slide.between(sources, results),))
    assert np.array_equal(part, convolve(src, wei, (slide,))[..., results])
    sources = some(slide.source)
    results = slide.results_of(sources)
    part = convolve_transposed(dst[..., results], wei, (slide.between(sources, results),))
    assert np.array_equal(part, convolve_transposed(dst, wei, (slide,))[..., sources])


def test_unheld_values_come_in_small_parts():
    dims = (3, 1 << 10, 1 << 11)
    unheld = values.Unheld(dims, lambda region: np.ones([p.stop - p.start for p in region], "i1"))
    sizes = [part.size for part in values.parts_of(unheld)]
    assert sum(sizes) == unheld[whole_region(dims)].size and max(sizes) <= values.LARGEST_HELD
