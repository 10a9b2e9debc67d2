"""Times published models in Limber, ONNX Runtime and OpenVINO, which take turns."""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from engines import LIMBER, compile_cost, spread
from model_costs import measure_costs
from model_engines import PEERS, Engine, take_turns
from peak import peak_rates
from published import onnx_file
from workloads import MODELS, QUANTIZED_MODELS, ROWS, VARIED_MODELS, operations

TOLERANCE = 1e-3  # Of a result's greatest magnitude. `./dev models` looks more closely.
PLOT = Path(LIMBER).with_name("models.png")


@dataclass
class Measurement:
    label: str
    threads: int
    times: dict[str, list[float]]  # Milliseconds in each round, by engine.
    megabytes: dict[str, float]
    operations: float

    def speed_beside(self, peer: str) -> list[float]:
        return [b / a for a, b in zip(self.times["Limber"], self.times[peer], strict=True)]


def compile_and_report(model: str, module: Path) -> None:
    # From a fresh process, because this one is large if it has exported a model.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        _, megabytes = pool.apply(compile_cost, (onnx_file(model), module))
    print(f"{model}: the compiler's peak is {megabytes:.0f} MB", flush=True)


def measure(
    model: str, module: Path, threads: int, peers: list[str], rounds: int, peak: float
) -> list[Measurement]:
    paths = {"Limber": module} | dict.fromkeys(peers, onnx_file(model))
    engines = {name: Engine(name, model, path, threads) for name, path in paths.items()}
    rows = []
    for row in MODELS[model]:
        results = {name: engine.ask(row) for name, engine in engines.items()}
        for peer in peers:
            for ours, theirs in zip(results["Limber"], results[peer], strict=True):
                if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
                    sys.exit(f"{model}, {row}: the results of {peer} differ")
        times = take_turns(engines, rounds)
        megabytes = {name: engine.ask("memory") for name, engine in engines.items()}
        rows.append(
            Measurement(f"{model}, {row}", threads, times, megabytes, operations(model, row))
        )
        print_row(rows[-1], peers, peak)
    for engine in engines.values():
        engine.close()
    return rows


def print_row(row: Measurement, peers: list[str], peak: float) -> None:
    milliseconds = statistics.median(row.times["Limber"])
    share = row.operations / (milliseconds * 1e6) / (peak * row.threads)
    speeds = "".join(f"{spread(row.speed_beside(peer)):21}" for peer in peers)
    memory = " / ".join(f"{size:.0f}" for size in row.megabytes.values())
    print(
        f"{row.label:26}{row.threads:<9}{milliseconds:7.1f}{share:7.0%}  {speeds}{memory}",
        flush=True,
    )


def plot(rows: list[Measurement], peers: list[str]) -> None:
    from matplotlib.figure import Figure

    counts = sorted({row.threads for row in rows})
    figure = Figure(figsize=(11, 1.5 + 0.35 * len(rows) / len(counts)), layout="constrained")
    panels = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
    for axes, threads in zip(panels, counts, strict=True):
        chosen = [row for row in rows if row.threads == threads][::-1]
        places = np.arange(len(chosen))
        for offset, peer in enumerate(peers):
            low, middle, high = np.percentile(
                [r.speed_beside(peer) for r in chosen], [0, 50, 100], 1
            )
            error = [middle - low, high - middle]
            axes.barh(places + 0.2 - 0.4 * offset, middle, 0.4, xerr=error, label=peer)
        axes.axvline(1, color="black", linewidth=1)
        axes.set_yticks(places, [row.label for row in chosen])
        axes.set(title=f"Threads: {threads}", xlabel="Limber's speed, as a multiple of the peer's")
    panels[-1].legend()
    figure.savefig(PLOT)
    print(f"The plot is in {PLOT}")


def measure_floats(models: list[str], arguments: argparse.Namespace) -> None:
    peers = arguments.peers
    for model in models:
        onnx_file(model)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        peak = max(peak_rates(Path(folder), 3))
        print(f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}.")
        print(f"One core's peak is {peak:.0f} GFLOP/s. Under each peer is Limber's speed over its.")
        names = "".join(f"{peer:21}" for peer in peers)
        print(f"{'':26}{'threads':9}{'ms':>7}{'peak':>7}  {names}peak MB, in the same order")
        module = Path(folder, "model.lmb")
        for model in models:
            compile_and_report(model, module)
            for threads in arguments.threads:
                rows += measure(model, module, threads, peers, arguments.rounds, peak)
    for peer in peers:
        speeds = [statistics.median(row.speed_beside(peer)) for row in rows]
        mean = statistics.geometric_mean(speeds)
        print(f"Beside {peer}: geometric mean {mean:.2f}, lowest {min(speeds):.2f}")
    plot(rows, peers)


def main() -> None:
    # Each engine's process imports this file, and must not count their libraries as its own.
    from quantized import measure_quantized
    from rounded import measure_rounded
    from varied import measure_varied

    groups = {
        "float": list(MODELS),
        "quantized": list(QUANTIZED_MODELS),
        "varied": list(VARIED_MODELS),
    }
    known = [*groups, *ROWS, "rounded"]
    parser = argparse.ArgumentParser(prog="./dev bench models", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{', '.join(known)}, or all")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--target", default="native", help="for the quantised models")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(known):
        parser.error(f"no model is called {min(unknown)}; choose from {', '.join(known)}")
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    chosen = [
        name
        for given in arguments.models or [*groups, "rounded"]
        for name in groups.get(given, [given])
    ]
    if floats := [name for name in chosen if name in MODELS]:
        measure_floats(floats, arguments)
    if quantized := [name for name in chosen if name in QUANTIZED_MODELS]:
        measure_quantized(quantized, arguments)
    if varied := [name for name in chosen if name in VARIED_MODELS]:
        measure_varied(varied, arguments)
    if "rounded" in chosen:
        measure_rounded(arguments)
    if not arguments.models:
        measure_costs(arguments.rounds)


if __name__ == "__main__":
    main()
