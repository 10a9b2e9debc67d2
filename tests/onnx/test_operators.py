"""Small graphs with dynamic shapes give the results that ONNX Runtime gives."""

import re

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber, peer_session, run, run_error

GENERATOR = np.random.default_rng(0)


def floats(*shape):
    return GENERATOR.standard_normal(shape).astype("float32")


def integers(values):
    return np.array(values, "int64")


class Graph:
    """A model whose results are the values named out*. `[1, 2]` as an operand is an int64 vector,
    `#3` an int64 scalar and `#0.5` a float scalar."""

    def __init__(self, folder, inputs, body, opset=18):
        constants = {}

        def constant(match):
            vector, scalar = match.groups()
            if scalar is None:
                kind, values = f"int64[{len(vector.split(','))}]", vector
            else:
                kind, values = "float" if "." in scalar else "int64", scalar
            name = f"constant{len(constants)}"
            constants[name] = f"{kind} {name} = {{{values}}}"
            return name

        body = re.sub(r"(?<!= )(?<!\w)\[([-\d, ]+)\]|#([-\d.]+)", constant, body)
        weights = f"<{', '.join(constants.values())}>" if constants else ""
        header = f'<ir_version: 10, opset_import: ["" : {opset}, "ai.onnx.ml" : 4]>'
        model = onnx.parser.parse_model(f"{header} graph ({inputs}) => () {weights} {{ {body} }}")
        for name in dict.fromkeys(re.findall(r"\bout(?!put)\w*", body)):
            model.graph.output.add(name=name)
        self.folder, self.names = folder, [value.name for value in model.graph.input]
        self.model, self.module = folder / "model.onnx", folder / "model.lmb"
        onnx.save(model, self.model)
        limber("compile", self.model, "-o", self.module)

    def freeze(self, **weights):
        """Makes constants of some inputs."""
        model = onnx.load(self.model)
        for name, weight in weights.items():
            del model.graph.input[self.names.index(name)]
            self.names.remove(name)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
        onnx.save(model, self.model)
        limber("compile", self.model, "-o", self.module)

    def run(self, *arguments):
        return run(self.module, dict(zip(self.names, arguments, strict=True)), self.folder)

    def agrees(self, *arguments):
        inputs = dict(zip(self.names, arguments, strict=True))
        expected = peer_session(self.model).run(None, inputs)
        expected = [
            a for value in expected for a in (value if isinstance(value, list) else [value])
        ]
        assert_same(run(self.module, inputs, self.folder), expected)
        assert_same(run(self.model, inputs, self.folder, "--reference"), expected)

    def error(self, *arguments):
        return run_error(self.module, dict(zip(self.names, arguments, strict=True)), self.folder)

    def imported(self):
        return limber("opt", self.model, "--passes", "bind-shapes")


def each(template, names):
    return "\n".join(f"out_{name} = {template.format(name)}" for name in names.split())


def test_unary_functions(tmp_path):
    names = """Identity Neg Abs Sign Reciprocal Floor Ceil Round IsNaN IsInf Sqrt Exp Log Erf Sin
        Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Relu LeakyRelu Elu Selu Gelu
        Sigmoid HardSigmoid HardSwish Softplus Dropout"""
    graph = Graph(tmp_path, "float[n] x", each("{}(x)", names), opset=20)
    graph.agrees(np.linspace(-3, 3, 20, dtype="float32"))


def test_binary_functions(tmp_path):
    names = "Add Sub Mul Div Min Max Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual PRelu"
    body = f"""{each("{}(x, y)", names)}
        out_square = Pow(x, #2)
        out_mod = Mod<fmod = 1>(x, y)
        out_clip = Clip(x, , #0.5)
        out_where = Where(out_Less, x, #0.0)
        out_and = And(out_Less, out_Equal) out_or = Or(out_Less, out_Equal)
        out_xor = Xor(out_Less, out_Equal) out_not = Not(out_Less)"""
    graph = Graph(tmp_path, "float[n, m] x, float[k] y", body)
    graph.agrees(floats(3, 5), floats(5))
    graph.agrees(floats(3, 5), floats(1))


def test_integer_functions(tmp_path):
    body = f"""{each("{}(x, y)", "Div Mod BitwiseAnd BitwiseOr BitwiseXor")}
        out_not = BitwiseNot(x)
        out_bytes = Cast<to = 2>(x)
        shift = CastLike(y, out_bytes) two = CastLike(#2, shift)
        out_shifted = BitShift<direction = "RIGHT">(out_bytes, two)"""
    Graph(tmp_path, "int64[n] x, int64[n] y", body).agrees(
        integers([9, -9, 9]), integers([4, 4, -4])
    )


def test_attributes_of_activations(tmp_path):
    body = """out_gelu = Gelu<approximate = "tanh">(x)
        out_leaky = LeakyRelu<alpha = 0.3>(x)
        out_elu = Elu<alpha = 2.0>(x)
        out_hard = HardSigmoid<alpha = 0.4, beta = 0.1>(x)
        huge = Div(x, #0.0) out_infinite = IsInf<detect_negative = 0>(huge)"""
    Graph(tmp_path, "float[n] x", body, opset=20).agrees(floats(17))


def test_a_slope_may_enlarge_the_data(tmp_path):
    graph = Graph(tmp_path, "float[n] x, float[a, b] slope", "out = PRelu(x, slope)")
    graph.agrees(floats(9), floats(3, 1))
    graph.agrees(-np.abs(floats(1)), floats(2, 4))


def test_top_k_ranks_nan_above_every_number(tmp_path):
    body = """out_high, out_where = TopK(x, [3]) out_low, out_at = TopK<largest = 0>(x, [3])
        out_best = ArgMax(x)"""
    x = np.float32([2, np.inf, np.nan, -1, np.nan, 0])
    high, low = integers([2, 4, 1]), integers([3, 5, 0])
    assert_same(Graph(tmp_path, "float[n] x", body).run(x), [x[high], high, x[low], low, high[:1]])


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_flattens_before_opset_13(tmp_path, opset):
    body = "out_a = Softmax(x) out_b = Softmax<axis = 1>(x) out_c = LogSoftmax<axis = 0>(x)"
    Graph(tmp_path, "float[a, b, c] x", body, opset).agrees(floats(2, 3, 4))


def test_lists_that_were_attributes(tmp_path):
    body = """out_wide = Unsqueeze<axes = [0, 3]>(x)
        out_narrow = Squeeze<axes = [3]>(out_wide)
        out_slice = Slice<starts = [1], ends = [-1], axes = [1]>(x)
        out_left, out_right = Split<axis = 1, split = [1, 3]>(x)
        out_sum = ReduceSum<axes = [0], keepdims = 0>(x)
        out_mean = ReduceMean<axes = [1]>(x)
        out_clip = Clip<min = -0.5>(x)"""
    Graph(tmp_path, "float[n, 4] x", body, opset=9).agrees(floats(3, 4))


def test_reductions(tmp_path):
    names = "Sum Prod Min Max Mean L1 L2 SumSquare LogSum LogSumExp"
    body = f"""{each("Reduce{}<keepdims = 0>(x, [0, -1])", names)}
        out_all = ReduceMax(x)
        out_none = ReduceSum<noop_with_empty_axes = 1>(x)
        whole = Floor(x)
        out_first = ArgMin<axis = 2>(whole)
        out_last = ArgMax<axis = 2, keepdims = 0, select_last_index = 1>(whole)
        out_running = CumSum(x, #1)
        out_rest = CumSum<reverse = 1, exclusive = 1>(x, #-1)"""
    Graph(tmp_path, "float[a, b, c] x", body).agrees(np.abs(floats(2, 3, 7)))


def test_layers(tmp_path):
    body = """out_norm, out_mean, out_spread = LayerNormalization<epsilon = 0.01>(x, v, v)
        out_plane = LayerNormalization<axis = 0>(x, x)
        out_rms = RMSNormalization(x, v)
        out_product = MatMul(x, v)
        out_gram = Gemm<transA = 1, alpha = 0.5, beta = 2.0>(x, x, v)
        out_pairs = Gemm<transB = 1>(x, x)"""
    Graph(tmp_path, "float[n, m] x, float[m] v", body, opset=23).agrees(floats(3, 20), floats(20))


def test_gemm_takes_a_batch_from_opset_29(tmp_path):
    body = "out = Gemm<transA = 1, beta = 0.0>(x, w, bias)"
    graph = Graph(tmp_path, "float[a, k, n] x, float[k, m] w, float[m] bias", body, opset=29)
    inputs = {"x": floats(2, 3, 4), "w": floats(3, 5), "bias": np.full(5, np.nan, "float32")}
    assert_same(run(graph.module, inputs, tmp_path), [inputs["x"].mT @ inputs["w"]])


def test_movement(tmp_path):
    body = """out_transposed = Transpose(x)
        out_flat = Flatten<axis = -1>(x)
        out_tiled = Tile(x, [2, 1, 2])
        out_a, out_b, out_c = Split<axis = 2, num_outputs = 3>(x)
        out_joined = Concat<axis = -1>(out_c, out_a)
        out_backward = Slice(x, [-1], [-9223372036854775808], [2], [-2])
        out_before = Slice(x, [-9], [-9223372036854775808], [2], [-1])
        out_upper = Trilu(x, #1) out_lower = Trilu<upper = 0>(x)
        out_rows = Gather<axis = 1>(x, ids)
        out_points = GatherND(x, ids)
        cube = Unsqueeze(ids, [0]) out_elements = GatherElements<axis = 2>(x, cube)"""
    graph = Graph(tmp_path, "float[a, b, c] x, int64[k, 2] ids", body)
    graph.agrees(floats(2, 3, 5), integers([[1, -3], [-1, 2]]))
    assert "-4" in graph.error(floats(2, 3, 5), integers([[1, -4]]))


def test_constants(tmp_path):
    body = """out_int = Constant<value_int = 3>()
        out_ints = Constant<value_ints = [1, -2]>()
        out_float = Constant<value_float = 0.5>()
        out_floats = Constant<value_floats = [1.5, 2.5]>()
        out_zeros = ConstantOfShape([2, 3])
        out_range = Range(#1.0, #2.0, #0.25)
        out_size = Size(x)"""
    Graph(tmp_path, "float[n, 3] x", body).agrees(floats(2, 3))


def test_shape_arithmetic_is_followed_at_compile_time(tmp_path):
    # What PyTorch writes for view, expand(-1, ...), arange, numel and a scale of 1 / sqrt(size).
    body = """sizes = Shape(x)
        batch = Shape<end = 1>(x)
        length = Gather(sizes, #-2)
        lengths = Unsqueeze(length, [0])
        width = Slice(sizes, [-1], [9223372036854775807])
        half = Div(width, [2])
        heads = Concat<axis = 0>(batch, lengths, [-1], half)
        out_heads = Reshape(x, heads)

        wanted = Concat<axis = 0>(batch, [-1])
        rank = Shape(wanted)
        ones = ConstantOfShape<value = int64[1] {1}>(rank)
        minus_ones = Mul(ones, #-1)
        is_kept = Equal(wanted, minus_ones)
        target = Where(is_kept, ones, wanted)
        positions = Range(#0, length, #1)
        out_positions = Expand(positions, target)

        narrow = Cast<to = 6>(sizes) wide = Cast<to = 7>(narrow)
        count = ReduceProd(wide)
        out_flat = Reshape(x, count)
        real = Cast<to = 1>(length) root = Sqrt(real) out_scaled = Div(x, root)
        out_negative = Sub([1], sizes)"""
    graph = Graph(tmp_path, "float[batch, length, 8] x", body)
    graph.agrees(floats(1, 1, 8))
    graph.agrees(floats(3, 5, 8))
    assert "tensor_to_shape" not in graph.imported()


def test_shapes_known_only_at_run_time(tmp_path):
    graph = Graph(tmp_path, "float[n, m] x, int64[3] target", "y = Reshape(x, target) out = Neg(y)")
    for target in ([5, 2, 3], [0, -1, 5], [-1, 0, 2]):
        graph.agrees(floats(6, 5), integers(target))
    assert "30" in graph.error(floats(6, 5), integers([4, 1, -1]))
    assert "only one size" in graph.error(floats(6, 5), integers([-1, 3, -1]))
    assert "-2" in graph.error(floats(6, 5), integers([-2, -3, 5]))
    assert "no size to copy" in graph.error(floats(6, 5), integers([6, 5, 0]))
    assert "tensor_to_shape" in graph.imported()


def test_bounds_known_only_at_run_time(tmp_path):
    body = """begin, end, step = Split<num_outputs = 3>(bounds)
        out_slice = Slice(x, begin, end, [0], step)
        first = Gather(bounds, #0) stride = Gather(bounds, #2)
        out_range = Range(first, #4, stride)
        real = Cast<to = 1>(first) out_reals = Range(real, #4.0, #1.5)"""
    graph = Graph(tmp_path, "float[n] x, int64[3] bounds", body)
    for bounds in ([1, 2**63 - 1, 2], [7, -(2**63), -2], [-3, 2, 1], [-20, 5, 3], [-20, -30, -1]):
        graph.agrees(floats(8), integers(bounds))
    assert "step" in graph.error(floats(8), integers([0, 3, 0]))


def test_ranges_reach_the_ends_of_int64(tmp_path):
    body = f"out = Range(start, limit, step) out_fixed = Range(#{-(2**63)}, #{2**63 - 1}, #{2**62})"
    graph = Graph(tmp_path, "int64 start, int64 limit, int64 step", body)
    fixed = integers(range(-(2**63), 2**63, 2**62))
    for bounds in [
        (2**62 + 1, 2**62 + 8, 3),
        (2**63 - 1, -(2**63), -(2**63)),
        (-(2**63), 2**63 - 1, 2**63 - 1),
        (2**63 - 1, -(2**63), 1),
        (5, 5, -1),
    ]:
        assert_same(graph.run(*map(integers, bounds)), [integers(range(*bounds)), fixed])
    assert "step" in graph.error(*map(integers, (0, 3, 0)))


def test_a_label_may_be_any_text(tmp_path):
    graph = Graph(tmp_path, 'float["past + new"] a, float["past + new"] b', "out = Add(a, b)")
    graph.agrees(floats(3), floats(3))
    graph.agrees(floats(3), floats(1))
    assert "past + new" in graph.error(floats(3), floats(2))


def test_squeeze_without_axes_finds_the_rank_at_run_time(tmp_path):
    graph = Graph(tmp_path, "float[1, n] x", "out = Squeeze(x)")
    graph.agrees(floats(1, 4))
    graph.agrees(floats(1, 1))
