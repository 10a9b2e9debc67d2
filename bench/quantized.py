"""Times quantised models beside the peers, and compares each engine's answer with the float one."""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pictures
from engines import LIMBER, execute, spread
from model_engines import Engine, take_turns
from peak import peak_rates
from published import FOLDER, QUANTIZED, onnx_file
from workloads import QUANTIZED_MODELS, operations, picture_file


def error(results: list[Any], original: list[Any]) -> float:
    """The first result's distance from the float model's, as a share of its length."""
    return float(np.linalg.norm(results[0] - original[0]) / np.linalg.norm(original[0]))


def float_results(model: str) -> dict[str, list[Any]]:
    engine = Engine("ONNX Runtime", model, onnx_file(QUANTIZED[model][0]), 2)
    results = {row: engine.ask(row) for row in QUANTIZED_MODELS[model]}
    engine.close()
    return results


def measure_quantized(models: list[str], arguments: argparse.Namespace) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for draw in pictures.photograph, pictures.sign:
        np.save(picture_file(draw.__name__), draw(0))
    sources = {model: onnx_file(model) for model in models}
    peers = [*arguments.peers, "saturating ORT"]
    speeds: dict[str, list[float]] = {peer: [] for peer in peers}
    with tempfile.TemporaryDirectory() as folder:
        peak, bandwidth = (
            max(peak_rates(Path(folder), 3, kind)) for kind in ("Integers", "Memory")
        )
        print(f"One core's peaks are {peak:.0f} GOP/s in exact int8, and {bandwidth:.0f} GB/s.")
        print("The two shares are of those. The error is from the float model's result.")
        names = "".join(f"{peer:21}" for peer in peers)
        print(f"{'':30}{'threads':8}{'ms':>7}{'ops':>5}{'GB/s':>5}  {names}peak MB; error")
        module = Path(folder, "model.lmb")
        for model, source in sources.items():
            execute(LIMBER, "compile", source, "-o", module, "--target", arguments.target)
            size = module.stat().st_size
            print(f"{model}: the module is {size / source.stat().st_size:.2f} times its source")
            originals = float_results(model)
            for threads in arguments.threads:
                paths = {"Limber": module} | dict.fromkeys(peers, source)
                engines = {name: Engine(name, model, path, threads) for name, path in paths.items()}
                for row, original in originals.items():
                    errors = [error(engine.ask(row), original) for engine in engines.values()]
                    times = take_turns(engines, arguments.rounds)
                    milliseconds = statistics.median(times["Limber"])
                    line = f"{f'{model}, {row}':30}{threads:<8}{milliseconds:7.1f}"
                    for work, limit in (operations(model, row), peak), (size, bandwidth):
                        line += f"{work / (milliseconds * 1e6) / (limit * threads):5.0%}"
                    line += "  "
                    for peer in peers:
                        ratios = np.divide(times[peer], times["Limber"]).tolist()
                        speeds[peer].append(statistics.median(ratios))
                        line += f"{spread(ratios):21}"
                    line += " / ".join(f"{e.ask('memory'):.0f}" for e in engines.values())
                    print(f"{line}; {' / '.join(f'{e:.4f}' for e in errors)}", flush=True)
                for engine in engines.values():
                    engine.close()
    for peer, ratios in speeds.items():
        mean = statistics.geometric_mean(ratios)
        print(f"Beside {peer}: geometric mean {mean:.2f}, lowest {min(ratios):.2f}")
