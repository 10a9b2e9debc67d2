"""Puts limber.onnxruntime in the place of `onnxruntime`, for this process."""

import importlib.machinery
import importlib.metadata
import os
import pathlib
import sys
from collections.abc import Iterator
from typing import Any

VERSION = "1.32.0"  # That of the ONNX Runtime whose interface this follows. Libraries compare it.
NAME = "onnxruntime"


class StandIn(importlib.metadata.Distribution):
    """Libraries ask for the version of the distribution, to learn whether it is installed."""

    def read_text(self, filename: str) -> str | None:
        return f"Name: {NAME}\nVersion: {VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return pathlib.Path(__file__).parent / path


class StandInFinder(importlib.metadata.DistributionFinder):
    def find_spec(self, *wanted: object) -> None:
        """It finds no modules."""

    def find_distributions(self, context: Any = None) -> Iterator[importlib.metadata.Distribution]:
        if getattr(context, "name", None) == NAME:
            yield StandIn()


def install() -> None:
    """Makes later imports of `onnxruntime` give this package, whether or not that is installed.

    If it is, its tools for changing models, such as onnxruntime.quantization, remain available.
    """
    ours = sys.modules["limber.onnxruntime"]
    if sys.modules.get(NAME) is ours:
        return
    theirs = importlib.machinery.PathFinder.find_spec(NAME)
    tools = theirs and theirs.submodule_search_locations
    ours.__path__.extend(tools or [os.path.join(ours.__path__[0], "_tools")])
    for part in ("", ".capi", ".capi.onnxruntime_pybind11_state"):
        sys.modules[NAME + part] = sys.modules[ours.__name__ + part]
    sys.meta_path.append(StandInFinder())
