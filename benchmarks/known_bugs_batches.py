"""Writes the batch files `inputs/DRIVER/known_bugs` from the catalogue in `inputs/bugs`."""

import textwrap
from collections import defaultdict
from pathlib import Path

from benchpy.parsers.words import BUNDLED_INPUTS
from benchpy.store.catalogue import Bug, Case, known_bugs
from benchpy.writers.findings import batch_lines

_HEADING = """\
# Problems that oneDNN gets wrong. Each comment names the versions and the target that show it.
# benchmarks/known_bugs_batches.py writes this file from inputs/bugs, which has the evidence.
"""


def batch_texts() -> dict[Path, str]:
    cases = [(bug, case) for bug in known_bugs() for case in bug.cases]
    # --resume runs a line again that follows settings, once the file has changed. So they go last.
    cases.sort(key=lambda pair: bool(pair[1].settings))
    texts: defaultdict[Path, str] = defaultdict(lambda: _HEADING)
    for bug, case in cases:
        texts[BUNDLED_INPUTS / case.driver / "known_bugs"] += _entry(bug, case)
    return dict(texts)


def _entry(bug: Bug, case: Case) -> str:
    target = f"--isa={case.isa} --threads={case.threads}"
    comments = [
        *textwrap.wrap(f"{bug.id} ({bug.bug_class}): {bug.summary}", 98, break_on_hyphens=False),
        f"oneDNN {', '.join(case.fails)}; {target}",
    ]
    lines = [f"# {comment}" for comment in comments]
    return "\n".join(["", *lines, *batch_lines(case.line, case.settings.split()), ""])


def main() -> None:
    texts = batch_texts()
    for path in set(BUNDLED_INPUTS.glob("*/known_bugs")) - texts.keys():
        print(f"{path} has no case in the catalogue, and stays as it is")
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    print(f"wrote {len(texts)} files")


if __name__ == "__main__":
    main()
