"""Layouts, settings, and reloading while the old version serves."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
from server_support import (
    COUNTDOWN,
    X,
    as_json,
    compile_text,
    countdown,
    factor,
    product_model,
    reason,
    receive,
    scaling,
    wait_for,
)
from tritonclient.utils import InferenceServerException


def test_both_layouts_and_every_format(serve, repository):
    compile_text(scaling(2), repository / "compiled.lmb")
    onnx.save(product_model(np.eye(3, dtype="float32") * 3), repository / "graph.onnx")
    files = {"m/2/model.py": scaling(4), "m/10/model.py": scaling(5), "m/11/model.py": "broken("}
    server = serve(files | {"notes.txt": "", "m/old/model.py": ""})
    models = ["compiled", "graph", "m/versions/2", "m", "m/versions/11"]
    assert [factor(server, model) for model in models] == [2, 3, 4, 5, None]
    assert server.request("GET", "/v2/models/m")[1]["versions"] == ["2", "10"]
    assert len(server.index()) == 5
    state, why = server.index()["m", "11"]
    assert state == "UNAVAILABLE" and "model.py:1" in why
    assert len(server.request("POST", "/v2/repository/index", {"ready": True})[1]) == 4
    assert len(list(repository.with_suffix(".cache").iterdir())) == 3


def test_files_that_come_change_and_go(serve, repository):
    server = serve({})
    for value in 2, 3:
        (repository / "m.py").write_text(scaling(value))
        wait_for(lambda: factor(server) == value)  # noqa: B023
    (repository / "m.json").write_text('{"dimensions": {"n": 1}}')
    wait_for(lambda: factor(server) is None)
    (repository / "m.py").unlink()
    wait_for(lambda: not server.index())


def test_a_broken_or_half_copied_file_leaves_the_old_version_serving(serve, repository, tmp_path):
    live = compile_text(scaling(2), repository / "m.lmb")
    newer = compile_text(scaling(3), tmp_path / "newer.lmb").read_bytes()
    server = serve({})
    live.write_bytes(newer[: len(newer) // 2])
    assert "truncated" in reason(server)
    assert (server.index()["m", "1"][0], factor(server)) == ("READY", 2)
    assert server.request("POST", "/v2/repository/models/m/load")[0] == 400
    live.write_bytes(newer)
    wait_for(lambda: factor(server) == 3)
    assert server.index()["m", "1"] == ("READY", "")


def test_half_of_a_script_is_not_served_while_it_is_being_written(serve, repository):
    server = serve({"m.py": scaling(2)})
    valid, rest = scaling(3).split(" * ")
    with (repository / "m.py").open("w") as file:
        print(valid, end="", file=file, flush=True)
        assert "still being written" in reason(server)
        assert factor(server) == 2
        file.write(" * " + rest)
    wait_for(lambda: factor(server) == 3)


def test_external_data_is_watched_and_waited_for(serve, repository, tmp_path):
    eye = np.eye(3, dtype="float32")
    options = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    onnx.save(product_model(eye * 2), tmp_path / "m.onnx", **options)
    shutil.copy(tmp_path / "m.onnx", repository)
    server = serve({}, waits=False)
    assert "w.bin" in reason(server)
    assert server.request("GET", "/v2/health/ready") == (503, {"live": True, "ready": False})
    for value in 2, 3:
        (eye * value).tofile(repository / "w.bin")
        wait_for(lambda: factor(server) == value)  # noqa: B023


def test_loading_and_unloading_by_request(serve, repository, transport):
    server = serve({"m.py": scaling(2)}, "--poll-seconds=0")
    triton = server.client(transport).triton
    (repository / "m.py").write_text(scaling(3))
    assert factor(server) == 2
    triton.load_model("m")
    assert factor(server) == 3
    triton.unload_model("m")
    assert not triton.is_model_ready("m")
    assert "unloaded" in str(triton.get_model_repository_index())
    triton.load_model("m")
    assert factor(server) == 3
    for name in "absent", "../models/m":
        with pytest.raises(InferenceServerException, match="no (model|route)"):
            triton.load_model(name)
    with pytest.raises(InferenceServerException, match="cannot be uploaded"):
        triton.load_model("m", config="{}", files={"file:1/model.py": scaling(9).encode()})
    assert factor(server) == 3


def test_a_running_request_ends_on_the_old_version(serve, repository):
    server = serve({"m.py": COUNTDOWN}, "--threads=2", "--poll-seconds=0")
    connection = server.send("m", countdown(-1, timeout=3_000_000))
    assert server.infer("m", countdown(0))[0] == 200
    (repository / "m.py").write_text(scaling(2))
    assert server.request("POST", "/v2/repository/models/m/load")[0] == 200
    assert factor(server) == 2
    status, reply = receive(connection)
    assert status == 504 and "m.py:" in reply["error"]


def test_nothing_outside_the_folder_is_read(serve, repository, tmp_path):
    (tmp_path / "secret.py").write_text(scaling(2))
    os.symlink(tmp_path / "secret.py", repository / "linked.py")
    os.symlink(tmp_path / "secret.py", repository / "settings.json")
    os.symlink("good.py", repository / "inside.py")
    options = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    onnx.save(product_model(np.eye(3, dtype="float32")), repository / "data.onnx", **options)
    os.symlink(shutil.move(repository / "w.bin", tmp_path), repository / "w.bin")
    (repository / "config").mkdir()
    os.symlink(tmp_path / "secret.py", repository / "config/config.pbtxt")
    files = {f"{name}.py": scaling(2) for name in ("good", "settings", "weights")}
    server = serve(files | {"weights.json": '{"params": "../w.npz"}'})
    for name in "linked", "settings", "weights", "data", "config":
        assert "leads outside the repository" in reason(server, name)
    assert factor(server, "inside") == 2


def test_settings_bind_weights_and_bound_a_compiled_module(serve, repository):
    weighted = """
@R.function
def scale(x: R.Tensor(("n", 3), "float32"), w: R.Tensor((3,), "float32")):
    R.func_attr({"num_input": 1})
    return x * w
"""
    np.savez(repository / "w.npz", w=np.full(3, 7, "float32"))
    compile_text(scaling(2), repository / "bounded.lmb")
    settings = '\ufeff{"params": "w.npz",\r\n"function": "scale", "warm_up": [{"x": [4, 3]}]}'
    server = serve(
        {"m.py": weighted, "m.json": settings, "bounded.json": '{"dimensions": {"n": [3, null]}}'}
    )
    assert factor(server) == 7
    assert "n is 2, but must be at least 3" in server.infer("bounded", as_json(x=X))[1]["error"]


def test_serves_modules_for_a_device(serve, repository):
    server = serve({"m.py": scaling(3), "m.json": '{"target": "opencl"}'})
    assert factor(server) == 3
    (repository / "m.py").write_text(scaling(4))
    assert wait_for(lambda: factor(server) == 4)


def test_wrong_settings_are_named(serve):
    cases = [
        ({"max_qeue": 1}, "did you mean max_queue?"),
        ({"max_queue": 0}, "max_queue: expected a whole number from 1 up"),
        ({"dimensions": {"m": 1}}, "no input has a dimension named"),
        ({"dimensions": {"n": [2, 1]}}, "from 2 up"),
        ({"target": "abacus"}, "unknown target 'abacus'"),
        ({"quantize": "int3"}, "cannot quantize to 'int3'"),
        ({"function": "other"}, "no public function 'other'"),
        ({"warm_up": [{"x": [1, 4]}]}, "warm_up failed"),
        ({"max_batch_size": 4, "dimensions": {"n": 1}}, "first dimension is a symbol"),
        ([], "expected an object"),
    ]
    files = {f"m{i}.py": scaling(2) for i in range(len(cases))}
    server = serve(
        files | {f"m{i}.json": json.dumps(case[0]) for i, case in enumerate(cases)}, waits=False
    )
    for i, (_, phrase) in enumerate(cases):
        assert phrase in reason(server, f"m{i}")
