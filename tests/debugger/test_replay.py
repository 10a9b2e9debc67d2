"""Going back replays the random numbers that the run drew."""

import re

import onnx
from debugger_support import limber


def test_reverse_steps_replay_what_was_drawn(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        g () => (float[4] y) { drawn = RandomUniform<shape = [4]>() y = Neg(drawn) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "noise.onnx")

    def shown():
        commands = "break y\nrun\nprint drawn\nreverse-continue\ncontinue\nprint drawn\n"
        return re.findall(
            r"\[0\.\d.*\]", limber(tmp_path, "debug", "noise.onnx", commands=commands)
        )

    before, after = shown()
    assert before == after != shown()[0]
