"""The critical points of an expression: its jumps, kinks, poles and peaks."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import mpmath as mp
import sympy as sp

from verify.symbolic.floats import nominal

# What chooses between branches, by the sign of its `switching_function`.
SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.Min, sp.Max, sp.KroneckerDelta, sp.core.relational.Relational)
STEP_FUNCTIONS = (sp.floor, sp.ceiling, sp.frac, sp.Mod)
_MOST_PERIODS = 40
_GRID = (-9.1, -4.1, -2.1, -1.1, -0.4, -0.01, 0.01, 0.4, 0.9, 1.1, 2.1, 4.1, 9.1)


def switching_function(switch: Any) -> sp.Expr:
    """The expression whose sign selects the switch's branch."""
    if isinstance(switch, (sp.Abs, sp.sign, sp.Heaviside)):
        return switch.args[0]
    return switch.args[0] - switch.args[1]


def singularities(expression: sp.Basic) -> Iterator[sp.Expr]:
    """Expressions at whose zeros `expression` may jump, kink, blow up or leave the real line."""
    for node in sp.preorder_traversal(expression):
        if isinstance(node, (sp.Min, sp.Max)):
            yield from (b - a for a, b in itertools.combinations(node.args, 2))
        elif isinstance(node, SWITCHES):
            yield switching_function(node)
        elif node.is_Pow and not (node.exp.is_integer and node.exp.is_nonnegative):
            yield node.base
        elif isinstance(node, (sp.log, sp.atan2, sp.acot, sp.coth, sp.arg)):
            yield node.args[0]
        elif isinstance(node, (sp.tan, sp.sec)):
            yield sp.cos(node.args[0])
        elif isinstance(node, (sp.cot, sp.csc)):
            yield sp.sin(node.args[0])
        elif isinstance(node, (sp.asin, sp.acos, sp.atanh, sp.acosh, sp.erfinv)):
            yield from (node.args[0] - 1, node.args[0] + 1)


def critical_points(
    expression: sp.Basic, symbol: sp.Symbol, start: float = -7, end: float = 7
) -> list[sp.Expr]:
    """Real values of `symbol` worth a look. Periodic ones are listed from `start` to `end`. May miss some."""
    sharp = {edge for edge in singularities(expression) if edge.free_symbols == {symbol}}
    # A sum inside a function marks a peak, as in exp(-(x - 1000)**2).
    inner = {
        argument
        for node in expression.atoms(sp.Function, sp.Pow)
        for argument in node.args
        if argument.free_symbols == {symbol} and argument.is_Add and argument.is_polynomial(symbol)
    }
    found = {root for edge in sharp for root in _roots(edge, symbol, min(start, end), max(start, end))}
    for peak in inner:
        slope = peak.diff(symbol)
        found.update(_roots(slope if slope.has(symbol) else peak, symbol))
    return sorted(found)


@functools.lru_cache(maxsize=4096)
def _roots(edge: sp.Expr, symbol: sp.Symbol, start: float = -7, end: float = 7) -> tuple[sp.Expr, ...]:
    x = sp.Dummy(real=True)
    edge = nominal(edge).xreplace({symbol: x})
    has_one_sign = edge.is_positive or edge.is_negative
    if has_one_sign or not edge.has(x) or edge.has(sp.Sum, sp.Integral, sp.oo, -sp.oo):
        return ()
    roots: Any = ()
    with suppress(Exception):  # a critical point is only a suggestion
        if edge.is_polynomial(x):
            polynomial = sp.Poly(edge, x)
            if polynomial.degree() == 1 and polynomial.domain.is_Numerical:
                return tuple(root for root in [-polynomial.TC() / polynomial.LC()] if root.is_real)
            roots = sp.roots(polynomial, cubics=False, quartics=False) if polynomial.degree() < 9 else ()
            if not roots and polynomial.degree() < 30:
                roots = [sp.Rational(str(root)) for root in polynomial.nroots(30) if root.is_real]
        elif edge.count(x) == 1 or (sp.count_ops(edge) < 8 and edge.has(sp.Abs)):
            roots = _finite_roots(edge, x, start, end)
        else:
            roots = _crossings(sp.lambdify(x, edge, "mpmath", docstring_limit=0))
    return tuple(root for root in roots if root.is_comparable and root.is_finite)


def _crossings(function: Callable[[Any], Any]) -> list[sp.Expr]:
    """Fractions next to the zeros that show as a change of sign."""
    values = {}
    for x in _GRID:
        with suppress(ArithmeticError, ValueError, TypeError):
            values[x] = float(function(mp.mpf(x)))
    brackets = [(low, high) for low, high in itertools.pairwise(values) if values[low] * values[high] < 0]
    with mp.workdps(45):
        zeros = [mp.findroot(function, bracket, solver="anderson", verify=False) for bracket in brackets]
        return [sp.Rational(mp.nstr(zero, 40)) for zero in zeros]


def _finite_roots(edge: sp.Expr, x: sp.Symbol, start: float, end: float) -> Any:
    if not edge.has(sp.sin, sp.cos, sp.tan):
        roots = sp.solveset(edge, x, sp.S.Reals)
        return roots if roots.is_FiniteSet else ()
    period = sp.periodicity(edge, x)
    roots = sp.solve(edge, x)
    if not period or not (end - start) / period < _MOST_PERIODS:
        return roots
    turns = range(math.floor(start / period) - 1, math.ceil(end / period) + 1)
    return [root + turn * period for root in roots for turn in turns]
