"""Times onnxruntime-genai, on a 4-bit model from its own builder."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from llama_cpp import FOLDER, execute


def built(repository: str) -> Path:
    folder = FOLDER / f"{Path(repository).name}-genai"
    if not (folder / "genai_config.json").exists():
        builder = [
            sys.executable,
            "-m",
            "onnxruntime_genai.models.builder",
            "-p",
            "int4",
            "-e",
            "cpu",
        ]
        execute(
            *builder,
            "-i",
            snapshot_download(repository),
            "-o",
            folder,
            "-c",
            folder,
            "--extra_options",
            "hf_token=false",
        )
    return folder


def rate(repository: str, threads: int, streams: int, prompt: int, new: int) -> float:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
    import onnxruntime_genai as genai

    genai.disable_telemetry_events()
    config = genai.Config(str(built(repository)))
    config.overlay(
        json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
    )
    model = genai.Model(config)
    params = genai.GeneratorParams(model)
    length = prompt + new + 2
    params.set_search_options(
        do_sample=False, batch_size=streams, min_length=length, max_length=length
    )
    generator = genai.Generator(model, params)
    start = time.perf_counter()
    generator.append_tokens(
        np.random.default_rng(0).integers(100, 40_000, (streams, prompt), np.int32)
    )
    generator.generate_next_token()
    if new > 0:
        start = time.perf_counter()
    for _ in range(new):
        generator.generate_next_token()
    return streams * (new or prompt) / (time.perf_counter() - start)
