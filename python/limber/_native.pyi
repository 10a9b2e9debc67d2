"""The extension module, whose source is in python/native."""

import os
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, final

from numpy.typing import DTypeLike, NDArray

_Path: TypeAlias = str | os.PathLike[str]
_Callbacks: TypeAlias = dict[str, Callable[..., Any]]

__version__: str

@final
class Tensor:
    """A dense, row-major array, on the host or on a GPU."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def ndim(self) -> int: ...
    @property
    def device(self) -> Literal["cpu", "opencl", "cuda"]: ...
    def to(self, device: str) -> Tensor:
        """A copy on that device, or this tensor if it lies there."""

    def numpy(self) -> NDArray[Any]:
        """A view of the same memory, or a copy if that is on a GPU."""

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def from_dlpack(array: object) -> Tensor:
    """Shares the memory of an array with DLPack or the buffer protocol, or copies a strided one."""

@final
class Object:
    """A value that Python can only hand back to a program, such as a KV cache."""

class ValueType:
    @property
    def kind(
        self,
    ) -> Literal[
        "any", "tensor", "shape", "scalar", "tuple", "function", "strings", "sequence", "optional"
    ]: ...
    @property
    def dtype(self) -> str | None: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...
    @property
    def items(self) -> list[ValueType]: ...
    @property
    def keys(self) -> list[int | str]:
        """Of the columns, where an ONNX model gives each row as a map."""

    @property
    def _labelled_shape(self) -> tuple[int | str | None, ...] | None: ...

class Parameter:
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> ValueType: ...

class Signature:
    @property
    def name(self) -> str: ...
    @property
    def parameters(self) -> list[Parameter]: ...
    @property
    def optional_parameters(self) -> list[Parameter]: ...
    @property
    def result(self) -> ValueType: ...
    @property
    def result_names(self) -> list[str]: ...
    @property
    def initializer_names(self) -> list[str]: ...
    @property
    def about(self) -> dict[str, str]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    def _name_results(self, count: int, /) -> list[str]: ...

class Cancellation:
    """Ends the calls that were given it, now and until it is reset. Safe from any thread."""

    def __init__(self) -> None: ...
    def cancel(self) -> None: ...
    def reset(self) -> None: ...
    @property
    def cancelled(self) -> bool: ...

@final
class Function:
    """A public function or a closure. It keeps its module alive, and any thread may call it."""

    def __call__(
        self,
        *arguments: Any,
        out: Any = None,
        timeout: float | None = None,
        cancellation: Cancellation | None = None,
        keep_on_device: bool = False,
    ) -> Any:
        """With `out`, fills those arrays and returns them. `timeout` is in seconds."""

    @property
    def signature(self) -> Signature | None:
        """None for a closure."""

    def _time(self, arguments: tuple[Any, ...], count: int, /) -> float: ...

@final
class Module:
    """A compiled program. Index it by the name of a public function, or iterate over the names."""

    def __getitem__(self, name: str, /) -> Function: ...
    def __iter__(self) -> Iterator[str]: ...
    @property
    def device(self) -> Literal["cpu", "opencl", "cuda"]: ...
    def save(self, path: _Path) -> None: ...
    def summary(self) -> str: ...
    def disassemble(self) -> str: ...
    def _with_limits(
        self, threads: int, memory_limit: int, max_call_depth: int | None
    ) -> Module: ...
    def _set_instrument(self, instrument: Callable[..., Any] | None) -> None: ...

class CompileOptions:
    def __init__(
        self,
        target: str,
        params: dict[str, Any] | None,
        dims: dict[str, tuple[int, int | None, bool]],
        disable: list[str],
        quantize: str,
        cache_dtype: str,
    ) -> None: ...

@final
class InferenceRequest:
    @staticmethod
    def decode(body: bytes, /) -> InferenceRequest: ...
    @property
    def inputs(self) -> dict[str, Tensor]: ...
    @property
    def output_names(self) -> list[str]: ...
    def encode_reply(self, model: str, outputs: dict[str, Any], /) -> bytes: ...

def torch_operators() -> list[str]: ...

class ModuleCache:
    def __init__(self, folder: _Path | None) -> None: ...
    def compile_file(self, path: _Path, options: CompileOptions, /) -> Module: ...
    def compile_torch(
        self, graph: str, weights: dict[str, Any], options: CompileOptions, /
    ) -> Module: ...
    def compile_onnx(self, model: bytes, options: CompileOptions, /) -> Module: ...

def compile_file(path: _Path, options: CompileOptions, callbacks: _Callbacks, /) -> Module: ...
def compile_script(text: bytes, options: CompileOptions, callbacks: _Callbacks, /) -> Module: ...
def compile_onnx(model: bytes, options: CompileOptions, /) -> Module: ...
def load(path: _Path, map_file: bool, callbacks: _Callbacks, /) -> Module: ...
def is_module_file(path: _Path, /) -> bool: ...
def read_gguf_metadata(path: _Path, /) -> str: ...

class Sampling:
    def __init__(
        self,
        temperature: float,
        top_k: int,
        top_p: float,
        min_p: float,
        repetition_penalty: float,
        presence_penalty: float,
        frequency_penalty: float,
        logit_bias: list[tuple[int, float]],
        seed: int,
        logprobs: int | None,
    ) -> None: ...

class Generated:
    request: int
    token: int
    logprob: float
    likeliest: list[tuple[int, float]]
    ending: str | None
    cached_tokens: int

class Engine:
    vocabulary_size: int
    context: int
    def __init__(
        self,
        module: Module,
        threads: int,
        cache_tokens: int,
        step_tokens: int,
        draft_tokens: int,
        max_requests: int,
        /,
    ) -> None: ...
    def statistics(self) -> dict[str, int]: ...
    def add(
        self, prompt: list[int], max_tokens: int, stop_tokens: list[int], sampling: Sampling, /
    ) -> int: ...
    def cancel(self, request: int, /) -> None: ...
    def set_mask(self, request: int, bits: bytes, /) -> None: ...
    def step(self) -> list[Generated]: ...
