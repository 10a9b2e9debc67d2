"""Compiles tensor programs once, for every input size, and runs them."""

import importlib
from typing import TYPE_CHECKING, Any

from limber._compiler import compile, load
from limber._errors import (
    CancelledError,
    CompileError,
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
)
from limber._machine import BenchmarkResult, VirtualMachine, VMInstrumentReturnKind
from limber._native import (
    Cancellation,
    Function,
    Module,
    Object,
    Parameter,
    Signature,
    Tensor,
    ValueType,
    __version__,
    from_dlpack,
)
from limber._options import SessionOptions
from limber._session import InferenceSession, NodeArg, RunOptions
from limber._shape import Shape

if TYPE_CHECKING:
    from limber.text import LLM as LLM
    from limber.text import SamplingParams as SamplingParams


def __getattr__(name: str) -> Any:
    """These two need the extra limber-vm[text], so they are imported when they are first used."""
    if name not in ("LLM", "SamplingParams"):
        raise AttributeError(f"module 'limber' has no attribute {name!r}")
    return getattr(importlib.import_module("limber.text"), name)


__all__ = [
    "BenchmarkResult",
    "Cancellation",
    "CancelledError",
    "CompileError",
    "DeadlineExceededError",
    "Error",
    "Function",
    "InferenceSession",
    "InvalidArgumentError",
    "Module",
    "NodeArg",
    "NotFoundError",
    "Object",
    "Parameter",
    "ResourceExhaustedError",
    "RunOptions",
    "SessionOptions",
    "Shape",
    "Signature",
    "Tensor",
    "VMInstrumentReturnKind",
    "ValueType",
    "VirtualMachine",
    "__version__",
    "compile",
    "from_dlpack",
    "load",
]
