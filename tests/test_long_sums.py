"""Sums of millions of terms, which would take the scripts' reference interpreter too long."""

import numpy as np
import pytest
from test_tuned_path import compile_text, run

TERM = np.float32(0.3)
LENGTH = 20_000_000

# Each repeats a few values LENGTH times, with the multiple of TERM that it must give.
SUMS = {
    "column": ("R.sum(R.broadcast_to(x, (n, 16)), axis=0)", LENGTH),
    "row": ("R.sum(R.broadcast_to(R.reshape(x, (16, 1)), (16, n)), axis=1)", LENGTH),
    "everything": ("R.mean(R.broadcast_to(x, (n, 16)))", 1),
    "norm": ("R.sqrt(R.sum(R.square(R.broadcast_to(x, (n, 16))), axis=0))", LENGTH**0.5),
    "product": (
        "R.matmul(R.broadcast_to(R.sign(R.max(x)), (4, n)), R.broadcast_to(x, (n, 16)))",
        LENGTH,
    ),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_long_sum_does_not_drift(name, tmp_path):
    expression, multiple = SUMS[name]
    text = f"""
@R.function
def main(x: R.Tensor((16,), "float32"), length: R.Tensor(("n", 0), "float32")):
    n = T.int64()
    return {expression}
"""
    module = compile_text(tmp_path, text)
    inputs = [np.full(16, TERM), np.zeros((LENGTH, 0), "float32")]
    (got,) = run(module, inputs, "--threads", 1)
    np.testing.assert_allclose(got, float(TERM) * multiple, rtol=1e-5)
    assert run(module, inputs, "--threads", 3)[0].tobytes() == got.tobytes()


def test_running_sums_of_probabilities_rise_to_one(tmp_path):
    text = '@R.function\ndef main(x: R.Tensor(("n",), "float32")):\n    return R.cumsum(x)\n'
    weights = np.random.default_rng(4).random(2_000_000) ** 20
    x = (weights / weights.sum()).astype("float32")
    (got,) = run(compile_text(tmp_path, text), [x])
    np.testing.assert_allclose(got, np.cumsum(x, dtype="float64"), rtol=2e-6)
    assert np.all(np.diff(got) >= 0)


@pytest.mark.parametrize("queries", [1, 8])
def test_attention_over_many_keys_gives_their_average(queries, tmp_path):
    text = """
@R.function
def main(q: R.Tensor(("n", 2), "float32"), k: R.Tensor(("m", 2), "float32")):
    return R.matmul(R.nn.softmax(R.matmul(q, R.permute_dims(k))), k)
"""
    keys = np.tile(np.float32([0, 0.7]), (2_000_000, 1))
    keys[[0, 1_000_000, -1]] = [[1.2, 0.7], [13, 0.1], [14, 0.4]]  # The greatest score rises twice.
    (got,) = run(compile_text(tmp_path, text), [np.tile(np.float32([1, 0]), (queries, 1)), keys])
    weights = np.exp(keys[:, 0].astype("float64"))
    np.testing.assert_allclose(got[:, 1], np.average(keys[:, 1], weights=weights), rtol=1e-5)
