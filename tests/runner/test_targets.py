import subprocess

import pytest

from benchpy.model.isas import ISAS
from tests.support import benchpy, recorded, usable_isas

CONV = "conv ic16ih5oc16kh3ph1"


def test_targets_multiply_in_problem_order():
    run = recorded(
        "conv --mode=C --lib=bundled,3.13 --isa=SSE41,avx --threads=1,2 --mb=1,2", CONV[5:]
    )
    places = [(r["index"], r["lib"][:4], r["isa"], r["threads"]) for r in run.results]
    assert places == [
        (index, lib, isa, threads)
        for index in (0, 1)
        for lib in ("3.2.", "3.13")
        for isa in ("sse41", "avx")
        for threads in (1, 2)
    ]
    assert all(r["status"] == "passed" and r["isa"] in r["impl"] for r in run.results)


def test_all_means_every_usable_isa():
    run = recorded(CONV, "--isa all --fix-times-per-prb=2")
    assert [result["isa"] for result in run.results] == usable_isas("bundled")
    assert all(result["status"] == "passed" and result["gflops"] > 0 for result in run.results)


def test_an_absent_isa_is_skipped_by_name():
    absent = next(isa for isa in reversed(ISAS) if isa not in usable_isas("bundled"))
    run = recorded(CONV, f"--mode=C --isa={absent},sse41")
    assert (run.code, run.statuses) == (0, ["skipped", "passed"])
    assert absent in run.results[0]["reason"]
    assert benchpy(CONV, f"--isa={absent}").code == 1


def test_a_ceiling_above_the_cpu_runs_on_the_best_isa_under_it():
    run = recorded(CONV, "--mode=C", ONEDNN_MAX_CPU_ISA="AVX10_2_AMX_2")
    assert (run.code, run.statuses, run.err) == (0, ["passed"], "")
    assert run.results[0]["isa"] == usable_isas("bundled")[-1]


def test_flags_beat_variables_and_variables_are_recorded():
    variables = {"ONEDNN_MAX_CPU_ISA": "SSE41", "OMP_NUM_THREADS": "3"}
    run = recorded(CONV, "--mode=C", **variables)
    assert (run.results[0]["isa"], run.results[0]["threads"]) == ("sse41", 3)
    assert run.records[0]["environment"].items() >= variables.items()
    (result,) = recorded(CONV, "--mode=C --isa=avx --threads=1", **variables).results
    assert (result["isa"], result["threads"]) == ("avx", 1)


def test_default_fpmath_mode_becomes_part_of_the_problem():
    run = recorded(CONV, "--reset", CONV[5:], "--mode=C", ONEDNN_DEFAULT_FPMATH_MODE="BF16")
    assert run.statuses == ["passed", "passed"]
    assert all("--attr-fpmath=bf16" in result["problem"] for result in run.results)


def test_isa_hints_reach_the_library():
    cap = "avx512_core_bf16" if "avx512_core_bf16" in usable_isas() else "sse41"

    def hints(flag):
        out = benchpy(
            f"conv --mode=C --lib=3.13 --isa={cap} {flag}", CONV[5:], ONEDNN_VERBOSE="1"
        ).out
        assert "onednn_verbose" in out
        return "on Ymm/Zmm" in out

    assert not hints("")
    assert hints("--cpu-isa-hints=prefer_ymm") == ("avx512_core_bf16" in usable_isas())


def test_two_builds_of_one_version_have_two_labels():
    run = recorded(CONV, "--mode=C --lib=bundled,bundled")
    assert [result["lib"] for result in run.results] == ["3.2.0#1", "3.2.0#2"]


@pytest.mark.parametrize("source", ["", "int unrelated;"])
def test_a_file_that_is_no_onednn_is_refused(tmp_path, source):
    path = tmp_path / "libdnnl.so"
    path.write_text("not a library")
    if source:
        command = ["cc", "-shared", "-xc", "-", "-o", path]
        subprocess.run(command, input=source, text=True, check=True)
    run = benchpy(CONV, "--lib", path)
    assert (run.code, run.out) == (2, "")
    assert str(path) in run.err


def test_info_names_the_library_and_its_isas(lib):
    out = benchpy("info --lib", lib).out
    assert "OpenMP" in out
    assert " ".join(usable_isas(lib)) in out
