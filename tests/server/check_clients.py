"""Programs that are too large for every test run: perf_analyzer, a browser and Silero's detector.

`./dev test --clients` installs and runs these.
"""

import json
import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from server_support import LIMBER, ROOT, scaling, wait_for
from test_stateful import TOTAL

import limber

PROGRAMS = ROOT / ".cache" / "programs"


def perf_analyzer(server, transport, model, *flags):
    command = [PROGRAMS / "bin" / "perf_analyzer", "-m", model, "-i", transport, *flags]
    command += ["-u", f"127.0.0.1:{server.ports[transport]}", "-p", "300", "-s", "999"]
    libraries = {"LD_LIBRARY_PATH": str(PROGRAMS / "nvidia" / "cuda_runtime" / "lib")}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | libraries)
    assert done.returncode == 0, done.stdout + done.stderr
    assert float(re.search(r"Throughput: (\S+)", done.stdout)[1]) > 0
    return done.stdout


@pytest.mark.parametrize(
    "files",
    [
        {"m/config.json": '{"max_batch_size": 16}'},
        {"m/config.pbtxt": "max_batch_size: 16 dynamic_batching {}"},
    ],
    ids=["settings", "config"],
)
def test_perf_analyzer_sends_batches(serve, transport, files):
    server = serve({"m/1/model.py": scaling(2)} | files)
    assert "Batch size: 4" in perf_analyzer(
        server, transport, "m", "-b", "4", "--concurrency-range", "4"
    )
    requests = server.metric("nv_inference_request_success", "m")
    assert server.metric("nv_inference_count", "m") == 4 * requests


def test_perf_analyzer_streams_sequences(serve):
    server = serve(TOTAL)
    text = perf_analyzer(
        server, "grpc", "m", "--streaming", "--shape", "x:2", "-z", "--concurrency-range", "4"
    )
    assert "Sequence count" in text
    assert server.metric("nv_inference_request_failure", "m") == 0


def test_fifty_voice_detectors_through_reloads(serve, repository):
    path = PROGRAMS / "silero_vad" / "data" / "silero_vad.onnx"
    shutil.copy(path, repository / "vad.onnx")
    server = serve({"vad.json": json.dumps({"state": {"state": "stateN"}})})
    local, rate, has_ended = limber.compile(path)["main"], np.array(16_000), threading.Event()

    def listen(number):
        random, client = np.random.default_rng(number), server.client(["http", "grpc"][number % 2])
        times = np.arange(100 * 512 + 64) / 16_000
        pitch = random.uniform(90, 250) * (times + 0.01 * np.sin(9 * times))
        sound = (pitch % 1 - 0.5) * np.maximum(np.sin(random.uniform(3, 9) * times), 0)
        state, seen = np.zeros((2, 1, 128), "float32"), []
        for i in range(100):
            chunk = sound[None, 512 * i : 512 * i + 576].astype("float32")
            flags = {"sequence_id": number + 1, "sequence_start": i == 0, "sequence_end": i == 99}
            served = client.infer("vad", {"input": chunk, "sr": rate}, "output", **flags)
            expected, state = local(chunk, state, rate)
            np.testing.assert_array_equal(served, expected.numpy())
            seen.append(served.item())
        assert np.ptp(seen) > 0

    def reload():
        count = 0
        while not has_ended.wait(0.05):
            assert server.request("POST", "/v2/repository/models/vad/load")[0] == 200
            count += 1
        return count

    with ThreadPoolExecutor(51) as pool:
        reloads = pool.submit(reload)
        try:
            list(pool.map(listen, range(50)))
        finally:
            has_ended.set()
    assert reloads.result() >= 3
    wait_for(lambda: server.metric("limber_sequences", "vad") == 0)


def test_a_browser_draws_the_profile(tmp_path, minilm):
    page = tmp_path / "profile.html"
    subprocess.run(
        [LIMBER, "profile", minilm, *["--input", "random:1,64"] * 3, "--html", page], check=True
    )
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'browser'}"]
    document = subprocess.run(
        [*browser, "--dump-dom", page.as_uri()], capture_output=True, text=True, check=True
    ).stdout
    assert document.count("</svg>") == 2
    assert document.count("</circle>") > 5 and document.count("</rect>") > 30
    assert "<td>/encoder/layer.5/output/dense</td>" in document
