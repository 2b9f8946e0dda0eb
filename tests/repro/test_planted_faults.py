"""A program shows each planted fault as benchpy found it, and passes once the fault is gone."""

from dataclasses import replace

import pytest

from benchpy import Session, Status
from benchpy.runner.compiling import try_program
from tests.support import forwarding_library, usable_isas

MATMUL = "matmul --stag=ab --wtag=ab --dtag=ab 6x37:37x20"
WITH_SCRATCHPAD = "conv --impl=gemm ic4ih5oc4kh3ph1"
MLP = "mlp 3x32:32x48"
# The problem, and words that the program must print.
FAULTS = {
    "wrong": (MATMUL, "1 of 120 elements differ"),
    "nan": (MATMUL, "nan"),
    "unwritten": (MATMUL, "was never written"),
    "old_destination": (MATMUL, "other garbage"),
    "old_scratchpad": (WITH_SCRATCHPAD, "other garbage"),
    "stale_register": (MATMUL, "other garbage"),
    "second_differs": (MATMUL, ", then "),
    "changes_source": (MATMUL, "input src"),
    "writes_before": (MATMUL, "before the start of dst"),
    "writes_after": (MATMUL, "past the end of dst, at byte 480 of 480"),
    "reads_after": (MATMUL, "past the end of src"),
    "overruns_scratchpad": (WITH_SCRATCHPAD, "past the end of scratchpad"),
    "writes_gap": ("matmul --strides=::9x1 2x4:4x3", "gaps"),
    "dirty_padding": ("conv --stag=aBx8b --dtag=aBx8b ic8ih3oc9kh3ph1", "is padding"),
    "bf16_result": (MATMUL, "expected"),
    "all_a_little_off": ("matmul --attr-scales=src:common:0.3 64x4096:4096x64", "norm"),
    "reads_next_row": (f"--fill=special {MATMUL}", "nan"),
    "aborts": (MATMUL, "Abort"),
    "refuses": (MATMUL, "runtime_error"),
    "hangs": (f"--timeout=1 {MATMUL}", "still busy after 1 s"),
    "wrong_with_own_scratchpad": (f"--check=own-scratchpad {WITH_SCRATCHPAD}", "expected"),
    "stale_cache": ("--check=cache eltwise --alg=linear --alpha=2 --beta=3 4x16", "expected"),
    "leaks_in_execution": (f"--check=leaks {MATMUL}", "bytes each time"),
    "leaks_code": (f"--check=leaks {MATMUL}", "about 4096 bytes each time"),
    "leaks_code_and_frees_an_arena": (f"--check=leaks {MATMUL}", "about 4096 bytes each time"),
    "graph_wrong": (MLP, "expected"),
    "graph_writes_after": ("mlp --fusion=off 3x32:32x48", "a tensor between partitions"),
    "graph_overruns_scratchpad": (MLP, "past the end of scratchpad"),
}


def repro_of(library, line, **keywords):
    """A line may start with one setting."""
    words = line.split()
    if words[0].startswith("--"):
        name, value = words.pop(0)[2:].split("=")
        keywords[name] = value
    with Session(library, threads=1, jobs=1) as session:
        return session.repro(words[0], words[1:], shrink_seconds=0, **keywords)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_program_fails_while_the_fault_is_there(faulty, monkeypatch, fault):
    if fault == "stale_register" and "avx512_core" not in usable_isas():
        pytest.skip("registers get garbage only with AVX-512")
    line, words = FAULTS[fault]
    monkeypatch.setenv("FAULT", fault)
    repro = repro_of(faulty, line)
    output = repro.decisive.trial.output
    assert repro.confirmed and words in output, output
    monkeypatch.setenv("FAULT", "none")
    mended = try_program(repro.program, repro.target.library)
    assert mended.status is Status.PASSED and "every check holds" in mended.output, mended.output


def test_without_guard_pages_a_canary_shows_the_overrun(faulty, monkeypatch):
    monkeypatch.setenv("FAULT", "writes_after")
    repro = repro_of(faulty, MATMUL, guard_pages=False)
    assert repro.result.status is Status.FAILED and repro.confirmed


def test_a_failure_that_the_program_does_not_show_is_not_confirmed(faulty, monkeypatch, tmp_path):
    monkeypatch.setenv("FAULT", "aborts_once")
    monkeypatch.setenv("ONCE", str(tmp_path / "once"))
    repro = repro_of(faulty, MATMUL)
    assert (repro.result.status, repro.confirmed) == (Status.CRASHED, False)


def test_another_fault_confirms_nothing(faulty, monkeypatch):
    monkeypatch.setenv("FAULT", "wrong")
    repro = repro_of(faulty, MATMUL)
    monkeypatch.setenv("FAULT", "changes_source")
    other = try_program(repro.program, repro.target.library)
    assert other.status is Status.FAILED and not other.agrees_with(repro.result)


def test_a_refusal_of_the_harness_is_no_mending(tmp_path):
    """The weights of an int8 LSTM are stored by a reorder, which this library declines."""
    with Session("3.13") as session:
        repro = session.repro("--rnn --cfg=u8u8u8f32 --alg=VANILLA_LSTM l1t1mb1sic4", force=True)
    for declined, status in (("reorder", None), ("lstm_forward", Status.PASSED)):
        source = tmp_path / f"{declined}.c"
        source.write_text(f"int dnnl_{declined}_primitive_desc_create(void) {{ return 3; }}")
        path = forwarding_library(source, source.with_suffix(".so"))
        trial = try_program(repro.program, replace(repro.target.library, path=str(path)))
        assert trial.status is status and not trial.agrees_with(repro.result), trial.output
