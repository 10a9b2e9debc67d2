"""Loops as Keras exports its recurrent layers: with their weights among the carried values."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber, peer_session, run

CELL = """<ir_version: 8, opset_import: ["": 17]>
g (float[t, n, 16] x, float[n, 16] h, int64 steps) => (float[n, 16] last, float[16, 16] same) {
  last, same, unused = Loop<body = cell (
      int64 i, bool go, float[n, 16] state, float[16, 16] a, float[16, 16] b)
      => (bool on, float[n, 16] next, float[16, 16] a2, float[16, 16] b2) {
    on = Identity(go)  a2 = Identity(a)  b2 = Identity(b)
    row = Gather(x, i)  fed = MatMul(row, a)  kept = MatMul(state, b)
    sum = Add(fed, kept)  next = Tanh(sum)
  }>(steps, "", h, w, u)
}"""


@pytest.fixture
def model(tmp_path):
    model = onnx.parser.parse_model(CELL)
    generator = np.random.default_rng(0)
    for name in "wu":
        weight = generator.normal(0, 0.2, (16, 16)).astype("float32")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_carried_weights_are_packed_and_the_inputs_product_leaves_the_loop(model):
    text = limber("opt", model, "--passes=lift-lambdas,fold-constants,choose-layout")
    _, main, *loops = text.split("def ")  # The usual path and the general one have a loop each.
    assert [part.count("packed.matmul(") for part in [main, *loops]] == [2, 1, 1]


@pytest.mark.parametrize("steps", [0, 2, 5])
def test_it_agrees_however_many_steps_run(model, steps, tmp_path):
    generator = np.random.default_rng(1)
    x, h = (generator.normal(size=shape).astype("float32") for shape in [(5, 3, 16), (3, 16)])
    feed = {"x": x, "h": h, "steps": np.array(steps)}
    assert_same(run(model, feed, tmp_path), peer_session(model).run(None, feed))


def test_a_table_that_is_read_at_computed_rows_is_not_multiplied_whole(model):
    chosen = CELL.replace(
        "row = Gather(x, i)",
        """all = Flatten<axis = 0>(state)
        best = ArgMax<axis = 1>(all)  place = Squeeze(best)  row = Gather(x, place)""",
    )
    changed = onnx.parser.parse_model(chosen)
    changed.graph.initializer.extend(onnx.load(model).graph.initializer)
    onnx.save(changed, model)
    _, main, *loops = limber("opt", model, "--passes=lift-lambdas").split("def ")
    assert [part.count("R.matmul(") for part in [main, *loops]] == [0, 2, 2]
