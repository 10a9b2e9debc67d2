"""ONNX Runtime's own operators give the results that it gives, over dynamic shapes."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber, peer_session, run
from test_operators import GENERATOR, floats


def int32(values):
    return np.array(values, "int32")


def agrees(folder, inputs, outputs, body, cases, **weights):
    """`inputs` is a signature, and `ms.` in `body` stands for the domain."""
    header = '<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>'
    body = body.replace("ms.", "com.microsoft.")
    model = onnx.parser.parse_model(f"{header} graph ({inputs}) => () {{ {body} }}")
    for name in outputs.split():
        model.graph.output.add(name=name)
    for name, weight in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, folder / "model.onnx")
    limber("compile", folder / "model.onnx", "-o", folder / "model.lmb")
    peer = peer_session(folder / "model.onnx")
    for case in cases:
        named = {value.name: array for value, array in zip(model.graph.input, case, strict=True)}
        assert_same(run(folder / "model.lmb", named, folder), peer.run(None, named), 1e-4)


def test_norms_and_activations(tmp_path):
    body = """a, "", "", sum = ms.SkipLayerNormalization(x, skip, scale, shift, bias)
        b = ms.SkipSimplifiedLayerNormalization<epsilon = 0.1>(x, skip, scale, bias)
        c = SimplifiedLayerNormalization<axis = -1, epsilon = 0.01>(x, scale)
        d = ms.Gelu(x) e = ms.BiasGelu(x, bias) f = ms.FastGelu(x, bias) g = ms.QuickGelu(x)
        h = ms.FusedMatMul<alpha = 0.5, transB = 1>(x, skip)
        i = ms.FusedMatMul<transA = 1, transBatchA = 1, transBatchB = 1>(x, skip)"""
    cases = [(floats(*shape), floats(*shape)) for shape in [(1, 1, 8), (2, 5, 8)]]
    weights = {name: floats(8) for name in ("scale", "shift", "bias")}
    inputs = "float[n, s, 8] x, float[n, s, 8] skip"
    agrees(tmp_path, inputs, "a sum b c d e f g h i", body, cases, **weights)


def test_embedding(tmp_path):
    body = """y, lengths, sum = ms.EmbedLayerNormalization(
        ids, mask, words, positions, segments, scale, shift, mask)"""
    cases = [(int32([[3]]), int32([[1]])), (int32([[1, 4, 2]] * 2), int32([[1, 1, 0], [1, 0, 0]]))]
    weights = {name: floats(5, 8) for name in ("words", "positions", "segments")}
    weights |= {"scale": floats(8), "shift": floats(8)}
    inputs = "int32[b, s] ids, int32[b, s] mask"
    agrees(tmp_path, inputs, "y lengths sum", body, cases, **weights)


def test_attention(tmp_path):
    inputs = """float[b, s, 8] x, int32[b] ends, int32[b, t] mask, float[2, b, 2, p, 4] past,
        float[b, 2, p, 4] keys, float[1, 2, s, t] extra"""
    body = """plain = ms.Attention<num_heads = 2, qkv_hidden_sizes = [6, 6, 12]>(x, w, bias, ends)
        causal, present = ms.Attention<num_heads = 2, unidirectional = 1>(x, w, bias, mask, past)
        multi, all_keys, all_values = ms.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
            x, x, x, bias, mask, extra, keys, keys)
        cross = ms.MultiHeadAttention<num_heads = 2, scale = 0.3>(x, all_keys, all_values)"""
    cases = [
        (
            floats(b, s, 8),
            int32([s, 1][:b]),
            int32([np.arange(s + p) != 1] * b),
            floats(2, b, 2, p, 4),
            floats(b, 2, p, 4),
            floats(1, 2, s, s + p),
        )
        for b, s, p in [(1, 1, 3), (2, 4, 2)]
    ]
    outputs = "plain causal present multi all_keys all_values cross"
    agrees(tmp_path, inputs, outputs, body, cases, w=floats(8, 24), bias=floats(24))


def test_masks_that_are_vectors(tmp_path):
    body = "y = ms.Attention<num_heads = 2>(x, w, bias, mask)"
    masks = [[3, 2], [4, 3, 1, 2], [3, 2, 0, 4, 8, 0, 4, 8]]
    cases = [(floats(2, 4, 8), int32(mask)) for mask in masks]
    inputs = "float[b, s, 8] x, int32[m] mask"
    agrees(tmp_path, inputs, "y", body, cases, w=floats(8, 24), bias=floats(24))


@pytest.mark.parametrize(
    ("attributes", "operands", "rest"),
    [
        ("scale = 0.2", "q, k, v", ""),
        ("do_rotary = 1, local_window_size = 2, softcap = 3.0", 'all, "", ""', ", cos, sin"),
        ("do_rotary = 1, rotary_interleaved = 1", "q, k, v", ', cos, sin, at, "", sinks'),
    ],
)
def test_grouped_query_attention(tmp_path, attributes, operands, rest):
    inputs = """float[b, s, 128] all, float[b, 2, p, 16] past, int32[b] last, int32 total,
        int64[b, s] at"""
    body = f"""q, k, v = Split<axis = 2>(all, widths)
        y, keys, values = ms.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, {attributes}>(
            {operands}, past, past, last, total{rest})"""
    cases = [
        (
            floats(len(last), s, 128),
            floats(len(last), 2, p, 16),
            int32(last),
            int32(max(last) + 1),
            np.arange(s) + np.full((len(last), 1), 2),
        )
        for s, p, last in [(4, 0, [3, 3]), (1, 5, [5, 2]), (3, 2, [4]), (1, 8, [3])]
    ]
    weights = {"cos": floats(9, 8), "sin": floats(9, 8), "sinks": floats(4)}
    agrees(tmp_path, inputs, "y keys values", body, cases, widths=np.array([64, 32, 32]), **weights)


def test_rotary_embedding(tmp_path):
    body = """y = ms.RotaryEmbedding(x, at, cos, sin)
        z = ms.RotaryEmbedding<num_heads = 1, rotary_embedding_dim = 4, interleaved = 1>(
            x, start, cos, sin)"""
    cases = [(floats(b, s, 8), GENERATOR.integers(0, 9, (b, s))) for b, s in [(1, 1), (2, 5)]]
    weights = {"cos": floats(9, 2), "sin": floats(9, 2), "start": np.array([3])}
    agrees(tmp_path, "float[b, s, 8] x, int64[b, s] at", "y z", body, cases, **weights)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_product_with_packed_weights(tmp_path, bits):
    product = f"ms.MatMulNBits<K = 40, N = 5, bits = {bits}, block_size = 16>"
    body = f'y = {product}(x, codes, scales) z = {product}(x, codes, scales, zeros, "", bias)'
    weights = {
        "codes": GENERATOR.integers(0, 256, (5, 3, 2 * bits), "uint8"),
        "zeros": GENERATOR.integers(0, 256, (5, -(-3 * bits // 8)), "uint8"),
        "scales": floats(5, 3) / 2**bits,
        "bias": floats(5),
    }
    cases = [(floats(1, 1, 40),), (floats(2, 3, 40),)]
    agrees(tmp_path, "float[b, s, 40] x", "y z", body, cases, **weights)
