"""A change of one variable: cut the range into pieces on which the transform is smooth and monotone.

Each piece maps onto an interval. The density of the result is the sum of p / |slope| over the pieces that
reach a point. If that equals the target everywhere and the source has mass 1, so has the target.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from verify.core import Finding
from verify.symbolic.change_of_variables.problem import (
    ChangeOfVariables,
    cannot_tell,
    is_piecewise_smooth,
    negative_source,
    wrong_jacobian,
)
from verify.symbolic.change_of_variables.region import Range, RestrictedDensity
from verify.symbolic.change_of_variables.total_mass import SIDES, mass
from verify.symbolic.critical_points import SWITCHES, singularities, switching_function
from verify.symbolic.equality import decide
from verify.symbolic.findings import attempt, combined, proved, refuted
from verify.symbolic.floats import Rounded
from verify.symbolic.prove import case_analysis
from verify.symbolic.prove.closed_forms import ClosedForms
from verify.symbolic.prove.inequalities import linear_root, sign_given
from verify.symbolic.refute.ball_arithmetic import precision, show
from verify.symbolic.refute.ball_arithmetic import sign as sign_of
from verify.symbolic.refute.counterexamples import Counterexample
from verify.symbolic.refute.evaluation import evaluate

_GRID = [sp.Rational(k, 23) for k in range(1, 23)]
_ROUNDING = cannot_tell("The pieces of the transform depend on the rounding of a float.")


class _NoPieces(Exception):
    """The pieces cannot be found. The argument is the finding to report."""


@dataclass(frozen=True)
class _MonotonePiece:
    span: Range
    transform: sp.Expr
    source: sp.Expr
    direction: int
    image: tuple[sp.Expr, sp.Expr]


def check(change: ChangeOfVariables) -> Finding:
    change = _on_intervals(change)
    drawn = change.inside(change.over) & change.off_boundaries(change.source)
    if negative := negative_source(change.source, [], drawn):
        return negative
    findings = [attempt(_by_pieces, change)]
    # After a failure the masses only add to the explanation, so they get no time for a proof.
    findings.append(mass(change, "source", exhaustive=findings[0].verdict != "failed"))
    if combined(findings).verdict != "passed" and (target := mass(change, "target")).verdict == "failed":
        findings.append(target)
    return combined(findings)


def _on_intervals(change: ChangeOfVariables) -> ChangeOfVariables:
    """The same change, with the inequalities in each density as its range, if they describe an interval."""
    for name, side in SIDES.items():
        region, formula = RestrictedDensity.of(getattr(change, side), getattr(change, name))
        if region.constraints and (cell := next(region.cells(change.facts()), None)):
            change = replace(change, **{name: formula, side: cell}).with_real_symbols()
    return change


def _is_rounded(change: ChangeOfVariables) -> bool:
    """Then a piece may be a sliver that rounding made, so only a gap in the densities is a failure."""
    return sp.Tuple(change.transform, *change.over, *change.onto).has(Rounded)


def _by_pieces(change: ChangeOfVariables) -> Finding:
    (span,), (support,) = change.over, change.onto
    if not is_piecewise_smooth(change.transform, [span.variable]):
        return cannot_tell("The transform calls a function that is not known to be smooth.")
    try:
        pieces = list(_pieces(change, span, change.transform[0], change.source))
        compare = functools.partial(_compare, change)
        key = functools.cmp_to_key(compare)
        ends = sorted([support.low, support.high, *(end for piece in pieces for end in piece.image)], key=key)
    except _NoPieces as stuck:
        return _ROUNDING if _is_rounded(change) else stuck.args[0]
    findings = [proved()]
    for low, high in itertools.pairwise(ends):
        if compare(low, high):
            cell = Range(support.variable, low, high)
            arrivals = [p for p in pieces if key(p.image[0]) <= key(low) and key(high) <= key(p.image[1])]
            if key(support.low) <= key(low) and key(high) <= key(support.high):
                findings.append(_on_cell(change, cell, arrivals))
            elif arrivals:
                outside = refuted(f"Support: draws land in {cell}, outside {support}.")
                findings.append(_ROUNDING if _is_rounded(change) else outside)
    return combined(findings)


def _on_cell(change: ChangeOfVariables, cell: Range, arrivals: list[_MonotonePiece]) -> Finding:
    target = case_analysis.resolve_switches(change.target, change.facts([cell]))

    def brings_its_share(piece: _MonotonePiece) -> Finding:
        slope = piece.direction * piece.transform.diff(piece.span.variable)
        given, pullback = len(arrivals) * piece.source, target.subs(cell.variable, piece.transform) * slope
        return change.densities_agree(given, pullback, change.inside([piece.span]), wrong_jacobian)

    if len(arrivals) == 1 and not any(map(functools.partial(_compare, change), arrivals[0].image, cell[1:])):
        return brings_its_share(arrivals[0])
    # A symmetric or periodic transform needs no inverse: each piece brings the same part of the density.
    shares = map(brings_its_share, arrivals)
    if arrivals and not target.has(*SWITCHES) and all(share.verdict == "passed" for share in shares):
        return proved()
    return _by_inverses(change, cell, arrivals)


def _by_inverses(change: ChangeOfVariables, cell: Range, arrivals: list[_MonotonePiece]) -> Finding:
    density = sp.S.Zero
    for piece in arrivals:
        inverse = _inverse(change, piece, cell.variable)
        if inverse is None:
            return cannot_tell(f"No inverse of the transform was found for {piece.span}.")
        slope = piece.direction * inverse.diff(cell.variable)
        density += piece.source.subs(piece.span.variable, inverse) * slope

    def explain(found: Counterexample) -> Finding:
        target = f"the target density is {show(found.right)}.{found.slight_gap}"
        if not arrivals:
            return refuted(f"Support: no draw lands in {cell}, but {found.where} {target}")
        return refuted(f"Jacobian: {found.where} the draws have density {show(found.left)}, but {target}")

    return change.densities_agree(density, change.target, change.inside([cell]), explain)


def _inverse(change: ChangeOfVariables, piece: _MonotonePiece, new: sp.Symbol) -> sp.Expr | None:
    """A function of the new variable that is proved to undo the transform on the piece."""
    u, y = piece.span.variable, sp.Dummy(real=True)
    for back in sp.solve(piece.transform - y, u, check=False):
        round_trip = back.subs(y, piece.transform)
        if not back.has(sp.nan, u) and decide(round_trip, u, change.inside([piece.span])).verdict == "passed":
            return back.xreplace({y: new})
    return None


@functools.lru_cache(maxsize=256)
def _compare(change: ChangeOfVariables, one: sp.Expr, other: sp.Expr) -> int:
    if one == other:
        return 0
    if one.is_infinite or other.is_infinite:
        return 1 if one is sp.oo or other is -sp.oo else -1
    if sign := sign_given(one - other, change.facts()):
        return sign
    if case_analysis.vanishes(one - other, change.region, True):
        return 0
    raise _NoPieces(cannot_tell(f"It is not known whether {one} is below or above {other}."))


def _pieces(
    change: ChangeOfVariables, span: Range, transform: sp.Expr, source: sp.Expr
) -> Iterator[_MonotonePiece]:
    u = span.variable
    switches = [s for s in sp.ordered(sp.Tuple(transform, source).atoms(*SWITCHES)) if s.has(u)]
    if source == 0:
        return
    slope = transform.diff(u)
    if slope == 0 and not switches:
        raise _NoPieces(refuted(f"The transform is constant for {span}, so the draws have no density."))
    # The first switch is resolved before the slope is looked at.
    decisive = switching_function(switches[0]) if switches else slope
    watched = [*sp.ordered(set(singularities(decisive if switches else transform))), decisive]
    for edge in watched:
        if edge.has(u) and (cut := _first_zero(change, span, edge)) is not None:
            yield from _pieces(change, Range(u, span.low, cut), transform, source)
            yield from _pieces(change, Range(u, cut, span.high), transform, source)
            return
    if transform.subs(u, span.point()).is_extended_real is False and not switches:
        raise _NoPieces(refuted(f"The transform is not real at {u} = {span.point()}."))
    sign = sign_given(decisive.subs(u, span.point()), change.facts())
    if sign is None:
        raise _NoPieces(cannot_tell(f"The sign of {decisive} for {span} is not known."))
    if switches:
        chosen = {switches[0]: case_analysis.branch(switches[0], sign)}
        yield from _pieces(change, span, *sp.Tuple(transform, source).xreplace(chosen))
    else:
        ends = _limit(change, transform, u, span.low, "+"), _limit(change, transform, u, span.high, "-")
        yield _MonotonePiece(span, transform, source, sign, ends if sign > 0 else (ends[1], ends[0]))


def _first_zero(change: ChangeOfVariables, span: Range, edge: sp.Expr) -> sp.Expr | None:
    """A zero of `edge` inside the range, or None if it has none."""
    u, facts = span.variable, change.facts([span])
    if sign_given(edge, facts):
        return None
    for factor in sp.Mul.make_args(sp.factor_terms(sp.together(edge)).as_numer_denom()[0]):
        base = factor.base if factor.is_Pow else factor
        if not base.has(u) or isinstance(base, sp.exp) or sign_given(base, facts):
            continue
        line = linear_root(base, u)
        for zero in [line[0]] if line else _zeros(base, span):
            if _compare(change, span.low, zero) < 0 and _compare(change, zero, span.high) < 0:
                return zero
    return None


def _zeros(edge: sp.Expr, span: Range) -> list[sp.Expr]:
    stuck = _NoPieces(cannot_tell(f"The zeros of {edge} for {span} were not found."))
    if sp.Tuple(edge, *span).free_symbols != {span.variable}:
        raise stuck
    zeros = sp.solveset(edge, span.variable, sp.Interval.open(span.low, span.high))
    if zeros.is_empty:
        with precision():  # solveset can miss zeros
            signs = {sign_of(evaluate(edge, {span.variable: span.point(step)})) for step in _GRID}
        if signs in ({1}, {-1}):
            return []
    elif zeros.is_FiniteSet:
        return list(sp.ordered(zeros))
    raise stuck


def _limit(change: ChangeOfVariables, transform: sp.Expr, u: sp.Symbol, end: sp.Expr, side: str) -> sp.Expr:
    # The transform is continuous up to an end at which none of its singularities vanishes.
    if end.is_finite and all(edge.subs(u, end).is_nonzero for edge in singularities(transform)):
        return transform.subs(u, end)
    limit = ClosedForms(change.region).close(sp.Limit(transform, u, end, side))
    if limit.has(sp.oo, -sp.oo) and not limit.has(sp.Limit):
        scale = limit.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One})
        facts = change.facts()
        sign = None if limit.is_Add else sign_given(case_analysis.resolve_switches(scale, facts), facts)
        limit = sign * sp.oo if sign else sp.nan
    if limit.has(sp.Limit, sp.nan):
        raise _NoPieces(cannot_tell(f"The limit of the transform at {u} = {end} was not found."))
    return limit
