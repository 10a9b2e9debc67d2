"""The protocol's calls, and a clear refusal of every bad request."""

import gzip
import json

import grpc
import ml_dtypes
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from server_support import LOOKUP, Server, X, as_json, scaling
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float16", "float32", "float64", "bfloat16"]
MIXED = """
@R.function
def main(pair: R.Tuple(R.Tensor(("n",), "float32"), R.Shape(ndim=2)), by: R.Prim("float32")):
    return (R.reshape(pair[0], pair[1]), (R.shape_of(pair[0]), by))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protocol") / "models"
    folder.mkdir()
    files = {"double": scaling(2), "a b%é": scaling(3), "lookup": LOOKUP, "mixed": MIXED}
    for dtype in DTYPES:
        files[dtype] = f'@R.function\ndef main(x: R.Tensor(("n",), "{dtype}")):\n    return x\n'
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    started = Server(folder, "--max-body-bytes=100000").wait_until_ready()
    yield started
    for client in started.clients:
        client.triton.close()
    started.stop()


def extremes(dtype):
    if dtype == "bool":
        return np.array([True, False])
    if "int" in dtype:
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    limits = ml_dtypes.finfo(dtype)
    return np.array([limits.min, limits.smallest_subnormal, -0.0, 0.1, np.inf, np.nan], dtype)


def test_health_and_descriptions(server, transport):
    client = server.client(transport)
    triton = client.triton
    assert triton.is_server_live() and triton.is_server_ready()
    assert triton.is_model_ready("double") and triton.is_model_ready("double", "1")
    assert not triton.is_model_ready("double", "2") and not triton.is_model_ready("absent")
    assert "binary_tensor_data" in client.plain("get_server_metadata")["extensions"]
    metadata = client.plain("get_model_metadata", "double")
    (only,) = metadata["inputs"]
    assert (only["name"], only["datatype"], [*map(int, only["shape"])]) == ("x", "FP32", [-1, 3])
    assert metadata["versions"] == ["1"]
    config = client.plain("get_model_config", "lookup")
    (only,) = config.get("config", config)["output"]
    assert (only["data_type"], [*map(int, only["dims"])]) == ("TYPE_INT32", [-1, -1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_survives_as_bytes(server, transport, dtype):
    for sent in extremes(dtype), extremes(dtype)[:0]:
        received = server.client(transport).infer(dtype, {"x": sent})
        assert (received.dtype, received.shape, received.tobytes()) == (
            sent.dtype,
            sent.shape,
            sent.tobytes(),
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_survives_as_json(server, dtype):
    sent = extremes(dtype)
    text = json.dumps(as_json(x=sent)).replace("Infinity", '"Infinity"').replace("NaN", '"NaN"')
    status, reply = server.infer(dtype, text)
    assert status == 200, reply
    data = reply["outputs"][0]["data"]
    assert (
        np.array(data, "float64" if "float" in dtype else dtype).astype(dtype).tobytes()
        == sent.tobytes()
    )


def test_json_may_be_as_python_or_an_editor_writes_it(server):
    request = as_json(x=np.array([np.nan, np.inf, -np.inf, 1], "float32"))
    request["id"] = 'NaN " -Infinity \\'
    for mark in "", "\ufeff":
        status, reply = server.infer(
            "float32", (mark + json.dumps(request, sort_keys=True)).encode()
        )
        assert (status, reply.get("id")) == (200, request["id"])
        assert reply["outputs"][0]["data"] == ["NaN", "Infinity", "-Infinity", 1]


def test_tuples_shapes_and_scalars_are_tensors(server, transport):
    client = server.client(transport)
    arrays = {"by": np.array(0.5, "float32"), "pair.1": np.array([3, 2]), "pair.0": X.ravel()}
    wanted = [client.api.InferRequestedOutput(name) for name in ("result_2", "result_1")]
    reply = client.triton.infer("mixed", client.inputs(arrays), outputs=wanted, request_id='"7"\n')
    assert reply.as_numpy("result_0") is None
    assert (reply.as_numpy("result_1").tolist(), reply.as_numpy("result_2").tolist()) == ([6], 0.5)
    response = reply.get_response()
    assert (response["id"] if transport == "http" else response.id) == '"7"\n'
    np.testing.assert_array_equal(client.infer("mixed", arrays), X.reshape(3, 2))


def test_compression_odd_names_and_raw_bodies(server, transport):
    option = "request_compression_algorithm" if transport == "http" else "compression_algorithm"
    for algorithm in "gzip", "deflate":
        result = server.client(transport).infer("a b%é", {"x": X}, **{option: algorithm})
        np.testing.assert_array_equal(result, X * 3)
    status, body = server.infer("double", X.tobytes(), Inference_Header_Content_Length="0")
    assert status == 200 and body.endswith((X * 2).tobytes())


def changed(**fields):
    return {"inputs": [as_json(x=X)["inputs"][0] | fields]}


def binary(size, payload):
    header = json.dumps(changed(data=None, parameters={"binary_data_size": size})).encode()
    return header + payload, {"Inference_Header_Content_Length": str(len(header))}


BAD = {
    "shape": (as_json(x=X.T), "dimension 1 of (3, 2) is 2, but must be 3"),
    "rank": (as_json(x=X.ravel()), "expected rank 2"),
    "negative": (changed(shape=[-2, -3]), "negative size"),
    "huge": (changed(shape=[2**40, 3]), "has 3298534883328 elements, but 6 were sent"),
    "overflow": (changed(shape=[2**62, 2**62]), "overflows"),
    "dtype": (changed(datatype="FP64"), "must be FP32, but is FP64"),
    "bytes dtype": (changed(datatype="BYTES"), "not a string"),
    "fraction": (changed(datatype="INT8", data=[0.5] * 6), "0.5 does not fit in INT8"),
    "range": (changed(datatype="UINT64", data=[-1] * 6), "-1 does not fit in UINT64"),
    "integer NaN": (changed(datatype="INT8", data=[np.nan] * 6), "nan does not fit in INT8"),
    "signed NaN": (json.dumps(changed(data=[np.nan] * 6)).replace("NaN", "-NaN"), "not valid JSON"),
    "too large": (changed(data=[1e300] * 6), "1e+300 does not fit in FP32"),
    "nesting": (changed(data=X.T.tolist()), "neither flat nor nested as (2, 3)"),
    "text": (changed(data=["1"] * 6), "not a FP32"),
    "name": (changed(name="y"), "there is no input 'y'; the model has x"),
    "missing": ({"inputs": []}, "input 'x' is missing"),
    "twice": ({"inputs": changed()["inputs"] * 2}, "given twice"),
    "output": (changed() | {"outputs": [{"name": "z"}]}, "there is no output 'z'"),
    "shared memory": (changed(parameters={"shared_memory_region": "r"}), "not supported"),
    "no inputs": ({}, "has no 'inputs'"),
    "empty": (b"", "not valid JSON"),
    "cut": (json.dumps(changed())[:-3], "not valid JSON"),
    "not UTF-8": (b'{"id": "\xff"}', "not valid JSON"),
    "list": (b"[]", "must be a JSON object"),
    "deepest": (b"[" * 32 + b"1" + b"]" * 32, "must be a JSON object"),
    "too deep": (b"[" * 33 + b"1" + b"]" * 33, "limit of 32"),
    "few bytes": (binary(20, bytes(20)), "takes 24 bytes, but 20 were sent"),
    "absent bytes": (binary(24, bytes(20)), "only 20 bytes are left"),
    "extra bytes": (binary(24, bytes(25)), "1 bytes of the body belong to no input"),
    "header length": ((b"{}", {"Inference_Header_Content_Length": "3"}), "the body has 2 bytes"),
    "damaged gzip": ((gzip.compress(b"{}")[:-4], {"Content_Encoding": "gzip"}), "cut short"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_request_gets_400_and_its_cause(server, case):
    body, phrase = BAD[case]
    body, headers = body if isinstance(body, tuple) else (body, {})
    status, reply = server.infer("double", body, **headers)
    assert status == 400 and phrase in reply["error"], reply
    assert server.infer("double", changed())[1]["outputs"][0]["data"] == (X * 2).ravel().tolist()


def test_clients_raise_limbers_messages(server, transport):
    client = server.client(transport)
    invalid, unknown = ("400", "404") if transport == "http" else ("INVALID_ARGUMENT", "NOT_FOUND")
    for model, arrays, status, phrase in [
        ("double", {"x": X.T}, invalid, "is 2, but must be 3"),
        ("double", {"x": X.astype("int32")}, invalid, "must be FP32"),
        ("double", {"y" * 20000: X}, invalid, "the model has x"),
        ("lookup", {"ids": np.array([[3]])}, invalid, "index 3 is out of range"),
        ("absent", {"x": X}, unknown, "there is no model 'absent'"),
    ]:
        with pytest.raises(InferenceServerException, match=phrase) as caught:
            client.infer(model, arrays)
        assert status in caught.value.status()


def test_grpc_takes_typed_contents_and_counts_bytes(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}") as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)

        def infer(contents=None, raw=()):
            tensor = {"name": "x", "datatype": "INT8", "shape": [2], "contents": contents}
            request = service_pb2.ModelInferRequest(
                model_name="int8", inputs=[tensor], raw_input_contents=raw
            )
            return stub.ModelInfer(request).raw_output_contents

        assert infer({"int_contents": [-1, 2]}) == [b"\xff\x02"]
        for arguments, phrase in [
            ([{"int_contents": [1, 200]}], "200 does not fit in INT8"),
            ([{"fp32_contents": [1, 2]}], "but 0 were sent"),
            ([None, [b"abc"]], "takes 2 bytes"),
            ([None, [b"ab", b"ab"]], "1 inputs, but 2"),
            ([None, [bytes(100001)]], "larger than max"),
        ]:
            with pytest.raises(grpc.RpcError, match=phrase):
                infer(*arguments)


def test_routes_and_sizes_that_are_refused(server):
    assert server.request("GET", "/v2/nothing")[0] == 404
    assert server.request("GET", "/v2/models/double/infer")[0] == 405
    assert server.request("GET", "/v2/models/%zz")[0] == 400
    assert server.request("GET", "/v2/models/%ff%00")[0] == 404
    assert server.request("GET", "/v2", Padding="x" * 20000)[0] == 400
    assert server.infer("double", bytes(100001))[0] == 413
    assert server.infer("double", gzip.compress(bytes(100001)), Content_Encoding="gzip")[0] == 413
    with server.connect() as connection:
        connection.sendall(b"not HTTP\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_requests_can_be_pipelined_chunked_and_announced(server):
    body = json.dumps(changed()).encode()
    head = b"POST /v2/models/double/infer HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    with server.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert replies.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(chunks + head + b"Connection: close\r\n\r\n" + chunks)
        assert replies.read().count(b"[0.0,2,4,6,8,10]") == 2


def test_statistics_and_metrics_count_and_no_client_adds_a_label(server, transport):
    def samples():
        families = text_string_to_metric_families(server.request("GET", "/metrics")[1].decode())
        return {(s.name, s.labels.get("model")): s.value for f in families for s in f.samples}

    client, before = server.client(transport), samples()
    client.infer("double", {"x": X})
    for model in "double", 'new"} 1\nforged 1':
        with pytest.raises(InferenceServerException):
            client.infer(model, {"x": X.T})
    after = samples()
    assert after.keys() == before.keys()
    assert "forged" not in server.log.read_text()
    successes = ("nv_inference_request_success_total", "double")
    for key in (
        successes,
        ("nv_inference_request_failure_total", "double"),
        ("limber_unrouted_requests_total", None),
    ):
        assert after[key] == before[key] + 1
    (statistics,) = client.plain("get_inference_statistics", "double")["model_stats"]
    assert int(statistics["inference_stats"]["queue"]["count"]) == after[successes]
