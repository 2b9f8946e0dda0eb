"""Writes the batch files `inputs/DRIVER/known_bugs` from the catalogue in `inputs/bugs`."""

import textwrap
from collections import defaultdict
from itertools import chain
from pathlib import Path

from benchpy.known_bugs.catalogue import Bug, BugCase, known_bugs
from benchpy.parsers.words import BUNDLED_INPUTS
from benchpy.writers.findings import batch_lines

_HEADING = """\
# Problems that oneDNN gets wrong. Each comment names the versions and the target that show it.
# benchmarks/known_bugs_batches.py writes this file from inputs/bugs, which has the evidence.
"""


def batch_texts() -> dict[Path, str]:
    """A line stands once, under the comments of all the cases that have it."""
    comments: defaultdict[tuple[str, str, str], dict[str, list[str]]] = defaultdict(dict)
    for bug in known_bugs():
        for case in bug.cases:
            of_line = comments[case.driver, case.line, case.settings]
            of_line.setdefault(bug.id, _described(bug)).append(_versions_and_target(case))
    texts: defaultdict[Path, str] = defaultdict(lambda: _HEADING)
    # Lines with settings go last, so that the others have none in force.
    for driver, line, settings in sorted(comments, key=lambda key: bool(key[2])):
        above = [f"# {text}" for text in chain(*comments[driver, line, settings].values())]
        entry = ["", *above, *batch_lines(line, settings.split()), ""]
        texts[BUNDLED_INPUTS / driver / "known_bugs"] += "\n".join(entry)
    return dict(texts)


def _described(bug: Bug) -> list[str]:
    return textwrap.wrap(f"{bug.id} ({bug.bug_class}): {bug.summary}", 98, break_on_hyphens=False)


def _versions_and_target(case: BugCase) -> str:
    return f"oneDNN {', '.join(case.fails)}; --isa={case.isa} --threads={case.threads}"


def main() -> None:
    texts = batch_texts()
    for path in set(BUNDLED_INPUTS.glob("*/known_bugs")) - texts.keys():
        print(f"{path} has no case in the catalogue, and stays as it is")
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    print(f"wrote {len(texts)} files")


if __name__ == "__main__":
    main()
