"""Input and planning of the drivers that pass over plain tensors once."""

import re

import pytest

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError, Skipped
from benchpy.parsers.batch import Batch
from tests.support import recorded, usable_isas


def problems(line):
    driver, *words = line.split()
    batch = Batch(get_driver(driver), words)
    batch.survey()
    return list(batch)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eltwise 2x3:2x3", "such as 2x16x7x7"),
        ("eltwise --tag=nchw 2x3", "4 dimensions"),
        ("eltwise --tag=any 2x3", "definite layout"),
        ("binary 2x3:2x4", "equal, or one of them 1"),
        ("binary 2x3:2x3x4", "more dimensions than the first"),
        ("binary --stag=axb:any --strides=3x1:: 2x3:2x3", "both a tag"),
        ("prelu 2x3:2x2", "weights must be 1"),
        ("reduction 1x3:2x1", "destination must be 1"),
        ("softmax --axis=2 2x3", "needs 3 dimensions"),
        ("softmax --dtag=undef 2x3", "leave a tensor out"),
        ("sum --sdt=f32:f32:f32 --scales=1:2 4", "2 parts for 3 sources"),
        ("concat 2x3:3x3", "only in dimension 1"),
        ("concat --stag=abx:axb 2x3:2x3:2x3", "2 parts for 3 sources"),
        ("shuffle --group=4 2x6", "does not divide"),
    ],
)
def test_impossible_input_is_refused_with_its_cause(line, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        problems(line)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("eltwise --alg=clip --alpha=2 --beta=1 4", "alpha <= beta"),
        ("eltwise --alg=exp --dt=s8 4", "integers have only"),
        ("binary --inplace=true --ddt=s8 4:4", "one data type"),
        ("binary --inplace=true 1x4:3x4", "one shape"),
        ("softmax --inplace=true --dtag=axb 2x3x4", "one layout"),
        ("reduction --alg=norm_lp_sum --p=0.5 4:1", "p >= 1"),
        ("reduction --alg=max 3x0:3x1", "no elements"),
    ],
)
def test_meaningless_combinations_are_skipped(line, reason):
    (problem,) = problems(line)
    with pytest.raises(Skipped, match=reason):
        get_driver(problem.driver).plan(problem)


@pytest.mark.parametrize(
    ("line", "canonical"),
    [
        ("binary --alg=MUL 2x3x4:2", "--binary --alg=mul 2x3x4:2x1x1"),
        ("softmax --alg=softmax_log --mb=7 2x3", "--softmax --alg=LOGSOFTMAX 7x3"),
        ("sum --stag=axb:axb --scales=2:2 2x3", "--sum --stag=axb --scales=2 2x3"),
    ],
)
def test_spellings_of_one_problem_have_one_line(line, canonical):
    assert [str(problem) for problem in problems(line)] == [canonical]


@pytest.mark.parametrize(
    "line",
    [
        "eltwise --dir=FWD_D,BWD_D --alg=swish --alpha=1 --tag=aBx16b 1x35x90x90",
        "binary --attr-post-ops=add:f32:per_oc 3x1x90x90:1x35x90x1",
        "prelu --dir=BWD_DW 3x35x60x60:1x35",
        "softmax --dir=FWD_D,BWD_D --axis=0,1 700x600",
        "reduction --alg=sum,max,mul 3x35x60x60:1x35",
        "sum --stag=abx:axb 3x35x60x60",
        "concat --axis=0,1 3x35x60x60:3x35x60x60",
        "shuffle --group=5 3x35x60x60",
    ],
)
def test_large_tensors_are_verified_in_slices(line):
    assert set(recorded(line, "--lib=3.13 --mode=C --jobs=1").statuses) == {"passed"}


def test_eltwise_bounds_hold_without_fused_multiply_add():
    oldest = usable_isas()[0]
    run = recorded("eltwise --lib=3.13 --mode=C --jobs=1 --batch=smoke --isa", oldest)
    assert run.code == 0, run.out
    assert run.statuses.count("passed") > 60
