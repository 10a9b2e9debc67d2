"""The node tests of the `onnx` package pass, as the manual says."""

from node_cases import cases, run_cases, table
from onnx_support import ROOT


def test_node_cases():
    results = run_cases(cases())
    assert [(c.name, o) for c, o in results if o.kind in ("wrong", "crashed")] == []
    assert sum(outcome.kind == "passed" for _, outcome in results) >= 0.99 * len(results)
    assert table(results) in (ROOT / "docs" / "onnx.md").read_text(encoding="utf-8")
