from tests.replay.test_command import matmul, reorder
from tests.support import recorded


def verdicts(run):
    return [record for record in run.records if record["type"] == "comparison"]


def test_compare_matches_layers_whose_layouts_differ(tmp_path):
    old, new = tmp_path / "old.log", tmp_path / "new.log"
    old.write_text(matmul(8, 1, "gemm:jit") + reorder("acdb", 1))
    new.write_text("start\n" + matmul(8, 3, "ref:any", "wei:f32:a:blocked:ba::f0"))
    run = recorded("compare", old, new)
    slower, gone = verdicts(run)
    assert (slower["verdict"], slower["ratio"], slower["impl_changed"]) == ("regressed", 3, True)
    assert (gone["verdict"], run.code) == ("missing", 0)
    assert recorded("compare --threshold 50", old, new).code == 1


def test_the_gate_takes_a_log(tmp_path):
    (log := tmp_path / "model.log").write_text(matmul(8, 1) * 3)
    run = recorded("gate --base bundled --new 3.13 --mode=C", log)
    assert [(c["name"], c["new_status"]) for c in verdicts(run)] == [("line1*3", "passed")]
    assert run.code == 0
