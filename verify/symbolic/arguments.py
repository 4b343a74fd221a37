"""Checks on what users pass to the prover."""

from typing import Any

import numpy as np
import sympy as sp

from verify.core import UsageError, show
from verify.core.arguments import require_between
from verify.symbolic.prove.inequalities import contradictory, strict_facts, weak_facts

DEFAULT_SECONDS = 30.0


def require_seconds(seconds: Any) -> float:
    return require_between("seconds", seconds, 0, 1e6, "It is the time limit of the proof.")


def require_expression(argument: str, value: Any) -> Any:
    """A scalar or a matrix. A list is a column."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, (list, tuple, sp.Tuple, sp.NDimArray)) and len(value):
        rows = [row if isinstance(row, (list, tuple, sp.NDimArray)) else [row] for row in value]
        cells = [[require_expression(argument, cell) for cell in row] for row in rows]
        if len(set(map(len, cells))) > 1 or any(cell.is_Matrix for row in cells for cell in row):
            raise UsageError(f"{argument}={show(value)} is not a rectangle of scalars. Pass a sympy Matrix.")
        return sp.ImmutableMatrix(cells)
    try:
        expression = value.as_expr() if isinstance(value, sp.Poly) else sp.sympify(value, strict=True)
    except sp.SympifyError:
        expression = None
    if isinstance(expression, sp.core.relational.Relational):
        raise UsageError(f"{argument}={show(value)} is a relation. Pass its two sides as two arguments.")
    if not isinstance(expression, sp.Expr) or isinstance(expression, sp.Lambda):
        raise UsageError(
            f"{argument}={show(value)} is not a sympy expression, matrix or number. "
            "Build one from sympy symbols, such as sympy.Symbol('x', real=True); text is not parsed."
        )
    if expression.has(sp.nan, sp.zoo, sp.AccumBounds, sp.Order):
        raise UsageError(
            f"{argument}={show(value)} has a part with no value. "
            "Look for a division by zero where it was built, or call removeO() on a series."
        )
    return expression


def require_scalar(argument: str, value: Any) -> sp.Expr:
    scalar = require_expression(argument, value)
    if scalar.is_Matrix:
        raise UsageError(
            f"{argument}={show(value)} is not a scalar. Pass the joint density as one expression."
        )
    return scalar


def require_region(assuming: Any, argument: str = "assuming") -> Any:
    """One condition, or a list of conditions that all hold."""
    parts = assuming if isinstance(assuming, (list, tuple)) else [assuming]
    for part in parts:
        logical = isinstance(part, (bool, sp.logic.boolalg.Boolean)) and not isinstance(part, sp.Symbol)
        if not logical or sp.sympify(part).has(sp.AppliedPredicate, sp.Contains):
            raise UsageError(
                f"{argument}={show(part)} is not a comparison. Pass one such as x < 1 or sympy.Ne(x, 0), or a list."
            )
    region = sp.And(*parts)
    if region is sp.false or contradictory(strict_facts(region), *weak_facts(region)):
        raise UsageError(
            f"{argument}={show(assuming)} never holds. Check it against the symbols' assumptions, "
            "and write sympy.Eq(a, b) for a == b."
        )
    return region


def require_distinct_names(*expressions: Any) -> None:
    seen: dict[str, sp.Basic] = {}
    for symbol in sp.Tuple(*expressions).free_symbols:
        if type(symbol) is sp.Symbol and seen.setdefault(symbol.name, symbol) != symbol:
            raise UsageError(
                f"two different symbols are called {symbol.name}: {sp.srepr(seen[symbol.name])} and "
                f"{sp.srepr(symbol)}. Create the symbol once and use it throughout."
            )
