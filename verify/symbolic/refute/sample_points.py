"""The points at which a counterexample is sought: simple ones first, and the same ones in every run."""

import functools
import itertools
import random
from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import I, Rational, pi

from verify.symbolic.critical_points import critical_points, ordered, singularities, switching_function
from verify.symbolic.refute.evaluation import Point

_MODERATE = [
    *map(Rational, "2 1/2 3 -1 1 0 -2 1/3 -1/2 5 3/4 -7/3 4 7/5 -3 6 7".split()),  # noqa: SIM905
    *(I, -1 + I, -I, 1 + 4 * I, -2 - I / 2, pi, -sp.sqrt(2), sp.sqrt(2), pi / 2, -pi),
]
_EXTREME = [
    sign * Rational(size)
    for size in "8 9 10 12 25 41 100 1/10 9/10 1/1000 999/1000 1001 1e6 1e-9 1e15 1e-30 1e30".split()  # noqa: SIM905
    for sign in (1, -1)
] + [1 - 10 * I, -3 + 101 * I, -I / 1000]


@functools.lru_cache(maxsize=4096)
def admits(symbol: sp.Symbol, value: sp.Expr) -> bool:
    return all(getattr(value, f"is_{fact}", None) is holds for fact, holds in symbol.assumptions0.items())


@functools.lru_cache(maxsize=1024)
def _pool(symbol: sp.Symbol, extreme: bool = False) -> list[sp.Expr]:
    return [value for value in _MODERATE + (_EXTREME if extreme else []) if admits(symbol, value)]


def simple_points(symbols: Sequence[sp.Symbol]) -> Iterator[Point]:
    """Points of moderate size. The coordinates differ in some and coincide in others."""
    pools = [_pool(symbol) or _pool(symbol, True) for symbol in symbols]
    if not all(pools):
        return
    for shift in range(max(map(len, pools), default=1)):
        for stride in (1, 0) if len(pools) > 1 else (1,):
            values = [pool[(shift + stride * index) % len(pool)] for index, pool in enumerate(pools)]
            yield dict(zip(symbols, values, strict=True))


def varied_points(expression: sp.Basic, symbols: Sequence[sp.Symbol], count: int) -> Iterator[Point]:
    """Points on, between and beyond the expression's critical_points, then mixtures of all kinds of value."""
    special = [_around(critical_points(expression, symbol), symbol) for symbol in symbols]
    special = [
        near + _complex_roots(expression, symbol) for symbol, near in zip(symbols, special, strict=True)
    ]
    constants = ordered(c for c in expression.atoms(sp.Rational) if max(abs(c.p), c.q) > 12)[:8]
    echoes = [value for c in constants for value in (c, -c, c - 1, 1 / c)]
    pools = [
        near + _pool(symbol, True) + [value for value in echoes if admits(symbol, value)]
        for symbol, near in zip(symbols, special, strict=True)
    ]
    if not all(pools):
        return
    if any(special):
        corners = itertools.product(*(near or pool[:2] for near, pool in zip(special, pools, strict=True)))
        yield from (
            dict(zip(symbols, values, strict=True)) for values in itertools.islice(corners, 4 * count)
        )
    if len(symbols) <= 1:
        yield from (dict(zip(symbols, values, strict=True)) for values in itertools.product(*pools))
        return
    choose = random.Random(0).choice
    joint = ordered({edge for edge in singularities(expression) if len(edge.free_symbols) > 1})
    for turn in range(count):
        point = {
            symbol: choose(pool if turn % 2 else _pool(symbol) or pool)
            for symbol, pool in zip(symbols, pools, strict=True)
        }
        yield point
        if joint and turn % 4 == 0:
            yield from _across(joint, point, choose(symbols))


def _complex_roots(expression: sp.Basic, symbol: sp.Symbol) -> list[sp.Expr]:
    gaps = ordered(
        switching_function(test) for test in expression.atoms(sp.Eq, sp.Ne) if test.free_symbols == {symbol}
    )
    roots = [
        root
        for gap in gaps
        if gap.is_polynomial() and sp.degree(gap) in (1, 2)
        for root in sp.roots(gap, symbol)
    ]
    return [root for root in roots if not root.is_real and admits(symbol, root)]


def _across(joint: list[sp.Expr], point: Point, symbol: sp.Symbol) -> Iterator[Point]:
    """Move one coordinate on to the singularities that involve several, and between them."""
    others = {other: value for other, value in point.items() if other != symbol}
    lines = [edge.xreplace(others) for edge in joint if edge.has(symbol) and edge.is_polynomial()]
    marks = critical_points(sp.Tuple(*(sp.sign(line, evaluate=False) for line in lines)), symbol)
    yield from ({**point, symbol: value} for value in _around(marks, symbol))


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
