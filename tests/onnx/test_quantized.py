"""Each quantised form gives ONNX Runtime's result, and keeps its weights small."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, limber, peer_session, run
from test_operators import GENERATOR, floats

SMALL_FLOATS = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
]
NARROW_TYPES = ["int4", "uint4", "int2", "uint2", *SMALL_FLOATS]


def codes(*shape, dtype="uint8"):
    """Signed ones have 7 bits, since ONNX Runtime's sums saturate on some processors."""
    return GENERATOR.integers(*((0, 256) if dtype == "uint8" else (-64, 64)), shape).astype(dtype)


def scales(*shape, size=0.01):
    return np.asarray(GENERATOR.uniform(size, 2 * size, shape), "float32")


def narrow_codes(name, *shape):
    dtype = getattr(ml_dtypes, name)
    limits = ml_dtypes.iinfo(dtype) if "int" in name else ml_dtypes.finfo(dtype)
    return GENERATOR.uniform(float(limits.min), float(limits.max), shape).astype(dtype)


def type_code(name):
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(getattr(ml_dtypes, name)))


class Model:
    """`ms.` in `body` stands for ONNX Runtime's domain. The inputs' first axes are dynamic."""

    def __init__(self, folder, inputs, outputs, body, opset=21, **weights):
        header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
        body = body.replace("ms.", "com.microsoft.")
        self.proto = onnx.parser.parse_model(f"{header} graph () => () {{ {body} }}")
        for name, array in inputs.items():
            kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            shape = [f"{name}_count", *array.shape[1:]]
            self.proto.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, shape))
        for name in outputs.split():
            self.proto.graph.output.add(name=name)
        for name, weight in weights.items():
            self.proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
        self.folder, self.inputs, self.path = folder, inputs, folder / "model.onnx"
        self.module = folder / "model.lmb"
        onnx.save(self.proto, self.path)

    def results(self):
        limber("compile", self.path, "-o", self.module)
        return run(self.module, self.inputs, self.folder)

    def agrees(self, tolerance=1e-4):
        """A code may be one step away, where its real value is nearly a tie."""
        expected = peer_session(self.path).run(None, self.inputs)
        for ours, theirs in zip(self.results(), expected, strict=True):
            if theirs.dtype.itemsize == 1:
                assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
                assert np.abs(ours.astype(int) - theirs).max() <= 1
                assert np.mean(ours != theirs) < 0.05 and len(np.unique(ours)) > 3
            else:
                assert_same([ours], [theirs], tolerance)
        return self

    def follows_the_standard(self, tolerance=0):
        assert_same(
            self.results(), ReferenceEvaluator(self.proto).run(None, self.inputs), tolerance
        )
        return self

    def stays_small(self):
        words = limber("inspect", self.module).partition("constants")[2].split()
        assert int(words[2]) < 1.2 * self.path.stat().st_size
        return self

    def refusal(self):
        return limber("compile", self.path, "-o", self.module, status=1)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_network_of_quantise_and_dequantise_pairs(dtype, tmp_path):
    def rounded(name):
        return f"{name}1 = QuantizeLinear({name}, s, z) {name}2 = DequantizeLinear({name}1, s, z)"

    body = f"""{rounded("x")} w2 = DequantizeLinear<axis = 0>(w, ws)
        a = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x2, w2, bias) {rounded("a")}
        d2 = DequantizeLinear<axis = 0>(d, ws) b = Conv<group = 64, pads = [2, 2, 2, 2]>(a2, d2)
        {rounded("b")} c = Erf(b2) {rounded("c")} e = Mul(c2, b2) {rounded("e")} f = Flatten(a2)
        m2 = DequantizeLinear<axis = 0>(m, ms) y = Gemm<transB = 1>(f, m2)"""
    weights = {"w": codes(64, 16, 3, 3, dtype="int8"), "d": codes(64, 1, 5, 5, dtype="int8")}
    weights |= {
        "m": codes(32, 1024, dtype="int8"),
        "ws": scales(64, size=0.002),
        "bias": floats(64),
    }
    weights |= {"ms": scales(32, size=1e-4), "s": scales(size=0.03)}
    weights["z"] = np.array(120 if dtype == "uint8" else -3, dtype)
    model = Model(tmp_path, {"x": floats(2, 16, 7, 8)}, "a1 e1 y", body, **weights)
    model.agrees(2e-3).stays_small()
    assert "(256,)" in limber("opt", model.path, "--passes", "decompose,fold-constants,tabulate")


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_dynamic_quantisation(dtype, tmp_path):
    body = """q, s, z = DynamicQuantizeLinear(x) a = MatMulInteger(q, w, z, wz)
        b = ms.MatMulIntegerToFloat(q, w, s, ws, z, wz, bias)
        c = ms.DynamicQuantizeMatMul(x, w, ws, wz, bias)
        d = ConvInteger<pads = [1, 1]>(q, k, z, kz)"""
    weights = {"w": codes(128, 96, dtype=dtype), "wz": codes(96, dtype=dtype), "ws": scales(96)}
    weights |= {"bias": floats(96), "k": codes(80, 9, 3), "kz": codes()}
    Model(tmp_path, {"x": floats(2, 9, 128)}, "a b c d", body, **weights).agrees()


def test_operators_on_codes(tmp_path):
    body = """a = ms.QLinearAdd(x, s, z, x, t, z, t, z) b = ms.QLinearMul(x, s, z, x, t, z, t, z)
        c = ms.QLinearSigmoid(x, s, z, p, n) d = ms.QLinearLeakyRelu<alpha = 0.2>(x, s, z, s, z)
        e = ms.QLinearAveragePool<kernel_shape = [3, 3], channels_last = 1>(x, s, z, p, z)
        f = ms.QLinearGlobalAveragePool<channels_last = 0>(x, s, z, p, z)
        g = ms.QLinearSoftmax<axis = 1, opset = 13>(x, s, z, p, n)
        h = ms.QLinearConcat<axis = 1>(t, z, x, s, z, a, t, z)
        more = Greater(x, z) i = ms.QLinearWhere(more, x, s, z, d, t, z, t, z)
        j = ms.DequantizeLinear(x, s, z) k = ms.QuantizeLinear(j, t, z)
        l = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, w, p, wz, t, z, bias)"""
    weights = {"s": scales(), "t": scales(size=0.05), "z": np.array(125, "uint8")}
    weights |= {"p": np.array(1 / 256, "float32"), "n": np.array(0, "uint8")}
    weights |= {"w": codes(24, 8, 3, 3, dtype="int8"), "wz": np.array(0, "int8")}
    weights["bias"] = codes(24).astype("int32")
    Model(tmp_path, {"x": codes(2, 8, 5, 6)}, " ".join("abcdefghijkl"), body, **weights).agrees()


def test_gemm_and_attention(tmp_path):
    body = """a = ms.QGemm<alpha = 0.5>(m, s, z, w, ws, wz, c)
        b = ms.QGemm<transB = 1>(m, s, z, v, s, vz, "", t, z)
        y = ms.QAttention<num_heads = 4>(x, w, bias, s, ws, ends, z, wz)"""
    weights = {
        "w": codes(32, 96, dtype="int8"),
        "wz": np.zeros(96, "int8"),
        "c": codes(96).astype("int32"),
    }
    weights |= {"v": codes(48, 32), "vz": codes(), "ws": scales(96, size=0.002), "bias": floats(96)}
    weights |= {"s": scales(), "t": scales(size=0.3), "z": np.array(128, "uint8")}
    inputs = {"m": codes(5, 32), "x": codes(2, 7, 32), "ends": np.array([7, 4], "int32")}
    Model(tmp_path, inputs, "a b y", body, **weights).agrees()


@pytest.mark.parametrize("shape", [(2,), (2, 128)])
def test_a_quantised_lstm(shape, tmp_path):
    body = """y, h, c = ms.DynamicQuantizeLSTM<hidden_size = 32, direction = "bidirectional">
        (x, w, r, bias, "", "", "", "", s, z, s, z)"""
    weights = {"w": codes(2, 40, 128, dtype="int8"), "r": codes(2, 32, 128, dtype="int8")}
    weights |= {
        "s": scales(*shape, size=0.002),
        "z": np.zeros(shape, "int8"),
        "bias": floats(2, 256),
    }
    # ONNX Runtime also rounds the data, which Limber does not.
    Model(tmp_path, {"x": floats(5, 3, 40)}, "y h c", body, **weights).agrees(0.03).stays_small()


@pytest.mark.parametrize(
    ("bits", "level", "size", "depth", "zeros"),
    [(4, 4, 32, 256, False), (4, 4, 128, 300, True), (4, 0, 16, 100, True), (4, 1, 32, 256, False)]
    + [(8, 4, 32, 96, True), (8, 0, 64, 128, False), (2, 0, 32, 160, True), (2, 4, 64, 256, False)],
)
def test_products_with_blocks(bits, level, size, depth, zeros, tmp_path):
    blocks = -(-depth // size)
    attributes = (
        f"K = {depth}, N = 96, bits = {bits}, block_size = {size}, accuracy_level = {level}"
    )
    body = f"y = ms.MatMulNBits<{attributes}>(x, w, s{', z' * zeros})"
    weights = {
        "w": codes(96, blocks, size * bits // 8),
        "s": scales(96, blocks, size=0.02 / 2**bits),
    }
    if zeros:
        weights["z"] = codes(96, -(-blocks * bits // 8))
    for rows in 1, 9:
        model = Model(tmp_path, {"x": floats(rows, 1, depth)}, "y", body, **weights)
        model.agrees(5e-3 if level == 4 else 1e-5).stays_small()


@pytest.mark.parametrize("kind", ["bytes", "int4", "uint4"])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_table_with_blocks(kind, zeros, tmp_path):
    body = f"y = ms.GatherBlockQuantized<block_size = 32, bits = 4>(w, ids, s{', z' * zeros})"
    weights = {"w": codes(300, 48) if kind == "bytes" else narrow_codes(kind, 300, 96)}
    if zeros:
        weights["z"] = codes(300, 2) if kind == "bytes" else narrow_codes(kind, 300, 3)
    ids = np.array([[0, 299], [-1, 17]])
    Model(tmp_path, {"ids": ids}, "y", body, s=scales(300, 3), **weights).agrees().stays_small()


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_narrow_weights(name, tmp_path):
    body = "v = DequantizeLinear<axis = 0, block_size = 64>(w, s) y = MatMul(x, v)"
    weights = {
        "w": narrow_codes(name, 255, 48),
        "s": scales(4, 48, size=1e-6 if "8" in name else 0.01),
    }
    model = Model(tmp_path, {"x": floats(9, 255)}, "y", body, 25, **weights)
    model.follows_the_standard(1e-5).stays_small()


@pytest.mark.parametrize("name", [*SMALL_FLOATS, "float8_e8m0fnu"])
def test_every_small_float_is_read(name, tmp_path):
    every = np.arange(16 if "float4" in name else 256, dtype="uint8").view(getattr(ml_dtypes, name))
    Model(tmp_path, {}, "y", "y = Cast<to = 1>(w)", 25, w=every).follows_the_standard()


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_rounding_to_a_narrow_type(name, tmp_path):
    body = f"""q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z)
        c = Cast<to = {type_code(name)}, saturate = 0>(w) b = Cast<to = 1>(c)"""
    x = np.concatenate(
        [np.arange(-40, 40) / 8, floats(2000) * 4.0 ** GENERATOR.integers(-9, 9, 2000)]
    )
    x = x.astype("float32")
    weights = {"s": np.array(0.5, "float32"), "z": np.zeros((), getattr(ml_dtypes, name))}
    inputs = {"x": x, "w": x if "float" in name else np.arange(-20, 20, dtype="int32")}
    Model(tmp_path, inputs, "a b", body, 25, **weights).follows_the_standard()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = DequantizeLinear<axis = 1>(w, s)", "size of the axis"),
        ("y = DequantizeLinear<axis = 1, block_size = 5>(w, m)", "each block"),
        ("y = DequantizeLinear<axis = 0>(w, s, w)", "shape"),
        ("y = ms.MatMulNBits<K = 64, N = 4, block_size = 32>(x, w, s)", "count of scales"),
        ("y = ms.MatMulNBits<K = 64, N = 4, block_size = 32>(x, w, m, w)", "count of zero points"),
        ("y = ms.MatMulNBits<K = 64, N = 4, block_size = 20>(x, w, m)", "block_size is 20"),
        ("y = ms.GatherBlockQuantized<block_size = 16>(w, i, m)", "each block"),
        ('y = ms.QLinearSigmoid(w, s, "", s)', "must have one"),
    ],
)
def test_parameters_that_do_not_fit_name_their_node(body, words, tmp_path):
    weights = {"w": codes(4, 32), "s": scales(4), "m": scales(4, 2), "i": np.array([1])}
    message = Model(tmp_path, {"x": floats(1, 64)}, "y", f"[culprit] {body}", **weights).refusal()
    assert "culprit" in message and words in message


@pytest.mark.parametrize(
    ("body", "x", "w", "s"),
    [
        ("<axis = 1, block_size = 32>(w, s) y = MatMul(x, v)", (3, 128), (128, 96), (128, 3)),
        ("<axis = 1, block_size = 8>(w, s) y = MatMul(x, v)", (9, 128), (128, 96), (128, 12)),
        ("<axis = 1>(w, s) u = Slice(v, a, b, a) y = MatMul(x, u)", (3, 128), (128, 96), (96,)),
        ("<axis = 0>(w, s) y = Conv<group = 2>(x, v)", (1, 64, 5), (64, 32, 3), (64,)),
        ("<axis = 1>(w, s) y = ConvTranspose<strides = [2]>(x, v)", (1, 64, 5), (64, 48, 2), (48,)),
    ],
)
def test_weights_stay_narrow_when_rearranged(body, x, w, s, tmp_path):
    weights = {
        "w": codes(*w, dtype="int8"),
        "s": scales(*s),
        "a": np.array([1]),
        "b": np.array([65]),
    }
    Model(
        tmp_path, {"x": floats(*x)}, "y", f"v = DequantizeLinear{body}", **weights
    ).agrees().stays_small()


def test_arithmetic_on_narrow_weights_is_done_once(tmp_path):
    steps = " ".join(f"v{i + 1} = Add(v{i}, v{i})" for i in range(40))
    body = f"v0 = Cast<to = 1>(w) {steps} y = Gather(v40, ids)"
    model = Model(tmp_path, {"ids": np.array([3])}, "y", body, w=floats(64, 64).astype("float16"))
    assert "add" not in limber("opt", model.agrees().path, "--passes", "decompose,fold-constants")
