"""Every way to store a tensor is read, and a file that cannot be used gets one clear error."""

import subprocess

import numpy as np
import onnx
import pexpect
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_support import LIMBER, assert_same, limber, run


def vector(name, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, ["n"])


def make_model(nodes, inputs=(), weights=(), outputs=("y",), **options):
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "graph", list(inputs), results, list(weights))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], **options)


def write(folder, model):
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def refusal(folder, model):
    return limber("compile", write(folder, model), "-o", folder / "model.lmb", status=1)


def negation(**options):
    return make_model([helper.make_node("Neg", ["x"], ["y"])], [vector("x")], **options)


@pytest.mark.parametrize("raw", [False, True])
def test_every_dtype_in_every_storage_field(tmp_path, raw):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    arrays = {name: np.array([[0, 1], [-2, 100]]).astype(name) for name in names.split()}
    weights = [
        helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape, a, raw)
        for name, a in arrays.items()
    ]
    brain = np.array([1.5, -3], helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))
    weights.append(helper.make_tensor("brain", TensorProto.BFLOAT16, [2], brain, raw))
    widen = helper.make_node("Cast", ["brain"], ["y"], to=TensorProto.FLOAT)
    model = make_model([widen], weights=weights, outputs=[*arrays, "y"])
    expected = [*arrays.values(), brain.astype("float32")]
    assert_same(run(write(tmp_path, model), {}, tmp_path), expected)


def test_a_future_ir_version_is_read(tmp_path):
    x = np.ones(2, "float32")
    assert_same(run(write(tmp_path, negation(ir_version=999)), {"x": x}, tmp_path), [-x])


def test_nodes_may_come_in_any_order(tmp_path):
    def branch(*nodes):
        return helper.make_graph(nodes, "branch", [], [onnx.ValueInfoProto(name="chosen")])

    nodes = [
        helper.make_node(
            "If",
            ["always"],
            ["y"],
            then_branch=branch(
                helper.make_node("Add", ["inner", "x"], ["chosen"]),
                helper.make_node("Neg", ["square"], ["inner"]),
            ),
            else_branch=branch(helper.make_node("Neg", ["x"], ["chosen"])),
        ),
        helper.make_node("Mul", ["twice", "twice"], ["square"]),
        helper.make_node("Add", ["x", "x"], ["twice"]),
    ]
    model = make_model(nodes, [vector("x")], [numpy_helper.from_array(np.array(True), "always")])
    x = np.array([1, 3], "float32")
    assert_same(run(write(tmp_path, model), {"x": x}, tmp_path), [x - 4 * x * x])


def test_names_need_not_be_identifiers(tmp_path):
    path = write(tmp_path, make_model([helper.make_node("Neg", ["a.0"], ["y"])], [vector("a.0")]))
    x = np.ones(2, "float32")
    assert_same(run(path, {"a.0": x}, tmp_path), [-x])
    script = tmp_path / "printed.py"
    script.write_text(limber("opt", path, "--passes", "bind-shapes"))
    assert "negative" in limber("opt", script, "--passes", "bind-shapes")


def test_every_truncation_is_refused(tmp_path):
    whole = negation().SerializeToString()
    for length in range(0, len(whole), 3):
        assert "truncated" in refusal(tmp_path, whole[:length])


def test_everything_unsupported_is_listed_at_once(tmp_path):
    nodes = [
        helper.make_node("Relu", ["x"], ["a"], "rectifier", leak=0.5),
        helper.make_node("StringSplit", ["a"], ["b"], "picker"),
        helper.make_node("Add", ["b", "b"], ["c"], "innocent"),
        helper.make_node("Relu", ["c"], ["y"], "imitation", domain="example"),
        helper.make_node("Unsqueeze", ["x", "axes"], ["d"], "widener"),
    ]
    axes = helper.make_tensor_value_info("axes", TensorProto.INT64, ["count"])
    message = refusal(
        tmp_path, make_model(nodes, [vector("x"), axes, vector("waves", TensorProto.COMPLEX64)])
    )
    for words in ["leak", "rectifier", "StringSplit", "picker", "example.Relu", "imitation"]:
        assert words in message
    for words in ["widener", "run time", "waves", "element type", "local function"]:
        assert words in message
    assert "innocent" not in message


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (helper.make_node("Add", ["x"], ["y"]), "input 1 is missing"),
        (helper.make_node("Neg", ["x", "x"], ["y"]), "input 1 is not supported"),
        (helper.make_node("Neg", ["x"], ["y", "z"]), "output 1"),
        (helper.make_node("Neg", ["ghost"], ["y"]), "ghost"),
        (helper.make_node("Add", ["x", "y"], ["y"]), "depends on itself"),
        (helper.make_node("Neg", ["x"], ["x"]), "defined twice"),
        (helper.make_node("Neg", ["x"], ["z"]), 'output "y"'),
        (helper.make_node("Concat", ["x"], ["y"]), "axis is missing"),
        (helper.make_node("Softmax", ["x"], ["y"], axis="last"), "wrong type"),
        (helper.make_node("Softmax", ["x"], ["y"], axis=2), "axis 2"),
        (helper.make_node("ReduceSum", ["x"], ["y"], axes=[0]), "axes is not supported in opset"),
    ],
)
def test_a_malformed_node_is_named(tmp_path, node, words):
    assert words in refusal(tmp_path, make_model([node], [vector("x")]))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"dims": [2**40], "float_data": [1]}, "malformed"),
        ({"dims": [2**40, 2**40]}, "malformed"),
        ({"dims": [-1]}, "malformed"),
        ({"dims": [1], "raw_data": b"12345"}, "malformed"),
        ({"dims": [1], "data_location": TensorProto.EXTERNAL}, "names no file"),
    ],
)
def test_an_unusable_weight_is_named(tmp_path, fields, words):
    weight = TensorProto(name="table", data_type=TensorProto.FLOAT, **fields)
    message = refusal(tmp_path, make_model([], weights=[weight], outputs=["table"]))
    assert words in message and "table" in message


def test_an_initializer_that_is_also_an_input_is_a_weight(tmp_path):
    x = np.arange(3, dtype="float32")
    model = negation(weights=[numpy_helper.from_array(x, "x")])
    assert_same(run(write(tmp_path, model), {}, tmp_path), [-x])


def test_the_last_of_a_repeated_initializer_counts(tmp_path):
    first, last = (numpy_helper.from_array(np.float32([value]), "x") for value in (1, 2))
    model = make_model([helper.make_node("Neg", ["x"], ["y"])], weights=[first, last])
    assert_same(run(write(tmp_path, model), {}, tmp_path), [np.float32([-2])])


@pytest.mark.parametrize("versions", [(11, 18), (18, 11)])
def test_the_highest_import_of_the_default_opset_counts(tmp_path, versions):
    ones = numpy_helper.from_array(np.ones((1, 2, 4), "float32"), "x")
    model = make_model([helper.make_node("Softmax", ["x"], ["y"])], weights=[ones])
    del model.opset_import[:]
    model.opset_import.extend(map(helper.make_opsetid, ["", "ai.onnx"], versions))
    # Before opset 13, it would run over the last two axes.
    assert_same(run(write(tmp_path, model), {}, tmp_path), [np.full((1, 2, 4), 0.25, "float32")])


def test_results_keep_their_names(tmp_path):
    nodes = [helper.make_node("Neg", ["x"], ["minus"]), helper.make_node("Abs", ["x"], ["size"])]
    path = write(tmp_path, make_model(nodes, [vector("x")], outputs=("size", "minus")))
    run(path, {"x": np.ones(2, "float32")}, tmp_path)
    with np.load(tmp_path / "out.npz") as results:
        assert list(results) == ["size", "minus"]


def test_a_terminal_shows_the_progress_of_a_large_model(tmp_path):
    weight = numpy_helper.from_array(np.zeros(3_000_000, "float32"), "x")
    command = ["compile", str(write(tmp_path, negation(weights=[weight]))), "-o", "model.lmb"]
    shown = pexpect.spawn(LIMBER, command, cwd=tmp_path, encoding="utf-8").read()
    assert "] read" in shown and "# ] generate-code" in shown and shown.endswith(" \r")
    assert subprocess.run([LIMBER, *command], cwd=tmp_path, capture_output=True).stderr == b""


def test_large_weights_are_read_from_their_place_in_the_file(tmp_path):
    weights = [np.arange(20_000, dtype="float32") * sign for sign in (1, -3)]
    nodes = [helper.make_node("Sum", ["x", "a", "b"], ["y"])]
    model = make_model(nodes, [vector("x")])
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights, "ab"))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    whole = model.SerializeToString()
    path = tmp_path / "model.onnx"
    path.write_bytes(whole)
    assert_same(run(path, {"x": np.float32([1])}, tmp_path), [sum(weights) + 1])
    path.write_bytes(whole[:100_000])
    assert "truncated" in limber("inspect", path, status=1)
    model.graph.initializer[1].dims[0] += 1
    assert "the file holds 20000" in refusal(tmp_path, model)
