"""Traces one operator into simpler ones. The rest of its graph needs no second trace."""

from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._subclasses.functional_tensor import dispatch_functionalize
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

from limber.pytorch._formulas import layers, matrices, special, tensors

OWN = tensors.FORMULAS | special.FORMULAS | matrices.FORMULAS | layers.FORMULAS
DETACH = torch.ops.aten.detach_.default  # It changes no element.


def replaced(argument: Any, given: dict[Node, Any]) -> Any:
    if isinstance(argument, list | tuple):
        return [replaced(item, given) for item in argument]
    return given[argument] if isinstance(argument, Node) else argument


def formula_for(target: Any) -> Any:
    """An operator that PyTorch implements through others needs only to be called."""
    own = OWN.get(target) or OWN.get(target.overloadpacket)
    return own or (target if target._can_decompose() else decomposition_table.get(target, target))


def is_mutable(node: Node) -> bool:
    is_operator = isinstance(node.target, torch._ops.OpOverload)
    return is_operator and node.target._schema.is_mutable and node.target is not DETACH


def decompose(node: Node) -> GraphModule:
    """A graph without mutation, whose inputs are the node's. It may hold the operator again."""
    target: Any = node.target

    def apply(*values: Any) -> Any:
        given = dict(zip(node.all_input_nodes, values, strict=True))
        args = replaced(node.args, given)
        kwargs = {name: replaced(value, given) for name, value in node.kwargs.items()}
        result = formula_for(target)(*args, **kwargs)
        return tree_leaves(target(*args, **kwargs) if result is NotImplemented else result)

    values = [source.meta["val"] for source in node.all_input_nodes]
    mode = detect_fake_mode([values, node.meta["val"]]) or torch._subclasses.FakeTensorMode()
    with mode, enable_python_dispatcher(), torch.no_grad():
        # Two inputs must be two objects, or the trace takes them for one.
        values = [x.detach() if isinstance(x, torch.Tensor) else x for x in values]
        graph = make_fx(apply)(*values)
        if any(map(is_mutable, graph.graph.nodes)):
            graph = make_fx(dispatch_functionalize(graph))(*values)
        if mode.shape_env is not None:
            mode.shape_env.pending_fresh_unbacked_symbols.clear()
    graph.graph.eliminate_dead_code()
    return graph
