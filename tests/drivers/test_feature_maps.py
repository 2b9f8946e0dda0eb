"""What is particular to reorder, zeropad, pool, lrn, resampling and the normalizations."""

import re

import pytest

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.errors import FaultFound, InputError, Skipped
from benchpy.model.layout import layout_of_tag
from benchpy.model.plan import Inputs
from benchpy.parsers.batch import Batch
from tests.support import recorded


def expand(line):
    driver, *words = line.split()
    batch = Batch(get_driver(driver), words)
    batch.survey()
    return list(batch)


def plan(line):
    (problem,) = expand(line)
    return get_driver(problem.driver).plan(problem)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pool ic3", "no spatial size"),
        ("pool --tag=abc ic3ih5kh2", "3 dimensions"),
        ("pool --tag=any ic3ih5kh2", "definite layout"),
        ("resampling ic3ih5", "'oh' is missing"),
        ("lrn ic3ls0", "'ls' is 0"),
        ("lrn ic3k-1", "cannot be negative"),
        ("bnorm --flags=M ic3", "unknown flag 'M'"),
        ("bnorm --tag=axb --strides=3x1: ic3", "both a tag"),
        ("bnorm ic3eps-1", "cannot be negative"),
        ("gnorm g2ic3", "do not divide"),
        ("lnorm 7", "2 to 5 dimensions"),
        ("lnorm --stat_tag=abc 2x3x4", "the statistics"),
        ("reorder --dtag=any 2x3", "definite layout"),
        ("reorder --oflag=zp_comp 2x3", "needs a mask"),
        ("reorder --cross-engine=cpu2gpu 2x3", "cpu2gpu"),
        ("zeropad --tag=any 2x3", "definite layout"),
    ],
)
def test_bad_input_names_its_cause(line, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        expand(line)


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("pool --alg=pooling_max ic8ih5kh3dh1dw1", "--pool ic8ih5oh1kh3ph0dh1"),
        ("lrn ic8ih3iw3k2ls5beta0.5", "--lrn ic8ih3beta0.5k2"),
        ("bnorm --flags=HC --check-alg=alg_1 mb2ic8eps1e-5", "--bnorm --flags=CH ic8eps1e-05"),
        ("gnorm --tag=axb ic8g2iw3", "--gnorm --tag=axb:axb g2ic8iw3"),
        ("lnorm --tag=axb:any 2x3", "--lnorm --tag=axb 2x3"),
    ],
)
def test_canonical_lines(written, canonical):
    assert expand(written) == [parse_problem(canonical)]
    assert str(expand(written)[0]) == canonical


@pytest.mark.parametrize(
    "line",
    [
        "pool --alg=avg_np ic1iw2kw1pw1",
        "lnorm --dt=f32:s8 --inplace=true 2x3",
        "reorder --attr-zero-points=src:common:1 2x3",
        "reorder --oflag=zp_comp:1 2x3",
    ],
)
def test_meaningless_combinations_are_skipped(line):
    with pytest.raises(Skipped):
        plan(line)


def test_a_reorder_is_not_judged_by_a_layout_that_only_the_library_believes():
    inputs = Inputs()
    inputs.layouts = dict.fromkeys(("src", "dst"), layout_of_tag((2, 3), "f32", "ab"))
    with pytest.raises(FaultFound, match="describes dst as"):
        plan("reorder --dtag=ba 2x3").reference(inputs)


def test_zeropad_starts_from_dirty_padding():
    (tensor,) = plan("zeropad --tag=aBx8b 2x3x1").operation.tensors
    assert tensor.dims == (2, 8, 1)
    assert tensor.fill.low > 0


@pytest.mark.parametrize(
    "line",
    [
        "bnorm --dir=FWD_D,BWD_DW --tag=axb --flags=CHR mb2ic40ih70",
        "gnorm --dir=FWD_D,BWD_D --tag=axb g2mb5ic16ih70",
        "lnorm --flags=CH --attr-post-ops=add:f32:per_tensor 400x3x300",
        "pool --dir=FWD_D,BWD_D --tag=axb mb5ic16ih70kh3sh2",
        "reorder --dtag=aBx16b --attr-scales=src:per_dim_1 1x40x90x90",
        "lnorm --dir=FWD_D,BWD_DW --flags=CH 0x8",
    ],
)
def test_sliced_and_empty_problems_pass(line):
    run = recorded(line, "--mode=C --lib=3.13 --jobs=1")
    assert set(run.statuses) == {"passed"}, run.out
