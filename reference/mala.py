"""The Metropolis-adjusted Langevin algorithm: PRML (11.44) with a proposal that drifts up the gradient."""

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, Step, require_positive
from reference.metropolis_hastings import accept


def kernel(log_density: Function, grad: Function, step_size: float) -> Step:
    """Propose from N(x + step_size^2 grad(x) / 2, step_size^2 I)."""
    require_positive(step_size=step_size)

    def mala(rng: Generator, x: Array) -> Array:
        noise = rng.standard_normal(x.shape)
        velocity = noise + step_size / 2 * grad(x)
        proposal = x + step_size * velocity
        noise_back = velocity + step_size / 2 * grad(proposal)  # its negative proposes x from the proposal
        log_hastings = np.einsum("...i,...i", noise - noise_back, noise + noise_back) / 2
        return accept(rng, x, proposal, log_density(proposal) - log_density(x) + log_hastings)

    return mala
