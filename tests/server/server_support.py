"""Starts servers on free loopback ports, and talks to them through tritonclient or plain HTTP."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

ROOT = Path(__file__).parents[2]
LIMBER = Path(os.environ.get("LIMBER", ROOT / "build" / "limber")).resolve()
TRANSPORTS = {"http": tritonclient.http, "grpc": tritonclient.grpc}
X = np.arange(6, dtype="float32").reshape(2, 3)

# Counts down for as long as it is told to, and from -1 for ever.
COUNTDOWN = """
@I.ir_module
class Module:
    @R.function
    def main(left: R.Prim("int64")) -> R.Prim("int64"):
        if left == 0:
            result = left
        else:
            result = Module.main(left - 1)
        return result
"""

LOOKUP = """
@R.function
def main(ids: R.Tensor(("batch", "length"), "int64")):
    return R.take(R.const([10, 11, 12], "int32"), ids, axis=0)
"""


def scaling(factor):
    return f"""
@R.function
def main(x: R.Tensor(("n", 3), "float32")):
    return x * R.const({factor}, "float32")
"""


def product_model(weight):
    describe = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        "product",
        [describe("x", onnx.TensorProto.FLOAT, ["n", weight.shape[0]])],
        [describe("y", onnx.TensorProto.FLOAT, ["n", weight.shape[1]])],
        [onnx.numpy_helper.from_array(weight, "w")],
    )
    return onnx.helper.make_model(graph)


def compile_text(text, module):
    source = module.with_name("." + module.stem + ".py")
    source.write_text(text)
    subprocess.run([LIMBER, "compile", source, "-o", module], check=True)
    return module


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
    return value


class Client:
    """One of tritonclient's, for one thread."""

    def __init__(self, transport, port):
        self.api = TRANSPORTS[transport]
        self.triton = self.api.InferenceServerClient(f"127.0.0.1:{port}")

    def inputs(self, arrays, **how):
        made = [
            self.api.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
            for name, array in arrays.items()
        ]
        for item, array in zip(made, arrays.values(), strict=True):
            item.set_data_from_numpy(array, **how)
        return made

    def infer(self, model, arrays, output="result_0", **options):
        return self.triton.infer(model, self.inputs(arrays), **options).as_numpy(output)

    def plain(self, method, *arguments):
        """An answer as dictionaries and lists, whichever the transport."""
        options = {"as_json": True} if self.api is tritonclient.grpc else {}
        return getattr(self.triton, method)(*arguments, **options)


class Server:
    def __init__(self, folder, *flags, scratch=None, **variables):
        stem = scratch or folder
        self.log = stem.with_suffix(".log")
        self.clients = []
        self.headers = {}
        environment = os.environ | {"LIMBER_CACHE": str(stem.with_suffix(".cache")), **variables}
        command = [LIMBER, "serve", folder, "--http-port=0", "--grpc-port=0", *flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
            )
        self.greeting = self.process.stdout.readline()
        assert self.greeting, self.log.read_text()
        self.ports = dict(
            zip(TRANSPORTS, map(int, re.findall(r":(\d+)", self.greeting)), strict=True)
        )

    def wait_until_ready(self):
        wait_for(lambda: self.request("GET", "/v2/health/ready")[0] == 200)
        return self

    def client(self, transport="http"):
        self.clients.append(Client(transport, self.ports[transport]))
        return self.clients[-1]

    def connect(self, transport="http"):
        return socket.create_connection(("127.0.0.1", self.ports[transport]), timeout=60)

    def send(self, model, request):
        """Sends an inference request, and returns the connection without reading from it."""
        connection = http.client.HTTPConnection("127.0.0.1", self.ports["http"], timeout=60)
        connection.request("POST", f"/v2/models/{model}/infer", json.dumps(request))
        return connection

    def request(self, method, path, body=b"", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports["http"], timeout=60)
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            method,
            path,
            body,
            self.headers | {name.replace("_", "-"): value for name, value in headers.items()},
        )
        return receive(connection)

    def infer(self, model, body, **headers):
        return self.request("POST", f"/v2/models/{model}/infer", body, **headers)

    def index(self):
        entries = self.request("POST", "/v2/repository/index")[1]
        return {
            (entry["name"], entry["version"]): (entry["state"], entry["reason"])
            for entry in entries
        }

    def metric(self, name, model=None):
        labels = f'{{model="{model}",version="1"}}' if model else ""
        return float(
            re.search(
                rf"^{re.escape(name + labels)} (\S+)",
                self.request("GET", "/metrics")[1].decode(),
                re.MULTILINE,
            )[1]
        )

    def stop(self):
        self.process.terminate()
        status = self.process.wait(timeout=60)
        self.process.stdout.close()
        assert status == 0, self.log.read_text()


def receive(connection):
    with contextlib.closing(connection):
        reply = connection.getresponse()
        body = reply.read()
    return reply.status, json.loads(body) if reply.getheader(
        "Content-Type"
    ) == "application/json" else body


def as_json(**arrays):
    describe = {
        name: (np_to_triton_dtype(array.dtype), array.shape, array.tolist())
        for name, array in arrays.items()
    }
    return {
        "inputs": [
            {"name": name, "datatype": datatype, "shape": shape, "data": data if shape else [data]}
            for name, (datatype, shape, data) in describe.items()
        ]
    }


def factor(server, model="m"):
    """What the model multiplies by, or None if it refuses."""
    status, reply = server.infer(model, as_json(x=X))
    return reply["outputs"][0]["data"][1] if status == 200 else None


def reason(server, model="m", version="1"):
    return wait_for(lambda: server.index().get((model, version), ("", ""))[1])


def countdown(left, **parameters):
    return as_json(left=np.array(left)) | {"parameters": parameters}
