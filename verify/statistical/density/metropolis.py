"""A kernel that is reversible for a density, with proposals fitted on a pilot of draws."""

import math

import numpy as np

from verify.core import Array
from verify.densities.fitted import FittedLaw
from verify.statistical.density.domain import Domain

MIXTURES_UP_TO = 64
"""Dimensions. More than for a kernel's pilot, which fits a law many times."""
_MOST_REMEMBERED = 0.8  # of proposals: the rest must reach the states that the sampler never does
_WALK_LENGTH = 1.7  # times the difference of two draws, over the root of the dimension: the optimal scaling
_LENGTHS = 1, 1, 0.3, 0.03  # shorter ones suit narrow ridges
_BETWEEN_MODES = 0.125  # of the walk's steps are a whole difference, which leads from one mode to another
_FRESH_SHARES = 0.1, 0.9  # of proposals are fresh draws, by whether those move less or more than the walk
_TRIAL_ROWS = 256
_FORGOTTEN = 0.3  # of a coordinate's start, in all the steps together
_STUCK = 0.01  # of a coordinate's start, forgotten in a step
_MOST_STEPS, _MOST_NUMBERS = 16, 2_000  # in one row's steps, which cost evaluations of the density


class WithRepeats:
    """A fitted law on whole numbers, mixed with the pilot's own states as far as these repeat (Good and Turing)."""

    def __init__(self, law: FittedLaw, pilot: Array) -> None:
        self._law, self._pilot = law, pilot
        self._keys, counts = np.unique(self._keys_of(pilot), return_counts=True)
        self._share = min(counts[counts > 1].sum() / len(pilot), _MOST_REMEMBERED)
        self._masses = self._share * counts / len(pilot)

    @staticmethod
    def _keys_of(points: Array) -> Array:
        return np.ascontiguousarray(points + 0.0).view(f"V{8 * points.shape[1]}").ravel()  # -0.0 is 0.0

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        return np.where(
            rng.random((n, 1)) < self._share, rng.choice(self._pilot, n), self._law.sample(rng, n)
        )

    def log_density(self, points: Array) -> Array:
        keys = self._keys_of(points)
        index = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        remembered = np.log(self._masses[index] * (self._keys[index] == keys))
        return np.logaddexp(remembered, math.log1p(-self._share) + self._law.log_density(points))


class Metropolis:
    """Each proposal is a fresh draw from a fitted law, or a step along the difference of two pilot draws.

    Points that are not clear stay, and are never moved to. With `on_plane` only the walk is used, which
    keeps every linear constraint that the pilot meets.
    """

    def __init__(self, domain: Domain, pilot: Array, rng: np.random.Generator, *, on_plane: bool) -> None:
        self._domain, self._pilot, self._is_integer = domain, pilot, domain.flat.is_integer
        law = FittedLaw(pilot, self._is_integer, domain.atoms, MIXTURES_UP_TO)
        self.law = WithRepeats(law, pilot) if self._is_integer.all() else law
        self._shares_sum = self._is_integer.sum() > 1 and not np.ptp(pilot[:, self._is_integer].sum(axis=1))
        self.steps = 1
        walked, fresh = self._forgotten(rng, 0), 0 if on_plane else self._forgotten(rng, 1)
        self._fresh_share = 0 if on_plane else _FRESH_SHARES[fresh > walked]
        self.is_stuck = max(walked, fresh) < _STUCK
        most = np.clip(_MOST_NUMBERS // pilot.shape[1], 1, _MOST_STEPS)
        self.steps = math.ceil(_FORGOTTEN / max(walked, fresh, _FORGOTTEN / most))

    def _forgotten(self, rng: np.random.Generator, fresh_share: float) -> float:
        """One less the autocorrelation of a typical coordinate's sign about its median."""
        self._fresh_share, start = fresh_share, self._pilot[:_TRIAL_ROWS]
        end, _ = self.run(rng, start, self._domain.flat.log_density(start))
        old, new = (np.sign(points - np.median(self._pilot, axis=0)) for points in (start, end))
        return float(((new - old) ** 2).mean() / (2 * old.var(axis=0).mean() + 1e-300))

    def _walk(self, rng: np.random.Generator, x: Array) -> Array:
        """The difference of two draws is symmetric whatever their law."""
        rows, dimension = x.shape
        length = _WALK_LENGTH / math.sqrt(dimension) * rng.choice(_LENGTHS, (rows, 1))
        length[rng.random(rows) < _BETWEEN_MODES] = 1
        if self._is_integer.any():
            # Whole numbers cannot take part of a step, so some take all of it. If they share a sum, all must.
            length = np.where(self._is_integer, self._shares_sum | (length**2 > rng.random(x.shape)), length)
        first, second = rng.choice(self._pilot, (2, rows))
        return np.where(self._domain.at_atoms(x), x, x + length * (first - second))

    def run(self, rng: np.random.Generator, points: Array, log_densities: Array) -> tuple[Array, Array]:
        """Where clear points are after `steps` steps, with the log densities there."""
        domain, x, old = self._domain, points.copy(), log_densities.copy()
        for _ in range(self.steps):
            y, log_ratio = self._walk(rng, x), np.zeros(len(x))
            log_ratio[(domain.at_atoms(x) != domain.at_atoms(y)).any(axis=1)] = -np.inf
            if (fresh := rng.random(len(x)) < self._fresh_share).any():
                y[fresh] = self.law.sample(rng, fresh.sum())
                log_ratio[fresh] = self.law.log_density(x[fresh]) - self.law.log_density(y[fresh])
            new = domain.flat.log_density(y)
            if (accepted := -rng.standard_exponential(len(x)) < new - old + log_ratio).any():
                accepted[accepted] = domain.is_clear(y[accepted], new[accepted])
            x[accepted], old[accepted] = y[accepted], new[accepted]
        return x, old
