"""The `limber` command: its inputs and outputs, and a clear error for everything wrong."""

import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

LIMBER = Path(os.environ.get("LIMBER", Path(__file__).parents[2] / "build" / "limber")).resolve()

SCRIPT = """
@I.ir_module
class Module:
    @R.function
    def main(left: R.Tensor(("rows", 3), "float32"), right: R.Tensor(("rows", 3), "float32")):
        return R.subtract(left, right)

    @R.function
    def echo(x: R.Tensor):
        return x

    @R.function
    def ids(x: R.Tensor(("n",), "int32")):
        return x

    @R.function
    def nested(
        p: R.Tuple(R.Shape(ndim=2), R.Tuple(R.Tensor((), "int8"))), scale: R.Prim("float32")
    ):
        return (scale, p)

    @R.function
    def nothing():
        return R.tuple()
"""

LEFT = np.arange(6, dtype="float32").reshape(2, 3)
RIGHT = np.ones((2, 3), "float32")
BOTH = ["--input", "left.npy", "--input", "right.npy"]


def limber(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([LIMBER, *arguments], errors="replace", timeout=120, **options)


def output(*arguments, **options):
    done = limber(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def results(*arguments, model="model.lmb", **options):
    output("run", model, *arguments, "--output", "out.npz", **options)
    with np.load("out.npz") as archive:
        return list(archive.values())


def expect_error(arguments, *phrases, status=1, **options):
    done = limber(*arguments, **options)
    assert done.returncode == status, done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("module")
    (folder / "model.py").write_text(SCRIPT)
    output("compile", "model.py", "-o", "model.lmb", cwd=folder)
    return (folder / "model.lmb").read_bytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, compiled):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(SCRIPT)
    Path("model.lmb").write_bytes(compiled)
    np.save("left.npy", LEFT)
    np.save("right.npy", RIGHT)


@pytest.mark.parametrize(
    "arguments",
    [
        BOTH,
        ["--input", "right=right.npy", "--input=left=left.npy"],
        ["--input", "right.npy", "--input", "left=left.npy", "--threads", "3"],
        ["--input", "a=b.npy", "--input", "right.npy"],
        ["--inputs", "named.npz"],
        ["--inputs", "positional.npz"],
        ["--inputs", "stale.npz", "--input", "right=right.npy"],
    ],
)
def test_inputs_find_their_parameters(arguments):
    np.save("a=b.npy", LEFT)
    np.savez_compressed("named.npz", right=RIGHT, left=LEFT)
    np.savez("positional.npz", LEFT, RIGHT)
    np.savez("stale.npz", left=LEFT, right=LEFT)
    np.testing.assert_array_equal(results(*arguments), [LEFT - RIGHT])


def test_source_reference_and_renamed_module_agree():
    Path("model.lmb").rename("model.bin")
    for model, flags in [("model.py", []), ("model.py", ["--reference"]), ("model.bin", [])]:
        np.testing.assert_array_equal(results(*BOTH, *flags, model=model), [LEFT - RIGHT])


def test_a_module_for_a_higher_level_runs_through_its_bitcode():
    output("compile", "model.py", "-o", "wide.lmb", "--target", "x86-64-v4")
    capped = os.environ | {"LIMBER_CPU": "x86-64-v3"}
    assert "compiled from bitcode" in output("inspect", "wide.lmb", env=capped)
    np.testing.assert_array_equal(results(*BOTH, model="wide.lmb", env=capped), [LEFT - RIGHT])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", ">f2", "f4", ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_round_trip(dtype, order):
    array = np.array(np.arange(24).reshape(2, 3, 4) % 5, dtype, order=order)
    np.save("x.npy", array)
    (result,) = results("--function", "echo", "--input", "x.npy")
    assert result.dtype == array.dtype.newbyteorder("=")
    np.testing.assert_array_equal(result, array)


@pytest.mark.parametrize(("shape", "version"), [((), (1, 0)), ((0, 4), (2, 0)), ((5,), (3, 0))])
def test_odd_shapes_and_newer_npy_versions(shape, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.full(shape, 7), version)
    (result,) = results("--function", "echo", "--input", "x.npy")
    np.testing.assert_array_equal(result, np.full(shape, 7), strict=True)


def test_bfloat16_is_saved_as_float32():
    np.save("x.npy", np.array([0x3FC0, 0xC000], "uint16").view("V2"))
    (result,) = results("--function", "echo", "--input", "x.npy")
    np.testing.assert_array_equal(result, np.float32([1.5, -2]), strict=True)


def test_tuples_shapes_and_scalars():
    np.savez("all.npz", **{"scale": np.float32(2), "p.0": [4, 5], "p.1.0": np.int8(-3)})
    for arguments in (
        ["--input", "shape:4,5", "--input=-3", "--input", "2"],
        ["--input", "p.1.0=-3", "--input", "scale=2.0", "--input", "p=shape:4,5"],
        ["--inputs", "all.npz"],
    ):
        found = results("--function", "nested", *arguments)
        for got, want in zip(found, [np.float32(2), np.int64([4, 5]), np.int8(-3)], strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


def test_no_results_make_an_empty_archive():
    assert results("--function", "nothing") == []


def test_random_integers_are_valid_indices_and_repeat():
    (first,) = results("--function", "ids", "--input", "random:100")
    assert first.dtype == np.int32
    assert set(first) == {0, 1}
    np.testing.assert_array_equal(results("--function", "ids", "--input", "random:100"), [first])


def test_text_output():
    expected = "result_0: float32 tensor (2, 3)\n[[-1, 0, 1],\n [2, 3, 4]]\n"
    assert output("run", "model.lmb", *BOTH) == expected
    assert "main(left: float32[rows, 3], right: float32[rows, 3])" in output("inspect", "model.lmb")
    assert "vm.builtin.match_shape" in output("inspect", "model.py", "--bytecode")
    assert "R.subtract" in output("opt", "model.py", "--passes", "")
    assert "R.subtract" not in output("opt", "model.py", "--passes", "bind-shapes,legalize")
    assert "--reference" in output("run", "--help")


def test_bench_reports_json():
    report = json.loads(output("bench", "model.lmb", *BOTH, "--threads", "1", "--json"))
    assert 0 < report["min_ns"] <= report["median_ns"] <= report["p90_ns"]
    assert report["threads"] == 1


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("", "Usage"),
        ("launch", "launch"),
        ("run", "MODEL"),
        ("run model.lmb extra", "extra"),
        ("run model.lmb --fast", "--fast"),
        ("run model.lmb --input", "--input"),
        ("run model.lmb --threads 0", "--threads"),
        ("bench model.lmb --threads many", "--threads"),
        ("compile model.py", "--output"),
        ("opt model.py", "--passes"),
    ],
)
def test_wrong_usage(line, phrase):
    expect_error(line.split(), phrase, status=2)


@pytest.mark.parametrize(
    ("inputs", "phrases"),
    [
        ("left.npy", ["no input for parameter right"]),
        ("left.npy right.npy 3", ["too many inputs"]),
        ("middle=left.npy", ["'middle'", "left: float32"]),
        ("left=left.npy left=left.npy", ["left is given more than once"]),
        ("left.npy random:5,3", ["right", "is 5", "rows is 2", "left"]),
        ("left.npy random:2,4", ["right", "is 4", "3"]),
        ("left.npy random:2", ["right", "rank 2", "rank 1"]),
        ("left.npy shape:2,3", ["right", "expected a tensor", "shape"]),
        ("left.npy 0.5", ["right", "expected a tensor", "0.5"]),
        ("absent.npy", ["input left", "absent.npy", "No such file"]),
        (".", ["directory"]),
        ("model.py", ["not a .npy file"]),
        ("twelve", ["'twelve' is not"]),
        ("random:2,x", ["'x' is not"]),
        ("shape:99999999999999999999", ["64-bit"]),
        ("shape:-1", ["negative"]),
        ("shape:" + ",".join("1" * 13), ["rank 13", "12"]),
        ("random:4294967296,4294967296", ["overflows"]),
        ("random:1000000000,1000000", ["memory limit"]),
    ],
)
def test_wrong_inputs(inputs, phrases):
    expect_error(["run", "model.lmb", *(f"--input={text}" for text in inputs.split())], *phrases)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("run absent.py", ["absent.py", "No such file"]),
        ("run .", ["folder", "config.json"]),
        ("run model.lmb --function third", ["third", "main, echo"]),
        ("run model.lmb --reference", ["--reference", "compiled module"]),
        ("run model.lmb --function nested --input p.1.0=200", ["p.1.0", "200", "int8"]),
        ("run model.lmb --inputs left.npy", ["left.npy", "zip"]),
        ("run model.lmb --inputs absent.npz", ["absent.npz", "No such file"]),
        ("run model.lmb --function nothing --output model.lmb", ["replace the model"]),
        ("run model.lmb --function ids --input random:1 --output no/out.npz", ["no/out.npz"]),
        ("run model.lmb --function ids --input random:1 --output .", ["not a regular file"]),
        ("bench model.lmb --input random:1,3 --input random:2,3", ["rows"]),
        ("compile model.lmb -o again.lmb", ["compiled module"]),
        ("compile left.npy -o out.lmb", ["left.npy"]),
        ("compile model.py -o ./model.py", ["replace the model"]),
        ("compile model.py -o no/out.lmb", ["no/out.lmb", "No such file"]),
        ("opt model.py --passes gravity", ["gravity"]),
        ("opt model.lmb --passes legalize", ["compiled module"]),
    ],
)
def test_other_faults(line, phrases):
    expect_error(line.split(), *phrases)


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "corrupt"),
        (lambda data: data[:8] + b"\x07" + data[9:], "version 7"),
        (lambda data: SCRIPT.encode(), "not a Limber module"),
    ],
)
def test_damaged_modules(compiled, damage, phrase):
    Path("bad.lmb").write_bytes(damage(compiled))
    for command in ("run", "bench", "inspect"):
        expect_error([command, "bad.lmb"], "bad.lmb", phrase)


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda data: b"", "not a .npy file"),
        (lambda data: data[:9], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\0", "too long"),
        (lambda data: data[:6] + b"\x09" + data[7:], "version 9"),
        (lambda data: data.replace(b"<f4", b"<c8"), "<c8"),
        (lambda data: data.replace(b"<f4", b"<i4"), "int32"),
        (lambda data: data.replace(b"shape", b"shade"), "header"),
        (lambda data: data.replace(b"False", b"Maybe"), "fortran_order"),
        (lambda data: data.replace(b"(2, 3)", b"(2,-3)"), "negative"),
        (lambda data: data.replace(b"(2, 3), }" + b" " * 9, b"(99999999999, 3),}"), "truncated"),
    ],
)
def test_damaged_arrays(damage, phrase):
    Path("left.npy").write_bytes(damage(Path("left.npy").read_bytes()))
    expect_error(["run", "model.lmb", *BOTH], "left", phrase)


def test_damaged_archives():
    np.savez("extra.npz", left=LEFT, right=RIGHT, centre=LEFT)
    expect_error(["run", "model.lmb", "--inputs", "extra.npz"], "extra.npz", "'centre'")
    data = Path("extra.npz").read_bytes()
    Path("changed.npz").write_bytes(data.replace(RIGHT.tobytes(), LEFT.tobytes()))
    expect_error(["run", "model.lmb", "--inputs", "changed.npz"], "right.npy", "CRC")
    Path("short.npz").write_bytes(data[:-30])
    expect_error(["run", "model.lmb", "--inputs", "short.npz"], "short.npz")


@pytest.mark.parametrize("line", ["compile model.py -o kept", "run model.lmb --output kept"])
def test_a_failed_write_keeps_the_old_file(line):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    Path("kept").write_text("old")
    before = set(Path().iterdir())
    arguments = line.split() + (BOTH if line.startswith("run") else [])
    expect_error(arguments, "kept", "too large", preexec_fn=limit_file_size)
    assert Path("kept").read_text() == "old"
    assert set(Path().iterdir()) == before


def test_a_closed_pipe_is_an_error_and_not_a_signal():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        expect_error(["inspect", "model.lmb"], "standard output", stdout=pipe)


def test_an_extern_compiles_but_runs_only_in_an_embedder(tmp_path):
    script, module = tmp_path / "script.py", tmp_path / "script.lmb"
    script.write_text('@R.function(pure=False)\ndef main():\n    return R.call_packed("my.own")\n')
    expect_error(["compile", script, "-o", module], "my.own")
    output("compile", script, "-o", module, "--extern", "my.own")
    expect_error(["run", module, "--extern", "my.own"], "provides it")
