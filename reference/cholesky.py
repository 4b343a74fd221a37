"""The multivariate normal distribution: PRML section 11.1.1 and exercise 11.5."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from reference._common import Array, normal_parameters


def transform(z: Array, mean: Array, covariance: Array) -> Array:
    """y = mean + L z for each row z, where L L' = covariance."""
    return mean + (np.linalg.cholesky(covariance) @ z.T).T


def sample(rng: Generator, n: int, mean: ArrayLike, covariance: ArrayLike) -> Array:
    mean, covariance = normal_parameters(mean, covariance)
    return transform(rng.standard_normal((n, len(mean))), mean, covariance)
