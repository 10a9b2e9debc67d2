"""A KV cache that Python holds between calls, and that two calls may reach at once."""

import functools

import numpy as np
import pytest

import limber

SCRIPT = """
@I.ir_module
class Module:
    @R.function(pure=False)
    def create(x: R.Tensor, reserved: R.Shape(ndim=1), length: R.Prim("int64")):
        return R.call_packed("vm.builtin.attention_kv_cache_create", x, reserved, length)

    @R.function(pure=False)
    def append(cache: R.Any, x: R.Tensor, then: R.Any):
        R.call_packed("vm.builtin.attention_kv_cache_append", cache, x)
        R.call_packed("pause", then)
        return R.call_packed("vm.builtin.attention_kv_cache_view", cache)

    @R.function(pure=False)
    def slide(cache: R.Any, x: R.Tensor, keep: R.Prim("int64")):
        R.call_packed("vm.builtin.attention_kv_cache_window_override_with_sinks", cache, x, 9, keep)
        return R.call_packed("vm.builtin.attention_kv_cache_view", cache)

    @R.function(pure=False)
    def pop(cache: R.Any, count: R.Prim("int64")):
        R.call_packed("vm.builtin.attention_kv_cache_array_popn", (cache,), count)
        return R.call_packed("vm.builtin.attention_kv_cache_view", cache)
"""
ONE = np.ones(1, "int64")
pauses = {}


@functools.cache
def module():
    return limber.compile(SCRIPT, functions={"pause": lambda name: pauses.pop(name, int)()})


def append(cache, x, meanwhile=int):
    """Calls `meanwhile` between two builtins that use the cache."""
    pauses["meanwhile"] = meanwhile
    return module()["append"](cache, x, "meanwhile").numpy().tolist()


@pytest.mark.parametrize(
    "intrude",
    [
        lambda cache: append(cache, ONE * 9),
        lambda cache: module()["slide"](cache, ONE * 9, 0),
        lambda cache: module()["pop"](cache, 1),
    ],
)
def test_a_second_call_is_refused_until_the_first_ends(intrude):
    cache, other = (module()["create"](ONE, [4], 1) for _ in range(2))

    def meanwhile():
        with pytest.raises(limber.InvalidArgumentError, match="in use by another call"):
            intrude(cache)
        intrude(other)

    assert append(cache, ONE * 2, meanwhile) == [1, 2]
    assert append(cache, ONE * 3) == [1, 2, 3]


def test_a_call_that_fails_gives_the_cache_up():
    cache = module()["create"](ONE, [4], 1)
    with pytest.raises(ZeroDivisionError):
        append(cache, ONE * 2, lambda: 1 / 0)
    assert limber.VirtualMachine(module())["pop"](cache, 1).numpy().tolist() == [1]


def test_a_view_shows_only_rows_that_this_cache_was_given():
    random = np.random.default_rng(0)
    for mark in range(1, 200):  # Each cache is likely to get the memory of the one before.
        cache = module()["create"](np.full(3, mark), [random.integers(12)], random.integers(4))
        for _ in range(12):
            sinks = int(random.integers(4))
            view = module()["slide"](cache, np.full(random.integers(10 - sinks), mark), sinks)
            assert (view.numpy() == mark).all()
            module()["pop"](cache, random.integers(view.shape[0] + 1))
