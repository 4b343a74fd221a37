"""Importance sampling: PRML (11.19) to (11.23).

`propose` draws from q, whose log density is `log_proposal`.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from reference import monte_carlo
from reference._common import Array, Function, Sampler, require_count


def estimate(
    rng: Generator,
    n: int,
    f: Function,
    log_density: Function,
    propose: Sampler,
    log_proposal: Function,
    size: int,
) -> Array:
    """`n` unbiased estimates of E[f] from `size` proposals each (11.19). Both densities are normalised."""
    return monte_carlo.estimate(
        rng, n, lambda z: np.exp(log_density(z) - log_proposal(z)) * f(z), propose, size
    )


def weighted_proposals(
    rng: Generator, n: int, log_density: Function, propose: Sampler, log_proposal: Function, size: int
) -> tuple[Array, Array]:
    """`n * size` proposals, and their weights `(n, size)`, which sum to 1 in each row (11.23)."""
    require_count(1, size=size)
    z = propose(rng, n * size)
    log_ratios = (log_density(z) - log_proposal(z)).reshape(n, size)
    if not np.isfinite(log_ratios.max(axis=1)).all():
        raise ValueError(f"a pool of size={size} has no usable weights. Raise size, or bring q closer to p.")
    return z, softmax(log_ratios, axis=1)


def self_normalised(
    rng: Generator,
    n: int,
    f: Function,
    log_density: Function,
    propose: Sampler,
    log_proposal: Function,
    size: int,
) -> Array:
    """As `estimate`, for densities known up to constants (11.22). The bias falls as 1 / size."""
    z, weights = weighted_proposals(rng, n, log_density, propose, log_proposal, size)
    return (weights * f(z).reshape(n, size)).sum(axis=1)
