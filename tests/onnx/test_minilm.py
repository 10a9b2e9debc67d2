"""A published encoder, compiled once, agrees with ONNX Runtime at every size."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from onnx_support import ROOT, limber, peer_session, run, run_error

VOCABULARY = 30522


@pytest.fixture(scope="module")
def model(minilm):
    return minilm


@pytest.fixture(scope="module")
def module(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("minilm") / "model.lmb"
    limber("compile", model, "-o", path)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def peer(model):
    return peer_session(model)


def padded_batch(batch, length):
    generator = np.random.default_rng([batch, length])
    lengths = generator.integers((length + 1) // 2, length + 1, (batch, 1))
    mask = (np.arange(length) < lengths).astype("int64")
    return {
        "input_ids": generator.integers(VOCABULARY, size=mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": generator.integers(2, size=mask.shape) * mask,
    }


@pytest.mark.parametrize(
    ("batch", "length"),
    [(1, 1), (1, 128), (1, 512), (2, 257), (3, 37), (4, 2), (5, 16), (6, 7), (7, 1), (8, 65)],
)
def test_agrees_with_onnx_runtime(module, peer, tmp_path, batch, length):
    inputs = padded_batch(batch, length)
    (actual,), (expected,) = run(module, inputs, tmp_path), peer.run(None, inputs)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, strict=True)


def test_agrees_with_the_cpu_on_opencl(model, module, tmp_path):
    limber("compile", model, "-o", tmp_path / "opencl.lmb", "--target", "opencl")
    for batch, length in [(3, 37), (1, 130)]:
        inputs = padded_batch(batch, length)
        actual, expected = (run(m, inputs, tmp_path)[0] for m in (tmp_path / "opencl.lmb", module))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, strict=True)
    np.savez(tmp_path / "inputs.npz", **padded_batch(1, 4))
    call = ["bench", tmp_path / "opencl.lmb", "--inputs", tmp_path / "inputs.npz", "--json"]
    traffic = json.loads(limber(*call))["device"]
    assert [traffic[name] for name in ("uploads", "downloads", "waits")] == [3, 1, 1]


def test_no_shape_is_read_from_a_tensor(module):
    bytecode = limber("inspect", module, "--bytecode")
    assert "shape_func" in bytecode and "tensor_to_shape" not in bytecode


def test_a_sequence_past_the_position_table_is_refused(module, tmp_path):
    message = run_error(module, padded_batch(1, 513), tmp_path)
    assert "sequence_length is 513" in message and "at most 512" in message


def test_a_token_past_the_vocabulary_is_refused(module, tmp_path):
    inputs = padded_batch(2, 9)
    inputs["input_ids"][1, 3] = 40000
    message = run_error(module, inputs, tmp_path)
    assert "40000" in message and str(VOCABULARY) in message and "word_embeddings" in message


def test_the_demo_runs_a_script_when_it_cannot_download(tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, ROOT / "examples" / "demo.py"]
    output = subprocess.run(command, env=offline, capture_output=True, text=True, check=True).stdout
    assert "Cannot download" in output and "(1, 3)" in output and "(3, 3)" in output
