"""Runs ONNX models in Limber and in ONNX Runtime."""

import os
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))  # For the programs here that run without pytest.

from resident import LIMBER, execute, limber  # noqa: E402, F401


def run(path, inputs, folder, *options):
    np.savez(folder / "in.npz", **inputs)
    limber("run", path, "--inputs", folder / "in.npz", "--output", folder / "out.npz", *options)
    with np.load(folder / "out.npz") as results:
        return list(results.values())


def run_error(path, inputs, folder):
    np.savez(folder / "in.npz", **inputs)
    return limber("run", path, "--inputs", folder / "in.npz", status=1)


def peer_session(path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def assert_same(actual, expected, tolerance=1e-5):
    for position, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        where = f"result {position}"
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(
                ours, theirs, tolerance, tolerance, err_msg=where, strict=True
            )
        else:
            ours = ours.astype(object) if ours.dtype.kind == "U" else ours
            np.testing.assert_array_equal(ours, theirs, err_msg=where, strict=True)
