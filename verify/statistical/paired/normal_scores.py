"""Maps, fitted on a pilot sample, that put features on a common bounded scale.

Arrays are `(features, rows)`. A poor fit costs power only: any fixed bounded function gives a valid test.
"""

import numpy as np
from scipy.special import ndtr

from verify.core import Array
from verify.statistical.tolerance import COARSEST

LIMIT = 3.2
"""Scores are clipped here, because a stake is limited by the worst case."""

_LEVELS = np.linspace(-3.0, 3.0, 25)
_MASSES = np.exp(-(_LEVELS**2) / 2) / np.exp(-(_LEVELS**2) / 2).sum()
_ROUNDING = 1e-13


def clipped(values: Array, limit: float = LIMIT) -> Array:
    """Clip in place, and send NaN to an end."""
    values.clip(-limit, limit, out=values)
    if np.isnan(values.max()):
        values[np.isnan(values)] = -limit
    return values


def _knots(pilot: Array) -> Array:
    ordered = np.sort(pilot, axis=1)
    return ordered[:, (ndtr(_LEVELS) * ordered.shape[1]).astype(int)]


class Standardised:
    """Linear scores, for features with light tails such as log densities and sums of scores."""

    def __init__(self, pilot: Array, least_scale: float = 1e-3) -> None:
        knots = _knots(np.nan_to_num(pilot, posinf=0, neginf=0))
        self.centre = knots @ _MASSES
        self.scale = np.maximum(np.sqrt((knots - self.centre[:, None]) ** 2 @ _MASSES), least_scale)

    def __call__(self, values: Array) -> Array:
        return clipped((values - self.centre[:, None]) / self.scale[:, None])


class NormalScores:
    """Each feature's quantile, as the standard normal value that has the same quantile.

    Rounding error must not be magnified into a signal. So a spread below `noise` counts as none, and
    the score is flat where mass piles up within a relative distance of `grain`, as at an atom or a pole.
    That is relative to the feature itself, or to the `sizes` of the numbers that it is a sum of.
    """

    def __init__(
        self, pilot: Array, noise: float = 0.0, grain: float = 0.0, sizes: Array | float = 0.0
    ) -> None:
        knots = self._knots = _knots(pilot)
        self.centre = knots[:, len(_LEVELS) // 2]
        self.scale = (knots - self.centre[:, None]) @ (_MASSES * _LEVELS)
        least = np.maximum(_ROUNDING * abs(self.centre), noise)
        constant = self.scale <= least
        self.scale[constant] = np.maximum(abs(self.centre[constant]), 1)
        # A search costs ten times a subtraction, so features that look normal skip it.
        misfit = ((knots - self.centre[:, None]) / self.scale[:, None] - _LEVELS) ** 2 @ _MASSES
        curved = (misfit > 0.004) & ~constant
        sizes = np.maximum(abs(knots).T, sizes).T
        gaps = np.maximum(np.minimum(grain * sizes, COARSEST * self.scale[:, None]), _ROUNDING * sizes)
        self._tables = {int(row): _table(knots[row], gaps[row]) for row in np.flatnonzero(curved)}
        self.varies = np.ptp(pilot, axis=1) > least
        self.has_atoms = (np.diff(knots) <= gaps[:, 1:]).any(axis=1) & self.varies

    def __call__(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            scores = values - self.centre[:, None]
            scores /= self.scale[:, None]
        for row, table in self._tables.items():
            scores[row] = np.interp(values[row], *table)
        return clipped(scores)

    def value(self, row: int, scores: Array) -> Array:
        """The values of one feature that have these scores."""
        if row in self._tables:
            return np.interp(scores, *self._tables[row][::-1])
        return self.centre[row] + self.scale[row] * scores

    def shift_response(self, pilot: Array) -> tuple[Array, Array]:
        """How far each mean score moves when the mean moves by a standard deviation, and by what jumps.

        A feature with atoms cannot slide, so its mean is moved as a change of parameter would move it.
        """
        response, jumps = np.ones(len(pilot)), np.zeros(len(pilot))
        if self.has_atoms.any():
            values, scores = pilot[self.has_atoms], self(pilot)[self.has_atoms]
            values = values / abs(values).max(axis=1, keepdims=True)
            values -= values.mean(axis=1, keepdims=True)
            response[self.has_atoms] = np.minimum((values * scores).mean(axis=1) / values.std(axis=1), 1)
            jumps[self.has_atoms] = np.ptp(scores, axis=1)
        return response, jumps

    def stretch_response(self) -> Array:
        """How fast each mean squared score grows with the log of the spread. It is 2 for a normal law."""
        stretched = self.centre[:, None] + 1.02 * (self._knots - self.centre[:, None])
        return (self(stretched) ** 2 - self(self._knots) ** 2) @ _MASSES / 0.02


def _table(knots: Array, gaps: Array) -> tuple[Array, Array]:
    """Points to interpolate between. Knots within `gaps` of each other share their mean score."""
    starts = np.flatnonzero(np.diff(knots, prepend=-np.inf) > gaps + 1e-300)
    ends = np.append(starts[1:], len(knots)) - 1
    scores = np.add.reduceat(_MASSES * _LEVELS, starts) / np.add.reduceat(_MASSES, starts)
    margins = 0.4 * np.minimum(gaps[starts], gaps[ends])
    low, high = knots[starts] - margins, knots[ends] + margins
    between = low[1:] - high[:-1] if len(low) > 1 else np.ones(1)
    values = np.concatenate(
        [[low[0] - between[0]], np.stack([low, high]).T.ravel(), [high[-1] + between[-1]]]
    )
    points = np.stack([values, np.concatenate([[-LIMIT], np.repeat(scores, 2), [LIMIT]])])
    return tuple(points[:, np.diff(values, prepend=-np.inf) > 0])


def decorrelating(pilot: Array, scores: NormalScores, noise: float) -> Array | None:
    """Directions that undo the pilot's correlation, then its widest and narrowest axes: `(d + 2, d)`.

    They apply to values less `scores.centre`. None if there is no correlation to speak of. An axis
    narrower than `noise` times the widest is left out.
    """
    # Far rows are given little weight, so that heavy tails do not decide the fit.
    unit = clipped((pilot - scores.centre[:, None]) / scores.scale[:, None], 1e100)
    radius = np.einsum("ij,ij->j", unit, unit) + 1e-100
    weights = np.minimum(1, 3 * np.partition(radius, top := len(radius) * 9 // 10)[top] / radius)
    unit = (unit - (unit @ weights / weights.sum())[:, None]) * np.sqrt(weights / weights.sum())
    covariance = unit @ unit.T
    spread = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    correlation = covariance / np.outer(spread, spread)
    if abs(np.triu(correlation, 1)).max() < 0.15:
        return None
    variances, axes = np.linalg.eigh(correlation)
    # A constraint, such as a sum of 1, leaves an axis that holds only rounding error.
    kept = variances > np.clip(noise, 1e-6, COARSEST) ** 2 * variances[-1]
    axes = axes[:, kept]
    whitening = (axes / np.sqrt(variances[kept])).T
    return np.vstack([axes @ whitening, whitening[-1], whitening[0]]) / (spread * scores.scale)
