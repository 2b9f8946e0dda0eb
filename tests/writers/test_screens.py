"""What a terminal shows."""

import io
import re

import pytest
from click.testing import CliRunner

from benchpy.cli import cli
from benchpy.model.records import replace
from benchpy.report import Stream, deliver
from benchpy.writers.comparisons import TerminalComparisons
from benchpy.writers.terminal import TerminalWriter
from tests.records import info_of, result
from tests.support import benchpy
from tests.writers.test_reports import gate_run, plain_run

LAYER = "a_layer_with_a_long_name"
KERNELS = {
    "sse41": "jit:sse41",
    "avx": "jit:sse41",
    "avx2": "jit:avx2",
    "avx512_core_bf16": "brg_conv_fwd:avx512_core",
}


@pytest.fixture
def shown(monkeypatch):
    def on_a_terminal(info, records, width=80):
        monkeypatch.setenv("COLUMNS", str(width))
        kind = TerminalComparisons if info.comparison else TerminalWriter
        deliver(Stream(info, records), kind(screen := io.StringIO(), info))
        text = re.sub(r"\r\x1b\[K(.*\r)?", "", screen.getvalue())
        return re.sub(r"\x1b\[\d+m", "", text)

    return on_a_terminal


def on_four_isas(**fields):
    results = [
        result(index, 8 / 2**place, name=LAYER, isa=isa, impl=impl, **fields)
        for index in range(2)
        for place, (isa, impl) in enumerate(KERNELS.items())
    ]
    return info_of(results), results


@pytest.mark.parametrize("width", [40, 80, 120])
@pytest.mark.parametrize("made", [plain_run(3, ["avx2"]), plain_run(3, list(KERNELS)), gate_run()])
def test_all_but_commands_fits_the_terminal(shown, width, made):
    text = shown(*made, width)
    lines = [line for line in text.splitlines() if not line.startswith(("  --", "base:"))]
    assert max(map(len, lines)) <= width and "\x00" not in text and "\x1b" not in text
    assert all(target.isa in text for target in made[0].targets)


def test_a_kernel_that_names_no_isa_is_not_called_the_same_on_each(shown):
    info, results = on_four_isas()
    text = shown(info, [replace(each, impl="gemm:jit:f32") for each in results])
    assert text.count("gemm:jit:f32") >= 4 and "= gemm" not in text


def test_four_isas_stand_side_by_side_in_80_columns_with_their_kernels(shown):
    text = shown(*on_four_isas())
    lines = [re.split(r"  +", line.strip()) for line in text.splitlines()]
    first = lines.index([f"1x4:4x4 {LAYER}"])
    assert lines[first - 2] == list(KERNELS)
    assert lines[first + 1] == ["12.0 ms", "6.00 ms 2.00x", "3.00 ms 4.00x", "1.50 ms 8.00x"]
    assert lines[first + 2][:3] == ["jit:sse41", "= jit:sse41", "jit:avx2"]
    assert lines[first + 2][3].startswith("* brg_conv_fwd:") and "change of kernel" in text
    assert text.endswith("\n\nIn total, avx512_core_bf16 is the fastest: 8.00x as fast as sse41.\n")


def test_an_answer_from_disturbed_times_says_that_it_cannot_be_trusted(shown):
    ending = " ".join(shown(*on_four_isas(disturbed=True)).rpartition("\n\n")[2].split())
    assert ending.startswith("Other work disturbed 8 of 8 times, so this answer cannot be trusted.")


@pytest.mark.parametrize("width", [40, 80, 120])
def test_a_row_shows_all_that_sets_it_apart(shown, width):
    options = ["", "--attr-post-ops=relu", "--stag=axb --dtag=axb --attr-post-ops=gelu_erf", ""]
    results = [
        result(index, problem=f"--conv --dir=FWD_I {own} ic{index % 3}ih8oc8kh3")
        for index, own in enumerate(options)
    ]
    words = shown(info_of(results), results, width).split()
    assert all(words.count(word) == 1 for word in ("--dir=FWD_I", *" ".join(options).split()))
    assert "#0" in words and "#3" in words


def test_a_long_run_shows_every_time_and_every_failure(shown):
    timed = [result(index) for index in range(150)]
    assert len(re.findall(r"\d+x4:4x4", shown(info_of(timed), timed))) == 150
    verified = [replace(each, time_ms=None) for each in timed]
    verified[100] = result(100, 0, "failed")
    text = shown(info_of(verified, timed=False), verified)
    assert re.search(r"101x4:4x4 +failed", text) and "89 more problems without a failure" in text


@pytest.mark.parametrize("command", cli.list_commands(None))
def test_help_is_short(command):
    lines = CliRunner().invoke(cli, [command, "--help"], terminal_width=78).output.splitlines()
    assert 5 < len(lines) <= 60


def test_help_all_has_the_rest_and_commands_come_before_drivers():
    assert "--shard" not in benchpy("conv --help").out
    assert "--shard" in benchpy("--conv --help-all").out
    text = benchpy("--help").out
    assert text.index("\n  gate ") < text.index("\nDrivers") and len(text.splitlines()) <= 60
