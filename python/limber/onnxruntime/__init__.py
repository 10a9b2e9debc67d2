"""Stands in for the package `onnxruntime`. After `install()`, importing that name gives this."""

from limber._binding import IOBinding, OrtValue
from limber._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, SessionOptions
from limber._session import PROVIDERS, InferenceSession, ModelMetadata, NodeArg, RunOptions
from limber.onnxruntime import capi
from limber.onnxruntime._install import VERSION, install

__version__ = VERSION


def get_available_providers() -> list[str]:
    return [PROVIDERS["cpu"]]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def _set_nothing(*settings: object, **named: object) -> None:
    """Limber has no log, no telemetry and no libraries to load."""


get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = preload_dlls = _set_nothing
set_default_logger_severity = set_default_logger_verbosity = _set_nothing

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
