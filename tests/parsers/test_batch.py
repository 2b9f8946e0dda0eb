"""The batch language."""

import tracemalloc

import pytest

from benchpy.drivers import find_driver, get_driver, parse_problem
from benchpy.parsers.batch import Batch

A, B = "ic3oc4", "ic5oc6"


def batch(text, driver="ip"):
    return Batch(get_driver(driver), text.split(), grammars=find_driver)


def lines(text, driver="ip"):
    problems = [str(problem).removeprefix(f"--{driver} ") for problem in batch(text, driver)]
    assert batch(text, driver).survey().count == len(problems)
    return problems


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{A} --dir=BWD_D {A} {B}", [A, f"--dir=BWD_D {A}", f"--dir=BWD_D {B}"]),
        (f"--dir=BWD_D --reset {A}", [A]),
        (f"--dir=BWD_D --dir= {A}", [A]),
        (f"--attr-post-ops=,relu, {A}", [A, f"--attr-post-ops=relu {A}", A]),
        (
            f"--mb=1,3 --dir=FWD_B,BWD_W {A}",
            [f"mb1{A}", f"mb3{A}", f"--dir=BWD_W mb1{A}", f"--dir=BWD_W mb3{A}"],
        ),
        (f"--mb=0 mb7{A}", [f"mb7{A}"]),
        (f"--match=.*oc6 {A} {B} --reset {A}", [B, A]),
        (f"--match=BWD_D --dir=FWD_I,BWD_D {A}", [f"--dir=BWD_D {A}"]),
        (rf"--match=oc\(4\|9\) {A} {B} --match=oc(6|9) {A} {B}", [A, B]),
        (f'{A}n"fc*3" {A}_nfc', [f'{A}n"fc*3"', f'{A}n"fc"']),
        (f"--impl=a,b {A} --skip-impl=c {A}", [f"--impl=a,b {A}", f"--skip-impl=c {A}"]),
        (f"--global-impl=x --skip-impl=c --reset {A}", [f"--impl=x {A}"]),
        (f"--global-impl=x --global-skip-impl=y --impl=c {A}", [f"--skip-impl=y {A}"]),
        (f"--check-ref-impl=true --reset {A}", [f"--check-ref-impl=true {A}"]),
        (f"--repeats-per-prb=2 {A} --reset {B}", [A, A, B, B]),
        (f"--ctx-exe=auto,2:auto {A}", [A, f"--ctx-exe=2 {A}"]),
        (f"--dir=bwd_d --dt=BF16 {A}", [f"--dir=BWD_D --dt=bf16:bf16:bf16 {A}"]),
        (f"--wtag=AB16b16a {A}", [f"--wtag=AB16b16a {A}"]),
        (f"--fast-ref=false --mode-modifier=PM --engine=cpu -v3 {A}", [A]),
    ],
)
def test_expansion(text, expected):
    assert lines(text) == expected


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("ic1ih7oc1kh3", "ic1ih7oc1oh5kh3ph0"),
        ("ic1ih7oc1kh3sh2ph1", "ic1ih7oc1oh4kh3sh2ph1"),
        ("ic1ih7oc1oh7kh3", "ic1ih7oc1oh7kh3ph1"),
        ("ic1iw9oc1kw3dw1", "ic1iw9oc1ow5kw3pw0dw1"),
        ("g2_mb3_ic4ih5iw5_oc4_kh1kw1", "g2mb3ic4ih5oc4oh5kh1ph0"),
    ],
)
def test_output_size_and_padding_are_deduced(written, canonical):
    assert lines(written, "conv") == [canonical]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_continuations_and_the_way_a_file_was_saved(tmp_path, encoding, newline):
    text = f"# é --dir=BWD_W\n--dir=FWD_I,\\\n\t BWD_D\t{A} # {B}\n\n--reset \\\n--mb=1 {B}"
    (tmp_path / "f").write_text(text, encoding, newline=newline)
    assert lines("--batch f") == [f"--dir=FWD_I {A}", f"--dir=BWD_D {A}", f"mb1{B}"]


def test_a_nested_file_is_found_beside_its_parent_and_leaves_its_state(tmp_path):
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/outer").write_text(f"--batch=inner {B}")
    (tmp_path / "sets/inner").write_text(f"{A} --mb=5")
    assert lines(f"--mb=1 --batch=sets/outer {A}") == [f"mb1{A}", f"mb5{B}", f"mb5{A}"]


def test_naming_a_driver_switches_and_resets_but_keeps_settings():
    text = f"--dt=bf16 --mode=P {A} --matmul 2x3:3x4 --conv --batch=resnet50"
    first, second, third, *_ = batch(text)
    assert first.options.values["dt"] == ("bf16",) * 3
    assert str(second) == "--matmul 2x3:3x4"
    assert (third.driver, third.options.values["dt"], third.controls) == (
        "conv",
        ("f32",) * 3,
        (("mode", "P"),),
    )
    assert list(batch(text).survey().drivers) == ["ip", "matmul", "conv"]


def test_a_listing_is_a_batch_file_of_the_same_problems(tmp_path):
    problems = list(batch(f"--dt=bf16,f32 {A} --matmul --stag=ba,any 2x3:3x4"))
    (tmp_path / "listing").write_text("".join(f"{problem}\n" for problem in problems))
    assert list(batch("--batch=listing")) == problems


def test_an_option_that_a_file_overrides_is_named_with_the_line(tmp_path):
    (tmp_path / "f").write_text(f"\n--reset\n{A}")
    (warning,) = batch("--dt=s8 --batch=f").survey().warnings
    assert warning == "--dt=s8 reached no problem: --reset at f:2 overrides it"
    assert not batch(f"--dt=s8 {A} --batch=f").survey().warnings


def test_expansion_takes_flat_memory():
    problems = batch(f"--mb={','.join(map(str, range(1, 101)))} " + f"{A} " * 100)
    tracemalloc.start()
    try:
        assert sum(1 for _ in problems) == 10_000
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("driver", "text"),
    [("pool", "--mb=3 ic4ih5kh2"), ("rnn", "--mb=3 --l=2 --t=4 l1t1mb8sic4")],
)
def test_a_single_line_changes_its_shape_as_a_batch_does(driver, text):
    problem = parse_problem(f"--{driver} {text}")
    assert [problem] == list(batch(text, driver)) and problem.shape.mb == 3
