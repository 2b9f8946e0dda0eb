"""The check stays sharp through a product, a softmax and another product."""

import json

from tests.support import usable_isas
from tests.verify.test_sensitivity import run_program


def test_the_faults_of_attention_and_mlps_are_caught():
    caught = json.loads(run_program("tests/graph/planted.py"))
    assert [fault for fault, was_caught in caught.items() if not was_caught] == []
    assert len(caught) == 31 or "avx512_core" not in usable_isas()
