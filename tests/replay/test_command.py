import pytest

from tests.replay import logs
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
    assert " ".join(run.out.split()).endswith("In the log it is 9.00 ms.")
    assert "cut short at the end: line 6" in run.err
    assert "PASSED, but --top 2 left out 1 of 3 problems" in run.out
    assert "model.log breaks off in line 6" in run.out
    assert run.results[0]["note"] == "the log has ref:any"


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


def test_the_breakdown_comes_first_and_fits_the_screen(log, tmp_path):
    page, markdown = tmp_path / "out.html", tmp_path / "out.md"
    run = benchpy("replay --fix-times-per-prb 3", log, "-o", page, "-o", markdown, COLUMNS="80")
    opening = run.out.partition("\noneDNN ")[0]
    assert max(map(len, opening.splitlines())) <= 80
    assert "matmul 8x16:16x24" in opening and "reorder abcd>aBcd3b 6x6x3x3" in opening
    for text in (opening, markdown.read_text(), page.read_text(), benchpy("report", log).out):
        assert "shares are of oneDNN's time only" in text
        assert "matmul 8x16:16x24 (ref:any)" in text


def test_rows_that_are_not_shown_can_be_got_back():
    text = "".join(matmul(m, m) for m in range(1, 13))
    assert "... and 2 more; --top 12 " in benchpy("replay - --mode=L", stdin=text).out
    listing = benchpy("replay - --mode=L --top 12", stdin=text).out
    assert "matmul 1x16:16x24 (ref:any)" in listing and "more; --top" not in listing


def test_several_targets_get_a_total_each_and_the_log_has_one(log):
    run = recorded("replay --fix-times-per-prb 3 --lib bundled,3.13", log)
    assert [total["lib"][:4] for total in run.of_type("total")] == ["3.2.", "3.13"]
    assert " ".join(run.out.split()).count("In the log it is 10.0 ms.") == 1
    assert "log ms" in run.out


def test_rows_of_the_breakdown_keep_what_sets_them_apart():
    text = logs.matmul("2x3:3x4") + logs.matmul("2x3:3x4", attributes="attr-fpmath:bf16")
    rows = [
        line
        for line in benchpy("replay - --mode=L", stdin=text).out.splitlines()
        if " matmul 2x3" in line
    ]
    assert ["--attr-fpmath=bf16" in row for row in rows] == [False, True]


def test_the_opening_survives_a_result_file(log, tmp_path):
    benchpy("replay --mode=C", log, "-o", tmp_path / "out.jsonl")
    assert "matmul 8x16:16x24 (ref:any)" in benchpy("report", tmp_path / "out.jsonl").out
