"""The passes' output for a device, the tools on its modules, and the errors when it is missing."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

TESTS = Path(__file__).parent.parent
LIMBER = os.environ.get("LIMBER", str(TESTS.parent / "build" / "limber"))
SCRIPTS = TESTS / "scripts" / "devices"
LOGARITHM = """
@R.function
def main(x: R.Tensor(("n",), "float32"), at: R.Tensor((1,), "int64")):
    y = x + x
    z = R.log(y)
    picked = R.take(z, at)
    return picked + picked
"""


def limber(*arguments, status=0, commands="", **variables):
    done = subprocess.run(
        [LIMBER, *map(str, arguments)],
        input=commands,
        capture_output=True,
        text=True,
        env=os.environ | variables,
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def after(passes, name):
    passes = f"bind-shapes,decompose,check-kernels,{passes}"
    text = limber("opt", SCRIPTS / name, "--passes", passes, "--target", "opencl")
    return dict(re.findall(r"def (\w+)(.*?)(?=@|\Z)", text, re.DOTALL))


@pytest.fixture
def call(tmp_path):
    (tmp_path / "model.py").write_text(LOGARITHM)

    def arguments(x, at):
        np.savez(tmp_path / "inputs.npz", x=np.float32(x), at=np.int64([at]))
        return [tmp_path / "model.py", "--target", "opencl", "--inputs", tmp_path / "inputs.npz"]

    return arguments


def test_work_for_a_shape_stays_on_the_host_and_each_copy_is_written_out():
    functions = after("legalize,place", "placement.py")
    moves = {
        name: re.findall(r"vm\.builtin\.(\w+)\", (\w+)", functions[name]) for name in functions
    }
    assert sorted(moves["reshaped"]) == [("on_device", "x"), ("on_host", "sizes")]
    assert re.search(r"cls\.add\w*_on_host, \(sizes_on_host", functions["reshaped"])
    assert [name for name, _ in moves["written_twice"]].count("copy_back") == 2


def test_a_thread_binding_is_followed_only_where_it_is_safe():
    kernels = after("schedule", "thread_binding.py")
    assert re.search(r"T\.launch\(.*// 96.*, 96\)", kernels["double"])
    assert "T.launch(1, 1)" in kernels["running"]
    assert kernels["hash"].count("T.launch(1, 7)") == 2


def test_products_rows_and_attention_go_through_shared_memory():
    kernels = after("fuse-attention,fuse,legalize,schedule", "schedules.py").values()
    for array in ("left", "parts", "scores"):
        assert any(f"{array} = T.alloc_shared" in kernel for kernel in kernels)


def test_shared_memory_and_unrolling_do_not_grow_with_a_kernels_reductions(tmp_path):
    steps = "    x = x - R.sum(x, axis=1, keepdims=True)\n" * 20
    head = '@R.function\ndef main(x: R.Tensor((4, 1000), "float64")):\n'
    (tmp_path / "rows.py").write_text(f"{head}{steps}    return x\n")
    code = limber("inspect", tmp_path / "rows.py", "--target", "opencl", "--device-code")
    entries = code.split("\nENTRY")[1:]
    assert max(entry.count("BARRIER") for entry in entries) > 3  # One reduction has 3.
    assert {entry.count("SHARED") for entry in entries} == {2}
    assert max(entry.count("unroll") for entry in entries) == 1


def test_a_kernel_without_a_schedule_still_runs(call):
    assert "[1.38629]" in limber("run", *call([1, 2], 0), "--disable", "schedule")


def test_the_debugger_shows_and_sets_what_lies_on_the_device(call):
    commands = (
        "break 5\nrun\nprint y\nset y[1] = 1\nprint y[1:]\nstats y\nnext\nprint z[1]\ncontinue\n"
    )
    shown = limber("debug", *call([1, 2], 1), commands=commands)
    assert re.search(r"\[2, 4\].*\[1\].*mean.*1\.5.*= 0.*\[0\]", shown, re.DOTALL), shown


def test_the_debugger_follows_a_nan_to_the_input(call):
    shown = limber("debug", *call([1, np.nan], 0), commands="catch nan\nrun\n")
    assert "gave NaN at y[1]" in shown and "input x[1]" in shown


def test_the_debugger_stops_at_the_kernel_that_fails(call):
    shown = limber("debug", *call([1, 1], 5), commands="run\nbacktrace\nprint z[0]\n")
    assert re.search(r"index 5 .*#0 .*model\.py:6.*0\.693", shown, re.DOTALL), shown


def test_an_error_that_is_found_late_names_the_line_that_made_it(call):
    shown = limber("run", *call([1, 1], 5), "--disable", "fuse", status=1)
    assert re.search(r"index 5 .*model\.py:6:", shown, re.DOTALL)


def test_the_profile_times_the_devices_kernels(call):
    assert re.search(r"take\w* .*\(1,\), \(2,\) -> \(1,\)", limber("profile", *call([1, 2], 0)))


def test_only_running_needs_a_device(call, tmp_path):
    source, *_, inputs = call([1], 0)
    module, nothing = tmp_path / "model.lmb", {"OCL_ICD_VENDORS": str(tmp_path)}
    limber("compile", source, "-o", module, "--target", "opencl", **nothing)
    assert "__kernel" in limber("inspect", module, "--device-code", **nothing)
    run = ["run", module, "--inputs", inputs]
    assert "there is no OpenCL device" in limber(*run, status=1, **nothing)
    assert "has 'abacus'" in limber(*run, status=1, LIMBER_OPENCL_DEVICE="abacus")
    (tmp_path / "libOpenCL.so.1").write_text("not a library")
    assert "the OpenCL driver is missing" in limber(*run, status=1, LD_LIBRARY_PATH=str(tmp_path))


def test_cuda_says_that_its_compiler_is_missing(call, tmp_path):
    compile_it = ["compile", call([1], 0)[0], "-o", tmp_path / "model.lmb", "--target", "cuda"]
    assert "needs NVRTC" in limber(*compile_it, status=1, LIMBER_NVRTC="absent.so")
