"""Attention, losses, signals and packed codes over dynamic shapes."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, run
from test_operators import GENERATOR, Graph, floats, integers


def results(graph, *arguments):
    return run(graph.module, dict(zip(graph.names, arguments, strict=True)), graph.folder)


def follows_specification(graph, *arguments):
    """For what ONNX Runtime lacks, or computes less precisely."""
    inputs = dict(zip(graph.names, arguments, strict=True))
    expected = ReferenceEvaluator(onnx.load(graph.model)).run(None, inputs)
    assert_same(results(graph, *arguments), expected)


def refusal(folder, inputs, body, opset):
    with pytest.raises(AssertionError) as caught:
        Graph(folder, inputs, body, opset)
    assert "internal error" not in str(caught.value)
    return str(caught.value)


def test_attention_with_a_past(tmp_path):
    inputs = """float[b, s, 16] q, float[b, s, 8] k, bool[s, t] mask, float[b, 2, p, 4] past"""
    heads = "q_num_heads = 4, kv_num_heads = 2, is_causal = 1"
    body = f"""out, out_keys, out_values = Attention<{heads}>(q, k, k, mask, past, past)
        out_capped, keys, values, out_weights =
            Attention<{heads}, softcap = 2.0, qk_matmul_output_mode = 3>(q, k, k, , past, past)"""
    graph = Graph(tmp_path, inputs, body, opset=23)
    for b, s, p in [(1, 3, 0), (2, 1, 5), (2, 4, 2)]:
        mask = np.arange(s + p) != np.arange(s)[:, None] + 1
        graph.agrees(floats(b, s, 16), floats(b, s, 8), mask, floats(b, 2, p, 4))


def test_attention_over_an_outside_cache(tmp_path):
    inputs = "float[b, h, s, 4] q, float[b, h, n, 4] cache, int64[b] starts, int64[b] counts"
    body = """out_cache = TensorScatter(cache, q, starts)
        out = Attention<is_causal = 1, left_window_size = 2>(q, out_cache, cache, , , , counts)"""
    graph = Graph(tmp_path, inputs, body, opset=25)
    for s, starts in [(1, integers([5, 0])), (3, integers([2]))]:
        q, cache = floats(len(starts), 2, s, 4), floats(len(starts), 2, 6, 4)
        follows_specification(graph, q, cache, starts, starts + s)
    for start in (4, -1):
        assert "out of" in graph.error(q, cache, integers([start]), integers([3]))


def test_rotary_embedding(tmp_path):
    inputs = "float[b, s, 16] x, float[n, 2] cos, float[n, 2] sin, int64[b, s] at"
    body = """out = RotaryEmbedding<num_heads = 4>(x, cos, sin, at)
        out_part = RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 4, interleaved = 1>(
            x, cos, sin, at)"""
    graph = Graph(tmp_path, inputs, body, opset=23)
    for b, s in [(1, 1), (2, 5)]:
        graph.agrees(floats(b, s, 16), floats(9, 2), floats(9, 2), GENERATOR.integers(0, 9, (b, s)))


def test_losses(tmp_path):
    body = """out_mean, out_logs = SoftmaxCrossEntropyLoss<ignore_index = 1>(x, labels, weights)
        out_each = NegativeLogLikelihoodLoss<reduction = "none">(x, labels)"""
    graph = Graph(tmp_path, "float[n, c, d] x, int64[n, d] labels, float[c] weights", body)
    for n, c, d in [(2, 3, 4), (5, 7, 1)]:
        graph.agrees(floats(n, c, d), GENERATOR.integers(0, c, (n, d)), abs(floats(c)))


def test_products(tmp_path):
    inputs = "float[m, k] x, float[g, k, n] w, int64[m, 2] groups, float[k, 1, 3] kernel"
    body = """out_grouped = GroupedMatMul(x, w, groups)
        out_sum = Einsum<equation = "mk,gkn->nm">(x, w)
        out_gelu = GeGLU(x, x) out_swish = SwiGLU<alpha = 0.5>(x, x)
        out_conv, out_state = CausalConvWithState<dilation = 2, activation = "silu">(w, kernel)"""
    graph = Graph(tmp_path, inputs, body, opset=29)
    for m, k, g, n in [(1, 2, 3, 1), (4, 5, 2, 7)]:
        groups = GENERATOR.integers(0, g, (m, 2))
        follows_specification(graph, floats(m, k), floats(g, k, n), groups, floats(k, 1, 3))


def test_signals(tmp_path):
    body = """out_half = DFT<onesided = 1>(x)
        out_back = DFT<onesided = 1, inverse = 1>(out_half)
        out_any = DFT<inverse = 1>(out_half, size, axis)
        out_window = HannWindow(size)
        out_frames = STFT(x, #2, out_window, size)
        out_mel = MelWeightMatrix(#3, size, #8000, #20.0, #3900.0)"""
    graph = Graph(tmp_path, "float[b, n, 1] x, int64 size, int64 axis", body, opset=20)
    for b, n, size, axis in [(1, 8, 4, 0), (3, 13, 9, -2)]:
        follows_specification(graph, floats(b, n, 1), integers(size), integers(axis))
    assert "axis 2" in graph.error(floats(1, 8, 1), integers(4), integers(2))


@pytest.mark.parametrize("length", [74, 400, 65536])
def test_long_transforms_are_split(tmp_path, length):
    body = f"""out_half = DFT<onesided = 1>(x, #{length})
        out_back = DFT<onesided = 1, inverse = 1>(out_half, #{length})
        out_whole = DFT<inverse = 1>(out_half, #{length})"""
    graph = Graph(tmp_path, "float[b, n, 1] x", body, opset=20)
    x = floats(2, length - 3, 1)
    half = np.fft.rfft(x.astype("float64"), length, 1)
    wanted = [half, np.fft.irfft(half, length, 1), np.fft.ifft(half, length, 1)]
    for got, expected in zip(run(graph.module, {"x": x}, tmp_path), wanted, strict=True):
        got = got.view("complex64") if got.shape[-1] == 2 else got
        np.testing.assert_allclose(got, expected, 0, 1e-6 * np.abs(expected).max())


def test_a_real_signal_needs_no_last_axis(tmp_path):
    body = """window = HannWindow(#4)
        out = STFT(x, #2, window, #4)"""
    Graph(tmp_path, "float[b, n] x", body).agrees(floats(2, 11))


def test_a_negative_real_bin_has_the_phase_pi_however_that_is_computed(tmp_path):
    graph = Graph(tmp_path, "float[1, n, 1] x", "out = DFT<onesided = 1>(x)", opset=20)
    (bins,) = run(graph.module, {"x": np.float32([-3, 1, -2, 1]).reshape(1, 4, 1)}, tmp_path)
    real, imaginary = bins[0, [0, 2]].T
    assert real.tolist() == [-3, -7] and np.all((imaginary > 0) & (imaginary < 1e-15))


@pytest.mark.parametrize("codes", ["bits = 3", "radix = 5, group_size = 27"])
def test_packing(tmp_path, codes):
    body = f"""out_words = Pack<{codes}, axis = 0>(x)
        sizes = Shape(x) count = Gather(sizes, #0)
        out_codes = Unpack<{codes}, axis = 0>(out_words, count)"""
    graph = Graph(tmp_path, "uint8[n, m] x", body, opset=29)
    for shape in [(1, 1), (60, 3)]:
        follows_specification(graph, GENERATOR.integers(0, 5, shape, "uint8"))


def test_blocks_of_quantised_weights(tmp_path):
    sizes = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "mxfp4": 17}
    large = {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210}
    body = "\n".join(
        f"""{name} = Slice(x, [0], [{size if name in large else 8 * size}])
        out_{name} = DequantizePacked<format = "gguf:{name}", shape = [256]>({name})"""
        for name, size in (sizes | large).items()
    )
    data = GENERATOR.integers(0, 256, 288, "uint8") & 0xBF  # Keeps every scale finite.
    follows_specification(Graph(tmp_path, "uint8[n] x", body, opset=29), data)


def test_random_values_have_their_distributions(tmp_path):
    body = """out_uniform = RandomUniformLike<low = 2.0, high = 4.0, seed = 1.0>(x)
        out_normal = RandomNormalLike<mean = 1.0, scale = 3.0>(x)
        out_other = RandomNormal<shape = [20000]>()
        out_coins = Bernoulli(x)
        out_classes = Multinomial<sample_size = 20000>(scores)"""
    graph = Graph(tmp_path, "float[n] x, float[b, c] scores", body)
    chances = np.array([[0.2, 0.5, 0.3]], "float32")
    uniform, normal, other, coins, classes = results(
        graph, np.full(20000, 0.25, "float32"), np.log(chances)
    )
    assert 2 <= uniform.min() < 2.01 and 3.99 < uniform.max() <= 4
    measured = [uniform.mean(), normal.mean(), normal.std(), other.std(), coins.mean()]
    np.testing.assert_allclose(measured, [3, 1, 3, 1, 0.25], rtol=0.06)
    assert abs(np.corrcoef(normal, other)[0, 1]) < 0.03
    np.testing.assert_allclose(np.bincount(classes[0]) / 20000, chances[0], atol=0.02)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("Attention<q_num_heads = 0, kv_num_heads = 1>(x, x, x)", "q_num_heads is 0"),
        ("Attention<q_num_heads = 3, kv_num_heads = 3>(x, x, x)", "into 3 heads"),
        ("Attention(#1.0, x, x)", "must have rank 4"),
        ("SoftmaxCrossEntropyLoss(#1.0, #1)", "out of range"),
        ("DFT(x)", "not 1 or 2"),
        ('DequantizePacked<format = "gguf:iq1_s", shape = [256]>(x)', "not supported"),
    ],
)
def test_malformed_nodes_are_refused(tmp_path, body, message):
    assert message in refusal(tmp_path, "float[b, s, 4] x", f"out = {body}", opset=29)
