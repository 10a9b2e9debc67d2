"""`limber debug --dap`, through debugpy's client. Each message must fit the protocol's schema."""

import json
import queue
import subprocess
from pathlib import Path
from types import SimpleNamespace

import debugpy
import jsonschema
import numpy as np
import onnx
import pytest
from debugger_support import LIMBER, limber, prepare
from debugpy.common import messaging

SCHEMA = json.loads(next(Path(debugpy.__file__).parent.rglob("debugProtocol.json")).read_text())


def checked(name, kind, message):
    """The body, with its fields as attributes."""
    text = json.dumps({"seq": 1, "type": kind.lower()} | message)
    definition = {"$ref": f"#/definitions/{name[0].upper()}{name[1:]}{kind}"}
    jsonschema.Draft4Validator(SCHEMA | definition).validate(json.loads(text))
    return json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields)).body


class Editor:
    def __init__(self, folder, *arguments):
        command, pipe = [LIMBER, "debug", "--dap", *arguments], subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, bufsize=0)
        self.events, self.output = queue.Queue(), ""
        stream = messaging.JsonIOStream.from_process(self.process)
        self.channel = messaging.JsonMessageChannel(stream, SimpleNamespace(event=self.events.put))
        self.channel.start()
        self.capabilities = self.ask("initialize", adapterID="limber")

    def ask(self, command, **arguments):
        body = self.channel.request(command, arguments)
        response = {"request_seq": 1, "command": command, "success": True, "body": body}
        return checked(command, "Response", response)

    def halt(self):
        """The next event that says that the program has stopped or ended."""
        while True:
            event = self.events.get(timeout=60)
            body = checked(event.event, "Event", {"event": event.event, "body": event.body})
            self.output += getattr(body, "output", "")
            if event.event in ("stopped", "exited"):
                return body

    def move(self, command, **arguments):
        self.ask(command, threadId=1, **arguments)
        return self.halt()

    def frames(self):
        return self.ask("stackTrace", threadId=1).stackFrames

    def lines_after(self, *commands):
        return [self.move(command) and self.frames()[0].line for command in commands]

    def children(self, parent, **paging):
        found = self.ask("variables", variablesReference=parent.variablesReference, **paging)
        return {variable.name: variable for variable in found.variables}

    def scope(self, name, frame=0):
        scopes = self.ask("scopes", frameId=self.frames()[frame].id).scopes
        return self.children(next(scope for scope in scopes if scope.name == name))


@pytest.fixture
def folder(tmp_path):
    return prepare(tmp_path)


@pytest.fixture
def edit(folder):
    editors = []

    def start(*arguments):
        editors.append(Editor(folder, *arguments))
        return editors[-1]

    yield start
    for editor in editors:
        editor.ask("disconnect")
        assert editor.process.wait(timeout=60) == 0


def break_at(editor, source, *lines, **more):
    return editor.ask(
        "setBreakpoints", source=source, breakpoints=[{"line": line, **more} for line in lines]
    ).breakpoints


def test_breakpoints_and_steps_in_both_directions(edit, folder):
    editor = edit()
    assert editor.capabilities.supportsStepBack
    editor.ask("launch", program="layers.py", args=["--input", "x.npy"])
    source = {"path": str(folder / "layers.py")}
    found, beyond = break_at(editor, source, 5, 99)
    assert (found.verified, found.line, beyond.verified) == (True, 5, False)
    stop = editor.move("configurationDone")
    assert (stop.reason, stop.hitBreakpointIds) == ("breakpoint", [found.id])
    assert editor.frames()[0].source.path == source["path"]
    assert editor.lines_after("next", "stepIn", "next", "stepBack", "reverseContinue") == [
        6,
        7,
        8,
        7,
        5,
    ]
    assert editor.lines_after("stepBack", "continue") == [4, 5]
    break_at(editor, source)
    assert editor.move("continue").exitCode == 0


def test_variables_sizes_and_expressions(edit, folder):
    editor = edit("layers.py", "--input", "x.npy")
    (early,) = break_at(editor, {"path": str(folder / "layers.py")}, 5, condition="n == 2")
    assert not early.verified
    editor.ask("launch")
    assert editor.move("configurationDone").hitBreakpointIds == [early.id]
    x = editor.scope("Locals")["x"]
    assert (x.value, x.indexedVariables) == ("float32 tensor (2, 4)", 2)
    row = editor.children(editor.children(x)["[1]"], start=1, count=2)
    assert {name: element.value for name, element in row.items()} == {"[1]": "10", "[2]": "12"}
    assert editor.scope("Shape heap")["n"].value == "2 (dimension 0 of parameter x of main)"
    assert editor.scope("Node")["output squares"].value == "float32 (8,)"
    assert editor.ask("setExpression", expression=row["[1]"].evaluateName, value="-3").value == "-3"
    assert editor.ask("evaluate", expression="flat[5] * n").result == "-6"
    with pytest.raises(messaging.MessageHandlingError, match="no 'nothing'"):
        editor.ask("evaluate", expression="nothing")
    assert "cannot go back" in (editor.move("stepBack") and editor.output)


def test_bytecode_is_the_disassembly(edit):
    editor = edit("layers.py", "--input", "x.npy")
    editor.ask("launch", stopOnEntry=True)
    assert editor.move("configurationDone").reason == "entry"
    here = editor.frames()[0].instructionPointerReference
    listing = editor.ask(
        "disassemble", memoryReference=here, instructionOffset=-50, instructionCount=100
    ).instructions
    assert len(listing) == 100 and listing[50].address == here
    kernel = next(item for item in listing if item.instruction.startswith("kernel limber.cumsum"))
    editor.ask("setInstructionBreakpoints", breakpoints=[{"instructionReference": kernel.address}])
    editor.move("continue")
    assert (editor.frames()[0].instructionPointerReference, kernel.line) == (kernel.address, 6)
    editor.move("stepBack", granularity="instruction")
    assert int(editor.frames()[0].instructionPointerReference, 16) == int(kernel.address, 16) - 1


def test_a_failure_stops_at_its_line(edit):
    editor = edit(
        "examples/planted_shape_fault.py", "--input", "random:2,4", "--input", "random:4,3"
    )
    editor.ask("launch")
    assert editor.move("configurationDone").reason == "exception"
    assert [frame.line for frame in editor.frames()] == [8, 13]
    assert "rows = float32 (2, 3)" in editor.ask("exceptionInfo", threadId=1).description
    assert editor.scope("Locals", frame=1)["hidden"].value == "float32 tensor (2, 3)"
    assert editor.move("continue").exitCode == 1


def test_what_the_program_prints_and_a_pause(edit):
    editor = edit()
    with pytest.raises(messaging.MessageHandlingError, match="absent.py"):
        editor.ask("launch", program="absent.py")
    editor.ask("launch", program="loop.py", args=["--input", "2"])
    assert editor.move("configurationDone").exitCode == 0
    assert "left is" in editor.output
    editor = edit("endless.py")
    editor.ask("launch")
    editor.ask("configurationDone")
    assert editor.move("pause").reason == "pause"
    editor.ask("continue", threadId=1)


def test_a_running_program_takes_breakpoints_and_restarts(edit, folder):
    editor = edit("endless.py")
    editor.ask("launch")
    editor.ask("configurationDone")
    assert editor.move("restart").reason == "pause"  # Of the old run.
    assert len(editor.ask("threads").threads) == 1
    editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "spin"}])
    assert editor.halt().reason == "breakpoint"


@pytest.mark.parametrize("is_module", [False, True])
def test_an_onnx_model_is_shown_as_a_script(edit, folder, is_module):
    make = onnx.helper
    nodes = [
        make.make_node("Softmax", ["x"], ["y"], "first\nnode", axis=0),
        make.make_node("MatMul", ["y", "w"], ["z"], "second"),
    ]
    x, z = (make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 4]) for name in "xz")
    weight = onnx.numpy_helper.from_array(np.eye(4, dtype="float32"), "w")
    onnx.save(make.make_model(make.make_graph(nodes, "g", [x], [z], [weight])), folder / "m.onnx")
    limber(folder, "compile", "m.onnx", "-o", "m.lmb")
    editor = edit("m.lmb" if is_module else "m.onnx", "--input", "x.npy")
    editor.ask("launch", stopOnEntry=True)
    editor.move("configurationDone")
    (frame,) = editor.frames()
    lines = editor.ask("source", sourceReference=frame.source.sourceReference).content.splitlines()
    assert ("    @R.function" in lines) != is_module
    assert r'"first\nnode"' in lines[frame.line - 1]
    assert editor.scope("Node")["axis"].value == "0"
    (second,) = [number for number, line in enumerate(lines, 1) if '"second"' in line]
    break_at(editor, {"sourceReference": frame.source.sourceReference}, second)
    assert editor.lines_after("continue") == [second]


def test_what_is_not_the_protocol_is_refused(folder):
    assert "Debug Adapter Protocol" in limber(folder, "debug", "--dap", commands="run\n", status=1)
    assert "parse error" in limber(
        folder, "debug", "--dap", commands="Content-Length: 1\r\n\r\n{", status=1
    )
