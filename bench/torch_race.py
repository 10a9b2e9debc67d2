"""Times PyTorch models in Limber, in eager PyTorch and under Inductor, which take turns."""

import argparse
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from engines import spread
from model_engines import TURN_NANOSECONDS, Engine, take_turns
from peer import sample
from pytorch_models import CASES, Case
from torch.utils._pytree import tree_leaves

import limber

TOLERANCE = 1e-3  # Of a result's greatest magnitude.
Run = Callable[..., Any]


class Flat(torch.nn.Module):  # type: ignore[misc]
    """The model as the ONNX exporter wants it: with positional inputs, and a list of results."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Any) -> Any:
        return tree_leaves(self.model(**dict(zip(self.names, inputs, strict=True))))


def through_onnx(case: Case, model: Any, folder: Path) -> Run:
    example = case.inputs(*case.example)
    # The axes that are equal in the example share a label, as they do in the exported program.
    axes = {
        name: {axis: f"size{example[name].shape[axis]}" for axis in varying}
        for name, varying in case.varying_axes().items()
    }
    torch.onnx.export(
        Flat(model, list(example)).eval(),
        tuple(example.values()),
        folder / "model.onnx",
        input_names=list(example),
        dynamic_axes=axes,
        dynamo=False,
    )
    module = limber.compile(folder / "model.onnx")
    main = limber.VirtualMachine(module, threads=torch.get_num_threads())["main"]
    names = [parameter.name for parameter in main.signature.parameters]  # type: ignore[attr-defined]

    def run(**inputs: Any) -> Any:
        results = main(*(inputs[name] for name in names))
        return [torch.from_dlpack(result) for result in tree_leaves(results)]

    return run


def under_inductor(case: Case, model: Any, folder: Path) -> Any:
    """For the one size that is timed, which is its fastest."""
    torch._inductor.config.freezing = True
    return torch.compile(model, dynamic=False)


ENGINES: dict[str, Callable[[Case, Any, Path], Run]] = {
    "Limber": lambda case, model, folder: limber.compile(case.export(model)),
    "eager": lambda case, model, folder: model,
    "Inductor": under_inductor,
    "ONNX": through_onnx,
    "backend": lambda case, model, folder: torch.compile(model, backend="limber"),
}


@torch.no_grad()  # type: ignore[untyped-decorator]
def serve(pipe: Connection, engine: str, name: str, scratch: Path, threads: int) -> None:
    """Answers "first" with the seconds until the first result and a sample of that, and "time"."""
    warnings.simplefilter("ignore")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    os.environ["LIMBER_CACHE"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    case = CASES[name]
    model, inputs = case.load(), case.inputs(*case.timed)
    pipe.recv()
    pipe.send(None)
    pipe.recv()
    start = time.perf_counter()
    run = ENGINES[engine](case, model, folder)
    result = tree_leaves(run(**inputs))[0].flatten()
    pipe.send((time.perf_counter() - start, result[:: len(result) // 9973 + 1].numpy()))
    for _ in iter(pipe.recv, None):
        pipe.send(statistics.median(sample(lambda: run(**inputs), TURN_NANOSECONDS, 1)) / 1e6)


def race(name: str, threads: int, peers: list[str], rounds: int) -> dict[str, float]:
    """Prints a row, and returns Limber's speed over each peer's."""
    with tempfile.TemporaryDirectory() as scratch:
        engines = {x: Engine(x, name, Path(scratch), threads, serve) for x in ["Limber", *peers]}
        for engine in engines.values():
            engine.ask("load")
        first = {x: engine.ask("first") for x, engine in engines.items()}
        for peer in peers:
            ours, theirs = first["Limber"][1], first[peer][1]
            if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
                sys.exit(f"{name}: the results of {peer} differ")
        times = take_turns(engines, rounds)
        for engine in engines.values():
            engine.close()
    speeds = {x: [b / a for a, b in zip(times["Limber"], times[x], strict=True)] for x in peers}
    label = f"{name}, {' x '.join(map(str, CASES[name].timed))}"
    waits = " / ".join(f"{first[x][0]:.1f}" for x in engines if x != "eager")
    ratios = "".join(f"{spread(speeds[peer]):21}" for peer in peers)
    print(
        f"{label:28}{threads:<8}{statistics.median(times['Limber']):7.2f}  {ratios}{waits}",
        flush=True,
    )
    return {peer: statistics.median(speeds[peer]) for peer in peers}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench torch", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{', '.join(CASES)}, or all")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--peers", nargs="+", choices=[*ENGINES][1:], default=[*ENGINES][1:])
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(CASES):
        parser.error(f"no model is called {min(unknown)}; choose from {', '.join(CASES)}")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    peers = arguments.peers
    print(f"PyTorch {torch.__version__}. Under each peer is Limber's speed over its.")
    names = "".join(f"{peer:21}" for peer in peers)
    print(f"{'':28}{'threads':8}{'ms':>7}  {names}seconds to the first result, without eager")
    rows = [
        race(name, threads, peers, arguments.rounds)
        for name in arguments.models or CASES
        for threads in arguments.threads
    ]
    for peer in peers:
        speeds = [row[peer] for row in rows]
        mean = statistics.geometric_mean(speeds)
        print(f"Beside {peer}: geometric mean {mean:.2f}, lowest {min(speeds):.2f}")


if __name__ == "__main__":
    main()
