"""Sequences: state that the server keeps between requests, and gRPC's streams."""

import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from server_support import LOOKUP, X, as_json, factor, reason, scaling, wait_for
from tritonclient.utils import InferenceServerException


def running_total(weight=1):
    """A later input counts for more, so the order of requests shows."""
    return f"""
@R.function
def main(x: R.Tensor(("n",), "int64"), total: R.Tensor(("n",), "int64")):
    picked = R.take(R.const([0, 1, 2, 3], "int64"), x, axis=0)
    after = total * R.const(3, "int64") + picked * R.const({weight}, "int64")
    return after, after
"""


def totals(values, weight=1):
    total = 0
    return [total := total * 3 + value * weight for value in values]


STATE = {"state": {"total": "result_1"}}
TOTAL = {"m.py": running_total(), "m.json": json.dumps(STATE)}

GROWING = """
@R.function
def main(x: R.Tensor(("batch", "new"), "int64"), past_a: R.Tensor(("batch", "old"), "int64")):
    whole = R.concat((past_a, x), axis=1)
    return whole, whole
"""

CACHED = """
@I.ir_module
class Module:
    @R.function(pure=False)
    def new_cache():
        first = R.zeros((1,), "float32")
        return R.call_packed(
            "vm.builtin.attention_kv_cache_create", first, R.shape([4]), 0, ty_args=R.Any
        )

    @R.function(pure=False)
    def main(x: R.Tensor(("n",), "float32"), cache: R.Any):
        same = R.call_packed("vm.builtin.attention_kv_cache_append", cache, x, ty_args=R.Any)
        seen = R.call_packed(
            "vm.builtin.attention_kv_cache_view", same, ty_args=R.Tensor(ndim=1, dtype="float32")
        )
        return R.sum(seen)
"""


def step(server, sequence, x, model="m", **flags):
    """The first output's data, or the status and the error."""
    parameters = {"sequence_id": sequence} | {f"sequence_{k}": v for k, v in flags.items()}
    status, reply = server.infer(model, as_json(x=np.array(x)) | {"parameters": parameters})
    return reply["outputs"][0]["data"] if status == 200 else (status, reply["error"])


def stream_of(server):
    client, replies = server.client("grpc"), queue.Queue()
    client.triton.start_stream(lambda result, error: replies.put(error or result))
    return client, replies


def test_interleaved_sequences_keep_their_own_state(serve, transport):
    server = serve(TOTAL)

    def run(number):
        client, values = server.client(transport), np.random.default_rng(number).integers(4, size=8)
        name = f"call {number}" if number % 2 else number + 1
        seen = [
            client.infer(
                "m",
                {"x": values[i : i + 1]},
                sequence_id=name,
                sequence_start=i == 0,
                sequence_end=i == 7,
            )[0]
            for i in range(8)
        ]
        assert seen == totals(values)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(12)))
    wait_for(lambda: server.metric("limber_sequences", "m") == 0)


def test_clients_see_neither_the_state_nor_its_output(serve):
    server = serve(TOTAL)
    described = server.request("GET", "/v2/models/m")[1]
    assert [port["name"] for port in described["inputs"] + described["outputs"]] == [
        "x",
        "result_0",
    ]
    assert "sequence_batching" in server.request("GET", "/v2/models/m/config")[1]
    seeded = as_json(x=np.array([1]), total=np.array([10]))
    reply = server.infer("m", seeded | {"parameters": {"sequence_id": 1, "sequence_start": True}})[
        1
    ]
    assert [output["data"] for output in reply["outputs"]] == [[31]]
    assert step(server, 1, [0]) == [93]


def test_a_sequence_finishes_on_its_version(serve, repository):
    server = serve(TOTAL)
    assert step(server, 1, [1], start=True) == [1]
    (repository / "m.py").write_text(running_total(100))
    wait_for(lambda: step(server, 2, [1], start=True) == [100])
    assert step(server, 1, [1]) == [4]
    (repository / "m.py").unlink()
    wait_for(lambda: not server.index())
    assert step(server, 1, [1], end=True) == [13]
    assert step(server, 1, [1])[0] == step(server, 3, [1], start=True)[0] == 404


def test_a_request_out_of_turn_is_refused(serve):
    server = serve(TOTAL)
    assert "needs a sequence_id" in step(server, 0, [1], start=True)[1]
    assert "no sequence 5" in step(server, 5, [1])[1]
    assert step(server, 5, [2], start=True, end=True) == [2]
    assert "no sequence 5" in step(server, 5, [1])[1]
    assert [step(server, "5", [1], start=True), step(server, "5", [2], start=True)] == [[1], [2]]
    assert "no sequence 5" in step(server, 5, [1])[1]


def test_a_failed_request_leaves_tensors_as_they_were(serve):
    server = serve(TOTAL)
    assert step(server, 1, [2], start=True) == [2]
    assert "index 9" in step(server, 1, [9])[1]
    assert step(server, 1, [1]) == [7]


def test_a_start_or_an_end_that_fails_leaves_no_sequence(serve):
    server = serve(TOTAL | {"m.json": json.dumps(STATE | {"max_sequences": 1})})
    assert "index 9" in step(server, 1, [9], start=True)[1]
    assert step(server, 2, [1], start=True) == [1]
    assert step(server, 2, [0.5], end=True)[0] == 400
    assert all("no sequence" in step(server, number, [1])[1] for number in (1, 2))


def test_an_id_names_one_sequence_of_a_version(serve):
    server = serve(TOTAL)
    assert step(server, 7, [1], start=True) == [1]
    assert step(server, 7, [2], "m/versions/1", start=True) == [2]
    assert step(server, 7, [0], end=True) == [6]
    assert "no sequence 7" in step(server, 7, [1])[1]


def test_a_sequence_gives_up_its_place_when_its_end_arrives(serve):
    client, replies = stream_of(serve(TOTAL | {"m.json": json.dumps(STATE | {"max_sequences": 1})}))
    inputs = client.inputs({"x": np.array([1])})
    for i in range(100):
        flags = {"sequence_start": i % 2 == 0, "sequence_end": i % 2 == 1}
        client.triton.async_stream_infer("m", inputs, sequence_id=i // 2 + 1, **flags)
    assert [replies.get(timeout=60).as_numpy("result_0")[0] for _ in range(100)] == [1, 4] * 50


def test_sequences_are_limited_in_number_and_idle_time(serve):
    limits = {"max_sequences": 2, "max_sequence_idle_seconds": 3600}
    brief = STATE | {"max_sequence_idle_seconds": 0.05}
    files = {
        "m.json": json.dumps(STATE | limits),
        "b.py": running_total(),
        "b.json": json.dumps(brief),
    }
    server = serve(TOTAL | files)
    assert step(server, 1, [1], start=True) == step(server, 2, [1], start=True) == [1]
    assert step(server, 3, [1], start=True) == (503, "the model is at its limit of 2 sequences")
    assert step(server, 1, [0], end=True) == [3]
    assert step(server, 3, [1], start=True) == step(server, 1, [1], "b", start=True) == [1]
    wait_for(lambda: server.metric("limber_sequences", "b") == 0)
    assert "idle" in step(server, 1, [1], "b")[1]


def test_a_state_that_grows_starts_empty(serve):
    settings = {"state": {"past_*": "result_1"}}
    server = serve({"m.py": GROWING, "m.json": json.dumps(settings)})
    assert step(server, 1, [[1], [2]], start=True) == [1, 2]
    assert step(server, 1, [[3, 4], [5, 6]]) == [1, 3, 4, 2, 5, 6]


def test_a_kv_cache_is_created_for_each_sequence_and_ends_with_a_failure(serve):
    settings = {"state": {"cache": {"create": "new_cache"}}}
    server = serve({"m.py": CACHED, "m.json": json.dumps(settings)})
    one, two = np.ones(1, "float32"), np.ones(2, "float32")
    assert [step(server, 1, two, start=True), step(server, 2, one, start=True)] == [[2], [1]]
    assert [step(server, 1, one), step(server, 2, one)] == [[3], [2]]
    assert step(server, 1, one[None])[0] == 400
    assert "no sequence 1" in step(server, 1, one)[1]


def test_tritons_state_and_control_inputs(serve):
    script = """
@R.function
def main(x: R.Tensor(("b", 1), "int32"), held: R.Tensor(("b", 1), "int32"),
         first: R.Tensor(("b", 1), "int32"), last: R.Tensor(("b", 1), "int32"),
         who: R.Tensor(("b", 1), "int32")):
    return R.concat((held + x, first, last, who), axis=1), held + x
"""
    config = """
max_batch_size: 4
sequence_batching {
  oldest { max_candidate_sequences: 4 }
  control_input [
    { name: "first" control [ { kind: CONTROL_SEQUENCE_START int32_false_true: [ 0, 1 ] } ] },
    { name: "last" control [ { kind: CONTROL_SEQUENCE_END int32_false_true: [ 5, 6 ] } ] },
    { name: "who" control [ { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_INT32 } ] } ]
  state [ { input_name: "held" output_name: "result_1" data_type: TYPE_INT32 dims: [ -1 ]
            initial_state: { data_type: TYPE_INT32 dims: [ 1 ] zero_data: true name: "zeros" } } ]
}"""
    server = serve({"m/1/model.py": script, "m/config.pbtxt": config})
    x = np.array([[2]], "int32")
    assert step(server, 77, x, start=True) == [2, 1, 5, 77]
    assert step(server, 77, x, end=True) == [4, 0, 6, 77]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"totl": "result_1"}, "there is no input 'totl'"),
        ({"total": "next"}, "there is no output 'next'"),
        ({"past*": "result_1"}, "matches no input"),
        ({"total": {"outputs": "result_1"}}, "no 'outputs'"),
    ],
)
def test_a_wrong_state_is_named(serve, state, words):
    assert words in reason(serve(TOTAL | {"m.json": json.dumps({"state": state})}, waits=False))


def test_a_stream_answers_in_order_and_outlives_errors(serve):
    server = serve(TOTAL)
    client, replies = stream_of(server)
    values = np.random.default_rng(0).integers(4, size=(30, 3))
    for i, number in np.ndindex(values.shape):
        inputs = client.inputs({"x": values[i, number : number + 1]})
        client.triton.async_stream_infer("m", inputs, sequence_id=number + 1, sequence_start=i == 0)
        client.triton.async_stream_infer("absent", inputs)
    seen = [replies.get(timeout=60) for _ in range(2 * values.size)]
    assert all("there is no model 'absent'" in error.message() for error in seen[1::2])
    results = np.reshape([reply.as_numpy("result_0") for reply in seen[::2]], values.shape)
    assert results.T.tolist() == [totals(column) for column in values.T]


def test_a_stream_needs_the_token(serve):
    server = serve({"m.py": LOOKUP}, LIMBER_TOKEN="secret")
    _, replies = stream_of(server)
    refusal = replies.get(timeout=60)
    assert isinstance(refusal, InferenceServerException) and "UNAUTHENTICATED" in refusal.status()


def test_streams_that_are_cancelled_or_left_open_hold_nothing_up(serve):
    server = serve({"m.py": scaling(2)}, "--drain-seconds=3600")
    for count in range(0, 60, 6):
        client, _ = stream_of(server)
        for _ in range(count):
            client.triton.async_stream_infer("m", client.inputs({"x": X}))
        time.sleep(count / 5000)
        client.triton.stop_stream(cancel_requests=True)
    assert factor(server) == 2
    client, replies = stream_of(server)
    client.triton.async_stream_infer("m", client.inputs({"x": X}))
    assert replies.get(timeout=60).as_numpy("result_0")[0, 1] == 2
    server.process.terminate()
    assert server.process.wait(timeout=60) == 0
