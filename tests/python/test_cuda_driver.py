"""What Limber asks of CUDA's driver, which is mocked, and of other libraries' CUDA arrays."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from python_support import run_python

import limber


@pytest.fixture
def install_driver(tmp_path, monkeypatch):
    def install(has_pools=1, is_old=0):
        source = Path(__file__).with_name("mock_cuda.c")
        flags = ["-shared", "-fPIC", f"-DHAS_POOLS={has_pools}", f"-DOLD_DRIVER={is_old}"]
        subprocess.run(["clang-19", *flags, source, "-o", tmp_path / "libcuda.so.1"], check=True)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    return install


@pytest.mark.parametrize(("has_pools", "is_old"), [(1, 0), (0, 0), (0, 1)])
def test_memory_comes_and_goes_with_or_without_pools(install_driver, tmp_path, has_pools, is_old):
    install_driver(has_pools, is_old)
    code = """
        import ctypes
        driver = ctypes.CDLL("libcuda.so.1")
        live_blocks = ctypes.c_int.in_dll(driver, "live_blocks")
        tensor = limber.from_dlpack(np.arange(3)).to("cuda")
        print(tensor.numpy(), live_blocks.value)
        driver.QueueWork()
        del tensor
        print(live_blocks.value)
    """
    assert run_python(tmp_path, code) == "[0 1 2] 1\n0\n"


def test_a_cuda_array_is_always_asked_for_with_a_stream(install_driver, tmp_path):
    install_driver()
    code = """
        x = np.ones((1, 2), "float32")
        tensor, streams = limber.from_dlpack(x).to("cuda"), []

        class Producer:
            def __dlpack_device__(self):
                return (2, 0)

            def __dlpack__(self, *, stream=None, max_version=None):
                streams.append(stream)
                return tensor.__dlpack__(max_version=max_version)

        class OldProducer(Producer):
            def __dlpack__(self, stream=None):
                return super().__dlpack__(stream=stream)

        for array in (Producer(), OldProducer()):
            assert limber.from_dlpack(array).device == "cuda"
            total = module["main"](array, x).numpy()
            module["main"](x, x, out=array)
            assert (total == 2).all() and (tensor.numpy() == 2).all()
            module["main"](x, x * 0, out=tensor)
        print(streams)
    """
    assert run_python(tmp_path, code) == f"{[1] * 6}\n"


def test_from_dlpack_waits_for_the_arrays_writes(install_driver, tmp_path):
    install_driver()
    code = """
        import ctypes
        driver = ctypes.CDLL("libcuda.so.1")
        capsule = limber.from_dlpack(np.arange(3)).to("cuda").__dlpack__()
        driver.QueueWork()
        tensor = limber.from_dlpack(capsule)
        print(ctypes.c_int.in_dll(driver, "is_busy").value)
    """
    assert run_python(tmp_path, code) == "0\n"


@pytest.mark.parametrize("device_type", [1, 3], ids=["pageable", "pinned"])
def test_an_array_on_the_host_is_given_no_stream(device_type):
    class Producer:
        def __dlpack_device__(self):
            return (device_type, 0)

        def __dlpack__(self, **options):
            assert options.get("stream") is None
            return np.arange(3).__dlpack__(**options)

    assert limber.from_dlpack(Producer()).numpy().tolist() == [0, 1, 2]
