"""Rejection sampling: PRML (11.13) to (11.16), exercises 11.6 and 11.7."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import xlog1py

from reference import cauchy
from reference._common import Array, Function, Sampler, require_count

_BATCH = 2**13  # fits in cache
_PATIENCE = 10**7


def accepts(rng: Generator, z: Array, log_density: Array, log_envelope: Array) -> Array:
    """Keep each proposal z with probability p(z) / (k q(z))."""
    log_ratio = log_density - log_envelope
    covered = log_ratio <= 1e-9  # allows for rounding where the two touch
    if not covered.all():
        at = covered.argmin()
        raise ValueError(
            f"the envelope does not cover the density at {z[at]}: "
            f"their logs are {log_envelope[at]} and {log_density[at]}."
        )
    return rng.random(len(z)) < np.exp(log_ratio)


def collect(n: int, attempt: Callable[[int], Array]) -> Array:
    """The first `n` draws that calls of `attempt(number of proposals)` accept."""
    require_count(0, n=n)
    batches, missing, wasted = [], n, 0
    while True:
        size = min(2 * missing + wasted + 16, _BATCH)
        batches.append(attempt(size)[:missing])
        missing -= len(batches[-1])
        if missing == 0:
            return np.concatenate(batches)
        wasted = 0 if len(batches[-1]) else wasted + size
        if wasted > _PATIENCE:
            raise ValueError(f"{wasted:,} proposals in a row were rejected. Use a tighter envelope.")


def trial(
    rng: Generator, n: int, log_density: Function, propose: Sampler, log_envelope: Function
) -> tuple[Array, Array]:
    """`n` proposals and which are accepted, each with probability Z_p / k (11.14)."""
    z = propose(rng, n)
    return z, accepts(rng, z, log_density(z), log_envelope(z))


def sample(rng: Generator, n: int, log_density: Function, propose: Sampler, log_envelope: Function) -> Array:
    """`propose` draws from q, and `log_envelope` is log(k q), which is nowhere below `log_density`."""

    def attempt(size: int) -> Array:
        z, accepted = trial(rng, size, log_density, propose, log_envelope)
        return z[accepted]

    return collect(n, attempt)


def gamma_under_cauchy(shape: float) -> tuple[Function, Sampler, Function]:
    """The last three arguments of `sample` for Gam(shape, 1), scaled to touch (11.16) at height 1."""
    if not 1 <= shape < np.inf:
        raise ValueError(f"shape={shape} must be finite and at least 1: below that the density is unbounded.")
    c, b = shape - 1, np.sqrt(2 * shape - 1)

    def log_density(z: Array) -> Array:
        return np.where(z > 0, xlog1py(c, (z - c) / (c or 1)) - (z - c), -np.inf)

    return log_density, lambda rng, n: cauchy.sample(rng, n, c, b), lambda z: -np.log1p(((z - c) / b) ** 2)


def gamma(rng: Generator, n: int, shape: float) -> Array:
    return sample(rng, n, *gamma_under_cauchy(shape))
