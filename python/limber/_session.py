"""InferenceSession: ONNX Runtime's way to run a model, on cached modules."""

import os
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from limber import _native
from limber._binding import IOBinding, OrtValue, type_name
from limber._compiler import Format, Path, Range, compiling, existing, make_options
from limber._errors import InvalidArgumentError
from limber._options import SessionOptions, added_initializers, entry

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


@dataclass
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1  # As in ONNX Runtime, for a model that has none.
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    def __init__(self) -> None:
        self._cancellation = _native.Cancellation()
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        """It is kept, and has no effect."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return entry(self._entries, key)

    @property
    def terminate(self) -> bool:
        return self._cancellation.cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.cancel()
        else:
            self._cancellation.reset()


def type_text(value_type: _native.ValueType) -> str:
    if value_type.keys:
        key = "int64" if isinstance(value_type.keys[0], int) else "string"
        return f"seq(map({key},tensor(float)))"
    if value_type.kind in ("sequence", "optional"):
        holder = "seq" if value_type.kind == "sequence" else "optional"
        return f"{holder}({type_text(value_type.items[0])})"
    return type_name("object" if value_type.kind == "strings" else value_type.dtype or "undefined")


def describe(name: str, value_type: _native.ValueType) -> NodeArg:
    shaped = value_type.items[0] if value_type.kind == "optional" else value_type
    return NodeArg(
        name, type_text(value_type), [] if shaped.keys else [*(shaped._labelled_shape or ())]
    )


def to_argument(value: Any, value_type: _native.ValueType) -> Any:
    """For what a function would not take as it is."""
    if isinstance(value, OrtValue):
        return to_argument(value._value, value_type)
    if not isinstance(value, list) or value_type.kind == "strings":
        return value
    if value_type.kind == "optional":
        return to_argument(value, value_type.items[0])
    if value_type.kind == "sequence":
        return [to_argument(item, value_type.items[0]) for item in value]
    import numpy  # Here, so that the `limber` command starts without it.

    return numpy.array(value, value_type.dtype)


def to_output(value: Any, keys: Sequence[int | str] = ()) -> Any:
    if keys:
        return [dict(zip(keys, row, strict=False)) for row in value.numpy().tolist()]
    if isinstance(value, _native.Tensor):
        return value.numpy()
    return [*map(to_output, value)] if isinstance(value, tuple) else value


def cancellation_of(run_options: object) -> _native.Cancellation | None:
    if isinstance(run_options, RunOptions):
        return run_options._cancellation
    if run_options is None:
        return None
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


def save_copy(model: Path | bytes, path: Path) -> None:
    """Tools open the "optimised" model next. Limber's own optimisations have no form in ONNX."""
    pathlib.Path(path).write_bytes(
        model if isinstance(model, bytes) else pathlib.Path(model).read_bytes()
    )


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
        if saved := getattr(sess_options, "optimized_model_filepath", ""):
            save_copy(path_or_bytes, saved)
        self._device = module.device
        threads = getattr(sess_options, "intra_op_num_threads", 0)
        self._main = module._with_limits(threads, memory_limit, None)["main"]
        signature = signature_of(module)
        self._inputs = {parameter.name: parameter.type for parameter in signature.parameters}
        self._optional = {p.name: p.type for p in signature.optional_parameters}
        self._types = self._inputs | self._optional
        self._required = {name for name, given in self._inputs.items() if given.kind != "optional"}
        self._has_many_outputs = signature.result.kind == "tuple"
        self._result_types = (
            signature.result.items if self._has_many_outputs else [signature.result]
        )
        if len(signature.result_names) != len(self._result_types):
            raise InvalidArgumentError(f"{path_or_bytes!r} is not an ONNX model")
        self._output_names = signature.result_names
        # Each output's position, and the keys of its columns.
        self._outputs = {
            name: (i, self._result_types[i].keys) for i, name in enumerate(self._output_names)
        }
        self._signature = signature
        self._options = sess_options or SessionOptions()
        # Libraries read these two, though they are private in ONNX Runtime too.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)

    def get_inputs(self) -> list[NodeArg]:
        return [describe(*item) for item in self._inputs.items()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have defaults. A feed may give any of them."""
        return [describe(*item) for item in self._optional.items()]

    def get_outputs(self) -> list[NodeArg]:
        return [*map(describe, self._output_names, self._result_types)]

    def get_providers(self) -> list[str]:
        return [PROVIDERS[self._device]]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDERS[self._device]: {}}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        """A session keeps the target that it was compiled for."""

    def enable_fallback(self) -> None:
        """There is only one provider, so this and disable_fallback have nothing to do."""

    disable_fallback = enable_fallback

    def get_session_options(self) -> Any:
        return self._options

    def get_modelmeta(self) -> ModelMetadata:
        about: dict[str, Any] = self._signature.about
        if "version" in about:
            about["version"] = int(about["version"])
        return ModelMetadata(**about, custom_metadata_map=self._signature.metadata)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
        *,
        timeout: float | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them if none is named. An input that is None is left out.

        A tensor is a NumPy array, a sequence is a list, and an absent optional is None.
        """
        try:
            wanted = [self._outputs[name] for name in output_names or self._output_names]
        except KeyError as error:
            raise InvalidArgumentError(
                f"the outputs are {self._output_names}, not {error}"
            ) from None
        feed = {name: value for name, value in input_feed.items() if value is not None}
        taken = self._inputs if feed.keys() == self._inputs.keys() else self._check(feed)
        arguments = [to_argument(feed.get(name), value_type) for name, value_type in taken.items()]
        result = self._main(*arguments, timeout=timeout, cancellation=cancellation_of(run_options))
        results = result if self._has_many_outputs else (result,)
        return [to_output(results[position], keys) for position, keys in wanted]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        return [*map(OrtValue, self.run(output_names, input_dict_ort_values, run_options))]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        iobinding._run(lambda names, feed: self.run(names, feed, run_options))

    def _check(self, feed: Mapping[str, Any]) -> dict[str, _native.ValueType]:
        """Every parameter, for a feed that overrides a default or leaves an optional out."""
        if self._required <= feed.keys() <= self._types.keys():
            return self._types
        optional = f" and optionally {[*self._optional]}" if self._optional else ""
        raise InvalidArgumentError(f"the inputs are {[*self._inputs]}{optional}, not {[*feed]}")
