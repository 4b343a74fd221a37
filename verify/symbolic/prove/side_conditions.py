"""What a proved identity needs beyond its symbols' assumptions: that both sides are defined."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp

from verify.symbolic.critical_points import ordered
from verify.symbolic.prove import case_analysis
from verify.symbolic.prove.inequalities import Facts, linear_root, plain_symbols, sign_given

_ORDERINGS = (sp.Min, sp.Max, sp.Heaviside, sp.Lt, sp.Le, sp.Gt, sp.Ge)


def strict_facts(region: Any) -> Facts:
    return [part.gts - part.lts for part in sp.And.make_args(region) if isinstance(part, (sp.Lt, sp.Gt))]


def compared_symbols(problem: sp.Basic) -> list[sp.Symbol]:
    """Symbols that are not declared real but are put in order, which means nothing for complex values."""
    compared = [
        side for node in problem.atoms(*_ORDERINGS) for side in node.args if not side.is_extended_real
    ]
    return [s for s in plain_symbols(sp.Tuple(*compared)) if s.is_real is None and s in problem.free_symbols]


def divisors(expression: Any, bound: frozenset[sp.Symbol] = frozenset()) -> Iterator[sp.Expr]:
    """Expressions in the free symbols that leave this one undefined where they vanish."""
    divisor = _divisor(expression)
    if divisor is not None and not expression.free_symbols & bound:
        yield divisor
    bound |= (
        {expression.args[1]}
        if isinstance(expression, sp.Limit)
        else set(getattr(expression, "bound_symbols", ()))
    )
    for argument in expression.args:
        for divisor in divisors(argument, bound):
            if not (isinstance(expression, sp.Piecewise) and _guarded(expression, divisor)):
                yield divisor


def _divisor(node: Any) -> sp.Expr | None:
    if isinstance(node, sp.MatPow):
        return (
            sp.Determinant(node.base.arg if isinstance(node.base, sp.Transpose) else node.base)
            if node.exp.is_negative
            else None
        )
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
    suspects = (d for d in ordered(set(divisors(sides))) if d.is_Add and d.is_zero is not False)
    return next((divisor for divisor in suspects if case_analysis.vanishes(divisor, region, False)), None)


def _moving_poles(sides: sp.Basic, facts: Facts) -> list[str]:
    """Some values of the parameters may bring a pole into the range of a sum or an integral."""
    needs = []
    for operator in ordered(sides.atoms(sp.Sum, sp.Integral)):
        variable, *ends = operator.limits[0]
        slack = int(isinstance(operator, sp.Sum))
        inside = [variable - ends[0] + slack, ends[1] - variable + slack] if len(ends) == 2 else []
        known = [*facts, *(fact for fact in inside if fact.is_real)]
        for divisor in ordered(set(divisors(operator.function))):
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
        for factor in ordered(factors)
        if factor.is_zero is not False and not factor.is_number and not sign_given(factor, facts)
    ]
    poles = {
        call.args[0] + isinstance(call, sp.factorial) * 1 for call in sides.atoms(sp.gamma, sp.factorial)
    }
    needs += [
        f"{pole} is not 0 or a negative integer"
        for pole in ordered(poles)
        if not pole.is_positive and pole.is_integer is not False and pole.free_symbols <= sides.free_symbols
    ]
    ends = {end for series in sides.atoms(sp.Sum, sp.Product) for limit in series.limits for end in limit[1:]}
    needs += [f"{end} is an integer" for end in ordered(ends) if not (end.is_integer or end.is_infinite)]
    needs += [
        f"{power.exp} >= 0"
        for power in ordered(sides.atoms(sp.Pow))
        if power.base == 0 and not power.exp.is_nonnegative
    ]
    needs += _moving_poles(sides, facts)
    return needs + [f"{symbol} is real" for symbol in compared_symbols(sides)]
