"""What a call costs in Limber, TVM and ONNX Runtime, on tensors so small that the work is nil."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import sides
from engines import LIMBER, execute, spread
from matplotlib.figure import Figure
from sides import Program, Timer

# As in bench/dispatch/scripts.cc.
SHORT, LONG = 10, 210

OURS, BYTECODE, COMPILED, ONNX_RUNTIME = "Limber", "TVM bytecode", "TVM compiled", "ONNX Runtime"
ENGINES = (OURS, BYTECODE, COMPILED, ONNX_RUNTIME)

Sides = dict[str, Callable[[Program], Timer]]
FROM_CPP: Sides = {
    OURS: sides.limber_from_cpp,
    BYTECODE: partial(sides.tvm_from_cpp, mode="bytecode"),
    COMPILED: partial(sides.tvm_from_cpp, mode="compiled"),
}
FROM_PYTHON: Sides = {
    OURS: sides.limber_from_python,
    BYTECODE: partial(sides.tvm_from_python, mode="bytecode"),
    COMPILED: partial(sides.tvm_from_python, mode="compiled"),
    ONNX_RUNTIME: sides.onnx_runtime_from_python,
}


@dataclass
class Row:
    label: str
    target: float  # The most that Limber's time should be, over that of TVM's bytecode VM.
    timers: dict[str, Timer]
    times: dict[str, list[float]] = field(default_factory=dict)

    def take_turns(self, rounds: int) -> None:
        for _ in range(rounds):
            for engine, timer in self.timers.items():
                self.times.setdefault(engine, []).append(timer())

    def ratios(self) -> list[float]:
        """Each is taken within a round, so that a slow spell of the machine cancels."""
        return [a / b for a, b in zip(self.times[OURS], self.times[BYTECODE], strict=True)]


def whole_call(engines: Sides, program: Program) -> dict[str, Timer]:
    return {engine: prepare(program) for engine, prepare in engines.items()}


def each_step(engines: Sides, program_of: Callable[[int], Program]) -> dict[str, Timer]:
    """The difference between a long program and a short one, which cancels the call's own cost."""

    def difference(short: Timer, long: Timer) -> Timer:
        return lambda: (long() - short()) / (LONG - SHORT)

    short, long = whole_call(engines, program_of(SHORT)), whole_call(engines, program_of(LONG))
    return {engine: difference(short[engine], long[engine]) for engine in engines}


def make_rows(folder: Path) -> list[Row]:
    def chain(shape: str, length: int) -> Program:
        return Program(f"chain/{shape}/{length}", folder, additions=length)

    def call(shape: str) -> Program:
        return Program(f"call/{shape}", folder, additions=1)

    def builtins(length: int) -> Program:
        return Program(f"builtin/{length}", folder, builtin_calls=length)

    # ONNX Runtime's wheel has no C++ headers, but Python's cost cancels in a difference.
    all_engines = FROM_CPP | {ONNX_RUNTIME: sides.onnx_runtime_from_python}
    return [
        Row("Each further kernel, static", 0.1, each_step(all_engines, partial(chain, "static"))),
        Row(
            "Each further kernel, symbolic",
            0.03,
            each_step(all_engines, partial(chain, "symbolic")),
        ),
        Row("A call from C++, static", 0.08, whole_call(FROM_CPP, call("static"))),
        Row("A call from C++, symbolic", 0.06, whole_call(FROM_CPP, call("symbolic"))),
        Row("An empty builtin", 0.25, each_step(FROM_CPP, builtins)),
        Row("A call from Python, static", 0.2, whole_call(FROM_PYTHON, call("static"))),
        Row("A call from Python, symbolic", 0.2, whole_call(FROM_PYTHON, call("symbolic"))),
    ]


def print_row(row: Row) -> None:
    medians = {engine: f"{statistics.median(times):.1f}" for engine, times in row.times.items()}
    cells = "".join(f"{medians.get(engine, '-'):>14}" for engine in ENGINES)
    verdict = "met" if statistics.median(row.ratios()) <= row.target else "MISSED"
    ratio = spread(row.ratios(), digits=3)
    print(f"  {row.label:30}{cells}   {ratio:24}{row.target:.3f} {verdict}", flush=True)


def plot(rows: list[Row], path: Path) -> None:
    """A panel for each row, since they differ in scale by a thousand."""
    figure = Figure(figsize=(8, 1.4 * len(rows)), layout="constrained")
    figure.suptitle("Nanoseconds, with 4-element tensors; the dashed line is Limber's target")
    for index, row in enumerate(rows):
        panel = figure.add_subplot(len(rows), 1, index + 1)
        medians = {engine: statistics.median(times) for engine, times in row.times.items()}
        colours = ["tab:blue" if engine == OURS else "silver" for engine in medians]
        bars = panel.barh(list(medians), list(medians.values()), color=colours)
        panel.bar_label(bars, fmt="%.1f", padding=3, backgroundcolor="white", fontsize="small")
        panel.axvline(medians[BYTECODE] * row.target, color="black", linestyle="--", linewidth=1)
        panel.set_title(row.label, loc="left", fontsize="medium")
        panel.set_xticks([])
        panel.margins(x=0.12)
        panel.invert_yaxis()
    figure.savefig(path)


def measure_dispatch(folder: Path, rounds: int) -> None:
    execute(sides.DISPATCH, "--scripts", folder)
    rows = make_rows(folder)
    names = "".join(f"{engine:>14}" for engine in ENGINES)
    print(f"{'Dispatch, ns':32}{names}   {'Limber / TVM bytecode':24}target")
    for row in rows:
        row.take_turns(rounds)
        print_row(row)
    path = Path(LIMBER).with_name("dispatch.png")
    plot(rows, path)
    print(f"The plot is {path}. {sides.DISPATCH} times each instruction and builtin.")
