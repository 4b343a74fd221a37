"""The spaces that a density can be on, each with a chart: flat coordinates for almost all of its points.

A chart works on the last axes of an array. Any axes before those list independent copies of the space.
"""

import itertools
import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import betaln, log_softmax

from verify.core import Array


class Chart(ABC):
    axes = 1
    """Of one point. Two make a square matrix."""
    is_integer = False
    points: str
    """What the points are, for a message."""

    @abstractmethod
    def to_flat(self, x: Array) -> Array:
        """Coordinates along a last axis. A point off the space gives any numbers, and does not come back."""

    @abstractmethod
    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        """Points whose last axis has this size, and the log Jacobian: -inf where `z` is no point's coordinates."""

    def gaps(self, x: Array) -> Array:
        """Numbers for each point that are at most 0 on the space, and grow with its distance from it."""
        return abs(self.from_flat(self.to_flat(x), x.shape[-1])[0] - x)

    def room(self, x: Array) -> Array:
        """A point's distance from an edge that is found by subtraction from 1, so that rounding blurs it."""
        return np.ones(x.shape[: x.ndim - self.axes])


def _inside(condition: Array) -> Array:
    return np.where(condition.all(axis=-1), 0.0, -np.inf)


def _log_sphere_area(size: int) -> float:
    return math.log(2 * math.pi) + sum(betaln(0.5, (power + 1) / 2) for power in range(1, size - 1))


class Sphere(Chart):
    """Hyperspherical angles. The measure is surface area, or solid angle."""

    points = "unit vectors, on a circle or a sphere"

    def to_flat(self, x: Array) -> Array:
        lengths = np.sqrt(np.cumsum(x * x, axis=-1))
        azimuth = np.arctan2(x[..., 1:2], x[..., :1])
        return np.concatenate([azimuth, np.arctan2(lengths[..., 1:-1], x[..., 2:])], axis=-1)

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        azimuth, polar = z[..., :1], z[..., 1:]
        x = np.concatenate([np.cos(azimuth), np.sin(azimuth), np.cos(polar)], axis=-1)
        lengths = np.cumprod(np.sin(polar)[..., ::-1], axis=-1)[..., ::-1]
        if size > 2:
            x[..., :-1] *= np.concatenate([lengths[..., :1], lengths], axis=-1)
        log_jacobian = np.log(abs(np.sin(polar)) + 1e-300) @ np.arange(1, size - 1)
        return x, log_jacobian + _inside(abs(azimuth) <= np.pi) + _inside((polar >= 0) & (polar <= np.pi))


class Simplex(Chart):
    """Additive log-ratios. The measure is Lebesgue's on all shares but one, as for a Dirichlet law."""

    points = "shares that add up to 1"

    def to_flat(self, x: Array) -> Array:
        logs = np.log(np.maximum(x, np.finfo(float).tiny))
        return logs[..., :-1] - logs[..., -1:]

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        logs = log_softmax(np.concatenate([z, np.zeros((*z.shape[:-1], 1))], axis=-1), axis=-1)
        return np.exp(logs), logs.sum(axis=-1)


class Angles(Chart):
    """One turn from `low`, in radians."""

    axes = 0
    points = "angles in radians"

    def __init__(self, low: float = -math.pi) -> None:
        self.low = low

    def to_flat(self, x: Array) -> Array:
        return (self.low + (x - self.low) % math.tau)[..., None]

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        return z[..., 0], _inside((z >= self.low) & (z <= self.low + math.tau))


class RotationMatrices(Chart):
    """The angles of Givens rotations. The measure is Haar's, with a total of 1."""

    axes = 2
    points = "rotation matrices"

    @staticmethod
    def _turn(x: Array, first: int, second: int, angle: Array) -> None:
        cosine, sine, upper, lower = np.cos(angle), np.sin(angle), x[..., first, :], x[..., second, :]
        x[..., first, :], x[..., second, :] = cosine * upper + sine * lower, cosine * lower - sine * upper

    def to_flat(self, x: Array) -> Array:
        x, angles = x.copy(), []
        for first, second in itertools.combinations(range(x.shape[-1]), 2):
            angles.append(np.arctan2(x[..., second, first], x[..., first, first])[..., None])
            self._turn(x, first, second, angles[-1])
        return np.concatenate(angles, axis=-1)

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        x, (firsts, seconds) = np.tile(np.eye(size), (*z.shape[:-1], 1, 1)), np.triu_indices(size, 1)
        for index in reversed(range(len(firsts))):
            self._turn(x, firsts[index], seconds[index], -z[..., index, None])
        powers, total = seconds - firsts - 1, sum(map(_log_sphere_area, range(2, size + 1)))
        inside = _inside(abs(z) <= np.where(powers, np.pi / 2, np.pi))
        return x, np.log(abs(np.cos(z))) @ powers - total + inside


class CorrelationCholesky(Chart):
    """Each row over its diagonal entry. The measure is Lebesgue's on the entries below the diagonal."""

    axes = 2
    points = "lower Cholesky factors of correlation matrices"

    def to_flat(self, x: Array) -> Array:
        rows, columns = np.tril_indices(x.shape[-1], -1)
        return x[..., rows, columns] / np.maximum(x[..., rows, rows], 1e-100)

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        x = np.tile(np.eye(size), (*z.shape[:-1], 1, 1))
        x[..., *np.tril_indices(size, -1)] = z
        x /= np.linalg.norm(x, axis=-1, keepdims=True)
        return x, np.log(x.diagonal(0, -2, -1)) @ (np.arange(size) + 2)

    def room(self, x: Array) -> Array:
        return x.diagonal(0, -2, -1).min(axis=-1) ** 2


class Correlation(CorrelationCholesky):
    """Those of the Cholesky factor. The measure is Lebesgue's on the correlations."""

    points = "correlation matrices"

    def to_flat(self, x: Array) -> Array:
        # numpy's Cholesky refuses the whole batch for one matrix that is singular to rounding.
        factor = np.zeros_like(x)
        for j in range(x.shape[-1]):
            rest = x[..., j:, j] - np.vecdot(factor[..., j:, :], factor[..., j, None, :])
            factor[..., j:, j] = rest / np.sqrt(np.maximum(rest[..., :1], 1e-16))
        return super().to_flat(factor)

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        factor, log_jacobian = super().from_flat(z, size)
        x = factor @ factor.mT
        x[..., range(size), range(size)] = 1
        return x, log_jacobian + np.log(factor.diagonal(0, -2, -1)) @ np.arange(size)[::-1]

    def gaps(self, x: Array) -> Array:
        # The way through the chart would magnify the rounding of a nearly singular matrix.
        misses = np.maximum(abs(x - x.mT), abs(x - 1) * np.eye(x.shape[-1]))
        return np.maximum(misses.max(axis=(-2, -1)), -Correlation.room(self, x))

    def room(self, x: Array) -> Array:
        return np.linalg.eigvalsh(np.nan_to_num(x).clip(-2, 2))[..., 0]


class Permutations(Chart):
    """The Lehmer code: how many later items are smaller. The measure counts."""

    is_integer = True
    points = "permutations of 0, 1, 2, ..."

    def to_flat(self, x: Array) -> Array:
        return np.stack(
            [(x[..., i + 1 :] < x[..., i, None]).sum(axis=-1) for i in range(x.shape[-1] - 1)], axis=-1
        )

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        x = np.concatenate([z, np.zeros((*z.shape[:-1], 1))], axis=-1)
        for i in reversed(range(size - 1)):
            x[..., i + 1 :] += x[..., i + 1 :] >= x[..., i, None]
        return x, _inside((z >= 0) & (z < np.arange(size, 1, -1)))


class OneHot(Chart):
    """The place of the 1. The measure counts."""

    is_integer = True
    points = "vectors with one 1 among zeros"

    def to_flat(self, x: Array) -> Array:
        return x.argmax(axis=-1)[..., None]

    def from_flat(self, z: Array, size: int) -> tuple[Array, Array]:
        return 1.0 * (z == np.arange(size)), _inside((z >= 0) & (z < size))


SPACES: dict[str, Chart] = {
    "sphere": Sphere(),
    "simplex": Simplex(),
    "angles": Angles(),
    "rotations": RotationMatrices(),
    "correlation": Correlation(),
    "correlation_cholesky": CorrelationCholesky(),
    "permutations": Permutations(),
    "one_hot": OneHot(),
}
