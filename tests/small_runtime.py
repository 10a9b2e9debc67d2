"""Builds the C examples against an installed copy, and runs MiniLM through `embed`."""

import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
TOKENS = [101, 1037, 2235, 2448, 7292, 2005, 102]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_examples(language, prefix, folder, *settings):
    settings += (f"-DLimber_ROOT={prefix}", "-DCMAKE_C_COMPILER=clang-19")
    settings += ("-DCMAKE_CXX_COMPILER=clang++-19",)
    output("cmake", "-G", "Ninja", "-S", ROOT / "examples" / language, "-B", folder, *settings)
    output("cmake", "--build", folder)
    return folder


def embedding(*command, **options):
    return np.array(output(*command, *map(str, TOKENS), **options).split(), "float32")


def expected_embedding(model):
    import onnxruntime

    ids = np.array([TOKENS])
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return onnxruntime.InferenceSession(model).run(None, feed)[0][0, 0]
