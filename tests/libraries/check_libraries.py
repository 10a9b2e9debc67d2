"""Libraries give ONNX Runtime's answers after install(). `./dev test --libraries` runs this."""

import os
import pickle
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import uses


@pytest.fixture(scope="module")
def without_onnxruntime(tmp_path_factory):
    """A folder of all the other packages."""
    folder = tmp_path_factory.mktemp("packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith("onnxruntime"):
            (folder / package.name).symlink_to(package)
    return folder


def answers(engine, name, folder, packages=None):
    variables = {"LIMBER_CACHE": str(folder / "cache")}
    if packages:
        variables["PYTHONPATH"] = f"{packages}:{os.environ['PYTHONPATH']}"
    command = [sys.executable, *["-S"] * bool(packages), uses.__file__, engine, name, folder / "a"]
    subprocess.run(command, check=True, env=os.environ | variables)
    return pickle.loads((folder / "a").read_bytes())


@pytest.mark.parametrize("name", uses.USES)
def test_library(name, tmp_path, without_onnxruntime):
    expected = answers("onnxruntime", name, tmp_path)
    for packages in (None, without_onnxruntime):
        for ours, theirs in zip(answers("limber", name, tmp_path, packages), expected, strict=True):
            if isinstance(theirs, np.ndarray):
                np.testing.assert_allclose(ours, theirs, atol=1e-3, strict=True)
            else:
                assert ours == theirs
