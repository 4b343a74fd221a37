"""The points at which a counterexample is sought: simple ones first, and the same ones in every run."""

import functools
import itertools
import random
from collections.abc import Iterator

import sympy as sp
from sympy import I, Rational, pi

from verify.symbolic.critical_points import critical_points, singularities
from verify.symbolic.refute.evaluation import Point, holds

_MODERATE = [
    *map(Rational, "2 1/2 3 -1 1 0 -2 1/3 -1/2 5 3/4 -7/3 4 7/5 -3 6 7".split()),  # noqa: SIM905
    *(I, -1 + I, -I, 1 + 4 * I, -2 - I / 2, pi, -sp.sqrt(2), sp.sqrt(2), pi / 2, -pi),
]
_EXTREME = [
    sign * Rational(size)
    for size in "8 9 10 12 25 41 100 1/10 9/10 1/1000 999/1000 1001 1e6 1e-9 1e15 1e-30 1e30".split()  # noqa: SIM905
    for sign in (1, -1)
] + [1 - 10 * I, -3 + 101 * I, -I / 1000]


def satisfies(value: sp.Expr, assumptions: dict[str, bool]) -> bool:
    return all(getattr(value, f"is_{name}", None) is truth for name, truth in assumptions.items())


@functools.lru_cache(maxsize=4096)
def admits(symbol: sp.Symbol, value: sp.Expr) -> bool:
    return satisfies(value, symbol.assumptions0)


@functools.lru_cache(maxsize=1024)
def _pool(symbol: sp.Symbol, extreme: bool = False) -> list[sp.Expr]:
    return [value for value in _MODERATE + (_EXTREME if extreme else []) if admits(symbol, value)]


def points_in(region: sp.Basic, expression: sp.Basic, count: int = 60) -> Iterator[Point]:
    """Distinct points that meet the symbols' assumptions and lie in the region."""
    both, seen = sp.Tuple(expression, region), set()
    symbols = list(sp.ordered(both.free_symbols))
    for values in itertools.chain(_simple(symbols), _varied(both, symbols, count)):
        if values not in seen and holds(region, point := dict(zip(symbols, values, strict=True))):
            yield point
        seen.add(values)


def is_moderate(point: Point) -> bool:
    return all(value == 0 or 0.05 < abs(complex(value)) < 50 for value in point.values())


def _simple(symbols: list[sp.Symbol]) -> Iterator[tuple[sp.Expr, ...]]:
    """Points of moderate size. The coordinates differ in some and coincide in others."""
    pools = [_pool(symbol) or _pool(symbol, True) for symbol in symbols]
    for shift in range(max(map(len, pools), default=1)) if all(pools) else ():
        for stride in (1, 0):
            yield tuple(pool[(shift + stride * index) % len(pool)] for index, pool in enumerate(pools))


def _varied(expression: sp.Basic, symbols: list[sp.Symbol], count: int) -> Iterator[tuple[sp.Expr, ...]]:
    """Points on, between and beyond the expression's critical points, then mixtures of all kinds of value."""
    special = {s: _around(critical_points(expression, s), s) + _complex_roots(expression, s) for s in symbols}
    constants = list(sp.ordered(c for c in expression.atoms(sp.Rational) if max(abs(c.p), c.q) > 12))[:8]
    related = [value for c in constants for value in (c, -c, c - 1, 1 / c)]
    pools = {s: special[s] + _pool(s, True) + [x for x in related if admits(s, x)] for s in symbols}
    if not all(pools.values()):
        return
    if any(special.values()):
        yield from itertools.islice(
            itertools.product(*(special[s] or pools[s][:2] for s in symbols)), 4 * count
        )
    if len(symbols) <= 1:
        yield from itertools.product(*pools.values())
        return
    choose = random.Random(0).choice
    joint = {edge for edge in singularities(expression) if len(edge.free_symbols) > 1}
    for turn in range(count):
        point = {s: choose(pools[s] if turn % 2 else _pool(s) or pools[s]) for s in symbols}
        yield tuple(point.values())
        if joint and turn % 4 == 0:
            yield from _across(joint, point, choose(symbols))


def _complex_roots(expression: sp.Basic, symbol: sp.Symbol) -> list[sp.Expr]:
    gaps = (test.lhs - test.rhs for test in expression.atoms(sp.Eq, sp.Ne) if test.free_symbols == {symbol})
    solvable = sp.ordered(gap for gap in gaps if gap.is_polynomial() and sp.degree(gap) in (1, 2))
    return [x for gap in solvable for x in sp.roots(gap, symbol) if not x.is_real and admits(symbol, x)]


def _across(joint: set[sp.Expr], point: Point, symbol: sp.Symbol) -> Iterator[tuple[sp.Expr, ...]]:
    """Move one coordinate on to the singularities that involve several, and between them."""
    others = {other: value for other, value in point.items() if other != symbol}
    lines = [edge.xreplace(others) for edge in joint if edge.has(symbol) and edge.is_polynomial()]
    marks = critical_points(sp.Tuple(*(sp.sign(line, evaluate=False) for line in lines)), symbol)
    return (tuple({**point, symbol: value}.values()) for value in _around(marks, symbol))


def _around(marks: list[sp.Expr], symbol: sp.Symbol) -> list[sp.Expr]:
    if not marks:
        return []
    ends = [marks[0] - 2, *marks, marks[-1] + 2]
    values = [*marks, *((low + high) / 2 for low, high in itertools.pairwise(ends))]
    if len(marks) > 1 or marks[0] != 0:
        values += [2 * marks[-1], 2 * marks[0], marks[0] / 2, marks[-1] / 2]
    if symbol.is_integer:
        values = [sp.floor(value) + step for value in values for step in (0, 1, -1, 2)]
    return [value for value in dict.fromkeys(values) if admits(symbol, value)]
