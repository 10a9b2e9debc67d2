"""Requests are joined only where that cannot change their answers."""

import json

import numpy as np
import pytest
from server_support import as_json, receive

SETTINGS = {"max_batch_size": 3, "max_batch_delay_seconds": 30}
ROWS = [np.full((1, 2), value, "float32") * [[1, 2]] for value in (1.0, 2.0, 3.0)]


def script(result):
    return f'@R.function\ndef main(x: R.Tensor(("n", 2), "float32")):\n    return {result}\n'


def answers(server):
    connections = [server.send("m", as_json(x=x.astype("float32"))) for x in ROWS]
    return [receive(connection)[1]["outputs"][0]["data"] for connection in connections]


def test_independent_rows_share_a_call(serve):
    server = serve({"m.py": script("R.cumsum(x, axis=1)"), "m.json": json.dumps(SETTINGS)})
    assert answers(server) == [[1, 3], [2, 6], [3, 9]]
    assert server.metric("nv_inference_exec_count", "m") == 1
    assert "alone" not in server.log.read_text()
    config = server.request("GET", "/v2/models/m/config")[1]
    assert (config["max_batch_size"], config["input"][0]["dims"]) == (3, [2])


@pytest.mark.parametrize("assumes", [False, True])
def test_a_model_that_mixes_rows_runs_each_request_alone(serve, assumes):
    settings = SETTINGS | {"assume_independent_rows": assumes}
    server = serve({"m.py": script("R.nn.softmax(x, axis=0)"), "m.json": json.dumps(settings)})
    assert answers(server) == [[1, 1]] * 3
    assert "runs each request alone" in server.log.read_text()
    assert "nn.softmax at " in server.log.read_text()


@pytest.mark.parametrize(("assumes", "calls"), [(False, 3), (True, 1)])
def test_without_a_proof_only_the_owner_can_allow_joining(serve, assumes, calls):
    settings = SETTINGS | {"assume_independent_rows": assumes}
    unproved = script('R.reshape(R.cumsum(R.flatten(x * R.const(0, "float32"))), x.shape) + x')
    server = serve({"m.py": unproved, "m.json": json.dumps(settings)})
    assert answers(server) == [x[0].tolist() for x in ROWS]
    assert server.metric("nv_inference_exec_count", "m") == calls
    assert ("past cumsum" in server.log.read_text()) != assumes
