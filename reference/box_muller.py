"""The polar Box-Muller method: PRML (11.10) to (11.12) and exercise 11.4."""

import numpy as np
from numpy.random import Generator

from reference._common import Array
from reference.rejection import collect


def transform(z1: Array, z2: Array) -> tuple[Array, Array]:
    """Two independent standard normals from a point that is uniform in the unit disc."""
    r2 = z1**2 + z2**2
    stretch = np.sqrt(-2 * np.log(r2) / r2)
    return z1 * stretch, z2 * stretch


def sample(rng: Generator, n: int) -> Array:
    def attempt(size: int) -> Array:
        z1, z2 = 2 * rng.random((2, size // 2 + 1)) - 1
        r2 = z1**2 + z2**2
        in_disc = np.flatnonzero((r2 > 0) & (r2 < 1))
        return np.stack(transform(z1[in_disc], z2[in_disc]), axis=1).ravel()

    return collect(n, attempt)
