"""The ratio of two partition functions: PRML (11.72)."""

import numpy as np
from numpy.random import Generator

from reference import monte_carlo
from reference._common import Array, Function, Sampler


def estimate(
    rng: Generator, n: int, energy: Function, base_energy: Function, sample_base: Sampler, size: int
) -> Array:
    """`n` unbiased estimates of Z_E / Z_G, each averaging exp(G - E) over `size` draws from exp(-G) / Z_G."""
    return monte_carlo.estimate(rng, n, lambda z: np.exp(base_energy(z) - energy(z)), sample_base, size)
