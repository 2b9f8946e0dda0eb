"""Batch files and graphs are found by name, as benchdnn finds them."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from benchpy.drivers import find_driver, get_driver
from benchpy.model.errors import InputError
from benchpy.parsers.batch import Batch
from benchpy.parsers.words import BUNDLED_INPUTS
from tests.support import benchpy


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BENCHPY_INPUTS", raising=False)


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def batch(text, driver="eltwise"):
    return Batch(get_driver(driver), text.split(), grammars=find_driver)


def descriptors(text, driver="eltwise"):
    return [problem.descriptor for problem in batch(text, driver)]


def test_the_order_of_the_folders(monkeypatch):
    monkeypatch.setenv("BENCHPY_INPUTS", os.pathsep.join(["first", "", "second"]))
    monkeypatch.setattr(sys, "argv", ["build/benchdnn"])
    write("earlier/empty")
    write("own/top", "--batch=shapes")
    folders = [".", "own", "earlier", "first/eltwise", "first", "second/eltwise", "second"]
    folders += ["build/inputs/eltwise", "inputs/eltwise"]
    for size, folder in enumerate(folders, 1):
        write(f"{folder}/shapes", str(size))
    for size, folder in enumerate(folders, 1):
        assert descriptors("--batch=earlier/empty --batch=own/top") == [str(size)]
        Path(folder, "shapes").unlink()


def test_a_folder_counts_only_once_a_file_in_it_was_opened():
    write("set/a", "1")
    write("set/b", "2")
    assert descriptors("--batch=set/a --batch=b") == ["1", "2"]
    with pytest.raises(InputError, match="no such file"):
        batch("--batch=b --batch=set/a").survey()


def test_each_driver_has_its_own_folder():
    write("inputs/eltwise/shapes", "1")
    write("inputs/softmax/shapes", "2x2")
    assert descriptors("--batch=shapes --softmax --batch=shapes") == ["1", "2x2"]
    assert descriptors("--batch=../softmax/shapes --batch=shapes") == ["2x2", "1"]


def test_a_bundled_input_that_hides_the_users_is_taken_with_a_warning(monkeypatch):
    bundled = descriptors("--batch=smoke", "conv")
    monkeypatch.setenv("BENCHPY_INPUTS", "mine")
    for name in ("smoke", "smoke_shapes"):
        write(f"mine/conv/{name}", "ic1ih1oc1kh1")
    assert descriptors("--batch=smoke", "conv") == bundled
    (warning,) = batch("--batch=smoke", "conv").survey().warnings
    assert "benchpy's own" in warning
    assert "to read mine/conv/smoke, give that path" in warning


def test_a_bundled_input_does_not_hide_itself(monkeypatch):
    monkeypatch.setenv("BENCHPY_INPUTS", str(BUNDLED_INPUTS))
    assert not batch("--batch=smoke").survey().warnings


def test_graphs_are_found_in_the_same_way(monkeypatch):
    monkeypatch.setenv("BENCHPY_INPUTS", "mine")
    for name in ("mine/graph/op/a.json", "mine/graph/graphs/conv_relu.json", "set/b.json"):
        write(name)
        shutil.copy(BUNDLED_INPUTS / "graph/graphs/conv_relu.json", name)
    write("set/empty")
    words = "--case=op/a.json --batch=set/empty --case=b.json --case=graphs/conv_relu.json"
    assert descriptors(words, "graph") == [
        "--case=mine/graph/op/a.json",
        "--case=set/b.json",
        "--case=graphs/conv_relu.json",
    ]
    (warning,) = batch(words, "graph").survey().warnings
    assert "to read mine/graph/graphs/conv_relu.json" in warning


@pytest.mark.parametrize(("driver", "option"), [("eltwise", "--batch"), ("graph", "--case")])
def test_a_missing_file_names_the_folders(driver, option, monkeypatch):
    write("set/empty")
    with pytest.raises(InputError, match=r"bundled inputs, set \(BENCHPY_INPUTS can name"):
        batch(f"--batch=set/empty {option}=absent", driver).survey()
    monkeypatch.setenv("BENCHPY_INPUTS", "mine")
    sought = f"no such file in the current folder, the bundled inputs, mine/{driver}, mine;"
    with pytest.raises(InputError, match=sought):
        batch(f"{option}=absent", driver).survey()


def test_the_command_line_takes_the_variable_and_suggests_its_files(tmp_path):
    write("mine/conv/shapes_tiny", "ic2ih3oc2kh3")
    run = benchpy("--conv --batch=shapes_tiny", cwd=tmp_path, BENCHPY_INPUTS="mine")
    assert (run.code, run.out[:8]) == (0, "0:PASSED")
    run = benchpy("conv --batch=shapes_tyni", cwd=tmp_path, BENCHPY_INPUTS="mine")
    assert run.code == 2
    assert "did you mean shapes_tiny?" in run.err
