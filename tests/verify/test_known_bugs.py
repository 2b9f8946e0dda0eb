"""Real oneDNN bugs are caught on the version that has them, and gone on the one that mends them."""

import pytest

from benchpy import Session
from benchpy.known_bugs.catalogue import known_bugs
from tests.fuzz.test_known_bugs_files import is_repeatable
from tests.support import recorded, usable_isas

LIBS = {"2.6.3": "2.6", "3.2.0": "bundled", "3.11.1": "3.11", "3.13.4": "3.13"}


def mended_cases(version):
    """For each bug of that version which a later one mends, a case that this CPU can show."""
    for bug in known_bugs():
        for case in bug.cases:
            later = [each for each in [*LIBS][[*LIBS].index(version) :] if each in case.passes]
            is_usable = is_repeatable(case) and case.isa in usable_isas()
            if version in case.fails and later and is_usable:
                yield bug.id, case, LIBS[later[0]]
                break


@pytest.mark.parametrize("version", ["2.6.3", "3.2.0", "3.11.1"])
def test_a_bug_is_caught_and_its_mending_seen(version):
    cases = list(mended_cases(version))
    assert cases
    with Session(threads=1, jobs=1) as session:
        for bug_id, case, mended in cases:
            bad, good = session.run(
                case.problem, lib=[LIBS[version], mended], isa=case.isa, mode="C"
            )
            assert (bad.known_bug, good.status) == (bug_id, "passed")


def test_an_earlier_problems_kernel_does_not_hide_a_bug():
    """With a size of 1 the two layouts are equal to the primitive cache, but not to the kernel."""
    if "avx512_core" not in usable_isas():
        pytest.skip("the bug was seen with AVX-512")
    problems = "lnorm --attr-post-ops=add:f32:per_oc --tag=abx,axb 2x1x32"
    assert recorded(problems, "--lib=3.13 --mode=C --jobs=1").statuses == ["passed", "failed"]
