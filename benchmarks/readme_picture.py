"""Makes the README's picture: runs benchpy, and photographs the top of its HTML report.

It needs the extra `test`, Chromium and `benchpy libs install 3.13`. Run it on a quiet machine.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
_ARGUMENTS = "matmul --lib 3.13 --isa sse41,avx,avx2 --threads 1 --batch bert_base -o report.html"
_WIDTH = 900
_MOST_BYTES = 200_000
# The heading gives the library's path, which is of no use on another machine.
_HIDE_PATHS = r"""lines => {
    for (const line of lines) {
        if (!line.children.length) line.textContent = line.textContent.replace(/ \/.*/, "");
    }
}"""


def photograph(report: Path) -> bytes:
    """The page from its top to the end of its first chart."""
    chromium = shutil.which("chromium")
    if chromium is None:
        sys.exit("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, viewport={"width": _WIDTH, "height": 1200})
        page.goto(report.as_uri())
        page.locator("#facts p").evaluate_all(_HIDE_PATHS)
        if "/" in page.inner_text("#facts"):
            sys.exit("The heading still shows a path.")
        page.wait_for_selector(".chart .main-svg")
        chart = page.locator(".chart").first.bounding_box()
        assert chart is not None
        area = {"x": 0, "y": 0, "width": _WIDTH, "height": chart["y"] + chart["height"]}
        return page.screenshot(clip=area, full_page=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchpy", *_ARGUMENTS.split()]
        subprocess.run(command, cwd=folder, check=True)
        picture = photograph(Path(folder, "report.html"))
    if len(picture) > _MOST_BYTES:
        sys.exit(f"The picture has {len(picture):,} bytes, and may have {_MOST_BYTES:,}.")
    PICTURE.write_bytes(picture)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
