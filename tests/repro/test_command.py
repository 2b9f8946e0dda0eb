"""`benchpy repro`, as a user runs it."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from benchpy.libraries.discovery import find_library
from benchpy.libraries.headers import include_folders
from tests.support import ROOT, benchpy

RMS = "lnorm --lib=3.13 --isa=avx2 --dir=BWD_DW --flags=M"
LARGE = "matmul --lib=3.13 --force 64x80:80x72"


def build_and_run(folder, *arguments, source="repro.c", **variables):
    """With the very command that the program's comment gives."""
    library = find_library("3.13")
    paths = dict.fromkeys(("LIBRARY_PATH", "LD_LIBRARY_PATH"), str(library.parent))
    variables = os.environ | paths | {"CPATH": str(library.parents[1] / "include")} | variables
    subprocess.run(["cc", source, "-ldnnl", "-lm"], cwd=folder, env=variables, check=True)
    command = ["./a.out", *arguments]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def test_a_real_bug_is_shrunk_and_confirmed(tmp_path):
    run = benchpy("repro", RMS, "8x64", cwd=tmp_path)
    assert run.code == 0 and "Confirmed: built against oneDNN 3.13" in run.out
    assert "--flags=M 1x1\n" in run.out and "known bug lnorm-rms-backward" in run.out
    assert [path.name for path in tmp_path.iterdir()] == ["repro.c"]
    done = build_and_run(tmp_path)
    assert done.returncode == 1
    assert re.search(r"diff_src\[0\]\[0\]: expected \S+ \(\S+ to \S+\), got", done.stdout)


def test_the_report_follows_the_template_and_names_no_local_path(tmp_path):
    assert benchpy("repro", RMS, "1x1 -o report.md", cwd=tmp_path).code == 0
    report = (tmp_path / "report.md").read_text()
    assert re.findall(r"^# (.*)", report, re.M) == [
        *("Summary", "Version", "Environment", "Steps to reproduce"),
        *("Observed behavior", "Expected behavior"),
    ]
    assert re.search(
        r"^\| oneDNN 3\.13\S* \(OpenMP\) \| failed \| jit:uni \| failed \|$", report, re.M
    )
    assert "| oneDNN 3.2.0 (OpenMP) | unsupported |" in report
    assert "primitive,exec,cpu,layer_normalization,jit:uni,backward" in report
    assert "OMP_NUM_THREADS=1 benchdnn --lnorm --dir=BWD_DW --flags=M 1x1\n" in report
    assert str(find_library("3.13").parent) not in report and len(report) < 65_536
    (tmp_path / "repro.c").write_text(re.search(r"```c\n(.*?)\n```", report, re.S)[1])
    assert build_and_run(tmp_path).returncode == 1
    command = re.search(r"^benchpy (lnorm .*)", report, re.M)[1]
    assert benchpy(command).code == 1


def test_a_program_sets_its_isa_and_threads(tmp_path):
    benchpy("repro matmul --lib=3.13 --force --isa=sse41 --threads=3 4x4:4x4", cwd=tmp_path)
    variables = {"ONEDNN_VERBOSE": "1", "OMP_NUM_THREADS": "1", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    done = build_and_run(tmp_path, **variables)
    assert done.returncode == 0 and "nthr:3" in done.stdout and "isa:Intel SSE4.1" in done.stdout
    source = tmp_path / "repro.c"
    source.write_text(source.read_text().replace("ISA_BITS 0x1", "ISA_BITS 0x7"))
    assert build_and_run(tmp_path).returncode == 125  # as on a CPU that lacks the ISA


def test_large_data_goes_into_a_file_beside_it(tmp_path):
    assert benchpy("repro", LARGE, "-o", shlex.quote('a "b".c'), cwd=tmp_path).code == 0
    source, data = 'a "b".c', tmp_path / 'a "b"-data.bin'
    assert (tmp_path / source).stat().st_size < 60_000
    assert build_and_run(tmp_path, source=source).returncode == 0
    moved = data.rename(tmp_path / "moved")
    assert build_and_run(tmp_path, source=source).returncode == 125
    assert build_and_run(tmp_path, "moved", source=source).returncode == 0
    moved.write_bytes(bytes(8) + moved.read_bytes()[8:])  # another program's
    assert build_and_run(tmp_path, "moved", source=source).returncode == 125


def test_no_file_that_nobody_named_is_overwritten(tmp_path):
    mine = [tmp_path / name for name in ("repro.c", "repro-2-data.bin")]
    for path in mine:
        path.write_text("mine")
    run = benchpy("repro", LARGE, cwd=tmp_path)
    assert run.code == 0 and "Wrote repro-2-data-2.bin\nWrote repro-2.c" in run.out
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert build_and_run(tmp_path, source="repro-2.c").returncode == 0


def test_names_stay_text(tmp_path):
    name = "*/#error/*??/\\```<b>@é"
    graph = tmp_path / "mine" / "*```.json"
    graph.parent.mkdir()
    shutil.copy(ROOT / "inputs/graph/graphs/mean.json", graph)
    for driver, word in (("conv", f'ic4ih3oc4kh3n"{name}"'), ("graph", f"--case={graph}")):
        words = shlex.quote(word), "--lib=3.13 --force -o p.c -o r.md --dump", tmp_path
        run = benchpy("repro", driver, *words, cwd=tmp_path)
        assert run.code == 0 and "finds no fault" in run.out, run.out + run.err
        outside_code = re.sub(
            r"^(`{3,})\w*\n.*?\n\1$", "", (tmp_path / "r.md").read_text(), flags=re.S | re.M
        )
        assert str(tmp_path) not in (tmp_path / "r.md").read_text()
        assert "#error" not in outside_code and "```" not in outside_code


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("matmul 4x4:4x4", 1, "1 passed; nothing failed, so no file was written"),
        ("lnorm --flags=M 4x4", 1, "1 unsupported (rms_norm needs oneDNN 3.9"),
        ("matmul --lib=2.6 4x4:4x4", 2, "oneDNN 2.6.3 has another C API than 3.x"),
        ("matmul 4x4:4x4 -o repro.txt", 2, "expected a program (.c) or a report (.md)"),
        ("matmul 4x4:4x4 -o absent/repro.c", 2, "No such file"),
        ("matmul --mode=P 4x4:4x4", 2, "leave out --mode"),
        ("matmul --impl=ref --check-ref-impl=true 4x4:4x4", 2, "no program: fell to the reference"),
        ("matmul --isa=avx2 --dt=u8:s8:s32 --fill=full-range 4x64:64x16", 2, "by design"),
        ("graph --lib=3.13 --expected-n-partitions=9 --case=graphs/mean.json", 2, "1 partition"),
        ("reorder --sdt=u8 --ddt=u8 --force 4097x4096", 2, "a program holds 67,108,864"),
    ],
)
def test_no_file_without_a_failure_to_show(tmp_path, line, code, words):
    run = benchpy("repro", line, cwd=tmp_path)
    assert run.code == code and words in run.err, run.err
    assert list(tmp_path.iterdir()) == []


def test_without_a_compiler_it_says_so(tmp_path):
    run = benchpy("repro", RMS, "1x1 -o report.md", cwd=tmp_path, CC="no-such-cc")
    said = "The program was not run: there is no compiler no-such-cc"
    assert run.code == 0 and said in run.out and said in (tmp_path / "report.md").read_text()


def test_a_wrapper_and_a_compiler_may_be_relative(tmp_path):
    for name, command in (("wrap", ""), ("compile", "cc")):
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (tmp_path / name).chmod(0o755)
    run = benchpy("repro", RMS, "1x1 --wrap ./wrap", cwd=tmp_path, CC="./compile -O2 -std=c11")
    assert run.code == 0 and "Confirmed" in run.out


def test_the_headers_of_a_build_tree_lie_in_two_places(tmp_path):
    generated, source = tmp_path / "build/include/oneapi/dnnl", tmp_path / "a b/include/oneapi/dnnl"
    for folder in (generated, source):
        folder.mkdir(parents=True)
    version = {"MAJOR": 3, "MINOR": 99, "PATCH": 0}
    lines = (f"#define DNNL_VERSION_{name} {number}\n" for name, number in version.items())
    (generated / "dnnl_version.h").write_text("".join(lines))
    (source / "dnnl.h").touch()
    library = tmp_path / "build/src/libdnnl.so.3.99"
    assert include_folders(library, "3.99.0") == []
    (tmp_path / "build/CMakeCache.txt").write_text(
        f"CMAKE_HOME_DIRECTORY:INTERNAL={tmp_path}/a b\n"
    )
    assert include_folders(library, "3.99.0") == [generated.parents[1], source.parents[1]]
