"""InferenceSession: ONNX Runtime's way to run a model, on cached modules."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from limber import _native
from limber._compiler import Format, Path, Range, compiling, existing, make_options
from limber._errors import InvalidArgumentError
from limber._options import added_initializers

if TYPE_CHECKING:
    from numpy.typing import NDArray

ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}  # The others are spelt alike.
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "opencl": "OpenCLExecutionProvider",
}


@dataclass
class NodeArg:
    """An input or an output. A dimension is a size, a symbolic size, or None if it is free."""

    name: str
    type: str
    shape: list[int | str | None]


class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    def __init__(self) -> None:
        self._cancellation = _native.Cancellation()

    @property
    def terminate(self) -> bool:
        return self._cancellation.cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.cancel()
        else:
            self._cancellation.reset()


def describe(name: str, value_type: _native.ValueType) -> NodeArg:
    dtype = value_type.dtype or "undefined"
    return NodeArg(
        name, f"tensor({ONNX_TYPE_NAMES.get(dtype, dtype)})", list(value_type.shape or ())
    )


def cancellation_of(run_options: object) -> _native.Cancellation | None:
    if isinstance(run_options, RunOptions):
        return run_options._cancellation
    # ONNX Runtime's own options cannot be watched, so they are read once.
    if getattr(run_options, "terminate", False):
        cancelled = _native.Cancellation()
        cancelled.cancel()
        return cancelled
    return None


def open_model(
    model: Path | bytes, options: _native.CompileOptions, cache: _native.ModuleCache
) -> _native.Module:
    with compiling():
        if isinstance(model, bytes):
            return cache.compile_onnx(model, options)
        if _native.is_module_file(existing(model)):
            return _native.load(model, False, {})
        if os.fspath(model).endswith(".onnx"):
            return cache.compile_file(model, options)
        # The compiler would take a file of any other name for a script.
        with open(model, "rb") as file:
            return cache.compile_onnx(file.read(), options)


def signature_of(module: _native.Module) -> _native.Signature:
    signature = module["main"].signature
    assert signature is not None
    return signature


class InferenceSession:
    """Stands in for onnxruntime.InferenceSession. Any number of threads may call `run` at once.

    The compiled module is cached on disk, in `cache_dir` if it is given. `providers` and
    `provider_options` are not used. `target`, `dims` and `quantize` are as for
    limber.compile.
    """

    def __init__(
        self,
        path_or_bytes: Path | bytes,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        target: str = "native",
        dims: Mapping[str, Range] | None = None,
        quantize: Format | None = None,
        memory_limit: int = 0,
        cache_dir: Path | None = None,
        **unused: object,
    ) -> None:
        cache = _native.ModuleCache(cache_dir)
        module = open_model(
            path_or_bytes, make_options(target, dims=dims, quantize=quantize), cache
        )
        if weights := added_initializers(sess_options, signature_of(module).initializer_names):
            if not isinstance(path_or_bytes, bytes) and _native.is_module_file(path_or_bytes):
                raise InvalidArgumentError(
                    f"{path_or_bytes} is already compiled, so its initializers {[*weights]} "
                    "cannot be replaced; open the ONNX file"
                )
            module = open_model(
                path_or_bytes, make_options(target, weights, dims, (), quantize), cache
            )
        self._device = module.device
        threads = getattr(sess_options, "intra_op_num_threads", 0)
        self._main = module._with_limits(threads, memory_limit, None)["main"]
        signature = signature_of(module)
        self._inputs = {parameter.name: parameter.type for parameter in signature.parameters}
        self._optional = {p.name: p.type for p in signature.optional_parameters}
        self._types = self._inputs | self._optional
        result = signature.result
        self._result_types = result.items if result.kind == "tuple" else [result]
        if len(signature.result_names) != len(self._result_types):
            raise InvalidArgumentError(f"{path_or_bytes!r} is not an ONNX model")
        self._output_names = signature.result_names

    def get_inputs(self) -> list[NodeArg]:
        return [describe(*item) for item in self._inputs.items()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have defaults. A feed may give any of them."""
        return [describe(*item) for item in self._optional.items()]

    def get_outputs(self) -> list[NodeArg]:
        return [*map(describe, self._output_names, self._result_types)]

    def get_providers(self) -> list[str]:
        return [PROVIDERS[self._device]]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
        *,
        timeout: float | None = None,
    ) -> "list[NDArray[Any]]":
        """The named outputs as NumPy arrays, or all of them if none is named."""
        names = output_names or self._output_names
        if unknown := [name for name in names if name not in self._output_names]:
            raise InvalidArgumentError(f"the outputs are {self._output_names}, not {unknown}")
        taken = (
            self._inputs if input_feed.keys() == self._inputs.keys() else self._check(input_feed)
        )
        arguments = [self._input(name, input_feed.get(name)) for name in taken]
        result = self._main(*arguments, timeout=timeout, cancellation=cancellation_of(run_options))
        outputs = dict(
            zip(self._output_names, result if isinstance(result, tuple) else [result], strict=True)
        )
        return [outputs[name].numpy() for name in names]

    def _check(self, feed: Mapping[str, Any]) -> dict[str, _native.ValueType]:
        """Every parameter, for a feed that overrides a default."""
        if self._inputs.keys() <= feed.keys() <= self._types.keys():
            return self._types
        optional = f" and optionally {[*self._optional]}" if self._optional else ""
        raise InvalidArgumentError(f"the inputs are {[*self._inputs]}{optional}, not {[*feed]}")

    def _input(self, name: str, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        import numpy  # Here, so that the `limber` command starts without it.

        return numpy.array(value, self._types[name].dtype)
