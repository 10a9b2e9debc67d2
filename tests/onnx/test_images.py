"""Operators on images, boxes and quantised tensors agree with ONNX Runtime over dynamic shapes."""

import math
from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber, peer_session, run
from test_operators import GENERATOR, Graph, each, floats, integers

IMAGE = "float[n, 4, h, w] x"


def reals(values):
    return np.array(values, "float32")


def small(dtype, *shape):
    """Small enough that ONNX Runtime's pairs of 8-bit products cannot saturate."""
    return GENERATOR.integers(0 if dtype == "uint8" else -60, 60, shape).astype(dtype)


def constant(name, *values):
    return f"{name} = Constant<value = float[{len(values)}] {{{', '.join(map(str, values))}}}>()"


def test_convolutions(tmp_path):
    body = """out_plain = Conv<group = 2, pads = [1, 0, 2, 1], dilations = [1, 2]>(x, k, b)
        out_upper = Conv<group = 2, auto_pad = "SAME_UPPER", strides = [2, 3]>(x, k)
        out_lower = Conv<group = 2, auto_pad = "SAME_LOWER", strides = [2, 1]>(out_upper, k)"""
    graph = Graph(tmp_path, f"{IMAGE}, float[4, 2, 3, 2] k, float[4] b", body)
    for shape in (2, 4, 7, 9), (1, 4, 4, 5):
        graph.agrees(floats(*shape), floats(4, 2, 3, 2), floats(4))


def test_transposed_convolutions(tmp_path):
    body = """out_plain = ConvTranspose<strides = [2], pads = [1, 2], output_padding = [1]>(x, k, b)
        out_groups = ConvTranspose<group = 2, dilations = [2]>(x, k)
        out_same = ConvTranspose<auto_pad = "SAME_LOWER", strides = [3]>(x, k)
        out_shape = ConvTranspose<output_shape = [9], strides = [2]>(x, k, b)"""
    graph = Graph(tmp_path, "float[n, 2, w] x, float[2, 3, 4] k, float[3] b", body)
    for shape in (2, 2, 4), (1, 2, 7):
        graph.agrees(floats(*shape), floats(2, 3, 4), floats(3))


def test_padding_with_a_constant_needs_no_mask(tmp_path):
    graph = Graph(tmp_path, IMAGE, "out = Pad(x, [0, 0, 1, 1, 0, 0, 2, 0], #0.5)")
    graph.agrees(floats(2, 4, 3, 5))
    assert "R.where" not in graph.imported()


def test_deformable_convolution(tmp_path):
    inputs = f"{IMAGE}, float[6, 2, 2, 2] k, float[n, 16, p, q] shifts, float[n, 8, p, q] mask"
    body = """out = DeformConv<group = 2, offset_group = 2, strides = [2, 1], pads = [1, 0, 0, 1]>(
        x, k, shifts, , mask)"""
    graph = Graph(tmp_path, inputs, body, opset=19)
    for n, h, w in (2, 5, 4), (1, 3, 6):
        places = (h + 1) // 2, w
        shifts, mask = floats(n, 16, *places), floats(n, 8, *places)
        graph.agrees(floats(n, 4, h, w), floats(6, 2, 2, 2), shifts, mask)


def test_pools(tmp_path):
    window = "kernel_shape = [3, 2], strides = [2, 2]"
    same = f'{window}, auto_pad = "SAME_LOWER"'
    rounded = f"{window}, pads = [1, 0, 1, 1], ceil_mode = 1"
    body = f"""whole = Round(x)
        out_max, out_rows = MaxPool<{rounded}, dilations = [1, 2]>(whole)
        out_same, out_columns = MaxPool<{same}, storage_order = 1>(whole)
        out_mean = AveragePool<{same}>(x)
        out_padded = AveragePool<{rounded}, count_include_pad = 1>(x)
        out_norm = LpPool<{rounded}, p = 3>(x)
        out_a = GlobalMaxPool(x) out_b = GlobalAveragePool(x) out_c = GlobalLpPool(x)"""
    graph = Graph(tmp_path, IMAGE, body, opset=19)
    graph.agrees(floats(2, 4, 7, 8))
    graph.agrees(floats(1, 4, 4, 5))


def test_a_window_may_be_longer_than_the_image(tmp_path):
    window = "kernel_shape = [5, 2], strides = [3, 2]"
    body = f"""out_max, out_at = MaxPool<{window}>(x)
        out_mean = AveragePool<{window}, pads = [1, 0, 0, 0], count_include_pad = 1>(x)
        out_norm = LpPool<{window}, auto_pad = "VALID">(x)"""
    graph = Graph(tmp_path, IMAGE, body, opset=19)
    for sizes in (3, 1), (4, 5), (9, 4), (2, 4):
        graph.agrees(floats(2, 4, *sizes))
    fixed = Graph(tmp_path, "float[n, 4, 3, 1] x", body, opset=19)
    fixed.agrees(floats(2, 4, 3, 1))
    short = Graph(tmp_path, IMAGE, "out = MaxPool<kernel_shape = [1, 4]>(x)")
    assert "too long for an image of size 2" in short.error(floats(1, 4, 1, 2))


def test_a_dilated_mean_counts_the_taps_that_hang_over(tmp_path):
    body = """out = AveragePool<kernel_shape = [2], dilations = [2], strides = [2], ceil_mode = 1,
        count_include_pad = 1>(x)"""
    graph = Graph(tmp_path, "float[1, 1, n] x", body, opset=19)
    graph.agrees(floats(1, 1, 7))
    assert graph.run(np.ones((1, 1, 8), "float32"))[0].tolist() == [[[1, 1, 1, 0.5]]]


def test_an_empty_auto_pad_is_the_default(tmp_path):
    body = """out_conv = Conv<auto_pad = "", pads = [1, 0, 0, 1]>(x, x)
        out_pool = AveragePool<auto_pad = "", kernel_shape = [2, 2]>(x)"""
    Graph(tmp_path, IMAGE, body).agrees(floats(2, 4, 3, 3))


def test_unpooling(tmp_path):
    body = """pooled, indices = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        out = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(pooled, indices)"""
    graph = Graph(tmp_path, IMAGE, body)
    graph.agrees(floats(2, 4, 6, 4))
    graph.agrees(floats(1, 4, 2, 8))


def test_normalizations(tmp_path):
    body = """positive = Abs(b)
        out_batch = BatchNormalization<epsilon = 0.1>(x, a, b, a, positive)
        out_instance = InstanceNormalization(x, a, b)
        out_group = GroupNormalization<num_groups = 2>(x, a, b)
        out_local = LRN<size = 3, alpha = 0.5>(x)
        out_unit = LpNormalization<axis = 1>(x)
        out_standard = MeanVarianceNormalization(x)"""
    graph = Graph(tmp_path, f"{IMAGE}, float[4] a, float[4] b", body, opset=21)
    for shape in (2, 4, 3, 5), (1, 4, 6, 2):
        graph.agrees(floats(*shape), floats(4), floats(4))


def test_operators_of_opset_7(tmp_path):
    body = """positive = Abs(a)
        out_batch = BatchNormalization<spatial = 0>(x, a, a, a, positive)
        out_nearest = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)
        out_linear = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 3.0]>(x)"""
    graph = Graph(tmp_path, "float[n, 2, 3, 5] x, float[2, 3, 5] a", body, opset=7)
    for batch in 1, 3:
        graph.agrees(floats(batch, 2, 3, 5), floats(2, 3, 5))


def test_resize_by_constant_scales_keeps_sizes_symbolic(tmp_path):
    body = f"""{constant("ones", 1, 1)} {constant("rest", 2, 0.5)}
        scales = Concat<axis = 0>(ones, rest)
        out_nearest = Resize(x, , scales)
        out_linear = Resize<mode = "linear">(x, , scales)"""
    graph = Graph(tmp_path, IMAGE, body)
    graph.agrees(floats(2, 4, 3, 7))
    graph.agrees(floats(1, 4, 5, 4))
    assert "tensor_to_shape" not in graph.imported()


def test_resize_by_run_time_scales(tmp_path):
    mode = "coordinate_transformation_mode"
    body = f"""out_a = Resize<{mode} = "asymmetric", nearest_mode = "floor">(x, , scales)
        out_b = Resize<mode = "linear", {mode} = "half_pixel_symmetric">(x, , scales)"""
    graph = Graph(tmp_path, f"{IMAGE}, float[4] scales", body, opset=19)
    graph.agrees(floats(2, 4, 10, 7), reals([1, 1, 0.7, 1.3]))
    graph.agrees(floats(1, 4, 3, 5), reals([1, 1, 3, 0.6]))
    assert "negative" in graph.error(floats(1, 4, 3, 5), reals([1, 1, -1, 1]))


def test_resize_to_run_time_sizes(tmp_path):
    mode = "axes = [2, 3], coordinate_transformation_mode"
    body = f"""{constant("roi", 0.1, -0.2, 0.9, 0.7)}
        out_a = Resize<mode = "cubic", exclude_outside = 1, {mode} = "align_corners">(x, , , sizes)
        out_b = Resize<mode = "linear", antialias = 1, {mode} = "half_pixel">(x, , , sizes)
        out_c = Resize<mode = "linear", {mode} = "tf_crop_and_resize">(x, roi, , sizes)
        out_d = Resize<axes = [2, 3], keep_aspect_ratio_policy = "not_larger">(x, , , sizes)"""
    graph = Graph(tmp_path, f"{IMAGE}, int64[2] sizes", body)
    graph.agrees(floats(2, 4, 11, 7), integers([3, 9]))
    graph.agrees(floats(1, 4, 4, 5), integers([7, 2]))


HALF = Fraction(1, 2)
POINTS = {
    "half_pixel": lambda i, n, m: (i + HALF) * n / m - HALF,
    "half_pixel_symmetric": lambda i, n, m: (i + HALF) * n / m - HALF,
    "pytorch_half_pixel": lambda i, n, m: (i + HALF) * n / m - HALF if m > 1 else 0,
    "asymmetric": lambda i, n, m: Fraction(i * n, m),
    "align_corners": lambda i, n, m: Fraction(i * (n - 1), max(m - 1, 1)),
}
ROUNDINGS = {
    "round_prefer_floor": lambda point: math.ceil(point - HALF),
    "round_prefer_ceil": lambda point: math.floor(point + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


@pytest.mark.parametrize("coordinates", POINTS)
def test_the_nearest_pixel_is_exact(tmp_path, coordinates):
    mode = f'coordinate_transformation_mode = "{coordinates}"'
    body = each(f'Resize<{mode}, nearest_mode = "{{}}">(x, , , size)', " ".join(ROUNDINGS))
    graph = Graph(tmp_path, "int32[n] x, int64[1] size", body, opset=19)
    for n, m in (14, 19), (2, 41), (26, 11), (21, 18), (7, 1), (62, 59), (4099, 8190):
        points = [POINTS[coordinates](i, n, m) for i in range(m)]
        expected = [np.int32([*map(rule, points)]).clip(0, n - 1) for rule in ROUNDINGS.values()]
        assert_same(graph.run(np.arange(n, dtype="int32"), integers([m])), expected)


def test_the_nearest_pixel_is_exact_when_the_aspect_ratio_is_kept(tmp_path):
    body = 'out = Resize<keep_aspect_ratio_policy = "not_larger">(x, , , [99, 19])'
    x = np.arange(14 * 14, dtype="int32").reshape(14, 14)
    picks = ((2 * np.arange(19) + 1) * 14 - 1) // 38
    assert_same(Graph(tmp_path, "int32[h, w] x", body).run(x), [x[picks][:, picks]])


def test_grids(tmp_path):
    body = """grid = AffineGrid(theta, size)
        out_corners = AffineGrid<align_corners = 1>(theta, size)
        out_linear = GridSample(x, grid)
        out_nearest = GridSample<mode = "nearest", padding_mode = "reflection">(x, grid)
        out_border = GridSample<padding_mode = "border", align_corners = 1>(x, grid)
        out_cubic = GridSample<mode = "cubic", padding_mode = "reflection">(x, grid)"""
    graph = Graph(tmp_path, f"{IMAGE}, float[n, 2, 3] theta, int64[4] size", body, opset=20)
    graph.agrees(floats(2, 4, 3, 4), floats(2, 2, 3) / 2, integers([2, 4, 3, 6]))
    graph.agrees(floats(1, 4, 4, 2), floats(1, 2, 3) / 2, integers([1, 4, 5, 2]))


def test_moving_blocks(tmp_path):
    body = """out_deep = SpaceToDepth<blocksize = 2>(x)
        out_wide = DepthToSpace<blocksize = 2, mode = "CRD">(out_deep)
        out_centre = CenterCropPad<axes = [2, -1]>(x, [5, 5])
        sizes = Shape<start = 2>(x) columns = Reshape(out_deep, [0, 16, -1])
        out_image = Col2Im<strides = [2, 2]>(columns, sizes, [2, 2])"""
    graph = Graph(tmp_path, IMAGE, body)
    graph.agrees(floats(2, 4, 2, 8))
    graph.agrees(floats(1, 4, 6, 4))
    assert "2 does not divide" in graph.error(floats(1, 4, 3, 4))


def test_regions(tmp_path):
    body = """out_mean = RoiAlign<output_height = 2, output_width = 3>(x, rois, images)
        out_max = RoiAlign<mode = "max", spatial_scale = 0.5, output_width = 2,
            coordinate_transformation_mode = "output_half_pixel">(x, rois, images)"""
    graph = Graph(tmp_path, f"{IMAGE}, float[r, 4] rois, int64[r] images", body)
    rois = reals([[0, 0, 7, 5], [1.5, 2, 3, 2.5], [-4, 3, 12, 9]])
    graph.agrees(floats(2, 4, 6, 8), rois, integers([1, 0, 1]))
    graph.agrees(floats(1, 4, 9, 3), rois[1:], integers([0, 0]))
    assert "index" in graph.error(floats(1, 4, 9, 3), rois[1:], integers([0, 1]))


def test_suppression(tmp_path):
    body = """out_few = NonMaxSuppression(boxes, scores, [3], #0.1)
        out_good = NonMaxSuppression(boxes, scores, [100], #0.2, #0.5)"""
    graph = Graph(tmp_path, "float[n, k, 4] boxes, float[n, c, k] scores", body)
    graph.agrees(floats(2, 40, 4), floats(2, 3, 40))
    graph.agrees(floats(1, 5, 4), floats(1, 1, 5) - 10)


def test_quantization(tmp_path):
    body = """out_axis = QuantizeLinear(x, scales, zeros)
        out_back = DequantizeLinear(out_axis, scales, zeros)
        out_bytes, out_scale, out_zero = DynamicQuantizeLinear(x)
        corner = Slice(x, [0], [2], [1]) steps = Abs(corner)
        out_blocks = DequantizeLinear<block_size = 2>(out_axis, steps)"""
    graph = Graph(tmp_path, "float[n, 3] x, float[3] scales, int8[3] zeros", body, opset=21)
    for rows in 2, 9:
        graph.agrees(floats(rows, 3), reals([0.001, 0.02, 0.5]), small("int8", 3))


def test_a_scale_of_dynamic_length_may_be_one_value(tmp_path):
    body = """out_bytes = QuantizeLinear(x, scales, zeros)
        out_back = DequantizeLinear(out_bytes, scales, zeros)"""
    graph = Graph(tmp_path, "float[n, m] x, float[k] scales, int8[k] zeros", body)
    graph.agrees(floats(2, 3), reals([0.02]), small("int8", 1))
    graph.agrees(floats(2, 3), reals([0.02, 0.1, 0.3]), small("int8", 3))
    assert "2 and 3" in graph.error(floats(2, 3), reals([0.02, 0.1]), small("int8", 2))
    vector = Graph(tmp_path, "float[n] x, float[k] scales, int8[k] zeros", body)
    vector.agrees(floats(3), reals([0.02]), small("int8", 1))
    assert "must be one" in vector.error(floats(3), reals([0.02] * 3), small("int8", 3))


def test_quantized_products(tmp_path):
    inputs = "uint8[n, 2, h, 4] x, uint8 z, int8[4, 3] m, int8[3] mz, uint8[3, 2, 2, 2] k"
    body = f"""{constant("scales", 0.01, 0.02, 0.03)} bias = Cast<to = 6>(mz)
        out_matmul = MatMulInteger(x, m, z, mz)
        out_conv = ConvInteger<pads = [1, 1, 0, 0]>(x, k, z, z)
        out_scaled = QLinearMatMul(x, #0.37, z, m, scales, mz, #0.71, z)
        out_filtered = QLinearConv<auto_pad = "SAME_UPPER", strides = [2, 2]>(
            x, #0.37, z, k, scales, z, #0.71, z, bias)"""
    graph = Graph(tmp_path, inputs, body)
    for shape in (2, 2, 3, 4), (1, 2, 6, 4):
        weights = small("int8", 4, 3), small("int8", 3), small("uint8", 3, 2, 2, 2)
        graph.agrees(small("uint8", *shape), np.array(30, "uint8"), *weights)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Conv(x, v)", "the weight has rank 1"),
        ("Conv<strides = [0, 1]>(x, x)", "strides has the value 0"),
        ("Conv<kernel_shape = [2, 2]>(x, x)", "must match the weight"),
        ('Conv<auto_pad = "VALID", pads = [1, 1, 1, 1]>(x, x)', "cannot both be given"),
        ("ConvTranspose<group = 0>(x, x)", "group is 0"),
        ("MaxPool(x)", "kernel_shape is missing"),
        ("AveragePool<kernel_shape = [2]>(x)", "has 1 values, but needs 2"),
        ("GlobalMaxPool(v)", "the rank is 1"),
        ("LRN<size = -1>(x)", "size is -1"),
        ("Resize(x)", "exactly one of scales and sizes"),
        ("Resize(x, , v)", "scales has the wrong length"),
        ('Resize<mode = "area">(x, , v)', "must be one of nearest, linear, cubic"),
        ("DepthToSpace<blocksize = 3>(x)", "9 does not divide"),
        ("GridSample(x, v)", "must have rank 4"),
        ("QuantizeLinear<block_size = 2>(x, v)", "cannot have the shape"),
    ],
)
def test_malformed_nodes(tmp_path, call, message):
    text = f"""<ir_version: 10, opset_import: ["" : 21]>
        graph (float[4, 4, 3, 3] x, float[3] v) => (float y) {{ y = {call} }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    assert message in limber("compile", tmp_path / "model.onnx", "-o", tmp_path / "out", status=1)


def test_winograd_tiles_that_hang_over_the_image(tmp_path):
    graph = Graph(
        tmp_path,
        "float[n, 64, h, v] x, float[80, 64, 3, 3] w",
        "out = Conv<pads = [1, 0, 2, 1]>(x, w)",
    )
    model = onnx.load(graph.model)
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(80, 64, 3, 3) / 24, "w"))
    onnx.save(model, graph.model)
    limber("compile", graph.model, "-o", graph.module)
    assert "transform" in limber("inspect", graph.module, "--bytecode")
    for shape in [(1, 1, 2), (2, 7, 9), (1, 40, 61)]:
        inputs = {"x": floats(shape[0], 64, *shape[1:])}
        results = run(graph.module, inputs, tmp_path, "--threads=1")
        assert_same(results, peer_session(graph.model).run(None, inputs), 1e-4)
        assert_same(run(graph.module, inputs, tmp_path, "--threads=5"), results, 0)
