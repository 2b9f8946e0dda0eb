"""A call that a log has lost fails the run. Damage that loses no call does not."""

import random
import textwrap
from xml.etree import ElementTree

import pytest

from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.model.shard import Shard
from benchpy.store.logs import as_stored_run
from benchpy.store.merging import merged
from tests.replay.logs import START, header, matmul, reorder, workload
from tests.support import benchpy, recorded

MARKER_LENGTH = len("onednn_verbose,")
TENSORS = " ".join(f"{name}:f32::blocked:abcd::f0" for name in ("src", "wei", "dst"))
CONV = (
    f"{START},exec,cpu,convolution,jit:avx2,forward_inference,{TENSORS} bia:f32::blocked:a::f0,"
    "attr-post-ops:eltwise_relu,alg:convolution_direct,"
    "mb1_ic8oc8_ih5oh5kh1sh1dh0ph0_iw9ow9kw1sw1dw0pw0,0.125\n"
)
MATMUL = matmul("12x34:34x567", 0.125)
OTHER = reorder("3x4", "ba")
CUT = OTHER + CONV[:100] + "\n" + OTHER
LOSS = "1 call was lost to cut or mangled lines in"


def read(text):
    return workload(text.splitlines(keepends=True))


def calls(found):
    return {without_name(str(entry.problem)): entry.count for entry in found.entries}


@pytest.mark.parametrize("line", [CONV, MATMUL])
def test_a_cut_loses_the_call_unless_it_is_in_the_time_or_the_last_line(line):
    whole = calls(read(OTHER + line + OTHER))
    for end in range(MARKER_LENGTH, len(line)):
        for rest in ("\n" + OTHER, OTHER):
            found = read(OTHER + line[:end] + rest)
            if end > line.rindex(","):
                assert (calls(found), found.gaps("log")) == (whole, ()), line[:end]
            else:
                assert found.log.lost.numbers == [2], line[:end]
                assert len(found.entries) == 1
        for rest in ("", "\nKilled\n", "\n" + "".join(header()) + OTHER):
            found = read(OTHER + line[:end] + rest)
            assert found.gaps("log") == (), line[:end]
            assert found.log.cut_short.count == (end <= line.rindex(","))


def test_a_last_size_is_not_completed_from_a_line_that_starts_alike():
    short = matmul("12x34:34x5")
    assert read(short + MATMUL.partition("67,")[0] + "\n" + short).log.lost.numbers == [2]


def test_a_line_without_its_start_is_lost_unless_only_the_marker_is():
    whole = calls(read(OTHER + CONV + OTHER))
    for start in range(1, CONV.index("_iw")):
        found = read(OTHER + CONV[start:] + OTHER)
        if start <= CONV.index("exec"):
            assert (calls(found), found.gaps("log")) == (whole, ()), CONV[start:]
        else:
            assert found.log.lost.numbers == [2], CONV[start:]


@pytest.mark.parametrize(
    "between",
    ["\n", "Epoch 3: loss=0.43, done\n", "2026-01-05 12:00:01,250 INFO\n", "\r 10%|#  |\n", OTHER],
)
@pytest.mark.parametrize("line", [CONV, MATMUL])
def test_a_line_that_other_output_splits_is_put_together(line, between):
    whole = calls(read(OTHER + line + between + OTHER))
    for at in random.Random(0).sample(range(MARKER_LENGTH, len(line)), 60):
        found = read(OTHER + line[:at] + between + line[at:] + OTHER)
        assert (calls(found), found.gaps("log")) == (whole, ()), line[:at]


def test_output_within_a_line_is_taken_out_if_another_line_is_whole():
    for at in range(MARKER_LENGTH, len(CONV)):
        found = read(CONV[:at] + "Step 1 " + CONV[at:] + CONV)
        assert ([entry.count for entry in found.entries], found.gaps("log")) == ([2], ()), CONV[:at]


def test_digits_of_other_output_never_become_part_of_a_size():
    start, end = MATMUL.split("67,")
    for rest in (f"12 done\n67,{end}", "\n12,000 samples\n"):
        found = read(OTHER + start + rest + OTHER)
        assert (found.log.lost.numbers, len(found.entries)) == ([2], 1)


def test_two_processes_exchange_the_ends_of_their_lines():
    text = CONV[:90] + OTHER + MATMUL[:120] + CONV[90:] + CONV + MATMUL[120:] + MATMUL
    found = read(text)
    assert (calls(found), found.gaps("log")) == (calls(read(OTHER + (CONV + MATMUL) * 2)), ())


@pytest.mark.parametrize(
    "wrap",
    [
        lambda line: [line[at : at + 80] for at in range(0, len(line), 80)],
        lambda line: textwrap.wrap(line, 130, break_long_words=False, break_on_hyphens=False),
    ],
)
def test_a_wrapped_log_is_read_whole(wrap):
    found = read("".join(f"{part}\n" for line in (CONV, MATMUL) for part in wrap(line.strip())))
    assert (calls(found), found.gaps("log")) == (calls(read(CONV + MATMUL)), ())


@pytest.mark.parametrize(
    "line",
    [
        "3,224x224,0.5\n",
        "+ grep 'onednn_verbose,' out.txt\n",
        "lines start with onednn_verbose, as a rule\n",
        matmul("2x3:3x4", operation="create:cache_miss")[:90] + "\n",
        header()[0][:25] + "\n",
    ],
)
def test_other_lines_are_no_loss(line):
    found = read(OTHER + line + OTHER)
    assert (found.gaps("log"), found.omissions("log")) == ((), ())


def test_a_loss_is_in_the_verdict_of_every_format(tmp_path):
    (tmp_path / "cut.log").write_text(CUT)
    files = [f"out.{suffix}" for suffix in ("md", "xml", "html", "jsonl")]
    run = benchpy("replay --mode=C cut.log", *(f"-o {file}" for file in files), cwd=tmp_path)
    again = benchpy("report out.jsonl", cwd=tmp_path)
    assert (run.code, again.code) == (1, 1)
    for text in (run.out, again.out, *((tmp_path / file).read_text() for file in files[:3])):
        assert f"FAILED: {LOSS} cut.log (line 2)" in text
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize(
    "command",
    [
        "gate --base bundled --new 3.13 --mode=C cut.log",
        "compare whole.log cut.log",
        "compare cut.log whole.log",
        "report cut.log",
        "shrink cut.log",
        "run --mode=C suite.yaml",
        "gate --base bundled --new 3.13 --mode=C suite.yaml",
        "replay --mode=C --top 1 cut.log",
        "replay --mode=C --window steady cut.log",
        "replay --mode=C --window ..2 cut.log",
    ],
)
def test_a_loss_fails_every_command_with_a_verdict(command, tmp_path):
    (tmp_path / "cut.log").write_text(CUT + OTHER * 5)
    (tmp_path / "whole.log").write_text(OTHER + CONV)
    (tmp_path / "suite.yaml").write_text("runs: [{log: cut.log}]")
    run = benchpy(command, cwd=tmp_path)
    assert run.code == 1
    assert LOSS in run.out.partition("FAILED: ")[2]


def test_a_window_is_stated_and_answers_only_for_its_lines():
    run = recorded("replay - --mode=C --window 3..", stdin=CUT)
    assert run.code == 0
    assert "PASSED, but --window 3.. left out 2 calls" in run.out


def test_merged_shards_keep_their_losses_and_omissions():
    def shard(number):
        stored = as_stored_run(read(CUT + OTHER.replace("cpu", "gpu")))
        stored.info = replace(stored.info, shard=Shard(number, 2))
        return stored

    whole = merged([merged([shard(1)]), shard(2)]).info
    assert sum(LOSS in gap for gap in whole.gaps) == 2
    assert not any("missing shards" in gap for gap in whole.gaps)
    assert whole.omissions == ("1 line for a GPU was left out of the log",)
