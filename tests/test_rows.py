"""The compiler's proof that rows are independent, against what batches really give."""

# ruff: noqa: E501
import re

import numpy as np
import pytest
from resident import limber

# Each step takes and gives (n, 4, 6). The first group keeps rows apart, and the second does not.
APART = [
    "R.nn.softmax(x, axis=1)",
    "R.cumsum(x, axis=2)",
    "R.sort(x, axis=1)",
    "R.flip(x, axis=2) - R.mean(x, axis=[1], keepdims=True)",
    "R.permute_dims(R.tanh(R.permute_dims(x, [1, 0, 2])), [1, 0, 2])",
    "R.reshape(R.nn.softmax(R.reshape(x, (n * 4, 6)), axis=1), (n, 4, 6))",
    "R.reshape(R.cumsum(R.reshape(x, (n * 8, 3)), axis=1), (n, 4, 6))",
    "R.permute_dims(R.reshape(R.flip(R.reshape(R.permute_dims(x, [1, 0, 2]), (4 * n, 6)), axis=1), (4, n, 6)), [1, 0, 2])",
    "R.matmul(R.matmul(x, R.permute_dims(x, [0, 2, 1])), R.tanh(x))",
    "R.take(x, R.arange(n), axis=0)",
    'R.reshape(R.take(R.flatten(x), R.reshape(R.arange(n), (n, 1)) * R.const(24, "int64") + R.flip(R.arange(24), axis=0), axis=0), (n, 4, 6))',
    "R.concat((R.strided_slice(x, [1], [1], [4]), R.strided_slice(x, [1], [0], [1])), axis=1)",
    'R.gather_elements(x, R.argsort(x, axis=2, dtype="int64"), axis=2)',
    'x + R.ones((n, 4, 6), "float32")',
]  # fmt: skip
TOGETHER = [
    "R.nn.softmax(x, axis=0)",
    "R.cumsum(x, axis=0)",
    "R.sort(x, axis=0)",
    "R.flip(x, axis=0)",
    "x - R.max(x)",
    "R.reshape(R.permute_dims(x, [1, 0, 2]), (n, 4, 6))",
    "R.reshape(R.nn.softmax(R.reshape(x, (4, n * 6)), axis=0), (n, 4, 6))",
    "R.reshape(R.cumsum(R.reshape(x, (n * 4, 6)), axis=0), (n, 4, 6))",
    "R.reshape(R.flip(R.reshape(x, (n * 4, 6)), axis=0), (n, 4, 6))",
    "R.reshape(R.cumsum(x), (n, 4, 6))",
    'x + R.astype(R.reshape(R.arange(n), (n, 1, 1)), "float32")',
    'x * R.astype(R.shape_to_tensor(R.shape([n])), "float32")',
    'x + R.take(x, R.const(0, "int64"), axis=0)',
    "R.concat((R.strided_slice(x, [0], [1], [n]), R.strided_slice(x, [0], [0], [1])), axis=0)",
    'R.take(x, R.astype(R.sum(x, axis=[1, 2]) > R.const(1e30, "float32"), "int64"), axis=0)',
    'x * R.sum(R.ones((n,), "float32"))',
]  # fmt: skip
X = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("float32")


def write(folder, *lines):
    body = "".join(f"    {line}\n" for line in ["n = T.int64()", *lines, "return x"])
    (folder / "m.py").write_text(
        f'@R.function\ndef main(x: R.Tensor(("n", 4, 6), "float32")):\n{body}'
    )
    limber("compile", folder / "m.py", "-o", folder / "m.lmb")
    return re.search(r"^rows +(.*)", limber("inspect", folder / "m.lmb"), re.MULTILINE)[1]


def is_really_independent(folder):
    def run(x):
        np.save(folder / "x.npy", x)
        limber("run", folder / "m.lmb", "--input", folder / "x.npy", "--output", folder / "y.npz")
        return np.load(folder / "y.npz")["result_0"]

    return np.allclose(run(X), np.concatenate([run(row[None]) for row in X]), 1e-4, 1e-4)


def test_steps_that_keep_rows_apart_are_proved_to(tmp_path):
    assert write(tmp_path, *(f"x = {step}" for step in APART)) == "independent"
    assert is_really_independent(tmp_path)


@pytest.mark.parametrize("step", TOGETHER)
def test_a_step_that_mixes_rows_is_found_among_others(tmp_path, step):
    before = np.random.default_rng(TOGETHER.index(step)).choice(APART)
    assert write(tmp_path, f"x = {before}", f"x = {step}", "x = R.negative(x)").endswith("m.py:5")
    assert not is_really_independent(tmp_path)


def test_a_result_that_nothing_uses_may_mix_rows(tmp_path):
    assert write(tmp_path, "unused = R.sum(x)") == "independent"


@pytest.mark.parametrize(("condition", "is_independent"), [("n > 0", True), ("n > 1", False)])
def test_a_branch_may_not_depend_on_the_count(tmp_path, condition, is_independent):
    found = write(tmp_path, f"if {condition}:", "    x = R.exp(x)", "else:", "    x = R.abs(x)")
    assert (found == "independent") == is_really_independent(tmp_path) == is_independent


def test_minilm_is_proved_independent(minilm):
    assert "rows       independent" in limber("inspect", minilm)


def test_each_branch_gives_a_symbol_its_own_value(tmp_path):
    scale = '    y = x * R.sum(R.ones((k,), "float32"))'
    lines = [
        "k = T.int64()",
        'w = R.const([1.0, 2.0], "float32")',
        'if R.sum(w) < R.const(0.0, "float32"):',
        '    a = R.match_cast(w, R.Tensor((k,), "float32"))',
        scale,
        "else:",
        '    b = R.match_cast(x, R.Tensor((k, 4, 6), "float32"))',
        scale,
    ]
    assert write(tmp_path, *lines, "x = y") != "independent"
    assert not is_really_independent(tmp_path)


def test_a_symbol_may_be_used_before_the_field_that_binds_it(tmp_path):
    pattern = 'R.Tuple(R.Tensor((k + 1,), "float32"), R.Tensor((k, 4, 6), "float32"))'
    lines = [
        "k = T.int64()",
        f'pair = R.match_cast((R.zeros((n + 1,), "float32"), x), {pattern})',
        'x = pair[1] * R.astype(R.scalar_to_tensor(k + 1, "int64"), "float32")',
    ]
    assert write(tmp_path, *lines) != "independent"
    assert not is_really_independent(tmp_path)


@pytest.mark.parametrize(
    ("bound", "is_safe"), [("n >= 2", False), ("n != 2", False), ("n <= 8", True)]
)
def test_a_check_may_not_pass_for_a_batch_and_fail_for_its_parts(tmp_path, bound, is_safe):
    assert (write(tmp_path, f'R.check({bound}, n, 0, "rows")') == "independent") == is_safe
