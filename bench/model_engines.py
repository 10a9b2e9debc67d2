"""An engine with one model open, in a process of its own. It answers requests through a pipe."""

import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from peer import open_session, sample
from workloads import ROWS, Feed

Run = Callable[[Feed], list[Any]]
TURN_NANOSECONDS = 250_000_000
SPIN_SECONDS = 0.03  # For an engine's idle threads to stop spinning.


def open_limber(path: Path, threads: int) -> Run:
    import limber

    main = limber.VirtualMachine(limber.load(path), threads=threads)["main"]

    def run(feed: Feed) -> list[Any]:
        results = main(*feed.values())
        return [r.numpy() for r in (results if isinstance(results, tuple) else [results])]

    return run


def open_onnxruntime(path: Path, threads: int, exact: bool = True) -> Run:
    session = open_session(str(path), threads, optimise=True, exact=exact)
    return lambda feed: session.run(None, feed)


def open_openvino(path: Path, threads: int) -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It then sends nothing.
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=True).values())


ENGINES: dict[str, Callable[[Path, int], Run]] = {
    "Limber": open_limber,
    "ONNX Runtime": open_onnxruntime,
    "OpenVINO": open_openvino,
    "saturating ORT": lambda path, threads: open_onnxruntime(path, threads, exact=False),
}
PEERS = ["ONNX Runtime", "OpenVINO"]


def peak_megabytes() -> float:
    found = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[0]) / 1024


def serve(pipe: Connection, engine: str, model: str, path: Path, threads: int) -> None:
    run = ENGINES[engine](path, threads)
    feeds: list[Feed] = []

    def run_all() -> None:
        for feed in feeds:
            run(feed)

    for request in iter(pipe.recv, None):
        if request == "time":
            pipe.send(statistics.median(sample(run_all, TURN_NANOSECONDS, 1)) / 1e6 / len(feeds))
        elif request == "memory":
            pipe.send(peak_megabytes())
        else:
            feeds.clear()
            feeds += ROWS[model][request]()
            run_all()
            # A spread of each result, since a copy of it all would add to the peak.
            pipe.send([np.array(r.flat[:: r.size // 9973 + 1]) for r in run(feeds[-1])])


class Engine:
    """Takes a row's name, which it runs and gives results of, and then "time" or "memory"."""

    def __init__(
        self, engine: str, model: str, path: Path, threads: int, work: Callable[..., None] = serve
    ) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=work, args=(theirs, engine, model, path, threads), daemon=True
        )
        self._process.start()

    def ask(self, request: str) -> Any:
        self._pipe.send(request)
        answer = self._pipe.recv()
        time.sleep(SPIN_SECONDS)
        return answer

    def close(self) -> None:
        self._pipe.send(None)
        self._process.join()


def take_turns(engines: dict[str, Engine], rounds: int) -> dict[str, list[float]]:
    """Each engine's milliseconds in each round, on the row that it ran last."""
    turns = [[engine.ask("time") for engine in engines.values()] for _ in range(rounds)]
    return {
        name: list(times) for name, times in zip(engines, zip(*turns, strict=True), strict=True)
    }
