"""CUDA kernels compile and assemble, where the toolkit is installed. No test here needs a GPU."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from test_opencl import SCRIPTS, limber


@pytest.fixture(autouse=True)
def ptxas(unavailable):
    if not shutil.which("ptxas"):
        unavailable("needs ptxas, from the CUDA toolkit")


FOLDER = SCRIPTS.parent if "LIMBER_ALL_ON_DEVICE" in os.environ else SCRIPTS
RUNNABLE = [path for path in sorted(FOLDER.rglob("*.py")) if "#: run" in path.read_text("utf-8")]


def assemble(model, folder, *options):
    """What ptxas says of each kernel."""
    ptx = limber("inspect", model, "--target", "cuda", "--device-code", *options)
    (folder / "kernels.ptx").write_text(ptx)
    said = ""
    for gpu in ("sm_80", "sm_90") if ptx else ():
        command = ["ptxas", "-v", "-arch", gpu, "kernels.ptx", "-o", "kernels.cubin"]
        said += subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)
    assert said.count("Compiling entry function") == 2 * ptx.count(".entry ")
    return said


@pytest.mark.parametrize("path", RUNNABLE, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_script_assembles(path, tmp_path):
    options = " ".join(re.findall(r"#: options (.+)", path.read_text("utf-8")))
    assemble(path, tmp_path, *shlex.split(options))


def test_minilm_assembles_with_its_sums_in_registers(tmp_path, minilm):
    assert set(re.findall(r"(\d+) bytes stack frame", assemble(minilm, tmp_path))) == {"0"}


def test_a_module_says_that_it_finds_no_gpu(tmp_path):
    limber("compile", SCRIPTS / "placement.py", "-o", tmp_path / "m.lmb", "--target", "cuda")
    call = ["run", tmp_path / "m.lmb", "--function", "searched", "--input", "random:3"]
    said = limber(*call, status=1, CUDA_VISIBLE_DEVICES="")
    assert re.search("the CUDA driver is missing|there is no CUDA device", said)
