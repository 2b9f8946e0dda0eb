import pytest

from tests.support import benchpy, recorded


def matmul(m, ms, impl="ref:any", weights="wei:f32::blocked:ab::f0"):
    tensors = f"src:f32::blocked:ab::f0 {weights} dst:f32::blocked:ab::f0"
    return (
        f"onednn_verbose,v1,primitive,exec,cpu,matmul,{impl},undef,{tensors},"
        f"attr-scales:wei:0:f32,,{m}x16:16x24,{ms}\n"
    )


def reorder(tag, ms):
    tensors = f"src:f32::blocked:abcd::f0 dst:f32::blocked:{tag}::f0"
    return f"onednn_verbose,v1,primitive,exec,cpu,reorder,jit:uni,undef,{tensors},,,6x6x3x3,{ms}\n"


LOG = (
    "".join([matmul(8, 2), "loss 0.3\n", reorder("aBcd3b", 3), matmul(8, 4), reorder("acdb", 1)])
    + matmul(9, 1)[:70]
)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "model.log"
    path.write_text("\ufeff" + LOG, newline="\r\n")
    return path


def test_the_costliest_are_verified_and_timed(log):
    run = recorded("replay --top 2 --fix-times-per-prb 3", log)
    assert (run.code, run.statuses) == (0, ["passed", "passed"])
    logged = {"line": 1, "count": 2, "impl": "ref:any", "min_ms": 2, "mean_ms": 3, "total_ms": 6}
    assert run.results[0]["log"] == logged
    assert "reorders: 40.0%; ref implementations: 60.0%" in run.out
    assert "common scales are 0.5" in run.out
    assert "total, weighted by count: 9.00 ms in the log" in run.out
    assert "cut or mangled: line 6" in run.err


def test_emitted_batches_hold_the_listed_problems(tmp_path):
    run = benchpy("replay - --mode=L --lib absent --emit", tmp_path, stdin=LOG)
    listed = [line for line in run.out.splitlines() if not line.startswith("#")]
    words = "matmul --mode=L --batch=matmul.batch --reorder --batch=reorder.batch"
    assert len(listed) == 3
    assert "--reset --allow-enum-tags-only=false" in (tmp_path / "reorder.batch").read_text()
    assert benchpy(words, cwd=tmp_path).out.splitlines() == listed


def test_a_log_with_nothing_usable_says_how_to_record_one():
    run = benchpy("replay -", stdin="hello\n" + matmul(8, 1).replace("cpu", "gpu"))
    assert run.code == 2
    assert "ONEDNN_VERBOSE=1" in run.err
    assert "for a GPU: line 2" in run.err
