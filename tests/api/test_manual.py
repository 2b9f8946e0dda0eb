"""The examples of the manual's page on the API."""

import doctest

import benchpy
from tests.support import ROOT

PAGE = ROOT / "docs" / "python.md"


def test_the_examples_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert failed == 0 and attempted > 25


def test_every_public_name_and_call_is_on_the_page():
    calls = [name for name in vars(benchpy.Session) if not name.startswith("_")]
    text = PAGE.read_text()
    assert [name for name in (*benchpy.__all__, *calls) if name not in text] == []
    assert all(getattr(benchpy, name).__name__ == name for name in benchpy.__all__)
