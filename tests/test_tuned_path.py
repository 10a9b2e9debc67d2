"""What the scripts can't say about generated code: threads, other CPUs, accuracy and registers."""

import math
import re
import subprocess

import numpy as np
import pytest
from test_scripts import limber

BLOCK = """
@R.function
def main(x: R.Tensor(("n", 96), "float32"), w: R.Tensor((96, "m"), "float32")):
    fixed = R.reshape(R.sin(R.arange(960, dtype="float32")), (96, 10))
    hidden = R.nn.gelu(R.matmul(x, w))
    narrow = R.matmul(x, R.concat((fixed, fixed, fixed), axis=1))
    return (R.nn.softmax(hidden), R.sum(hidden, axis=0), R.exp(x), narrow)
"""


def compile_text(folder, text, *options):
    (folder / "script.py").write_text(text)
    limber("compile", folder / "script.py", "-o", folder / "module.lmb", *options)
    return folder / "module.lmb"


def run(model, arrays, *options):
    inputs = []
    for position, array in enumerate(arrays):
        np.save(model.parent / f"{position}.npy", array)
        inputs += ["--input", model.parent / f"{position}.npy"]
    limber("run", model, *inputs, "--output", model.parent / "results.npz", *options)
    with np.load(model.parent / "results.npz") as archive:
        return [archive[name] for name in archive.files]


def block_inputs(rows, columns):
    generator = np.random.default_rng(1)
    return [generator.uniform(-1, 1, s).astype("float32") for s in ((rows, 96), (96, columns))]


def test_thread_counts_agree_bit_for_bit(tmp_path):
    module = compile_text(tmp_path, BLOCK)
    inputs = block_inputs(701, 333)
    serial = run(module, inputs, "--threads", 1)
    for threads in (2, 5):
        for got, wanted in zip(run(module, inputs, "--threads", threads), serial, strict=True):
            assert got.tobytes() == wanted.tobytes()


def test_attention_and_convolution_agree_across_thread_counts(tmp_path):
    text = """
@R.function
def main(x: R.Tensor((2, "n", "m", 64), "float32"), w: R.Tensor((64, 64, 3, 3), "float32")):
    image = R.permute_dims(x, [0, 3, 1, 2])
    last = R.strided_slice(x, [1], [0], [1])
    mixed = (R.nn.attention(x, x, x, causal_mask="TopLeft"), R.nn.attention(last, x, x))
    return (mixed, R.nn.conv2d(image, w))
"""
    module, generator = compile_text(tmp_path, text), np.random.default_rng(3)
    inputs = [generator.random(s, "float32") for s in ((2, 300, 9, 64), (64, 64, 3, 3))]
    serial = run(module, inputs, "--threads", 1)
    for got, wanted in zip(run(module, inputs, "--threads", 5), serial, strict=True):
        assert got.tobytes() == wanted.tobytes()


def test_attention_stores_no_scores(tmp_path):
    text = """
@R.function
def main(x: R.Tensor((1, "n", 2, 8), "float32")):
    return R.nn.attention(x, x, x, causal_mask="TopLeft")
"""
    report = limber("profile", compile_text(tmp_path, text), "--input", "random:1,1024,2,8")
    assert re.search(r"peak memory +[\d.]+ KiB", report)  # The mask alone would take 1 MiB.
    assert not re.search(r"1024, 1024", report)


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v2"])
def test_an_avx512_module_runs_from_its_bitcode(cpu, tmp_path, monkeypatch):
    module = compile_text(tmp_path, BLOCK, "--target", "x86-64-v4")
    monkeypatch.setenv("LIMBER_CPU", cpu)
    assert "bitcode" in limber("inspect", module)
    for rows, columns in ((1, 1), (13, 70), (29, 129)):
        inputs = block_inputs(rows, columns)
        wanted = run(tmp_path / "script.py", inputs, "--reference")
        for got, expected in zip(run(module, inputs), wanted, strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "exact", "units"),
    [("exp", np.exp, 3), ("log", np.log, 3), ("tanh", np.tanh, 8)]
    + [("sin", np.sin, 3), ("cos", np.cos, 3)]
    + [("erf", np.vectorize(math.erf), 5), ("sigmoid", lambda x: 1 / (1 + np.exp(-x)), 4)],
)
def test_vector_math_is_accurate(name, exact, units, tmp_path):
    generator = np.random.default_rng(2)
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-45, 88.72, 88.73, 3e38, -3e38]
    with np.errstate(all="ignore"):
        any_bits = generator.integers(0, 2**32, 100_000, "uint32").view("float32")
        edges = [np.linspace(-105, -85, 20_000), np.linspace(87, 90, 20_000)]
        edges.append(np.arange(-50_000, 50_000) * np.pi / 2)
        x = np.concatenate([special, generator.normal(0, 3, 200_000), any_bits, *edges])
        x = x.astype("float32")
        wanted = exact(x.astype("float64"))
        rounded = wanted.astype("float32")
    text = f'@R.function\ndef main(x: R.Tensor(("n",), "float32")):\n    return R.{name}(x)\n'
    (got,) = run(compile_text(tmp_path, text), [x])
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    np.testing.assert_array_equal(got[np.isinf(x)], rounded[np.isinf(x)])
    error = np.abs(got[finite] - wanted[finite])
    allowed = units * np.spacing(np.abs(rounded[finite]))
    assert np.all(error <= allowed), x[finite][np.argmax(error / allowed)]


def test_erf_is_closest_where_gelu_magnifies_it(tmp_path):
    x = np.linspace(2, 6, 100_000, dtype="float32")
    text = '@R.function\ndef main(x: R.Tensor(("n",), "float32")):\n    return R.erf(-x)\n'
    (got,) = run(compile_text(tmp_path, text), [x])
    error = got + np.vectorize(math.erf)(x.astype("float64"))
    assert np.abs(error).max() < 2 * 2**-24


def test_small_terms_of_a_long_product_are_not_lost(tmp_path):
    text = (
        "@R.function\n"
        'def main(p: R.Tensor((8, "n"), "float32"), v: R.Tensor(("n", 32), "float32")):'
        "\n    return R.matmul(p, v)\n"
    )
    weights = np.full((8, 8192), 2.0**-25, "float32")
    weights[:, 0] = 1
    (got,) = run(compile_text(tmp_path, text), [weights, np.ones((8192, 32), "float32")])
    np.testing.assert_allclose(got, 1 + 8191 * 2.0**-25, rtol=0, atol=1000 * 2.0**-25)


@pytest.mark.parametrize(("target", "register"), [("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")])
def test_microkernels_keep_their_sums_in_registers(target, register, tmp_path):
    image = compile_text(tmp_path, BLOCK, "--target", target).read_bytes()
    (tmp_path / "kernels.o").write_bytes(image[image.index(b"\x7fELF") :])
    command = ["llvm-objdump-19", "--disassemble", tmp_path / "kernels.o"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    microkernels = re.findall(r"<\S+\.rows\d+>:\n(.*?)\n\n", listing + "\n", re.DOTALL)
    assert len(microkernels) >= 6
    for code in microkernels:
        assert re.search(rf"vfmadd.*%{register}", code)
        assert not re.search(rf"%{register}\d+, \S*\(%rsp\)", code)


def test_winograd_keeps_special_values_to_their_own_windows(tmp_path):
    text = """
@R.function
def main(x: R.Tensor(("n", "h", "v", 64), "float32"), w: R.Tensor((3, 3, 64, 72), "float32")):
    R.func_attr({"num_input": 1})
    y = R.nn.conv2d(x, w, padding=[1, 1, 0, 2], data_layout="NHWC", kernel_layout="HWIO")
    return R.nn.relu(y)
"""
    generator = np.random.default_rng(5)
    w = generator.integers(-3, 4, (3, 3, 64, 72)).astype("float32") / 64  # Some are 0.
    np.savez(tmp_path / "weights.npz", w=w)
    module = compile_text(tmp_path, text, "--params", tmp_path / "weights.npz")
    assert "transform" in limber("inspect", module, "--bytecode")
    x = generator.uniform(-1, 1, (4, 10, 9, 64)).astype("float32")
    x[0, 4, 4, 5], x[1, 4, 3, 6], x[2, 0, 8, 7] = np.nan, np.inf, -np.inf
    x[3] = 0
    x[3, 3, 3, 0] = 3e38  # The transforms overflow, although every result fits.
    padded = np.pad(x, [(0, 0), (1, 0), (1, 2), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    with np.errstate(invalid="ignore"):
        wanted = np.maximum(np.einsum("nhvcij,ijco->nhvo", windows, w), 0)
    (got,) = run(module, [x])
    np.testing.assert_allclose(got[:3], wanted[:3], rtol=0, atol=1e-4)
    np.testing.assert_allclose(got[3], wanted[3], rtol=0, atol=3e38 * 1e-5)


@pytest.mark.parametrize(
    ("taps", "dilation", "padding"), [(4, 1, (0, 0)), (5, 3, (6, 1)), (11, 5, (25, 25))]
)
def test_winograd_along_a_signal(taps, dilation, padding, tmp_path):
    text = f"""
@R.function
def main(x: R.Tensor(("n", "t", 64), "float32"), w: R.Tensor(({taps}, 64, 72), "float32")):
    R.func_attr({{"num_input": 1}})
    return R.nn.conv1d(x, w, padding={padding}, dilation={dilation},
                       data_layout="NWC", kernel_layout="WIO")
"""
    generator = np.random.default_rng(6)
    w = generator.uniform(-0.1, 0.1, (taps, 64, 72)).astype("float32")
    np.savez(tmp_path / "weights.npz", w=w)
    module = compile_text(tmp_path, text, "--params", tmp_path / "weights.npz")
    assert "transform" in limber("inspect", module, "--bytecode")
    span = (taps - 1) * dilation + 1
    for results in [1, 7, 61]:
        x = generator.uniform(-1, 1, (2, results + span - 1 - sum(padding), 64)).astype("float32")
        x[1, -1, 3] = np.nan
        padded = np.pad(x, [(0, 0), padding, (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, span, 1)[..., ::dilation]
        (got,) = run(module, [x])
        np.testing.assert_allclose(got, np.einsum("ntck,kco->nto", windows, w), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("taps", "stride", "channels"), [(3, 1, 24), (5, 2, 12), (7, 1, 32)])
def test_windows_that_slide_in_registers(taps, stride, channels, tmp_path):
    text = f"""
@R.function
def main(x: R.Tensor(("n", "h", "v", {channels}), "float32"),
         w: R.Tensor(({taps}, {taps}, 1, {channels}), "float32")):
    y = R.nn.conv2d(x, w, {stride}, {taps // 2}, groups={channels},
                    data_layout="NHWC", kernel_layout="HWIO")
    return (R.nn.relu(y), R.nn.max_pool2d(x, {taps}, {stride}, {taps // 2}, layout="NHWC"))
"""
    module = compile_text(tmp_path, text)
    assert (
        limber("opt", tmp_path / "script.py", "--passes=fuse,legalize,schedule").count(
            "finished = "
        )
        >= 2
    )
    generator = np.random.default_rng(7)
    for size in [(1, 1, 1), (2, 3, 7), (1, 2, 8), (1, 5, 37), (0, 2, 2)]:
        inputs = [
            generator.integers(-4, 5, shape).astype("float32")
            for shape in [(*size, channels), (taps, taps, 1, channels)]
        ]
        wanted = run(tmp_path / "script.py", inputs, "--reference")
        for got, expected in zip(run(module, inputs), wanted, strict=True):
            np.testing.assert_array_equal(got, expected)


def test_kernels_in_several_units_share_helpers_and_checks(tmp_path):
    steps = "".join(
        f"    x = R.tanh(R.matmul(x, R.full(({i + 16}, {i + 17}), R.const(0.01)) + R.sum(x)))\n"
        for i in range(24)
    )
    text = f"""
@R.function
def main(x: R.Tensor(("n", 16), "float32"), i: R.Tensor((1,), "int64")):
{steps}    return R.take(x, i, axis=0)
"""
    module = compile_text(tmp_path, text)
    assert module.read_bytes().count(b"\x7fELF") > 1
    inputs = [np.ones((3, 16), "float32") / 100, np.array([2])]
    wanted = run(tmp_path / "script.py", inputs, "--reference")
    np.testing.assert_allclose(run(module, inputs), wanted, rtol=1e-5)
    assert "out of range" in limber(
        "run", module, "--input=random:0,16", "--input=random:1", status=1
    )
