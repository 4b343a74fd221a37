"""Gibbs sampling: PRML section 11.3, exercises 11.11 and 11.13.

`conditionals[i](rng, x)` draws coordinate i of every chain given the others, and has shape `(n,)`.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from reference._common import Array, Step, normal_parameters, require_finite, require_positive


def fixed_scan(conditionals: Sequence[Step]) -> Step:
    """Update every coordinate in turn. The sweep keeps the target, but is not reversible."""

    def gibbs_sweep(rng: Generator, x: Array) -> Array:
        _require_one_each(conditionals, x)
        for i, conditional in enumerate(conditionals):
            x = _replace(x, i, conditional(rng, x))
        return x

    return gibbs_sweep


def random_scan(conditionals: Sequence[Step]) -> Step:
    """Update one coordinate, which each chain picks for itself. This is reversible (11.49)."""

    def gibbs_update(rng: Generator, x: Array) -> Array:
        _require_one_each(conditionals, x)
        chosen = rng.integers(len(conditionals), size=len(x))
        draws = np.stack([conditional(rng, x) for conditional in conditionals], axis=1)
        return np.where(chosen[:, None] == np.arange(len(conditionals)), draws, x)

    return gibbs_update


def _require_one_each(conditionals: Sequence[Step], x: Array) -> None:
    if x.shape[1:] != (len(conditionals),):
        raise ValueError(
            f"x has shape {x.shape}, but there are {len(conditionals)} conditionals: one a column."
        )


def _replace(x: Array, i: int, values: Array) -> Array:
    x = x.astype(np.result_type(x, values))
    x[:, i] = values
    return x


def normal_conditional(i: int, other: Array, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """The mean and variance of coordinate i of a bivariate normal, given the other."""
    j = 1 - i
    slope = covariance[i, j] / covariance[j, j]
    return mean[i] + slope * (other - mean[j]), covariance[i, i] - slope * covariance[i, j]


def bivariate_parameters(mean: ArrayLike, covariance: ArrayLike) -> tuple[Array, Array]:
    if np.shape(mean) != (2,):
        raise ValueError(f"mean={mean!r} must have two entries.")
    return normal_parameters(mean, covariance)


def bivariate_normal(mean: ArrayLike, covariance: ArrayLike) -> list[Step]:
    """The two conditionals of N(mean, covariance)."""
    parameters = bivariate_parameters(mean, covariance)

    def conditional(i: int, rng: Generator, x: Array) -> Array:
        centre, variance = normal_conditional(i, x[:, 1 - i], *parameters)
        return centre + np.sqrt(variance) * rng.standard_normal(len(x))

    return [partial(conditional, 0), partial(conditional, 1)]


def mean_conditional(tau: Array, x: Array, mu0: float, s0: float) -> tuple[Array, Array]:
    """The mean and variance of the normal p(mu | x, tau)."""
    return (tau * s0 * x + mu0) / (tau * s0 + 1), s0 / (tau * s0 + 1)


def precision_conditional(mu: Array, x: Array, a: float, b: float) -> tuple[float, Array]:
    """The shape and rate of the gamma p(tau | x, mu)."""
    return a + 0.5, b + (x - mu) ** 2 / 2


def normal_gamma(x: ArrayLike, mu0: float, s0: float, a: float, b: float) -> list[Step]:
    """The conditionals of (mu, tau) given x ~ N(mu, 1 / tau), with mu ~ N(mu0, s0) and tau ~ Gam(a, b).

    `x` is one observation, or one for each chain. `s0` is a variance and `b` a rate.
    """
    require_finite(x=x, mu0=mu0)
    require_positive(s0=s0, a=a, b=b)

    def draw_mu(rng: Generator, theta: Array) -> Array:
        centre, variance = mean_conditional(theta[:, 1], np.asarray(x), mu0, s0)
        return centre + np.sqrt(variance) * rng.standard_normal(len(theta))

    def draw_tau(rng: Generator, theta: Array) -> Array:
        shape, rate = precision_conditional(theta[:, 0], np.asarray(x), a, b)
        return rng.standard_gamma(shape, len(theta)) / rate

    return [draw_mu, draw_tau]
