"""Suites in YAML."""

import pytest

from benchpy.drivers import driver_summaries
from benchpy.model.errors import InputError
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request
from benchpy.workflows.suites import from_suite
from tests.support import recorded

SUITE = """\
matrix: {lib: [3.13], isa: [SSE41, avx2], threads: 1}
settings: {mode: C}
runs:
  - driver: matmul
    options: {dt: [f32], attr-post-ops: relu}
    batch: shapes
    problems: 4x5:5x6
  - driver: matmul
    options: --impl=ref --check-ref-impl=true
    problems: [3x3:3x3]
expected_failures:
  - {match: 3x3, reason: only a reference kernel, version: 3.13}
  - {match: 4x5, reason: long mended, isa: avx2}
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "shapes").write_text("2x2:2x2 --stag=ba 2x3:3x2\n")
    (tmp_path / "suite.yaml").write_text(SUITE)
    return tmp_path / "suite.yaml"


def lines(name):
    return list(map(str, from_suite(str(name), Request(), Observer())[0]))


def test_matrix_and_expected_failures(suite):
    run = recorded("run", suite)
    assert run.code == 0, run.out + run.err
    assert run.statuses == ["passed"] * 6 + ["failed"] * 2
    assert [(r["isa"], r["threads"]) for r in run.results[:2]] == [("sse41", 1), ("avx2", 1)]
    assert "2 failed as expected: only a reference kernel" in run.out
    assert "1 passed, though expected to fail: long mended" in run.out


def test_flags_beat_the_suite_and_expectations_are_narrow(suite):
    run = recorded("run --lib=bundled --isa=avx2", suite)
    assert run.code == 1 and len(run.results) == 4


def test_a_batch_leaves_nothing_behind(suite):
    assert lines(suite)[1:3] == [
        "--matmul --stag=ba --attr-post-ops=relu 2x3:3x2",
        "--matmul --attr-post-ops=relu 4x5:5x6",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(suite, encoding):
    expected = lines(suite)
    suite.write_text(SUITE, encoding, newline="\r\n")
    assert lines(suite) == expected


def test_bundled_suites():
    assert {line.split()[0][2:] for line in lines("smoke")} >= set(driver_summaries())
    assert any("resnet50" in line for line in lines("models"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("settings", "setings", ":2: setings: no such key here; did you mean settings?"),
        ("avx2]", "avx3]", ":1: isa: unknown ISA 'avx3'"),
        ("[3.13]", "[0.10]", ":1: lib: no oneDNN 0.10 "),
        ("[f32]", "[f33]", ":5: dt: --dt=f33: "),
        ("batch: shapes", "batch: absent", ":6: batch: --batch=absent: no such file"),
        ("4x5:5x6", "4x5:6x6", ":7: problems: 4x5:6x6: "),
        ("batch: shapes", "driver: conv", ":6: driver: the key is given twice"),
        ("match: 3x3", "match: '('", ":12: match: not a regular expression"),
        ("reason: long mended, ", "", ":13: expected_failures: the key `reason` is missing"),
        ("{mode: C}", "!!python/object/apply:print [x]", ":2: settings: a suite is plain data"),
        ("{mode: C}", "&a {mode: *a}", ":2: mode: expected one value"),
        ("    batch", "\tbatch", ":6: not valid YAML"),
        ("{mode: C}", "[" * 2000, ": the file nests too deeply"),
        (SUITE, "", ": the file is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_gets_its_line_and_key(suite, old, new, message):
    suite.write_text(SUITE.replace(old, new))
    with pytest.raises(InputError) as error:
        lines(suite)
    assert f"{suite}{message}" in str(error.value)
