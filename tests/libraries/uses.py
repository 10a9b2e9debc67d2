"""Uses one library as its users do, and saves its answers. Usage: ENGINE NAME FILE"""

import functools
import os
import pickle
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

EXPORTS = Path(__file__).resolve().parents[2] / ".cache" / "optimum"
ENCODER = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["A cat sat on the mat.", "Stocks fell sharply in early trading on Monday.", "Yes"]


def speech():
    """A sentence between two silences, at 16 kHz."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["espeak-ng", "-s", "140", "-w", file.name, SENTENCES[1]], check=True)
        with wave.open(file.name) as sound:
            rate, samples = (
                sound.getframerate(),
                np.frombuffer(sound.readframes(-1), "int16") / 2**15,
            )
    times = np.arange(0, len(samples), rate / 16_000)
    return np.pad(np.interp(times, np.arange(len(samples)), samples), 16_000).astype("float32")


def exported(kind, name):
    """The first run, which is ONNX Runtime's, exports it."""
    folder = EXPORTS / Path(name).name
    if not (folder / "config.json").exists():
        import torch

        # Optimum was written for the exporter that used to be the default.
        torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
        kind.from_pretrained(name, export=True).save_pretrained(folder)
    return functools.partial(kind.from_pretrained, folder)


def fastembed():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(ENCODER, PoolingType.MEAN, True, ModelSource(hf=ENCODER), 384)
    return [*TextEmbedding(ENCODER, cache_dir=str(EXPORTS / "fastembed")).embed(SENTENCES)]


def rapidocr():
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    page = Image.new("RGB", (900, 200), "white")
    ImageDraw.Draw(page).multiline_text(
        (20, 20), "\n".join(SENTENCES[:2]), "black", font_size=36, spacing=40
    )
    found = RapidOCR()(np.array(page))
    assert "cat" in found.txts[0]
    return [found.txts, found.boxes, np.array(found.scores)]


def optimum_encoder():
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    load = exported(ORTModelForFeatureExtraction, name)
    return [
        load(use_io_binding=binds)(**tokens).last_hidden_state.numpy() for binds in (False, True)
    ]


def optimum_decoder():
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokens = AutoTokenizer.from_pretrained(name)(SENTENCES[0], return_tensors="pt")
    load = exported(ORTModelForCausalLM, name)
    return [
        load(use_io_binding=binds).generate(**tokens, max_new_tokens=16, do_sample=False).tolist()
        for binds in (False, True)
    ]


def optimum_whisper():
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    name = "openai/whisper-tiny"
    processor = AutoProcessor.from_pretrained(name)
    features = processor(speech(), sampling_rate=16_000, return_tensors="pt").input_features
    tokens = exported(ORTModelForSpeechSeq2Seq, name)().generate(features, max_new_tokens=20)
    assert "Monday" in processor.batch_decode(tokens)[0]
    return [tokens.tolist()]


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    return [
        SentenceTransformer(
            ENCODER, backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"}
        ).encode(SENTENCES)
    ]


def magika():
    from magika import Magika

    root = Path(__file__).resolve().parents[2]
    results = Magika().identify_paths(
        [root / name for name in ("README.md", "dev", "vm/run/arena.cc")]
    )
    return [[str(result.output.label) for result in results], np.array([r.score for r in results])]


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, sound = load_silero_vad(onnx=True), torch.tensor(speech())
    spans = get_speech_timestamps(sound, model)
    assert spans
    return [
        spans,
        model.audio_forward(sound, 16_000).numpy(),
        model.audio_forward(sound[::2], 8000).numpy(),
    ]


def piper():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json"))
    )
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return [chunk.audio_float_array for chunk in voice.synthesize(SENTENCES[0], steady)]


USES = {
    use.__name__: use
    for use in (
        fastembed,
        rapidocr,
        optimum_encoder,
        optimum_decoder,
        optimum_whisper,
        sentence_transformers,
        magika,
        silero_vad,
        piper,
    )
}

if __name__ == "__main__":
    engine, name, file = sys.argv[1:]
    if engine == "limber":
        import limber.onnxruntime

        limber.onnxruntime.install()
    Path(file).write_bytes(pickle.dumps(USES[name]()))
    assert ("onnxruntime.capi._pybind_state" in sys.modules) == (engine != "limber")
