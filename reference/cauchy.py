"""The Cauchy distribution: PRML (11.8) and (11.16), exercises 11.3 and 11.7."""

import numpy as np
from numpy.random import Generator

from reference._common import Array, require_finite, require_positive


def quantile(z: Array, location: float = 0.0, scale: float = 1.0) -> Array:
    """The inverse of h(y) = 1/2 + atan((y - location) / scale) / pi."""
    return location + scale * np.tan(np.pi * (z - 0.5))


def sample(rng: Generator, n: int, location: float = 0.0, scale: float = 1.0) -> Array:
    require_finite(location=location)
    require_positive(scale=scale)
    return quantile(rng.random(n), location, scale)
