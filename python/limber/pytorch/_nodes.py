"""Writes the nodes of an FX graph for the compiler, and decomposes those that it does not know."""

import functools
import operator
import os
import re
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node

from limber import _native
from limber.pytorch._decompose import decompose, is_mutable
from limber.pytorch._terms import Term, expression_of, from_sympy

aten = torch.ops.aten

# The result's type shows these, or they have no bearing on values.
UNUSED_ARGUMENTS = {
    *("device", "dtype", "layout", "memory_format", "non_blocking", "output_dtype"),
    *("pin_memory", "requires_grad"),
}
SAME_AS_IN_ATEN = {
    *("abs", "add", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "ceil", "clone"),
    *("div", "eq", "floor", "fmod", "ge", "gt", "isfinite", "le", "lt", "maximum", "minimum"),
    *("mul", "ne", "neg", "pow", "reciprocal", "remainder", "round", "sub"),
}
LAYERS = {
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv3d",
    "group_norm",
    "layer_norm",
    "linear",
    "matmul",
}
WITHOUT_EFFECT = {aten._assert_tensor_metadata.default, aten._print.default}
NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
PYTORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


@functools.cache
def known_operators() -> frozenset[str]:
    return frozenset(_native.torch_operators())


def operation_of(target: Any) -> str:
    """As in "add.Tensor". Operators outside ATen have their namespace in front."""
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"higher_order.{target.name()}.default"
    if isinstance(target, torch._ops.OpOverload):
        is_alias = target.namespace == "prims" and target._opname in SAME_AS_IN_ATEN
        return target.__name__ if is_alias else str(target).removeprefix("aten.")
    return f"python.{getattr(target, '__name__', target)}.default"


def has_converter(operation: str) -> bool:
    return not known_operators().isdisjoint([operation, operation.rpartition(".")[0]])


def is_in_place(node: Node) -> bool:
    is_pointwise = is_mutable(node) and torch.Tag.pointwise in node.target.tags
    return is_pointwise and node.target._opname.endswith("_")


def has_own_memory(node: Node) -> bool:
    """Whether it is no view. A composite operator may return its input without saying so."""
    while is_in_place(node) and len(node.args[0].users) == 1:
        node = node.args[0]
    if not isinstance(target := node.target, torch._ops.OpOverload):
        return False
    is_view = any(result.alias_info for result in target._schema.returns)
    is_plain = torch.Tag.pointwise in target.tags and not is_view and not target._can_decompose()
    return is_plain or target._opname in LAYERS


def out_of_place(node: Node) -> str | None:
    """For an update in place that nothing else can see, as in `relu_`: the operation without it."""
    if not is_in_place(node):
        return None
    operation = operation_of(node.target).replace("_.", ".")
    updated = node.args[0]
    is_unseen = len(updated.users) == 1 and has_own_memory(updated)
    dtypes = {getattr(x.meta["val"], "dtype", torch.bool) for x in node.all_input_nodes}
    is_uniform = dtypes <= {node.meta["val"].dtype, torch.bool}  # Or it computes in another dtype.
    return operation if is_unseen and is_uniform and has_converter(operation) else None


def wrapped_graph(node: Node) -> int | None:
    """Where its graph is among the arguments, if the node only turns gradients or autocast off."""
    if node.target is torch.ops.higher_order.wrap_with_set_grad_enabled:
        return 1
    return (
        4 if node.target is torch.ops.higher_order.wrap_with_autocast and not node.args[2] else None
    )


def stack_of(node: Node) -> list[tuple[str, int]]:
    """The user's lines, outermost first. PyTorch's own count only if there are no others."""
    found = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    frames = [(os.fsencode(file).decode(errors="replace"), int(line)) for file, line in found]
    return [frame for frame in frames if not frame[0].startswith(PYTORCH_FOLDER)] or frames[-1:]


def layer_of(node: Node) -> str:
    """The innermost module's path, or the class of the root."""
    path, kind = [("", ""), *node.meta.get("nn_module_stack", {}).values()][-1]
    return str(path) or getattr(kind, "__name__", kind).rpartition(".")[2]


class Writer:
    """Holds what all the graphs of one model share."""

    def __init__(self) -> None:
        self.names: dict[Node, str] = {}
        self.symbols: dict[sympy.Symbol, Term] = {}  # Those of the inputs.
        self.weights: dict[str, torch.Tensor] = {}
        self._counts: dict[str, int] = {}
        self._decomposing: list[Any] = []

    def new_name(self, hint: str) -> str:
        name = hint
        while name in self._counts:
            self._counts[hint] += 1
            name = f"{hint}_{self._counts[hint]}"
        self._counts[name] = 0
        return name

    def add_weight(self, node: Node, hint: str, tensor: torch.Tensor) -> str:
        name = self.names[node] = self.new_name(hint)
        self.weights[name] = tensor
        return name

    def term(self, value: Any) -> Term:
        if isinstance(value, list | tuple):
            return [self.term(item) for item in value]
        if isinstance(value, Node):
            return self._reference(value)
        if isinstance(value, (*NUMBERS, complex, sympy.Basic)):
            return from_sympy(expression_of(value), self.symbols)
        return None if value is None else str(value)

    def declare(self, name: str, value: Any) -> dict[str, Any] | None:
        if isinstance(value, NUMBERS):
            kind = type(value).__name__.removeprefix("Sym").lower()
            dtype = "bool" if kind == "bool" else f"{kind}64"
            return {"name": name, "dtype": dtype, "sizes": [self.term(value)], "is_scalar": True}
        if not isinstance(value, torch.Tensor):
            return None
        is_dense = value.layout == torch.strided
        return {
            "name": name,
            "dtype": str(value.dtype.to_real() if is_dense else value.layout).removeprefix(
                "torch."
            ),
            "sizes": self.term(value.shape) + [2] * value.is_complex(),
            "is_complex": value.is_complex(),
        }

    def nodes(self, module: GraphModule) -> list[dict[str, Any]]:
        written = []
        for node in module.graph.nodes:
            if node.op == "get_attr":
                if isinstance(held := operator.attrgetter(node.target)(module), torch.Tensor):
                    self.add_weight(node, "constant", held)
            elif node.op == "call_function" and self._is_needed(node):
                written.append(self._node(node))
        return written

    def _is_needed(self, node: Node) -> bool:
        """A number that is no new symbol is written out as a formula wherever it is used."""
        if node.target is operator.getitem or node.target in WITHOUT_EFFECT:
            return False
        is_number = isinstance(node.meta.get("val"), NUMBERS)
        return not is_number or has_converter(operation_of(node.target))

    def _reference(self, node: Node) -> Term:
        if node.op == "get_attr" and node not in self.names:
            return self._graph(operator.attrgetter(node.target)(node.graph.owning_module))
        value = node.meta.get("val")
        if value is None and node not in self.names or isinstance(value, NUMBERS):
            return self.term(value)
        return {"value": self.names.get(node, node.name)}

    def _graph(self, module: GraphModule) -> Term:
        inputs = []
        for node in module.graph.find_nodes(op="placeholder"):
            self.names[node] = self.new_name(node.name)
            inputs.append(self.declare(self.names[node], node.meta["val"]))
        nodes = self.nodes(module)
        outputs = torch.utils._pytree.tree_leaves(module.graph.output_node().args[0])
        return {"graph": {"inputs": inputs, "nodes": nodes, "outputs": self.term(outputs)}}

    def _results(self, node: Node) -> list[Any]:
        value = node.meta.get("val")
        if not isinstance(value, list | tuple):
            self.names[node] = self.new_name(node.name)
            return [] if value is None else [self.declare(self.names[node], value)]
        results = []
        for index, item in enumerate(value):
            users = [user for user in node.users if user.args[1:] == (index,)]
            name = self.new_name(f"{node.name}_{index}")
            self.names.update(dict.fromkeys(users, name))
            declared = self.declare(name, item)
            results.append(declared and declared | {"is_used": any(u.users for u in users)})
        return results

    def _arguments(self, node: Node) -> list[Any]:
        if not isinstance(node.target, torch._ops.OpOverload):
            return [[str(i), self.term(value), False] for i, value in enumerate(node.args)]
        arguments = []
        for position, parameter in enumerate(node.target._schema.arguments):
            given = dict(enumerate(node.args)).get(position)
            if position >= len(node.args):
                given = node.kwargs.get(parameter.name, parameter.default_value)
            if parameter.name not in UNUSED_ARGUMENTS:
                arguments.append(
                    [parameter.name, self.term(given), given == parameter.default_value]
                )
        return arguments

    def _node(self, node: Node) -> dict[str, Any]:
        written = {
            "name": node.name,
            "operation": (operation := out_of_place(node) or operation_of(node.target)),
            "results": self._results(node),
            "stack": stack_of(node),
            "layer": layer_of(node),
            "arguments": [],
        }
        if (position := wrapped_graph(node)) is not None:
            graph, *inputs = self.term(node.args[position:])
            arguments = [["graph", graph, False], ["inputs", inputs, False]]
            return written | {"operation": "higher_order.call.default", "arguments": arguments}
        if has_converter(operation):
            return written | {"arguments": self._arguments(node)}
        return written | self._decomposed(node)

    def _decomposed(self, node: Node) -> dict[str, Any]:
        problem = f"the operator {node.target} is not supported"
        if node.target in self._decomposing or not isinstance(node.target, torch._ops.OpOverload):
            return {"problem": problem}
        try:
            parts = decompose(node)
        except Exception as error:  # A decomposition refuses its operands with any exception.
            reason = str(error).partition("\n")[0] or type(error).__name__
            return {"problem": f"{problem} in this form: {reason}"}
        self._decomposing.append(node.target)
        graph = self._graph(parts)
        self._decomposing.pop()
        inputs = self.term(node.all_input_nodes)
        return {"arguments": [["decomposition", graph, False], ["inputs", inputs, False]]}
