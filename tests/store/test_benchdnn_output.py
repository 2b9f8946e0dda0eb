"""What benchdnn prints, read as a stored run. The drop-in writes the same text."""

from functools import cache

import pytest

from benchpy import InputError, load
from benchpy.drivers import driver_summaries, get_driver
from benchpy.model.problem import without_name
from tests.support import benchpy

FOUR_FAIL = "--matmul 2x3:3x4 --impl=ref --check-ref-impl=true 1x1:1x1 2x2:2x2 3x3:3x3 4x4:4x4"


@cache
def printed(words):
    return benchpy("--lib=3.13 --jobs=1", words).out


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "out.txt").write_text(text)
        return load(tmp_path / "out.txt")

    return read


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


DISGUISES = {
    "plain": str,
    "coloured": lambda text: text.replace("FAILED", "\x1b[1;31mFAILED\x1b[0m"),
    "timestamps": prefixed("2026-01-05T10:11:12.1234567Z "),
    "ctest": prefixed("12: "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_each_result_counts_once(read, disguise):
    run = read(DISGUISES[disguise](printed(FOUR_FAIL)))
    assert [result.status for result in run] == ["passed", *["failed"] * 4]
    assert str(run.verdict) == "FAILED: 4 of 5 results"


@pytest.mark.parametrize("disguise", DISGUISES)
def test_times_are_read_behind_a_prefix(read, disguise):
    text = printed("--mode=S --matmul 2x3:3x4 3x4:4x5")
    assert [r.time_ms.min > 0 for r in read(DISGUISES[disguise](text))] == [True, True]


def test_results_that_disagree_with_the_closing_line_are_an_error(read):
    with pytest.raises(InputError, match=r"out.txt:\d+: benchdnn counts `tests:5 .*4 results"):
        read(printed(FOUR_FAIL).replace("2:FAILED", "2:", 1))


def test_output_without_its_closing_line_does_not_pass(read):
    text = printed("--matmul 2x3:3x4 3x4:4x5")
    cut = text[: text.index("1:PASSED")]
    assert read(text + text).verdict.passed
    assert "ended early" in str(read(cut).verdict)


@pytest.mark.parametrize("driver", sorted({*driver_summaries()} - {"gemm"}))
def test_the_csv_template_gives_the_driver_and_the_shape(read, driver):
    words = f"--mode=S --perf-template={{}} --start=99 --{driver} {get_driver(driver).example}"
    usual, columns = (read(printed(words.format(template))) for template in ("def", "csv"))

    def subjects(run):
        return {(result.driver, without_name(result.problem).split()[-1]) for result in run}

    assert subjects(columns) == subjects(usual)
