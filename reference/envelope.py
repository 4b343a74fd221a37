"""The piecewise exponential envelope: PRML (11.17), exercises 11.8 and 11.9.

A segment is measured from its higher end, from which it decays at `rate`. So no exponential
overflows, and an infinite segment on the left is like one on the right.
"""

import numpy as np
from numpy.random import Generator

from reference._common import Array

_FLAT = 1e-17  # a segment whose log falls by less is flat to rounding


def segment_log_mass(log_height: Array, rate: Array, width: Array) -> Array:
    """The log of the integral of height * exp(-rate t) for t from 0 to width."""
    with np.errstate(divide="ignore", invalid="ignore"):
        fall = rate * width
        return log_height + np.log(np.where(abs(fall) > _FLAT, -np.expm1(-fall) / rate, width))


def segment_quantile(u: Array, rate: Array, width: Array) -> Array:
    """The t below which a share u of that integral lies."""
    with np.errstate(divide="ignore", invalid="ignore"):
        fall = rate * width
        return np.where(abs(fall) > _FLAT, -np.log1p(u * np.expm1(-fall)) / rate, u * width)


class Envelope:
    """The lowest of the tangents to a concave log density, which has `heights` and `slopes` at `knots`."""

    def __init__(self, knots: Array, heights: Array, slopes: Array, low: float, high: float) -> None:
        if (low == -np.inf and slopes[0] <= 0) or (high == np.inf and slopes[-1] >= 0):
            raise ValueError(
                f"the tangents at {knots[0]} and {knots[-1]} enclose infinite mass. Put a knot on each side "
                "of the mode or bound the support, and check that the density is log-concave."
            )
        rounding = 1e-13 * (1 + abs(heights) + abs(slopes * knots))
        crossings = _crossings(knots, heights, slopes, rounding)
        edges = np.concatenate([[low], crossings, [high]])
        self.peaks = np.where(slopes > 0, edges[1:], edges[:-1])
        self.directions = np.where(slopes > 0, -1.0, 1.0)
        self.rates, self.widths = abs(slopes), edges[1:] - edges[:-1]
        self.log_heights = heights + slopes * (self.peaks - knots) + rounding
        log_masses = segment_log_mass(self.log_heights, self.rates, self.widths)
        masses = np.exp(log_masses - log_masses.max()).cumsum()
        self.thresholds = masses[:-1, None] / masses[-1]

    def sample(self, rng: Generator, n: int) -> tuple[Array, Array]:
        """Draws from the envelope, and its log at each."""
        # Choose segments by mass. With so few, counting is several times faster than `rng.choice`.
        i = (
            (self.thresholds <= rng.random(n))
            .sum(axis=0, dtype=np.min_scalar_type(len(self.peaks)))
            .astype(int)
        )
        rates = self.rates[i]
        t = segment_quantile(rng.random(n), rates, self.widths[i])
        return self.peaks[i] + self.directions[i] * t, self.log_heights[i] - rates * t


def _crossings(knots: Array, heights: Array, slopes: Array, rounding: Array) -> Array:
    """Where neighbouring tangents meet. Parallel ones coincide, so any point between will do."""
    gaps, rises = knots[1:] - knots[:-1], heights[1:] - heights[:-1]
    above_next, above_previous = slopes[:-1] * gaps - rises, rises - slopes[1:] * gaps
    convex = np.minimum(above_next, above_previous) < -1e-9 - rounding[1:] - rounding[:-1]
    if convex.any():
        left, right = knots[convex.argmax() :][:2]
        raise ValueError(
            f"the density is not log-concave between {left} and {right}, or its derivative is wrong."
        )
    above_next, above_previous = np.maximum(above_next, 1e-300), np.maximum(above_previous, 1e-300)
    return np.minimum(knots[:-1] + gaps * (above_previous / (above_next + above_previous)), knots[1:])
