"""Prepares a graph from torch.compile to be exported."""

import copy
import operator
import re
from typing import Any

import torch
from torch._prims_common import (
    compute_elementwise_output_logical_to_physical_perm,
    is_contiguous_or_false,
)
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.utils._pytree import tree_leaves

from limber.pytorch._terms import expression_of


def example_of(node: Node) -> Any:
    return node.meta.get("example_value")


def self_contained(graph: GraphModule) -> GraphModule:
    """A copy that reads sizes from its tensors, and has the floats that were fixed as constants."""
    copied = GraphModule(graph, copy.deepcopy(graph.graph))
    inputs = copied.graph.find_nodes(op="placeholder")
    sizes: dict[Any, tuple[Node, int]] = {}
    for node in inputs:
        for axis, size in enumerate(getattr(example_of(node), "shape", [])):
            sizes.setdefault(expression_of(size), (node, axis))
    for node in list(copied.graph.nodes):
        value = example_of(node)
        if node in inputs and isinstance(value, torch.SymInt) and expression_of(value) in sizes:
            with copied.graph.inserting_after(inputs[-1]):
                size = copied.graph.call_method("size", sizes[expression_of(value)])
            node.replace_all_uses_with(size)
        elif isinstance(value, torch.SymFloat) and expression_of(value).is_number:
            node.replace_all_uses_with(float(expression_of(value)))
            copied.graph.erase_node(node)
        for key, (path, kind) in node.meta.get("nn_module_stack", {}).items():
            own = re.sub(r"^\w+\['\w+'\]\.?|_modules", "", path)
            node.meta["nn_module_stack"][key] = ".".join(re.findall(r"\w+", own)), kind
    copied.recompile()
    return copied


def storages_of(node: Node) -> set[Any]:
    return {x.untyped_storage() for x in tree_leaves(example_of(node)) if torch.is_tensor(x)}


def viewed_by(node: Node) -> list[Node]:
    """The operands whose memory it shares. One of an operator's several new results is no view."""
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        return []
    shared = [x for x in node.all_input_nodes if storages_of(x) & storages_of(node)]
    return [x for x in shared if torch.is_tensor(example_of(x)) or viewed_by(x)]


def laid_out(x: torch.Tensor, order: tuple[int, ...]) -> torch.Tensor:
    return torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)


def split_off_views(graph: GraphModule) -> GraphModule:
    """Python may write through a result, or rely on its strides. So `graph` is changed to return
    only tensors with memory of their own. The graph that this returns takes those and the inputs,
    and makes the views."""
    views = Graph()
    results = views.placeholder("results")
    made = {
        node: views.placeholder(f"input_{node.name}")
        for node in graph.graph.find_nodes(op="placeholder")
    }
    bases: list[Node] = []

    def make(node: Node) -> Node:
        if node in made:
            return made[node]
        value = example_of(node)
        sources = viewed_by(node)
        if same := [source for source in sources if example_of(source) is value]:
            made[node] = make(same[0])  # As after an update in place, which must not run again.
        elif sources:
            made[node] = views.node_copy(node, make)
        else:
            made[node] = views.call_function(operator.getitem, (results, len(bases)))
            bases.append(node)
            if torch.is_tensor(value) and not is_contiguous_or_false(value):
                order = tuple(compute_elementwise_output_logical_to_physical_perm(value)[0])
                made[node] = views.call_function(laid_out, (made[node], order))
        return made[node]

    output = graph.graph.output_node()
    views.output(map_arg(output.args[0], make))
    output.args = (tuple(bases),)
    graph.recompile()
    return GraphModule(graph, views)
