"""Where the variables of a density lie: a box, cut down by inequalities."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import Application

from verify.symbolic.floats import nominal
from verify.symbolic.prove.inequalities import Facts, sign_given
from verify.symbolic.prove.normal_form import NotReal
from verify.symbolic.prove.sign_analysis import SignAnalysis
from verify.symbolic.refute.evaluation import Point, holds
from verify.symbolic.refute.sample_points import is_moderate, points_in

# Fractions of a range. They avoid its middle and its quarters, where angles jump and factors vanish.
_INNER = [sp.Rational(text) for text in ("2/5", "2/3", "1/7", "6/7", "3/5", "1/3", "4/9", "8/11")]
_OUTER = [end for gap in (50, 10**6) for end in (sp.Rational(1, gap), 1 - sp.Rational(1, gap))]
# Enough to visit each corner of a cube. A point costs about a millisecond for each expression.
_POINTS = 32
_PARAMETER_POINTS = 6
# Inequalities that cannot be solved are met by trial, which may need many.
_MOST_TRIALS = 2000
_ANALYTIC = (sp.exp, sp.log, sp.sin, sp.cos, sp.tanh, sp.atan, sp.erf)


class Range(NamedTuple):
    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    def __str__(self) -> str:
        return f"{self.low} < {self.variable} < {self.high}"

    def facts(self) -> Facts:
        gaps = [(self.low, self.variable - self.low), (self.high, self.high - self.variable)]
        return [gap for end, gap in gaps if not end.is_infinite]

    def point(self, fraction: sp.Rational = sp.S.Half) -> sp.Expr:
        """A point inside, which moves from the lower end to the upper as `fraction` goes from 0 to 1."""
        below = 1 - 1 / fraction if self.low.is_infinite else self.low
        above = 1 / (1 - fraction) - 1 if self.high.is_infinite else self.high
        is_bounded = not (self.low.is_infinite or self.high.is_infinite)
        return below + (above - below) * fraction if is_bounded else below + above


Cell = tuple[Range, ...]
"""Ranges whose ends depend only on the variables before them, as the limits of an iterated integral do."""


@dataclass(frozen=True)
class Region:
    box: tuple[Range, ...]
    constraints: tuple[sp.Expr, ...] = ()
    """Each is positive inside."""

    @property
    def variables(self) -> list[sp.Symbol]:
        return [span.variable for span in self.box]

    def facts(self) -> Facts:
        return [*(fact for span in self.box for fact in span.facts()), *self.constraints]

    def where(self, condition: Any) -> tuple["Region", Any]:
        """The region cut down by the smooth inequalities in a conjunction, and the rest of the conjunction."""
        constraints, rest = list(self.constraints), []
        for part in sp.And.make_args(condition):
            is_inequality = isinstance(part, (sp.Lt, sp.Le, sp.Gt, sp.Ge)) and part.has(*self.variables)
            if is_inequality and (part.gts is sp.oo or part.lts is -sp.oo):
                continue
            if is_inequality and (gaps := smooth_gaps(part.gts - part.lts)):
                constraints += gaps
            else:
                rest.append(part)
        return Region(self.box, tuple(constraints)), sp.And(*rest)

    def cells(self, assumed: Facts) -> Iterator[Cell]:
        """The whole region as one cell, in each order of the variables for which that can be shown."""
        widths = [high - low for _, low, high in self.box if not (low.is_infinite or high.is_infinite)]
        if not self.constraints and all(sign_given(width, assumed) == 1 for width in widths):
            yield from itertools.permutations(self.box)
            return
        signs = SignAnalysis([*assumed, *self.facts()], self.variables)
        for order in itertools.permutations(self.variables):
            if cell := _cell(order, signs, assumed):
                yield cell

    def cover(self, assumed: Facts) -> Cell:
        """The region as a cell, or else a box around it."""
        bounds = tuple(fact for fact in self.constraints if len(fact.free_symbols & set(self.variables)) == 1)
        return next(itertools.chain(self.cells(assumed), Region(self.box, bounds).cells(assumed)), self.box)

    def points(self, cell: Cell, condition: Any, parameters: sp.Tuple) -> list[Point]:
        """Points of the cell that lie inside and meet the condition, with values for the parameters too."""
        variables = set(self.variables)
        assumed = sp.And(*(part for part in sp.And.make_args(condition) if not part.has(*variables)))
        moderate = list(
            itertools.islice(filter(is_moderate, points_in(assumed, parameters)), _PARAMETER_POINTS)
        )
        choices = moderate or list(itertools.islice(points_in(assumed, parameters), _PARAMETER_POINTS))
        tests = [condition, *(sp.Gt(fact, 0, evaluate=False) for fact in self.facts())]
        found: list[Point] = []
        for fractions, choice in zip(_fractions(len(cell)), itertools.cycle(choices), strict=False):
            point = dict(choice)
            for span, fraction in zip(cell, fractions, strict=True):
                point[span.variable] = nominal(span.point(fraction)).xreplace(point)
            if all(value.is_real for value in point.values()) and all(holds(test, point) for test in tests):
                found.append(point)
            if len(found) == _POINTS:
                break
        return found


class RestrictedDensity(NamedTuple):
    region: Region
    formula: sp.Expr

    @classmethod
    def of(cls, box: tuple[Range, ...], formula: sp.Expr) -> "RestrictedDensity":
        """Where the formula is 0 outside some inequalities, these become part of the region."""
        region, factors = Region(box), list(sp.Mul.make_args(formula))
        for index, factor in enumerate(factors):  # the list grows as branches are unwrapped
            if isinstance(factor, sp.Heaviside):
                factor = sp.Piecewise((1, factor.args[0] > 0), (0, True))
            if not (factor.is_Piecewise and len(factor.args) == 2 and factor.args[1].cond is sp.true):
                continue
            (first, test), (second, _) = factor.args
            if 0 in (first, second):
                narrower, rest = region.where(test if second == 0 else sp.to_nnf(~test, simplify=False))
                if narrower != region:
                    region, factors[index] = narrower, sp.Piecewise((1, rest), (0, True))
                    factors += sp.Mul.make_args(first + second)
        return cls(region, sp.Mul(*factors))


def _fractions(count: int) -> Iterator[Sequence[sp.Rational]]:
    """Typical points first, then the corners and the centre, then mixtures."""
    for shift in range(len(_INNER)):
        yield [_INNER[(shift + index) % len(_INNER)] for index in range(count)]
    yield from itertools.islice(itertools.product(_OUTER[2:], repeat=count), _POINTS // 3)
    yield [sp.S.Half + sp.Rational(1, 10**6 + index) for index in range(count)]  # near the origin of a space
    choose = random.Random(0).choice
    for _ in range(_MOST_TRIALS):
        yield [choose(_INNER + _OUTER) for _ in range(count)]


def smooth_gaps(gap: sp.Expr) -> list[sp.Expr]:
    """Analytic expressions that are all positive where the gap is real and positive. Empty if none are found.

    For these, > and >= differ by a null set.
    """
    for switch in sp.ordered(gap.atoms(sp.Abs, sp.Max, sp.Min)):
        mask = sp.Dummy(real=True)
        slope = gap.xreplace({switch: mask}).diff(mask)
        # The gap is the least of its values on the branches.
        if not slope.has(mask) and (slope.is_positive if isinstance(switch, sp.Min) else slope.is_negative):
            branches = (switch.args[0], -switch.args[0]) if isinstance(switch, sp.Abs) else switch.args
            parts = [smooth_gaps(gap.xreplace({switch: branch})) for branch in branches]
            return [part for gaps in parts for part in gaps] if all(parts) else []
    if not all(call.is_number or isinstance(call, _ANALYTIC) for call in gap.atoms(Application)):
        return []
    radicands = [power.base for power in gap.atoms(sp.Pow) if not power.exp.is_integer]
    inner = sp.ordered({*radicands, *(log.args[0] for log in gap.atoms(sp.log))})
    return [*(part for part in inner if not part.is_nonnegative), gap]


def _cell(order: Sequence[sp.Symbol], signs: SignAnalysis, assumed: Facts) -> Cell | None:
    """Fourier-Motzkin elimination from the last variable, for facts that are linear or concave quadratic in it."""
    spans: list[Range] = []
    for x in reversed(order):
        if not signs.is_complete:
            return None
        outer = [fact for fact in signs.facts if not fact.has(x)]
        known = SignAnalysis(outer, order)
        lows, highs = [0] * bool(x.is_nonnegative), [0] * bool(x.is_nonpositive)
        for fact in (fact for fact in signs.facts if fact.has(x)):
            polynomial = fact.as_poly(x)
            sign = None if polynomial is None else known.sign(polynomial.LC())
            if sign and polynomial.degree() == 1:
                (lows if sign > 0 else highs).append(-polynomial.TC() / polynomial.LC())
            elif sign == -1 and polynomial.degree() == 2:
                a, b, c = polynomial.all_coeffs()
                outer.append(b**2 - 4 * a * c)
                lows.append((-b + sp.sqrt(outer[-1])) / (2 * a))
                highs.append((-b - sp.sqrt(outer[-1])) / (2 * a))
            else:
                return None
        signs = SignAnalysis([*outer, *(sp.S(high) - low for low in lows for high in highs)], order)
        try:
            low, high = _tightest(lows, 1, signs), _tightest(highs, -1, signs)
        except NotReal:
            return None
        spans.insert(0, Range(x, low, high))
    # What is left says for which parameters the region is not empty.
    given = SignAnalysis(assumed, ())
    return tuple(spans) if signs.is_complete and all(given.sign(fact) == 1 for fact in signs.facts) else None


def _tightest(bounds: list[Any], direction: int, signs: SignAnalysis) -> sp.Expr:
    ends = list(sp.ordered({signs.simplify(sp.S(bound)) for bound in bounds}))
    for end in ends:
        if all(other == end or signs.sign(end - other) == direction for other in ends):
            return end
    return (sp.Max if direction > 0 else sp.Min)(*ends) if ends else -direction * sp.oo
