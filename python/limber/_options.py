"""SessionOptions, and the weights that it or ONNX Runtime's puts in place of a model's own."""

import enum
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from limber._errors import InvalidArgumentError

# Where ONNX Runtime keeps its own, even after limber.onnxruntime has taken its name.
THEIR_SESSIONS = "onnxruntime.capi.onnxruntime_inference_collection"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry {key}")  # As ONNX Runtime's do.
    return entries[key]


class SessionOptions:
    """Only the number of threads and the added initializers have an effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    def __init__(self) -> None:
        self._initializers: dict[str, Any] = {}
        self._entries: dict[str, str] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """A module serves every size, so this and the override by denotation are not needed."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name

    def add_initializer(self, name: str, value: Any) -> None:
        """Replaces the model's initializer of this name with an array or an OrtValue."""
        self._initializers[name] = value.numpy() if hasattr(value, "numpy") else value


def field(number: int, value: int | bytes) -> bytes:
    """One field of a protobuf message. Its number must be below 16."""
    count = value if isinstance(value, int) else len(value)
    digits = [count >> shift & 127 for shift in range(0, max(count.bit_length(), 1), 7)]
    varint = bytes([digit | 128 for digit in digits[:-1]] + digits[-1:])
    if isinstance(value, int):
        return bytes([number << 3]) + varint
    return bytes([number << 3 | 2]) + varint + value


def echo_model(names: Sequence[str]) -> bytes:
    """An ONNX model whose outputs are its initializers, which are empty and have these names."""
    graph = field(2, b"echo")
    for name in map(str.encode, names):
        tensor = field(1, 0) + field(2, 1) + field(8, name)  # Its size, float32, and its name.
        graph += field(5, tensor) + field(12, field(1, name))  # An initializer, and an output.
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))  # The IR version and the opset.


def ask_onnxruntime(options: Any, names: Sequence[str]) -> dict[str, Any]:
    """ONNX Runtime's options do not show what was added to them, except by running a model."""
    quiet = {"optimized_model_filepath": "", "enable_profiling": False}  # So it writes no file.
    before = {setting: getattr(options, setting) for setting in quiet}
    try:
        for setting, value in quiet.items():
            setattr(options, setting, value)
        session = sys.modules[THEIR_SESSIONS].InferenceSession(
            echo_model(names), options, ["CPUExecutionProvider"]
        )
        values = session.run(None, {})
    except Exception as error:  # Its errors have no other base class.
        raise InvalidArgumentError(
            f"sess_options changes the model in a way that only ONNX Runtime can apply ({error}); "
            "give weights with add_initializer"
        ) from error
    finally:
        for setting, value in before.items():
            setattr(options, setting, value)
    return {name: value.copy() for name, value in zip(names, values, strict=True) if value.size}


def added_initializers(options: object, names: Sequence[str]) -> dict[str, Any]:
    """What `options` holds for these initializers. One set of options may serve several models."""
    if isinstance(options, SessionOptions):
        return {name: value for name, value in options._initializers.items() if name in names}
    is_theirs = any(kind.__module__.startswith("onnxruntime.") for kind in type(options).__mro__)
    return ask_onnxruntime(options, names) if names and is_theirs else {}
