"""Bad input is refused with its place and cause, before anything runs."""

import pytest

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError
from benchpy.model.problem import repeat_count
from benchpy.parsers.batch import Batch
from benchpy.parsers.including import MAX_NESTING
from benchpy.parsers.words import MAX_WORD_LENGTH
from benchpy.workflows.observer import Observer
from benchpy.workflows.sources import from_words
from tests.support import benchpy

SHAPE = "ic4ih5oc4kh3"


def refusal(*words):
    with pytest.raises(InputError) as caught:
        from_words("conv", words, Observer())
    return str(caught.value)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("--dt=f33", "did you mean f32?"),
        ("--dt=u8:s8", "expected SRC:WEI:DST"),
        ("--dt", "write the value after '='"),
        ("--dirr=FWD_D", "did you mean --dir?"),
        ("--mb=-1", "below the least value"),
        ("--mb=1.5", "not a whole number"),
        ("--attr-post-ops=rleu", "did you mean relu?"),
        ("--attr-post-ops=add", "needs its operand's data type"),
        ("--attr-post-ops=sum:1:0:f32:9", "one field too many"),
        ("--attr-post-ops=linear:1e99", "not a number that f32 can hold"),
        ("--attr-post-ops=" + "+".join(["relu"] * 33), "oneDNN allows 32"),
        ("--attr-scales=src:common", "needs a value"),
        ("--attr-zero-points=src:common:0.5", "not a whole number"),
        ("--match=[", "not a regular expression"),
        ("--cfg=u8s9u8", "not a row of data types"),
        ("--engine=gpu", "CPU engine only"),
        ("--cold-cache=custom", "use wei or all"),
        ("--cold-cache=all+tlb:1T", "+tlb:500M"),
        ("--perf-template=%Gflop%", "did you mean flops?"),
        ("--perf-template=%time", "no closing %"),
        ("--ctx-exe=2:1", "give only the threads"),
        ("--buffer-prefix=x", "--data"),
        ("--summary=impls", "did you mean impl?"),
        ("--batch=resnet5", "did you mean resnet50?"),
        ("--batch=", "needs a file name"),
        ("ic4ih2oc4kh5", "the kernel does not fit"),
        ("ic4ih5oc4kh3sh0", "field 'sh' is 0"),
        ("ih5oc4kh3", "field 'ic' is missing"),
        ("ic4ih5oc4kh3zz1", "unknown field 'zz'"),
        ("g3ic4ih5oc4kh3", "group"),
    ],
)
def test_a_message_names_file_line_word_and_cause(tmp_path, word, cause):
    (tmp_path / "f").write_text(f"# first\n{SHAPE}\n{word} {SHAPE}\n")
    message = refusal("--batch=f")
    assert message.startswith(f"f:3: {word}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no problems to run"),
        (f"--match=zzz {SHAPE}", "--match left none"),
        (f"{SHAPE} --dt=s8", "--dt=s8: options apply to what follows"),
        ("--batch=resnet50 --repeats-per-prb=2", "options apply to what follows"),
        (f"--stag=abc {SHAPE}", "src"),
        (f"--stag=abcd --strides=100x25x5x1:: {SHAPE}", "both a tag"),
        (f"--stag=aBcd7b {SHAPE}", "--allow-enum-tags-only=false"),
        (f"--stag=NCHW {SHAPE}", "NCHW"),
    ],
)
def test_command_lines(text, cause):
    assert cause in refusal(*text.split())


def test_circular_files(tmp_path):
    (tmp_path / "a").write_text("--batch=b")
    (tmp_path / "b").write_text("--batch=./a")
    assert "include each other: a -> b -> a" in refusal("--batch=a")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SHAPE.encode("utf-16"), "save the whole file as UTF-8"),
        (b"ic4\0ih5", "control characters"),
        (b"x" * (MAX_WORD_LENGTH + 1), "line of over"),
    ],
    ids=["utf-16", "binary", "endless line"],
)
def test_files_that_are_no_batch(tmp_path, content, cause):
    (tmp_path / "f").write_bytes(content)
    assert cause in refusal("--batch=f")


def test_a_count_is_honoured_or_refused():
    (problem,) = Batch(get_driver("conv"), [f"{SHAPE}nlayer*12345678901"])
    assert repeat_count(problem.name) == 12_345_678_901
    assert "at most 15 digits" in refusal(f"{SHAPE}nlayer*{10**15}")


@pytest.mark.parametrize(
    "command", ["replay", "replay --window steady", "report", "matmul --batch"]
)
def test_an_endless_line_is_refused(command):
    run = benchpy(f"{command} /dev/zero")
    assert run.code == 2
    assert "/dev/zero:1: line of over" in run.err


def test_nesting_limit(tmp_path):
    for depth in range(MAX_NESTING + 1):
        (tmp_path / f"f{depth}").write_text(f"--batch=f{depth + 1}")
    assert f"nest more than {MAX_NESTING}" in refusal("--batch=f0")


def test_a_huge_product_is_refused_without_being_expanded():
    many = "," * 2000
    words = [f"--{name}={many}" for name in ("dir", "dt", "stag", "dtag")]
    assert "more than 20,000,000 problems" in refusal(*words, SHAPE)
    assert "more than 20,000,000" in refusal("--repeats-per-prb=99999999999", SHAPE)


def test_the_command_ends_with_status_2_before_anything_runs():
    run = benchpy(f"conv {SHAPE} --dt=f33 {SHAPE}")
    assert (run.code, run.out) == (2, "")
    assert run.err.startswith("error: command line: --dt=f33")


def test_the_permission_for_a_tag_comes_before_it():
    words = ["--stag=aBcd7b", "--allow-enum-tags-only=false", SHAPE]
    (problem,) = Batch(get_driver("conv"), words)
    assert str(problem).startswith("--conv --allow-enum-tags-only=false --stag=aBcd7b ")
