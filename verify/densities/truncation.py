"""Exact draws from min(p, C q), for a density p that cannot be sampled and a fitted law q that can."""

import math

import numpy as np
from scipy.special import logsumexp

from verify.core import Array, UsageError
from verify.densities.coordinates import FlatDensity
from verify.densities.fitted import FittedLaw
from verify.densities.pilot import PilotRun

_WEIGHTED_SHARE = 5e-4  # of draws with a weight above 1: so few cost a check nothing
_CHEAP_ACCEPTANCE = 0.25  # below this, the share that is allowed grows as the square of the cost
_LEAST_ACCEPTANCE = 0.01
_TRIALS = 10_000  # draws from q that choose C
_BATCH_NUMBERS = 2**20
_BATCH_ROWS = 8192  # a density's own arrays can be as wide as its data


class Truncation:
    """The law proportional to min(p, C q). Times the weight max(1, p / (C q)), it is proportional to p.

    With `walkers`, C is chosen for rows of that many draws, but each attribute and method is of single draws.
    `law` takes the place of the fitted q. It marks in `flat.is_integer` the floats that are whole numbers.
    """

    coverage: float
    """An estimate of the mass of min(p, C q) over that of p. It cannot count a mode that the pilot never saw."""
    acceptance: float
    """The share of draws from q that `sample` keeps."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        flat: FlatDensity,
        start: Array,
        rng: np.random.Generator,
        walkers: int = 1,
        *,
        law: FittedLaw | None = None,
    ) -> None:
        pilot = PilotRun(flat, np.asarray(start, dtype=float).ravel(), rng)
        self._flat, self.law = flat, law or pilot.law
        self._rows = max(1, min(_BATCH_ROWS, _BATCH_NUMBERS // flat.dimension))
        batches = math.ceil(_TRIALS * min(walkers, 4) / self._rows)
        ratios = np.concatenate([self._log_ratio(self.law.sample(rng, self._rows)) for _ in range(batches)])
        n, ratios = len(ratios), np.sort(ratios[np.isfinite(ratios)])
        if not len(ratios):
            raise UsageError(
                f"{flat.density.name} is -inf at all of {n:,} draws from the law fitted to it. "
                "Write it in coordinates with fewer constraints, or pass its `space`."
            )
        # Each ratio in turn as log C.
        above = np.arange(len(ratios))[::-1]
        rates = (np.exp(np.logaddexp.accumulate(ratios) - ratios) + above) / n
        allowed = _WEIGHTED_SHARE / walkers * np.maximum(1, _CHEAP_ACCEPTANCE / rates) ** 2
        is_dear = np.append(rates[1:] < min(_LEAST_ACCEPTANCE, rates[0] / 2), True)
        self.log_bound = float(ratios[np.argmax((above <= allowed * rates * n) | is_dear)])
        self.acceptance = float(np.exp(np.minimum(ratios - self.log_bound, 0)).sum() / n)
        by_importance = self.acceptance * n * np.exp(self.log_bound - logsumexp(ratios))
        by_pilot = np.exp(-self.log_weight(pilot.points)).mean()
        self.coverage = float(min(by_importance, by_pilot, 1) * np.exp(-pilot.growth))

    @np.errstate(all="ignore")
    def _log_ratio(self, points: Array) -> Array:
        """log p - log q, or -inf where p is 0 or the point is not finite."""
        ratios, is_finite = np.full(len(points), -np.inf), np.isfinite(points).all(axis=1)
        if is_finite.any():
            ratios[is_finite] = self._flat.log_density(points[is_finite])
        is_inside = ratios > -np.inf
        ratios[is_inside] -= self.law.log_density(points[is_inside])
        return ratios

    def log_weight(self, points: Array) -> Array:
        return np.maximum(self._log_ratio(points) - self.log_bound, 0)

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        """By rejection. A pole that rounding lands on is never drawn."""
        points, found = np.empty((n, self._flat.dimension)), 0
        while found < n:
            draws = self.law.sample(rng, min(self._rows, math.ceil((n - found + 8) / self.acceptance)))
            ratios = self._log_ratio(draws) - self.log_bound
            kept = draws[(-rng.exponential(size=len(draws)) < ratios) & (ratios < np.inf)][: n - found]
            points[found : found + len(kept)] = kept
            found += len(kept)
        return points
