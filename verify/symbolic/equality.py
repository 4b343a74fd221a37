"""Prove or refute one equation. Cheap steps come first, and a search always precedes a heuristic proof."""

import itertools
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from verify.core import Finding
from verify.symbolic.critical_points import SWITCHES, switching_function
from verify.symbolic.findings import proved, proved_if, refuted, undecided
from verify.symbolic.floats import Rounded
from verify.symbolic.prove import equations
from verify.symbolic.prove.closed_forms import ClosedForms, is_indefinite
from verify.symbolic.prove.rewriting import OPERATORS
from verify.symbolic.prove.side_conditions import conditions, nowhere_defined
from verify.symbolic.refute.counterexamples import Counterexample, Effort, search
from verify.symbolic.refute.instantiation import differentiate
from verify.symbolic.refute.sample_points import points_in

_PROBABILITY = "sympy.stats.symbolic_probability"  # by name, because sympy.stats is slow to import


def decide(lhs: Any, rhs: Any, region: Any = sp.true) -> Finding:
    """Whether the two sides are equal throughout the region, wherever both are defined."""
    outcome = refute_or_prove(lhs, rhs, region)
    if isinstance(outcome, Finding):
        return outcome
    if is_indefinite(sp.Tuple(lhs, rhs)):
        return _without_constant(lhs, rhs, region)
    if any(symbol.is_real is None and not value.is_real for symbol, value in outcome.point.items()):
        hint = "A symbol without assumptions is complex. If you meant a real one, declare it real=True."
        return refuted(str(outcome), hint=hint)
    return refuted(str(outcome))


def refute_or_prove(lhs: Any, rhs: Any, region: Any) -> Finding | Counterexample:
    lhs, rhs = _in_common_terms(lhs), _in_common_terms(rhs)
    smooth = sp.And(*_kinks(sp.Tuple(lhs, rhs)))
    outcome = _decide(differentiate(lhs), differentiate(rhs), region & smooth)
    if isinstance(outcome, Counterexample) or outcome.verdict != "passed":
        return outcome
    notes = [] if smooth is sp.true else [f"Derivatives are taken where {smooth}."]
    return proved(*outcome.details, *notes)


def _without_constant(lhs: Any, rhs: Any, region: Any) -> Finding:
    """An indefinite integral has no one value, so only a difference in slope refutes it."""
    for integral in sp.ordered(sp.Tuple(lhs, rhs).atoms(sp.Integral)):
        variable = integral.variables[-1]
        if found := search(lhs.diff(variable), rhs.diff(variable), region, "thorough"):
            return refuted(f"The derivatives by {variable} differ.", str(found))
    return undecided("The sides may differ by a constant of integration.", hint="Give the integral limits.")


def _decide(lhs: Any, rhs: Any, region: Any) -> Finding | Counterexample:
    given = sp.Tuple(lhs, rhs)
    if lhs != rhs and any(not power.exp.is_integer for power in given.atoms(sp.MatPow)):
        return undecided(
            "sympy takes the root of a matrix's square to be the matrix, so roots are out of reach."
        )
    if found := search(lhs, rhs, region, "quick"):
        return found
    if (divisor := nowhere_defined(given, region)) is not None:
        return undecided(f"One side is nowhere defined, because {divisor} is always 0.")
    if not given.has(sp.oo, -sp.oo, *OPERATORS) and equations.cancel(lhs, rhs):
        return _proved(given, given, region)
    if found := search(lhs, rhs, region, "thorough"):
        return found
    closed_forms = ClosedForms(region)
    closed = closed_forms.close(given) if given.has(*OPERATORS) else given

    def search_closed(effort: Effort) -> Counterexample | None:
        return (
            None if closed == given else search(closed[0], closed[1], region, effort, closed_forms.holds_at)
        )

    if found := search_closed("thorough"):
        return found
    # Rounded numbers are there to be refuted. The proof is sought with decimals.
    if not given.has(Rounded) and equations.are_equal(closed[0], closed[1], region):
        return _proved(given, closed, region)
    if found := (
        _gap_in_an_example(lhs, rhs, region) or search_closed("deep") or search(lhs, rhs, region, "deep")
    ):
        return found
    hint = "Declare what you know of each symbol, such as positive=True, or prove it in smaller steps."
    return undecided("No proof was found, and no counterexample.", *closed_forms.doubts, hint=hint)


def _in_common_terms(side: Any) -> Any:
    """Spell out what the later steps know only by its definition."""
    side = side.replace(sp.UnevaluatedExpr, lambda inner: inner).replace(sp.frac, lambda x: x - sp.floor(x))
    return side.replace(
        lambda node: node.func.__module__ == _PROBABILITY, lambda node: node.rewrite(sp.Integral)
    )


def _kinks(sides: sp.Tuple) -> list[Any]:
    """sympy differentiates branch by branch, which says nothing where two branches meet."""
    return [
        sp.Ne(switching_function(switch), 0)
        for derivative in sp.ordered(sides.atoms(sp.Derivative))
        for switch in sp.ordered(derivative.expr.atoms(*SWITCHES))
        if switch.has(*derivative.variables) and switch.free_symbols <= sides.free_symbols
    ]


def _gap_in_an_example(lhs: Any, rhs: Any, region: Any) -> Counterexample | None:
    """Numbers first and closed forms second, which shows divergence and the exceptions to a general form."""
    sides = sp.Tuple(lhs, rhs)
    if lhs.is_Matrix or not sides.has(*OPERATORS) or sides.has(AppliedUndef, sp.Indexed):
        return None
    for point in itertools.islice(points_in(region, sides, 0), 8):
        values = ClosedForms(sp.true).close(sides.subs(point, simultaneous=True))
        if found := search(values[0], values[1], sp.true, "quick"):
            return replace(found, point=point)
    return None


def _proved(given: sp.Tuple, closed: sp.Tuple, region: Any) -> Finding:
    needs = list(dict.fromkeys(conditions(sp.Tuple(given, closed), region)))
    if any(node.has(sp.oo, -sp.oo) or isinstance(node, sp.Integral) for node in closed.atoms(*OPERATORS)):
        needs.append("the integrals, series and limits in it converge")
    return proved_if(needs)
