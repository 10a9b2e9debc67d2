"""Requests per second over HTTP, beside ONNX Runtime behind KServe; and latency under overload."""

import asyncio
import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from encoder import VOCABULARY, download
from engines import BENCH, LIMBER, TOLERANCE, execute, spread
from numpy.typing import NDArray
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput, InferResult
from tritonclient.utils import np_to_triton_dtype

CORES = len(os.sched_getaffinity(0))
# KServe's processes, ONNX Runtime's threads in each, and the threads that call it.
PEER_SETUPS = [(1, CORES, 0), (1, CORES, 1), (1, 1, CORES), (CORES, 1, 0), (CORES, 1, 1)]
TURN_SECONDS = 3
OVERLOAD_SECONDS = 20
JSON_LENGTH = "Inference-Header-Content-Length"

WRK_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("%s", "rb"):read("*a")
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\\n%%f %%f %%f %%d", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
"""


@dataclass(frozen=True)
class Load:
    model: str
    body: bytes
    headers: dict[str, str]
    connections: int

    def url(self, port: int) -> str:
        return f"http://127.0.0.1:{port}/v2/models/{self.model}/infer"

    def answer(self, port: int) -> NDArray[np.float32]:
        with urllib.request.urlopen(
            urllib.request.Request(self.url(port), self.body, self.headers)
        ) as reply:
            length = reply.headers[JSON_LENGTH]
            result = InferResult.from_response_body(
                reply.read(), header_length=length and int(length)
            )
        return np.asarray(result.as_numpy(result.get_response()["outputs"][0]["name"]))

    def drive(self, port: int, folder: Path) -> list[float]:
        """Requests per second, and the median and 99th percentile of latency in milliseconds."""
        (folder / "body").write_bytes(self.body)
        (folder / "wrk.lua").write_text(WRK_SCRIPT % (folder / "body"))
        headers = [f"-H{name}: {value}" for name, value in self.headers.items()]
        options = ["-t1", f"-c{self.connections}", f"-d{TURN_SECONDS}", "--timeout=30"]
        *figures, errors = execute(
            "wrk", *options, *headers, "-s", folder / "wrk.lua", self.url(port)
        ).split()[-4:]
        if errors != "0":
            sys.exit(f"{self.model}: {errors} requests failed")
        self.answer(port)  # By now the requests that wrk abandoned are done.
        return [float(figure) for figure in figures]


def make_load(
    model: str,
    arrays: dict[str, NDArray[Any]],
    output: str,
    is_binary: bool,
    connections: int,
) -> Load:
    inputs = [
        InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
        for name, array in arrays.items()
    ]
    for item, array in zip(inputs, arrays.values(), strict=True):
        item.set_data_from_numpy(array, binary_data=is_binary)
    if is_binary:
        body, length = InferenceServerClient.generate_request_body(inputs)
        return Load(
            model,
            body,
            {"Content-Type": "application/octet-stream", JSON_LENGTH: str(length)},
            connections,
        )
    outputs = [InferRequestedOutput(output, binary_data=False)]
    return Load(
        model,
        InferenceServerClient.generate_request_body(inputs, outputs)[0],
        {"Content-Type": "application/json"},
        connections,
    )


def write_models(folder: Path) -> list[Load]:
    random = np.random.default_rng(0)
    describe = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("MatMul", ["x", "w"], ["h"]),
            onnx.helper.make_node("Softmax", ["h"], ["y"]),
        ],
        "tiny",
        [describe("x", onnx.TensorProto.FLOAT, ["n", 16])],
        [describe("y", onnx.TensorProto.FLOAT, ["n", 4])],
        [onnx.numpy_helper.from_array(random.standard_normal((16, 4), np.float32), "w")],
    )
    opset = onnx.helper.make_opsetid("", 17)
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8), folder / "tiny.onnx"
    )
    shutil.copy(download(), folder / "minilm.onnx")
    ids = random.integers(VOCABULARY, size=(1, 128))
    sentence = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return [
        make_load("tiny", {"x": random.standard_normal((1, 16), np.float32)}, "y", False, 16),
        make_load("minilm", sentence, "last_hidden_state", True, 4 * CORES),
    ]


@contextlib.contextmanager
def serving(*command: str | Path) -> Iterator[int]:
    """The command's last word takes the HTTP port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"LIMBER_CACHE": os.devnull}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, str(port)], stdout=quiet, stderr=quiet, env=environment
    ) as process:
        try:
            for _ in range(600):
                with contextlib.suppress(OSError):
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/v2/health/ready").close()
                    break
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


async def overload(load: Load, port: int, rate: float) -> list[tuple[bool, float]]:
    """Sends on a schedule, whatever comes back. Gives whether each was accepted, and its time."""
    headers = load.headers | {"Content-Length": str(len(load.body)), "Connection": "close"}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    request = f"POST /v2/models/{load.model}/infer HTTP/1.1\r\n{head}\r\n".encode() + load.body

    async def send(due: float) -> tuple[bool, float]:
        await asyncio.sleep(due - time.monotonic())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request)
        status = (await reader.read()).split(maxsplit=2)[1]
        writer.close()
        if status not in (b"200", b"503"):
            sys.exit(f"status {status.decode()} under overload")
        return status == b"200", (time.monotonic() - due) * 1e3

    start = time.monotonic() + 0.2
    return await asyncio.gather(
        *(send(start + i / rate) for i in range(int(rate * OVERLOAD_SECONDS)))
    )


def report_overload(load: Load, port: int, capacity: float) -> None:
    replies = asyncio.run(overload(load, port, 2 * capacity))
    print(f"{load.model} at twice its capacity, {2 * capacity:.0f} a second; ms, by quarter")
    for quarter in np.array_split(np.array(replies), 4):
        accepted, refused = quarter[quarter[:, 0] == 1, 1], quarter[quarter[:, 0] == 0, 1]
        p50, p99 = np.percentile(accepted, [50, 99])
        refusal = f", in {np.median(refused):.1f}" if refused.size else ""
        latency = f"p50 {p50:.0f}, p99 {p99:.0f}"
        print(f"  {accepted.size} accepted: {latency}; {refused.size} refused{refusal}")


def measure_serving(folder: Path, rounds: int) -> None:
    models = folder / "served"
    models.mkdir()
    loads = write_models(models)
    peer: list[str | Path] = [sys.executable, BENCH / "kserve_peer.py", models]
    with contextlib.ExitStack() as servers:
        ours = servers.enter_context(
            serving(LIMBER, "serve", models, "--grpc-port=0", "--http-port")
        )
        ports = {"Limber": ours}
        for processes, threads, callers in PEER_SETUPS:
            setup = [str(threads), str(callers), f"--workers={processes}", "--http_port"]
            name = f"KServe {processes} x {threads}, {callers} callers"
            ports[name] = servers.enter_context(serving(*peer, *setup))
        for load in loads:
            for port in ports.values():
                np.testing.assert_allclose(load.answer(ours), load.answer(port), atol=TOLERANCE)
                load.drive(port, folder)
            turns = np.array(
                [[load.drive(port, folder) for port in ports.values()] for _ in range(rounds)]
            )
            title = f"{load.model}, {load.connections} connections"
            print(f"{title:26}{'requests/s':28}{'p50, ms':10}p99, ms")
            for name, figures in zip(ports, turns.transpose(1, 2, 0), strict=True):
                p50, p99 = np.median(figures[1:], axis=1)
                print(f"  {name:24}{spread(figures[0], 0):28}{p50:<10.2f}{p99:.2f}")
            ratios = turns[:, 0, 0] / turns[:, 1:, 0].max(axis=1)
            print(f"  Limber over the best peer: {spread(ratios)}", flush=True)
        report_overload(loads[-1], ours, statistics.median(turns[:, 0, 0]))
