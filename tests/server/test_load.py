"""Queues, deadlines, cancellation, memory, batches and draining."""

import contextlib
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from server_support import COUNTDOWN, LOOKUP, X, as_json, countdown, receive, scaling, wait_for
from tritonclient.utils import InferenceServerException

FAILURES, PENDING = "nv_inference_request_failure", "nv_inference_pending_request_count"
ROWS_TO_ZERO = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n",), "int64")) -> R.Tensor(("n",), "int64"):
        zero = R.const(0, "int64")
        if R.equal(R.max(R.abs(x)), zero):
            result = x
        else:
            result = Module.main(R.where(R.equal(x, zero), x, x - R.const(1, "int64")))
        return result
"""
OUTER = """
@R.function
def main(x: R.Tensor(("n",), "float32")):
    return R.expand_dims(x, 0) * R.expand_dims(x, 1)
"""


def occupy(server):
    """Returns once an endless request has the only worker."""
    connection = server.send("m", countdown(-1))
    wait_for(lambda: server.infer("m", countdown(0, timeout=50_000))[0] == 504)
    return connection


def test_a_full_queue_refuses_and_a_client_that_leaves_frees_its_place(serve):
    server = serve({"m.py": COUNTDOWN, "other.py": scaling(2)}, "--threads=1", "--max-queue=2")
    running = occupy(server)
    staying, leaving = server.send("m", countdown(5)), server.send("m", countdown(-1))
    wait_for(lambda: server.metric(PENDING, "m") == 2)
    assert server.infer("m", countdown(0)) == (
        503,
        {"error": "the queue is full, at its limit of 2"},
    )
    with pytest.raises(InferenceServerException, match="UNAVAILABLE.*queue is full"):
        server.client("grpc").infer("m", {"left": np.array(0)})
    other = server.send("other", as_json(x=X))
    leaving.close()
    wait_for(lambda: server.metric(PENDING, "m") == 1)
    running.close()
    assert receive(staying)[0] == receive(other)[0] == 200


def test_deadlines_come_from_the_request_the_model_or_grpc(serve, transport):
    files = {"m.py": COUNTDOWN, "brief.py": COUNTDOWN, "brief.json": '{"timeout_seconds": 0.05}'}
    server = serve(files, "--timeout-seconds=0")
    client = server.client(transport)
    cases = [("m", {"timeout": 50_000}), ("brief", {})]
    if transport == "grpc":
        cases.append(("m", {"client_timeout": 1}))
    for model, options in cases:
        with pytest.raises(InferenceServerException, match="(504|DEADLINE_EXCEEDED)"):
            client.infer(model, {"left": np.array(-1)}, **options)
    wait_for(lambda: server.metric(FAILURES, "m") == len(cases) - 1)


def test_a_memory_limit_fails_only_the_large_request(serve):
    server = serve({"m.py": OUTER, "m.json": '{"memory_limit_bytes": 1000000}'})
    status, reply = server.infer("m", as_json(x=np.ones(1000, "float32")))
    assert status == 400 and "memory limit of 1000000" in reply["error"]
    assert server.infer("m", as_json(x=np.ones(100, "float32")))[0] == 200


def test_calls_that_share_a_memory_limit_do_not_fail_each_other(serve):
    server = serve(
        {"m.py": OUTER, "m.json": '{"memory_limit_bytes": 3000000, "max_running": 2}'},
        "--threads=2",
    )
    with ThreadPoolExecutor(3) as pool:
        replies = pool.map(
            lambda _: server.infer("m", as_json(x=np.ones(500, "float32"))), range(12)
        )
    assert [status for status, _ in replies] == [200] * 12


def test_limits_hold_across_a_reload(serve):
    server = serve({"m.py": COUNTDOWN, "m.json": '{"max_running": 1}'}, "--threads=2")
    running = occupy(server)
    assert server.request("POST", "/v2/repository/models/m/load")[0] == 200
    assert server.infer("m", countdown(0, timeout=50_000))[0] == 504
    running.close()


def test_an_unread_reply_counts_against_the_server_and_is_still_sent_after_sigterm(serve):
    server = serve({"m.py": OUTER}, "--max-held-bytes=1000000")
    request = as_json(x=np.ones(3000, "float32")) | {"parameters": {"binary_data_output": True}}
    unread = server.send("m", request)
    wait_for(lambda: server.infer("m", as_json(x=X[0]))[0] == 503)
    server.process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        server.process.wait(timeout=2.5)
    assert receive(unread)[1].endswith(np.ones(3000**2, "float32").tobytes())
    server.process.wait(timeout=60)


def start_upload(server, header):
    """Returns once the server has read the headers, and waits for the body."""
    connection = server.connect()
    connection.sendall(
        b"POST /v2/models/m/infer HTTP/1.1\r\nExpect: 100-continue\r\n%s\r\n\r\n" % header
    )
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    return connection


def has_been_read(connection):
    """Whether the kernel's queues at both ends are empty."""
    ports = {f"{end[1]:04X}" for end in (connection.getsockname(), connection.getpeername())}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return all(row[4] == "00000000:00000000" for row in rows if {row[1][-4:], row[2][-4:]} == ports)


def padded(size):
    return json.dumps(as_json(x=X)).ljust(size)


@pytest.mark.parametrize("header", [b"Transfer-Encoding: chunked", b"Content-Length: 67108864"])
def test_stalled_uploads_hold_no_more_than_they_sent(serve, header):
    server = serve({"m.py": scaling(2)})
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(start_upload(server, header)).sendall(b"1\r\n \r\n")
        assert server.infer("m", padded(100_000))[0] == 200
        assert server.infer("m", iter([padded(0).encode()]))[0] == 200


def test_bytes_that_have_arrived_count_until_their_client_leaves(serve):
    server = serve({"m.py": scaling(2)}, "--max-held-bytes=300000")
    with start_upload(server, b"Content-Length: 1000000") as stalled:
        stalled.sendall(bytes(250_000))
        # The upload that passes the limit is the one that is refused.
        wait_for(lambda: has_been_read(stalled))
        status, reply = server.infer("m", padded(100_000))
        assert status == 503 and "limit of 300000" in reply["error"]
        assert server.infer("m", padded(0))[0] == 200
    wait_for(lambda: server.infer("m", padded(400_000))[0] == 200)


def test_an_endless_chunk_header_is_refused(serve):
    with start_upload(serve({}), b"Transfer-Encoding: chunked") as connection:
        connection.sendall(b"1;" + b"x" * 200_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def batching(serve, size):
    settings = {"max_batch_size": size, "max_batch_delay_seconds": 20}
    return serve({"m.py": LOOKUP, "m.json": json.dumps(settings)})


def look_up_together(server, *requests):
    connections = [server.send("m", as_json(ids=np.array(ids))) for ids in requests]
    replies = [receive(connection)[1] for connection in connections]
    return [reply.get("error") or reply["outputs"][0]["data"] for reply in replies]


def test_requests_of_equal_trailing_shape_share_a_call(serve):
    server = batching(serve, 3)
    results = look_up_together(server, [[0, 1]], [[2], [1]], [[2, 2], [1, 0]], [[0]])
    assert results == [[10, 11], [12, 11], [12, 12, 11, 10], [10]]
    assert server.metric("nv_inference_exec_count", "m") == 2
    assert server.metric("nv_inference_count", "m") == 6
    assert look_up_together(server, [[1]] * 4) == [[11] * 4]


def test_a_bad_request_does_not_spoil_its_batch(serve):
    first, bad, last = look_up_together(batching(serve, 3), [[0]], [[7]], [[2]])
    assert (first, last) == ([10], [12])
    assert "index 7 is out of range" in bad


def test_a_request_that_waits_for_company_keeps_its_deadline(serve):
    request = as_json(ids=np.array([[1]])) | {"parameters": {"timeout": 2_000_000}}
    server = batching(serve, 3)
    patient = server.send("m", as_json(ids=np.array([[1, 1]])))
    wait_for(lambda: server.metric(PENDING, "m") == 1)
    assert server.infer("m", request)[0] == 200
    patient.close()


def test_an_endless_row_does_not_hold_up_its_batch(serve):
    settings = {"max_batch_size": 2, "max_batch_delay_seconds": 20, "assume_independent_rows": True}
    server = serve({"m.py": ROWS_TO_ZERO, "m.json": json.dumps(settings)}, "--threads=2")
    endless = server.send("m", as_json(x=np.array([-1])))
    wait_for(lambda: server.metric(PENDING, "m") == 1)
    assert (
        server.infer("m", as_json(x=np.array([3])) | {"parameters": {"timeout": 3_000_000}})[0]
        == 200
    )
    endless.close()


def test_a_model_whose_rows_meet_cannot_batch(serve):
    text = OUTER.replace("return R.expand_dims(x, 0)", "return R.expand_dims(R.concat([x, x]), 0)")
    server = serve({"m.py": text, "m.json": '{"max_batch_size": 2}'}, waits=False)
    assert "and no other" in wait_for(lambda: server.index()["m", "1"][1])


def test_sigterm_finishes_what_was_accepted(serve):
    server = serve({"m.py": COUNTDOWN}, "--threads=1")
    running, waiting = occupy(server), server.send("m", countdown(5))
    wait_for(lambda: server.metric(PENDING, "m") == 1)
    server.process.send_signal(signal.SIGTERM)
    wait_for(lambda: "draining" in server.log.read_text())
    running.close()
    assert receive(waiting)[0] == 200
    assert server.process.wait(timeout=60) == 0


def test_draining_has_a_limit(serve):
    server = serve({"m.py": COUNTDOWN}, "--threads=1", "--drain-seconds=0.1")
    running = occupy(server)
    server.process.send_signal(signal.SIGTERM)
    assert receive(running)[0] == 503
    assert server.process.wait(timeout=60) == 0


def test_a_short_soak():
    script = Path(__file__).with_name("soak.py")
    subprocess.run(
        [sys.executable, script, "--seconds=10", "--reloads=24"], check=True, timeout=600
    )
