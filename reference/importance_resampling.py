"""Sampling-importance-resampling: PRML section 11.1.5."""

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, Sampler
from reference.importance import weighted_proposals


def sample(
    rng: Generator, n: int, log_density: Function, propose: Sampler, log_proposal: Function, size: int
) -> Array:
    """Pick each draw by weight from its own pool of `size` proposals, so that draws are independent.

    Their law is q at size 1, and tends to p as size grows (11.26). It is not p at any finite size.
    """
    z, weights = weighted_proposals(rng, n, log_density, propose, log_proposal, size)
    chosen = (weights[:, :-1].cumsum(axis=1) <= rng.random((n, 1))).sum(axis=1)
    return z[size * np.arange(n) + chosen]
