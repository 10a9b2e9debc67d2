"""--quantize makes a float model smaller, and keeps its answers close and independent."""

import numpy as np
import pytest
from resident import limber

MODEL = """
@R.function
def main(ids: R.Tensor(("n", 4), "int64"), table: R.Tensor((2048, 64), "float32"),
         taps: R.Tensor((64, 64, 3), "float32"), layer: R.Tensor((64, 96), "float32")):
    R.func_attr({"num_input": 1})
    x = R.nn.conv1d(R.take(table, ids, 0), taps, padding=1, data_layout="NWC")
    x = R.linear(R.tanh(R.matmul(x, layer)), layer)
    return R.linear(x, table)
"""
RANDOM = np.random.default_rng(0)
IDS = RANDOM.integers(0, 2048, (3, 4))
SHAPES = {"table": (2048, 64), "taps": (64, 64, 3), "layer": (64, 96)}
WEIGHTS = {name: RANDOM.standard_normal(shape, "float32") / 8 for name, shape in SHAPES.items()}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(MODEL)
    np.savez("weights.npz", **WEIGHTS)
    return ["model.py", "--params", "weights.npz"]


def run(*model, ids=IDS):
    np.save("ids.npy", ids)
    limber("run", *model, "--input", "ids.npy", "--output", "out.npz")
    with np.load("out.npz") as results:
        return results["result_0"]


def distance(result, wanted):
    return np.linalg.norm(result - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("target", ["native", "x86-64-v3+avxvnni"])
@pytest.mark.parametrize(
    ("name", "error", "bits"), [("bf16", 0.01, 16), ("int8", 0.03, 8.5), ("int4", 0.3, 4.5)]
)
def test_a_model_with_tied_embeddings(name, error, bits, target, source):
    limber("compile", *source, "--quantize", name, "--target", target, "-o", "model.lmb")
    result = run("model.lmb")
    assert 0 < distance(result, run(*source)) < error
    assert distance(result, run(*source, "--quantize", name, "--reference")) < error / 10
    # A second copy of the table would exceed this.
    stored = int(limber("inspect", "model.lmb").partition("constants")[2].split()[2])
    assert stored < 1.7 * WEIGHTS["table"].size * bits / 8
    assert run("model.lmb", ids=IDS[2:3]).tobytes() == result[2].tobytes()


def test_float_embeddings_are_stored_once(source):
    limber("compile", *source, "-o", "model.lmb")
    stored = int(limber("inspect", "model.lmb").partition("constants")[2].split()[2])
    assert stored < 1.3 * WEIGHTS["table"].nbytes


def test_an_index_is_still_checked(source):
    np.save("ids.npy", np.full((1, 4), 2048))
    assert "2048" in limber("run", *source, "--quantize", "int4", "--input", "ids.npy", status=1)


def test_an_unknown_format_and_a_compiled_module_are_refused(source):
    assert "bf16, int8 and int4" in limber("inspect", *source, "--quantize", "int3", status=2)
    limber("compile", *source, "-o", "model.lmb")
    assert "--quantize" in limber("inspect", "model.lmb", "--quantize", "int8", status=1)


def test_the_profile_charges_integer_work_to_its_product(source):
    np.save("ids.npy", IDS)
    report = limber("profile", *source, "--quantize", "int8", "--input", "ids.npy")
    kernels = report.partition("\nkernel")[2].partition("\n\n")[0].splitlines()
    rates = [line.split()[5] for line in kernels if "matmul" in line.split()[0]]
    assert rates and all(float(rate) > 0 for rate in rates)


def test_tables_of_sines_and_of_masks_are_left_exact(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text("""
@R.function
def main(ids: R.Tensor(("n", 4), "int64"), sines: R.Tensor((2048, 64), "float32"),
         mask: R.Tensor((2048, 64), "float32")):
    R.func_attr({"num_input": 1})
    x = R.expand_dims(R.astype(ids, "float32"), -1)
    return x * R.take(sines, ids, 0) + R.take(mask, ids, 0)
""")
    table = WEIGHTS["table"]
    np.savez("weights.npz", sines=np.sin(table), mask=np.where(table > 0.1, -np.inf, table))
    source = ["model.py", "--params", "weights.npz"]
    np.testing.assert_array_equal(run(*source, "--quantize", "int4"), run(*source))
