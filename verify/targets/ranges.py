"""Strategies for the parameters of targets. They give round numbers, and shrink in few steps."""

import math
from numbers import Real
from typing import Any, TypeAlias

from hypothesis import strategies as st

from verify.core.arguments import require_count, show
from verify.core.errors import UsageError
from verify.targets.family import MAX_DIMENSION

Range: TypeAlias = float | tuple[float, float]
"""One value, or the least and the greatest."""

_DISTINCT_COORDINATES = 3


def ends(name: str, given: Any, above: float = -math.inf, below: float = math.inf) -> tuple[float, float]:
    pair = tuple(given) if isinstance(given, tuple | list) else (given, given)
    if (
        len(pair) != 2
        or not all(isinstance(end, Real) for end in pair)
        or not above < pair[0] <= pair[1] < below
    ):
        raise UsageError(
            f"{name}={show(given)} must be a number, or a range (least, greatest), "
            f"above {above:g} and below {below:g}."
        )
    return pair[0], pair[1]


def counts(name: str, given: Range, least: int, most: int) -> tuple[int, int]:
    low, high = ends(name, given)
    return require_count(name, low, least, most), require_count(name, high, least, most)


def dimensions(given: Range, least: int = 1) -> st.SearchStrategy[int]:
    """The part of a range that a family with a `least` dimension can fill."""
    low, high = counts("dimension", given, 1, MAX_DIMENSION)
    require_count("dimension", high, least, MAX_DIMENSION)
    return st.sampled_from(range(max(low, least), high + 1))


def reals(name: str, given: Range, size: float = math.inf) -> st.SearchStrategy[float]:
    """Evenly spaced numbers in a range, which lies within `size` of 0. They shrink towards 0."""
    return _evenly(*ends(name, given, -size, size), simplest=0.0)


def positives(name: str, given: Range, simplest: float = 1.0) -> st.SearchStrategy[float]:
    """Positive numbers in a range. A wide one is covered decade by decade."""
    low, high = ends(name, given, above=0)
    if high < 10 * low:
        return _evenly(low, high, simplest)
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    grid = {low, high, *(float(f"{digit}e{decade}") for decade in decades for digit in (1, 2, 5))}
    inside = [float(value) for value in grid if low <= value <= high]
    return st.sampled_from(sorted(inside, key=lambda value: (abs(math.log(value / simplest)), -value)))


def _evenly(low: float, high: float, simplest: float) -> st.SearchStrategy[float]:
    if low == high:
        return st.just(float(low))
    simplest = min(max(simplest, low), high)
    decade = math.floor(math.log10((high - low) / 5))
    roughness = {float(low): 2, float(high): 2}
    for tick in range(math.ceil(low / 10**decade), math.floor(high / 10**decade) + 1):
        roughness[float(f"{tick}e{decade}")] = (tick % 10 != 0) + (tick % 5 != 0)
    roughness[float(simplest)] = -1
    inside = [value for value in roughness if low <= value <= high]
    return st.sampled_from(sorted(inside, key=lambda v: (roughness[v], abs(v - simplest), -v)))


def per_coordinate(values: st.SearchStrategy[float], dimension: int) -> st.SearchStrategy[tuple[float, ...]]:
    return st.lists(values, min_size=1, max_size=min(dimension, _DISTINCT_COORDINATES)).map(tuple)
