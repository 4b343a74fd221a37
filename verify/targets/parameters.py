"""Strategies for numbers. The public ones reach across orders of magnitude and to the edges of their domains.

Most faults of released samplers show only there. Values have three digits, and shrink to ordinary ones.
Generated targets take `round_reals` and `round_magnitudes`, which print briefly and shrink in few steps.
"""

import math
from numbers import Real
from typing import Any, TypeAlias, TypeVar

from hypothesis import strategies as st

from verify.core import UsageError, show
from verify.core.arguments import require_between, require_count
from verify.targets.docstrings import documented_numbers

__all__ = ["counts", "magnitudes", "probabilities", "reals"]

Range: TypeAlias = float | tuple[float, float]
"""One value, or the least and the greatest."""
_T = TypeVar("_T")
_STEPS = 100  # in a decade


@documented_numbers("1e-4, 1e12")
def magnitudes(low: float = 1e-12, high: float = 1e12) -> st.SearchStrategy[float]:
    """Positive numbers, with every order of magnitude alike and both bounds often. Shrinks towards 1."""
    low = require_between("low", low, 0, math.inf, "For zero or negative numbers, use reals.")
    high = require_between("high", high, 0, math.inf, "For zero or negative numbers, use reals.")
    if low > high:
        raise UsageError(f"low={low!r} is above high={high!r}. Swap them.")

    def number(decade: int, step: int) -> float:
        return min(max(float(f"{10 ** (step / _STEPS):.2f}e{decade}"), low), high)

    # Hypothesis favours small integers, but picks evenly from a list.
    spread = st.builds(number, st.sampled_from(_decades(low, high)), st.sampled_from(range(_STEPS)))
    return _mostly(spread, st.sampled_from([low, high]))


@documented_numbers("largest=1e6", smallest="The least size but 0.", largest="The greatest size.")
def reals(smallest: float = 1e-12, largest: float = 1e12) -> st.SearchStrategy[float]:
    """Zero, and `magnitudes` of either sign."""
    signed = st.builds(math.copysign, magnitudes(smallest, largest), st.sampled_from([1, -1]))
    return _mostly(signed, st.just(0.0))


@documented_numbers("1e-9", nearest="The least distance from 0 and 1.", ends="Whether 0 and 1 occur.")
def probabilities(nearest: float = 1e-12, *, ends: bool = True) -> st.SearchStrategy[float]:
    """Numbers from 0 to 1 that come within `nearest` of either, and with `ends` reach them."""
    nearest = require_between("nearest", nearest, 1e-16, 0.5, "It is a distance from 0 and 1, such as 1e-12.")
    small = magnitudes(nearest, 0.5)
    inside = st.one_of(st.sampled_from(range(50, 0, -1)).map(lambda p: max(p / 100, nearest)), small)
    either = st.builds(lambda p, flip: 1 - p if flip else p, inside, st.booleans())
    return _mostly(either, st.sampled_from([0.0, 1.0])) if ends else either


@documented_numbers("1, 10**6")
def counts(low: int = 0, high: int = 10**12) -> st.SearchStrategy[int]:
    """Whole numbers of every order of magnitude, and those next to a power of two."""
    low = require_count("low", low, 0, 2**64)
    high = require_count("high", high, low, 2**64)
    powers = st.sampled_from(range(low.bit_length(), high.bit_length() + 1))
    binary = st.builds(lambda power, offset: 2**power + offset, powers, st.sampled_from([0, -1, 1]))
    decimal = magnitudes(max(low, 0.5), max(high, 0.5)).map(int)
    return _mostly(decimal, binary).map(lambda count: min(max(count, low), high))


def _mostly(usual: st.SearchStrategy[_T], rare: st.SearchStrategy[_T]) -> st.SearchStrategy[_T]:
    # Both are always drawn, or shrinking would prefer the one that takes fewer choices.
    return st.builds(lambda index, *values: values[index], st.sampled_from([0] * 5 + [1]), usual, rare)


def _decades(low: float, high: float) -> list[int]:
    return sorted(range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1), key=abs)


def range_ends(
    name: str, given: Any, above: float = -math.inf, below: float = math.inf
) -> tuple[float, float]:
    pair = tuple(given) if isinstance(given, tuple | list) else (given, given)
    is_pair = len(pair) == 2 and all(isinstance(end, Real) for end in pair)
    if not (is_pair and above < pair[0] <= pair[1] < below):
        raise UsageError(
            f"{name}={show(given)} must be a number, or a range (least, greatest), "
            f"above {above:g} and below {below:g}."
        )
    return pair[0], pair[1]


def whole_range_ends(name: str, given: Range, least: int, most: int) -> tuple[int, int]:
    low, high = range_ends(name, given)
    return require_count(name, low, least, most), require_count(name, high, least, most)


def round_magnitudes(name: str, given: Range, simplest: float = 1.0) -> st.SearchStrategy[float]:
    """Positive numbers in a range. A wide one is covered decade by decade."""
    low, high = range_ends(name, given, above=0)
    if high < 10 * low:
        return round_reals(name, given, simplest=simplest)
    grid = {low, high, *(float(f"{digit}e{decade}") for decade in _decades(low, high) for digit in (1, 2, 5))}
    inside = [float(value) for value in grid if low <= value <= high]
    return st.sampled_from(sorted(inside, key=lambda value: (abs(math.log(value / simplest)), -value)))


def round_reals(
    name: str, given: Range, size: float = math.inf, simplest: float = 0.0
) -> st.SearchStrategy[float]:
    """Evenly spaced numbers in a range, which lies within `size` of 0. They shrink towards `simplest`."""
    low, high = range_ends(name, given, -size, size)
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
