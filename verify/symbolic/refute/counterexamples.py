"""The search for a counterexample."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from verify.symbolic.critical_points import ordered
from verify.symbolic.refute.ball_arithmetic import (
    DIGITS,
    Indeterminate,
    Value,
    add,
    is_nonzero,
    midpoint,
    precision,
    show,
)
from verify.symbolic.refute.evaluation import Point, evaluate
from verify.symbolic.refute.instantiation import entries, instances
from verify.symbolic.refute.sample_points import admits, simple_points, varied_points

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
    def is_slight(self) -> bool:
        """Whether the two sides agree to nine digits, or to nine places."""
        return self.gap is not sp.oo and abs(midpoint(self.gap)) < 1e-9 * max(1, abs(midpoint(self.left)))

    def __str__(self) -> str:
        left, right = show(self.left), show(self.right)
        sides = f"left side is {left} and the right side is {right}{self.entry}"
        text = f"A{self.where[1:]} the {sides}" if self.where else f"The {sides}"
        return f"{text}." if self.gap is sp.oo else f"{text}; they differ by {show(self.gap, 3)}."


def search(
    lhs: sp.Basic,
    rhs: sp.Basic,
    region: sp.Basic,
    effort: Effort,
    confirm: Callable[[Point], bool] = lambda point: True,
) -> Counterexample | None:
    """A point of the region where both sides are defined and differ by more than their error."""
    digits = 1200 if effort == "deep" else DIGITS
    versions = instances(sp.Tuple(lhs, rhs, region))
    for rank, (choices, (left, right, where)) in enumerate(
        itertools.islice(versions, 1 if effort == "quick" else None)
    ):
        pairs = [pair for pair in entries(left, right) if pair[1] != pair[2]]
        for entry, one, other in pairs:
            for point in itertools.islice(_points(sp.Tuple(one, other), where, effort), 12 if rank else None):
                if _gap(one, other, point, digits):
                    for choice in (_simplest(one, other, where, point, digits), point):
                        if (found := _confirmed(one, other, choice, digits)) and confirm(choice):
                            return Counterexample(choice, *found, tuple(choices), entry)
    return None


def search_among(lhs: sp.Expr, rhs: sp.Expr, points: Iterable[Point]) -> Counterexample | None:
    """The first of these points that is a counterexample."""
    for point in points:
        if _gap(lhs, rhs, point, DIGITS) and (found := _confirmed(lhs, rhs, point, DIGITS)):
            return Counterexample(point, *found)
    return None


def points_in(region: sp.Basic, expression: sp.Basic, count: int = 60) -> Iterator[Point]:
    """Distinct points that meet the symbols' assumptions and lie in the region."""
    both = sp.Tuple(expression, region)
    symbols = ordered(both.free_symbols)
    candidates = itertools.chain(simple_points(symbols), varied_points(both, symbols, count))
    return (point for point in _distinct(candidates) if holds(region, point))


def _points(sides: sp.Tuple, region: sp.Basic, effort: Effort) -> Iterable[Point]:
    points = points_in(region, sides)
    if sides.has(sp.Integral):  # quadrature is slow, and unreliable at extreme values
        moderate = (point for point in points if is_moderate(point))
        return itertools.islice(moderate, {"quick": 1, "thorough": 0, "deep": 24}[effort])
    return itertools.islice(points, {"quick": 4, "thorough": None, "deep": 12}[effort])


def is_moderate(point: Point) -> bool:
    return all(value == 0 or 0.05 < abs(complex(value)) < 50 for value in point.values())


def _distinct(points: Iterable[Point]) -> Iterator[Point]:
    seen = set()
    for point in points:
        if (key := tuple(point.values())) not in seen:
            seen.add(key)
            yield point


def holds(region: sp.Basic, point: Point) -> bool:
    with suppress(Indeterminate), precision():
        return region is sp.true or bool(evaluate(region, point))
    return False


def _gap(lhs: sp.Expr, rhs: sp.Expr, point: Point, digits: int, careful: bool = False) -> _Sides | None:
    """Both values and their difference, if that is more than their error."""
    with suppress(Indeterminate), precision(digits):
        left, right = (
            _infinity(side, point) or evaluate(side, point, careful=careful) for side in (lhs, rhs)
        )
        if any(side is sp.oo or side is -sp.oo for side in (left, right)):
            return None if left is right else (left, right, sp.oo)
        if is_nonzero(gap := add(left, -right)):
            return left, right, gap
    return None


def _infinity(side: sp.Expr, point: Point) -> sp.Expr | None:
    if side.is_Piecewise:
        return next((_infinity(value, point) for value, test in side.args if evaluate(test, point)), None)
    return side if side in (sp.oo, -sp.oo) else None


def _confirmed(lhs: sp.Expr, rhs: sp.Expr, point: Point, digits: int) -> _Sides | None:
    """The gap must be the same at twice the precision."""
    first, second = _gap(lhs, rhs, point, digits), _gap(lhs, rhs, point, 2 * digits, careful=True)
    if first and second and second[2] is sp.oo:
        return second
    if first and second and abs(midpoint(first[2]) / midpoint(second[2]) - 1) < 0.01:
        return second
    return None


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
