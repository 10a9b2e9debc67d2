"""Soaks a server on loopback with good and bad requests, streams, dropped connections and reloads.

It fails if a good request does, or gets a wrong answer, and reports how resident memory grew.
"""

import argparse
import collections
import json
import os
import queue
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from server_support import (
    COUNTDOWN,
    LIMBER,
    Client,
    Server,
    as_json,
    countdown,
    product_model,
    wait_for,
)
from test_stateful import STATE, running_total, totals

WIDTH = 256
# Small integers, so that every product is exact. Each model flips between the two.
WEIGHTS = np.random.default_rng(0).integers(-3, 4, (2, WIDTH, 4 * WIDTH)).astype("float32")
FILES = {"plain": "plain.lmb", "batched": "batched.lmb", "source": "weights.bin"}


def prepare(scratch):
    folder = scratch / "models"
    folder.mkdir()
    for i, weight in enumerate(WEIGHTS):
        onnx.save(product_model(weight), scratch / f"{i}.onnx")
        subprocess.run([LIMBER, "compile", f"{i}.onnx", "-o", f"{i}.lmb"], cwd=scratch, check=True)
        weight.tofile(scratch / f"{i}.bin")
    for name in "plain", "batched":
        (folder / FILES[name]).write_bytes((scratch / "0.lmb").read_bytes())
    onnx.save(
        product_model(WEIGHTS[0]),
        folder / "source.onnx",
        save_as_external_data=True,
        location=FILES["source"],
    )
    (folder / "batched.json").write_text('{"max_batch_size": 64, "max_batch_delay_seconds": 0.002}')
    (folder / "total.py").write_text(running_total())
    (folder / "total.json").write_text(json.dumps(STATE | {"max_sequence_idle_seconds": 5}))
    (folder / "endless.py").write_text(COUNTDOWN)
    return folder


def random_input(random):
    return random.integers(-3, 4, (int(2 ** random.uniform(0, 7)), WIDTH)).astype("float32")


def good(server, random, client):
    x = random_input(random)
    y = client.infer(random.choice(list(FILES)), {"x": x}, "y")
    assert any(np.array_equal(y, x @ weight) for weight in WEIGHTS), "a wrong answer"


def streamed(server, random, client):
    """A sequence on a stream. Half are left to time out."""
    replies, values = queue.Queue(), random.integers(4, size=(random.integers(1, 20), 1))
    name, ends = int(random.integers(1, 2**62)), bool(random.integers(2))
    client.triton.start_stream(lambda result, error: replies.put(error or result))
    for i, x in enumerate(values):
        flags = {"sequence_start": i == 0, "sequence_end": ends and i == len(values) - 1}
        client.triton.async_stream_infer(
            "total", client.inputs({"x": x}), sequence_id=name, **flags
        )
    assert [replies.get(timeout=60).as_numpy("result_0") for _ in values] == totals(values)
    client.triton.stop_stream(cancel_requests=not ends)


def bad(server, random, client):
    x = random_input(random)[:2]
    text = json.dumps(as_json(x=x))
    bodies = [
        as_json(x=x[:, 1:]),
        as_json(x=x.astype("int8")),
        as_json(z=x),
        text[: random.integers(len(text))],
        random.bytes(50),
    ]
    assert server.infer(random.choice(list(FILES)), bodies[random.integers(len(bodies))])[0] == 400


def dropped(server, random, client):
    way = random.integers(4)
    if way == 0:
        server.send("endless", countdown(-1)).close()
    elif way == 1:
        server.send("batched", as_json(x=random_input(random)[:2])).close()
    else:
        with server.connect("http" if way == 2 else "grpc") as connection:
            connection.sendall(
                b"POST /v2/models/plain/infer HTTP/1.1\r\nContent-Length: 9999\r\n\r\n{"
            )


def reload(server, folder, number):
    name = list(FILES)[number % len(FILES)]
    way = ["load call", "cp", "rename", "cp"][number // len(FILES) % 4]
    live = folder / FILES[name]
    newer = folder.parent / f"{number // len(FILES) % 2}{live.suffix}"
    before = server.metric("limber_model_loads_total", name)
    if way == "load call":
        assert server.request("POST", f"/v2/repository/models/{name}/load")[0] == 200
    else:
        subprocess.run(["cp", newer, live if way == "cp" else folder / ".next"], check=True)
        if way == "rename":
            os.replace(folder / ".next", live)
    wait_for(lambda: server.metric("limber_model_loads_total", name) > before)
    return way


def soak(scratch, seconds, reloads):
    folder = prepare(scratch)
    flags = [
        f"--keep-failures={scratch / 'kept'}",
        "--max-failure-bytes=10000000",
        f"--access-log={os.devnull}",
    ]
    server = Server(folder, "--poll-seconds=0.05", *flags).wait_until_ready()
    has_ended, ways, resident = threading.Event(), collections.Counter(), []

    def repeat(seed, action, transport, pause):
        random, client, count = (
            np.random.default_rng(seed),
            Client(transport, server.ports[transport]),
            0,
        )
        while not has_ended.wait(pause):
            action(server, random, client)
            count += 1
        client.triton.close()
        return collections.Counter({action.__name__: count})

    roles = [(good, "http", 0.002), (good, "grpc", 0.002)] * 2 + [
        (streamed, "grpc", 0.02),
        (bad, "http", 0.02),
        (dropped, "http", 0.02),
    ]
    try:
        with ThreadPoolExecutor(len(roles)) as pool:
            clients = [pool.submit(repeat, seed, *role) for seed, role in enumerate(roles)]
            start = time.monotonic()
            try:
                for number in range(reloads):
                    ways[reload(server, folder, number)] += 1
                    time.sleep(max(0, start + (number + 1) * seconds / reloads - time.monotonic()))
                    resident.append(server.metric("process_resident_memory_bytes"))
                    if any(client.done() for client in clients):
                        break
            finally:
                has_ended.set()
            counts = sum((client.result() for client in clients), collections.Counter())
    finally:
        server.stop()

    assert len(counts) == 4
    tenth = max(len(resident) // 10, 1)
    early, late = (
        statistics.median(resident[tenth : 2 * tenth]),
        statistics.median(resident[-tenth:]),
    )
    print(f"{time.monotonic() - start:.0f} s. Requests: {dict(counts)}. Reloads: {dict(ways)}.")
    print(f"Resident: {early / 1e6:.1f} MB in the second tenth, {late / 1e6:.1f} MB in the last.")
    print(f"Growth: {late / early - 1:+.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900)
    parser.add_argument("--reloads", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        soak(Path(name), arguments.seconds, arguments.reloads)
