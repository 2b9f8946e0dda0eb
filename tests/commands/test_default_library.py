"""Without --lib, a run takes the newest library that is bundled or was installed."""

import json

import pytest

from benchpy.libraries.builds import cached_builds
from tests.support import benchpy, recorded

RUN = "matmul --mode=C 2x3:3x4 3x3:3x4"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Starts with an empty cache, and puts a version there as `libs install` would."""
    fetched = [build.folder for build in cached_builds() if not build.is_threadpool]
    (tmp_path / "libs").mkdir()
    monkeypatch.chdir(tmp_path)

    def from_the_tests_cache(version):
        folder = next(each for each in fetched if each.name.startswith(version))
        (tmp_path / "libs" / folder.name).symlink_to(folder)

    return from_the_tests_cache


def run(*words, **variables):
    return recorded(RUN, *words, **{"BENCHPY_CACHE": ".", "BENCHPY_LIB": ""} | variables)


def version_of(finished):
    return finished.results[0]["lib"].rpartition(".")[0]


def test_the_newest_is_the_default_and_an_old_one_says_once_how_to_get_it(install):
    alone = run("--isa=sse41,avx")
    assert version_of(alone) == "3.2" and alone.err.count("benchpy libs install latest") == 1
    assert run("--lib=bundled").err == ""
    install("3.11")
    install("3.13")
    assert (version_of(newest := run()), newest.err) == ("3.13", "")
    assert version_of(run(BENCHPY_LIB="3.11")) == "3.11"
    assert version_of(run("--lib=bundled")) == "3.2"


@pytest.mark.parametrize("first", ["3.2", "3.11"])
def test_a_resumed_run_keeps_its_library(install, tmp_path, first):
    path, variables = tmp_path / "r.jsonl", {"BENCHPY_CACHE": ".", "BENCHPY_LIB": ""}
    if first != "3.2":
        install(first)
    benchpy(RUN, "--resume -o", path, **variables)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
    install("3.13")
    assert benchpy(RUN, "--resume -o", path, **variables).code == 0
    results = map(json.loads, path.read_text().splitlines()[1:])
    assert [result["lib"].rpartition(".")[0] for result in results] == [first] * 2
