"""A shared label is a hint and an initializer is a default: neither refuses a valid call."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber, peer_session, run, run_error
from test_operators import Graph, floats, integers


def saved(folder, text, version=8):
    path = folder / "model.onnx"
    header = f'<ir_version: {version}, opset_import: ["" : 17]>'
    onnx.save(onnx.parser.parse_model(header + text), path)
    limber("compile", path, "-o", folder / "model.lmb")
    return path


def agrees(path, *options, **feed):
    expected = peer_session(path).run(None, feed)
    model = path if options else path.with_suffix(".lmb")
    assert_same(run(model, feed, path.parent, *options), expected)


def test_sizes_that_share_a_label_may_differ_where_the_operators_allow_it(tmp_path):
    body = """keys = Concat<axis = 1>(past, x) turned = Transpose<perm = [0, 2, 1]>(keys)
        scores = MatMul(x, turned) masked = Add(scores, bias)
        weights = Softmax(masked) out = MatMul(weights, keys) out_sizes = Shape(past)"""
    graph = Graph(tmp_path, "float[b, n, 4] x, float[b, n, 4] past, float[b, n, 1] bias", body)
    graph.agrees(floats(2, 3, 4), floats(2, 3, 4), floats(2, 3, 1))
    graph.agrees(floats(2, 3, 4), floats(2, 0, 4), floats(2, 3, 1))
    graph.agrees(floats(2, 3, 4), floats(2, 9, 4), floats(1, 1, 1))
    graph.agrees(floats(1, 1, 4), floats(1, 5, 4), floats(3, 2, 1))
    message = graph.error(floats(2, 3, 4), floats(5, 3, 4), floats(2, 3, 1))
    assert "past_dim0 = 5, but b = 2" in message and "node keys" in message
    assert "x: float32[b, n, 4], past: float32[b, n, 4]" in limber("inspect", graph.module)


def test_one_input_may_repeat_a_label(tmp_path):
    Graph(tmp_path, "float[n, n] x", "out = Transpose(x)").agrees(floats(2, 3))


def test_labels_that_can_never_agree(tmp_path):
    body = "longer = Pad(a, [1, 0]) out = MatMul(longer, b)"
    Graph(tmp_path, "float[n] a, float[n] b", body).agrees(floats(2), floats(3))


def test_a_bound_holds_for_every_size_with_its_label(tmp_path):
    graph = Graph(tmp_path, "float[n] a, float[n] b", "out = Concat<axis = 0>(a, b)")
    sizes = ["--input", "random:2", "--input", "random:5"]
    assert "n is 5" in limber("run", graph.model, "--dim", "n=1..4", *sizes, status=1)


@pytest.mark.parametrize("label", ["-1", ""])
def test_a_placeholder_is_no_label(tmp_path, label):
    graph = Graph(tmp_path, "float[n, n] x", "out = Neg(x)")
    model = onnx.load(graph.model)
    for dimension in model.graph.input[0].type.tensor_type.shape.dim:
        dimension.dim_param = label
    onnx.save(model, graph.model)
    assert "x: float32[x_dim0, x_dim1]" in limber("inspect", graph.model)


def test_the_two_paths_share_their_weights(tmp_path):
    values = ", ".join(map(str, range(32 * 32)))
    path = saved(
        tmp_path,
        f"""g (float[n, 32] a, float[n, 32] b) => (float[n, 32] y) <float[32, 32] w = {{{values}}}>
        {{ both = Add(a, b) y = MatMul(both, w) }}""",
    )
    assert "1 tensor" in limber("inspect", path)


LAYER = """g (float[n, 2] x, float[2, 2] w, float[k] bias) => (float[n, 2] y)
    <float[2, 2] w = {1, 2, 3, 4}, float[2] bias = {10, 20}>
    { product = MatMul(x, w) y = Add(product, bias) }"""


@pytest.mark.parametrize("options", [[], ["--reference"], ["--target", "opencl"]])
def test_an_initializer_that_is_an_input_is_a_default(tmp_path, options):
    path, x = saved(tmp_path, LAYER), floats(3, 2)
    agrees(path, *options, x=x)
    agrees(path, *options, x=x, bias=floats(1))
    agrees(path, *options, x=x, w=floats(2, 2), bias=floats(2))


def test_an_override_is_checked_and_is_given_by_name(tmp_path):
    path, x = saved(tmp_path, LAYER), floats(3, 2)
    message = run_error(path, {"x": x, "w": floats(2, 3)}, tmp_path)
    assert "w: dimension 1 of (2, 3) is 3, but must be 2" in message and "node w" in message
    assert "float64" in run_error(path, {"x": x, "bias": np.ones(2)}, tmp_path)
    message = limber("run", path, "--input", "random:1,2", "--input", "random:2,2", status=1)
    assert "too many inputs" in message and "optional w: float32[2, 2]" in message


def test_before_ir_version_4_an_initializer_is_a_constant(tmp_path):
    path = saved(tmp_path, LAYER, version=3)
    assert "no parameter 'w'" in run_error(path, {"x": floats(1, 2), "w": floats(2, 2)}, tmp_path)


def test_a_target_shape_can_be_overridden(tmp_path):
    text = """g (float[n] x, int64[2] target) => (float[a, b] y) <int64[2] target = {2, -1}>
        { y = Reshape(x, target) }"""
    agrees(saved(tmp_path, text), x=floats(6), target=integers([-1, 1]))


def test_an_initializer_that_decides_a_rank_leaves_the_others_overridable(tmp_path):
    text = """g (float[n] x, int64[m] target, float[1] scale, int64[1] k) => (float[a, b] y)
        <int64[2] target = {2, -1}, float[1] scale = {3}, int64[1] k = {1}>
        { rows = Reshape(x, target) best, places = TopK(rows, k) y = Mul(best, scale) }"""
    path = saved(tmp_path, text)
    agrees(path, x=floats(6), scale=floats(1), k=integers([2]))
    feed = {"x": floats(6), "target": integers([6])}
    assert "no parameter 'target'" in run_error(path, feed, tmp_path)


def test_a_label_may_decide_a_rank(tmp_path):
    body = """first = Size(a) second = Size(b) same = Equal(first, second) out_sum = Add(c, d)
        out = If<then_branch = yes () => (float[?] t) { t = Neg(a) },
                 else_branch = no () => (float[?, ?] e) { e = Unsqueeze(a, [0]) }>(same)"""
    graph = Graph(tmp_path, "float[n] a, float[n] b, float[k] c, float[k] d", body)
    graph.agrees(floats(2), floats(2), floats(1), floats(3))
    graph.agrees(floats(2), floats(4), floats(3), floats(3))


def test_params_reach_an_initializer_in_a_branch(tmp_path):
    text = """g (float[1] x, bool c) => (float[1] y) { y = If<
        then_branch = yes () => (float[1] t) <float[1] w = {1}> { t = Mul(w, x) },
        else_branch = no () => (float[1] e) { e = Neg(x) }>(c) }"""
    np.savez(tmp_path / "w.npz", w=np.float32([5]))
    feed = {"x": np.float32([2]), "c": np.array(True)}
    results = run(saved(tmp_path, text), feed, tmp_path, "--params", tmp_path / "w.npz")
    assert_same(results, [np.float32([10])])


def test_params_replace_initializers(tmp_path):
    path, x, w = saved(tmp_path, LAYER), floats(3, 2), floats(2, 2)
    np.savez(tmp_path / "w.npz", w=w)
    expected = peer_session(path).run(None, {"x": x, "w": w})
    assert_same(run(path, {"x": x}, tmp_path, "--params", tmp_path / "w.npz"), expected)
    for arrays, words in [({"v": w}, 'no initializer named "v"'), ({"w": x}, "(3, 2)")]:
        np.savez(tmp_path / "w.npz", **arrays)
        assert words in limber("inspect", path, "--params", tmp_path / "w.npz", status=1)
