"""The total mass of a density, one variable at a time. Tonelli's theorem allows any order."""

import functools
import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp

from verify.core import Finding
from verify.symbolic.change_of_variables.problem import ChangeOfVariables, about, cannot_tell
from verify.symbolic.change_of_variables.region import Cell, Range, RestrictedDensity
from verify.symbolic.equality import refute_or_prove
from verify.symbolic.findings import proved, refuted, undecided
from verify.symbolic.prove.closed_forms import ClosedForms
from verify.symbolic.prove.inequalities import Facts
from verify.symbolic.prove.integral_table import tabulated_integral
from verify.symbolic.prove.normal_form import NotReal, is_one
from verify.symbolic.prove.sign_analysis import SignAnalysis
from verify.symbolic.refute.ball_arithmetic import show
from verify.symbolic.refute.counterexamples import Counterexample, search

# All the orders of three variables. With more, the count explodes.
_MOST_ORDERS = 6
SIDES = {"source": "over", "target": "onto"}
"""The fields of a `ChangeOfVariables` that hold each density and its ranges."""


def mass(change: ChangeOfVariables, side: str, *, exhaustive: bool = False) -> Finding:
    """Whether one of `SIDES` integrates to 1. Only if `exhaustive` is sympy asked, which can take minutes."""
    density = RestrictedDensity.of(getattr(change, SIDES[side]), getattr(change, side))
    totals = _totals(change, density, False) or (_totals(change, density, True) if exhaustive else ())
    if not totals:
        return cannot_tell(f"The total mass of the {side} density was not found.")
    total = totals[-1] if not totals[-1].has(sp.Integral) else min(totals, key=sp.count_ops)
    outcome: Any = search(total, sp.S.One, change.region, "quick")
    if not outcome and not total.has(sp.Integral):
        with suppress(NotReal):
            if is_one(SignAnalysis(change.facts(), ()).simplify(total)):
                return proved()
    if not outcome and exhaustive:
        outcome = refute_or_prove(total, sp.S.One, change.region)
    if isinstance(outcome, Counterexample):
        text = f"Total mass: the {side} density integrates to {show(outcome.left)} {outcome.where}"
        return refuted(f"{text.strip()}, not 1.{outcome.slight_gap}")
    return about(f"the total mass of the {side} density", outcome or undecided())


@functools.lru_cache(maxsize=16)
def _totals(change: ChangeOfVariables, density: RestrictedDensity, exhaustive: bool) -> tuple[sp.Expr, ...]:
    """The mass in several orders, up to the first closed form. The outermost integral may be left as it is."""
    cells = list(itertools.islice(density.region.cells(change.facts()), _MOST_ORDERS))
    if not cells and len(change.over) == 1:  # the inequalities go back into the density
        inside = sp.And(*(fact > 0 for fact in density.region.constraints))
        return (sp.Integral(sp.Piecewise((density.formula, inside), (0, True)), *density.region.box),)
    totals = []
    problems = [(density.formula, cell) for cell in cells]
    for formula, cell in [*_unordered(density.formula, cells), *problems]:
        if (total := _iterated(change, formula, cell, exhaustive)) is not None:
            totals.append(total)
            if exhaustive or not total.has(sp.Integral):
                break
    return tuple(totals)


def _unordered(formula: sp.Expr, cells: list[Cell]) -> Iterator[tuple[sp.Expr, Cell]]:
    """A symmetric density has the same mass on each of the n! orderings of a cube."""
    for cell in cells:
        pairs = list(itertools.pairwise(span.variable for span in cell))
        is_chain = [span[1:] for span in cell[1:]] == [(x, cell[0].high) for x, _ in pairs]
        swapped = (formula.xreplace({x: y, y: x}) for x, y in pairs)
        if pairs and is_chain and all((other - formula).expand() == 0 for other in swapped):
            yield formula / math.factorial(len(cell)), tuple(Range(x, *cell[0][1:]) for x, _, _ in cell)


def _iterated(change: ChangeOfVariables, formula: sp.Expr, cell: Cell, exhaustive: bool) -> sp.Expr | None:
    for index, span in reversed(list(enumerate(cell))):
        outer = cell[:index]
        total = _from_table(formula, span, change.facts(outer), [other.variable for other in outer])
        if total is None and not outer:
            return sp.Integral(formula, span)
        if total is sp.oo:
            return total
        if total is None and exhaustive:
            total = ClosedForms(change.inside(outer)).close(sp.Integral(formula, span))
        if total is None or total.has(sp.Integral):
            return None
        formula = total
    return formula


def _from_table(formula: sp.Expr, span: Range, facts: Facts, outer: list[sp.Symbol]) -> sp.Expr | None:
    x, low, high = span
    with suppress(NotReal):
        signs = SignAnalysis([*facts, *span.facts()], [*outer, x])
        formula = signs.simplify(formula)
        if (low.is_infinite or high.is_infinite) and not formula.has(x):
            return sp.oo if signs.sign(formula) == 1 else None
        if low.is_infinite and high.is_infinite:
            if (total := tabulated_integral(sp.Integral(formula, span), facts, signs.sign)) is not None:
                return total
        elif not (low.is_infinite or high.is_infinite) and formula.is_polynomial(x):
            area = sp.Poly(formula, x).integrate().as_expr()
            return area.subs(x, high) - area.subs(x, low)
        t = sp.Dummy("t", positive=True)
        signs = SignAnalysis(facts, [*outer, t])
        value, slope = _from_half_line(low, high, t)
        integrand = signs.simplify(formula.subs(x, value) * slope)
        return tabulated_integral(sp.Integral(integrand, (t, 0, sp.oo)), facts, signs.sign)
    return None


def _from_half_line(low: sp.Expr, high: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, Any]:
    """A monotone function of t > 0 that covers the range, and the size of its slope."""
    if low.is_infinite and high.is_infinite:
        return sp.log(t), 1 / t
    if low.is_infinite or high.is_infinite:
        return high - t if low.is_infinite else low + t, 1
    return (low + high * t) / (1 + t), (high - low) / (1 + t) ** 2
