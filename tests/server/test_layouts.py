"""Where models are found, and which of several files is served."""

import contextlib
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from server_support import (
    Server,
    compile_text,
    factor,
    product_model,
    reason,
    scaling,
    wait_for,
)


def save(path, value):
    """With its weight in the file beside it whose name ends in _data."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"save_as_external_data": True, "location": f"{path.name}_data", "size_threshold": 0}
    onnx.save(product_model(np.eye(3, dtype="float32") * value), path, **options)


def write_at(seconds, *paths):
    for path in paths:
        os.utime(path, (seconds, seconds))


@contextlib.contextmanager
def serving(folder, scratch):
    server = Server(folder, "--poll-seconds=0.02", scratch=scratch / "server")
    try:
        yield server
    finally:
        server.stop()


@pytest.mark.parametrize("stem", ["m", "m/1/model"])
def test_the_newest_file_is_served(serve, repository, stem):
    module, graph, weights, script = (
        repository / f"{stem}.{end}" for end in ("lmb", "onnx", "onnx_data", "py")
    )
    save(graph, 3)
    compile_text(scaling(2), module)
    script.write_text(scaling(4))
    write_at(1, module, weights, script)
    write_at(2, graph)
    server = serve({})
    assert factor(server) == 3
    assert f'comes from "{graph}", since "{module}" is no newer' in server.log.read_text()
    for seconds, path, value in [(2, module, 2), (3, weights, 3), (4, script, 4)]:
        write_at(seconds, path)
        wait_for(lambda: factor(server) == value)  # noqa: B023


def test_a_loose_file_does_not_hide_a_newer_version_1(serve, repository):
    (repository / "m.py").write_text(scaling(2))
    write_at(1, repository / "m.py")
    assert factor(serve({"m/1/model.py": scaling(3)})) == 3


def test_tritons_folder_for_external_data_and_downloads(serve, repository):
    save(repository / "bundle/1/model.onnx/model.onnx", 2)
    save(repository / "hub/onnx/model.onnx", 3)
    save(repository / "hub/onnx/model_int8.onnx", 0)
    save(repository / "export/model.onnx", 4)
    save(repository / "triton/1/model.onnx", 5)
    server = serve(
        {
            "hub/config.json": '{"model_type": "bert"}',
            "hub/model.py": "import torch",
            "hub/1_Pooling/config.json": "{}",
            "triton/config.pbtxt": 'platform: "onnxruntime_onnx"',
            "triton/1/model.py": "import torch",
        }
    )
    names = ["bundle", "hub", "export", "triton"]
    assert [factor(server, name) for name in names] == [2, 3, 4, 5]
    assert len(server.index()) == 4
    (repository / "hub.json").write_text('{"dimensions": {"n": 1}}')
    wait_for(lambda: factor(server, "hub") is None)


def test_a_folder_without_a_model_is_named_and_is_not_ready(serve, repository):
    server = serve({"a/model.safetensors": "", "b/3/model.plan": ""}, waits=False)
    for name, version, folder in ("a", "1", "a"), ("b", "3", "b/3"):
        phrase = f"no model was found in {repository / folder}:"
        assert phrase in reason(server, name, version)
        wait_for(lambda: phrase in server.log.read_text())  # noqa: B023
    assert server.request("GET", "/v2/health/ready")[0] == 503
    (repository / "b/3/model.py").write_text(scaling(2))
    assert factor(server.wait_until_ready(), "b") == 2
    (repository / "b/3/model.py").unlink()
    wait_for(lambda: factor(server, "b") is None)


def test_an_empty_repository_is_named(serve, repository):
    assert f'no model was found in "{repository}"' in serve({}).log.read_text()


def test_a_snapshot_of_the_hub_cache_includes_its_blobs_and_no_more(tmp_path):
    cache = tmp_path / "hub"
    snapshot, blobs = cache / "models--a--b/snapshots/0f", cache / "models--a--b/blobs"
    save(tmp_path / "model.onnx", 2)
    (snapshot / "onnx").mkdir(parents=True)
    blobs.mkdir()
    for name, digest in ("model.onnx", "12ab"), ("model.onnx_data", "34cd"):
        (cache / "blobs" / digest[:2]).mkdir(parents=True)
        shutil.move(tmp_path / name, cache / "blobs" / digest[:2] / digest)
        (blobs / digest).symlink_to(f"../../blobs/{digest[:2]}/{digest}")
        (snapshot / "onnx" / name).symlink_to(f"../../../blobs/{digest}")
    for name, file in ("small", blobs / "56ef"), ("other", cache / "other"):
        file.write_text(scaling(3))
        (snapshot / f"{name}.py").symlink_to(file)
    with serving(snapshot, tmp_path) as server:
        server.wait_until_ready()
        assert (factor(server, "onnx"), factor(server, "small")) == (2, 3)
        assert "leads outside the repository" in reason(server, "other")


def test_a_model_car_is_read_through_its_processs_root(tmp_path, isolated):
    save(tmp_path / "image/m/1/model.onnx", 2)
    mount = tmp_path / "mount"
    (mount / "models").mkdir(parents=True)
    # The car has another file at this path, but its link leads to the server's.
    (mount / "models/other.py").write_text(scaling(3))
    (tmp_path / "image/other.py").write_text(scaling(4))
    (tmp_path / "image/linked.py").symlink_to(mount / "models/other.py")
    script = 'mount -t tmpfs car "$2" && cp -R "$1" "$2/models" && echo && cat'
    command = [*isolated, "unshare", "--mount", "sh", "-c", script, "sh", tmp_path / "image", mount]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as car:
        assert car.stdout.readline()
        (tmp_path / "models").symlink_to(f"/proc/{car.pid}/root{mount}/models")
        with serving(tmp_path / "models", tmp_path) as server:
            assert "leads outside the repository" in reason(server, "linked")
            server.wait_until_ready()
            assert (factor(server), factor(server, "other")) == (2, 4)
