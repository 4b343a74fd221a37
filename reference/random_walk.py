"""The lazy random walk on the integers: PRML (11.34) to (11.36) and exercise 11.10."""

import numpy as np
from numpy.random import Generator

from reference._common import Array, require_count

MOVES = (-1, 0, 1)
PROBABILITIES = (0.25, 0.5, 0.25)


def step(rng: Generator, z: Array) -> Array:
    return z + rng.choice(MOVES, size=np.shape(z), p=PROBABILITIES)


def sample(rng: Generator, n: int, steps: int) -> Array:
    """Where `n` walks from 0 end. E[z^2] = steps / 2."""
    require_count(0, steps=steps)
    z = np.zeros(n, dtype=int)
    for _ in range(steps):
        z = step(rng, z)
    return z
