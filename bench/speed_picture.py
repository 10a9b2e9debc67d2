"""Draws the README's picture, docs/speed.svg, from the table of models in docs/performance.md."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
PEERS = {"ONNX Runtime": "#2a6fb0", "OpenVINO": "#e8a33d"}  # In the table's order, with colours.
SPEEDUP = re.compile(r"\| ([\d.]+) \([\d.]+ to [\d.]+\) ")

Speedups = dict[str, list[list[float]]]  # For each model, its rows; in each row, one for each peer.


def read_speedups(page: str) -> Speedups:
    speedups: Speedups = defaultdict(list)
    model = ""
    section = page.split("\n## Models\n")[1].split("\n#")[0]
    for line in section.splitlines():
        row = SPEEDUP.findall(line)
        if len(row) == len(PEERS):
            # A row with an empty first cell continues the model above it.
            model = line.split("|")[1].split(",")[0].strip() or model
            speedups[model].append([float(figure) for figure in row])
    return speedups


def draw(speedups: Speedups) -> Figure:
    figure = Figure(figsize=(8, 2.7), layout="constrained")
    axes = figure.subplots()
    for column, (peer, colour) in enumerate(PEERS.items()):
        means = [geometric_mean(row[column] for row in rows) for rows in speedups.values()]
        places = [index - 0.19 + 0.38 * column for index in range(len(means))]
        bars = axes.bar(places, means, 0.36, color=colour, label=f"over {peer}")
        axes.bar_label(bars, fmt="%.2f", fontsize=9)
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--", label="equal speed")
    axes.set_xticks(range(len(speedups)), list(speedups), fontsize=9)
    axes.set(ylim=(0, 2.4), yticks=[0, 1, 2], yticklabels=["0", "1x", "2x"])
    axes.set_title("Limber's speedup in float32 (geometric mean over sizes and threads)", size=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False, fontsize=9)
    return figure


def main() -> None:
    speedups = read_speedups((DOCS / "performance.md").read_text(encoding="utf-8"))
    # Text stays text, which keeps the file small. The same table always gives the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "limber"}):
        draw(speedups).savefig(DOCS / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
