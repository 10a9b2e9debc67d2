"""Modules that need more than OpenCL allocates in one piece, on PoCL with its memory limited."""

import numpy as np
import pytest
from test_opencl import limber

# The device then has 1 GiB, and its largest allocation is a quarter of that.
SMALL_POCL = {"POCL_MEMORY_LIMIT": "1", "LIMBER_OPENCL_DEVICE": "pthread"}
LARGEST = 256 << 20
OVER_HALF = LARGEST // 2 // 8 + 1  # Elements of int64.

WEIGHTS = f"""
Weight = R.Tensor(({OVER_HALF},), "int64")
@R.function
def main(at: R.Tensor((), "int64"), a: Weight, b: Weight):
    R.func_attr({{"num_input": 1}})
    return R.take(a, at) * R.const(10, "int64") + R.take(b, at)
"""
TEMPORARIES = """
@R.function
def main(size: R.Shape(["n"]), at: R.Tensor((), "int64")):
    a = R.arange(n, dtype="int64")
    b = a + a
    return R.take(a, at) + R.take(b, at)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_script(script, *options, status=0):
        (tmp_path / "model.py").write_text(script)
        options = ["--target", "opencl", "--disable", "fuse", *options]
        return limber("run", "model.py", *options, status=status, **SMALL_POCL)

    return run_script


def test_weights_may_add_up_to_more(run, tmp_path):
    np.savez("weights.npz", a=np.full(OVER_HALF, 4), b=np.full(OVER_HALF, 2))
    said = run(WEIGHTS, "--params", "weights.npz", "--input", OVER_HALF - 1)
    (tmp_path / "weights.npz").unlink()
    assert said.split()[-1] == "42"


def test_temporaries_may_add_up_to_more(run):
    assert run(TEMPORARIES, "--input", f"shape:{OVER_HALF}", "--input", 7).split()[-1] == "21"


def test_one_tensor_that_is_larger_is_refused_with_the_limit(run):
    said = run(TEMPORARIES, "--input", f"shape:{2 * OVER_HALF}", "--input", 7, status=1)
    assert f"largest allocation of {LARGEST}" in said
