"""limber.onnxruntime does what ONNX Runtime does, for the calls that libraries make."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_equal
from test_session import FEED, cache, make_model  # noqa: F401

import limber.onnxruntime

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.

MIXED = """
    <ir_version: 10, opset_import: ["" : 19, "ai.onnx.ml" : 3], producer_name: "é",
     model_version: 7, doc_string: "about", metadata_props: ["vocabulary": "a b"]>
    mixed (float[n, 2] x, string[n] words, seq(float[?]) list, optional(int64[1]) maybe) =>
            (float["n + n", 2] twice, string[n] same, seq(float[?]) longer, bool has,
             seq(map(string, float[])) maps) {
        twice = Concat<axis = 0>(x, x)
        same = Identity(words)
        first = SequenceAt(list, zero)
        longer = SequenceInsert(list, first)
        has = OptionalHasElement(maybe)
        maps = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(x)
    }"""


def both(work):
    import onnxruntime

    assert_equal(work(limber.onnxruntime), work(onnxruntime))


def test_descriptions_and_values_of_every_kind(tmp_path):
    model = onnx.parser.parse_model(MIXED)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64(0), "zero"))
    model.graph.output[4].type.sequence_type.elem_type.map_type.value_type.tensor_type.ClearField(
        "shape"
    )
    onnx.save(model, tmp_path / "model.onnx")
    feed = {"x": np.float32([[1, 2]]), "words": ["é"], "list": [np.float32([3, 4])]}

    def work(library):
        session = library.InferenceSession(tmp_path / "model.onnx")
        about = session.get_modelmeta()
        return [
            [(a.name, a.type) for a in session.get_inputs() + session.get_outputs()],
            session.get_outputs()[0].shape,
            {
                name: getattr(about, name)
                for name in limber.onnxruntime.ModelMetadata.__annotations__
            },
            (session._model_path, session.get_provider_options()),
            [
                session.run(None, feed | more)
                for more in ({}, {"maybe": None}, {"maybe": np.array([1])})
            ],
        ]

    both(work)


def test_io_binding():
    def work(library):
        session = library.InferenceSession(make_model().SerializeToString())
        binding, scaled = session.io_binding(), np.zeros((2, 3), "float32")
        binding.bind_input("x.1", "cpu", 0, np.float32, (2, 3), FEED["x.1"].ctypes.data)
        binding.bind_ortvalue_input("ids", library.OrtValue.ortvalue_from_numpy(FEED["ids"]))
        binding.bind_output("rows")
        binding.bind_output("scaled/out", "cpu", 0, np.float32, (2, 3), scaled.ctypes.data)
        session.run_with_iobinding(binding)
        rows = binding.get_outputs()[0]
        return (
            scaled,
            binding.copy_outputs_to_cpu(),
            rows.shape(),
            rows.data_type(),
            rows.element_type(),
        )

    both(work)


def test_options_and_errors():
    def work(library):
        options = library.SessionOptions()
        options.add_session_config_entry("a", "b")
        session = library.InferenceSession(make_model().SerializeToString(), options)
        errors = library.capi.onnxruntime_pybind11_state
        with pytest.raises(errors.InvalidArgument):
            session.run(None, FEED | {"ids": np.float32([1])})
        with pytest.raises(errors.InvalidProtobuf):
            library.InferenceSession(b"junk")
        fields = {name: getattr(options, name) for name in limber.SessionOptions.__annotations__}
        numbers = {name: getattr(value, "value", value) for name, value in fields.items()}
        return numbers, session.get_session_options().get_session_config_entry("a")

    both(work)


@pytest.mark.parametrize(
    "before",
    ["", "import onnxruntime", "sys.path[:] = [p for p in sys.path if 'site-packages' not in p]"],
)
def test_install_with_and_without_the_real_package(before):
    program = f"""if True:
        import importlib.metadata, importlib.util, sys
        import numpy, limber.onnxruntime
        {before}
        limber.onnxruntime.install()
        limber.onnxruntime.install()
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        assert onnxruntime.InferenceSession is limber.InferenceSession
        assert InvalidArgument is limber.InvalidArgumentError
        assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
        assert importlib.util.find_spec("onnxruntime.transformers.io_binding_helper")
        print(bool(importlib.util.find_spec("onnxruntime.quantization")))"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True)
        == f"{'path' not in before}\n"
    )


def test_maps_keep_their_keys_through_a_choice_of_rank(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]>
        g (float[a, b, 2] x) => (seq(map(int64, float[])) maps) {
            rows = Squeeze(x)
            maps = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3]>(rows)
        }""").SerializeToString()
    options = limber.onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "copy.onnx")
    limber.InferenceSession(model, options)
    session = limber.InferenceSession(tmp_path / "copy.onnx")
    assert session.run(None, {"x": np.float32([[[1, 2]]])}) == [[{7: 1, 3: 2}]]
