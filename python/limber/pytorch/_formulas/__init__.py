"""Decompositions that PyTorch lacks, or has only in terms of operators that Limber lacks.

Each module has a table, FORMULAS, from an operator or one of its overloads to a function that takes
the same arguments.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Formula = TypeVar("Formula", bound=Callable[..., Any])


class Table(dict[Any, Callable[..., Any]]):
    def of(self, *operators: Any) -> Callable[[Formula], Formula]:
        def add(formula: Formula) -> Formula:
            self.update(dict.fromkeys(operators, formula))
            return formula

        return add
