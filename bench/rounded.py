"""What --quantize gains in speed and size, and what it loses in accuracy."""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from engines import BENCH, LIMBER, execute, spread
from model_engines import Engine, take_turns
from published import DOWNLOADS, onnx_file
from transformers import AutoTokenizer

import limber

FORMATS = ["bf16", "int8", "int4"]
TIMED = {"bert": "1 x 128", "smollm2": "token at 128"}


def sentences() -> list[str]:
    """Those of the users' guide that have no markup."""
    pages = sorted((BENCH.parent / "docs").glob("*.md"))
    text = " ".join(" ".join(page.read_text("utf-8").split()) for page in pages)
    return re.findall(r"(?<=\. )[A-Z][a-z ,']{30,200}\.", text)


def embeddings(module: Path) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(DOWNLOADS["minilm"][0])
    main = limber.load(module)["main"]
    vectors = []
    for sentence in sentences():
        ids = np.array([tokenizer(sentence)["input_ids"]])
        vectors.append(main(ids, np.ones_like(ids), np.zeros_like(ids)).numpy()[0].mean(axis=0))
    return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)


def compile_all(model: str, folder: Path) -> dict[str, Path]:
    modules = {name: folder / f"{name}.lmb" for name in ["float32", *FORMATS]}
    for name, module in modules.items():
        options = ["--quantize", name] if name in FORMATS else []
        execute(LIMBER, "compile", onnx_file(model), "-o", module, *options)
    return modules


def measure_rounded(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        modules = compile_all("minilm", Path(folder))
        exact = embeddings(modules["float32"])
        for name in FORMATS:
            cosines = (embeddings(modules[name]) * exact).sum(axis=1)
            print(
                f"minilm, {name}: over {len(cosines)} sentences, the cosine's mean is "
                f"{cosines.mean():.5f}, and its least {cosines.min():.5f}"
            )
        for model, row in TIMED.items():
            modules = compile_all(model, Path(folder))
            for threads in arguments.threads:
                engines = {n: Engine("Limber", model, path, threads) for n, path in modules.items()}
                for engine in engines.values():
                    engine.ask(row)
                times = take_turns(engines, arguments.rounds)
                for name, engine in engines.items():
                    gain = spread(np.divide(times["float32"], times[name]).tolist())
                    size = modules[name].stat().st_size / 1e6
                    print(
                        f"{model}, {row}, {threads} threads, {name}: "
                        f"{np.median(times[name]):.1f} ms, {gain} times as fast, {size:.0f} MB",
                        flush=True,
                    )
                    engine.close()
