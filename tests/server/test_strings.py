"""Strings travel as BYTES, in each of the protocol's encodings."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from server_support import Server

MODEL = """
    <ir_version: 10, opset_import: ["" : 19]>
    g (string[n, 1] x) => (string[n, 1] y) <string blank = {""}, string none = {"(none)"}> {
        is_blank = Equal(x, blank)
        y = Where(is_blank, none, x)
    }"""
CONFIG = """max_batch_size: 8 dynamic_batching { max_queue_delay_microseconds: 20000 }
    input { name: "x" data_type: TYPE_STRING dims: 1 }"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strings") / "models"
    (folder / "fill" / "1").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "fill" / "1" / "model.onnx")
    (folder / "fill" / "config.pbtxt").write_text(CONFIG)
    running = Server(folder).wait_until_ready()
    yield running
    running.stop()


def column(*texts):
    return np.array(texts, object)[:, None]


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_raw_bytes(server, transport):
    client = server.client(transport)
    assert client.plain("get_model_metadata", "fill")["outputs"][0]["datatype"] == "BYTES"
    assert client.infer("fill", {"x": column(b"\xff\0", b"")}, "y").tolist() == [
        [b"\xff\0"],
        [b"(none)"],
    ]


def test_json_in_batches(server):
    def ask(rows):
        texts = [f'"é{rows}"'] * rows
        reply = server.infer(
            "fill",
            {"inputs": [{"name": "x", "datatype": "BYTES", "shape": [rows, 1], "data": texts}]},
        )
        assert reply[1]["outputs"][0]["data"] == texts

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(ask, [1, 2, 3] * 4))


@pytest.mark.parametrize(
    ("fields", "tail", "words"),
    [
        ('"data": [1]', b"", "not a string"),
        ('"parameters": {"binary_data_size": 5}', b"\2\0\0\0a", "cut short"),
        ('"parameters": {"binary_data_size": 2}', b"\0\0", "cut short"),
        ('"parameters": {"binary_data_size": 5}', b"\0\0\0\0a", "1 bytes follow"),
        ('"parameters": {"binary_data_size": 0}', b"", "0 were sent"),
    ],
)
def test_malformed_strings(server, fields, tail, words):
    head = f'{{"inputs": [{{"name": "x", "datatype": "BYTES", "shape": [1, 1], {fields}}}]}}'
    status, reply, *_ = server.infer(
        "fill", head.encode() + tail, Inference_Header_Content_Length=len(head)
    )
    assert status == 400 and words in reply["error"]
