"""Installs the wheel as users do, outside the checkout, and tries it: `./dev test --package`.

The Python that runs this must have the `neighbours` group. The install from git is of the last
commit.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import huggingface_hub as hub
import numpy as np

sys.path.append(str(Path(__file__).parent.parent))
from small_runtime import ROOT, build_examples, embedding, expected_embedding, output

BUNDLE = ROOT / ".cache" / "wheel"
NEIGHBOURS = ["onnx", "onnxruntime", "torch", "tvm"]

RUN_MINILM = """
import sys, limber, numpy as np
(result,) = limber.InferenceSession(sys.argv[1]).run(None, dict(np.load("inputs.npz")))
np.testing.assert_allclose(result, np.load("expected.npy"), rtol=0, atol=1e-4, strict=True)
"""

SERVE_AND_DEBUG = """
import json, platform, re, subprocess, sys, time, urllib.request, numpy as np
print("glibc", platform.libc_ver()[1], "and Python", platform.python_version(), flush=True)
limber = sys.executable.replace("bin/python", "bin/limber")
shell = subprocess.run(
    [limber, "debug", sys.argv[1], "--inputs", "inputs.npz"],
    input="start\\nnext\\nbacktrace\\ncontinue\\n", text=True, capture_output=True)
assert shell.returncode == 0 and "float32 tensor (2, 19, 384)" in shell.stdout, shell

command = [limber, "serve", "models", "--http-port=0", "--grpc-port=0"]
server = subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
try:
    address = next(m[0] for line in server.stdout if (m := re.search(r"127.0.0.1:\\d+", line)))
    inputs = [{"name": name, "shape": x.shape, "datatype": "INT64", "data": x.tolist()}
              for name, x in np.load("inputs.npz").items()]
    def ask(path, body=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://{address}/v2/models/minilm/{path}", body, 60).read()
    for _ in range(600):
        try:
            ask("ready")
            break
        except OSError:
            time.sleep(0.1)
    (result,) = json.loads(ask("infer", json.dumps({"inputs": inputs}).encode()))["outputs"]
    np.testing.assert_allclose(result["data"], np.load("expected.npy").ravel(), rtol=0, atol=1e-4)
finally:
    server.terminate()
assert server.wait(60) == 0
"""

# Mounts two folders in a root of its own, and runs a command there.
IN_ROOT = """
set -e
for folder in /dev /proc /sys "$PYTHON" "$WORK"; do
  mkdir -p "root$folder" && mount --rbind "$folder" "root$folder"
done
exec unshare --root=root --wd="$WORK" "$@"
"""

# Each library does the work that uses its own copy of LLVM, protobuf or abseil.
USE_ALL = """
import importlib, sys
for name in sys.argv[2:]:
    importlib.import_module(name)
import limber, numpy as np, onnx, onnxruntime, torch, tvm
from tvm import relax

inputs, expected = dict(np.load("inputs.npz")), np.load("expected.npy")
main = limber.compile(onnx.load(sys.argv[1]))["main"]
ours = main(*(torch.from_numpy(inputs[p.name]) for p in main.signature.parameters))
(theirs,) = onnxruntime.InferenceSession(sys.argv[1]).run(None, inputs)
for result in [torch.from_dlpack(ours).numpy(), theirs]:
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4)

builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4,), "float32"))
with builder.function("main", [x]):
    builder.emit_func_output(builder.emit(relax.op.add(x, x)))
ones = tvm.runtime.tensor(np.ones(4, "float32"))
for vm in [
    relax.VirtualMachine(tvm.compile(builder.get(), target="llvm"), tvm.cpu()),
    limber.VirtualMachine(limber.compile(builder.get()), tvm.cpu()),
]:
    assert vm["main"](ones).numpy().tolist() == [2] * 4
"""


def run(*command):
    subprocess.run(command, check=True)


def save_reference(model):
    import onnxruntime

    ids = np.random.default_rng(0).integers(30000, size=(2, 19))
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    np.savez("inputs.npz", **inputs)
    np.save("expected.npy", onnxruntime.InferenceSession(model).run(None, inputs)[0])


def install(name, requirement, python=sys.executable):
    folder = Path(name).resolve()
    os.environ["LIMBER_CACHE"] = str(folder / "modules")
    run(python, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "-q", "--disable-pip-version-check", requirement)
    return folder


def check_in_bare_root(wheel, python, work):
    """The root has only the oldest glibc that the wheel allows, and Python with GCC's libraries."""
    folder = install(f"work/{python.name}", wheel, python / "bin/python")
    (glibc,) = BUNDLE.glob("glibc/*/sysroot/lib64")
    for name in "lib", "lib64":
        shutil.rmtree(f"root/{name}", ignore_errors=True)
        shutil.copytree(
            glibc,
            f"root/{name}",
            symlinks=True,
            ignore=shutil.ignore_patterns("*.a", "gconv"),
        )
        for library in "libgcc_s.so.1", "libstdc++.so.6":  # NumPy needs the second.
            shutil.copy(python / "lib" / library, f"root/{name}")
    for program in RUN_MINILM, SERVE_AND_DEBUG:
        command = ["sh", "-c", IN_ROOT, "sh", folder / "bin/python", "-c", program]
        subprocess.run(
            ["unshare", "--map-root-user", "--mount", *command, "models/minilm.onnx"],
            env=os.environ | {"PYTHON": str(python), "WORK": str(work)},
            check=True,
        )
    print("In a bare root, MiniLM runs, is served and is debugged", flush=True)


def check_installed_files(package, model):
    names = output("nm", "-D", "--defined-only", *package.rglob("*.so"))
    assert not re.search(r" (LLVM|_Z[A-Z]*(4llvm|6google|4grpc))", names)
    script = ROOT / "examples/classifier.py"
    assert "0.731" in output(build_examples("cpp", package, Path("cpp")) / "classify", script)
    program = build_examples("c", package, Path("c")) / "embed"
    run(package / "bin/limber", "compile", model, "-o", "model.lmb")
    np.testing.assert_allclose(
        embedding(program, "model.lmb"), expected_embedding(model), atol=1e-5
    )
    size = program.stat().st_size + (package / "lib/liblimber_small_runtime.so").stat().st_size
    print(f"A C program with the small runtime: {size / 1e6:.2f} MB", flush=True)


def check(model):
    (wheel,) = ROOT.glob("dist/limber_vm-*.whl")
    save_reference(model)
    work = Path("work").resolve()
    (work / "models").mkdir(parents=True)
    for file, name in [(model, "models/minilm.onnx"), ("inputs.npz", ""), ("expected.npy", "")]:
        shutil.copy(file, work / name)
    for python in sorted(BUNDLE.glob("python3.*")):
        check_in_bare_root(wheel, python, work)

    folder = install("wheel", wheel)
    (packages,) = folder.glob("lib/*/site-packages")
    check_installed_files(packages / "limber", model)
    (packages / "neighbours.pth").write_text(sysconfig.get_path("purelib"))
    for order in [["limber", *NEIGHBOURS], [*reversed(NEIGHBOURS), "limber"]]:
        run(folder / "bin/python", "-c", USE_ALL, model, *order)
        print(f"One process: {', '.join(order)}", flush=True)
    run(folder / "bin/python", "-m", "pytest", "-q", Path(__file__).parent)

    run(install("git", f"git+{ROOT.as_uri()}") / "bin/python", "-c", RUN_MINILM, model)
    print("Installed from git, MiniLM agrees with ONNX Runtime")


if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"  # Or importing TVM compiles an extension.
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        check(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
