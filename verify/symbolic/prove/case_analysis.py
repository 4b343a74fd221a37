"""Proof by cases on the sign of whatever selects a branch of Piecewise, Abs, Min and their like."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from verify.symbolic.critical_points import SWITCHES, switching_function
from verify.symbolic.prove import inequalities, rewriting
from verify.symbolic.prove.inequalities import Facts, contradictory, plain_symbols, same_sign

_MOST_RESIDUES = 12
_PRINCIPAL_BRANCHES = ((sp.atan, sp.tan, -sp.pi / 2), (sp.asin, sp.sin, -sp.pi / 2), (sp.acos, sp.cos, 0))


def vanishes(expression: sp.Expr, region: Any, exhaustive: bool, facts: Facts = ()) -> bool:
    """Whether the expression is zero at every point of the region at which it is defined."""
    if region is sp.false or expression == 0 or expression in (sp.nan, sp.zoo) or contradictory(facts):
        return True
    if (switch := _next_switch(region, expression)) is not None:
        return all(
            vanishes(case, within, exhaustive, known)
            for (case, within), known in _branches(sp.Tuple(expression, region), switch, facts)
        )
    if any(rewriting.vanishes(form, False) for form in inequalities.reparametrizations(expression, facts)):
        return True
    tidied = rewriting.tidy(unwrapped := _unwrapped(expression, facts))
    # sqrt(x**2 + 2*x + 1) has become Abs(x + 1), or atan(tan(x)) has become x.
    if _next_switch(tidied) is not None or unwrapped != expression:
        return vanishes(tidied, region, exhaustive, facts)
    if residues := _residues(expression):
        return all(vanishes(case, sp.true, exhaustive) for case in residues)
    forms = inequalities.reparametrizations(expression, facts)
    return exhaustive and any(rewriting.vanishes(form, True) for form in forms)


def _unwrapped(expression: sp.Expr, facts: Facts) -> sp.Expr:
    """Cancel an inverse trigonometric function where the facts keep the angle on its principal branch."""
    for inverse, forward, low in _PRINCIPAL_BRANCHES:
        for node in sp.ordered(expression.atoms(inverse)):
            angle = node.args[0].args[0] if isinstance(node.args[0], forward) else None
            if angle is not None and inequalities.is_between(angle, low, low + sp.pi, facts):
                expression = expression.xreplace({node: angle})
    return expression


def resolve_switches(expression: Any, facts: Facts) -> Any:
    """Resolve the switches that the facts leave only one way to go."""
    for switch in sp.ordered(expression.atoms(*SWITCHES)):
        if _can_split(switch, expression) and (gap := same_sign(switching_function(switch))).is_real:
            sides = {1: ([*facts, gap],), -1: ([*facts, -gap],), 0: (facts, gap, -gap)}
            signs = [sign for sign, known in sides.items() if not contradictory(*known)]
            if len(outcomes := {branch(switch, sign) for sign in signs}) == 1:
                expression = expression.xreplace({switch: outcomes.pop()})
    return expression


def _next_switch(*parts: sp.Basic) -> Any:
    return next((s for part in parts for s in sp.ordered(part.atoms(*SWITCHES)) if _can_split(s, part)), None)


def _can_split(switch: Any, expression: sp.Basic) -> bool:
    binders = expression.atoms(sp.Sum, sp.Integral, sp.Product, sp.Derivative, sp.Subs)
    bound = {symbol for node in binders for symbol in node.variables}
    bound |= {node.args[1] for node in expression.atoms(sp.Limit)}
    if switch.free_symbols & bound:
        return False
    # An ordering is defined only for real values, but Abs and sign take complex ones too.
    return not isinstance(switch, (sp.Abs, sp.sign)) or _is_real(switch.args[0])


def _is_real(expression: sp.Expr) -> bool:
    return bool(expression.is_extended_real or all(part.is_real for part in expression.as_numer_denom()))


def branch(switch: Any, sign: int) -> Any:
    if isinstance(switch, sp.Abs):
        return (sign or 1) * switch.args[0]
    if isinstance(switch, (sp.Min, sp.Max)):
        first = sign >= 0 if isinstance(switch, sp.Max) else sign <= 0
        return switch.func(switch.args[0 if first else 1], *switch.args[2:])
    if isinstance(switch, (sp.sign, sp.Heaviside)):
        return switch.func(sign, *switch.args[1:])
    return switch.func(sign, 0)


def _solution(gap: sp.Expr) -> tuple[sp.Symbol, sp.Expr] | None:
    return next(
        ((s, line[0]) for s in plain_symbols(gap) if (line := inequalities.linear_root(gap, s))), None
    )


def _branches(problem: sp.Tuple, switch: Any, facts: Facts) -> Iterator[tuple[sp.Tuple, Facts]]:
    gap = same_sign(switching_function(switch))
    ordering = not isinstance(switch, (sp.Eq, sp.Ne, sp.KroneckerDelta)) or _is_real(gap)
    for sign in (1, -1) if ordering else (1,):
        yield problem.xreplace({switch: branch(switch, sign)}), [*facts, sign * gap] if ordering else facts
    if gap.is_zero is False or contradictory(facts, gap, -gap):
        return
    on_edge = problem.xreplace({switch: branch(switch, 0)})
    numerator, _ = gap.as_numer_denom()
    factors = [factor for factor, _ in sp.factor_list(numerator)[1]] if numerator.is_polynomial() else [gap]
    for factor in factors or [gap]:
        if factor.is_zero is False:
            continue
        if solution := _solution(factor):
            symbol, root = solution
            own = inequalities.declared_facts(symbol) + (
                [symbol + 1] if symbol.is_nonnegative and symbol.is_integer else []
            )
            if not (symbol.is_integer and root.is_integer is False):
                yield _at(on_edge, symbol, root), [fact.subs(symbol, root) for fact in [*facts, *own]]
        else:
            yield on_edge.subs(factor, 0), facts


def _at(problem: sp.Tuple, symbol: sp.Symbol, root: sp.Expr) -> sp.Tuple:
    try:
        return problem.subs(symbol, root)
    except (TypeError, ValueError):  # a comparison with 1/0, so go on without the substitution
        return problem


def _residues(expression: sp.Expr) -> list[sp.Expr]:
    """The expression on each residue class of an integer that is divided, rounded or used as a sign."""
    for node in sp.ordered(expression.atoms(sp.floor, sp.ceiling, sp.Mod, sp.Pow)):
        if node.is_Pow:
            modulus = sp.Integer(2 if node.base == -1 else 1)
        else:
            modulus = node.args[1] if isinstance(node, sp.Mod) else node.args[0].as_numer_denom()[1]
        for symbol in plain_symbols(sp.Tuple(*node.free_symbols & expression.free_symbols)):
            # A dummy has been split already, and splitting it again might never end.
            if symbol.is_integer and not symbol.is_Dummy and modulus in range(2, _MOST_RESIDUES + 1):
                k = sp.Dummy(integer=True, nonnegative=symbol.is_nonnegative or None)
                residues = (r for r in range(modulus) if modulus % 2 or symbol.is_odd in (None, r % 2 == 1))
                return [expression.subs(symbol, modulus * k + residue).expand() for residue in residues]
    return []
