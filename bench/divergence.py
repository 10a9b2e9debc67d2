"""How far each engine's predictions of real text are from those of the float32 model."""

import pydoc_data.topics
from pathlib import Path
from typing import Any

import numpy as np
from llama_cpp import execute, program
from numpy.typing import NDArray

import limber

CONTEXT, CHUNKS = 512, 3
SCORED = slice(CONTEXT // 2, CONTEXT - 1)  # The positions that llama-perplexity saves.
# It saves log-probabilities in 16 bits, down to this far below the greatest.
SAVED_RANGE = 16

Floats = NDArray[Any]


def normalized(logits: Floats) -> Floats:
    """Log-probabilities, with the floor that llama.cpp's have."""
    floored = np.maximum(logits - logits.max(-1, keepdims=True), -SAVED_RANGE).astype(np.float64)
    return np.asarray(floored - np.log(np.exp(floored).sum(-1, keepdims=True)))


class Reference:
    """The text is from Python's language reference. Both engines get llama.cpp's tokens."""

    def __init__(self, float32_file: Path, folder: Path) -> None:
        self._text, self._saved = folder / "text.txt", folder / "logits.bin"
        self._text.write_text("\n".join(pydoc_data.topics.topics.values())[:20_000])
        self._tokens, self._logprobs = self._run_llama(
            float32_file, "-ctk", "f32", "-ctv", "f32", "-fa", "off"
        )

    def of_llama(self, file: Path) -> float:
        return self._from(self._run_llama(file)[1])

    def of_limber(self, file: Path) -> float:
        main = limber.compile(file)["main"]
        return self._from(
            normalized(np.concatenate([main(row).numpy()[SCORED] for row in self._tokens]))
        )

    def _from(self, logprobs: Floats) -> float:
        return float((np.exp(self._logprobs) * (self._logprobs - logprobs)).sum(-1).mean())

    def _run_llama(self, file: Path, *options: str) -> tuple[Floats, Floats]:
        sizes = ["-c", CONTEXT, "-b", CONTEXT, "--chunks", CHUNKS]
        execute(
            program("llama-perplexity"),
            "-m",
            file,
            "-f",
            self._text,
            *sizes,
            "--save-all-logits",
            self._saved,
            *options,
        )
        # A magic word, three sizes, the tokens, and each position's scale, offset and codes.
        words = np.fromfile(self._saved, np.int32)
        vocabulary, start = words[3], 5 + CHUNKS * CONTEXT
        rows = words[start:].reshape(-1, 2 + (vocabulary + 1) // 2)
        logits = rows[:, 2:].view(np.uint16)[:, :vocabulary] * rows[:, :1].view(np.float32)
        return words[5:start].reshape(CHUNKS, CONTEXT).astype(np.int64), normalized(logits)
