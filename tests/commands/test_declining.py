"""A library that answers `unimplemented` to what it must run fails, and a sound one never does."""

import shlex

import pytest

from benchpy import Session
from benchpy.drivers import driver_summaries, get_driver, parse_problem
from benchpy.drivers.common.plain import plain_form
from benchpy.fuzz.generator import ProblemGenerator
from benchpy.parsers.batch import Batch
from tests.support import benchpy, forwarding_library, recorded

UNIMPLEMENTED = 3
NO_PRIMITIVES = {"brgemm", "graph", "mlp", "sdpa", "zeropad"}


def library_without(function, folder):
    (source := folder / "lost.c").write_text(f"int {function}(void) {{ return {UNIMPLEMENTED}; }}")
    return forwarding_library(source, folder / "liblost.so")


@pytest.fixture(scope="module")
def no_matmul(tmp_path_factory):
    return library_without("dnnl_matmul_primitive_desc_create", tmp_path_factory.mktemp("lost"))


def test_a_lost_primitive_fails_any_run_whatever_its_options(no_matmul):
    words = "--isa=avx2 4x8:8x2 --attr-post-ops=relu --stag=ba 4x8:8x2 --dt=bf16 4x8:8x2"
    run = recorded("matmul --mode=C --lib", no_matmul, words)
    assert run.code == 1 and run.statuses == ["unsupported"] * 3
    assert [r["skip_cause"] for r in run.results] == ["declined", "declined", "data_type"]
    assert "FAILED: 2 of 3 results; the library declined 2 that it should run" in run.out
    assert benchpy(*shlex.split(run.results[1]["repro"])[1:]).code == 1
    assert benchpy("matmul --mode=P --lib", no_matmul, "4x8:8x2 --conv ic4ih4oc4kh1").code == 1


def test_in_place_of_benchdnn_it_is_unimplemented(no_matmul):
    run = benchpy("--lib", no_matmul, "--isa=avx2 --matmul 4x8:8x2 --dt=bf16 4x8:8x2")
    assert run.code == 1 and "0:UNIMPLEMENTED" in run.out
    assert "1:SKIPPED (Case not supported" in run.out
    assert "1 of 2 did not run (the chosen ISA has no bf16)" in run.err
    assert "skipped:1 mistrusted:0 unimplemented:1" in run.out


def test_a_suite_may_expect_it(no_matmul, tmp_path):
    (suite := tmp_path / "suite.yaml").write_text(
        "runs: [{driver: matmul, problems: ['4x8:8x2']}]\n"
        "expected_failures: [{match: matmul, status: unsupported, reason: built without}]"
    )
    assert benchpy("run --mode=C --lib", no_matmul, suite).code == 0


def test_the_smoke_suite_catches_a_lost_attribute(tmp_path):
    lost = library_without("dnnl_post_ops_append_prelu", tmp_path)
    run = recorded("run smoke --mode=I --isa=avx2 --lib", lost)
    declined = [result for result in run.results if result.get("skip_cause") == "declined"]
    assert run.code == 1 and declined and all("prelu" in each["problem"] for each in declined)
    assert benchpy(*shlex.split(declined[0]["repro"])[1:]).code == 1


@pytest.mark.parametrize("suite", ["smoke", "models"])
def test_a_sound_library_declines_nothing_of_a_bundled_suite(suite, lib):
    run = recorded("run --mode=I --lib", lib, suite)
    assert [each["problem"] for each in run.results if each.get("skip_cause") == "declined"] == []
    assert all(each["skip_cause"] for each in run.results if each["status"] == "unsupported")
    assert "matches no problem" not in run.err


@pytest.mark.parametrize(("since", "code"), [("3.2", 1), ("3.14", 0), ("never", 0), ("soon", 2)])
def test_a_suite_says_from_which_version_a_problem_must_run(tmp_path, since, code):
    (suite := tmp_path / "suite.yaml").write_text(
        "runs: [{driver: bnorm, problems: [ic4ih4, --flags=A ic4ih4]}]\n"
        f"must_run: [{{match: bnorm, since: {since}}}]"
    )
    assert benchpy("run --mode=C --lib=3.13", suite).code == code


def test_a_sound_library_runs_the_plain_form_of_random_problems(lib):
    problems = []
    for driver in driver_summaries().keys() - NO_PRIMITIVES:
        generator = ProblemGenerator(get_driver(driver), seed=1)
        drawn = (plain_form(generator.problem(n), "avx512_core_fp16", (3, 13)) for n in range(25))
        problems += filter(None, drawn)
    with Session(lib) as session:
        run = session.run(problems, mode="I")
    assert len(run) > 200 and [each.problem for each in run if each.skip_cause == "declined"] == []


@pytest.mark.parametrize("driver", sorted(driver_summaries().keys() - NO_PRIMITIVES))
def test_every_primitive_has_plain_problems(driver):
    smoke = Batch(get_driver(driver), ["--batch=smoke"])
    assert any(plain_form(problem, "avx2", (3, 13)) for problem in smoke)


@pytest.mark.parametrize(
    ("types", "isa", "version", "is_plain"),
    [
        ("f32", "asimd", (3, 13), True),
        ("u8:s8:u8", "avx2", (3, 13), True),
        ("u8:s8:u8", "sse41", (3, 13), False),
        ("bf16", "avx2_vnni_2", (3, 13), False),
        ("bf16", "avx512_core", (3, 2), True),
        ("f16", "avx512_core_bf16", (3, 13), False),
        ("f16", "avx512_core_amx", (3, 13), True),
        ("f16", "avx512_core_amx", (2, 7), False),
        ("f32:bf16:f32", "avx512_core_amx", (3, 13), False),
    ],
)
def test_only_the_types_of_the_isa_are_promised(types, isa, version, is_plain):
    problem = parse_problem(f"--conv --dt={types} ic4ih4oc4kh1")
    assert (plain_form(problem, isa, version) == problem) == is_plain
