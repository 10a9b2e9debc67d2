"""limber.InferenceSession behaves as ONNX Runtime's does."""

import importlib
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import limber

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.

FEED = {"x.1": np.arange(6, dtype="float32").reshape(2, 3), "ids": np.array([1, 0, 1])}


def make_model(scale=2.0):
    info = helper.make_tensor_value_info
    graph = helper.make_graph(
        [
            helper.make_node("Mul", ["x.1", "scale"], ["scaled/out"]),
            helper.make_node("Gather", ["x.1", "ids"], ["rows"]),
        ],
        "graph",
        [info("x.1", TensorProto.FLOAT, ["batch", 3]), info("ids", TensorProto.INT64, ["count"])],
        [
            info("scaled/out", TensorProto.FLOAT, ["batch", 3]),
            info("rows", TensorProto.FLOAT, ["count", 3]),
        ],
        [numpy_helper.from_array(np.full(3, scale, "float32"), "scale")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LIMBER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def session():
    return limber.InferenceSession(make_model().SerializeToString())


def test_it_agrees_with_onnx_runtime(tmp_path):
    import onnxruntime

    onnx.save(make_model(), tmp_path / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    ours, theirs = (
        library.InferenceSession(tmp_path / "model.onnx", options, ["CPUExecutionProvider"])
        for library in [limber, onnxruntime]
    )
    for method in ["get_inputs", "get_outputs"]:
        described = [
            [(a.name, a.type, a.shape) for a in getattr(s, method)()] for s in [ours, theirs]
        ]
        assert described[0] == described[1]
    for names in [None, [], ["rows"], ["rows", "scaled/out"]]:
        for feed in [FEED, {"ids": [0], "x.1": [[1, 2, 3]]}]:
            results = [s.run(names, feed, onnxruntime.RunOptions()) for s in [ours, theirs]]
            for actual, expected in zip(*results, strict=True):
                assert type(actual) is np.ndarray and actual.flags.writeable
                assert_array_equal(actual, expected, strict=True)


def test_a_model_proto_compiles_and_its_module_opens_as_a_session(tmp_path):
    limber.compile(make_model()).save(tmp_path / "model.lmb")
    (scaled,) = limber.InferenceSession(tmp_path / "model.lmb").run(["scaled/out"], FEED)
    assert_array_equal(scaled, 2 * FEED["x.1"])


def test_a_model_opens_under_any_name(tmp_path):
    (tmp_path / "blob").write_bytes(make_model().SerializeToString())
    (scaled,) = limber.InferenceSession(tmp_path / "blob").run(["scaled/out"], FEED)
    assert_array_equal(scaled, 2 * FEED["x.1"])


def test_a_wrong_run_names_its_cause(session):
    for names, feed, message in [
        (["nonesuch"], FEED, "nonesuch"),
        (None, {"ids": FEED["ids"]}, "x.1"),
        (None, {**FEED, "extra": 1}, "extra"),
        (None, {**FEED, "ids": np.array([7])}, "7"),
    ]:
        with pytest.raises(limber.InvalidArgumentError, match=message):
            session.run(names, feed)


def test_a_feed_may_override_a_default():
    model = make_model()
    model.graph.input.append(helper.make_tensor_value_info("scale", TensorProto.FLOAT, [3]))
    session = limber.InferenceSession(model.SerializeToString())
    assert [argument.name for argument in session.get_inputs()] == [*FEED]
    assert session.get_overridable_initializers() == [limber.NodeArg("scale", "tensor(float)", [3])]
    for given, scale in [({"scale": [1, 5, 7]}, [1, 5, 7]), ({}, 2)]:
        assert_array_equal(session.run(None, FEED | given)[0], FEED["x.1"] * scale)
    main = limber.compile(model)["main"]
    for extra, scale in [((), 2), ((None,), 2), ((np.float32([1, 5, 7]),), [1, 5, 7])]:
        assert_array_equal(main(*FEED.values(), *extra)[0].numpy(), FEED["x.1"] * scale)
    with pytest.raises(limber.InvalidArgumentError, match="2 arguments and 1 optional, but got 4"):
        main(*FEED.values(), None, None)


@pytest.mark.parametrize("library", ["limber", "onnxruntime"])
def test_added_initializers_replace_the_models(tmp_path, library):
    import onnxruntime

    options = importlib.import_module(library).SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    scale = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([1, 5, 7]))
    options.add_initializer("scale", scale)
    options.add_initializer("of_another_model", scale)
    session = limber.InferenceSession(make_model().SerializeToString(), options)
    assert_array_equal(session.run(None, FEED)[0], FEED["x.1"] * [1, 5, 7])
    assert (tmp_path / "optimised.onnx").read_bytes() == make_model().SerializeToString()
    limber.compile(make_model()).save(tmp_path / "model.lmb")
    with pytest.raises(limber.InvalidArgumentError, match="already compiled.*scale"):
        limber.InferenceSession(tmp_path / "model.lmb", options)


def test_options_that_cannot_be_followed_are_refused():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    scale = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([1, 5, 7]))
    options.add_external_initializers(["scale"], [scale])
    with pytest.raises(limber.InvalidArgumentError, match="only ONNX Runtime can apply"):
        limber.InferenceSession(make_model().SerializeToString(), options)


def test_run_options_terminate(session):
    options = limber.RunOptions()
    options.terminate = True
    with pytest.raises(limber.CancelledError):
        session.run(None, FEED, options)
    options.terminate = False
    assert len(session.run(None, FEED, options)) == 2


def test_the_cache_follows_external_data_and_options(tmp_path, cache):
    def entries_after(scale, **options):
        (tmp_path / "weights").unlink(missing_ok=True)
        path = tmp_path / "model.onnx"
        onnx.save(
            make_model(scale),
            path,
            save_as_external_data=True,
            location="weights",
            size_threshold=0,
        )
        assert_array_equal(
            limber.InferenceSession(path, **options).run(None, FEED)[0], scale * FEED["x.1"]
        )
        return {(entry.name, entry.inode()) for entry in os.scandir(cache)}

    first = entries_after(2)
    assert len(first) == 1 and entries_after(2) == first
    assert len(entries_after(3)) == 2
    assert len(entries_after(3, dims={"batch": 2})) == 3


def test_threads_share_one_session(session):
    def work(rows):
        x = np.full((rows, 3), rows, "float32")
        assert_array_equal(session.run(["scaled/out"], {**FEED, "x.1": x})[0], 2 * x)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(2, 500)))


def test_a_session_on_a_device_has_a_cached_module_of_its_own(session, cache):
    on_device = limber.InferenceSession(make_model().SerializeToString(), target="opencl")
    assert on_device.get_providers() == ["OpenCLExecutionProvider"]
    assert len(list(cache.iterdir())) == 2
    for actual, expected in zip(on_device.run(None, FEED), session.run(None, FEED), strict=True):
        assert_array_equal(actual, expected)


def test_quantize_is_part_of_the_cache_key(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        layer (float[batch, 64] x) => (float[batch, 64] y) { y = MatMul(x, w) }
    """)
    weights = np.full((64, 64), 1 + 2**-10, "float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    x = np.ones((1, 64), "float32")
    for quantize, total in [(None, 64.0625), ("bf16", 64), (None, 64.0625)]:
        source = model.SerializeToString()
        session = limber.InferenceSession(source, quantize=quantize, cache_dir=tmp_path)
        assert session.run(None, {"x": x})[0][0, 0] == total
    assert limber.compile(model, quantize="bf16")["main"](x).numpy()[0, 0] == 64
