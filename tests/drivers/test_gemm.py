from itertools import product

import pytest

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError, Skipped
from benchpy.model.outcome import Outcome
from benchpy.parsers.batch import Batch
from benchpy.worker.packing_cost import with_payoff
from tests.drivers.test_matmul import evaluate
from tests.support import recorded


@pytest.mark.parametrize("kind", ["fixed", "column", "row"])
def test_integer_reference_matches_naive_loops(kind):
    x, out = evaluate(
        f"gemm --dt=u8:s8:s32 --alpha=2 --beta=-3 --ao=7 --bo=-2 --offsetc={kind} 3x5:5x4"
    )
    for m, n in product(range(3), range(4)):
        total = sum((x["src"][m, k] - 7) * (x["wei"][k, n] + 2) for k in range(5))
        offset = x["offset"].flat[{"fixed": 0, "column": m, "row": n}[kind]]
        assert out["dst"][m, n] == 2 * total - 3 * x["dst"][m, n] + offset


def test_packing_is_timed_apart_and_shown(lib):
    run = recorded("gemm --fix-times-per-prb=3 --pack=none,b 16x64:64x48 --lib", lib)
    plain, packed = run.results
    assert run.statuses == ["passed", "passed"]
    assert (plain["impl"], packed["impl"]) == ("dnnl_sgemm", "sgemm_compute")
    assert "pack_ms" not in plain
    assert min(packed["pack_ms"], packed["packed_ms"], packed["unpacked_ms"]) > 0
    assert packed["note"] in run.out


@pytest.mark.parametrize(("packed_ms", "calls"), [(1, 4), (4, None), (5, None)])
def test_packing_pays_once_the_savings_cover_it(packed_ms, calls):
    outcome = with_payoff(Outcome(), 10, packed_ms, 4)
    assert outcome.break_even_calls == calls
    assert outcome.note.endswith("pays after 4 calls" if calls else "never pays")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2x3:4x5", "K=3"),
        ("2x2x3:2x3x4", "two matrices"),
        ("--transa=true --ld=3:0:0 4x3:3x4", "rows are 4 long"),
        ("--dt=f16 2x3:3x4", "unknown set of types"),
        ("--alpha=inf 2x3:3x4", "not a finite number"),
    ],
)
def test_bad_input_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Batch(get_driver("gemm"), text.split()).survey()


@pytest.mark.parametrize("options", ["--ao=1", "--dt=u8:s8:s32 --ao=-1", "--alpha=2 --pack=b"])
def test_meaningless_combinations_are_skipped(options):
    with pytest.raises(Skipped):
        evaluate(f"gemm {options} 2x3:3x4")
