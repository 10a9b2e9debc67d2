"""Triton's config.pbtxt decides what is served and what clients see, or is refused by name."""

import json

import numpy as np
import onnx
import pytest
from google.protobuf import json_format, text_format
from server_support import (
    LOOKUP,
    X,
    as_json,
    factor,
    product_model,
    reason,
    receive,
    scaling,
    wait_for,
)
from tritonclient.grpc import model_config_pb2
from tritonclient.utils import InferenceServerException

VERSIONS = {f"m/{version}/model.py": scaling(version) for version in (1, 2, 10)}
TWO_RESULTS = """
@R.function
def main(x: R.Tensor(("n", "m"), "float32"), by: R.Tensor(("k",), "float32")):
    return (R.sum(x, axis=1), x + R.sum(by), x)
"""
TUNING = """
instance_group [ { count: 2 kind: KIND_GPU gpus: [ 0 ]
                   rate_limiter { resources [ { name: "R" count: 4 global: True } ] } } ]
optimization {
  graph { level: 1 }
  cuda { graphs: true graph_spec { batch_size: 1 input { key: "x" value { dim: [ 3 ] } } } }
  execution_accelerators { gpu_execution_accelerator : [ {
    name: "tensorrt" parameters { key: "max_workspace_size_bytes" value: "1024" } } ] }
}
parameters { key: "metadata" value: { string_value: "naïve" } }
model_warmup { batch_size: 1 inputs { key: "x" value { dims: 3 zero_data: true } } }
response_cache { enable: true }
metric_tags { key: "team" value: "search" }
model_transaction_policy { decoupled: false }
dynamic_batching {
  preferred_batch_size: [ 2, 4 ]
  priority_levels: 2
  priority_queue_policy { key: 1 value { timeout_action: DELAY } }
}
"""


def served(server):
    return [version for (_, version), (state, _) in server.index().items() if state == "READY"]


def config_of(client):
    """As Triton's own schema reads it, whichever the transport."""
    reply = client.plain("get_model_config", "m")
    return json_format.ParseDict(reply.get("config", reply), model_config_pb2.ModelConfig())


def parsed(text):
    return text_format.Parse(text, model_config_pb2.ModelConfig())


@pytest.mark.parametrize(
    ("policy", "versions"),
    [
        ("", ["10"]),
        ("version_policy { latest { num_versions: 2 } }", ["2", "10"]),
        ("version_policy: { all: {} }", ["1", "2", "10"]),
        ("version_policy: { specific: { versions: [2, 1] } }", ["1", "2"]),
    ],
)
def test_the_version_policy_chooses(serve, policy, versions):
    server = serve(VERSIONS | {"m/config.pbtxt": policy})
    assert [version for _, version in server.index()] == served(server) == versions
    assert factor(server) == int(versions[-1])


def test_a_version_serves_until_its_successor_has_loaded(serve, repository):
    server = serve({"m/1/model.py": scaling(1), "m/config.pbtxt": ""})
    (repository / "m/2").mkdir()
    assert "no model was found" in reason(server, version="2")
    assert server.request("POST", "/v2/repository/models/m/load")[0] == 400
    assert factor(server) == 1
    (repository / "m/2/model.py").write_text(scaling(2))
    wait_for(lambda: served(server) == ["2"])
    (repository / "m/config.pbtxt").write_text("version_policy { specific { versions: 1 } }")
    wait_for(lambda: served(server) == ["1"])
    assert factor(server) == 1


def test_a_broken_config_leaves_the_pinned_version_serving(serve, repository):
    pin = 'default_model_filename: "a.py" version_policy { specific { versions: 1 } }'
    server = serve(VERSIONS | {"m/1/a.py": scaling(7), "m/config.pbtxt": pin})
    (repository / "m/config.pbtxt").write_text(pin[:-1])
    assert "config.pbtxt: line 1" in reason(server) and reason(server, version="10")
    assert (served(server), factor(server)) == (["1"], 7)


@pytest.mark.parametrize("place", ["1/small.onnx", "1/small.onnx/model.onnx", "onnx/small.onnx"])
def test_the_file_that_is_named_is_served(serve, repository, place):
    path = repository / "m" / place
    path.parent.mkdir(parents=True)
    onnx.save(product_model(np.eye(3, dtype="float32") * 2), path)
    usual = repository / "m" / place.split("/")[0] / "model.onnx"
    onnx.save(product_model(np.eye(3, dtype="float32") * 3), usual)
    text = '\ufeff# Größe\r\nname: "m" # ok\r\nbackend: "onnxruntime"\r\n'
    assert factor(serve({"m/config.pbtxt": text + 'default_model_filename: "small.onnx"'})) == 2


def test_clients_see_the_config_and_the_log_names_what_only_tunes(serve, transport):
    text = """name: "m" platform: "limber" backend: "limber" max_batch_size: 4
    input { name: "x" data_type: TYPE_FP32 dims: [1, 1, 3] format: FORMAT_NHWC
            reshape { shape: 3 } }
    output { name: "result_0" data_type: TYPE_FP32 dims: [3] label_filename: "labels.txt" }"""
    server = serve({"m/1/model.py": scaling(2), "m/config.pbtxt": text + TUNING})
    client = server.client(transport)
    assert config_of(client) == parsed(text + TUNING)
    (only,) = client.plain("get_model_metadata", "m")["inputs"]
    assert [*map(int, only["shape"])] == [-1, 1, 1, 3]
    np.testing.assert_array_equal(client.infer("m", {"x": X.reshape(2, 1, 1, 3)}), X * 2)
    assert server.metric("nv_inference_count", "m") == 2
    (line,) = [line for line in server.log.read_text().splitlines() if "no effect" in line]
    assert line.split(": ")[1].split(", ") == [
        "dynamic_batching.preferred_batch_size",
        "dynamic_batching.priority_levels",
        "dynamic_batching.priority_queue_policy",
        "instance_group",
        "metric_tags",
        "model_warmup",
        "optimization",
        "parameters",
        "response_cache",
    ]


def test_dims_and_the_batch_size_bound_a_request(serve, transport):
    text = """max_batch_size: 2
    input [ { name: "by" dims: 1 reshape { shape: [] } },
            { name: "x" dims: [-1, 1] reshape { shape: -1 } } ]
    output [ { name: "result_1" dims: [3] }, { name: "result_0" dims: 1 reshape {} } ]"""
    client = serve({"m/1/model.py": TWO_RESULTS, "m/config.pbtxt": text}).client(transport)
    x, by = X[..., None], np.ones((2, 1), "float32")
    reply = client.triton.infer("m", client.inputs({"x": x, "by": by}))
    assert reply.as_numpy("result_0").tolist() == [[3], [12]]
    assert reply.as_numpy("result_1").tolist() == (X + 2).tolist()
    assert reply.as_numpy("result_2") is None
    for arrays, phrase in [
        ({"x": X, "by": by}, r"input 'x' has shape \(2, 3\), but config.pbtxt declares"),
        ({"x": x[:, :2], "by": by}, r"output 'result_1' has shape \(2, 2\)"),
        ({"x": x[[0] * 3], "by": by[[0] * 3]}, "3 rows, but max_batch_size is 2"),
        ({"x": x, "by": by[:1]}, "'by' has 1 rows, but 'x' has 2"),
    ]:
        with pytest.raises(InferenceServerException, match=phrase):
            client.infer("m", arrays)


def test_tensors_that_are_left_out_come_from_the_model(serve):
    server = serve({"m/1/model.py": TWO_RESULTS, "m/config.pbtxt": "max_batch_size: 8"})
    expected = """input { name: "x" data_type: TYPE_FP32 dims: -1 }
    input { name: "by" data_type: TYPE_FP32 dims: 1 reshape {} }"""
    assert config_of(server.client()).input == parsed(expected).input
    status, reply = server.infer("m", as_json(x=X, by=X[:, :1]))
    assert (status, [output["shape"] for output in reply["outputs"]]) == (
        200,
        [[2, 1], [2, 3], [2, 3]],
    )


def test_a_scalar_is_declared_with_one_element(serve):
    model = '@R.function\ndef main(x: R.Tensor((), "int64")):\n    return x + x\n'
    text = 'input { name: "x" dims: 1 } output { name: "result_0" dims: 1 }'
    client = serve({"m/1/model.py": model, "m/config.pbtxt": text}).client()
    assert client.infer("m", {"x": np.array([4])}).tolist() == [8]


@pytest.mark.parametrize(("settings", "calls"), [({}, 1), ({"max_batch_size": 0}, 2)])
def test_dynamic_batching_joins_requests_unless_the_settings_say_no(serve, settings, calls):
    text = """max_batch_size: 3 dynamic_batching { max_queue_delay_microseconds: 20000000 }
    output { name: "result_0" dims: [1, -1] reshape { shape: -1 } }"""
    files = {"m/1/model.py": LOOKUP, "m/config.pbtxt": text, "m/config.json": json.dumps(settings)}
    server = serve(files)
    connections = [server.send("m", as_json(ids=np.array(ids))) for ids in ([[0]], [[2], [1]])]
    outputs = [receive(connection)[1]["outputs"][0] for connection in connections]
    assert [(output["shape"], output["data"]) for output in outputs] == [
        ([1, 1, 1], [10]),
        ([2, 1, 1], [12, 11]),
    ]
    assert server.metric("nv_inference_exec_count", "m") == calls


def test_requests_run_alone_if_the_model_does_not_keep_their_rows(serve):
    model = scaling(1).replace("return x *", "return R.concat([x, x]) *")
    text = "max_batch_size: 4 dynamic_batching { max_queue_delay_microseconds: 20000000 }"
    server = serve({"m/1/model.py": model, "m/config.pbtxt": text})
    connections = [server.send("m", as_json(x=X + i)) for i in range(2)]
    for i, connection in enumerate(connections):
        assert receive(connection)[1]["outputs"][0]["data"] == (X + i).ravel().tolist() * 2


def test_what_cannot_be_honoured_is_named(serve, repository):
    cases = [
        ("batch_input { }", 'has no supported field "batch_input"'),
        ('platform: "ensemble"\nensemble_scheduling { }', 'line 2: "Config" has no supported'),
        ('cc_model_filenames { key: "7.5" value: "a" }', '"cc_model_filenames"'),
        ("max_bach_size: 1", '"max_bach_size"'),
        ("model_transaction_policy { decoupled: true }", "model_transaction_policy.decoupled is"),
        ('input { name: "x" allow_ragged_batch: true }', "input.allow_ragged_batch is not"),
        ('backend: "python"', "the backend 'python' is not supported"),
        ('platform: "tensorrt_plan"', "the platform 'tensorrt_plan' is not supported"),
        ('name: "other"', "'other' is not that of the model's folder"),
        ("max_batch_size: -1", "max_batch_size is negative"),
        ("version_policy { latest {} }", "chooses no version"),
        ('default_model_filename: "absent.onnx"', "absent.onnx"),
        ('default_model_filename: "../../../outside.py"', "leads outside the repository"),
        ('default_model_filename: "../config.pbtxt"', "must end in .lmb, .onnx or .py"),
        ('input { name: "y" }', "there is no input 'y'; the model has x"),
        ('input { name: "x" } input { name: "x" }', "listed twice"),
        ('input { name: "x" data_type: TYPE_STRING }', "TYPE_STRING, but the model has TYPE_FP32"),
        ('input { name: "x" dims: [3] }', "but the model has float32[n, 3]"),
        ('input { name: "x" dims: [-2, 3] }', "negative size"),
        ('input { name: "x" dims: [-1, 3] format: FORMAT_NCHW }', "needs 3 dims"),
        ('input { name: "x" dims: [4] reshape { shape: [1, 3] } }', "cannot be reshaped"),
        ('input { name: "x" dims: [3] reshape { shape: [-1, 3] } }', "cannot be reshaped"),
    ]
    (repository.parent / "outside.py").write_text(scaling(2))
    (repository / "wide").mkdir()
    (repository / "wide/config.pbtxt").write_text("max_batch_size: 1", encoding="utf-16")
    files = {"fixed/1/model.py": scaling(2).replace('"n"', "2")}
    files["fixed/config.pbtxt"] = "max_batch_size: 2"
    for i, (text, _) in enumerate(cases):
        files |= {f"m{i}/1/model.py": scaling(2), f"m{i}/config.pbtxt": text}
    server = serve(files, waits=False)
    for i, (_, phrase) in enumerate(cases):
        assert phrase in reason(server, f"m{i}")
    assert "save it as UTF-8" in reason(server, "wide")
    assert "needs a first dimension that varies" in reason(server, "fixed")


def test_one_models_folder_is_not_taken_for_a_repository(serve):
    server = serve({"config.pbtxt": "", "1/model.py": scaling(2)}, waits=False)
    assert "serve the folder above it" in reason(server, "1")
