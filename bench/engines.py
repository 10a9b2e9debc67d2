"""Runs one model in both engines. Each gets its own process: idle workers spin, and would slow the
other's."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BENCH = Path(__file__).resolve().parent
LIMBER = os.environ.get("LIMBER", str(BENCH.parent / "build" / "limber"))
TOLERANCE = 1e-4


def execute(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"status {result.returncode} from: {' '.join(map(str, command))}")
    return result.stdout


def compile_model(model: Path, module: Path, *options: str) -> None:
    execute(LIMBER, "compile", model, "-o", module, *options)


def compile_cost(source: Path, module: Path) -> tuple[float, float]:
    """CPU seconds, and peak memory in MiB. Linux counts the caller's own peak in a child's."""
    command = [LIMBER, "compile", str(source), "-o", str(module)]
    _, status, usage = os.wait4(os.posix_spawn(LIMBER, command, os.environ), 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


@dataclass(frozen=True)
class Workload:
    model: Path
    module: Path  # The same model, compiled by Limber.
    inputs: Path
    threads: int = 1

    def _limber(self, command: str, *options: str | Path) -> str:
        return execute(LIMBER, command, self.module, *self._shared_options(), *options)

    def _peer(self, *options: str | Path) -> str:
        peer = BENCH / "peer.py"
        return execute(sys.executable, peer, self.model, *self._shared_options(), *options)

    def _shared_options(self) -> list[str]:
        return [f"--inputs={self.inputs}", f"--threads={self.threads}"]

    def check_results(self) -> float:
        """The greatest difference between the engines' results. Exits if it is too great."""
        ours, theirs = self.inputs.with_suffix(".ours.npz"), self.inputs.with_suffix(".peer.npz")
        self._limber("run", "--output", ours)
        self._peer("--output", theirs)
        with np.load(ours) as actual, np.load(theirs) as expected:
            pairs = list(zip(actual.values(), expected.values(), strict=True))
        if any(a.shape != b.shape for a, b in pairs):
            sys.exit(f"{self.model.name}: the results differ in shape")
        difference = float(np.max([np.abs(a - b).max() for a, b in pairs]))
        if not difference <= TOLERANCE:
            sys.exit(f"{self.model.name}: the results differ by {difference:g}")
        return difference

    def time_both(self) -> tuple[float, float]:
        """Nanoseconds per call: Limber's, then the peer's."""
        ours, theirs = self._limber("bench", "--json"), self._peer()
        return json.loads(ours)["median_ns"], json.loads(theirs)["median_ns"]


def spread(values: Sequence[float], digits: int = 2) -> str:
    median, least, greatest = statistics.median(values), min(values), max(values)
    return f"{median:.{digits}f} ({least:.{digits}f}..{greatest:.{digits}f})"


def print_heading(first_column: str, unit: str) -> None:
    print(f"{first_column:20}{'Limber, ' + unit:28}{'ONNX Runtime, ' + unit:28}{'ratio':24}error")


def print_row(label: str, times: Sequence[tuple[float, float]], difference: float) -> None:
    """Ratios are taken within a round, so that a slow spell of the machine cancels."""
    ours, theirs = zip(*times, strict=True)
    ratios = spread([a / b for a, b in times], digits=3)
    print(f"{label:20}{spread(ours):28}{spread(theirs):28}{ratios:24}{difference:.0e}", flush=True)
