"""What the manual refers to exists: files, headings and flags."""

import re

import yaml
from click.testing import CliRunner

from benchpy.cli import cli
from benchpy.drivers import driver_summaries, get_driver
from benchpy.parsers.settings import CONTROL_OPTIONS
from tests.manual.pages import PAGES, README, tokens
from tests.support import ROOT

FLAG = re.compile(r"(?<![\w-])--([a-z][\w-]*\w|[a-z])(?![\w*-])")
NOT_OURS = {
    "cmake": {"build", "parallel"},
    "docker": {"cpus"},
    "numactl": {"cpunodebind", "interleave", "membind"},
    "pip": {"prefix"},
    "valgrind": {"log-file"},
    "a placeholder": {"option"},
}


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            if address := child.attrGet("href") or child.attrGet("src"):
                yield address


def resolves(page, address):
    file, _, anchor = address.partition("#")
    target = (page.parent / file).resolve() if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def existing_flags():
    names = {option.name for option in CONTROL_OPTIONS}
    for command in ([], *([name] for name in cli.list_commands(None))):
        for flag in ("--help", "--help-all"):
            names.update(FLAG.findall(CliRunner().invoke(cli, [*command, flag]).output))
    for name in driver_summaries():
        driver = get_driver(name)
        names.add(name)
        names.update(option.name for option in (*driver.options, *driver.older_options))
        names.update(alias for option in driver.options for alias in option.aliases)
    return names


def flags_of_benchmarks():
    sources = "".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    return set(re.findall(r'(?:add_argument|click.option)\(\s*"--([\w-]+)"', sources))


def test_every_link_resolves():
    found = [(page, address) for page in PAGES for address in links(page)]
    local = [(page, address) for page, address in found if not address.startswith("https://")]
    assert len(local) > 100
    assert [f"{page.name}: {link}" for page, link in local if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    linked = {README.parent / address for address in links(README)}
    assert set((ROOT / "docs").glob("*.md")) - linked == set()


def test_every_flag_exists():
    known = existing_flags().union(flags_of_benchmarks(), *NOT_OURS.values())
    named = {(page.name, flag) for page in PAGES for flag in FLAG.findall(page.read_text("utf-8"))}
    assert len(named) > 100
    assert sorted((page, flag) for page, flag in named if flag not in known) == []


def test_the_workflow_needs_nothing_that_a_pull_request_from_a_fork_lacks():
    (text,) = (t.content for t in tokens(ROOT / "docs" / "gate.md") if t.info == "yaml")
    steps = yaml.safe_load(text)["jobs"]["gate"]["steps"]
    assert any(step.get("run", "").startswith("benchpy gate") for step in steps)
    assert not re.search(r"\b(vars|secrets)\.", text)
