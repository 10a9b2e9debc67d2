"""Times an ONNX model in ONNX Runtime as `limber bench --json` does, or saves its results."""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

WARM_UP_NANOSECONDS = 100_000_000
MEASURED_NANOSECONDS = 1_000_000_000
FEWEST_SAMPLES = 5


def sample(call: Callable[[], object], nanoseconds: int, fewest: int) -> list[int]:
    samples: list[int] = []
    deadline = time.perf_counter_ns() + nanoseconds
    while len(samples) < fewest or time.perf_counter_ns() < deadline:
        start = time.perf_counter_ns()
        call()
        samples.append(time.perf_counter_ns() - start)
    return samples


def open_session(
    model: str, threads: int, optimise: bool, save_as: str = "", exact: bool = False
) -> Any:
    """With `save_as`, the graph that the session runs is written there.

    `exact` stops integer sums from saturating on a processor without VNNI.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.optimized_model_filepath = save_as
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output")
    arguments = parser.parse_args()

    session = open_session(arguments.model, arguments.threads, optimise=True)
    inputs = dict(np.load(arguments.inputs))

    results = session.run(None, inputs)
    if arguments.output:
        np.savez(arguments.output, *results)
        return
    sample(lambda: session.run(None, inputs), WARM_UP_NANOSECONDS, 1)
    samples = sample(lambda: session.run(None, inputs), MEASURED_NANOSECONDS, FEWEST_SAMPLES)
    print(json.dumps({"median_ns": statistics.median(samples)}))


if __name__ == "__main__":
    main()
