"""A request may override an initializer, and never sees what another left in memory."""

import numpy as np
import onnx
from server_support import X, as_json, product_model, reason, receive

WEIGHT = np.ones((3, 3), "float32")
ACCUMULATE = """
@I.ir_module
class Module:
    @T.prim_func
    def add_to[n](x: T.Buffer((n,), "float32"), out: T.Buffer((n,), "float32")):
        for i in range(n):
            out[i] += x[i]

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        return -R.call_tir(Module.add_to, (x,), out_ty=R.Tensor((n,), "float32"))
"""


def write_model(repository):
    model = product_model(WEIGHT)
    model.graph.input.append(
        onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, WEIGHT.shape)
    )
    (repository / "m" / "1").mkdir(parents=True)
    onnx.save(model, repository / "m" / "1" / "model.onnx")


def test_a_request_sees_nothing_of_the_one_before(serve):
    client = serve({"m.py": ACCUMULATE}).client()
    client.infer("m", {"x": np.full(500, 42, "float32")})
    assert not client.infer("m", {"x": np.zeros(500, "float32")}).any()


def test_an_override_holds_for_its_own_request_alone(serve, repository):
    write_model(repository)
    server = serve({"m/config.json": '{"max_batch_size": 8, "max_batch_delay_seconds": 0.2}'})
    x = np.eye(3, dtype="float32")  # With as many rows as the weight, which is still not joined.
    feeds = [{"x": x, "w": WEIGHT * 2}, {"x": x, "w": WEIGHT * 3}, {"x": x}]
    replies = map(receive, [server.send("m", as_json(**feed)) for feed in feeds])
    assert [set(reply["outputs"][0]["data"]) for _, reply in replies] == [{2}, {3}, {1}]
    described = server.request("GET", "/v2/models/m")[1]
    assert [tensor["name"] for tensor in described["inputs"]] == ["x"]


def test_a_config_may_list_an_optional_input(serve, repository, transport):
    write_model(repository)
    server = serve({"m/config.pbtxt": 'input { name: "w" dims: [3, 3] optional: true }'})
    client = server.client(transport)
    assert [i["name"] for i in client.plain("get_model_metadata", "m")["inputs"]] == ["w", "x"]
    np.testing.assert_array_equal(client.infer("m", {"x": X}, "y"), X @ WEIGHT)
    np.testing.assert_array_equal(client.infer("m", {"x": X, "w": -WEIGHT}, "y"), X @ -WEIGHT)


def test_an_override_may_change_the_shape_of_a_result(serve, repository):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        g (float[b, 3] x, int64[1] k) => (float[b, c] y) <int64[1] k = {1}>
        { y, places = TopK(x, k) }"""
    (repository / "m" / "1").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(text), repository / "m" / "1" / "model.onnx")
    client = serve({"m/config.pbtxt": "max_batch_size: 4"}).client()
    best = client.infer("m", {"x": X, "k": np.array([2])}, "y")
    np.testing.assert_array_equal(best, X[:, :0:-1])


def test_an_input_without_a_default_cannot_be_optional(serve, repository):
    write_model(repository)
    server = serve({"m/config.pbtxt": 'input { name: "x" optional: true }'}, waits=False)
    assert "no default" in reason(server)
