"""Hamiltonian Monte Carlo: PRML (11.57) to (11.67), exercises 11.15 to 11.17.

The potential energy E is minus the log density, and `grad` is the gradient of the log density.
"""

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, Step, require_count, require_positive
from reference.metropolis_hastings import accept


def energy(z: Array, r: Array, log_density: Function) -> Array:
    """H(z, r) = E(z) + r.r / 2 (11.57)."""
    return np.einsum("...i,...i", r, r) / 2 - log_density(z)


def leapfrog(z: Array, r: Array, grad: Function, step_size: float, steps: int) -> tuple[Array, Array]:
    """(11.64) to (11.66), with neighbouring half steps of the momentum joined."""
    require_count(1, steps=steps)
    r = r + step_size / 2 * grad(z)
    for _ in range(steps - 1):
        z = z + step_size * r
        r = r + step_size * grad(z)
    z = z + step_size * r
    return z, r + step_size / 2 * grad(z)


def kernel(log_density: Function, grad: Function, step_size: float, steps: int) -> Step:
    """Draw a momentum, follow it, and accept with probability min(1, exp(H - H*)) (11.67)."""
    require_positive(step_size=step_size)
    require_count(1, steps=steps)

    def hamiltonian_monte_carlo(rng: Generator, z: Array) -> Array:
        r = rng.standard_normal(z.shape)
        with np.errstate(over="ignore", invalid="ignore"):  # a trajectory that diverges is rejected
            z_end, r_end = leapfrog(z, r, grad, step_size, steps)
            return accept(rng, z, z_end, energy(z, r, log_density) - energy(z_end, r_end, log_density))

    return hamiltonian_monte_carlo
