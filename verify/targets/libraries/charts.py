"""Charts for the supports that libraries state and `space=` has no name for."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert

from verify.core import Array
from verify.densities.spaces import Chart, Correlation


class Uncharted(NamedTuple):
    """A support on which no measure is known, so that a density on it means nothing to a check."""

    name: str


def _log_diagonal(x: Array) -> Array:
    return np.log(np.maximum(x.diagonal(0, -2, -1), np.finfo(float).tiny))


class LowerCholesky(Chart):
    """The logs of the diagonal, then the entries below it. The measure is Lebesgue's on the lower triangle."""

    axes = 2
    points = "lower triangular matrices with a positive diagonal"

    def to_flat(self, x: Array) -> Array:
        return np.concatenate([_log_diagonal(x), x[..., *np.tril_indices(x.shape[-1], -1)]], axis=-1)

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        x = np.exp(z[..., :size, None]) * np.eye(size)
        x[..., *np.tril_indices(size, -1)] = z[..., size:]
        return x, z[..., :size].sum(axis=-1)


class PositiveDefinite(Correlation):
    """Log variances, then the correlations' coordinates. The measure is Lebesgue's on the lower triangle."""

    points = "positive definite matrices"

    @staticmethod
    def _scales(logs: Array) -> Array:
        return np.exp((logs[..., None] + logs[..., None, :]) / 2)

    def _correlations(self, x: Array) -> Array:
        return x / self._scales(_log_diagonal(x))

    def gaps(self, x: Array) -> Array:
        return super().gaps(self._correlations(x))

    def room(self, x: Array) -> Array:
        return super().room(self._correlations(x))

    def to_flat(self, x: Array) -> Array:
        return np.concatenate([_log_diagonal(x), super().to_flat(self._correlations(x))], axis=-1)

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        logs, (x, log_jacobian) = z[..., :size], super().from_flat(z[..., size:], size)
        return x * self._scales(logs), log_jacobian + (size + 1) / 2 * logs.sum(axis=-1)


class ZeroSum(Chart):
    """An orthonormal basis of the plane. The measure is its area."""

    points = "vectors that add up to 0"

    def to_flat(self, x: Array) -> Array:
        return x @ helmert(x.shape[-1]).T

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        return z @ helmert(size), np.zeros(z.shape[:-1])

    def gaps(self, x: Array) -> Array:
        return abs(x.mean(axis=-1)) / np.maximum(abs(x).max(axis=-1), 1)


class Compositions(Chart):
    """All counts but the last. The measure counts."""

    is_integer = True
    points = "counts that add up to their total"

    def __init__(self, total: Any) -> None:
        self.total = np.asarray(total, dtype=float)[..., None]

    def to_flat(self, x: Array) -> Array:
        return x[..., :-1].round()

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        x = np.concatenate([z, self.total - z.sum(axis=-1, keepdims=True)], axis=-1)
        return x, np.where((x >= 0).all(axis=-1), 0.0, -np.inf)


Space = Chart | Uncharted | None
"""None is flat space, or whole numbers."""


def zero_sum(axes: int) -> Space:
    return ZeroSum() if axes == 1 else Uncharted("arrays that add up to 0 along several axes")
