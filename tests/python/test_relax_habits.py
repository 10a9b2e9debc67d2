"""limber.VirtualMachine offers the calls of Relax's VM."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from python_support import module

import limber

X = np.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture
def vm():
    return limber.VirtualMachine(module(), "cpu", memory_cfg="pooled")


def test_stateful_calls(vm):
    with pytest.raises(ValueError, match="set_input"):
        vm.invoke_stateful("main")
    vm.set_input("main", X, y=X + 1)
    with pytest.raises(ValueError, match="invoke_stateful"):
        vm.get_outputs("main")
    vm.invoke_stateful("main")
    assert_array_equal(vm.get_outputs("main").numpy(), 2 * X + 1)
    for args, kwargs in [([X], {}), ([X], {"x": X}), ([X] * 3, {}), ([X, X], {"z": X})]:
        with pytest.raises(ValueError, match=r"main takes \(x, y\)"):
            vm.set_input("main", *args, **kwargs)


def test_saved_functions_shadow_real_ones(vm):
    vm.save_function("main", "pair", X, y=X)
    vm.save_function("main", "quiet", X, X, include_return=False)
    assert_array_equal(vm["pair"](), X + X)
    assert vm["quiet"]() is None
    assert len(module()["pair"](X[0])) == 2


def test_invoke_closure(vm):
    assert_array_equal(vm.invoke_closure(vm["subtractor"](X[0]), X[1]), X[1] - X[0])


def test_an_instrument_sees_calls_start_and_end(vm):
    events = []
    vm.set_instrument(lambda *event: events.append(event[1:]))
    assert vm["depth"](2).numpy() == 2
    stack = []
    for name, before, *_ in events:
        if before:
            stack.append(name)
        else:
            assert stack.pop() == name
    assert not stack
    calls = [
        (before, result, int(args[0].numpy()))
        for n, before, result, *args in events
        if n == "depth"
    ]
    assert [(before, steps) for before, _, steps in calls] == [
        (True, 1),
        (True, 0),
        (False, 0),
        (False, 1),
    ]
    assert [int(result.numpy()) for before, result, _ in calls if not before] == [0, 1]

    events.clear()
    assert vm["count_down"](3).numpy() == 0
    assert [before for name, before, *_ in events if name == "count_down"] == [True] * 3
    events.clear()
    module()["depth"](1)
    vm.set_instrument(None)
    vm["depth"](1)
    assert not events


def test_an_instrument_sees_a_kernels_output_and_can_skip_it(vm):
    outputs = []

    def instrument(func, name, before, result, *args):
        if "add" not in name:
            return limber.VMInstrumentReturnKind.NO_OP
        if not before:
            outputs.append([a.numpy().copy() for a in args if isinstance(a, limber.Tensor)][-1])
        return action

    vm.set_instrument(instrument)
    for action in limber.VMInstrumentReturnKind:
        out = vm["main"](X, X, out=np.zeros_like(X))
        assert_array_equal(out, 0 * X if action else X + X)
    assert_array_equal(outputs, [X + X])


def test_a_skipped_kernel_shows_nothing_of_an_earlier_call(vm):
    x = np.ones((100, 100), "float32")  # Large enough for the VM to keep a result's memory.
    vm["main"](x, x)
    skip = limber.VMInstrumentReturnKind.SKIP_RUN
    vm.set_instrument(lambda _, name, *rest: skip if name.endswith("add") else None)
    assert_array_equal(vm["main"](x, x), 0 * x)


def test_an_instrument_cannot_skip_a_check_and_may_raise(vm):
    vm.set_instrument(lambda *event: limber.VMInstrumentReturnKind.SKIP_RUN)
    with pytest.raises(limber.InvalidArgumentError, match="cannot be skipped"):
        vm["main"](X, X)
    vm.set_instrument(lambda *event: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        vm["main"](X, X)
    vm.set_instrument(lambda *event: None)
    with pytest.raises(limber.InvalidArgumentError, match="parameter y"):
        vm["main"](X, X[:1])
    assert_array_equal(vm["main"](X, X), X + X)


def test_time_evaluator_makes_the_calls_that_it_reports(vm, capsys):
    vm.set_input("show", 1)
    vm.save_function("show", "saved", 1)
    for name, args in [("show", [1]), ("saved", []), ("invoke_stateful", ["show"])]:
        timing = vm.time_evaluator(name, None, number=4, repeat=3)(*args)
        assert capsys.readouterr().out == "got 1\n" * (1 + 4 * 3)
        assert len(timing.results) == 3 and 0 < timing.min <= timing.median <= timing.max
    timing = vm.time_evaluator("show", number=1, min_repeat_ms=5)(1)
    assert capsys.readouterr().out.count("got") * timing.mean >= 0.005
    with pytest.raises(limber.NotFoundError):
        vm.time_evaluator("nonesuch")
