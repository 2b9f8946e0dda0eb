import re

import pytest

from benchpy.drivers import get_driver
from benchpy.parsers.batch import Batch
from tests.support import ROOT, recorded, usable_isas

FILES = {path.parent.name: path for path in sorted(ROOT.glob("inputs/*/known_bugs"))}


def entries(driver):
    """Each entry's comment, as one line."""
    blocks = FILES[driver].read_text().split("\n\n")[1:]
    return [" ".join(re.findall(r"^# (.*)", block, re.M)) for block in blocks]


@pytest.mark.parametrize("driver", FILES)
def test_each_line_has_versions_target_and_confirmation(driver):
    comments = entries(driver)
    assert Batch(get_driver(driver), ["--batch=known_bugs"]).survey().count == len(comments)
    for comment in comments:
        assert re.search(r"oneDNN \d.* --isa=\w+ --threads=\d+: .* Confirmed by \w", comment)


def test_lines_fail_on_the_versions_that_they_name():
    """Only the lines whose ISA this CPU has can be tried. Some need no more than AVX2."""
    tried = 0
    problems = Batch(get_driver("ip"), ["--batch=known_bugs"])
    for comment, problem in zip(entries("ip"), problems, strict=True):
        named = re.search(r"oneDNN (\d\S*\d).*? --isa=(\w+) (--threads=\d+): (\w+)", comment)
        version, isa, threads, status = named.groups()
        lib = "bundled" if version == "3.2.0" else "3.13"
        if isa in usable_isas(lib):
            run = recorded(f"ip --mode=C --jobs=1 --lib={lib} --isa={isa}", threads, str(problem))
            assert run.statuses == [status], comment
            tried += 1
    assert tried >= 2
