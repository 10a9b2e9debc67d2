"""`limber profile`, its trace, and the names that it gives perf and gdb."""

import html.parser
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from debugger_support import LIMBER, limber, prepare


@pytest.fixture
def folder(tmp_path):
    return prepare(tmp_path)


def rows(text):
    return {cells[0]: cells[1:] for line in text.splitlines() if (cells := re.split("  +", line))}


def test_the_tables_count_calls_by_kernel_builtin_and_line(folder):
    text = limber(folder, "profile", "loop.py", "--input", "5")
    table = rows(text)
    assert table["add"][0] == "5"
    assert table["relax.run.print"][0] == "5"
    assert table["count"][0] == "6"
    assert table["loop.py:8"][0] == "5"
    assert table["loop.py:16"][0] == "1"
    assert {"measured", "profiled", "VM's share", "peak memory"} <= table.keys()
    assert "left is" not in text


def test_a_kernel_shows_its_shapes(folder):
    table = rows(limber(folder, "profile", "layers.py", "--input", "random:3,4"))
    assert table["cumsum"][0] == "3"
    assert table["cumsum"][-1] == "(12,) -> (12,)"


def test_the_trace_nests_instructions_in_their_functions(folder):
    limber(folder, "profile", "loop.py", "--input", "2", "--trace", "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    stack, paths = [], []
    for event in events:
        if event["ph"] == "B":
            stack.append(event["name"])
            paths.append("/".join(stack))
        elif event["ph"] == "E":
            stack.pop()
    assert stack == []
    assert paths.count("main/count/relax.run.print") == 2
    assert any(event["ph"] == "C" and event["args"]["bytes"] > 0 for event in events)


def test_faults_get_a_clear_error(folder):
    arguments = ["profile", "gather.py", "--input", "x.npy", "--input"]
    assert "gather.py:6" in limber(folder, *arguments, "true", status=1)
    assert "cannot write" in limber(folder, *arguments, "false", "--trace", "no/t.json", status=1)
    assert "replace the model" in limber(
        folder, *arguments, "false", "--trace", "gather.py", status=1
    )


def test_kernels_are_named_to_perf(folder):
    command = [LIMBER, "run", "layers.py", "--input", "x.npy", "--symbols"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        assert process.wait() == 0
    path = Path(f"/tmp/perf-{process.pid}.map")
    lines = path.read_text()
    path.unlink()
    assert re.search(r"^[0-9a-f]{8,} [0-9a-f]+ limber\.cumsum$", lines, re.MULTILINE)


def test_kernels_are_named_to_gdb(folder):
    script = ["set breakpoint pending on", "break 'limber.cumsum'", "run", "info inferiors"]
    command = ["gdb", "-batch", "-nx", *(f"-ex={line}" for line in script), "--args", LIMBER]
    command += ["run", "layers.py", "--input", "x.npy", "--symbols"]
    text = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120).stdout
    assert re.search(r"Breakpoint 1, .* in limber.cumsum", text), text
    Path(f"/tmp/perf-{re.search(r'process ([0-9]+)', text)[1]}.map").unlink()


def test_the_page_has_its_three_charts_and_keeps_names_as_text(folder):
    name = '<script>alert("&")</script>'
    make = onnx.helper
    nodes = [
        make.make_node("MatMul", ["x", "x"], [name], f"/{name}/MatMul"),
        make.make_node("CumSum", [name, "axis"], ["sums"], "/scan/CumSum"),
        make.make_node("Softmax", ["sums"], ["y"], "/head/Softmax"),
    ]
    x, y = (make.make_tensor_value_info(end, onnx.TensorProto.FLOAT, [64, 64]) for end in "xy")
    graph = make.make_graph(
        nodes, "g", [x], [y], [onnx.numpy_helper.from_array(np.array(0), "axis")]
    )
    onnx.save(make.make_model(graph), folder / "<i>.onnx")
    limber(folder, "profile", "<i>.onnx", "--input", "random:64,64", "--html", "page.html")

    tags, texts, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((folder / "page.html").read_text())
    assert not [
        tag for tag, given in tags if tag in ("script", "i") or {"src", "href"} & set(given)
    ]
    assert {f"/{name}", "/scan", "/head"} <= set(texts)
    assert any(text.startswith(f"{name}\nfloat32 tensor (64, 64)") for text in texts)
    assert [tag for tag, _ in tags].count("circle") == 3
    first, second = (
        {k: float(v) for k, v in given.items() if k != "class"}
        for tag, given in tags
        if tag == "rect"
    )
    assert first["x"] < second["x"] < first["x"] + first["width"]
    assert abs(first["y"] - second["y"]) == pytest.approx(first["height"], rel=1e-3)
