"""--params and --dim."""

import numpy as np
import onnx.parser
import pytest
from test_command_line import limber, output, results

PLAIN = """
@I.ir_module
class Module:
    @R.function
    def main(
        x: R.Tensor(("batch", "seq", 3), "float32"),
        layers_0_weight: R.Tensor((3, "width"), "float32"),
        bias: R.Tensor(("width",), "float32"),
    ):
        R.func_attr({"num_input": 1, "tir_var_upper_bound": {"batch": 4}})
        batch, width = T.int64(), T.int64()
        return R.reshape(Module.affine(x, layers_0_weight, bias), (batch, -1, width))

    @R.function
    def affine(
        x: R.Tensor(("batch", "seq", 3), "float32"),
        layers_0_weight: R.Tensor((3, "width"), "float32"),
        bias: R.Tensor(("width",), "float32"),
    ):
        R.func_attr({"num_input": 1})
        return R.matmul(x, layers_0_weight) + bias
"""

PACKED = """
Vector = R.Tensor((2,), "float32")

@R.function
def main(x: Vector, packed: R.Tuple(Vector, Vector, Vector)):
    R.func_attr({"num_input": 1})
    with R.dataflow():
        norm_scale = packed[0]
        norm_shift = packed[1]
        y = x * norm_scale + norm_shift - packed[2]
        R.output(y)
    return y
"""

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
join (float[rows, 2] a, float[rows, 2] b) => (float[?, 2] c) { c = Concat<axis = 0>(a, b) }
"""

X = np.arange(12, dtype="float32").reshape(2, 2, 3)
WEIGHT = np.arange(60, dtype="float32").reshape(3, 20)
BIAS = np.arange(20, dtype="float32")
A, B, C = np.array([[2, 3], [50, 70], [1, 9]], "float32")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.py").write_text(PLAIN)
    (tmp_path / "packed.py").write_text(PACKED)
    onnx.save(onnx.parser.parse_model(MODEL), "join.onnx")
    np.savez("weights.npz", bias=BIAS, **{"layers.0.weight": WEIGHT})
    np.save("x.npy", X)
    np.save("a.npy", A)


def error(command, status=1):
    done = limber(*command.split())
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.mark.parametrize("flags", [[], ["--reference"], ["--dim", "batch=2", "--dim", "seq=..2"]])
def test_weights_become_constants(flags):
    (result,) = results("--params", "weights.npz", "--input", "x.npy", *flags, model="plain.py")
    np.testing.assert_array_equal(result, X @ WEIGHT + BIAS)


def test_functions_share_a_weight_whose_shape_fixes_its_symbol():
    text = output("opt", "plain.py", "--passes", "", "--params", "weights.npz")
    assert text.count("base64=") == 2 and "width" not in text


def test_without_params_weights_are_inputs():
    np.save("weight.npy", WEIGHT)
    inputs = ["--input", "x.npy", "--input", "weight.npy", "--input", "random:20"]
    assert results(*inputs, model="plain.py")[0].shape == (2, 2, 20)


@pytest.mark.parametrize(
    "weights",
    [
        {"norm.shift": B, "norm.scale": A, "other": C},
        {"packed.2": C, "packed.1": B, "packed.0": A},
        {"arr_0": A, "arr_1": B, "arr_2": C},
    ],
)
def test_a_tuple_is_filled_by_name_or_else_in_order(weights):
    np.savez("tuple.npz", **weights)
    (result,) = results("--params", "tuple.npz", "--input", "a.npy", model="packed.py")
    np.testing.assert_array_equal(result, A * A + B - C)


@pytest.mark.parametrize(
    ("script", "weights", "lines"),
    [
        (
            "plain.py",
            {"layers.0.weight": WEIGHT.T, "bais": BIAS},
            ["bias is missing", "layers.0.weight is R.Tensor((20, 3)", "bais is not a weight"],
        ),
        ("plain.py", {"layers.0.weight": WEIGHT, "bias": A}, ["here R.Tensor((20,)"]),
        ("plain.py", {}, ["layers_0_weight is missing", "bias is missing"]),
        (
            "packed.py",
            {"norm.scale": A, "norm.shfit": B, "other": C.astype("float64")},
            ["norm_shift is missing", 'other is R.Tensor((2,), "float64")', "norm.shfit is not"],
        ),
    ],
)
def test_every_wrong_weight_is_named_once(script, weights, lines):
    np.savez("wrong.npz", **weights)
    reported = error(f"compile {script} -o out.lmb --params wrong.npz").splitlines()[1:]
    assert len(reported) == len(lines)
    assert all(line in report for line, report in zip(lines, reported, strict=True)), reported


def test_a_caller_cannot_pass_other_weights(tmp_path):
    (tmp_path / "other.py").write_text(PLAIN.replace("weight, bias), (", "weight, -bias), ("))
    assert "argument 2 of affine is a bound weight" in error(
        "inspect other.py --params weights.npz"
    )


def test_a_fixed_size_is_a_literal_in_the_kernels():
    text = output("opt", "join.onnx", "--passes", "legalize", "--dim", "rows=7")
    assert "T.Buffer((14, 2)" in text and "rows" not in text
    assert "batch" not in output("opt", "plain.py", "--passes", "", "--dim", "batch=1")


def test_both_ends_of_a_range_are_included():
    for rows, status in [(1, 1), (2, 0), (3, 0), (4, 1)]:
        error(
            f"run join.onnx --dim rows=2..3 --input random:{rows},2 --input random:{rows},2", status
        )


def test_an_untied_label_takes_different_sizes():
    inputs = ["--input", "random:1,2", "--input", "random:3,2"]
    assert "branch" in output("inspect", "join.onnx", "--bytecode")
    assert "branch" not in output("inspect", "join.onnx", "--bytecode", "--dim", "rows=any")
    assert results("--dim", "rows=any", *inputs, model="join.onnx")[0].shape == (4, 2)


RUN = "run plain.py --params weights.npz --input x.npy"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{RUN} --dim seq=3..", ["seq is 2", "lower bound is 3"]),
        (f"{RUN} --dim seq=0..1", ["seq is 2", "upper bound is 1"]),
        (f"{RUN} --dim batch=3", ["x", "3", "2"]),
        (f"{RUN} --dim batch=5", ["batch is 5", "upper bound is 4"]),
        (f"{RUN} --dim width=1..8", ["width is 20", "upper bound is 8"]),
        (f"{RUN} --dim sqe=1", ['"sqe"', '"batch", "seq", "width"']),
        (f"{RUN} --dim seq=any", ["ONNX"]),
        (f"{RUN} --output weights.npz", ["would replace the weights"]),
        ("inspect join.onnx --dim row=1", ['"row"', '"rows"']),
        ("inspect join.onnx --params weights.npz", ["no initializer named"]),
        ("inspect plain.py --params none.npz", ["none.npz"]),
        ("bench model.lmb --params weights.npz", ["--params needs a script"]),
        ("run model.lmb --dim seq=1", ["--dim needs a script"]),
    ],
)
def test_faults(command, words):
    message = error(command)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "options",
    [
        f"--dim {text}"
        for text in ["seq", "=1", "seq=", "seq=..", "seq=x", "seq=-1", "seq=5..4", "seq=1..2..3"]
    ]
    + ["--dim seq=1 --dim seq=2", "--dim seq=" + "9" * 20],
)
def test_a_malformed_range_is_wrong_usage(options):
    assert ("seq" if "seq" in options else "NAME=") in error(f"inspect plain.py {options}", 2)


@pytest.mark.parametrize(
    ("option", "choice"),
    [("--target z80", "x86-64-v3"), ("--disable gravity", "fuse"), ("--disable legalize", "fuse")],
)
def test_an_unknown_choice_is_wrong_usage(option, choice):
    message = error(f"compile plain.py -o out.lmb {option}", 2)
    assert option.split()[1] in message and choice in message
