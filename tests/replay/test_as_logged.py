"""The library, the ISA and the threads that a log names."""

from pathlib import Path

import pytest

from benchpy.libraries import discovery
from benchpy.machine.resources import usable_cores
from benchpy.parsers.log.reading import read_log
from tests.replay.logs import header, matmul
from tests.support import recorded, usable_isas


def replayed(words="", **facts):
    run = recorded(
        f"replay - --mode=C {words}", stdin="".join([*header(**facts), matmul("2x3:3x4")])
    )
    (result,) = run.results
    assert (run.code, result["status"]) == (0, "passed")
    return (result["lib"].rpartition(".")[0], result["isa"], result["threads"]), run.err


def test_other_conditions_bring_a_warning():
    _, warnings = replayed(threads=777)
    assert "the log has oneDNN 3.13.0, sse41, threads: 777, but this run has oneDNN 3.2" in warnings
    assert "--as-logged" in warnings


def test_the_same_conditions_bring_none():
    assert replayed("--lib 3.13 --isa sse41 --threads 1")[1] == ""


def test_the_conditions_are_taken_from_the_log():
    target, told = replayed("--as-logged")
    assert target == ("3.13", "sse41", 1)
    assert "running on oneDNN 3.13" in told and "warning" not in told


def test_a_named_library_beats_the_log():
    target, warnings = replayed("--as-logged --lib bundled")
    assert target == ("3.2", "sse41", 1)
    assert "the log has oneDNN 3.13.0, but this run has oneDNN 3.2" in warnings


def test_a_named_isa_and_count_of_threads_beat_the_log():
    target, _ = replayed("--as-logged --isa sse41 --threads 2", isa="Intel AVX2")
    assert target == ("3.13", "sse41", 2)


@pytest.mark.parametrize("isa", ["Intel AVX10.2", "AArch64 SVE (256 bits)"])
def test_what_the_machine_lacks_is_replaced_with_a_warning(isa):
    target, warnings = replayed("--as-logged", version="2.5.0", threads=99_999, isa=isa)
    assert target == ("2.6", usable_isas("2.6")[-1], usable_cores())
    for told in ("nearest at hand is 2.6", "99999 threads", "is absent from this CPU or library"):
        assert told in warnings


def test_a_log_without_a_header_runs_on_the_defaults():
    run = recorded("replay - --mode=C --as-logged", stdin=matmul("2x3:3x4"))
    assert run.statuses == ["passed"]
    assert "no header that names its version or isa or threads" in run.err


@pytest.mark.parametrize(
    ("logged", "nearest"),
    [
        ("3.12.0", "3.12.1"),
        ("3.12.4", "3.12.5"),
        ("3.9.1", "3.12.1"),
        ("3.7.0", "3.12.1"),
        ("3.0", "3.2"),
        ("2.7.3", "2.6.3"),
        ("0.21.0", "2.6.3"),
    ],
)
def test_the_nearest_library(logged, nearest, monkeypatch):
    versions = "3.12.5", "3.12.1", "3.2", "2.6.3", "1.1", ""
    known = [discovery.Found(version, "cache", Path(version)) for version in versions]
    monkeypatch.setattr(discovery, "known_libraries", lambda: known)
    assert discovery.nearest_library(logged).version == nearest


BF16 = "Intel DL Boost and bfloat16 support"


@pytest.mark.parametrize(
    ("words", "isa"),
    [
        ("Intel AVX", "avx"),
        ("Intel AVX2", "avx2"),
        ("Intel\xa0AVX2", "avx2"),
        ("Intel AVX2 with Intel DL Boost", "avx2_vnni"),
        ("Intel AVX2 with Intel DL Boost, float16 and bfloat16 support", "avx2_vnni_2"),
        ("Intel AVX-512 with AVX512BW, AVX512VL, and AVX512DQ extensions", "avx512_core"),
        ("Intel AVX-512 with Intel DL Boost", "avx512_core_vnni"),
        (f"Intel AVX-512 with {BF16}", "avx512_core_bf16"),
        (f"Intel AVX-512 with float16, {BF16} ", "avx512_core_fp16"),
        ("Intel AVX 10.1", "avx512_core_fp16"),
        (f"Intel AVX-512 with float16, {BF16} and Intel AMX with bfloat16", "avx512_core_amx"),
        ("Intel AVX10.1 and Intel AMX with bfloat16, float16 and 8-bit", "avx512_core_amx_fp16"),
        ("Intel AVX10.2", "avx10_2"),
        ("Intel AVX10.2 and Intel AMX with float8, float16", "avx10_2_amx_2"),
        ("Intel AVX10.2 and ACE support (preview)", "avx10_2_ace"),
        ("Intel AVX10.3 and Intel AMX", "Intel AVX10.3 and Intel AMX"),
        ("AArch64 (with Advanced SIMD & floating-point)", "asimd"),
        ("AArch64 SVE (128 bits)", "sve_128"),
        ("AArch64 SVE (256 bits)", "sve_256"),
        ("AArch64 SVE (512 bits)", "sve_512"),
        ("Generic", "Generic"),
    ],
)
def test_an_isa_is_known_by_its_description(words, isa):
    assert read_log(header(isa=words)).header["isa"] == isa


@pytest.mark.parametrize("lib", ["2.6", "bundled", "3.13"])
def test_a_real_header_names_the_target_that_wrote_it(lib):
    for isa in usable_isas(lib):
        run = recorded(
            f"eltwise --mode=R --lib {lib} --isa {isa} --threads 1 8", ONEDNN_VERBOSE="1"
        )
        found = read_log(run.out.splitlines()).header
        assert found == {"version": run.results[0]["lib"], "isa": isa, "threads": "1"}
