"""Races Limber with llama.cpp on the same GGUF files, and compares their errors and their costs."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import divergence
import genai_peer
from engines import LIMBER
from llama_cpp import execute, gguf_file, json_lines, program
from peak import peak_rates

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
KINDS = ["F16", "Q8_0", "Q4_0", "Q4_K_M"]
THREADS = [2, 1]  # In this order, so that both engines fill a context with two.
# The streams, the tokens of each one's prompt, and the tokens that each then makes.
CASES = {
    "prefill 512": (1, 512, 0),
    "at 128": (1, 128, 32),
    "at 2,000": (1, 2000, 32),
    "8 streams": (8, 32, 16),
}
TARGETS = {
    "Prefill": ["prefill 512"],
    "One stream": ["at 128", "at 2,000"],
    "Eight streams": ["8 streams"],
}

Rates = dict[int, float]  # Tokens a second, by threads.


def run_with_peak(*command: object) -> tuple[str, float]:
    """The output, and the peak resident megabytes."""
    with tempfile.NamedTemporaryFile("r") as report:
        return execute("time", "-o", report.name, "-f", "%M", *command), int(
            report.read()
        ) * 1024 / 1e6


def time_limber(module: Path, case: str) -> tuple[Rates, float]:
    output, megabytes = run_with_peak(
        Path(LIMBER).with_name("generate"), module, *CASES[case], *THREADS
    )
    return {line["threads"]: line["rate"] for line in json_lines(output)}, megabytes


def time_llama_with(file: Path, case: str, flash: str) -> tuple[Rates, float]:
    """Reading the file, where the default maps it, is no slower and takes less memory."""
    streams, prompt, new = CASES[case]
    common = ["-m", file, "-fa", flash, "-lm", "none"]
    if streams == 1:
        sizes = (
            ["-p", 0, "-n", new, "-d", prompt] if new else ["-p", prompt, "-n", 0, "--no-warmup"]
        )
        threads = ",".join(map(str, THREADS))
        output, megabytes = run_with_peak(
            program("llama-bench"), *common, *sizes, "-t", threads, "-r", 1, "-o", "jsonl"
        )
        return {line["n_threads"]: line["avg_ts"] for line in json_lines(output)}, megabytes
    rates = {}
    for count in THREADS:
        sizes = [
            "-npl",
            streams,
            "-npp",
            prompt,
            "-ntg",
            new,
            "-c",
            streams * 256,
            "-t",
            count,
            "-tb",
            count,
        ]
        output, megabytes = run_with_peak(
            program("llama-batched-bench"), *common, *sizes, "--output-format", "jsonl"
        )
        rates[count] = json_lines(output)[-1]["speed_tg"]
    return rates, megabytes


def time_llama(file: Path, case: str) -> tuple[Rates, float]:
    """The better of with and without flash attention, for each figure."""
    runs = [time_llama_with(file, case, flash) for flash in ("on", "off")]
    return {count: max(rates[count] for rates, _ in runs) for count in THREADS}, min(
        size for _, size in runs
    )


def race(
    label: str, file: Path, module: Path, case: str, rounds: int, bandwidth: float
) -> list[float]:
    turns = [(time_limber(module, case), time_llama(file, case)) for _ in range(rounds)]
    ratios = []
    for count in sorted(THREADS):
        ours, theirs = (
            statistics.median(turn[side][0][count] for turn in turns) for side in (0, 1)
        )
        ratios.append(statistics.median(a[0][count] / b[0][count] for a, b in turns))
        share = (
            f"{ours * module.stat().st_size / 1e9 / (bandwidth * count):.0%}"
            if case == "at 128"
            else ""
        )
        memory = " / ".join(f"{side[1]:.0f}" for side in turns[0])
        print(
            f"{label:14}{case:13}{count:<8}{ours:8.1f}{theirs:11.1f}"
            f"{ratios[-1]:7.2f}{share:>11}  {memory}",
            flush=True,
        )
    return ratios


def measure_speed(files: dict[str, Path], module: Path, options: argparse.Namespace) -> None:
    bandwidth = max(peak_rates(module.parent, 3, "Memory"))
    print(f"Tokens a second. One core reads {bandwidth:.1f} GB/s.")
    print(
        f"{'':27}{'threads':8}{'Limber':>8}{'llama.cpp':>11}{'ratio':>7}{'bandwidth':>11}  peak MB"
    )
    ratios: dict[str, list[float]] = defaultdict(list)
    for label, file in files.items():
        execute(LIMBER, "compile", file, "-o", module)
        for case in CASES:
            ratios[case] += race(label, file, module, case, options.rounds, bandwidth)
    for target, cases in TARGETS.items():
        chosen = [ratio for case in cases for ratio in ratios[case]]
        print(
            f"{target}: geometric mean {statistics.geometric_mean(chosen):.2f}, "
            f"lowest {min(chosen):.2f}"
        )


def measure_start(files: dict[str, Path], module: Path, options: argparse.Namespace) -> None:
    def first_token(file: Path, cache: str) -> float:
        start = time.perf_counter()
        command = [LIMBER, "chat", str(file), "Hello", "--temperature=0", "--max-tokens=1"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=os.environ | {"LIMBER_CACHE": cache}
        ) as chat:
            if chat.stdout is None or not chat.stdout.read(1):
                sys.exit("limber chat gave no token")
            seconds = time.perf_counter() - start
            chat.stdout.read()
        return seconds

    print("Seconds from starting `limber chat` to its first token: new, and compiled before")
    for label, file in files.items():
        with tempfile.TemporaryDirectory() as cache:
            new, *again = (first_token(file, cache) for _ in range(4))
        print(f"{label:14}{new:6.2f}{statistics.median(again):6.2f}", flush=True)


def measure_divergence(files: dict[str, Path], module: Path, options: argparse.Namespace) -> None:
    print("KL divergence from the float32 model: Limber, llama.cpp, and their ratio")
    for size in options.models:
        reference = divergence.Reference(gguf_file(MODELS[size], "F32"), module.parent)
        for kind in options.kinds:
            file = files[f"{size} {kind}"]
            ours, theirs = reference.of_limber(file), reference.of_llama(file)
            print(f"{size} {kind:9}{ours:10.3g}{theirs:10.3g}{ours / theirs:7.2f}", flush=True)


def measure_genai(files: dict[str, Path], module: Path, options: argparse.Namespace) -> None:
    print("Tokens a second: Limber on Q4_0, onnxruntime-genai on its own 4 bits, and their ratio")
    for size in options.models:
        execute(LIMBER, "compile", gguf_file(MODELS[size], "Q4_0"), "-o", module)
        for case in ("prefill 512", "at 128", "8 streams"):
            ours, _ = time_limber(module, case)
            for count in sorted(THREADS):
                theirs = genai_peer.rate(MODELS[size], count, *CASES[case])
                print(
                    f"{size:6}{case:13}{count:<3}{ours[count]:8.1f}{theirs:8.1f}"
                    f"{ours[count] / theirs:7.2f}",
                    flush=True,
                )


PARTS: dict[str, Callable[[dict[str, Path], Path, argparse.Namespace], None]] = {
    "speed": measure_speed,
    "start": measure_start,
    "divergence": measure_divergence,
    "genai": measure_genai,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench generate", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--rounds", type=int, default=1, help="turns for each engine (default: 1)")
    options = parser.parse_args()
    files = {
        f"{size} {kind}": gguf_file(MODELS[size], kind)
        for size in options.models
        for kind in options.kinds
    }
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            PARTS[part](files, Path(folder, "model.lmb"), options)


if __name__ == "__main__":
    main()
