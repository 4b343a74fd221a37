"""A change of several variables, by the change-of-variables theorem. Null sets are ignored throughout.

If the transform is smooth and one-to-one, stays in the target's region, and p(u) = q(T(u)) |det J(u)|, then
its draws have density q on its image. The image holds all of q's mass if both densities have mass 1, or if
it is the whole region. Then one mass is enough, because the two are equal.
"""

import operator
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from verify.core import Finding
from verify.symbolic.change_of_variables.inverse import guess_inverse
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
from verify.symbolic.findings import attempt, combined, proved, proved_if, refuted
from verify.symbolic.floats import Rounded
from verify.symbolic.prove import case_analysis
from verify.symbolic.prove.factorization import factors
from verify.symbolic.prove.inequalities import Facts, sign_given
from verify.symbolic.prove.normal_form import ANALYTIC, NotReal, is_one
from verify.symbolic.prove.side_conditions import divisors
from verify.symbolic.prove.sign_analysis import SignAnalysis
from verify.symbolic.refute.counterexamples import (
    Counterexample,
    search_among,
    search_negative,
    search_not_real,
)
from verify.symbolic.refute.evaluation import Point, is_positive_at

# A point on a line of symmetry can mislead the guess at an inverse, so a second one is tried.
_SAMPLE_POINTS = 2
# A step that a search has covered, or that cannot refute the claim, is compared at a few points before its proof.
_CONTROL_POINTS = 4


def check(change: ChangeOfVariables) -> Finding:
    if len(change.over) > 1:
        change = replace(change, region=change.not_empty())
    proof = _MultivariateProof(change)
    finding = attempt(proof.refutation)
    if finding.verdict != "failed":
        finding = attempt(proof.mapping)
    masses = [attempt(mass, change, side) for side in SIDES]
    if (worst := combined([finding, *masses])).verdict == "passed":
        return worst
    if (worst := combined([attempt(proof.unreached), worst])).verdict == "failed":
        return worst
    if change.parts().has(Rounded):  # only a failure is of use
        return cannot_tell("No counterexample was found.")
    if finding.verdict != "passed":
        return finding
    if proof.is_onto():
        return combined([finding, _either_mass(change, masses)])
    return combined([finding, *(mass(change, side, exhaustive=True) for side in SIDES)])


def _either_mass(change: ChangeOfVariables, quick: list[Finding]) -> Finding:
    if any(finding.verdict == "passed" for finding in quick):
        return proved()
    for side in sorted(SIDES, key=lambda side: sp.count_ops(getattr(change, side))):
        if (finding := mass(change, side, exhaustive=True)).verdict != "undecided":
            break
    return finding


class _SampledDensity:
    """A density, with points of its region at which neither it nor `also` has a jump or a kink."""

    def __init__(
        self, change: ChangeOfVariables, box: tuple[Range, ...], formula: sp.Expr, *also: sp.Basic
    ) -> None:
        self.region, self.density = RestrictedDensity.of(box, formula)
        self.variables = self.region.variables
        self.facts = [*change.facts(), *self.region.facts()]
        self.cell = self.region.cover(change.facts())
        self.condition = change.region & change.off_boundaries(self.density, *also)
        if self.density.has(*SWITCHES):
            self.condition &= sp.Ne(self.density, 0, evaluate=False)
        self.points = self.region.points(self.cell, self.condition, change.parameters())

    def at(self, values: Any, expression: Any) -> Any:
        return expression.xreplace(dict(zip(self.variables, values, strict=True)))

    def points_with_mass(self) -> list[Point]:
        return [point for point in self.points if is_positive_at(self.density, point)]


class _SmoothPiece(NamedTuple):
    """A part of the source's region on which the transform has one formula."""

    signs: SignAnalysis
    transform: sp.Tuple
    points: list[Point]


class _MultivariateProof:
    def __init__(self, change: ChangeOfVariables) -> None:
        self.change = change
        self.target = _SampledDensity(change, change.onto, change.target)
        at_draw = self.target.at(change.transform, self.target.density)
        self.source = _SampledDensity(change, change.over, change.source, change.transform, at_draw)
        self.inverse: sp.Tuple | None = None
        """Proved to undo the transform on the whole region."""

    def _pullback(self, transform: sp.Tuple) -> sp.Expr:
        old = self.source.variables
        # Off their jumps, Mod has the slope of its argument and sign has none.
        unwrapped = transform.replace(sp.Mod, lambda x, m: sp.Mod(x, m) if m.has(*old) else x)
        jacobian = sp.Matrix(unwrapped).jacobian(old).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        stretch = sp.Abs(_determinant(jacobian), evaluate=False)
        return self.target.at(transform, self.target.density) * stretch

    @cached_property
    def pullback(self) -> sp.Expr:
        return self._pullback(self.change.transform)

    @cached_property
    def mismatch(self) -> Counterexample | None:
        return search_among(self.source.density, self.pullback, self.source.points)

    def refutation(self) -> Finding:
        """Faults that show at one point, whether or not the transform is one-to-one."""
        source, transform = self.source, self.change.transform
        inside = sp.And(source.condition, *(fact > 0 for fact in source.facts))
        if negative := negative_source(source.density, source.points, inside):
            return negative
        for part in transform:
            if found := search_not_real(part, source.points):
                return refuted(f"The transform is not real {found.where}.")
        findings = [proved()]
        for fact in self.target.region.facts():
            if found := search_negative(self.target.at(transform, fact), source.points):
                findings.append(refuted(f"Support: {found.where} the draw lands where {fact} < 0."))
                break
        # Other points with the same image could only add density, so too much of it is a fault in any case.
        if self.mismatch and (found := search_negative(self.pullback - source.density, source.points)):
            excess = search_among(source.density, self.pullback, [found.point])
            findings.append(wrong_jacobian(excess or self.mismatch))
        elif found := search_negative(self.target.density, self.target.points):
            text = f"Support: the target density is negative or not real {found.where}, which is inside onto."
            findings.append(refuted(text))
        return combined(findings)

    def mapping(self) -> Finding:
        """Everything but the masses, and whether the image is the whole region."""
        if not (self.source.points and self.target.points):
            return cannot_tell("No point was found inside the region of a density.")
        try:
            pieces = list(self._pieces([], self.source.points))
        except NotReal as doubt:
            return cannot_tell(
                f"It is not known that {doubt.args[0]} is real and smooth on the whole region."
            )
        inverses = [self._inverse(piece) for piece in pieces]
        if inverses[0] and all(self._undoes(inverses[0], piece) for piece in pieces[1:]):
            self.inverse = inverses[0]
        if self.inverse or self._is_triangular(pieces[0].signs):
            if self.mismatch:
                return wrong_jacobian(self.mismatch)
            shares = 1
        elif all(inverses):
            # If each of k one-to-one pieces brings q / k, as in sorting, the draws have density q at most.
            # Both masses are 1, so it is q.
            shares = len(pieces)
        else:
            short = self._falls_short(pieces[0]) if len(pieces) == 1 else None
            return short or cannot_tell("The transform is not known to be one-to-one.")
        steps = [step for p in pieces for step in (self._stays_inside(p), self._jacobian(p, shares))]
        return combined([*steps, self._needs(pieces, inverses)])

    def _pieces(self, gaps: Facts, points: list[Point]) -> Iterator[_SmoothPiece]:
        old = self.source.variables
        signs = SignAnalysis([*self.source.facts, *gaps], old)
        transform = self.change.transform
        while switches := [s for s in sp.ordered(transform.atoms(*SWITCHES)) if s.has(*old)]:
            gap = switching_function(switches[0])
            if not (sign := signs.sign(gap)):
                if gap in gaps or -gap in gaps or signs.sign(gap**2) != 1:
                    raise NotReal(transform)
                for side in (gap, -gap):
                    yield from self._pieces([*gaps, side], [p for p in points if is_positive_at(side, p)])
                return
            transform = transform.xreplace({switches[0]: case_analysis.branch(switches[0], sign)})
        for part in transform:
            for call in signs.simplify(part).atoms(sp.Function):
                if call.has(*old) and not isinstance(call, ANALYTIC):
                    raise NotReal(call)
        yield _SmoothPiece(
            signs, transform.replace(lambda node: isinstance(node, sp.Mod), signs.simplify), points
        )

    def _inverse(self, piece: _SmoothPiece) -> sp.Tuple | None:
        """A transform that some function undoes is one-to-one."""
        order = [span.variable for span in self.source.cell]
        for point in piece.points[:_SAMPLE_POINTS]:
            if guess := guess_inverse(piece.transform, self.source.cell, self.target.variables, point):
                inverse = sp.Tuple(*(guess[order.index(x)] for x in self.source.variables))
                if self._undoes(inverse, piece):
                    return inverse
        return None

    def _undoes(self, inverse: sp.Tuple, piece: _SmoothPiece) -> bool:
        back = self.target.at(piece.transform, inverse)
        return _is_identity(back, self.source.variables, piece.signs, piece.points)

    def _is_triangular(self, signs: SignAnalysis) -> bool:
        """On a convex region, each part is continuous, and strictly monotone in the one variable that it adds."""
        transform, old = self.change.transform, self.source.variables
        facts = [*self.change.facts(self.source.cell), *self.source.facts]
        if not (
            all(not fact.diff(x).has(*old) for fact in self.source.region.facts() for x in old)
            and is_piecewise_smooth(transform, old)
            and all(sign_given(edge, facts) for edge in singularities(transform) if edge.has(*old))
        ):
            return False
        unknown = set(old)
        for _ in old:
            steps = ((part, new) for part in transform if len(new := part.free_symbols & unknown) == 1)
            part, new = next(steps, (None, set()))
            if part is None or not signs.sign(part.diff(*new)):
                return False
            unknown -= new
        return True

    def unreached(self) -> Finding:
        """The inverse takes every point of the image into the source's region, and the transform takes it back."""
        if self.inverse is None:
            return proved()
        points = self.target.points_with_mass()
        margins = [self.source.at(self.inverse, fact) for fact in self.source.region.facts()]
        tests = [(sp.Abs(margin, evaluate=False), margin) for margin in margins]
        tests += [(sp.re(part, evaluate=False), part) for part in self.inverse]
        tests += zip(self.source.at(self.inverse, self.change.transform), self.target.variables, strict=True)
        if found := next(filter(None, (search_among(*test, points) for test in tests)), None):
            return refuted(f"Support: no draw lands {found.where}, but the target has mass there.")
        return proved()

    def _falls_short(self, piece: _SmoothPiece) -> Finding | None:
        """A part of the transform that stays on one side of a point at which the target has mass."""
        points = [] if self.change.parts().has(Rounded) else self.target.points_with_mass()
        for part, y in zip(piece.transform, self.target.variables, strict=True) if points else ():
            for end in (min, max):
                point = end(points, key=operator.itemgetter(y))
                values = {symbol: point[symbol] for symbol in self.change.parameters()}
                if sign := piece.signs.sign(part.xreplace(values) - point[y]):
                    given = "".join(f", with {symbol} = {value}" for symbol, value in values.items())
                    text = f"Support: no draw has {y} {'<' if sign > 0 else '>'} {point[y]}{given}"
                    return refuted(f"{text}, but the target has mass there.")
        return None

    def _stays_inside(self, piece: _SmoothPiece) -> Finding:
        for fact in self.target.region.facts():
            if piece.signs.sign(self.target.at(piece.transform, fact)) != 1:
                return cannot_tell(f"It is not known that the draws stay where {fact} > 0.")
        return proved()

    def _jacobian(self, piece: _SmoothPiece, shares: int) -> Finding:
        given, needed = shares * self.source.density, self._pullback(piece.transform)
        if search_among(given, needed, piece.points[:_CONTROL_POINTS]):
            return cannot_tell("The transform is not known to be one-to-one.")
        with suppress(NotReal):
            if is_one(piece.signs.simplify(given / needed)):
                return proved()
            given, needed = piece.signs.simplify(given), piece.signs.simplify(needed)
        if self.change.parts().has(Rounded):
            return cannot_tell("No counterexample was found.")
        inside = sp.And(self.change.region, *(fact > 0 for fact in piece.signs.facts))
        finding = self.change.densities_agree(given, needed, inside, wrong_jacobian)
        if finding.verdict == "failed":  # this search also visits null sets, on which the sides may differ
            return cannot_tell("The densities agree at typical points, but may not agree everywhere.")
        return finding

    def _needs(self, pieces: list[_SmoothPiece], inverses: list[Any]) -> Finding:
        """Parameters for which a formula or the inverse divides by zero."""
        formulas = sp.Tuple(self.change.parts(), *filter(None, inverses))
        variables = self.change.variables
        bases = {base for divisor in divisors(formulas) for base, _ in factors(divisor)}
        bases = {base.args[0] if isinstance(base, sp.Abs) else base for base in bases}
        needs = [f"{b} != 0" for b in sp.ordered(bases) if not (b.has(*variables) or pieces[0].signs.sign(b))]
        return proved_if(needs)

    def is_onto(self) -> bool:
        """Every point of the target's region is the image of its own inverse, which lies in the source's."""
        if self.inverse is None:
            return False
        signs = SignAnalysis(self.target.facts, self.target.variables)
        with suppress(NotReal):
            inverse = [signs.simplify(part) for part in self.inverse]
            margins = [self.source.at(inverse, fact) for fact in self.source.region.facts()]
            forth = self.source.at(inverse, self.change.transform)
            return all(signs.sign(margin) == 1 for margin in margins) and _is_identity(
                forth, self.target.variables, signs, self.target.points
            )
        return False


def _is_identity(
    parts: sp.Tuple, variables: list[sp.Symbol], signs: SignAnalysis, points: list[Point]
) -> bool:
    pairs = list(zip(parts, variables, strict=True))
    return not any(search_among(*pair, points[:_CONTROL_POINTS]) for pair in pairs) and all(
        signs.are_equal(*pair) for pair in pairs
    )


def _determinant(matrix: sp.Matrix) -> sp.Expr:
    """Of a matrix of symbols, because sympy would simplify the entries on the way."""
    symbols = {entry: sp.Dummy() for entry in matrix if not entry.is_Atom}
    hidden = matrix.applyfunc(lambda entry: symbols.get(entry, entry))
    return hidden.det(method="laplace").xreplace({symbol: entry for entry, symbol in symbols.items()})
