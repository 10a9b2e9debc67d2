"""Compiling, loading and calling, with every kind of value."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from python_support import SCRIPT, module

import limber

X = np.arange(6, dtype="float32").reshape(2, 3)
V = np.arange(4, dtype="float32")

WEIGHTED = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 3), "float32"), w: R.Tensor((3,), "float32")):
        R.func_attr({"num_input": 1})
        return x * w
"""

CALLBACKS = """
@I.ir_module
class Module:
    @R.function(pure=False)
    def packed(x: R.Tensor(("n",), "float32")):
        y = R.call_packed("host.f", x, R.shape([n, 2]), "text", ty_args=R.Tensor((n,), "float32"))
        return y + y

    @R.function
    def filled(x: R.Tensor(("n",), "float32")):
        return R.call_dps_packed("host.f", (x,), out_ty=R.Tensor((n,), "float32"))

    @R.function
    def inner(x: R.Tensor(("n",), "float32")):
        y = R.call_dps_packed("host.f", (x + x,), out_ty=R.Tensor((n,), "float32"))
        return y * y

    @R.function(pure=False)
    def lowered(x: R.Tensor((4,), "float32")):
        storage = R.vm.alloc_storage(R.shape([16]), 0, R.dtype("uint8"), R.str("global"))
        y = R.vm.alloc_tensor(storage, 0, R.shape([4]), R.dtype("float32"))
        R.call_packed("host.f", x, y, ty_args=R.Tuple())
        return y + y
"""

CACHE = """
@I.ir_module
class Module:
    @R.function
    def start(x: R.Tensor((2, 3), "float32")):
        return R.call_pure_packed(
            "vm.builtin.attention_kv_cache_create", x, R.shape([2, 3]), -1, ty_args=R.Any
        )

    @R.function
    def step(cache: R.Any, x: R.Tensor((2, 3), "float32")):
        a = R.call_pure_packed("vm.builtin.attention_kv_cache_append", cache, x, ty_args=R.Any)
        return R.call_pure_packed("vm.builtin.attention_kv_cache_view", a, ty_args=R.Tensor)
"""


def test_a_file_and_a_saved_module_run_alike(tmp_path):
    (tmp_path / "model.py").write_text(WEIGHTED)
    compiled = limber.compile(tmp_path / "model.py")
    compiled.save(tmp_path / "model.lmb")
    for each in [compiled, limber.load(tmp_path / "model.lmb")]:
        assert list(each) == ["main"]
        assert_array_equal(each["main"](X, X[1]), X * X[1], strict=True)
    mapped = limber.load(str(tmp_path / "model.lmb"), map_file=True)
    assert mapped.disassemble() == compiled.disassemble() and "main" in mapped.summary()


def test_a_tvm_module_compiles():
    from tvm import relax

    builder = relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType((4,), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.op.multiply(x, relax.const(V))))
    assert_array_equal(limber.compile(builder.get())["main"](V), V * V)


def test_weights_are_copied_and_dimensions_are_bounded():
    weights = X[1].copy()
    main = limber.compile(WEIGHTED, params={"w": weights}, dims={"n": (1, 2)})["main"]
    weights[:] = 0
    assert_array_equal(main(X), X * X[1])
    with pytest.raises(limber.InvalidArgumentError, match="n is 3"):
        main(np.ones((3, 3), "float32"))


def test_the_signature_follows_the_options():
    compiled = limber.compile(WEIGHTED, dims={"n": 2}, target="x86-64-v3", disable="fuse")
    signature = compiled["main"].signature
    assert [(p.name, p.type.shape) for p in signature.parameters] == [("x", (2, 3)), ("w", (3,))]
    assert (signature.result.kind, signature.result.dtype) == ("tensor", "float32")
    assert "x86-64-v3" in compiled.summary()


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        ("x = (\n", {}, limber.CompileError, "<script>:"),
        ("missing.onnx", {}, FileNotFoundError, "missing.onnx"),
        (b"\xff\xff", {}, limber.CompileError, "ONNX"),
        (7, {}, TypeError, "but got int"),
        (WEIGHTED, {"disable": ["nonesuch"]}, limber.CompileError, "nonesuch"),
        (WEIGHTED, {"dims": {"n": "big"}}, TypeError, "dims"),
        (WEIGHTED, {"params": {"w": "text"}}, TypeError, "weight w"),
        (WEIGHTED, {"params": {"v": V}}, limber.CompileError, r"\bv\b"),
        (CALLBACKS, {"functions": {"host.f": 3}}, TypeError, "not callable"),
        (CALLBACKS, {}, limber.Error, "host.f"),
    ],
)
def test_a_wrong_compilation_names_its_cause(model, options, error, message):
    with pytest.raises(error, match=message):
        limber.compile(model, **options)


def test_a_damaged_module_is_refused(tmp_path):
    path = tmp_path / "model.lmb"
    module().save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(limber.Error, match="model.lmb"):
        limber.load(path)


def test_values_come_back_as_they_went():
    for value in [None, True, -(2**63), 0.5, "né\0", limber.Shape([2, 0]), (), (1, ("a", 2.0))]:
        result = module()["echo"](value)
        assert (result, type(result)) == (value, type(value))


def test_the_signature_settles_what_a_python_value_is():
    shape, (inner, tensor), real, integer = module()["typed"]([2, 3], ((7,), 255), 2, np.int32(5))
    assert (type(shape), shape, inner) == (limber.Shape, (2, 3), (7,))
    assert_array_equal(tensor, np.uint8(255), strict=True)
    assert (type(real), real, type(integer), integer) == (float, 2, int, 5)


def test_a_wrong_call_names_its_cause():
    endless = []
    endless.append(endless)
    for name, arguments, error, message in [
        ("main", [X], limber.InvalidArgumentError, "x, y"),
        ("main", [X, X.astype("float64")], limber.InvalidArgumentError, "float64"),
        ("main", [X, X[:1]], limber.InvalidArgumentError, "parameter y"),
        ("echo", [{}], TypeError, "dict"),
        ("echo", [2**64], OverflowError, "int"),
        ("echo", [endless], ValueError, "nest"),
        ("zeros", [[-1]], limber.InvalidArgumentError, "-1"),
        ("zeros", [[1.5]], TypeError, "float"),
        ("typed", [(1, 1), ((1,), 256), 1, 1], OverflowError, "256 does not fit in uint8"),
        ("count_down", [1.5], limber.InvalidArgumentError, "steps"),
        ("nonesuch", [], limber.NotFoundError, "main"),
    ]:
        with pytest.raises(error, match=message):
            module()[name](*arguments)
    for keyword, message in [("colour",) * 2, ("cancellation",) * 2, ("timeout", "number")]:
        with pytest.raises(TypeError, match=message):
            module()["main"](X, X, **{keyword: "red"})


def test_closures_and_results_outlive_their_module_and_inputs():
    captured = V.copy()
    subtract = limber.compile(SCRIPT)["subtractor"](captured)
    captured[:] = 9
    gc.collect()
    assert_array_equal(subtract(V + 1), np.ones(4))
    result = module()["apply"](subtract, V + 2)
    del subtract
    assert_array_equal(result, np.full(4, 2))


def test_a_cache_passes_from_call_to_call():
    compiled = limber.compile(CACHE)
    cache = compiled["start"](X)
    assert isinstance(cache, limber.Object)
    compiled["step"](cache, -X)
    assert_array_equal(compiled["step"](cache, X + 1), np.concatenate([X, -X, X + 1]))


def test_printing_goes_to_sys_stdout(capsys):
    module()["show"](7)
    assert capsys.readouterr().out == "got 7\n"


def test_a_packed_function_may_keep_its_arguments_and_its_result():
    seen, result = [], np.ones(4, "float32")
    compiled = limber.compile(CALLBACKS, functions={"host.f": lambda *a: seen.extend(a) or result})
    given = V.copy()
    assert_array_equal(compiled["packed"](given), np.full(4, 2))
    given[:] = 0
    assert_array_equal(seen[0], V)
    assert seen[1:] == [(4, 2), "text"] and not seen[0].numpy().flags.writeable
    assert_array_equal(result, np.ones(4))


def test_a_packed_function_fills_its_outputs(tmp_path):
    def negate(x, out):
        np.negative(x, out=out.numpy())

    limber.compile(CALLBACKS, functions={"host.f": print}).save(tmp_path / "model.lmb")
    loaded = limber.load(tmp_path / "model.lmb", functions={"host.f": negate})
    assert_array_equal(loaded["filled"](V), -V)
    assert_array_equal(loaded["filled"](V, out=np.zeros_like(V)), -V)
    assert_array_equal(loaded["inner"](V), 4 * V * V)
    assert_array_equal(loaded["lowered"](V), -2 * V)
    function = weakref.ref(negate)
    del negate, loaded
    assert function() is None


def test_a_packed_function_may_raise_and_may_call_back_in():
    def recurse(x, *unused):
        if x.shape == (1,):
            raise ZeroDivisionError("mine")
        return x if x.shape == (2,) else np.resize(compiled["packed"](x.numpy()[:2]), x.shape)

    compiled = limber.compile(CALLBACKS, functions={"host.f": recurse})
    with pytest.raises(ZeroDivisionError, match="mine"):
        compiled["packed"](V[:1])
    assert_array_equal(compiled["packed"](V), [0, 4, 0, 4])


def test_the_command_is_the_native_program(tmp_path):
    module().save(tmp_path / "model.lmb")
    command = [sys.executable, "-m", "limber", "inspect", tmp_path / "model.lmb"]
    assert "count_down" in subprocess.check_output(command, text=True)
    assert subprocess.run(command[:3] + ["nonesuch"], capture_output=True).returncode == 2


def test_a_call_never_writes_what_an_input_closure_has_captured():
    module = limber.compile("""
Halver = R.Callable((), R.Tensor, purity=False)
@I.ir_module
class Module:
    @R.function(pure=False)
    def make(x: R.Tensor((1,), "float32")):
        y = x + x

        @R.function(pure=False)
        def halve() -> R.Tensor:
            first = R.const([0], "int64")
            R.call_packed("vm.builtin.apply_repetition_penalty", y, first, 2.0, ty_args=R.Tuple())
            return y

        return (halve, y)

    @R.function(pure=False)
    def apply(f: Halver):
        return f()

    @R.function(pure=False)
    def apply_first(functions: R.Tuple(Halver)):
        f = functions[0]
        return f()
""")
    halve, captured = module["make"](np.full(1, 4, "float32"))
    for result in (halve(), module["apply"](halve), module["apply_first"]((halve,))):
        assert (result.numpy(), captured.numpy()) == (4, 8)
