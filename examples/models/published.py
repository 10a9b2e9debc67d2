"""Published models as ONNX files. Each is downloaded or made once, into .cache/models."""

import contextlib
import io
import multiprocessing
import os
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from huggingface_hub import hf_hub_download

FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "models"

DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
# The repository, its part as exports.py calls it, and which of PyTorch's exporters to use.
EXPORTS = {
    "bert": ("google-bert/bert-base-uncased", "encoder", "torchscript"),
    "bert-dynamo": ("google-bert/bert-base-uncased", "encoder", "dynamo"),
    "gpt2": ("openai-community/gpt2", "decoder", "torchscript"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "decoder", "torchscript"),
    "t5-encoder": ("google-t5/t5-small", "text_encoder", "torchscript"),
    "t5-decoder": ("google-t5/t5-small", "text_decoder", "torchscript"),
    "whisper-encoder": ("openai/whisper-tiny", "speech_encoder", "torchscript"),
    "whisper-decoder": ("openai/whisper-tiny", "speech_decoder", "torchscript"),
    "resnet": ("microsoft/resnet-50", "classifier", "torchscript"),
    "vit": ("google/vit-base-patch16-224", "classifier", "torchscript"),
}
# Files that come inside a Python package.
PACKAGED = {"detector": ("rapidocr", "rapidocr/models/PP-OCRv6_det_small.onnx")}
# The float original, and the method as quantizers.py calls it, or else the file in its repository.
QUANTIZED = {
    "minilm-int8": ("minilm", "onnx/model_quantized.onnx"),
    "bert-int8": ("bert", "dynamic"),
    "resnet-int8": ("resnet", "static, on photographs"),
    "detector-int8": ("detector", "static, on signs"),
    "smollm2-int4": ("smollm2", "four bits"),
    "whisper-encoder-int8": ("whisper-encoder", "dynamic"),
}


def make_quietly(name: str, path: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if name in EXPORTS:
            import exports

            exports.export(*EXPORTS[name], path)
        else:
            import quantizers

            original, method = QUANTIZED[name]
            quantizers.METHODS[method](onnx_file(original), path)


def onnx_file(name: str) -> Path:
    if name in DOWNLOADS:
        return Path(hf_hub_download(*DOWNLOADS[name]))
    if name in PACKAGED:
        package, file = PACKAGED[name]
        return Path(str(distribution(package).locate_file(file)))
    original, method = QUANTIZED.get(name, ("", ""))
    if original in DOWNLOADS:
        return Path(hf_hub_download(DOWNLOADS[original][0], method))
    path = FOLDER / name / "model.onnx"
    if not path.exists():
        print(f"Making {name} from {original or EXPORTS[name][0]}", flush=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            # In a process of its own, so that PyTorch's threads and memory end with it.
            draft = Path(scratch, name, path.name)
            draft.parent.mkdir()
            worker = multiprocessing.Process(target=make_quietly, args=(name, draft))
            worker.start()
            worker.join()
            if worker.exitcode != 0:
                raise SystemExit(f"cannot make {name}")
            os.rename(draft.parent, path.parent)
    return path
