"""How far a correct sampler may be from its law. It widens the null hypothesis, so alpha holds within it."""

from dataclasses import dataclass

import numpy as np

from verify.core import Array
from verify.core.precision import ULPS

MARGIN = 16 * ULPS
"""Scores resolve nothing finer than this many units in the last place, so that `ULPS` hardly move one."""
COARSEST = 0.01
"""Of a number's size or spread: a format that is coarser than this must not hide a fault."""
LEAST_SCORE, MOST_SCORE = 1e-9, 1e-3
"""The allowance on a mean score. Rounding that moves one by more is a fault like any other."""
_CONSTANT = 1e-3  # a normalising constant that is typed with four digits
_LARGE_TERMS = 1e5  # that cancel in a log density, as the log factorials of 10,000 do
_ESTIMATE_ULPS = 16  # an estimate is the end of a longer calculation than a draw


@dataclass(frozen=True)
class Tolerance:
    dtype: np.dtype[np.generic]
    """What the draws were made in."""
    absolute: float = 2.0**-22
    """On the cdf: four steps of a single-precision uniform."""
    relative: float = 1e-5
    """On the cdf, as a share of the nearer tail."""
    atom: float = 2.0**-21
    """On the probability of any one value."""
    residue: float = 1e-3
    """On the probability of a residue of an integer."""

    @property
    def format(self) -> "np.finfo[np.floating]":
        # Integers and long doubles are compared as doubles.
        is_short = self.dtype.kind == "f" and self.dtype.itemsize < 8
        return np.finfo(self.dtype.name if is_short else "float64")

    @property
    def eps(self) -> float:
        return float(self.format.eps)

    @property
    def grain(self) -> float:
        """The relative distance within which numbers may be taken for one."""
        return min(MARGIN * self.eps, COARSEST)

    def on_cdf(self, below: Array) -> Array:
        return self.absolute + self.relative * np.minimum(below, 1 - below)

    def on_log_density(self, eps: float) -> float:
        """For values that are computed to this precision."""
        return _CONSTANT + _LARGE_TERMS * eps

    def on_estimate(self, size: float) -> float:
        return _ESTIMATE_ULPS * self.eps * size
