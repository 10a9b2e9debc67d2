"""limber.compile and limber.load. Other libraries' models are known by their methods alone."""

import contextlib
import importlib
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

from limber import _native
from limber._errors import CompileError, InvalidArgumentError

Path: TypeAlias = str | os.PathLike[str]
Range: TypeAlias = int | tuple[int, int | None] | Literal["any"]
Format: TypeAlias = Literal["bf16", "int8", "int4"]
Functions: TypeAlias = Mapping[str, Callable[..., Any]]


@runtime_checkable
class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class IRModule(Protocol):
    def script(self, *, show_meta: bool) -> str: ...


@runtime_checkable
class ExportedProgram(Protocol):
    def run_decompositions(self) -> Any: ...


def read_range(name: str, given: Range) -> tuple[int, int | None, bool]:
    """The lowest size, the highest, and whether the label is untied."""
    match given:
        case "any":
            return 0, None, True
        case (lowest, highest):
            return (
                operator.index(lowest),
                None if highest is None else operator.index(highest),
                False,
            )
        case _ if hasattr(given, "__index__"):
            return operator.index(given), operator.index(given), False
    raise TypeError(f"dims[{name!r}] must be a size, (lowest, highest) or 'any', not {given!r}")


def make_options(
    target: str = "native",
    params: Mapping[str, Any] | None = None,
    dims: Mapping[str, Range] | None = None,
    disable: str | Iterable[str] = (),
    quantize: Format | None = None,
    cache_dtype: str = "float16",
) -> _native.CompileOptions:
    return _native.CompileOptions(
        target,
        None if params is None else dict(params),
        {name: read_range(name, given) for name, given in (dims or {}).items()},
        [disable] if isinstance(disable, str) else list(disable),
        quantize or "",
        cache_dtype,
    )


def read_functions(functions: Functions | None) -> dict[str, Callable[..., Any]]:
    for name, function in (functions or {}).items():
        if not callable(function):
            raise TypeError(f"functions[{name!r}] is not callable")
    return dict(functions or {})


def existing(path: Path) -> Path:
    """Raises the OSError that Python code expects of a missing file."""
    os.stat(path)
    return path


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    try:
        yield
    except InvalidArgumentError as error:
        raise CompileError(*error.args) from None


def compile(
    model: Path | bytes | OnnxModel | IRModule | ExportedProgram,
    *,
    target: str = "native",
    params: Mapping[str, Any] | None = None,
    dims: Mapping[str, Range] | None = None,
    disable: str | Iterable[str] = (),
    quantize: Format | None = None,
    cache_dtype: str = "float16",
    functions: Functions | None = None,
) -> Any:
    """Compiles a file, a checkpoint, script text, an ONNX model or its bytes, or a TVM IRModule.

    Those give a Module. What torch.export makes or saves gives a limber.pytorch.Model.

    A string is script text if it has more than one line. `params` binds a script's weights by name.
    `dims` fixes or bounds symbols. `disable` names optional passes. `quantize` rounds the weights
    to fewer bits. `cache_dtype` is for a checkpoint's KV cache. `functions` serves R.call_packed
    and R.call_dps_packed.
    """
    options = make_options(target, params, dims, disable, quantize, cache_dtype)
    callbacks = read_functions(functions)
    if isinstance(model, str | os.PathLike) and os.fspath(model).endswith(".pt2"):
        model = importlib.import_module("limber.pytorch._file").load_program(model)
    if isinstance(model, ExportedProgram):
        return importlib.import_module("limber.pytorch").Model(model, options)
    if isinstance(model, OnnxModel):
        model = model.SerializeToString()
    elif isinstance(model, IRModule):
        model = model.script(show_meta=True)
    with compiling():
        if isinstance(model, bytes):
            return _native.compile_onnx(model, options)
        if isinstance(model, str) and "\n" in model:
            return _native.compile_script(model.encode(), options, callbacks)
        if isinstance(model, str | os.PathLike):
            return _native.compile_file(existing(model), options, callbacks)
    raise TypeError(
        "expected a path, script text, an ONNX model, a TVM IRModule or an ExportedProgram, "
        f"but got {type(model).__name__}"
    )


def load(
    path: Path, *, functions: Functions | None = None, map_file: bool = False
) -> _native.Module:
    """Loads a saved module. It holds native code: trust it as you would a shared library.

    With `map_file` the file is mapped and not copied, and must not change while the module lives.
    """
    return _native.load(existing(path), map_file, read_functions(functions))
