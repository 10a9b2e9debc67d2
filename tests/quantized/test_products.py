"""Generated products and convolutions of narrow numbers equal the interpreter's, bit for bit.

Codes are often at their extremes, where an instruction that saturates would show. Scales are powers
of two, and float data is small whole numbers, so that every order of summing gives one result. A
module for another processor runs from its bitcode, so each kind of dot product runs on any host.
"""

import os
import re
import subprocess

import numpy as np
import pytest
from resident import limber

TARGETS = [
    "native",
    "x86-64-v3",
    "x86-64-v3+avxvnni",
    "x86-64-v4",
    "x86-64-v4+avx512vnni",
    "x86-64",
    "aarch64",
    "aarch64+dotprod",
    "aarch64+dotprod+i8mm",
]
SEEDS = range(int(os.environ.get("LIMBER_PRODUCTS", 18)))


def target_of(seed):
    return TARGETS[seed % len(TARGETS)]


class Program:
    """A function of `inputs`, whose first axis is dynamic, and of weights."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.inputs, self.weights = {}, {}

    def choose(self, *choices):
        return choices[self.random.integers(len(choices))]

    def codes(self, shape, dtype):
        limits = np.iinfo(dtype)
        values = self.random.integers(limits.min, limits.max + 1, shape)
        extremes = self.random.choice([limits.min, limits.max], self.choose(shape, ()))
        is_extreme = self.random.random(shape) < self.choose(0.1, 0.9)
        return np.where(is_extreme, extremes, values).astype(dtype)

    def input(self, shape, dtype, make=None):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (shape, dtype, make or (lambda sizes: self.codes(sizes, dtype)))
        return name

    def weight(self, array):
        self.weights[f"w{len(self.weights)}"] = np.asarray(array)
        return f"w{len(self.weights) - 1}"

    def powers(self, shape):
        return (2.0 ** self.random.integers(-1, 1, shape)).astype("float32")

    def fields(self, shape, bits):
        if bits == 8:
            return self.weight(self.codes(shape, "uint8"))
        stored = self.weight(self.codes((*shape[:-1], -(-shape[-1] * bits // 8)), "uint8"))
        return f"R.quantized.split_bytes({stored}, {bits}, -1, {shape[-1]})"

    def compile(self, result, folder, target):
        def annotation(shape, dtype):
            return f'R.Tensor({tuple(shape)}, "{dtype}")'

        parameters = [f"{name}: {annotation(s, d)}" for name, (s, d, _) in self.inputs.items()]
        parameters += [
            f"{name}: {annotation(w.shape, w.dtype)}" for name, w in self.weights.items()
        ]
        (folder / "model.py").write_text(
            f"@R.function\ndef main({', '.join(parameters)}):\n"
            f'    R.func_attr({{"num_input": {len(self.inputs)}}})\n    return {result}\n'
        )
        np.savez(folder / "weights.npz", **self.weights)
        source = [folder / "model.py", "--params", folder / "weights.npz"]
        limber("compile", *source, "-o", folder / "model.lmb", "--target", target)
        return source

    def check(self, result, folder, target, batches):
        source = self.compile(result, folder, target)
        assert b"limber.product." in (folder / "model.lmb").read_bytes()
        # Each run of a foreign module compiles its bitcode again.
        for batch in batches if target in ("native", "x86-64-v3") else batches[-1:]:
            inputs = {
                name: make(tuple(batch if size == "n" else size for size in shape))
                for name, (shape, _, make) in self.inputs.items()
            }
            np.savez(folder / "in.npz", **inputs)
            wanted = run(folder, *source, "--reference")
            np.testing.assert_array_equal(run(folder, folder / "model.lmb"), wanted, strict=True)


def run(folder, *model):
    limber("run", *model, "--inputs", folder / "in.npz", "--output", folder / "out.npz")
    with np.load(folder / "out.npz") as results:
        return results[results.files[0]]


def steps(codes, zero_point):
    return f'R.quantized.decode({codes}, None, {zero_point}, None, "int32")'


def quantized_data(program, shape):
    dtype = program.choose("uint8", "int8")
    codes = program.input(shape, dtype)
    zeros = program.choose(None, (), ("n", *[1] * (len(shape) - 1)))
    return steps(codes, None if zeros is None else program.input(zeros, dtype))


def quantized_weights(program, shape, per_channel):
    dtype, zeros = program.choose("uint8", "int8"), program.choose(None, (), per_channel)
    codes = program.weight(program.codes(shape, dtype))
    return steps(codes, None if zeros is None else program.weight(program.codes(zeros, dtype)))


@pytest.mark.parametrize("seed", SEEDS)
def test_products_of_bytes(seed, tmp_path):
    program = Program([0, seed])
    depth, columns = program.choose((64, 70), (132, 64), (67, 33), (1601, 17), (3100, 8))
    x = quantized_data(program, ("n", depth))
    weights = quantized_weights(program, (depth, columns), (columns,))
    program.check(f"R.matmul({x}, {weights})", tmp_path, target_of(seed), [0, 1, 7])


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions_of_bytes(seed, tmp_path):
    program = Program([1, seed])
    inputs, taps, groups = program.choose((3, 5, 1), (64, 3, 1), (70, 1, 1), (18, 3, 2))
    x = quantized_data(program, ("n", inputs, 4, 5))
    weights = quantized_weights(program, (20, inputs // groups, taps, taps), (20, 1, 1, 1))
    stride, dilation = program.choose((1, 1), (2, 1), (1, 2))
    attributes = f"{stride}, {program.choose(taps - 1, (taps, 2, 1, taps))}, {dilation}, {groups}"
    program.check(f"R.nn.conv2d({x}, {weights}, {attributes})", tmp_path, target_of(seed), [2])


@pytest.mark.parametrize("has_integer_data", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_products_of_blocks(seed, has_integer_data, tmp_path):
    program = Program([2, seed])
    bits, columns = [4, 2, 8, 4, 4][seed % 5], program.choose(17, 40)
    size, count = program.choose((16, 5), (32, 3), (32, 53), (128, 2))
    count = min(count, 64 // size or 1) if bits == 8 else count  # Else float32 rounds the sums.
    zeros = program.weight(program.codes(program.choose((), (columns, count)), "uint8") >> 8 - bits)
    codes, scales = program.fields((columns, size * count), bits), program.powers((columns, count))
    weights = f"R.quantized.decode({codes}, {program.weight(scales)}, {zeros}, (1, {size}))"
    if has_integer_data:
        x = program.input(("n", size * count), "int8")
        scales = program.input(("n", count), "float32", program.powers)
        x = f"R.quantized.decode({x}, {scales}, None, (1, {size}))"
    else:
        small = lambda shape: program.random.integers(-4, 5, shape).astype("float32")  # noqa: E731
        x = program.input(("n", size * count), "float32", small)
    result = f"R.matmul({x}, R.permute_dims({weights}))"
    program.check(result, tmp_path, target_of(seed), [1, 7])


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4+avx512vnni"])
def test_the_greatest_sums_are_exact(target, tmp_path):
    program = Program(0)
    x = program.input(("n", 1600), "uint8", lambda shape: np.full(shape, 255, "uint8"))
    weights = program.weight(np.tile(np.array([127, -128], "int8"), (1600, 32)))
    program.check(f'R.matmul({x}, {weights}, "int32")', tmp_path, target, [1])
    assert run(tmp_path, tmp_path / "model.lmb").tolist() == [[51_816_000, -52_224_000] * 32]


@pytest.mark.parametrize("target", ["native", "x86-64-v4+avx512bf16", "aarch64+bf16"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("depth", [64, 777])
def test_products_of_16_bit_floats(depth, dtype, target, tmp_path):
    program = Program(3)
    x = program.input(("n", depth), "int8", lambda shape: program.codes(shape, "int8") >> 4)
    weights = program.weight(program.random.integers(-99, 99, (depth, 40)).astype("float32"))
    result = f'R.matmul(R.astype({x}, "{dtype}"), R.astype({weights}, "{dtype}"), "float32")'
    program.check(result, tmp_path, target, [1, 9])


@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        ("x86-64", "int8", r"\spmaddwd "),
        ("x86-64-v3", "int8", r"vpmaddwd .*ymm"),
        ("x86-64-v3+avxvnni", "int8", r"\{vex\} vpdpbusd .*ymm"),
        ("x86-64-v4", "int8", r"vpmaddwd .*zmm"),
        ("x86-64-v4+avx512vnni", "int8", r"vpdpbusd .*zmm"),
        ("x86-64-v4+avx512bf16", "bfloat16", r"vdpbf16ps .*zmm"),
    ],
)
def test_each_target_gets_its_instruction(target, dtype, instruction, tmp_path):
    program = Program(4)
    x, weights = program.input(("n", 64), "int8"), program.weight(np.eye(64, dtype="float32"))
    operands = ", ".join(f'R.astype({operand}, "{dtype}")' for operand in (x, weights))
    sums = "int32" if dtype == "int8" else "float32"
    program.compile(f'R.matmul({operands}, "{sums}")', tmp_path, target)
    module = (tmp_path / "model.lmb").read_bytes()
    (tmp_path / "code.o").write_bytes(module[module.index(b"\x7fELF") :])
    listing = subprocess.check_output(["objdump", "-d", tmp_path / "code.o"], text=True)
    assert re.search(instruction, listing)
    assert "pmaddubsw" not in listing  # It saturates, on whole bytes.


def test_steps_that_wrap_are_multiplied_as_they_wrapped(tmp_path):
    program = Program(5)
    x, zero = program.input(("n", 64), "uint8"), program.weight(np.uint8(7))
    weights = program.weight(program.codes((64, 64), "int8"))
    wrapped = f'R.quantized.decode({x}, None, {zero}, None, "int8")'
    program.check(f'R.matmul({wrapped}, {weights}, "int32")', tmp_path, "native", [3])
