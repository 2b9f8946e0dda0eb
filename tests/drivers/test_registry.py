"""What must hold for every driver."""

import re

import pytest

from benchpy.drivers import driver_summaries, get_driver, parse_problem
from benchpy.parsers.batch import Batch
from tests.support import (
    benchpy,
    listed_as_unsupported,
    recorded,
    unexpected_failures,
    unexpectedly_not_run,
)
from tests.ukernel import newest_library_for

pytestmark = pytest.mark.parametrize("driver", driver_summaries())


def test_smoke_set_passes(driver, lib):
    library = newest_library_for(driver) if lib == "3.13" else lib
    run = recorded(driver, "--mode=C --threads=2 --batch smoke --lib", library)
    assert unexpected_failures(run) == {}
    if all(
        re.search("needs oneDNN|lacks the ukernel API", result["reason"]) for result in run.results
    ):
        assert lib != "3.13"
    else:
        assert unexpectedly_not_run(run) == {}
        assert run.statuses.count("mistrusted") <= len(run.results) / 20, run.out


def test_what_is_listed_as_unsupported_is_in_the_smoke_set(driver):
    listed = {line for line in listed_as_unsupported() if line.startswith(f"--{driver} ")}
    assert listed <= set(map(str, Batch(get_driver(driver), ["--batch=smoke"])))


def test_example_is_verified_and_timed(driver):
    library, example = newest_library_for(driver), get_driver(driver).example
    run = recorded(driver, "--fix-times-per-prb=3 --lib", library, example)
    assert run.code == 0, run.out
    passed = [result for result in run.results if result["status"] == "passed"]
    assert passed
    assert all(result["time_ms"]["min"] > 0 and result["gbps"] > 0 for result in passed)


def test_canonical_lines_parse_back_to_the_same_problems(driver):
    problems = list(Batch(get_driver(driver), ["--batch=smoke"]))
    assert problems
    for problem in problems:
        again = parse_problem(str(problem))
        assert again == problem
        assert again.options.values == problem.options.values
        assert list(Batch(get_driver(driver), str(problem).split())) == [problem]


def test_help_all_lists_every_option(driver):
    listed = re.findall(r"(?m)^  --([\w-]+)=", benchpy(driver, "--help-all").out)
    assert {option.name for option in get_driver(driver).options} <= set(listed)
