"""A 0 in the target of a Reshape copies the input's size, however it was computed."""

import pytest
from onnx_support import limber
from test_operators import Graph, floats

SIZES = "a, b, c = Split<num_outputs = 3>(sizes)"


def reshaping(folder, target, rest="out = Neg(y)", attributes=""):
    body = f"""sizes = Shape(x) {SIZES} ab = Mul(a, b) fewer = Sub(a, [2]) k = Shape(other)
        target = Concat<axis = 0>({target}) y = Reshape{attributes}(x, target) {rest}"""
    return Graph(folder, "float[p, q, r] x, float[s] other", body)


@pytest.mark.parametrize(
    ("target", "shape"),
    [
        ("k, [-1]", (3, 2, 2)),
        ("[-1], k", (3, 2, 2)),
        ("fewer, [-1]", (2, 3, 2)),
        ("ab, [-1]", (3, 0, 2)),
        ("b, a, c", (3, 0, 0)),
    ],
)
def test_a_computed_zero_copies(tmp_path, target, shape):
    graph = reshaping(tmp_path, target)
    graph.agrees(floats(*shape), floats(0))
    graph.agrees(floats(4, 3, 2), floats(6))


def test_a_computed_zero_copies_before_a_product(tmp_path):
    graph = reshaping(tmp_path, "k, [-1]", "out = Gemm<transB = 1>(y, y)")
    graph.agrees(floats(3, 2, 2), floats(0))


def test_an_empty_input_copies_before_a_product(tmp_path):
    graph = reshaping(tmp_path, "ab, [-1]", "out = Gemm<transB = 1>(y, y)")
    graph.agrees(floats(3, 0, 2), floats(1))
    graph.agrees(floats(3, 2, 2), floats(1))


def test_allowzero_keeps_a_computed_zero(tmp_path):
    graph = reshaping(tmp_path, "b, a, c", attributes="<allowzero = 1>")
    graph.agrees(floats(3, 0, 2), floats(1))


def test_a_computed_zero_needs_a_size_to_copy(tmp_path):
    assert "no size to copy" in reshaping(tmp_path, "a, b, [1], c").error(
        floats(2, 3, 0), floats(1)
    )


def test_attention_with_merged_heads_stays_fused(tmp_path):
    body = f"""sizes = Shape(x) {SIZES}
        split = Concat<axis = 0>(a, b, [2, 8]) heads = Reshape(x, split)
        moved = Transpose<perm = [0, 2, 1, 3]>(heads)
        all = Mul(a, [2]) merged = Concat<axis = 0>(all, b, [8]) q = Reshape(moved, merged)
        k = Transpose<perm = [0, 2, 1]>(q) scores = MatMul(q, k) weights = Softmax(scores)
        out = MatMul(weights, q)"""
    graph = Graph(tmp_path, "float[batch, length, 16] x", body)
    graph.agrees(floats(2, 5, 16))
    graph.agrees(floats(0, 5, 16))
    usual, general = graph.imported().split("else:")
    assert "Select" not in usual and "Select" in general
    assert "softmax_matmul" in limber("inspect", graph.module, "--bytecode")
