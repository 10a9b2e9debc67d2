"""A compiled PyTorch model, which is called as the original was."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from limber import _native
from limber._compiler import Path, compiling
from limber._errors import InvalidArgumentError
from limber.pytorch._graph import Description, describe, plain


def compile_description(
    description: Description, options: _native.CompileOptions, cache: _native.ModuleCache
) -> _native.Module:
    with compiling():
        return cache.compile_torch(description.text, description.weights, options)


def end_of(x: torch.Tensor) -> int:
    if x.is_contiguous():
        return int(x.const_data_ptr() + x.nbytes)
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return int(x.const_data_ptr() + (last + 1) * x.itemsize)


def overlapping(values: Sequence[Any]) -> set[int]:
    """The positions of the tensors whose span, from first element to last, meets another's."""
    tensors = {i: x for i, x in enumerate(values) if isinstance(x, torch.Tensor) and x.numel()}
    found, reached, holder = set(), 0, 0
    for start, end, i in sorted((x.const_data_ptr(), end_of(x), i) for i, x in tensors.items()):
        if start < reached:
            found |= {i, holder}
        if end > reached:
            reached, holder = end, i
    return found


class FlatCall:
    """Calls `main` with PyTorch's tensors and on its number of threads, and stores what changed."""

    def __init__(self, module: _native.Module, description: Description) -> None:
        self.module = module
        self.state = {name: x.detach().clone() for name, x in description.state.items()}
        self._layout = replace(description, text="", weights={}, state={})
        self._functions: dict[int, _native.Function] = {}

    def __call__(self, leaves: Sequence[Any]) -> list[Any]:
        layout, threads = self._layout, torch.get_num_threads()
        if threads not in self._functions:
            self._functions[threads] = self.module._with_limits(threads, 0, None)["main"]
        if layout.changed and not overlapping(leaves).isdisjoint(layout.changed):
            raise InvalidArgumentError("the model changes an input that overlaps another")
        given = [*(leaves[position] for position in layout.inputs), *self.state.values()]
        given = [plain(x) if isinstance(x, torch.Tensor) else x for x in given]
        returned = self._functions[threads](*given)
        results = self._as_torch(returned if isinstance(returned, tuple) else [returned], given)
        for place in reversed(layout.changed):
            target = self.state[place] if isinstance(place, str) else leaves[place]
            plain(target).copy_(results.pop())
        for position, value in layout.fixed_results.items():
            results.insert(position, value)
        for position in layout.complex_results:
            results[position] = torch.view_as_complex(results[position])
        return results

    @staticmethod
    def _as_torch(values: Sequence[Any], given: list[Any]) -> list[Any]:
        """The compiler drops copies, and PyTorch's users change tensors in place. So a result that
        shares memory with an input or with another result is copied after all."""
        results = [torch.from_dlpack(x) if isinstance(x, _native.Tensor) else x for x in values]
        shared = overlapping(results + given)
        return [x.clone() if i in shared else x for i, x in enumerate(results)]


class Model:
    """Takes and returns what the exported model did. Any number of threads may call it at once.

    `module` is the compiled module, whose `main` takes and returns the same values without their
    nesting. `state` has the buffers that calls change, by name.
    """

    def __init__(self, program: ExportedProgram, options: _native.CompileOptions) -> None:
        description = describe(program)
        self.module = compile_description(description, options, _native.ModuleCache(""))
        self._call = FlatCall(self.module, description)
        self.state = self._call.state
        self._fixed = description.fixed_inputs
        self._arguments, self._result = program.call_spec
        self._keywords = self._arguments.child(1).context
        self._lock = threading.Lock() if self.state else nullcontext()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        ordered = {name: kwargs[name] for name in self._keywords if name in kwargs} | kwargs
        leaves, structure = pytree.tree_flatten((args, ordered))
        if structure != self._arguments:
            wanted, got = map(pytree.treespec_pprint, (self._arguments, structure))
            raise InvalidArgumentError(
                f"the model was exported for the arguments {wanted}, but got {got}"
            )
        for position, value in self._fixed.items():
            if repr(leaves[position]) != repr(value):
                raise InvalidArgumentError(
                    f"the model was exported with the constant argument {value!r}, "
                    f"but got {leaves[position]!r}"
                )
        with self._lock:
            return pytree.tree_unflatten(self._call(leaves), self._result)

    def save(self, path: Path) -> None:
        """Saves the module, which then needs no PyTorch. Its state starts as it was exported."""
        self.module.save(path)
