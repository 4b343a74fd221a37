"""The search for a counterexample."""

import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp

from verify.symbolic.refute import ball_arithmetic as balls
from verify.symbolic.refute.ball_arithmetic import Indeterminate, Value
from verify.symbolic.refute.evaluation import Point, evaluate, holds
from verify.symbolic.refute.instantiation import entries, instances
from verify.symbolic.refute.sample_points import admits, is_moderate, points_in

Effort = Literal["quick", "thorough", "deep"]
_Sides = tuple[Value, Value, Value]


@dataclass(frozen=True)
class Counterexample:
    point: Point
    left: Value
    right: Value
    gap: Value
    choices: tuple[str, ...] = ()
    entry: str = ""

    @property
    def where(self) -> str:
        values = [*self.choices, *(f"{symbol} = {value}" for symbol, value in self.point.items())]
        return f"at {', '.join(values)}" if values else ""

    @property
    def slight_gap(self) -> str:
        """A sentence to append if the two sides agree to nine digits, or to nine places, and so look equal."""
        if self.gap is sp.oo or abs(balls.midpoint(self.gap)) >= 1e-9 * max(
            1, abs(balls.midpoint(self.left))
        ):
            return ""
        return f" They differ by {balls.show(self.gap, 3)}."

    def __str__(self) -> str:
        left, right = balls.show(self.left), balls.show(self.right)
        sides = f"left side is {left} and the right side is {right}{self.entry}"
        text = f"A{self.where[1:]} the {sides}" if self.where else f"The {sides}"
        return f"{text}." if self.gap is sp.oo else f"{text}; they differ by {balls.show(self.gap, 3)}."


def search(
    lhs: sp.Basic,
    rhs: sp.Basic,
    region: sp.Basic,
    effort: Effort,
    confirm: Callable[[Point], bool] = lambda point: True,
) -> Counterexample | None:
    """A point of the region where both sides are defined and differ by more than their error."""
    digits = 1200 if effort == "deep" else balls.DIGITS
    versions = itertools.islice(instances(sp.Tuple(lhs, rhs, region)), 1 if effort == "quick" else None)
    for rank, (choices, (left, right, where)) in enumerate(versions):
        for entry, one, other in (pair for pair in entries(left, right) if pair[1] != pair[2]):
            for point in itertools.islice(_points(sp.Tuple(one, other), where, effort), 12 if rank else None):
                if _gap(one, other, point, digits):
                    for choice in (_simplest(one, other, where, point, digits), point):
                        if (found := _confirmed(one, other, choice, digits)) and confirm(choice):
                            return Counterexample(choice, *found, tuple(choices), entry)
    return None


def search_among(lhs: sp.Expr, rhs: sp.Expr, points: Iterable[Point]) -> Counterexample | None:
    """The first of these points that is a counterexample."""
    for point in points:
        if found := _confirmed(lhs, rhs, point, balls.DIGITS):
            return Counterexample(point, *found)
    return None


def search_negative(
    expression: sp.Expr, points: Iterable[Point], region: Any = None
) -> Counterexample | None:
    """A point at which it is negative or not real: one of these, or else one of the region."""
    if expression.is_nonnegative:
        return None
    size = sp.Abs(expression, evaluate=False)  # sympy can take minutes to evaluate it
    found = search_among(size, expression, points)
    return found if found or region is None else search(size, expression, region, "thorough")


def search_not_real(expression: sp.Expr, points: Iterable[Point]) -> Counterexample | None:
    return None if expression.is_real else search_among(sp.re(expression, evaluate=False), expression, points)


def _points(sides: sp.Tuple, region: sp.Basic, effort: Effort) -> Iterable[Point]:
    points = points_in(region, sides)
    if sides.has(sp.Integral):  # quadrature is slow, and unreliable at extreme values
        moderate = filter(is_moderate, points)
        return itertools.islice(moderate, {"quick": 1, "thorough": 0, "deep": 24}[effort])
    return itertools.islice(points, {"quick": 4, "thorough": None, "deep": 12}[effort])


def _gap(lhs: sp.Expr, rhs: sp.Expr, point: Point, digits: int, careful: bool = False) -> _Sides | None:
    """Both values and their difference, if that is more than their error."""
    with suppress(Indeterminate), balls.precision(digits):
        left, right = (
            _infinity(side, point) or evaluate(side, point, careful=careful) for side in (lhs, rhs)
        )
        if any(side is sp.oo or side is -sp.oo for side in (left, right)):
            return None if left is right else (left, right, sp.oo)
        if balls.is_nonzero(gap := balls.add(left, -right)):
            return left, right, gap
    return None


def _infinity(side: sp.Expr, point: Point) -> sp.Expr | None:
    if side.is_Piecewise:
        return next((_infinity(value, point) for value, test in side.args if evaluate(test, point)), None)
    return side if side in (sp.oo, -sp.oo) else None


def _confirmed(lhs: sp.Expr, rhs: sp.Expr, point: Point, digits: int) -> _Sides | None:
    """The gap must be the same at twice the precision."""
    first = _gap(lhs, rhs, point, digits)
    if not first or not (second := _gap(lhs, rhs, point, 2 * digits, careful=True)):
        return None
    is_stable = second[2] is sp.oo or abs(balls.midpoint(first[2]) / balls.midpoint(second[2]) - 1) < 0.01
    return second if is_stable else None


def _simplest(lhs: sp.Expr, rhs: sp.Expr, region: sp.Basic, point: Point, digits: int) -> Point:
    """Move each coordinate to 0 or 1 if the sides still differ there."""
    for symbol in point:
        for value in (sp.S.Zero, sp.S.One):
            moved = {**point, symbol: value}
            if moved == point or (
                admits(symbol, value) and holds(region, moved) and _gap(lhs, rhs, moved, digits)
            ):
                point = moved
                break
    return point
