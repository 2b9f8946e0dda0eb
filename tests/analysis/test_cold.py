"""Cold-cache timing."""

from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from benchpy.model.operation import Tensor
from benchpy.model.settings import ColdCache, Settings
from benchpy.native.kernel import Execution
from benchpy.verify.buffers import AlignedAllocator
from benchpy.worker import cold, timing_loop
from tests.support import recorded


@pytest.mark.parametrize("copies", [1, 2, 6, 97, 1000])
def test_no_copy_returns_before_all_others_were_used(copies):
    assert sorted(islice(cold.scattered(copies), copies)) == list(range(copies))


def test_timed_calls_get_fresh_weights_and_the_same_source(monkeypatch):
    monkeypatch.setattr(cold, "cache_bytes", lambda: 10_000)
    seen = []

    def bind(owner, addresses):
        return Execution(lambda: seen.append(addresses) or 0, lambda status: None)

    buffers = {name: AlignedAllocator().allocate(name, 1000) for name in ("src", "wei")}
    with ExitStack() as owner:
        case = SimpleNamespace(settings=Settings(cold_cache=ColdCache("wei")), owner=owner)
        loaded = SimpleNamespace(
            case=case,
            buffers=buffers,
            kernel=SimpleNamespace(bind=bind, tensors={n: Tensor(n, (1,), "u8") for n in buffers}),
            execution=bind(owner, {}),
        )
        cold.make_cold(loaded, lambda size: None)
        timing_loop.sample(loaded.execution, 0, 20)
    assert {addresses["src"] for addresses in seen} == {buffers["src"].address}
    assert len(seen) * 1024 >= 2 * cold.cache_bytes()
    assert np.diff(sorted(addresses["wei"] for addresses in seen)).min() >= 1000


@pytest.mark.parametrize(
    ("command", "tensors"),
    [
        ("ip --cold-cache=wei", ["wei"]),
        ("--cold-cache=all+tlb:1M --ip", ["src", "wei", "bia", "dst"]),
    ],
)
def test_both_spellings_run_and_record_it(command, tensors):
    (result,) = recorded(f"{command} --mode=CP --fix-times-per-prb=5 ic64oc64").results
    assert (result["status"], result["runs"]) == ("passed", 5)
    assert result["cold_cache"]["tensors"] == tensors
    assert result["cold_cache"]["copies"] > 1
