"""The manual's links resolve, its headline figures follow from its table, and its examples work.

Examples in Python are in python/test_manual_examples.py, the debugger's in
debugger/test_transcripts.py, and the server's in server/test_manual_request.py.
"""

import os
import re
import subprocess
import textwrap
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).parent.parent
LIMBER = Path(os.environ.get("LIMBER", ROOT / "build" / "limber")).resolve()
PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"] + sorted(
    str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md")
)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def first_example(page, language):
    return re.search(rf"```{language}\n(.*?)```", read(page), re.DOTALL)[1]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {
        f"{name}-{repeats}" if (repeats := names[:index].count(name)) else name
        for index, name in enumerate(names)
    }


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# It's `here`\n[a](#its-here) [b](#comment) [c](absent.md) [d](page.md#its-here)\n"
        "```\n# Comment\nf[0](x)\n```\n"
    )
    assert broken_links(page) == ["#comment", "absent.md"]


@pytest.mark.parametrize("page", ["README.md", "docs/performance.md"])
def test_the_headline_speedups_follow_from_the_table(page):
    table = read("docs/performance.md").split("| Model and size |")[1].split("\n\n")[0]
    rows, case = [], ""
    for line in table.splitlines()[2:]:
        cells = [cell.strip() for cell in line.split("|")]
        case = cells[1] or case
        rows.append((case, [float(cell.split()[0]) for cell in cells[5:7]]))
    every = [speedups for _, speedups in rows]
    longer = [speedups for case, speedups in rows if "token at" not in case]
    for label, summarise, chosen in [
        ("Geometric mean of all cases", geometric_mean, every),
        ("Geometric mean without the cases that decode one token", geometric_mean, longer),
        ("Lowest case", min, every),
    ]:
        stated = re.search(rf"\| {label} \| (\S+) \| (\S+) \|", read(page)).groups()
        computed = [summarise(peer) for peer in zip(*chosen, strict=True)]
        # The table's cells are rounded, so their mean can differ in the last digit.
        assert [*map(float, stated)] == pytest.approx(computed, abs=0.01)


@pytest.mark.parametrize("page", ["README.md", "docs/performance.md"])
def test_the_quantised_speedups_follow_from_their_table(page):
    table = read("docs/performance.md").split("| Model and case |")[1].split("\n\n")[0]
    rows = [
        [float(cell.split()[0]) for cell in line.split("|")[5:7]] for line in table.splitlines()[2:]
    ]
    summary = read(page).split("| Quantised models |")[1]
    for label, summarise in ("Geometric mean of all cases", geometric_mean), ("Lowest case", min):
        stated = re.search(rf"\| {label} \| (\S+) \| (\S+) \|", summary).groups()
        computed = [summarise(peer) for peer in zip(*rows, strict=True)]
        assert [*map(float, stated)] == pytest.approx(computed, abs=0.01)


def run_first_example(page, folder):
    """Runs the page's first shell commands in `folder`, as if it were a built checkout."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "build").symlink_to(LIMBER.parent)
    command = ["bash", "-ec", first_example(page, "sh")]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command_line_example(tmp_path):
    printed = run_first_example("docs/command-line.md", tmp_path)
    assert printed.startswith("result_0: float32 tensor (2, 3)\n")
    numbers = re.findall(r"[\d.e-]+", re.search(r"\[\[.*?\]\]", printed, re.DOTALL)[0])
    np.testing.assert_allclose(np.array(numbers, float).reshape(2, 3).sum(axis=1), 1, rtol=1e-4)
    assert "-> float32[rows, classes]" in printed


def test_the_onnx_example(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        rectifier (float[batch, 2] x) => (float[batch, 2] y) { y = Relu(x) }
    """)
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", x=np.array([[-1, 2], [3, -4]], "float32"))
    printed = run_first_example("docs/onnx.md", tmp_path)
    with np.load(tmp_path / "outputs.npz") as outputs:
        assert outputs["y"].tolist() == [[0, 2], [3, 0]]
    assert "def main" in printed and "relu" in printed


def test_the_quantisation_example(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        layer (float[batch, 1024] x) => (float[batch, 1024] y) { y = MatMul(x, w) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(1024, dtype="float32"), "w"))
    onnx.save(model, tmp_path / "model.onnx")
    run_first_example("docs/quantization.md", tmp_path)
    assert (tmp_path / "small.lmb").stat().st_size < (tmp_path / "float.lmb").stat().st_size / 3


def test_the_performance_example(tmp_path):
    printed = run_first_example("docs/performance.md", tmp_path)
    assert float(re.search(r"median +([\d.]+)", printed)[1]) > 0


def test_the_embedding_example_is_from_the_program_that_test_install_runs():
    example = textwrap.indent(first_example("docs/embedding.md", "cpp"), "  ")
    assert "machine.Call" in example
    assert example in read("examples/cpp/classify.cc")
