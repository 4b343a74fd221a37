"""Probabilities from a law's density alone, with an estimate of their error."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core import Array
from verify.targets.univariate import Law

# Lobatto's 4-point rule and its Kronrod extension. They use the ends, so no jump goes unseen.
_NODES = (1 + np.array([-1, -((2 / 3) ** 0.5), -(0.2**0.5), 0, 0.2**0.5, (2 / 3) ** 0.5, 1])) / 2
_FINE = np.array([77, 432, 625, 672, 625, 432, 77]) / 2940
_COARSE = np.array([1, 0, 5, 0, 5, 0, 1]) / 12
_QUARTERS = np.array([[0.25], [0.5], [0.75]])
_SUMMED = 256  # integers in a panel that is summed term by term
_MOST_TERMS = 2**20  # that are summed in full, which covers the largest vocabularies
_ACCURACY = 1e-9
_MISSING = 1e-8
_REACHES = (6, 9, 12, 16, 20, 24, 32, 48, 64, 128, 256, 512, 960)  # far out, a density may be garbage or slow


def quietly(function: Callable[[Array], Any], x: Array) -> Array:
    """A law's function far out in its tails, where scipy warns. NaN where it gives up."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return np.asarray(function(x), dtype=float)
        except (
            ArithmeticError,
            RuntimeError,
            SystemError,
            ValueError,
        ):  # Boost's overflows come as any of these
            if len(x) <= 1:
                return np.full(x.shape, np.nan)
    return np.concatenate([quietly(function, half) for half in np.array_split(x, 2)])


def along(law: Law, start: Array, end: Array, share: Array) -> tuple[Array, Array]:
    """The point a share of the way from start to end, and its derivative in the share.

    A way that spans orders of magnitude is divided by ratio.
    """
    origin = 0.0 if law.is_discrete else law.loc
    near, far = start - origin, end - origin
    growth = np.log(np.abs(far)) - np.log(np.abs(near))
    by_ratio = (np.sign(near) == np.sign(far)) & (np.abs(growth) > 1.5)
    geometric = np.sign(far) * np.abs(near) ** (1 - share) * np.abs(far) ** share
    x = np.where(by_ratio, origin + geometric, start * (1 - share) + end * share)
    return x.clip(start, end), np.where(by_ratio, geometric * growth, end - start)


def masses(law: Law, starts: Array, ends: Array) -> tuple[Array, Array]:
    """The mass of each panel (start, end] by one rule, and its error: NaN if splitting it would not help."""
    widths = ends - starts
    mass, error = np.zeros(len(widths)), np.zeros(len(widths))
    hopeless = np.ones(len(widths), dtype=bool)
    summed = (widths <= _SUMMED) & law.is_discrete
    if summed.any():
        panel, offset = np.nonzero(np.arange(_SUMMED) < widths[summed, None])
        terms = quietly(law.density, starts[summed][panel] + 1 + offset)
        mass[summed] = np.bincount(panel, terms, minlength=summed.sum())
    if not summed.all():
        x, pace = along(law, starts[~summed, None], ends[~summed, None], _NODES)
        heights = _heights(law, x) * pace
        mass[~summed], error[~summed] = heights @ _FINE, np.abs(heights @ (_FINE - _COARSE))
        hopeless[~summed] = np.isnan(heights[:, len(_NODES) // 2])
    known = np.isfinite(mass)
    return np.where(known, mass, 0), np.select([known, hopeless], [error, np.nan], np.inf)


def _heights(law: Law, x: Array) -> Array:
    if not law.is_discrete:
        return quietly(law.density, x.ravel()).reshape(x.shape)
    # A sum over (a, b] is the integral of the interpolated terms from a + 1/2 to b + 1/2.
    left, share = np.divmod(np.clip(x + 0.5, law.low, law.high), 1)
    terms = quietly(law.density, np.minimum([left, left + 1], law.high).ravel()).reshape(2, *x.shape)
    return terms[0] * (1 - share) + terms[1] * share


def adaptive(law: Law, starts: Array, ends: Array, budget: int) -> Array:
    """Rows of start, mass and error for panels, in order, that cover the given ones.

    The roughest are split until all are accurate or `budget` more have been tried.
    """
    # Only scipy's own pmfs are known to be smooth enough to integrate.
    if law.is_discrete and not law.is_scipys_own and 0 < (ends - starts).sum() <= _MOST_TERMS:
        cuts = [np.r_[np.arange(start, end, _SUMMED), end] for start, end in zip(starts, ends, strict=True)]
        starts, ends = np.concatenate([cut[:-1] for cut in cuts]), np.concatenate([cut[1:] for cut in cuts])
    panels = np.array([starts, ends, *masses(law, starts, ends)])
    while budget > 0:
        start, end, _, error = panels
        divisible = end - start > 64 * np.spacing(np.maximum(np.abs(start), np.abs(end)))
        rough = np.flatnonzero((error > _ACCURACY) & divisible & (end - start > _SUMMED * law.is_discrete))
        if not len(rough):
            break
        rough = rough[np.argsort(-error[rough], kind="stable")[: budget // 4 + 1]]
        cuts = np.r_[[start[rough]], along(law, start[rough], end[rough], _QUARTERS)[0], [end[rough]]]
        cuts = np.floor(cuts) if law.is_discrete else cuts
        starts, ends = cuts[:-1].ravel(), cuts[1:].ravel()
        panels = np.c_[np.delete(panels, rough, axis=1), np.array([starts, ends, *masses(law, starts, ends)])]
        budget -= max(len(starts), 32)
    panels[3, np.isnan(panels[3])] = np.inf
    return panels[[0, 2, 3]][:, np.argsort(panels[0])]


def least_mass(law: Law, cuts: Array) -> float:
    """The mass between the first and last of some points, less a generous bound on its error."""
    cuts = np.unique((np.floor(cuts) if law.is_discrete else cuts).clip(law.low - law.is_discrete, law.high))
    _, mass, error = adaptive(law, cuts[:-1], cuts[1:], budget=64)
    return float(np.maximum(mass - 8 * error, 0).sum())


class IntegratedCdf:
    """A cdf for a law that has only a density. `error` bounds its error, as far as quadrature can."""

    def __init__(self, law: Law, landmarks: Array) -> None:
        self._law = law
        low, high = law.low - law.is_discrete, law.high
        centre = np.floor(np.median(landmarks)) if law.is_discrete else np.median(landmarks)
        unit = 1.0 if law.is_discrete else float(np.ptp(landmarks)) or law.scale
        covered, panels = np.array([centre]), np.empty((3, 0))
        for doublings in _REACHES:
            ladder = unit * 2.0 ** np.arange(doublings)
            inner = landmarks[np.abs(landmarks - centre) < ladder[-1]]
            cuts = np.unique(np.r_[centre - ladder, centre, inner, centre + ladder].clip(low, high))
            new = (cuts[:-1] < covered[0]) | (cuts[1:] > covered[-1])
            added = adaptive(law, cuts[:-1][new], cuts[1:][new], budget=2048)
            covered, panels = cuts, np.c_[panels, added]
            has_died_out = added[1].sum() == 0 < panels[1].sum() and (doublings >= 24 or not law.is_discrete)
            if has_died_out or panels[1].sum() > 1 - _MISSING:
                break
        self._starts, mass, error = panels[:, np.argsort(panels[0])]
        self._before, self._end = np.cumsum(mass) - mass, covered[-1]
        self.total = float(mass.sum())
        # A panel that ends at a pole has no mass of its own here, so it shows in the total.
        self.error = abs(1 - self.total) + float(error[np.isfinite(error)].sum())

    def __call__(self, x: Array) -> Array:
        x = np.clip(x, self._starts[0], self._end)
        panel = np.searchsorted(self._starts, x, side="right") - 1
        return np.minimum(self._before[panel] + masses(self._law, self._starts[panel], x)[0], 1)
