"""The backend of torch.compile. It exports each graph that it is given, and compiles that."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo import pgo
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.export import Dim
from torch.fx import GraphModule

from limber import _native
from limber._compiler import make_options
from limber._errors import Error, InvalidArgumentError
from limber.pytorch._graph import describe
from limber.pytorch._model import FlatCall, compile_description
from limber.pytorch._tracing import self_contained, split_off_views
from limber.pytorch._weights import Contents, watch


class InferenceOnly(torch.autograd.Function):  # type: ignore[misc]
    """Makes results fail in backward, which would otherwise pass them over in silence."""

    @staticmethod
    def forward(context: Any, call: Callable[[], Any], *inputs: Any) -> Any:
        return call()

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise Error('the backend "limber" is for inference, and computes no gradients')


def is_weight(value: Any) -> bool:
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def trace_again_if_static(graph: GraphModule, examples: Sequence[Any]) -> None:
    """By default PyTorch traces for one size first, and for all once a size has changed. This tells
    it that they will change."""
    if not torch._dynamo.config.automatic_dynamic_shapes:
        return
    frame = InstructionTranslator.current_tx()
    history = pgo.get_code_state()[pgo.CodeId.make(frame.f_code, frame.closure)].automatic_dynamic
    is_news = False
    for node, example in zip(graph.graph.find_nodes(op="placeholder"), examples, strict=True):
        entry = history.get(node.meta["grapharg"].source.name)
        if entry and isinstance(entry.size, tuple) and not is_weight(example):
            is_news |= any(size is not pgo.auto_dynamic for size in entry.size)
            entry.size = (pgo.auto_dynamic,) * len(entry.size)
    if is_news:
        raise TensorifyScalarRestartAnalysis


def varying_sizes(example: Any) -> Any:
    if not isinstance(example, torch.Tensor):
        return Dim.AUTO if isinstance(example, torch.SymInt) else None
    return [Dim.AUTO if isinstance(size, torch.SymInt) else Dim.STATIC for size in example.shape]


class CompiledGraph:
    """Compiles at its first call, and again for each new set of weights."""

    def __init__(self, graph: GraphModule, examples: Sequence[Any], options: Any) -> None:
        inputs = graph.graph.find_nodes(op="placeholder")
        self.graph = self_contained(graph)
        self.views = split_off_views(self.graph)
        self.sizes = tuple(varying_sizes(node.meta["example_value"]) for node in inputs)
        self.weights = [position for position, x in enumerate(examples) if is_weight(x)]
        self.options = options
        self.program: torch.export.ExportedProgram | None = None
        self.calls: dict[tuple[tuple[Contents | None, int], ...], FlatCall] = {}
        self.lock = threading.Lock()

    def __call__(self, *args: Any) -> Any:
        call = self.calls.get(self.key_for(args)) or self.compile(args)
        if torch.is_grad_enabled():
            return self.views.forward(InferenceOnly.apply(lambda: tuple(call(args)), *args), *args)
        return self.views.forward(call(args), *args)

    def key_for(self, args: Sequence[Any]) -> tuple[tuple[Contents | None, int], ...]:
        return tuple((watch(args[i]), args[i].storage_offset()) for i in self.weights)

    def compile(self, args: tuple[Any, ...]) -> FlatCall:
        with self.lock, torch.no_grad():
            self.forget_old_weights(args)
            frozen = {i: args[i] for i in self.weights if watch(args[i])}
            if self.program is None:
                # PyTorch cannot trace updates of inputs that overlap. A call refuses those.
                apart = [x.clone() if torch.is_tensor(x) and not is_weight(x) else x for x in args]
                self.program = torch.export.export(self.graph, (*apart,), dynamic_shapes=self.sizes)
            description = describe(self.program, frozen)
            module = compile_description(description, self.options, _native.ModuleCache(None))
            self.weights = [i for i in self.weights if i not in description.inputs]
            call = self.calls[self.key_for(args)] = FlatCall(module, description)
            return call

    def forget_old_weights(self, args: Sequence[Any]) -> None:
        """A buffer that has changed is likely to change again, so it becomes an ordinary input."""
        changed = set()
        for key in list(self.calls):
            for position, (contents, _) in zip(self.weights, key, strict=True):
                if contents and not contents.is_current():
                    self.calls.pop(key, None)
                    changed.add(position)
        if buffers := {i for i in changed if not isinstance(args[i], torch.nn.Parameter)}:
            self.weights = [i for i in self.weights if i not in buffers]
            self.calls.clear()


def compile_graph(
    graph: GraphModule, examples: Sequence[Any], options: Any = None, mode: str | None = None
) -> Callable[..., Any]:
    """`options` takes limber.compile's `target`, `disable` and `quantize`."""
    if mode is not None:
        raise InvalidArgumentError(f'the backend "limber" has no modes, but got {mode!r}')
    if others := {x.device for x in examples if isinstance(x, torch.Tensor) and not x.is_cpu}:
        raise InvalidArgumentError(
            f'the backend "limber" needs CPU tensors, but got {others.pop()}'
        )
    trace_again_if_static(graph, examples)
    return CompiledGraph(graph, examples, make_options(**(options or {})))
