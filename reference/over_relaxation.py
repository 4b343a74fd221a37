"""Over-relaxation: PRML (11.50) and exercise 11.14."""

from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from reference._common import Array, Step
from reference.gibbs import bivariate_parameters, normal_conditional


def update(z: Array, mean: Array, deviation: Array, alpha: float, noise: Array) -> Array:
    """Keeps N(mean, deviation^2) if `noise` is standard normal. A negative alpha jumps across the mean."""
    return mean + alpha * (z - mean) + deviation * np.sqrt(1 - alpha**2) * noise


def bivariate_normal(mean: ArrayLike, covariance: ArrayLike, alpha: float) -> list[Step]:
    """Updates to pass to a Gibbs scan in place of the conditionals, which they equal at alpha = 0."""
    if not -1 < alpha < 1:
        raise ValueError(f"alpha={alpha} must lie strictly between -1 and 1.")
    parameters = bivariate_parameters(mean, covariance)

    def relax(i: int, rng: Generator, x: Array) -> Array:
        centre, variance = normal_conditional(i, x[:, 1 - i], *parameters)
        return update(x[:, i], centre, np.sqrt(variance), alpha, rng.standard_normal(len(x)))

    return [partial(relax, 0), partial(relax, 1)]
