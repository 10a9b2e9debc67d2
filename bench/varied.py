"""Times many kinds of model beside ONNX Runtime, to find any kind on which Limber is slow."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pictures
from engines import LIMBER, execute, spread
from model_engines import Engine, take_turns
from published import FOLDER, onnx_file
from workloads import VARIED_MODELS, picture_file

PEER = "ONNX Runtime"


def difference(ours: list[Any], theirs: list[Any]) -> float:
    """The greatest, as a share of its result's greatest magnitude."""
    return max(
        float(np.abs(a - b).max() / (np.abs(b).max() or 1))
        for a, b in zip(ours, theirs, strict=True)
    )


def race(model: str, module: Path, threads: int, rounds: int, note: str) -> list[float]:
    engines = {
        name: Engine(name, model, path, threads)
        for name, path in [("Limber", module), (PEER, onnx_file(model))]
    }
    speeds = []
    for row in VARIED_MODELS[model]:
        apart = difference(*(engine.ask(row) for engine in engines.values()))
        times = take_turns(engines, rounds)
        ratios = np.divide(times[PEER], times["Limber"]).tolist()
        speeds.append(statistics.median(ratios))
        label = f"{f'{model}, {row}':26}{threads:<8}{statistics.median(times['Limber']):9.4g}"
        print(f"{label}  {spread(ratios):22}{apart:10.0e}{note}", flush=True)
    for engine in engines.values():
        engine.close()
    return speeds


def measure_varied(models: list[str], arguments: argparse.Namespace) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    np.save(picture_file("sign"), pictures.sign(0))
    sources = {model: onnx_file(model) for model in models}
    print(f"{'':26}{'threads':8}{'ms':>9}  {'speedup':22}{'difference':>10}{'compile, s':>12}")
    speeds = []
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "model.lmb")
        for model, source in sources.items():
            start = time.perf_counter()
            execute(LIMBER, "compile", source, "-o", module)
            note = f"{time.perf_counter() - start:12.1f}"
            for threads in arguments.threads:
                speeds += race(model, module, threads, arguments.rounds, note)
    print(
        f"Beside {PEER}: geometric mean {statistics.geometric_mean(speeds):.2f}, "
        f"lowest {min(speeds):.2f}"
    )
