"""A family on finitely many states."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from verify.core import Array, UsageError
from verify.targets.family import Family, Parameters, public_family, total

_MOST_STATES = 10**6


@public_family("coupling=0.5", weights="The odds of each level.", coupling="How neighbours attract.")
class Categorical(Family):
    """Integer coordinates from 0 to `levels - 1`, each with odds `weights`.

    Every equal pair of neighbours multiplies the odds by exp(coupling). That is a Potts chain, and
    an Ising chain when there are two levels.
    """

    weights: tuple[float, ...] = (1.0, 1.0)
    coupling: float = 0.0

    support = "finite"
    grad = None  # type: ignore[assignment]

    @property
    def levels(self) -> int:
        return len(self.weights)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, self.levels - 1

    @property
    def states(self) -> Array:
        """Every state, one to a row."""
        if self.levels**self.dimension > _MOST_STATES:
            raise UsageError(f"{self} has more than {_MOST_STATES:,} states to list. Lower the dimension.")
        return np.indices((self.levels,) * self.dimension).reshape(self.dimension, -1).T

    @cached_property
    def _log_futures(self) -> list[Array]:
        """For each coordinate and level, the log of the summed odds of it and all that follow."""
        futures = [np.log(self.weights)]
        for _ in range(self.dimension - 1):
            futures.append(futures[0] + logsumexp(self._bonds() + futures[-1], axis=1))
        return futures[::-1]

    def _bonds(self) -> Array:
        return self.coupling * np.eye(self.levels)

    def _derived(self) -> Parameters:
        constant = -logsumexp(self._log_futures[0])
        return {"log_weights": np.log(self.weights), "constant": constant}

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        return self._draw(rng, n)

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        x = np.zeros((self.dimension, n), dtype=np.int64)
        for i, future in enumerate(self._log_futures):
            given_previous = softmax(future + self._bonds() * (i > 0), axis=1).cumsum(axis=1)
            x[i] = (given_previous[:, :-1].T[:, x[i - 1]] <= rng.random(n)).sum(axis=0)
        return np.ascontiguousarray(x.T)

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        valid = (x >= 0) & (x < p["log_weights"].shape[0]) & (x == xp.floor(x))
        terms = xp.where(valid, p["log_weights"][xp.astype(xp.where(valid, x, 0.0), xp.int32)], -math.inf)
        equal_pairs = total(xp, xp.astype(x[..., 1:] == x[..., :-1], x.dtype))
        return p["constant"] + total(xp, terms) + p["coupling"] * equal_pairs
