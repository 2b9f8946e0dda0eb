from functools import cache

import pytest

from benchpy.drivers import driver_summaries, get_driver, parse_problem
from benchpy.fuzz.generator import ProblemGenerator
from benchpy.fuzz.simpler import complexity, simpler
from benchpy.parsers.batch import Batch

every_driver = pytest.mark.parametrize("driver", driver_summaries())


@cache
def drawn(driver, count=25, seed=1):
    return list(map(ProblemGenerator(get_driver(driver), seed).problem, range(count)))


@every_driver
def test_drawn_problems_are_varied_and_read_back_as_input(driver):
    problems = drawn(driver)
    # A graph's sizes stand in its options.
    assert (
        len(
            {p.options.values["in-shapes"] if driver == "graph" else p.descriptor for p in problems}
        )
        > 15
    )
    assert len({problem.options.text for problem in problems}) > 10
    for problem in problems:
        assert list(Batch(get_driver(driver), str(problem).split())) == [problem]


@every_driver
def test_steps_are_valid_input_and_lead_to_a_tiny_problem(driver):
    for problem in drawn(driver)[:3]:
        while step := next(simpler(problem), None):
            assert complexity(step) < complexity(problem)
            assert list(Batch(get_driver(driver), str(step).split())) == [step]
            problem = step
        assert "--attr" not in str(problem)
        assert complexity(problem)[2] < 40, problem


def test_a_problem_depends_only_on_seed_and_number():
    assert ProblemGenerator(get_driver("conv"), 1).problem(7) == drawn("conv")[7]
    assert not set(drawn("conv")) & set(drawn("conv", seed=2))


def test_convolutions_reach_the_edges():
    problems = drawn("conv", 250)
    slides = [slide for problem in problems for slide in problem.shape.window]
    assert {1, 15, 16, 17} <= {problem.shape.ic for problem in problems}
    assert {len(problem.shape.window) for problem in problems} == {1, 2, 3}
    assert any(slide.padding > slide.span for slide in slides)
    assert any(slide.stride > slide.kernel > 1 for slide in slides)
    assert any(any(problem.options.values["strides"]) for problem in problems)
    assert any(
        len({p.options.values["stag"], p.options.values["dtag"]} - {"any"}) == 2 for p in problems
    )
    assert any(len(problem.attributes.post_ops) >= 3 for problem in problems)


def test_an_axis_goes_together_with_its_place_in_the_options():
    problem = parse_problem("--softmax --stag=aBcd16b --axis=3 2x3x4x5")
    steps = set(map(str, simpler(problem)))
    assert str(parse_problem("--softmax --stag=aBc16b --axis=2 2x3x5")) in steps
