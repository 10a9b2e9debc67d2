"""Quantises float ONNX files with ONNX Runtime's tools, in the forms that people deploy."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import pictures

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
from onnxruntime import quantization  # noqa: E402
from onnxruntime.quantization import matmul_nbits_quantizer as nbits  # noqa: E402

logging.disable(logging.WARNING)
CALIBRATION_PICTURES = 4
FIRST_OPSET_WITH_AXES = 13  # A scale for each channel needs one.


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, picture: Callable[[int], Any]) -> None:
        self.feeds = ({name: picture(seed)} for seed in range(1, CALIBRATION_PICTURES + 1))

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def dynamic(source: Path, path: Path) -> None:
    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QInt8)


def static(source: Path, path: Path, picture: Callable[[int], Any]) -> None:
    model = onnx.load(source)
    if model.opset_import[0].version < FIRST_OPSET_WITH_AXES:
        model = onnx.version_converter.convert_version(model, FIRST_OPSET_WITH_AXES)
    onnx.save(model, path)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        path,
        path,
        Calibration(model.graph.input[0].name, picture),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def four_bits(source: Path, path: Path) -> None:
    quantizer = nbits.MatMulNBitsQuantizer(
        onnx.load(source),
        block_size=32,
        is_symmetric=True,
        accuracy_level=4,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


METHODS: dict[str, Callable[[Path, Path], None]] = {
    "dynamic": dynamic,
    "static, on photographs": lambda source, path: static(source, path, pictures.photograph),
    "static, on signs": lambda source, path: static(source, path, pictures.sign),
    "four bits": four_bits,
}
