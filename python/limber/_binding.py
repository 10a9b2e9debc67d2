"""OrtValue and IOBinding: ONNX Runtime's way to run a model on memory that its caller holds."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

from limber import _native
from limber._errors import InvalidArgumentError

# By ONNX's number for each.
DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "object",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
ONNX_NAMES = {"float32": "float", "float64": "double", "object": "string"}  # The rest are alike.


def type_name(dtype: str) -> str:
    return f"tensor({ONNX_NAMES.get(dtype, dtype)})"


def require_host(device_type: str) -> None:
    if device_type != "cpu":
        raise InvalidArgumentError(f"the only device is 'cpu', not {device_type!r}")


def array_at(address: int | None, shape: Sequence[int], element_type: Any) -> Any:
    """A view of the caller's memory, or a new array if there is no address."""
    import numpy  # Here, so that the `limber` command starts without it.

    dtype = numpy.dtype(DTYPES.get(element_type, element_type))
    if address is None or 0 in shape:
        return numpy.zeros(shape, dtype)
    if address == 0:
        raise InvalidArgumentError("buffer_ptr is null")
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return numpy.frombuffer(memoryview(memory), dtype).reshape(shape)


class OrtValue:
    """An array, or what else a run gave. It shares the array's memory."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        require_host(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(array_at(None, shape, element_type), device_type)

    @classmethod
    def from_dlpack(cls, data: object) -> "OrtValue":
        return cls(_native.from_dlpack(data).numpy())

    def numpy(self) -> Any:
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._value.__array__(dtype, copy=copy)

    def update_inplace(self, np_arr: Any) -> None:
        if (np_arr.dtype, np_arr.shape) != (self._value.dtype, self._value.shape):
            raise InvalidArgumentError(
                f"the buffer is {self._value.dtype} {self._value.shape}, "
                f"but its value is {np_arr.dtype} {np_arr.shape}"
            )
        self._value[...] = np_arr

    def data_ptr(self) -> int:
        return int(self._value.ctypes.data)

    def data_type(self) -> str:
        return type_name(self._value.dtype.name)

    def element_type(self) -> int:
        return next(code for code, name in DTYPES.items() if name == self._value.dtype.name)

    def shape(self) -> list[int]:
        return [*self._value.shape]

    def tensor_size_in_bytes(self) -> int:
        return int(self._value.nbytes)

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return self.has_value() and not self.is_tensor_sequence()

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)


class IOBinding:
    """A run reads the inputs in place, and copies each output to its buffer if it was given one."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_host(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, shape, element_type))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_host(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgumentError("a buffer_ptr needs an element_type and a shape")
        else:
            self._buffers[name] = OrtValue(array_at(buffer_ptr, shape, element_type))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs = []

    def synchronize_inputs(self) -> None:
        """The host's memory is always ready, so this and synchronize_outputs wait for nothing."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[OrtValue]:
        return [*self._outputs]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [output._value.copy() if output.has_value() else None for output in self._outputs]

    def _run(self, run: Callable[[list[str], dict[str, OrtValue]], list[Any]]) -> None:
        if not self._buffers:
            raise InvalidArgumentError("no output is bound")
        results = run([*self._buffers], self._inputs)
        self._outputs = []
        for buffer, result in zip(self._buffers.values(), results, strict=True):
            if buffer is not None:
                buffer.update_inplace(result)
            self._outputs.append(buffer or OrtValue(result))
