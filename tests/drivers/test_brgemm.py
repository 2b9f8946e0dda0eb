"""What is particular to brgemm. It runs on `plain_ukernel.c`, over the real library."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy import Session
from benchpy.drivers import get_driver, parse_problem
from benchpy.model.errors import InputError, Unsupported
from benchpy.model.layout import layout_of_tag
from benchpy.model.plan import Inputs
from benchpy.native.inner_loop import InnerLoop
from benchpy.native.kernel import Execution
from benchpy.worker import timing_loop
from tests.support import recorded
from tests.ukernel import ukernel_library
from tests.verify.test_planted_faults import assert_caught, run_with

SHAPE = "5x7:7x18"
WITH_D = f"--dt=u8:s8:f32 --bs=2 --attr-scales=wei:per_oc --attr-post-ops=add:f32:per_oc {SHAPE}"


def plan(words):
    return get_driver("brgemm").plan(parse_problem(f"--brgemm {words}"))


@pytest.fixture(scope="module")
def session():
    with Session(ukernel_library(), threads=1, jobs=1) as opened:
        yield opened


def test_a_build_without_the_api_says_where_to_find_one(lib):
    run = recorded("brgemm --mode=C --lib", lib, SHAPE)
    (result,) = run.results
    assert (run.code, result["status"]) == (1, "unsupported")
    assert "--lib torch" in result["reason"] and "EXPERIMENTAL_UKERNEL" in result["reason"]
    assert "needs_newer_library" not in result and "libs install" not in run.out + run.err


def test_the_api_of_3_7_with_the_names_that_pytorch_keeps():
    library = ukernel_library("MINOR=7", "PARAMS_IN_CPP")
    run = recorded("brgemm --mode=C --jobs=1 --lib", library, SHAPE, WITH_D)
    assert run.statuses == ["passed"] * 2, run.out


def test_the_api_of_3_5_is_not_called():
    (result,) = recorded("brgemm --mode=C --lib", ukernel_library("MINOR=5"), SHAPE).results
    assert result["status"] == "unsupported" and "needs oneDNN 3.6" in result["reason"]


@pytest.mark.parametrize(
    ("fault", "problem", "status", "reason"),
    [
        ("loses_last_of_batch", "--bs=16", "failed", "wrong result"),
        ("overwrites_c", "--dt=u8:s8:f32 --beta=1", "failed", "wrong result"),
        ("one_scale_for_all", "--attr-scales=wei:per_oc", "failed", "wrong result"),
        ("ignores_ldd", "--ld=::24 --attr-post-ops=relu", "failed", "gaps|between"),
        ("padding_unwritten", "--dt=bf16:bf16:f32", "failed", "dst"),
        ("packs_too_much", "--dt=u8:s8:s32", "crashed", "past the end of workspace.wei"),
        ("scratchpad_too_small", "", "crashed", "past the end of scratchpad"),
    ],
)
def test_planted_faults_are_caught(session, fault, problem, status, reason):
    assert session.run("brgemm", f"{problem} {SHAPE}", mode="C")[0].status == "passed"
    assert_caught(run_with(ukernel_library(), fault, "brgemm", problem, SHAPE), status, reason)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--bia_dt=f32", "--bia-dt=f32"),
        ("--alpha=2", "--alpha=2"),
        ("--beta=0.5", "0 or 1"),
        ("--brgemm-attr=use_uker:1+hint_bd_block:4", "--brgemm-attr=use_uker:1"),
        ("--batch-kind=addr", "--batch-kind=addr"),
        ("--attr-zero-points=src:common:1", "--attr-zero-points"),
        ("--attr-fpmath=bf16", "--attr-fpmath"),
        ("--attr-acc-mode=relaxed", "--attr-acc-mode"),
        ("--attr-dropout=0.5", "--attr-dropout"),
        ("--attr-post-ops=prelu", "no prelu"),
        ("--attr-scales=src:per_oc", "one each for A and D"),
        ("--attr-scales=wei:per_dim_0", "one or N for B"),
        ("--attr-scales=wei:per_oc:bf16", "f32 scales"),
        ("--attr-scales=src:host_scalar:2", "f32 scales"),
        ("--dt=f32:u4:f32", "no u4"),
        ("--wtag=BA16a16b", "whole rows"),
        ("--strides=:40x2:", "whole rows"),
        ("--strides=:17x1:", "whole rows"),
    ],
)
def test_what_the_api_lacks_is_read_and_unsupported(words, reason):
    with pytest.raises(Unsupported, match=reason):
        plan(f"{words} {SHAPE}")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"--bs=2 --ld=13:: {SHAPE}", "LDA 13, but the rows are 14 long"),
        (f"--ld=:16: {SHAPE}", "LDB 16"),
        (f"--ld=32 {SHAPE}", "expected LDA:LDB:LDD"),
        (f"--strides=7x1:: {SHAPE}", "only B takes strides"),
        (f"--wtag=ba --strides=:18x1: {SHAPE}", "both a tag"),
        (f"--bs=0 {SHAPE}", "below the least"),
        (f"--brgemm-attr=use_uker {SHAPE}", "KEY:N"),
        ("2x5x7:2x7x3", "two matrices"),
    ],
)
def test_bad_input_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        plan(words)


def test_leading_dimensions_print_as_in_benchdnn():
    assert str(parse_problem(f"--brgemm --ld=0:32:0 {SHAPE}")) == f"--brgemm --ld=:32: {SHAPE}"


def test_a_b_of_one_row_has_all_of_its_leading_dimension(session):
    assert session.run("brgemm", "1x1:1x5", mode="C")[0].status == "passed"


def test_only_a_packed_b_has_a_limit_on_its_width(session):
    plain, packed = session.run("brgemm", "--dt=f32,u8:s8:s32 2x4:4x65", mode="C")
    assert (plain.status, packed.status) == ("passed", "unsupported")
    assert "48 or 64, not 80" in packed.reason


def test_sub_memories_further_checks_and_filters(session):
    offsets = "--beta=1 --offset=src:3+wei:5+acc:2+dst:7+post_op0.src1:4+scales.wei:1"
    run = session.run("brgemm", f"{offsets} {WITH_D}", mode="C", check="leaks,own-scratchpad")
    assert run[0].status == "passed", run[0].reason
    assert session.run("brgemm", f"--impl=jit {SHAPE}", mode="C")[0].status == "skipped"


@pytest.mark.parametrize("cold_cache", ["none", "wei"])
def test_a_timed_result_has_the_cost_of_packing(session, cold_cache):
    words = f"--dt=f32,u8:s8:s32 --bs=3 {SHAPE}"
    plain, packed = session.run("brgemm", words, fix_times_per_prb=3, cold_cache=cold_cache)
    assert plain.status == packed.status == "passed"
    assert (plain.runs, plain.ops, plain.pack_ms) == (3, 2 * 5 * 7 * 18 * 3, None)
    assert packed.pack_ms > 0 and packed.time_ms.min > 0


@given(st.tuples(*[st.integers(1, 5)] * 4), st.integers(0, 99))
def test_the_reference_scales_the_sum_of_c_and_the_batch(sizes, seed):
    m, k, n, batch = sizes
    scales = "--attr-scales=src:common:0.5+wei:per_oc+dst:common:4"
    planned = plan(f"--beta=1 --bs={batch} {scales} --attr-post-ops=relu {m}x{k}:{k}x{n}")
    rng, inputs = np.random.default_rng(seed), Inputs()
    inputs.layouts = {t.name: layout_of_tag(t.dims, "f32", "abx") for t in planned.tensors.values()}
    for name in planned.tensors.keys() - {"dst"}:
        inputs[name] = rng.uniform(-2, 2, planned.tensors[name].dims).astype(np.float32)
    total = inputs["acc"].astype(float)
    for a, b in zip(np.hsplit(inputs["src"], batch), np.vsplit(inputs["wei"], batch), strict=True):
        total += a.astype(float) @ b
    scaled = total * inputs["scales.src"] * inputs["scales.wei"]
    expected = np.maximum(scaled, 0) / inputs["scales.dst"]
    assert np.allclose(planned.reference(inputs)["dst"].value, expected)


def recording(calls, statuses=()):
    """A C function of eight addresses, which answers with `statuses` and then with 0."""
    answers = iter(statuses)

    @ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * 8)
    def function(*arguments):
        calls.append(arguments)
        return next(answers, 0)

    return function


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_the_inner_loop_passes_all_arguments_in_turn(rounds):
    calls, lists = [], [tuple(2**63 + 10 * i + j for j in range(8)) for i in range(2)]
    function = recording(calls)
    assert InnerLoop(function, lists).repeated(rounds)() == 0
    assert calls == lists * rounds


def test_the_inner_loop_stops_at_a_failure():
    calls = []
    function = recording(calls, [0, 0, 5])
    assert InnerLoop(function, [[1]]).repeated(10)() == 5
    assert len(calls) == 3


@pytest.mark.parametrize("call_ns", [37, 5_000, 2_000_000])
def test_a_sample_is_the_time_of_one_call(monkeypatch, call_ns):
    """On a clock by which entering the loop takes 400 ns."""
    calls, readings = [], []

    def clock():
        readings.append(None)
        return call_ns * len(calls) + 400 * len(readings)

    monkeypatch.setattr(timing_loop, "perf_counter_ns", clock)
    function = recording(calls)
    loop = InnerLoop(function, [[]])
    execution = Execution(loop.repeated(1), lambda _: None, loop.repeated(0), inner_loop=loop)
    assert timing_loop.call_cost(execution) == 0
    assert (list(timing_loop.sample(execution, 0, 1)), len(calls)) == ([call_ns], 1)
    assert set(timing_loop.sample(execution, 0.3, 2)) == {call_ns}
    calls.clear()
    timing_loop.sample(execution, 0, 1)
    assert 100_000 <= len(calls) * call_ns + 400 <= max(200_400, call_ns + 400)
