"""The transformation method: PRML (11.6) and exercise 11.2."""

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, require_positive


def sample(rng: Generator, n: int, quantile: Function) -> Array:
    """y = h^-1(z) for uniform z has the distribution function h."""
    return quantile(rng.random(n))


def exponential_quantile(z: Array, rate: float = 1.0) -> Array:
    """The inverse of h(y) = 1 - exp(-rate y), for the density (11.7)."""
    require_positive(rate=rate)
    return -np.log1p(-z) / rate
