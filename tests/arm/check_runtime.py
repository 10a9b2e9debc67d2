"""MiniLM on the small runtime for AArch64, under QEMU: `./dev test --arm-runtime`."""

import numpy as np
import pytest
from resident import limber
from small_runtime import ROOT, build_examples, embedding, expected_embedding, output

SYSROOT = ROOT / ".cache" / "arm64"
TARGETS = "aarch64,aarch64+dotprod,aarch64+dotprod+i8mm+bf16"
CPUS = ["cortex-a53", "neoverse-n1", "max"]


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install")
    output("cmake", "--install", ROOT / "build-arm-runtime", "--prefix", prefix)
    toolchain = f"--toolchain={ROOT}/tests/arm/toolchain.cmake"
    program = build_examples("c", prefix, prefix / "examples", toolchain) / "embed"
    return lambda cpu, module: embedding(
        "qemu-aarch64", "-L", SYSROOT, "-cpu", cpu, program, module
    )


@pytest.mark.parametrize(("quantize", "error"), [(None, 1e-5), ("int8", 0.1)])
def test_minilm(embed, minilm, tmp_path, quantize, error):
    flags = ["--quantize", quantize] if quantize else []
    limber("compile", minilm, "-o", tmp_path / "m.lmb", "--target", TARGETS, *flags)
    expected = expected_embedding(minilm)
    for cpu in CPUS:
        found = embed(cpu, tmp_path / "m.lmb")
        print(cpu, np.linalg.norm(found - expected) / np.linalg.norm(expected))
        assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected), cpu
