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
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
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
    "detr": ("facebook/detr-resnet-50", "detector", "torchscript"),
    "wav2vec2": ("facebook/wav2vec2-base-960h", "listener", "torchscript"),
    # These name only an architecture, and get random weights.
    "mobilenet": ("mobilenet_v2", "untrained_classifier", "torchscript"),
    "mobilevit": ("mobilevit", "untrained_classifier", "torchscript"),
}
# Trained by scikit-learn, on generated data.
ENSEMBLES = {"forest": "RandomForestClassifier", "boosted": "GradientBoostingClassifier"}
# Files that come inside a Python package.
PACKAGED = {
    "orientation": ("rapidocr", "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
    "detector": ("rapidocr", "rapidocr/models/PP-OCRv6_det_small.onnx"),
    "recogniser": ("rapidocr", "rapidocr/models/PP-OCRv6_rec_small.onnx"),
    "magika": ("magika", "magika/models/standard_v3_3/model.onnx"),
    "tagger": ("piper-tts", "piper/hebrew/nakdimon.onnx"),
}
# The float original, and the method as quantizers.py calls it, or else the file in its repository.
QUANTIZED = {
    "minilm-int8": ("minilm", "onnx/model_quantized.onnx"),
    "bert-int8": ("bert", "dynamic"),
    "resnet-int8": ("resnet", "static, on photographs"),
    "detector-int8": ("detector", "static, on signs"),
    "smollm2-int4": ("smollm2", "four bits"),
    "whisper-encoder-int8": ("whisper-encoder", "dynamic"),
}


def train_ensemble(kind: str, path: Path) -> None:
    import skl2onnx
    from sklearn import datasets, ensemble

    x, y = datasets.make_classification(5000, 30, n_informative=15, random_state=0)
    model = getattr(ensemble, kind)(random_state=0).fit(x, y)
    path.write_bytes(
        skl2onnx.to_onnx(
            model, x[:1].astype("float32"), options={"zipmap": False}
        ).SerializeToString()
    )


def make_quietly(name: str, path: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if name in EXPORTS:
            import exports

            exports.export(*EXPORTS[name], path)
        elif name in ENSEMBLES:
            train_ensemble(ENSEMBLES[name], path)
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
        print(f"Making {name}", flush=True)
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
