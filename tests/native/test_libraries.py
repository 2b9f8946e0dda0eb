"""Finding, installing and removing libraries, and refusing those that benchpy cannot drive."""

import platform
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchpy.libraries import discovery
from benchpy.libraries.discovery import find_library, known_libraries, libraries_in
from benchpy.model.errors import InputError
from tests.support import benchpy, recorded

TINY = "--mode=C ic16ih5oc16kh3ph1"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("lib/libdnnl.so.3.9", "3.9"),
        ("lib/aarch64-linux-gnu/libdnnl.so.2.6", "2.6"),
        ("build/src/libmkldnn.so.1.5", "1.5"),
        ("lib/libdnnl.3.4.dylib", "3.4"),
        ("Library/bin/dnnl.dll", ""),
    ],
)
def test_a_folder_is_searched_for_each_form_of_the_name(tmp_path, name, version):
    touch(tmp_path, name, "lib/libdnnl.a", "lib/libdnnl.so.3.9.debug")
    assert libraries_in(tmp_path) == [(version, "", tmp_path / name)]


def test_copies_of_one_library_count_once(tmp_path):
    touch(tmp_path, "libdnnl.so", "libdnnl.so.2", "libdnnl.so.2.0", "libmkldnn.so.2.0")
    assert [found.path.name for found in libraries_in(tmp_path)] == ["libdnnl.so.2.0"]


@pytest.mark.parametrize("variable", ["DNNLROOT", "CONDA_PREFIX"])
def test_a_version_picks_among_those_found(tmp_path, monkeypatch, variable):
    touch(tmp_path, "lib/libdnnl.so.3.1")
    monkeypatch.setenv(variable, str(tmp_path))
    assert find_library("3.1") == tmp_path / "lib/libdnnl.so.3.1"
    assert find_library("3.13") != find_library("3.1")


def test_a_missing_version_says_what_to_install():
    with pytest.raises(InputError, match=r"only .*3\.13.*libs install 3\.77"):
        find_library("3.77")
    run = benchpy("info --lib 3.2.9")
    assert (run.code, "is 3.2.0" in run.err) == (2, True)


def test_without_the_bundled_wheel_one_command_is_enough(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_BUNDLED", "no-such-wheel")
    monkeypatch.setattr(discovery, "_SYSTEM_PREFIXES", ())
    monkeypatch.setenv("BENCHPY_CACHE", str(tmp_path))
    for name in ("DNNLROOT", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="benchpy libs install latest"):
        find_library(None)
    with monkeypatch.context() as on_arm, pytest.raises(InputError, match="give --lib torch"):
        on_arm.setattr(platform, "machine", lambda: "aarch64")
        find_library(None)
    touch(tmp_path, "libs/3.13.4/lib/libdnnl.so.3.13")
    assert find_library(None) == known_libraries()[0].path


def test_concurrent_installs_after_a_killed_one_then_removal(tmp_path):
    touch(tmp_path, "libs/.partial/lib/libdnnl.so.3.13")

    def libs(words):
        return benchpy("libs", words, BENCHPY_CACHE=str(tmp_path))

    assert str(tmp_path) not in libs("").out
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(libs, ["install 3.13"] * 2))
    assert [run.code for run in runs] == [0, 0], runs
    run = recorded("conv --lib=3.13", TINY, BENCHPY_CACHE=str(tmp_path), DNNLROOT="")
    assert run.statuses == ["passed"]
    assert run.records[0]["libraries"][0]["path"].startswith(str(tmp_path))
    assert [libs(f"remove {bad}").code for bad in ("3.1", "..")] == [2, 2]
    assert libs("remove 3.13").code == 0
    assert [path.name for path in tmp_path.rglob("*")] == ["libs", ".lock"]


def posing_as(folder, major, minor, runtime):
    """The bundled library behind another version and threading runtime."""
    source = f"""
        static struct {{ int v[3]; const char *hash; unsigned cpu, gpu; }}
            version = {{{{{major}, {minor}, 0}}, "", {runtime}, 0}};
        void *dnnl_version(void) {{ return &version; }}
    """
    real = find_library("bundled")
    return shared_object(folder, source, "-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}")


def shared_object(folder, source, *flags, name="libposing.so"):
    (folder / "source.c").write_text(source)
    command = ["gcc", "-shared", "-fPIC", folder / "source.c", *flags, "-o", folder / name]
    subprocess.run(command, check=True)
    return folder / name


@pytest.mark.parametrize(
    ("identity", "code", "message"),
    [
        ((1, 4, 2), 2, "is oneDNN 1.4.0; benchpy knows 1.5 to 3.x"),
        ((4, 0, 2), 2, "is oneDNN 4.0.0"),
        ((3, 99, 2), 0, "3.99.0 is newer than benchpy"),
        ((3, 2, 8), 2, "cannot be told its number of threads"),
        ((3, 2, 0), 2, "runtime is none"),
    ],
)
def test_unknown_libraries_get_a_clear_message(tmp_path, identity, code, message):
    run = benchpy("conv --lib", posing_as(tmp_path, *identity), TINY)
    assert run.code == code
    assert message in run.err


def test_mkl_dnn_is_recognised(tmp_path):
    run = benchpy("info --lib", shared_object(tmp_path, "void mkldnn_engine_create(void) {}"))
    assert (run.code, "MKL-DNN 1.0 or older" in run.err) == (2, True)


def test_dependencies_are_found_beside_the_library(tmp_path):
    helper = "libhelper.so.1"
    shared_object(tmp_path, "int unused;", f"-Wl,-soname,{helper}", name=helper)
    real = find_library("bundled")
    flags = "-Wl,--no-as-needed", tmp_path / helper, real, f"-Wl,-rpath,{real.parent}"
    assert recorded("conv --lib", shared_object(tmp_path, "", *flags), TINY).statuses == ["passed"]


def test_threads_are_in_effect_or_refused(tmp_path):
    sequential = posing_as(tmp_path, 3, 2, 1)
    assert recorded("conv --lib", sequential, TINY).results[0]["threads"] == 1
    run = benchpy("conv --threads=2 --lib", sequential, TINY, OMP_NUM_THREADS="2")
    assert (run.code, "would use 1" in run.err) == (2, True)
    assert benchpy("conv --threads=3", TINY, OMP_THREAD_LIMIT="2").code == 2


def test_old_spellings_of_variables(tmp_path):
    run = recorded("conv --lib=2.6", TINY, DNNL_MAX_CPU_ISA="SSE41", MKLDNN_MAX_CPU_ISA="AVX")
    assert run.results[0]["isa"] == "sse41"
    assert {"DNNL_MAX_CPU_ISA", "MKLDNN_MAX_CPU_ISA"} <= run.records[0]["environment"].keys()
    assert recorded("conv --lib=2.6", TINY, MKLDNN_MAX_CPU_ISA="SSE41").results[0]["isa"] != "sse41"
    old = benchpy("info --lib", posing_as(tmp_path, 2, 4, 2), MKLDNN_MAX_CPU_ISA="SSE41")
    assert "ISA          sse41" in old.out
