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
    if "avx512_core_bf16" not in usable_isas():
        pytest.skip("ip's known bugs are in kernels for AVX-512 with bf16")
    target = "--lib=3.13 --isa=avx512_core_bf16 --threads=1 --jobs=1"
    run = recorded("ip --mode=C --batch=known_bugs", target)
    named = ["oneDNN 3.13.4" in comment.partition("Confirmed")[0] for comment in entries("ip")]
    assert [status != "passed" for status in run.statuses] == named
