"""Graphs' files and the options that rewrite them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy.drivers import get_driver, parse_problem
from benchpy.drivers.graph import graph_of
from benchpy.model.errors import InputError, Skipped
from benchpy.parsers import graph_json
from benchpy.parsers.batch import Batch
from tests.graphs import convolution, document, op, write
from tests.support import benchpy, recorded

PRODUCT = op("MatMul", "0:f32:2x3 1:f32:3x4", "2"), op("ReLU", "2", "3")


def rewritten(words, case):
    problem = parse_problem(f"--graph {words} --case={case}")
    return graph_of(problem.options, problem.shape)


def changed(change):
    written = document(*PRODUCT)
    change(written["graph"])
    return json.dumps(written)


def strided(**attributes):
    tensors = "0:f32:1x4x8x8 1:f32:4x4x3x3", "2"
    return json.dumps(document(op("Convolution", *tensors, **convolution(**attributes))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no JSON of a graph"),
        ('{"graph": [', "line 1"),
        ("[" * 100_000, "no JSON of a graph"),
        ('{"version": "3.13"}', "missing required field `graph`"),
        ('{"graph": []}', "it has 0 ops"),
        (
            changed(lambda ops: ops[1].update(kind="Relu6")),
            "op 1: unknown op kind 'Relu6'; did you",
        ),
        (r'{"graph": [{"\ud800": 1}]}', r"entry 1 of the graph: '\ud800' is no valid text"),
        (changed(lambda ops: ops[0]["inputs"][0].update(layout_type="strid")), "mean strided?"),
        (changed(lambda ops: ops[1].update(attributes=ops[1].pop("attrs"))), "mean attrs?"),
        (json.dumps(document(*PRODUCT)).replace('"stride"', '"strides"'), "mean stride?"),
        (json.dumps(document(*PRODUCT)).replace('"fpmath_mode"', '"fpmath"'), "mean fpmath_mode?"),
        (json.dumps(document(op("Clamp", "0:f32:3", "1", min=2, max=1))), "min of 2, above its"),
        (strided(stride=2**62), "op 0: attribute strides: its numbers may be at most 16,777,216"),
        (strided(stride=2, pads_end=[-2, -2]), "pads_end needs 2 numbers, each above minus its"),
        (strided(stride=2, pads_begin=[-1, -1]), "pads_begin needs 2 numbers, each at least 0"),
        (changed(lambda ops: ops[0]["inputs"][0].update(stride=[1])), "but 1 strides"),
        (changed(lambda ops: ops[0]["inputs"][1].update(id=0)), "but elsewhere (2, 3)"),
        (json.dumps(document(op("MatMul", "0:f32:2x3 1:f32:3x4 2:f32:1x1x4", "3"))), "the bias"),
        (json.dumps(document(op("LayerNorm", "0:f32:2x3", "1"))), "use_affine=1, which does not"),
        (json.dumps(document(op("Interpolate", "0:f32:1x2x3", "1", scales=[1e99]))), "scales"),
        (changed(lambda ops: ops[1].update(id=0)), "two ops have the id 0"),
        (changed(lambda ops: ops[1].pop("inputs")), "op 1: Object missing required field `inputs`"),
        (changed(lambda ops: ops[0]["inputs"].pop()), "op 0: MatMul needs 2 or 3 inputs"),
        (changed(lambda ops: ops[0]["inputs"][0].update(dtype="f128")), "op 0: unknown data type"),
        (changed(lambda ops: ops[0]["inputs"][0].update(stride=[2**62, 1])), "for any memory"),
        (
            changed(lambda ops: ops[0]["inputs"][1].update(shape=[5, 4])),
            "op 0 (MatMul) cannot take",
        ),
        (changed(lambda ops: ops[0]["inputs"][1].update(id=3)), "a cycle: op"),
        (changed(lambda ops: ops[1].update(kind="Clamp")), "op 1 (Clamp) needs the attribute min"),
        (
            changed(lambda ops: ops[1].update(attrs={"axis": {"value": "x"}})),
            "op 1: attribute axis",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_the_op(tmp_path, text, message):
    (path := tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError) as raised:
        Batch(get_driver("graph"), [f"--case={path}"]).survey()
    assert str(path) in str(raised.value) and message in str(raised.value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--in-shapes=7:2x3", "the graph has no input or output 7; it has 0, 1, 3"),
        ("--in-shapes=2:2x4", "the graph has no input or output 2"),
        ("--in-shapes=3:2x5", "op 1 (ReLU) gives tensor 3 the shape [2, 4], and not [2, 5]"),
        ("--in-shapes=0:*1x1", "the strides of tensor 0 make its elements overlap"),
        ("--in-shapes=3:*0x1", "the strides of tensor 3 make its elements overlap"),
        ("--op-kind=0:undef", "op 0 (MatMul) cannot be removed"),
        ("--in-shapes=0:2x5", "op 0 (MatMul) cannot take 2x5, 3x4: K is 5"),
        ("--in-shapes=0:*abc", "does not fit its shape"),
        ("--op-attrs=9:axis:1", "the graph has no op 9"),
        ("--op-attrs=1:axis:1", "op 1 (ReLU) has no attribute 'axis'"),
        ("--op-kind=0:Add", "op 0 (MatMul) cannot become Add"),
        ("--dt=9:bf16", "the graph has no tensor 9"),
        ("--tensor-property=9:constant", "the graph has no tensor 9"),
    ],
)
def test_a_bad_rewrite_has_exit_status_2(tmp_path, words, message):
    run = benchpy("graph", words, "--case", write(tmp_path / "product.json", *PRODUCT))
    assert run.code == 2 and "product.json" in run.err and message in run.err


def test_a_batch_file_may_shape_a_tensor_that_is_no_input(tmp_path):
    write(tmp_path / "product.json", *PRODUCT)
    (tmp_path / "batches").mkdir()
    (batch := tmp_path / "batches/all").write_text("--in-shapes=0:5x3+7:2 --case=product.json")
    run = benchpy("graph --mode=L --batch", batch)
    assert run.out == f"--graph --in-shapes=0:5x3 --case={tmp_path}/product.json\n"
    assert "all:1: --in-shapes: the graph has no input or output 7" in run.err


def test_the_limits(tmp_path, monkeypatch):
    chain = [op("ReLU", f"{n}:f32:2", f"{n + 1}") for n in range(graph_json.MAX_OPS + 1)]
    with pytest.raises(InputError, match="2,001 ops; a graph may have 1 to 2,000"):
        graph_json.read_graph(write(tmp_path / "long.json", *chain))
    moves = [op("Reorder", f"{n}:f32:2", f"{n + 1}") for n in range(101)]
    with pytest.raises(InputError, match=r"op 100 \(Reorder\) follows over 100"):
        rewritten("", write(tmp_path / "moves.json", *moves))
    monkeypatch.setattr(graph_json, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="may have at most"):
        graph_json.read_graph(write(tmp_path / "large.json", *PRODUCT))


def test_a_graph_at_the_limit_runs(tmp_path):
    count = graph_json.MAX_OPS
    write(tmp_path / "a.json", *(op("Abs", f"{n}:f32:2x3", f"{n + 1}") for n in range(count)))
    assert recorded("graph --lib=3.13 --mode=C --batch", tmp_path).statuses == ["passed"]


def test_shapes_and_layouts_follow_a_rewrite(tmp_path):
    ops = (
        op("Convolution", "0:f32:2x4x9x9 1:f32:6x4x3x3", "2", **convolution()),
        op("ReLU", "2", "3"),
    )
    case = write(tmp_path / "conv.json", *ops)
    graph = rewritten("--mb=5 --in-shapes=0:1x4x8x7*acdb --op-attrs=0:strides:2x1 --dt=bf16", case)
    assert graph.tensors[3][:3] == ("bf16", (5, 6, 4, 7), (168, 1, 42, 6))
    assert graph.dims(1) == (6, 4, 3, 3)
    assert rewritten("--op-attrs=0:auto_pad:VALID*dilations:2x3", case).dims(3) == (2, 6, 5, 3)
    assert rewritten("--op-kind=1:Tanh --attr-fpmath=bf16", case).fpmath.mode == "bf16"


def test_an_output_takes_the_layout_that_it_is_given(tmp_path):
    case = write(tmp_path / "product.json", *PRODUCT)
    for words in ("3:*ba", "3:2x4*ba", "3:*1x2", "3:ba"):
        assert rewritten(f"--in-shapes={words}", case).tensors[3].strides == (1, 2)
    assert rewritten("--mb=5 --in-shapes=3:2x4*ba", case).tensors[3][1:3] == ((5, 4), (1, 5))
    (batch := tmp_path / "all").write_text("--in-shapes=0:5x3+3:5x4*ba --case=product.json")
    (result,) = recorded("graph --lib=3.13 --mode=C --batch", batch).results
    assert result["status"] == "passed" and "+3:5x4*ba " in result["problem"]
    drawn = benchpy("fuzz graph --count=5 --mode=L --in-shapes=3:2x4*ba --case", case)
    assert drawn.out.count("3:*ba ") == 5


def test_a_scalar_has_two_spellings(tmp_path):
    case = write(tmp_path / "sum.json", op("Add", "0:f32:5x7 1:f32:5x7", "2"))
    assert rewritten("--in-shapes=1:scalar", case).dims(1) == ()
    assert rewritten("--in-shapes=1:-", case).dims(1) == ()


def test_an_op_can_be_removed(tmp_path):
    ops = PRODUCT[0], op("Add", "3:f32:2x4 2", "4"), op("ReLU", "4", "5")
    case = write(tmp_path / "chain.json", *ops)
    without_sum = rewritten("--op-kind=1:undef --in-shapes=3:1x4 --dt=3:bf16", case)
    assert [(each.kind, each.inputs) for each in without_sum.ops] == [
        ("MatMul", (0, 1)),
        ("ReLU", (2,)),
    ]
    assert without_sum.ports == [0, 1, 5]
    assert rewritten("--op-kind=2:undef", case).outputs == [4]
    assert rewritten("--op-kind=1:undef+2:undef", case).ports == [0, 1, 2]
    run = recorded("graph --lib=3.13 --mode=C --op-kind=1:undef,2:undef --case", case)
    assert [r["partitions"][0]["ops"] for r in run.results] == [
        ["0:MatMul", "2:ReLU"],
        ["0:MatMul", "1:Add"],
    ]
    assert run.statuses == ["passed"] * 2


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([op("Add", "0:f32:3 1:f32:3", "2"), op("ReLU", "2", "3")], "exactly one input that"),
        ([op("ReLU", "0:f32:3", "1")], "would compute nothing"),
    ],
)
def test_a_removal_must_leave_one_clear_graph(tmp_path, ops, message):
    with pytest.raises(InputError, match=message):
        rewritten("--op-kind=0:undef", write(tmp_path / "a.json", *ops))


def test_only_what_has_a_batch_gets_another(tmp_path):
    ops = op("ReLU", "0:f32:4x8", "1"), op("Add", "1 2:f32:8", "3")
    graph = rewritten("--mb=3", write(tmp_path / "a.json", *ops))
    assert (graph.dims(0), graph.dims(2)) == ((3, 8), (8,))


def test_scales_and_groups_follow_a_rewrite(tmp_path):
    listed = op("Dequantize", "0:s8:4x2", "1", scales=[1.0, 2.0], qtype="per_channel")
    (fitted,) = rewritten("--in-shapes=0:4x5", write(tmp_path / "a.json", listed)).ops
    assert fitted["scales"] == (1, 2, 1, 2, 1)
    grouped = op(
        "DynamicDequantize", "0:s8:64x2 1:f32:2x2", "2", qtype="per_group", group_shape=[32, 1]
    )
    case = write(tmp_path / "b.json", grouped)
    assert rewritten("--in-shapes=0:128x2", case).ops[0]["group_shape"] == (64, 1)
    assert rewritten("--op-attrs=0:group_shape:16x1", case).dims(1) == (4, 2)


def test_a_file_as_people_save_it_is_the_same_graph(tmp_path):
    clean = write(tmp_path / "clean.json", *PRODUCT)
    written = document(*PRODUCT, engine_kind="gpu", remarks="from the nightly run")
    written["graph"].reverse()
    saved = tmp_path / "my graphs" / "100% ünusual, name.json"
    saved.parent.mkdir()
    saved.write_text(json.dumps(written, indent=2), "utf-8-sig", newline="\r\n")
    assert graph_json.read_graph(saved).ops == graph_json.read_graph(clean).ops
    (result,) = recorded("graph --mode=C --case", saved).results
    assert result["status"] == "passed"
    assert recorded("graph --mode=C", result["problem"]).results[0]["problem"] == result["problem"]


def test_an_input_may_repeat_itself_with_a_stride_of_0(tmp_path):
    path = write(tmp_path / "sum.json", op("Add", "0:f32:5x7 1:f32:5x7", "2"))
    run = recorded("graph --lib=3.13 --mode=C --in-shapes=1:*0x1,1:*9x1 --case", path)
    assert [(r["status"], r["input_bytes"]) for r in run.results] == [
        ("passed", 168),
        ("passed", 280),
    ]


_NUMBERS = st.integers(-3, 9)
_ANYTHING = st.one_of(
    _NUMBERS,
    st.lists(_NUMBERS, max_size=5),
    st.sampled_from(["NCX", "", None, 2**62, [2**62] * 2, "undef", "\ud800"]),
)


@given(st.data())
def test_any_damage_to_a_file_is_bad_input_or_still_a_graph(tmp_path_factory, data):
    from tests.graph.every_op import OPS

    written = document(data.draw(st.sampled_from(OPS)))
    (entry,) = written["graph"]
    parts = [*entry["attrs"].values(), *entry["inputs"], *entry["outputs"]]
    part = data.draw(st.sampled_from(parts))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(_ANYTHING)
    (path := tmp_path_factory.mktemp("damaged") / "graph.json").write_text(json.dumps(written))
    try:
        problem = parse_problem(f"--graph --case={path}")
    except InputError as error:
        assert any(place in str(error) for place in ("op 0", "entry 1", "tensor"))
    else:
        try:
            assert get_driver("graph").plan(problem).tensors
        except Skipped as skipped:
            assert "tensor" in str(skipped) or "input" in str(skipped)
