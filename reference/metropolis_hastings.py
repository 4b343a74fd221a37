"""The Metropolis and Metropolis-Hastings algorithms: PRML (11.33) and (11.44)."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, Step, require_positive


def acceptance_probability(log_ratio: Array) -> Array:
    """min(1, ratio)."""
    return np.exp(np.minimum(log_ratio, 0))


def accept(rng: Generator, x: Array, proposal: Array, log_ratio: Array) -> Array:
    """Move each chain to its proposal with probability min(1, ratio). A ratio of NaN rejects."""
    is_accepted = rng.random(np.shape(log_ratio)) < acceptance_probability(log_ratio)
    return np.where(is_accepted[..., None], proposal, x)


def kernel(
    log_density: Function, propose: Step, log_proposal: Callable[[Array, Array], Array] | None = None
) -> Step:
    """`log_proposal(to, start)` is log q(to | start). Leave it out if `propose` is symmetric."""

    def metropolis_hastings(rng: Generator, x: Array) -> Array:
        proposal = propose(rng, x)
        log_ratio = log_density(proposal) - log_density(x)
        if log_proposal is not None:
            log_ratio = log_ratio + log_proposal(x, proposal) - log_proposal(proposal, x)
        return accept(rng, x, proposal, log_ratio)

    return metropolis_hastings


def gaussian_walk(log_density: Function, step_size: float) -> Step:
    """Metropolis with an isotropic normal proposal, as in figure 11.9."""
    require_positive(step_size=step_size)
    return kernel(log_density, lambda rng, x: x + step_size * rng.standard_normal(x.shape))
