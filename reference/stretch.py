"""Goodman and Weare's stretch move: PRML (11.44) along the line through two walkers."""

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, Step
from reference.metropolis_hastings import accept


def stretch_quantile(u: Array, limit: float) -> Array:
    """The inverse distribution function of g(s), proportional to 1 / sqrt(s) from 1 / limit to limit."""
    return ((limit - 1) * u + 1) ** 2 / limit


def kernel(log_density: Function, limit: float = 2.0) -> Step:
    """A step on `(n, walkers, d)`. Each half of an ensemble moves in turn, guided by the other."""
    if not 1 < limit < np.inf:
        raise ValueError(f"limit={limit} must be finite and above 1.")

    def move(rng: Generator, x: Array, others: Array) -> Array:
        n, walkers, d = x.shape
        partners = others[np.arange(n)[:, None], rng.integers(others.shape[1], size=(n, walkers))]
        stretch = stretch_quantile(rng.random((n, walkers)), limit)
        proposal = partners + stretch[..., None] * (x - partners)
        log_ratio = log_density(proposal.reshape(-1, d)) - log_density(x.reshape(-1, d))
        return accept(rng, x, proposal, (d - 1) * np.log(stretch) + log_ratio.reshape(n, walkers))

    def stretch_move(rng: Generator, x: Array) -> Array:
        if x.ndim != 3 or x.shape[1] < 2:
            raise ValueError(f"x has shape {x.shape}, not (n, walkers, d) with two or more walkers.")
        first, second = np.array_split(x, 2, axis=1)
        first = move(rng, first, second)
        return np.concatenate([first, move(rng, second, first)], axis=1)

    return stretch_move
