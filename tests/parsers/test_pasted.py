"""Lines that benchdnn printed, as a batch."""

import pytest

from benchpy.drivers import find_driver, get_driver
from benchpy.model.errors import InputError
from benchpy.parsers.batch import Batch
from tests.support import benchpy

PROBLEM = "--matmul --dt=u8:s8:f32 3x5:5x3"
LINE = f"0:FAILED (errors:3 total:9) (2 ms) __REPRO: {PROBLEM}"


def batch(*words):
    return Batch(get_driver("conv"), words, grammars=find_driver)


def in_file(tmp_path, text, *before):
    (tmp_path / "pasted").write_text(text)
    return list(batch(*before, f"--batch={tmp_path / 'pasted'}"))


@pytest.mark.parametrize(
    "line",
    [
        LINE,
        f"12:PASSED __REPRO: {PROBLEM}",
        f"7:SKIPPED (Case not supported: it's [so]) (0 ms) __REPRO: --engine=cpu {PROBLEM}",
        f"0:LISTED (0 ms) __REPRO: --mode=L {PROBLEM}",
        f"__REPRO: {PROBLEM}",
        f"2026-01-05T09:15:43.1234567Z 41: \x1b[31m{LINE}\x1b[0m",
        f"> `{LINE}`",
        f"run: {PROBLEM}",
        f"41: create: {PROBLEM}",
        f"perf,cpu,brg:avx2,,{PROBLEM},9e-08,0.1,0.0002,0.4,0.0003,nan",
    ],
)
def test_a_line_is_its_problem(line, tmp_path):
    for problems in (in_file(tmp_path, line), batch(line)):
        assert [(str(each), dict(each.controls).get("mode")) for each in problems] == [
            (PROBLEM, None)
        ]


def test_lines_that_a_shell_has_split():
    words = f"{LINE} 1:FAILED __REPRO: --ip ic4oc5 ic3ih4oc5kh1".split()
    assert [each.driver for each in batch(*words)] == ["matmul", "ip", "conv"]


def test_a_line_neither_takes_nor_leaves_options(tmp_path):
    timed = "1:FAILED __REPRO: --mode=P --skip-impl=ref --cpu-isa-hints=prefer_ymm --ip ic4oc5"
    first, second, own = in_file(tmp_path, f"--dir=FWD_I\n{timed}\n{LINE}\nic3ih4oc5kh1\n")
    assert dict(first.controls) == {"mode": "P"}
    assert "--skip-impl=ref" in str(first) and "FWD_I" not in str(first)
    assert (str(second), second.controls) == (PROBLEM, ())
    assert str(own).startswith("--conv --dir=FWD_I ic3")


def test_match_chooses_among_the_lines(tmp_path):
    chosen = in_file(tmp_path, f"{LINE}\n1:FAILED __REPRO: --ip ic4oc5\n", "--match=3x5")
    assert list(map(str, chosen)) == [PROBLEM]


def test_the_problem_that_crashed_has_no_status(tmp_path):
    text = f"create: {PROBLEM}\nrun: {PROBLEM}\n{LINE}\ncreate: --ip ic4oc5\nrun: --ip ic4oc5\n"
    assert [each.driver for each in in_file(tmp_path, text)] == ["matmul", "ip"]


def test_only_repeats_within_a_file_are_dropped(tmp_path):
    text = f"run: --sum 2x3\nrun: --softmax 2x3\ncreate: 2x3\n{LINE}\n{LINE}\n"
    problems = in_file(tmp_path, text, f"--batch={tmp_path / 'pasted'}")
    assert [each.driver for each in problems] == ["sum", "softmax", "matmul"] * 2


def test_a_line_cannot_choose_a_library_or_start_a_program():
    pasted = batch(f"0:FAILED __REPRO: --lib=3.2 --threads=1 '--wrap=env A=1' {PROBLEM}")
    assert list(map(str, pasted)) == [PROBLEM]
    (warning,) = pasted.survey().warnings
    assert "passed over --lib=3.2 --threads=1 '--wrap=env A=1'" in warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINE.rpartition(" ")[0], "does not end with a descriptor"),
        ("tests:1 passed:1\nic3ih4oc5kh1", "pasted:1: .* no line has __REPRO:"),
        ("0:FAILED __REPRO: --self 1", "no --self driver"),
        (f"0:FAILED __REPRO: --engine=gpu {PROBLEM}", "CPU engine only"),
        (f"{LINE}\nmake: *** Error 1", "pasted:2: make:"),
    ],
)
def test_a_bad_line_is_refused(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        in_file(tmp_path, text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_line_end_ends_a_comment(newline, tmp_path):
    assert len(in_file(tmp_path, newline.join(["# two", LINE, "ic3ih4oc5kh1 # own", ""]))) == 2


@pytest.mark.parametrize(
    "flags", ["-v5", "--mode=P --fix-times-per-prb=1", "--mode=L", "--canonical=true"]
)
def test_the_drop_ins_whole_output_on_standard_input(flags):
    words = "--fail-on=unsupported --dt=f32,f64 3x5:5x3_n'a,b*2' 2x2:2x2"
    printed = benchpy(f"--matmul {flags} {words}").out
    listed = benchpy("matmul --mode=L --batch -", stdin=printed)
    assert listed.out == benchpy(f"matmul --mode=L {words}").out, listed.err


def test_a_sweep_reads_a_pipe_once():
    run = benchpy("matmul --mode=L --sweep M=1..2 --batch /dev/stdin", stdin="{M}x2:2x2\n")
    assert run.out.split() == ["--matmul", "1x2:2x2", "--matmul", "2x2:2x2"]


def test_an_endless_pipe_is_refused():
    run = benchpy("matmul --batch -", stdin="\n" * 1_000_001)
    assert run.code == 2 and "standard input: a batch in a pipe has at most" in run.err


@pytest.mark.parametrize("command", ["explain", "gate --base bundled --new bundled --mode=C"])
def test_a_line_stands_in_place_of_a_driver(command):
    run = benchpy(f"{command} '{LINE}'")
    assert run.code == 0 and "3x5:5x3" in run.out
