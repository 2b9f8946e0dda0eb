"""The oneDNN inside a framework: finding it, and calling functions that it does not export."""

import shutil

import pytest

from benchpy.libraries.discovery import find_library
from benchpy.model.errors import InputError
from benchpy.native.successors import SUCCESSORS
from tests.native.hidden import build_hidden
from tests.native.test_libraries import TINY, touch
from tests.support import benchpy, recorded

PACKAGES = "lib/python3.12/site-packages"
TORCH, JAX = f"{PACKAGES}/torch/lib/libtorch_cpu.so", f"{PACKAGES}/jaxlib/libjax_common.so"
ALSO_DROPPED = ("status2str", "primitive_desc_next_impl", "memory_desc_create_with_string_tag")
CACHE = ("set_primitive_cache_capacity", "get_primitive_cache_capacity")
# Between them these call every function that has a successor.
THROUGH_SUCCESSORS = """
    --matmul --reset --dt=u8:s8:f32 --attr-scales=src:common:0.5+wei:per_oc+dst:common:2
        --attr-zero-points=src:common:2 --attr-post-ops=add:f32:per_oc 4x32:32x16
    --reset --dt=f32:s8:f32 --attr-fpmath=strict:true --attr-scales=wei:per_ocic:f32:32x1
        --attr-zero-points=wei:per_ocic:s8:32x1 4x64:64x16
    --reset --attr-scales=src:host_scalar:2 4x32:32x16
    --reset --attr-fpmath=bf16 4x32:32x16
    --reset --attr-dropout=0.5:12345 4x32:32x16
    --lnorm --reset --flags=CH --dir=FWD_D,BWD_DW 4x32
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A Python environment with a PyTorch that cannot be imported."""
    folder = tmp_path_factory.mktemp("environment")
    build_hidden(find_library("3.13"), folder / TORCH)
    (folder / PACKAGES / "torch" / "__init__.py").write_text("raise SystemExit(99)")
    return folder


@pytest.fixture(scope="module")
def thinned(tmp_path_factory):
    path = tmp_path_factory.mktemp("thinned") / "libthinned.so"
    return build_hidden(find_library("3.13"), path, {*SUCCESSORS, *ALSO_DROPPED, *CACHE})


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def test_local_symbols_are_called_by_their_c_and_cpp_names(environment):
    run = recorded("gemm --mode=C --pack=none,b 8x16:16x8 --lib", environment)
    assert run.statuses == ["passed", "passed"]
    (library,) = run.records[0]["libraries"]
    assert library["path"] == library["core_path"] == str(environment / TORCH)


def test_a_framework_is_found_by_name_without_importing_it(environment, monkeypatch):
    with pytest.raises(InputError, match="no paddle with oneDNN was found"):
        find_library(f"paddle@{environment}")
    for spec in (f"torch@{environment}", environment / PACKAGES, environment / PACKAGES / "torch"):
        assert find_library(str(spec)) == environment / TORCH
    assert find_library(str((environment / TORCH).parent)) == environment / TORCH
    monkeypatch.syspath_prepend(environment / PACKAGES)
    assert find_library("torch") == environment / TORCH


def test_an_editable_install_and_a_package_called_jax(tmp_path):
    touch(tmp_path, "checkout/torch/lib/libtorch_cpu.so", JAX, f"{PACKAGES}/jax/__init__.py")
    (tmp_path / PACKAGES / "torch.pth").write_text(f"# a comment\n{tmp_path / 'checkout'}\n")
    assert find_library(f"torch@{tmp_path}").is_relative_to(tmp_path / "checkout")
    assert find_library(str(tmp_path / PACKAGES / "jax")) == tmp_path / JAX


def test_a_folder_that_hides_the_installed_framework_is_named(environment, tmp_path, monkeypatch):
    touch(tmp_path, f"torch/{JAX}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    warnings = []
    assert find_library("torch", warnings.append) == tmp_path / "torch" / JAX
    assert "means the folder here" in warnings[0]


def test_a_suite_names_an_environment_beside_it(environment, tmp_path):
    (tmp_path / "venv").symlink_to(environment)
    suite = tmp_path / "suite.yaml"
    suite.write_text("matrix: {lib: [torch@venv]}\nruns: [{driver: eltwise, problems: [2x3]}]")
    assert recorded("run --mode=C", suite).statuses == ["passed"]


def test_libs_lists_the_frameworks_of_the_active_environment(environment):
    lines = benchpy("libs", VIRTUAL_ENV=str(environment)).out.splitlines()
    version, origin, path = lines[-1].split()
    assert (version[:5], origin, path) == ("3.13.", "torch", str(environment / TORCH))


def test_an_environment_with_several_libraries(tmp_path):
    touch(tmp_path, TORCH, "lib/libdnnl.so.3.2")
    warnings = []
    assert find_library(str(tmp_path), warnings.append) == tmp_path / "lib/libdnnl.so.3.2"
    assert f"torch@{tmp_path}" in warnings[0]
    # Two such environments would otherwise compare benchpy's own library with itself.
    records = {"benchpy-1": "", "onednn_cpu_gomp-1": "../../libdnnl.so.3.2,,"}
    for wheel, record in records.items():
        touch(tmp_path / PACKAGES, f"{wheel}.dist-info/METADATA")
        (tmp_path / PACKAGES / f"{wheel}.dist-info/RECORD").write_text(record)
    assert find_library(str(tmp_path)) == tmp_path / TORCH
    (tmp_path / TORCH).rename(tmp_path / "away")
    for command in ("conv --lib", "gate conv --base 3.13 --new"):
        run = benchpy(command, tmp_path, TINY)
        assert run.code == 2 and "no oneDNN but the one that came with benchpy" in run.err
    touch(tmp_path, "lib/libdnnl.so.2.6")
    assert find_library(str(tmp_path)) == tmp_path / "lib/libdnnl.so.2.6"
    (tmp_path / "lib/libdnnl.so.2.6").unlink()
    touch(tmp_path, TORCH, JAX)
    with pytest.raises(InputError, match=r"several frameworks; give torch@\S+ or jax@"):
        find_library(str(tmp_path))


def test_a_library_for_another_python_is_loaded(tmp_path):
    source = tmp_path / "module.c"
    source.write_text("void PyOfTheFuture(void); void init(void) { PyOfTheFuture(); }")
    build_hidden(find_library("3.13"), tmp_path / JAX, (), source, "-Wl,-z,lazy")
    assert recorded("conv --lib", tmp_path, TINY).statuses == ["passed"]


def test_a_stripped_library_is_refused_with_that_reason(tmp_path):
    build_hidden(find_library("3.13"), tmp_path / TORCH, (), "-s")
    run = benchpy("conv --lib", tmp_path, TINY)
    assert (run.code, "holds oneDNN but is stripped" in run.err) == (2, True)
    assert "is stripped" in benchpy("libs", VIRTUAL_ENV=str(tmp_path)).out


def test_the_table_is_read_anew_for_another_file_or_a_damaged_cache(environment, thinned, tmp_path):
    path, cache = tmp_path / "library.so", tmp_path / "cache"

    def statuses():
        return recorded("conv --lib", path, TINY, BENCHPY_CACHE=str(cache)).statuses

    shutil.copy2(environment / TORCH, path)
    assert statuses() == ["passed"]
    (table,) = (cache / "symbols").iterdir()
    written = table.stat().st_mtime_ns
    assert statuses() == ["passed"] and table.stat().st_mtime_ns == written
    shutil.copy2(thinned, path)  # its functions lie elsewhere
    assert statuses() == ["passed"]
    table.write_bytes(table.read_bytes()[:100])
    assert statuses() == ["passed"]


def test_successors_stand_in_for_dropped_functions(thinned):
    run = recorded("--mode=C --isa=avx2 --lib", thinned, THROUGH_SUCCESSORS)
    assert run.statuses == ["passed"] * 7, run.out


def test_what_needs_a_dropped_function_says_so(thinned):
    (result,) = recorded("conv --impl=ref --lib", thinned, TINY).results
    assert result["status"] == "skipped" and "only its first implementation" in result["reason"]
    run = benchpy("conv --all-impls --lib", thinned, TINY)
    assert (run.code, "only its first implementation" in run.err) == (2, True)
    for flag in ("--check=cache", "--primitive-cache-capacity=5"):
        (result,) = recorded("conv --lib", thinned, flag, TINY).results
        assert result["status"] == "unsupported" and "primitive cache" in result["reason"]


def test_a_cache_that_cannot_be_emptied_serves_no_later_problem(thinned):
    run = benchpy("conv --jobs=1 --lib", thinned, TINY, TINY, ONEDNN_VERBOSE="profile_create")
    assert "create:cache_miss" in run.out and "cache_hit" not in run.out


def test_a_gate_between_two_environments(environment, thinned, tmp_path):
    touch(tmp_path, TORCH)
    shutil.copy(thinned, tmp_path / TORCH)
    run = recorded("gate --base", environment, "--new", tmp_path, "conv", TINY)
    assert (run.code, run.statuses, run.err) == (0, ["passed", "passed"], "")
    assert (
        "the same library" in benchpy("gate --base", thinned, "--new", tmp_path, "conv", TINY).err
    )
