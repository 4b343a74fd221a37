"""Strategies for parameters that reach across orders of magnitude and to the edges of their domains.

Most faults of released samplers show only there. Values have three digits, and shrink to ordinary ones.
"""

import math
from typing import TypeVar

from hypothesis import strategies as st

from verify.core.arguments import require_between, require_count
from verify.core.errors import UsageError

_T = TypeVar("_T")
_STEPS = 100  # in a decade


def magnitudes(low: float = 1e-12, high: float = 1e12) -> st.SearchStrategy[float]:
    """Positive numbers, with every order of magnitude alike and both bounds often. Shrinks towards 1."""
    low = require_between("low", low, 0, math.inf, "For zero or negative numbers, use reals.")
    high = require_between("high", high, 0, math.inf, "For zero or negative numbers, use reals.")
    if low > high:
        raise UsageError(f"low={low!r} is above high={high!r}. Swap them.")
    decades = sorted(range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1), key=abs)

    def number(decade: int, step: int) -> float:
        return min(max(float(f"{10 ** (step / _STEPS):.2f}e{decade}"), low), high)

    # Hypothesis favours small integers, but picks evenly from a list.
    spread = st.builds(number, st.sampled_from(decades), st.sampled_from(range(_STEPS)))
    return _mostly(spread, st.sampled_from([low, high]))


def reals(smallest: float = 1e-12, largest: float = 1e12) -> st.SearchStrategy[float]:
    """Zero, and `magnitudes` of either sign."""
    signed = st.builds(math.copysign, magnitudes(smallest, largest), st.sampled_from([1, -1]))
    return _mostly(signed, st.just(0.0))


def probabilities(nearest: float = 1e-12, *, ends: bool = True) -> st.SearchStrategy[float]:
    """Numbers from 0 to 1 that come within `nearest` of either, and with `ends` reach them."""
    nearest = require_between("nearest", nearest, 1e-16, 0.5, "It is a distance from 0 and 1, such as 1e-12.")
    small = magnitudes(nearest, 0.5)
    inside = st.one_of(st.sampled_from(range(50, 0, -1)).map(lambda p: max(p / 100, nearest)), small)
    either = st.builds(lambda p, flip: 1 - p if flip else p, inside, st.booleans())
    return _mostly(either, st.sampled_from([0.0, 1.0])) if ends else either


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
