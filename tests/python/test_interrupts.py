"""An exception from a signal handler, as on Ctrl-C, ends a compilation that is under way."""

import signal

import numpy as np
import pytest
from onnx import TensorProto, helper
from python_support import SCRIPT

import limber


def many_kernels():
    """A model in which each product has sizes, and so a kernel, of its own."""
    names = [f"x{size}" for size in range(1, 200)]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [size, size])
        for size, name in enumerate(names, 1)
    ]
    nodes = [helper.make_node("MatMul", [name, name], [f"{name}_squared"]) for name in names]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    return helper.make_model(helper.make_graph(nodes, "products", inputs, outputs))


@pytest.fixture
def ctrl_c_at_the_third_look():
    """Python merges the signals that arrive while it cannot run their handler, so a compilation
    that never stops to look is never interrupted."""
    looks = []

    def handle(*_):
        looks.append(None)
        if len(looks) == 3:
            raise KeyboardInterrupt

    def start():
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.03, 0.03)

    previous = signal.signal(signal.SIGVTALRM, handle)
    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("make", [limber.compile, limber.InferenceSession])
def test_a_compilation_stops_and_leaves_nothing(
    make, ctrl_c_at_the_third_look, tmp_path, monkeypatch
):
    monkeypatch.setenv("LIMBER_CACHE", str(tmp_path))
    model = many_kernels().SerializeToString()
    ctrl_c_at_the_third_look()
    with pytest.raises(KeyboardInterrupt):
        make(model)
    assert not list(tmp_path.iterdir())
    assert limber.compile(SCRIPT)["product"](np.ones((2, 2), "float32")).numpy().sum() == 8
