"""Real clients get a published encoder's embeddings, as ONNX Runtime computes them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np


def test_every_client_gets_minilms_embeddings(serve, repository, tmp_path, minilm):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    (repository / "minilm" / "1").mkdir(parents=True)
    shutil.copy(minilm, repository / "minilm" / "1" / "model.onnx")
    server = serve({}, LIMBER_CACHE=os.devnull)
    ids = np.random.default_rng(0).integers(30522, size=(2, 11))
    mask = (np.arange(11) < [[11], [6]]).astype("int64")
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
    (expected,) = onnxruntime.InferenceSession(minilm).run(None, inputs)

    results = [
        server.client(kind).infer("minilm", inputs, "last_hidden_state") for kind in server.ports
    ]
    np.savez(tmp_path / "in.npz", **inputs)
    script = Path(__file__).with_name("kserve_client.py")
    ports = map(str, server.ports.values())
    subprocess.run(
        [sys.executable, script, *ports, "minilm", "in.npz", "out.npz"], cwd=tmp_path, check=True
    )
    results += np.load(tmp_path / "out.npz").values()
    assert len(results) == 6
    for result in results:
        np.testing.assert_allclose(result, expected, atol=1e-4, strict=True)
    shutil.rmtree(repository / "minilm")
