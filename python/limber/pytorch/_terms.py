"""Sizes and conditions, from SymPy and from the text of guards, as the compiler reads them.

A formula is {function: operands}, with the names of SymPy's classes.
"""

import ast
import struct
from collections.abc import Mapping
from typing import Any, TypeAlias

import sympy
import torch

Term: TypeAlias = Any

FUNCTIONS = {
    "Mult": "Mul",
    "Div": "FloatTrueDiv",
    "Eq": "Equality",
    "NotEq": "Unequality",
    "Lt": "StrictLessThan",
    "LtE": "LessThan",
    "Gt": "StrictGreaterThan",
    "GtE": "GreaterThan",
    "min": "Min",
    "max": "Max",
    "sym_min": "Min",
    "sym_max": "Max",
    "abs": "Abs",
    "float": "ToFloat",
    "sym_float": "ToFloat",
    "ceil": "CeilToInt",
    "trunc": "TruncToInt",
    "round": "RoundToInt",
    "_sym_sqrt": "OpaqueUnaryFn_sqrt",
    "sqrt": "OpaqueUnaryFn_sqrt",
}


def number(value: bool | int | float | complex) -> Term:
    """A float travels as its bits, which JSON cannot round or refuse."""
    if isinstance(value, complex):
        return {"complex": [number(value.real), number(value.imag)]}
    if isinstance(value, float):
        return {"float": struct.unpack("q", struct.pack("d", value))[0]}
    return value


def expression_of(value: Any) -> Any:
    """The formula of a symbolic number. Any other value stays as it is."""
    is_symbolic = isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)
    return value.node.expr if is_symbolic else value


def from_sympy(expression: Any, known: Mapping[sympy.Symbol, Term]) -> Term:
    if not isinstance(expression, sympy.Basic):
        return number(expression)
    if expression in (sympy.true, sympy.false):
        return bool(expression)
    if isinstance(expression, sympy.Symbol):
        return known.get(expression, {"symbol": expression.name})
    if isinstance(expression, sympy.Number):
        return number(int(expression) if expression.is_Integer else float(expression))
    if isinstance(expression, sympy.Piecewise):
        (value, condition), *rest = expression.args
        parts = [condition, value, sympy.Piecewise(*rest)]
        return {"Where": [from_sympy(part, known) for part in parts]}
    return {type(expression).__name__: [from_sympy(part, known) for part in expression.args]}


def from_guard(code: str, known: Mapping[str, Term]) -> Term:
    """`known` has the term for each way in which the code may name a size of an input."""

    def apply(function: str, *operands: ast.expr) -> Term:
        return {FUNCTIONS.get(function, function): list(map(read, operands))}

    def read(node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=bool() | int() | float() as value):
                return number(value)
            case ast.BinOp(op=ast.Sub()):
                return {"Add": [read(node.left), {"Mul": [-1, read(node.right)]}]}
            case ast.UnaryOp(op=ast.USub()):
                return {"Mul": [-1, read(node.operand)]}
            case ast.UnaryOp():
                return apply(type(node.op).__name__, node.operand)
            case ast.BinOp():
                return apply(type(node.op).__name__, node.left, node.right)
            case ast.BoolOp():
                return apply(type(node.op).__name__, *node.values)
            case ast.Compare(ops=[comparison]):
                return apply(type(comparison).__name__, node.left, *node.comparators)
            case ast.IfExp():
                return apply("Where", node.test, node.body, node.orelse)
            case ast.Call(func=ast.Name(id=function) | ast.Attribute(attr=function)):
                return apply(function, *node.args)
        return known[ast.unparse(node)]

    return read(ast.parse(code, mode="eval").body)
