"""The README and the pages of the manual, parsed as Markdown."""

from functools import cache

from markdown_it import MarkdownIt

from tests.support import ROOT

README = ROOT / "README.md"
TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
    ROOT / "inputs/bugs/README.md",
]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))
