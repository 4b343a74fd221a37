"""Prove or refute one equation. Cheap steps come first, and a search always precedes a heuristic proof."""

import itertools
from contextlib import suppress
from dataclasses import replace
from typing import Any

import mpmath as mp
import sympy as sp
from sympy.core.function import AppliedUndef

from verify.symbolic import algebra, balls, cases
from verify.symbolic.calculus import OPERATORS, Calculus, by_induction, is_indefinite, linearised
from verify.symbolic.conditions import compared_symbols, conditions, nowhere_defined
from verify.symbolic.evaluate import evaluate
from verify.symbolic.instances import differentiate, entries, explicit, has_small_matrices
from verify.symbolic.landmarks import SWITCHES, gap_of, ordered
from verify.symbolic.refute import DIGITS, Counterexample, points_in, search
from verify.symbolic.verdicts import Finding


def decide(lhs: Any, rhs: Any, region: Any = sp.true) -> Finding:
    """Whether the two sides are equal throughout the region, wherever both are defined."""
    outcome = refute_or_prove(lhs, rhs, region)
    if isinstance(outcome, Finding):
        return outcome
    if is_indefinite(sp.Tuple(lhs, rhs)):
        return _without_constant(lhs, rhs, region)
    if any(symbol.is_real is None and not value.is_real for symbol, value in outcome.point.items()):
        hint = "A symbol without assumptions is complex. If you meant a real one, declare it real=True."
        return Finding("failed", (str(outcome),), hint)
    return Finding("failed", (str(outcome),))


def refute_or_prove(lhs: Any, rhs: Any, region: Any) -> Finding | Counterexample:
    kinks = _kinks(sp.Tuple(lhs, rhs))
    outcome = _decide(differentiate(lhs), differentiate(rhs), sp.And(region, *kinks))
    if isinstance(outcome, Finding) and outcome.verdict == "passed" and sp.And(*kinks) is not sp.true:
        return Finding("passed", (*outcome.details, f"Derivatives are taken where {sp.And(*kinks)}."))
    return outcome


def _without_constant(lhs: Any, rhs: Any, region: Any) -> Finding:
    """An indefinite integral has no one value, so only a difference in slope refutes it."""
    for integral in ordered(sp.Tuple(lhs, rhs).atoms(sp.Integral)):
        variable = integral.variables[-1]
        if found := search(lhs.diff(variable), rhs.diff(variable), region, "thorough"):
            return Finding("failed", (f"The derivatives by {variable} differ.", str(found)))
    return Finding(
        "undecided", ("The sides may differ by a constant of integration.",), "Give the integral limits."
    )


def _decide(lhs: Any, rhs: Any, region: Any) -> Finding | Counterexample:
    if found := search(lhs, rhs, region, "glance"):
        return found
    given = sp.Tuple(lhs, rhs)
    left, right, within = sp.Tuple(lhs, rhs, region).xreplace(decimals(sp.Tuple(lhs, rhs, region)))
    if (divisor := nowhere_defined(sp.Tuple(left, right), within)) is not None:
        return Finding("undecided", (f"One side is nowhere defined, because {divisor} is always 0.",))
    if not given.has(sp.oo, -sp.oo, *OPERATORS) and _cancel(left, right):
        return _proved(given, given, within)
    if found := search(lhs, rhs, region, "thorough"):
        return found
    calculus = Calculus(within)
    if given.has(*OPERATORS):
        left, right = calculus.close(left), calculus.close(right)
        if calculus.closed and (
            found := search(calculus.close(lhs), calculus.close(rhs), region, "thorough", calculus.holds_at)
        ):
            return found
    if _equal(left, right, within):
        return _proved(given, sp.Tuple(left, right), within)
    for last_resort in (_gap_in_an_example, _faint_gap):
        if found := last_resort(lhs, rhs, region):
            return found
    hint = (
        "Floats are rounded, so they may differ by rounding alone. Use sympy.Rational."
        if given.has(sp.Float)
        else "Declare what you know of each symbol, such as positive=True, or prove it in smaller steps."
    )
    return Finding("undecided", ("No proof was found, and no counterexample.", *calculus.doubts), hint)


def _kinks(sides: sp.Tuple) -> list[Any]:
    """sympy differentiates branch by branch, which says nothing where two branches meet."""
    return [
        sp.Ne(gap_of(switch), 0)
        for derivative in ordered(sides.atoms(sp.Derivative))
        for switch in ordered(derivative.expr.atoms(*SWITCHES))
        if switch.has(*derivative.variables) and switch.free_symbols <= sides.free_symbols
    ]


def decimals(expression: sp.Basic) -> dict[sp.Float, sp.Rational]:
    """Each float as the decimal that was typed."""
    floats = expression.atoms(sp.Float)
    return {x: sp.Rational(repr(float(x)) if x._prec == 53 and float(x) == x else str(x)) for x in floats}


def _gaps(lhs: Any, rhs: Any) -> list[Any]:
    if isinstance(lhs, sp.MatrixBase) and isinstance(rhs, sp.MatrixBase):
        return [one - other for _, one, other in entries(lhs, rhs)]
    return [lhs - rhs]


def _cancel(lhs: Any, rhs: Any) -> bool:
    """Equal by the rules of arithmetic alone, for numbers or for matrices."""
    if sp.Tuple(lhs, rhs).has(sp.MatrixSymbol):
        if sp.Tuple(lhs, rhs).has(sp.Derivative):
            return lhs == rhs
        lhs, rhs = map(_multiplied_out, (lhs, rhs))
        if lhs.is_Matrix:
            return bool((lhs - rhs).doit().is_ZeroMatrix) or lhs == rhs
    elif has_small_matrices(sp.Tuple(lhs, rhs)):
        lhs, rhs = explicit(lhs), explicit(rhs)
    return all(map(algebra.cancels, _gaps(lhs, rhs)))


def _equal(lhs: Any, rhs: Any, region: Any) -> bool:
    problem = sp.Tuple(lhs, rhs, region)
    real = {s: sp.Dummy(s.name, **s.assumptions0, real=True) for s in compared_symbols(problem)}
    lhs, rhs, region = _with_named_extremes(problem.xreplace(real))
    if problem.has(sp.MatrixSymbol) and problem.has(sp.Derivative, *OPERATORS):
        return lhs == rhs
    if has_small_matrices(problem):
        lhs, rhs = explicit(lhs), explicit(rhs)
    elif not (isinstance(lhs, sp.MatrixBase) and isinstance(rhs, sp.MatrixBase)):
        lhs, rhs = map(_multiplied_out, (lhs, rhs))
    return all(not gap.is_Matrix and _is_zero(gap, region) for gap in _gaps(lhs, rhs))


def _multiplied_out(side: Any) -> Any:
    def as_product(power: sp.MatPow) -> Any:
        if not (power.base.is_MatAdd and power.exp in range(2, 6)):
            return power
        return sp.MatAdd(
            *(sp.MatMul(*terms) for terms in itertools.product(power.base.args, repeat=power.exp))
        )

    side = side.doit().replace(lambda node: isinstance(node, sp.MatPow), as_product).expand().doit()
    return side.replace(lambda node: isinstance(node, sp.Trace), lambda trace: trace._normalize())


def _with_named_extremes(problem: sp.Tuple) -> sp.Tuple:
    """Name infinite values and missing branches, so that NaN can arise only from a division by zero."""
    infinity = sp.Dummy("infinity", positive=True)
    named = {sp.oo: infinity, -sp.oo: -infinity}

    def complete(piecewise: sp.Piecewise) -> sp.Expr:
        branches = [(named.get(value, value), condition) for value, condition in piecewise.args]
        return sp.Piecewise(*branches, (sp.Dummy("undefined"), True))

    return sp.Tuple(*(named.get(side, side) for side in problem)).replace(lambda x: x.is_Piecewise, complete)


def _is_zero(gap: sp.Expr, region: Any) -> bool:
    hidden = {node: sp.Dummy() for node in gap.atoms(*OPERATORS)}
    if gap.xreplace(hidden).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return False
    if gap.has(sp.Sum, sp.Integral, sp.Product):
        exponentials = gap.replace(
            lambda node: isinstance(node, sp.Product) and isinstance(node.function, sp.exp),
            lambda node: sp.exp(sp.Sum(node.function.exp, *node.limits)),
        )
        if cases.vanishes(linearised(exponentials), region, False) or by_induction(gap):
            return True
    return cases.vanishes(gap, region, True)


def _gap_in_an_example(lhs: Any, rhs: Any, region: Any) -> Counterexample | None:
    """Numbers first and closed forms second, which shows divergence and the exceptions to a general form."""
    sides = sp.Tuple(lhs, rhs)
    if lhs.is_Matrix or not sides.has(*OPERATORS) or sides.has(AppliedUndef, sp.Indexed, sp.Float):
        return None
    for point in itertools.islice(points_in(region, sides, 0), 8):
        values = Calculus(sp.true).close(sides.subs(point, simultaneous=True))
        if values[0] == values[1]:
            continue
        if found := search(values[0], values[1], sp.true, "glance"):
            return replace(found, point=point)
        if sp.oo in values or -sp.oo in values:
            with suppress(balls.Unclear), mp.workdps(DIGITS):
                left, right = (value if value in (sp.oo, -sp.oo) else evaluate(value, {}) for value in values)
                return Counterexample(point, left, right, sp.oo)
    return None


def _faint_gap(lhs: Any, rhs: Any, region: Any) -> Counterexample | None:
    """A gap that needs a thousand digits, or that shows only once the common terms have cancelled exactly."""
    if found := search(lhs, rhs, region, "deep"):
        return found
    if lhs.is_Matrix or sp.Tuple(lhs, rhs).has(sp.Float, *OPERATORS):
        return None
    found = search((lhs - rhs).expand(), sp.S.Zero, region, "glance")
    with suppress(balls.Unclear), mp.workdps(DIGITS):
        if found:
            sides = evaluate(lhs, found.point), evaluate(rhs, found.point)
            return Counterexample(found.point, *sides, found.gap, found.choices)
    return None


def _proved(given: sp.Tuple, closed: sp.Tuple, region: Any) -> Finding:
    needs = conditions(given, region)
    if closed != given:
        needs = list(dict.fromkeys(needs + conditions(closed, region)))
    if any(node.has(sp.oo, -sp.oo) or isinstance(node, sp.Integral) for node in closed.atoms(*OPERATORS)):
        needs.append("the integrals, series and limits in it converge")
    details = [f"Needs: {'; '.join(needs)}."] if needs else []
    if given.has(sp.Float):
        details.append("Floats are read as exact decimals: 0.1 is 1/10.")
    return Finding("passed", tuple(details))
