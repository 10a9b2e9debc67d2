"""`limber compare`: where two runs part, and which layers are to blame."""

import re

import numpy as np
import onnx
import pytest
from resident import execute

TOKENS = ["--input", "random:1,12"] * 3

LAYERS = """@R.function
def main(x: R.Tensor(("n", 4), "float32")):
    y = R.exp(x)
    y = R.multiply(y, R.const({scale}, "float32"))
    total = R.sum(y, axis=1)
    return R.sqrt(total)
"""

LOOP = """@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), "float32"), left: R.Prim("int64")) -> R.Tensor((2,), "float32"):
        if left == 0:
            result = x
        else:
            grown = R.add(x, R.const(1, "float32"))
            capped = R.minimum(grown, R.const({cap}, "float32"))
            result = Module.main(capped, left - 1)
        return result
"""

X = np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4)


def compare(*arguments, status):
    done = execute("compare", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def ranking(text):
    return re.findall(r"^ +\d\. +(\S+) +(\S+)$", text, re.MULTILINE)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, scale in ("a", 2), ("b", 2.1):
        (tmp_path / f"{name}.py").write_text(LAYERS.format(scale=scale))
    np.save("x.npy", X)
    return tmp_path


@pytest.mark.parametrize("flags", [[], ["--reference"], ["a.py", "--target", "x86-64"]])
def test_a_model_agrees_with_itself(folder, flags):
    assert "result_0: agrees" in compare("a.py", *flags, "--input", "x.npy", status=0)


def test_the_first_line_that_differs_is_named_though_it_is_fused(folder):
    text = compare("a.py", "b.py", "--input", "x.npy", status=1)
    assert "They first part at a.py:4." in text
    assert [layer for layer, error in ranking(text) if float(error) > 1e-5] == ["a.py:4"]
    compare("a.py", "b.py", "--input", "x.npy", "--rtol", "0.03", status=0)
    compare("a.py", "b.py", "--input", "x.npy", "--rtol", "0.02", status=1)
    compare("a.py", "b.py", "--input", "x.npy", "--rtol", "0", "--atol", "0.2", status=0)


def test_a_loop_is_compared_round_by_round(folder):
    for name, cap in ("a", 4), ("b", 9):
        (folder / f"{name}.py").write_text(LOOP.format(cap=cap))
    np.save("x.npy", np.zeros(2, "float32"))
    compare("a.py", "b.py", "--input", "x.npy", "--input", "4", status=0)
    text = compare("a.py", "b.py", "--input", "x.npy", "--input", "6", status=1)
    assert "part at a.py:9.\ncapped: 2 of 2 elements" in text and "4 against 5" in text


def test_saved_values_may_be_results_or_lie_inside(folder):
    y = np.exp(X.astype("float64")) * 2
    np.savez("right.npz", y=y, result_0=np.sqrt(y.sum(1)))
    np.savez("unnamed.npz", np.sqrt(y.sum(1)))
    np.savez("inside.npz", y=y + np.eye(2, 4, 1) * [[0], [1]])
    np.savez("shape.npz", result_0=y)
    np.savez("nan.npz", result_0=[np.nan, 0])
    np.savez("unknown.npz", z=y)

    def against(name, status):
        return compare("a.py", "--input", "x.npy", "--expected", f"{name}.npz", status=status)

    assert "agrees" in against("right", 0) and "agrees" in against("unnamed", 0)
    assert "a.py:4.\ny: 1 of 8 elements are beyond the tolerance, and [1, 2]" in against(
        "inside", 1
    )
    assert "against a float64 tensor (2, 4)" in against("shape", 1)
    assert "against nan" in against("nan", 1)
    assert "called z" in against("unknown", 1)


def test_large_integers_and_further_results_count(folder):
    start = '@R.function\ndef main(x: R.Tensor((1,), "int64")):\n    return '
    for name, result in ("a", "x"), ("b", 'x + R.const(1, "int64")'), ("c", "x, x"):
        (folder / f"{name}.py").write_text(start + result)
    np.save("x.npy", np.array([2**60]))
    assert "1 of 1 elements" in compare("a.py", "b.py", "--input", "x.npy", status=1)
    assert "cannot be paired" in compare("c.py", "a.py", "--input", "x.npy", status=1)


def test_what_cannot_be_compared_is_refused(folder):
    assert execute("compile", "a.py", "-o", "a.lmb").returncode == 0
    assert "needs a script" in compare("a.lmb", "--input", "x.npy", status=1)
    assert "agrees" in compare("a.lmb", "a.py", "--input", "x.npy", status=0)
    assert "a.py: parameter x" in compare(
        "a.py", "b.py", "--input", "random:2,3", status=1
    ).replace("b.py", "a.py")
    compare("a.py", "b.py", "--expected", "e.npz", status=2)
    compare("a.py", "--rtol", "-1", status=2)


def test_a_fault_in_one_layer_of_minilm_is_found(folder, minilm):
    model = onnx.load(minilm)
    (bias,) = [
        w for w in model.graph.initializer if w.name == "encoder.layer.3.intermediate.dense.bias"
    ]
    values = onnx.numpy_helper.to_array(bias).copy()
    values[100] += 3
    bias.CopyFrom(onnx.numpy_helper.from_array(values, bias.name))
    onnx.save(model, "faulty.onnx")
    text = compare("faulty.onnx", minilm, *TOKENS, status=1)
    (folder / "faulty.onnx").unlink()
    assert "They first part at node /encoder/layer.3/intermediate/dense/Add (Add)." in text
    assert [layer for layer, error in ranking(text) if float(error) > 1e-5] == [
        "/encoder/layer.3/intermediate/dense"
    ]


def test_layers_are_ranked_by_what_rounding_does_to_them(folder):
    """Four bits hold the first weight exactly, and one large value ruins a block of the last."""
    random, make = np.random.default_rng(0), onnx.helper
    spiked = random.normal(size=(64, 64))
    spiked[::32] = 12
    weights = {"exact": np.eye(64), "plain": random.normal(size=(64, 64)), "spiked": spiked}
    nodes = [
        make.make_node("MatMul", [f"x{i}", name], [f"x{i + 1}"], f"/{name}/MatMul")
        for i, name in enumerate(weights)
    ]
    ends = [
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [8, 64]) for name in ("x0", "x3")
    ]
    constants = [
        onnx.numpy_helper.from_array(w.astype("float32"), name) for name, w in weights.items()
    ]
    onnx.save(make.make_model(make.make_graph(nodes, "g", ends[:1], ends[1:], constants)), "m.onnx")
    text = compare("m.onnx", "--quantize", "int4", "--input", "random:8,64", status=1)
    assert [layer for layer, _ in ranking(text)][:2] == ["/spiked", "/plain"]
