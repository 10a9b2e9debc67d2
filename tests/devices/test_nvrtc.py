"""Where NVRTC is found. A mock stands in for it, in folders laid out as pip and apt leave them."""

import shutil
import subprocess
from pathlib import Path

import pytest
from test_opencl import LIMBER, SCRIPTS, limber

BUILTINS = "libnvrtc-builtins.so.99.1"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvrtc")
    build = ["clang-19", "-shared", "-fPIC", f'-DBUILTINS="{BUILTINS}"']
    source = Path(__file__).with_name("mock_nvrtc.c")
    subprocess.run([*build, source, "-o", folder / "nvrtc"], check=True)
    empty = ["-x", "c", "/dev/null", f"-Wl,-soname,{BUILTINS}"]
    subprocess.run([*build, *empty, "-o", folder / BUILTINS], check=True)
    return folder


@pytest.mark.parametrize(
    "place",
    [
        "nvidia/cu13/lib/libnvrtc.so.13",
        "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2",
        "system/libnvrtc.so",
        "system/libnvrtc.so.13",
        "system/libnvrtc.so.12",
        "system/libnvrtc.so.11.2",
    ],
)
def test_nvrtc_is_found_with_no_variable(built, tmp_path, monkeypatch, place):
    package, system, library = tmp_path / "limber/lib", tmp_path / "system", tmp_path / place
    for folder in (package, system, library.parent):
        folder.mkdir(parents=True, exist_ok=True)
    (package / "liblimber_compiler.so").symlink_to(
        Path(LIMBER).resolve().with_name("liblimber_compiler.so")
    )
    # Files that cannot be loaded hide any real NVRTC.
    for suffix in ("", ".13", ".12", ".11.2"):
        (system / f"libnvrtc.so{suffix}").touch()
    shutil.copy(built / "nvrtc", library)
    shutil.copy(built / BUILTINS, library.parent)
    monkeypatch.delenv("LIMBER_NVRTC", raising=False)
    command = ["inspect", SCRIPTS / "placement.py", "--target", "cuda", "--device-code"]
    assert place in limber(*command, LD_LIBRARY_PATH=f"{package}:{system}")
