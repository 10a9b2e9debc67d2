"""The processor's peaks, from the program built from peak.cc."""

import json
import subprocess
from pathlib import Path

from engines import LIMBER, spread


def peak_rates(folder: Path, rounds: int, kind: str = "Floats") -> list[float]:
    """Billions of operations a second in each round, or for Memory, of bytes."""
    report = folder / "peak.json"
    program = Path(LIMBER).with_name("peak")
    command = [str(program), f"--benchmark_repetitions={rounds}", f"--benchmark_out={report}"]
    command.append(f"--benchmark_filter={kind}")
    subprocess.run(command, capture_output=True, check=True)
    runs = json.loads(report.read_text())["benchmarks"]
    return [run["rate"] / 1e9 for run in runs if run["run_type"] == "iteration"]


def measure_peak(folder: Path, rounds: int) -> None:
    rates = peak_rates(folder, rounds)
    print(f"Peak of one core in float32, GFLOP/s: {spread(rates, digits=1)}")
