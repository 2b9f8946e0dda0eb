"""A worker keeps fills and references for later problems. That must change no outcome."""

from threading import Barrier

import numpy as np
import pytest

from benchpy import Session
from benchpy.drivers import driver_summaries, get_driver, parse_problem
from benchpy.model.plan import Inputs
from benchpy.parsers.batch import Batch
from benchpy.ref import array_cache
from benchpy.ref.array_cache import ArrayCache
from benchpy.verify.parallel import map_on_cores


def test_the_entry_that_was_used_longest_ago_goes_first(monkeypatch):
    monkeypatch.setattr(array_cache, "_MOST_BYTES", 35_000)
    cache = ArrayCache()
    for key in "abc":
        cache.keep(key, key.upper(), 10_000)
    assert cache.get("a") == "A"
    cache.keep("d", "D", 10_000)
    assert [cache.get(key) for key in "abcd"] == ["A", None, "C", "D"]


def test_a_large_value_is_kept_when_it_recurs_and_a_huge_one_never():
    cache = ArrayCache()
    assert cache.is_worth_keeping("small", 1000)
    assert [cache.is_worth_keeping("large", 1 << 22) for _ in range(2)] == [False, True]
    assert cache.get("large") is None
    assert not any(cache.is_worth_keeping("huge", 1 << 30) for _ in range(2))


def reference_key(words):
    return get_driver("pool").reference_key(parse_problem(f"--pool {words}"))


def test_only_layouts_are_left_out_of_a_references_key():
    usual = reference_key("ic4ih5kh2")
    assert reference_key("--tag=axb ic4ih5kh2") == usual
    others = "--alg=avg_p", "--dt=s8", "--dir=BWD_D", "--attr-post-ops=relu", "--mb=3"
    assert usual not in [reference_key(f"{word} ic4ih5kh2") for word in others]
    assert usual != reference_key("ic4ih5kh2ph1")


@pytest.mark.parametrize("name", ["impl", "layouts"])
def test_a_reference_that_looks_at_the_kernel_is_noticed(name):
    inputs = Inputs()
    inputs.impl, inputs.layouts = "jit:avx2", {}
    assert not inputs.depends_on_kernel
    getattr(inputs, name)
    assert inputs.depends_on_kernel


@pytest.mark.parametrize(
    "driver", [name for name in driver_summaries() if get_driver(name).memory_bound]
)
def test_outcomes_do_not_depend_on_what_ran_before(driver):
    problems = list(Batch(get_driver(driver), ["--batch=smoke"]))

    def outcomes(order):
        with Session("3.13", jobs=1) as session:
            run = session.run(order, mode="C")
        return [(r.problem, r.status, r.tightness) for r in run]

    assert outcomes(problems) == outcomes(problems[::-1])[::-1]


def test_items_are_made_side_by_side_and_come_in_order():
    both = Barrier(2, timeout=30)

    def squared(number):
        both.wait()
        return number * number

    assert list(map_on_cores(squared, range(6), 2)) == [0, 1, 4, 9, 16, 25]


def test_threads_keep_the_callers_way_with_floating_point_errors():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        list(map_on_cores(lambda zero: 1 / zero, np.zeros(3), 2))
