"""ONNX's random operators differ from call to call, and repeat where a seed says so."""

import os

import numpy as np
import onnx
import pytest

import limber

COUNT = 200_000  # Enough for threads to share.


def noise(attributes=""):
    return limber.compile(
        onnx.parser.parse_model(
            f"""<ir_version: 8, opset_import: ["" : 17]>
            g () => (float[n] y) {{ y = RandomNormal<{attributes} shape = [{COUNT}]>() }}"""
        )
    )


def draws(module, threads=1):
    main = limber.VirtualMachine(module, threads=threads)["main"]
    return np.stack([main().numpy() for _ in range(3)])


def assert_unrelated(rows):
    np.testing.assert_allclose(np.corrcoef(rows), np.eye(len(rows)), atol=0.03)


def test_without_a_seed_every_call_and_every_vm_differs():
    module = noise()
    assert_unrelated(np.concatenate([draws(module), draws(module)]))


def test_with_a_seed_a_fresh_vm_repeats_the_sequence_on_any_threads():
    module = noise("seed = 7.0,")
    first = draws(module)
    np.testing.assert_array_equal(draws(module, threads=3), first)
    assert_unrelated(np.concatenate([first, draws(noise("seed = 8.0,"))]))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_differs_from_its_parent(tmp_path):
    main = noise()["main"]
    main()
    if (child := os.fork()) == 0:
        try:
            np.save(tmp_path / "child.npy", main().numpy())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert_unrelated([main().numpy(), np.load(tmp_path / "child.npy")])
