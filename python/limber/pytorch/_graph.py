"""Describes an exported program as the text and the weights that the compiler takes.

compiler/frontend/torch/graph.cc reads the text.
"""

import functools
import json
import re
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo

from limber._errors import CompileError
from limber.pytorch._decompose import is_mutable
from limber.pytorch._nodes import NUMBERS, Writer, out_of_place, wrapped_graph
from limber.pytorch._terms import Term, expression_of, from_guard


@dataclass
class Description:
    """Positions count the leaves of the model's arguments, or of its result.

    `main` takes the inputs that are neither fixed nor frozen, and then the state. It returns the
    results that are not fixed, and then the new value of everything in `changed`.
    """

    text: str = ""
    weights: dict[str, torch.Tensor] = field(default_factory=dict)  # As flat bytes.
    inputs: list[int] = field(default_factory=list)
    fixed_inputs: dict[int, Any] = field(default_factory=dict)
    fixed_results: dict[int, Any] = field(default_factory=dict)
    complex_results: set[int] = field(default_factory=set)
    state: dict[str, torch.Tensor] = field(default_factory=dict)
    changed: list[int | str] = field(default_factory=list)  # Inputs, and names in `state`.


def changes_memory(node: Node) -> bool:
    if node.target is torch.ops.higher_order.wrap_with_autocast:
        return wrapped_graph(node) is None  # Not so, but tracing again also writes out its casts.
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    given = dict(zip((x.name for x in node.target._schema.arguments), node.args, strict=False))
    is_learning = given.get("training") or given.get("use_input_stats")
    return (is_mutable(node) and not out_of_place(node)) or bool(
        is_learning and given.get("running_mean")
    )


def without_mutation(program: ExportedProgram) -> ExportedProgram:
    graphs = [
        part.graph for part in program.graph_module.modules() if isinstance(part, GraphModule)
    ]
    if any(changes_memory(node) for graph in graphs for node in graph.nodes):
        try:
            return program.run_decompositions({})
        except (AssertionError, RuntimeError) as error:
            raise CompileError(f"PyTorch cannot remove the updates in place: {error}") from error
    return program


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The same numbers as reals, in a tensor that DLPack can share."""
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.detach().resolve_neg()


def leaf_paths(structure: pytree.TreeSpec) -> list[pytree.KeyPath]:
    example = pytree.tree_unflatten([torch.empty(0)] * structure.num_leaves, structure)
    return [path for path, _ in pytree.tree_flatten_with_path(example)[0]]


def result_names(structure: pytree.TreeSpec) -> list[str]:
    paths = [".".join(re.findall(r"\w+", pytree.keystr(path))) for path in leaf_paths(structure)]
    return [re.sub(r"^(?=\d)", "result_", path) or "result" for path in paths]


class Describer:
    def __init__(self, program: ExportedProgram, frozen: dict[int, torch.Tensor]) -> None:
        self.original = program
        self.program = without_mutation(program)
        self.frozen = frozen
        self.writer = Writer()
        self.description = Description()
        self.guards: list[Term] = []
        self.sizes: dict[str, Term] = {}  # By how the code of a guard names them.
        self.positions: dict[str, int] = {}  # Of the user's inputs, by their nodes' names.
        self.state_names: dict[str, str] = {}
        specs = self.program.graph_signature.output_specs
        self.targets = {spec.target for spec in specs if spec.kind != OutputKind.USER_OUTPUT}
        mode = detect_fake_mode([node.meta.get("val") for node in self.program.graph.nodes])
        self.environment = mode and mode.shape_env

    def describe(self) -> Description:
        writer, description = self.writer, self.description
        inputs = self.read_inputs()
        guard_count = len(self.environment.guards) if self.environment else 0
        nodes = writer.nodes(self.program.graph_module)
        outputs = self.read_outputs()
        self.read_guards(guard_count)
        description.weights = {
            name: plain(tensor).cpu().contiguous().view(-1).view(torch.uint8)
            for name, tensor in writer.weights.items()
        }
        weights = [
            {**(writer.declare(name, tensor) or {}), "is_state": name in description.state}
            for name, tensor in writer.weights.items()
        ]
        description.text = json.dumps(
            {
                "graph": {"inputs": inputs, "nodes": nodes, "outputs": list(outputs.values())},
                "weights": weights,
                "ranges": self.ranges(),
                "guards": self.guards,
                "result_names": list(outputs),
            }
        )
        return description

    def read_inputs(self) -> list[Any]:
        nodes = self.program.graph.find_nodes(op="placeholder")
        specs = dict(zip(nodes, self.program.graph_signature.input_specs, strict=True))
        given = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
        sources = {}
        for position, (node, source) in enumerate(zip(given, self.sources, strict=True)):
            self.positions[node.name] = position
            if isinstance(argument := specs[node].arg, ConstantArgument):
                self.description.fixed_inputs[position] = argument.value
            elif position in self.frozen and node.name not in self.targets:
                self.writer.add_weight(node, node.name, self.frozen[position])
            else:
                self.description.inputs.append(position)
                self.writer.names[node] = self.writer.new_name(node.name)
                sources[node] = source
        self.read_weights({n: s.target for n, s in specs.items() if s.kind != InputKind.USER_INPUT})
        return self.declare_inputs(sources)

    @functools.cached_property
    def sources(self) -> list[str]:
        """How the code of a guard names each input."""
        names = self.program.module_call_graph[0].signature.forward_arg_names or []
        sources = []
        for where, first, *rest in leaf_paths(self.program.call_spec.in_spec):
            name = first.key if where.idx else dict(enumerate(names)).get(first.idx)
            sources.append(f"L[{name!r}]{pytree.keystr(tuple(rest))}")
        return sources

    def read_weights(self, targets: dict[Node, str]) -> None:
        stored = self.program.state_dict | self.program.constants
        tied: dict[Any, str] = {}
        for node, target in targets.items():
            if not isinstance(tensor := stored.get(target), torch.Tensor):
                raise CompileError(f"{target or node.name} is not a tensor, which is not supported")
            memory = (tensor.untyped_storage(), tensor.storage_offset(), tensor.stride())
            key = (*memory, tensor.shape, tensor.dtype)
            if target in self.targets:
                name = self.state_names[target] = self.writer.add_weight(node, target, tensor)
                self.description.state[name] = tensor
            elif key in tied:
                self.writer.names[node] = tied[key]
            elif node.users:
                tied[key] = self.writer.add_weight(node, target, tensor)

    def declare_inputs(self, sources: dict[Node, str]) -> list[Any]:
        """A size that is a formula becomes a symbol of its own, and a guard."""
        writer = self.writer
        labels = getattr(self.environment, "source_name_to_debug_name", {})
        declared, formulas = [], []
        for node, source in sources.items():
            value, name = node.meta["val"], writer.names[node]
            declared.append(written := writer.declare(name, value) or {})
            for axis, size in enumerate([value] if isinstance(value, NUMBERS) else value.shape):
                place = source if isinstance(value, NUMBERS) else f"{source}.size()[{axis}]"
                formula = sympy.sympify(expression_of(size))
                if formula.is_number or formula in writer.symbols:
                    term = writer.term(formula)
                else:
                    label = labels.get(place, "")
                    own = f"{name}_value" if place == source else f"{name}_dim{axis}"
                    hint = label if label.isidentifier() else own
                    term = {"symbol": writer.new_name(hint)}
                    if formula.is_Symbol:
                        writer.symbols[formula] = term
                    else:
                        formulas.append((formula, term))
                self.sizes[place] = written["sizes"][axis] = term
        for formula, term in formulas:
            for symbol in formula.free_symbols - writer.symbols.keys():
                offset, factor = formula.subs(symbol, 0), formula.coeff(symbol)
                shifted = {"Add": [term, writer.term(-offset)]}
                writer.symbols[symbol] = {"FloorDiv": [shifted, writer.term(factor)]}
            self.guards.append({"Equality": [term, writer.term(formula)]})
        return declared

    def ranges(self) -> list[Any]:
        """As in PyTorch, a lower bound of 2 only shows that tracing did not consider 0 and 1."""
        ranges = []
        for symbol, term in self.writer.symbols.items():
            if (bounds := self.program.range_constraints.get(symbol)) is not None:
                lowest = int(bounds.lower) if bounds.lower > 2 else None
                highest = None if bounds.upper == int_oo else int(bounds.upper)
                ranges.append([term, lowest, highest])
        return ranges

    def respelt(self, code: str) -> str:
        """A guard may reach an input through *args or **kwargs, or by its place among them all."""
        sources = self.sources

        def respell(found: re.Match[str]) -> str:
            if found[1] == "flat_args":
                return sources[int(found[2])]
            choices = found[0], f"L['{found[1]}_{found[2]}']", f"L[{found[2]}]"
            return next((x for x in choices if any(s.startswith(x) for s in sources)), found[0])

        return re.sub(r"L\['(\w+)'\]\[(\d+|'\w+')\]", respell, code)

    def read_guards(self, count: int) -> None:
        """Guards on strides are left out: every input is read as if it were laid out as traced."""
        for code in dict.fromkeys(self.original._guards_code + self.program._guards_code):
            code = self.respelt(code)
            if not re.search(r"\.(stride|storage_offset)\(", code):
                try:
                    self.guards.append(from_guard(code, self.sizes))
                except KeyError:
                    raise CompileError(f"cannot check what PyTorch assumed: {code}") from None
        for guard in self.environment.guards[count:] if self.environment else []:
            if guard.expr.free_symbols <= self.writer.symbols.keys():
                self.guards.append(self.writer.term(guard.expr))

    def read_outputs(self) -> dict[str, Term]:
        description = self.description
        values = self.program.graph.output_node().args[0]
        specs = list(zip(values, self.program.graph_signature.output_specs, strict=True))
        results = [value for value, spec in specs if spec.kind == OutputKind.USER_OUTPUT]
        outputs = {}
        for position, name in enumerate(result_names(self.program.call_spec.out_spec)):
            if not isinstance(value := results[position], Node):
                description.fixed_results[position] = value
                continue
            outputs[name if name not in outputs else f"{name}_{position}"] = self.writer.term(value)
            if isinstance(example := value.meta.get("val"), torch.Tensor) and example.is_complex():
                description.complex_results.add(position)
        for value, spec in specs:
            if spec.kind != OutputKind.USER_OUTPUT:
                is_input = spec.kind == OutputKind.USER_INPUT_MUTATION
                description.changed.append(
                    (self.positions if is_input else self.state_names)[spec.target]
                )
                outputs[f"new.{spec.target}"] = self.writer.term(value)
        return outputs


def describe(
    program: ExportedProgram, frozen: dict[int, torch.Tensor] | None = None
) -> Description:
    """The inputs in `frozen` become weights, unless the program changes them."""
    return Describer(program, frozen or {}).describe()
