"""Reads .pt2 files, for limber.compile and for the `limber` command."""

import importlib
import os
import re
import sys
import zipfile

import numpy as np
import torch
from torch.export import ExportedProgram

from limber._compiler import Path, existing
from limber._errors import CompileError, Error
from limber.pytorch._graph import describe


def load_program(path: Path) -> ExportedProgram:
    """PyTorch can read a structured result only once the module of its class is imported."""
    try:
        with zipfile.ZipFile(existing(path)) as archive:
            texts = [archive.read(name) for name in archive.namelist() if name.endswith(".json")]
    except zipfile.BadZipFile:
        raise CompileError(f"{path}: it is no file of torch.export.save, or is damaged") from None
    for name in set(re.findall(rb'\\"type\\": \\"([\w.]+)\.\w+\\"', b"".join(texts))):
        importlib.import_module(name.decode())
    return torch.export.load(os.fspath(path))


def main() -> None:
    """Writes the graph of the file that the first argument names into the second, as an .npz."""
    try:
        description = describe(load_program(sys.argv[1]))
    except (Error, OSError, RuntimeError, ImportError) as error:
        sys.exit(str(error))
    arrays = {f"weights/{name}": tensor.numpy() for name, tensor in description.weights.items()}
    with open(sys.argv[2], "wb") as file:
        np.savez(file, graph=np.frombuffer(description.text.encode(), np.uint8), **arrays)
