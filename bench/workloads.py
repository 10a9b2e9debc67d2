"""The models and sizes that models.py times."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Feed = dict[str, Any]
# A row's calls, which are timed together.
Row = Callable[[], list[Feed]]


def floats(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def tokens(batch: int, length: int) -> Any:
    return np.random.default_rng(0).integers(1000, 30000, (batch, length))


def text(*shapes: tuple[int, int]) -> Row:
    def feed(ids: Any) -> Feed:
        return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}

    return lambda: [feed(tokens(*shape)) for shape in shapes]


def decoder(layers: int, heads: int) -> dict[str, Row]:
    def step(past: int, length: int) -> Row:
        names = [f"past.{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
        return lambda: [
            {
                "input_ids": tokens(1, length),
                "attention_mask": np.ones((1, past + length), np.int64),
                "position_ids": np.arange(past, past + length)[None],
                **{name: floats(1, heads, past, 64) for name in names},
            }
        ]

    return {
        "token at 128": step(128, 1),
        "prefill 128": step(0, 128),
        "token at 1,000": step(1000, 1),
    }


def single(name: str, *shape: int) -> dict[str, Row]:
    return {"batch 1": lambda: [{name: floats(1, *shape)}]}


RANDOM_LENGTHS = [(1, int(length)) for length in np.random.default_rng(0).integers(4, 129, 16)]

# Each model's rows are in order of memory, since a process's peak only rises.
MODELS: dict[str, dict[str, Row]] = {
    "minilm": {
        "1 x 16": text((1, 16)),
        "1 x 37": text((1, 37)),
        "random lengths": text(*RANDOM_LENGTHS),
        "1 x 128": text((1, 128)),
        "1 x 512": text((1, 512)),
        "8 x 128": text((8, 128)),
    },
    "bert": {"1 x 32": text((1, 32)), "1 x 37": text((1, 37)), "1 x 128": text((1, 128))},
    "gpt2": decoder(12, 12),
    "smollm2": decoder(30, 3),
    "resnet": single("pixels", 3, 224, 224),
    "vit": single("pixels", 3, 224, 224),
    "whisper-encoder": single("features", 80, 3000),
}


def picture_file(kind: str) -> Path:
    """Drawn beforehand, so that the libraries that draw it add nothing to an engine's memory."""
    return Path(__file__).resolve().parents[1] / ".cache" / "models" / f"{kind}.npy"


def picture(name: str, kind: str) -> dict[str, Row]:
    def feeds() -> list[Feed]:
        return [{name: np.load(picture_file(kind))}]

    return {"batch 1": feeds}


TEXTS = {"1 x 16": text((1, 16)), "1 x 128": text((1, 128)), "8 x 128": text((8, 128))}
QUANTIZED_MODELS: dict[str, dict[str, Row]] = {
    "minilm-int8": TEXTS,
    "bert-int8": TEXTS,
    "resnet-int8": picture("pixels", "photograph"),
    "detector-int8": picture("x", "sign"),
    "smollm2-int4": {row: MODELS["smollm2"][row] for row in ("token at 128", "prefill 128")},
    "whisper-encoder-int8": MODELS["whisper-encoder"],
}


def counting(lowest: int, end: int, *shape: int, dtype: str = "int64") -> Any:
    return np.random.default_rng(0).integers(lowest, end, shape).astype(dtype)


TABLES: dict[str, Row] = {
    "1 row": lambda: [{"X": floats(1, 30)}],
    "10,000 rows": lambda: [{"X": floats(10_000, 30)}],
}
VARIED_MODELS: dict[str, dict[str, Row]] = {
    "tagger": {"100 letters": lambda: [{"input_1": counting(1, 40, 1, 100, dtype="float32")}]},
    "orientation": single("x", 3, 48, 192),
    "detector": picture("x", "sign"),
    "recogniser": single("x", 3, 48, 320),
    "magika": {"1 file": lambda: [{"bytes": counting(0, 256, 1, 2048, dtype="int32")}]},
    "piper": {
        "100 phonemes": lambda: [
            {
                "input": counting(3, 60, 1, 100),
                "input_lengths": np.array([100]),
                "scales": np.array([0, 1, 0], "float32"),
            }
        ]
    },
    "kokoro": {
        "30 phonemes": lambda: [
            {
                "input_ids": counting(1, 150, 1, 30),
                "style": floats(1, 256) / 10,
                "speed": np.ones(1, "float32"),
            }
        ]
    },
    "mobilenet": single("pixels", 3, 224, 224),
    "mobilevit": single("pixels", 3, 256, 256),
    "detr": single("pixels", 3, 480, 640),
    "wav2vec2": {"5 seconds": lambda: [{"sound": floats(1, 80_000)}]},
    "forest": TABLES,
    "boosted": TABLES,
}
ROWS = MODELS | QUANTIZED_MODELS | VARIED_MODELS


def transformer(layers: int, width: int, matrices: int, tokens: int, keys: int) -> int:
    """Multiply-adds, for layers whose weights have `matrices` times `width` elements."""
    return layers * tokens * width * (matrices + 2 * keys)


def operations(model: str, row: str) -> float:
    """Those of the model's products and convolutions, done the plain way, in one call."""
    counts = []
    for feed in ROWS[model][row]():
        batch, length = feed["input_ids"].shape if "input_ids" in feed else (1, 0)
        count, keys = batch * length, feed["attention_mask"].shape[1] if length else 0
        counts.append(
            {
                "minilm": transformer(6, 384, 12 * 384, count, keys),
                "bert": transformer(12, 768, 12 * 768, count, keys),
                "gpt2": transformer(12, 768, 12 * 768, count, keys) + count * 768 * 50257,
                "smollm2": transformer(30, 576, 6144, count, keys) + count * 576 * 49152,
                "resnet": 4_089_000_000,
                "detector": 0,
                "vit": transformer(12, 768, 12 * 768, 197, 197) + 196 * 768 * 768,
                "whisper-encoder": transformer(4, 384, 12 * 384, 1500, 1500) + 3 * 384 * 816_000,
            }[model.partition("-int")[0]]
        )
    return 2 * sum(counts) / len(counts)
