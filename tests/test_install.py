"""The C and C++ examples build against an installed copy, which can be moved."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from resident import LIMBER, limber
from small_runtime import ROOT, build_examples, embedding, expected_embedding, output

SCRIPT = ROOT / "examples" / "classifier.py"
ON_X86 = os.uname().machine == "x86_64"
OWN, OTHER = ("x86-64", "aarch64") if ON_X86 else ("aarch64", "x86-64")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", Path(LIMBER).parent, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    return build_examples("c", prefix, tmp_path_factory.mktemp("c"))


def test_the_c_example_needs_only_the_runtime(prefix, programs, tmp_path):
    program = programs / "classify"
    output(prefix / "bin" / "limber", "compile", SCRIPT, "-o", tmp_path / "classifier.lmb")
    assert output(program, tmp_path / "classifier.lmb") == "0.5000 0.5000\n0.2689 0.7311\n"
    libraries = output("ldd", program)
    assert f"{prefix}/lib/liblimber_runtime" in libraries
    assert "limber_compiler" not in libraries and "protobuf" not in libraries


def test_the_cpp_example_compiles_a_script(prefix, tmp_path):
    printed = output(build_examples("cpp", prefix, tmp_path) / "classify", SCRIPT)
    assert printed.startswith("[[0.5, 0.5]]\n") and "0.731" in printed


def test_the_small_runtime_is_small_and_links_no_llvm(prefix, programs):
    assert "LLVM" not in output("ldd", programs / "embed")
    files = [programs / "embed", prefix / "lib" / "liblimber_small_runtime.so"]
    assert sum(file.stat().st_size for file in files) < 2_000_000


def test_one_module_serves_several_cpus_with_one_copy_of_the_weights(programs, minilm, tmp_path):
    module = tmp_path / "minilm.lmb"
    limber("compile", minilm, "-o", module, "--target", f"{OTHER},{OWN},native")
    assert module.stat().st_size < 1.03 * os.path.getsize(minilm)
    for cpu in OWN, "native":
        found = embedding(programs / "embed", module, env=os.environ | {"LIMBER_CPU": cpu})
        np.testing.assert_allclose(found, expected_embedding(minilm), atol=1e-5)


@pytest.mark.skipif(not ON_X86, reason="it names x86-64's levels")
def test_the_small_runtime_says_what_the_cpu_lacks(programs, tmp_path):
    limber("compile", SCRIPT, "-o", tmp_path / "m.lmb", "--target", "x86-64-v3,aarch64")
    capped = os.environ | {"LIMBER_CPU": "x86-64-v2"}
    command = [programs / "embed", tmp_path / "m.lmb", "1"]
    refusal = subprocess.run(command, env=capped, capture_output=True, text=True).stderr
    assert "this CPU is x86-64-v2" in refusal and "x86-64-v3 (which needs avx, avx2," in refusal
    assert "and aarch64" in refusal and "with x86-64-v2 in --target" in refusal
