"""Every command of the shell, and the manual's walks, print what their transcripts say."""

import re

import numpy as np
import onnx
import pytest
from debugger_support import HERE, PROMPT, ROOT, X, check_transcript, limber, prepare

TRANSCRIPTS = sorted((HERE / "transcripts").glob("*.txt"))
MANUAL = (ROOT / "docs" / "debugging.md").read_text()
SHAPE_WALK, NAN_WALK = re.findall(r"```console\n(\$ limber debug .*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def folder(tmp_path):
    return prepare(tmp_path)


@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: path.stem)
def test_transcript(folder, path):
    check_transcript(folder, path.read_text())


def test_the_transcripts_use_every_command(folder):
    listing = limber(folder, "debug", "endless.py", commands="help\n")
    commands = re.findall(r"^([a-z][a-z-]*(?: [a-z]+\b)?)(?:  | [\[A-Z])", listing, re.MULTILINE)
    typed = "".join(path.read_text() for path in TRANSCRIPTS)
    assert len(commands) > 30
    assert [
        name for name in commands if not re.search(rf"{re.escape(PROMPT + name)}\s", typed)
    ] == []


def test_the_manual_finds_the_shape_fault(folder):
    check_transcript(folder, SHAPE_WALK)


def test_the_manual_finds_the_nan_in_minilm(folder, monkeypatch, minilm):
    monkeypatch.chdir(folder)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    check_transcript(folder, NAN_WALK)
    (folder / "broken.onnx").unlink()


def test_save_writes_what_numpy_would_select(folder):
    selections = ["", "[1]", "[:, ::-2]", "[..., -1]", "[-9:9, 3:0:-1]", "[1][2]", "[:0]", "[::9]"]
    saves = [f'save x{index} "part {i}.npy"' for i, index in enumerate(selections)]
    commands = "\n".join(["start", *saves, "save x.shape shape.npy"])
    limber(folder, "debug", "layers.py", "--input", "x.npy", commands=commands)
    for i, index in enumerate(selections):
        np.testing.assert_array_equal(
            np.load(folder / f"part {i}.npy"), eval("X" + index, {"X": X}), strict=True
        )
    assert np.load(folder / "shape.npy").tolist() == [2, 4]


def test_a_file_of_commands_may_be_saved_as_windows_does(folder):
    (folder / "first").write_bytes(b"\xef\xbb\xbfstart\r\n# A comment.\r\n\r\nprint n")
    text = limber(folder, "debug", "layers.py", "--input", "x.npy", "-x", "first", commands="p n+1")
    assert "n = 2\n" in text
    assert "n+1 = 3\n" in text
    assert "error" not in text
    assert "absent: cannot read" in limber(folder, "debug", "endless.py", "-x", "absent", status=1)


def test_a_module_is_debugged_without_its_source_or_with_a_newer_one(folder):
    limber(folder, "compile", "layers.py", "--debug", "-o", "layers.lmb")
    arguments = ["debug", "layers.lmb", "--input", "x.npy"]
    (folder / "layers.py").write_text("changed\n")
    assert "is newer than the module" in limber(folder, *arguments, commands="start")
    (folder / "layers.py").unlink()
    text = limber(folder, *arguments, commands="break 6\nrun\nlist\nprint squares[-1]")
    assert "the source layers.py cannot be read" in text
    assert "squares[-1] = 196" in text


def test_names_from_a_model_cannot_command_the_terminal(folder):
    tensor = onnx.helper.make_tensor_value_info
    node = onnx.helper.make_node("Neg", ["0"], ["a b"], name="\x1b[2Jwiped")
    graph = onnx.helper.make_graph(
        [node], "g", [tensor("0", 1, [2, 4])], [tensor("a b", 1, [2, 4])]
    )
    onnx.save(onnx.helper.make_model(graph), folder / "odd.onnx")
    commands = 'start\nprint "0"[0, 1]\nstepi 3\nprint "a b"[0, 1]\ndisassemble'
    text = limber(folder, "debug", "odd.onnx", "--input", "x.npy", commands=commands)
    assert '"0"[0, 1] = 1 ' in text
    assert '"a b"[0, 1] = -1 ' in text
    for shown in text, limber(folder, "profile", "odd.onnx", "--input", "x.npy"):
        assert "\x1b" not in shown
        assert r"\x1b[2Jwiped" in shown
