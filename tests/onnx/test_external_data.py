"""Weights in files beside the model are read, and only from there."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_support import assert_same, limber, run

DATA = np.arange(8, dtype="float32")


def save(folder, **entries):
    weight = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[3])
    weight.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    graph = helper.make_graph([], "graph", [], [onnx.ValueInfoProto(name="table")], [weight])
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    DATA.tofile(folder / "weights.bin")
    return folder / "model.onnx"


def test_a_range_of_the_file_is_read(tmp_path):
    model = save(tmp_path, location="./weights.bin", offset=8, length=12)
    assert_same(run(model, {}, tmp_path), [DATA[2:5]])


@pytest.mark.parametrize("folder", ["blobs/12", "blobs/34"])
def test_a_download_cache_links_each_file_into_some_folder(tmp_path, folder):
    for name in "snapshot", "blobs/12", "blobs/34":
        (tmp_path / name).mkdir(parents=True)
    blob = save(tmp_path / "blobs/12", location="model.data")
    (DATA + 1).tofile(tmp_path / folder / "hash")
    (tmp_path / "snapshot" / "model.onnx").symlink_to(blob)
    (tmp_path / "snapshot" / "model.data").symlink_to(f"../{folder}/hash")
    assert_same(run(tmp_path / "snapshot" / "model.onnx", {}, tmp_path), [DATA[:3] + 1])


@pytest.mark.parametrize("location", ["../outside.bin", "a/../../outside.bin", "..", None])
def test_a_path_cannot_leave_the_folder(tmp_path, location):
    DATA.tofile(tmp_path / "outside.bin")
    model = save(tmp_path / "model", location=location or tmp_path / "outside.bin")
    assert "outside the model's folder" in limber("run", model, status=1)


def test_a_path_cannot_climb_from_the_target_of_a_link(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (DATA + 1).tofile(tmp_path / "weights.bin")
    model = save(tmp_path / "model", location="link/../weights.bin")
    (model.parent / "link").symlink_to(tmp_path / "elsewhere")
    assert_same(run(model, {}, tmp_path), [DATA[:3]])


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "missing.bin"}, "missing.bin: No such file"),
        ({"location": "."}, "not a regular file"),
        ({"offset": 24}, "truncated"),
        ({"offset": 2**63 - 1}, "truncated"),
        ({"offset": -4}, "offset"),
        ({"length": 16}, "length is 16"),
    ],
)
def test_a_fault_names_the_weight_and_its_cause(tmp_path, entries, words):
    message = limber("run", save(tmp_path, **{"location": "weights.bin", **entries}), status=1)
    assert words in message and "table" in message


def test_the_output_cannot_replace_the_data(tmp_path):
    model = save(tmp_path, location="weights.bin")
    assert "would replace" in limber("compile", model, "-o", tmp_path / "weights.bin", status=1)
