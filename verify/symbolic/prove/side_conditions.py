"""What a proved identity needs beyond its symbols' assumptions: that both sides are defined."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp

from verify.symbolic.prove import case_analysis
from verify.symbolic.prove.inequalities import (
    Facts,
    linear_root,
    plain_symbols,
    range_facts,
    sign_given,
    strict_facts,
)

_ORDERINGS = (sp.Min, sp.Max, sp.Heaviside, sp.Lt, sp.Le, sp.Gt, sp.Ge)


def compared_symbols(problem: sp.Basic) -> list[sp.Symbol]:
    """Symbols that are not declared real but are put in order, which means nothing for complex values."""
    sides = (side for node in problem.atoms(*_ORDERINGS) for side in node.args)
    compared = [side for side in sides if not side.is_extended_real]
    return [s for s in plain_symbols(sp.Tuple(*compared)) if s.is_real is None and s in problem.free_symbols]


def divisors(expression: Any, bound: frozenset[sp.Symbol] = frozenset()) -> Iterator[sp.Expr]:
    """Expressions in the free symbols that leave this one undefined where they vanish."""
    divisor = _divisor(expression)
    if divisor is not None and not expression.free_symbols & bound:
        yield divisor
    is_limit = isinstance(expression, sp.Limit)
    bound |= {expression.args[1]} if is_limit else set(getattr(expression, "bound_symbols", ()))
    for argument in expression.args:
        for divisor in divisors(argument, bound):
            if not (isinstance(expression, sp.Piecewise) and _guarded(expression, divisor)):
                yield divisor


def _divisor(node: Any) -> sp.Expr | None:
    if isinstance(node, sp.MatPow):
        matrix = node.base.arg if isinstance(node.base, sp.Transpose) else node.base
        return sp.Determinant(matrix) if node.exp.is_negative else None
    if node.is_Pow:
        return None if node.exp.is_nonnegative else node.base
    if isinstance(node, (sp.tan, sp.sec, sp.cot, sp.csc)):
        return (sp.cos if isinstance(node, (sp.tan, sp.sec)) else sp.sin)(node.args[0])
    return node.args[-1] if isinstance(node, (sp.log, sp.coth, sp.Mod)) else None


def _guarded(piecewise: sp.Piecewise, divisor: sp.Expr) -> bool:
    lines = ((symbol, linear_root(divisor, symbol)) for symbol in plain_symbols(divisor))
    with suppress(TypeError, ValueError):  # sympy refuses to compare an undefined value
        return any(not piecewise.subs(s, line[0]).has(sp.nan, sp.zoo) for s, line in lines if line)
    return False


def nowhere_defined(sides: sp.Basic, region: Any) -> sp.Expr | None:
    """A divisor that is zero throughout, which would make any identity hold vacuously."""
    suspects = (d for d in sp.ordered(set(divisors(sides))) if d.is_Add and d.is_zero is not False)
    return next((divisor for divisor in suspects if case_analysis.vanishes(divisor, region, False)), None)


def _moving_poles(sides: sp.Basic, facts: Facts) -> list[str]:
    """Some values of the parameters may bring a pole into the range of a sum or an integral."""
    needs = []
    for operator in sp.ordered(sides.atoms(sp.Sum, sp.Integral)):
        variable, *ends = operator.limits[0]
        known = [*facts, *(range_facts(operator, variable, *ends) if len(ends) == 2 else ())]
        for divisor in sp.ordered(set(divisors(operator.function))):
            moves = divisor.has(variable) and sp.Tuple(divisor, *ends).free_symbols != {variable}
            if moves and divisor.is_zero is not False and not sign_given(divisor, known):
                needs.append(f"{divisor} != 0 over the range of {variable}")
    return needs


def conditions(sides: sp.Basic, region: Any) -> list[str]:
    facts = strict_facts(region)
    factors = {
        factor.base if factor.is_Pow and factor.exp.is_positive else factor
        for divisor in set(divisors(sides))
        for factor in sp.Mul.make_args(sp.factor_terms(divisor))
    }
    needs = [
        f"{factor} != 0"
        for factor in sp.ordered(factors)
        if factor.is_zero is not False and not factor.is_number and not sign_given(factor, facts)
    ]
    poles = {call.args[0] for call in sides.atoms(sp.gamma)} | {
        f.args[0] + 1 for f in sides.atoms(sp.factorial)
    }
    needs += [
        f"{pole} is not 0 or a negative integer"
        for pole in sp.ordered(poles)
        if not pole.is_positive and pole.is_integer is not False and pole.free_symbols <= sides.free_symbols
    ]
    ends = {end for series in sides.atoms(sp.Sum, sp.Product) for limit in series.limits for end in limit[1:]}
    needs += [f"{end} is an integer" for end in sp.ordered(ends) if not (end.is_integer or end.is_infinite)]
    powers_of_zero = sp.ordered(power for power in sides.atoms(sp.Pow) if power.base == 0)
    needs += [f"{power.exp} >= 0" for power in powers_of_zero if not power.exp.is_nonnegative]
    needs += _moving_poles(sides, facts)
    return needs + [f"{symbol} is real" for symbol in compared_symbols(sides)]
