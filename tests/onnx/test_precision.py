"""A node is computed wide and rounded once, so its steps spoil no answer that fits its dtype."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber
from test_operators import Graph, each, floats, integers

FLOAT16, BFLOAT16 = onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16
ACTIVATIONS = "Elu Selu Celu HardSigmoid HardSwish Swish Softsign Mish"
NODES = [
    *(f"{name}(x)" for name in ACTIVATIONS.split()),
    "Shrink<bias = 0.3, lambd = 0.1>(x)",
    "Sum(x, v, x, v)",
    "Mean(x, v, x)",
    "Pow(x, #3.0)",
    "Pow(x, #4.0)",
    "Gemm<alpha = 0.3, beta = 0.7>(x, m, v)",
    "LayerNormalization(x, v, v)",
    "RMSNormalization(x, v)",
    "Conv(image, k, v)",
    "Conv<group = 8>(image, depthwise, v)",
    "ConvTranspose<strides = [2]>(image, k, v)",
    'ScatterElements<reduction = "add">(x, places, x)',
]
SHAPES = {"x": (9, 8), "v": (8,), "m": (8, 8), "image": (2, 8, 9), "k": (8, 8, 3)}
SHAPES["depthwise"] = (8, 1, 3)


@pytest.mark.parametrize("narrow", [FLOAT16, BFLOAT16])
def test_narrow_floats_give_the_float32_result_rounded(tmp_path, narrow):
    inputs = ", ".join(f"float{list(shape)} given_{name}" for name, shape in SHAPES.items())
    lines = ["places = Expand([0], [9, 8])"]
    for name in SHAPES:
        lines.append(f"{name} = Cast<to = {narrow}>(given_{name})")
        lines.append(f"wide_{name} = Cast<to = 1>({name})")
    for i, call in enumerate(NODES):
        head, operands = call.split("(")
        widened = ["wide_" * (name in SHAPES) + name for name in operands[:-1].split(", ")]
        lines.append(f"y{i} = {call} out_{i} = Cast<to = 1>(y{i})")
        lines.append(f"z{i} = {head}({', '.join(widened)}) r{i} = Cast<to = {narrow}>(z{i})")
        lines.append(f"out_rounded_{i} = Cast<to = 1>(r{i})")
    graph = Graph(tmp_path, inputs, "\n".join(lines), opset=24)
    results = graph.run(*(floats(*shape) for shape in SHAPES.values()))
    for call, actual, expected in zip(NODES, results[::2], results[1::2], strict=True):
        # A float32 sum in another order may, rarely, round to the other side.
        assert np.mean(actual != expected) < 0.02, call


def test_float16_steps_do_not_overflow(tmp_path):
    body = """rows = Reshape(x, [1, -1]) image = Reshape(x, [1, -1, 1]) first = Slice(x, [0], [1])
        large = Mul(first, first) low = Neg(large)
        out_gemm = Gemm<transB = 1>(rows, rows, low)
        out_conv = Conv(image, image, low)
        out_sum = Sum(large, large, low)
        out_mean = Mean(large, large)"""
    results = Graph(tmp_path, "float16[2] x", body).run(np.float16([200, 200]))
    assert [result.item() for result in results] == [40000] * 4


def test_exponential_units_keep_the_smallest_inputs(tmp_path):
    x = np.float32([-1e-10, -1e-4, -0.49, -0.51, -30])
    elu, selu = Graph(tmp_path, "float[n] x", each("{}(x)", "Elu Selu")).run(x)
    np.testing.assert_allclose(elu, np.expm1(x), rtol=2e-6)
    np.testing.assert_allclose(selu, 1.7580993 * np.expm1(x), rtol=2e-6)


def test_float16_weights_of_a_product_stay_narrow(tmp_path):
    inputs = "float16[n, 512] x, float16[512, 512] w, float16[512] b"
    graph = Graph(tmp_path, inputs, "out = Gemm<transB = 1, alpha = 0.5>(x, w, b)")
    graph.freeze(w=floats(512, 512).astype("float16"))
    assert graph.module.stat().st_size < 512 * 512 * 3


def test_float16_convolutions_run_as_products(tmp_path):
    graph = Graph(tmp_path, "float16[n, 8, w] x, float16[8, 8, 3] k", "out = Conv(x, k)")
    assert "convolve" in limber("inspect", graph.module, "--bytecode")


def test_integer_reductions(tmp_path):
    body = each("Reduce{}<keepdims = 0>(x, [1])", "L2 LogSum LogSumExp Mean")
    graph = Graph(tmp_path, "int32[n, m] x", body)
    graph.agrees(np.int32([[90_000, 120_000], [1_500_000_000, 1_400_000_000]]))


def test_mean_of_int64(tmp_path):
    graph = Graph(tmp_path, "int64[n, m] x", "out = ReduceMean<keepdims = 0>(x, [1])")
    x = integers([[2**63 - 1] * 3, [-(2**63)] * 3, [2**62, 2**62, 3], [-4, 0, 0], [-1, 5, 0]])
    assert_same(graph.run(x), [integers([2**63 - 1, -(2**63), (2**63 + 3) // 3, -1, 1])])
    graph.agrees(x[:, :0])


def test_interpolation_keeps_every_digit_of_int32(tmp_path):
    graph = Graph(tmp_path, "int32[n] x", 'out = Resize<mode = "linear">(x, , , [4])')
    assert_same(graph.run(np.int32([0, 4]) + 2**30), [np.int32([0, 1, 3, 4]) + 2**30])


def test_integer_gemm_scales_before_it_narrows(tmp_path):
    graph = Graph(tmp_path, "int32[1, 1] x", "out = Gemm<alpha = 0.25, beta = 0.5>(x, x, x)")
    assert graph.run(np.int32([[50_001]]))[0].item() == int(50_001**2 / 4 + 50_001 / 2)


@pytest.mark.parametrize(
    ("types", "base", "exponent", "power"),
    [
        ("float16 float", np.float16(-1), np.float32(4097), -1),
        ("float double", np.float32(-1), np.float64(2**25 + 1), -1),
        ("int32 int64", np.int32(0), np.int64(2**32), 0),
        ("int32 uint32", np.int32(0), np.uint32(2**31), 0),
    ],
)
def test_a_power_keeps_its_exponent(tmp_path, types, base, exponent, power):
    graph = Graph(tmp_path, "{} x, {} e".format(*types.split()), "out = Pow(x, e)")
    assert_same(graph.run(base, exponent), [np.array(power, base.dtype)])
