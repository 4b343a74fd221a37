"""Kernels that accept or reject a proposal: PRML sections 11.2 and 11.5, MALA and the stretch move."""

import math

import numpy as np
import pytest
from hypothesis import example
from hypothesis import strategies as st
from numpy.random import Generator

import verify
from reference import hamiltonian, mala, metropolis_hastings, stretch
from verify import targets
from verify.core import Array
from verify.core.kernels import Step
from verify.suite.examples import FEW, SKEWED, STEP_SIZES

NORMAL, ROUND = targets.Gaussian(), targets.Gaussian(dimension=2)
metropolis, langevin = pytest.mark.sampler("metropolis_hastings"), pytest.mark.sampler("mala")
hmc, stretch_move = pytest.mark.sampler("hamiltonian"), pytest.mark.sampler("stretch")


def _check_acceptance_rate(step: Step, rate: float) -> None:
    """A kernel can be valid and yet not the one that it claims to be. Its acceptance rate tells."""

    def is_accepted(rng: Generator, n: int) -> Array:
        x = NORMAL.sample(rng, n)
        return step(rng, x) != x

    verify.estimator(is_accepted, mean=rate, bounds=(0, 1))


def _leapfrog_acceptance_rate(step_size: float, steps: int) -> float:
    """On the standard normal, where a leapfrog step is a rotation by `angle` along an ellipse."""
    angle = math.acos(1 - step_size**2 / 2)
    mean_energy_error = step_size**4 * math.sin(steps * angle) ** 2 / (32 - 8 * step_size**2)
    return 1 - 2 / math.pi * math.atan(math.sqrt(mean_energy_error / 2))


@metropolis
@FEW
@example(target=SKEWED, step_size=1.2)
@verify.for_all(target=targets.matching(support=["real", "positive"]), step_size=STEP_SIZES)
def test_metropolis(target: targets.Family, step_size: float) -> None:
    verify.detailed_balance(metropolis_hastings.gaussian_walk(target.log_density, step_size), target)


@metropolis
@FEW
@verify.for_all(target=targets.positive(), step_size=STEP_SIZES)
def test_hastings_term_of_a_multiplicative_walk(target: targets.Family, step_size: float) -> None:
    step = metropolis_hastings.kernel(
        target.log_density,
        lambda rng, x: x * rng.lognormal(0, step_size, x.shape),
        lambda to, start: -(np.log(to) + np.log(to / start) ** 2 / (2 * step_size**2)).sum(axis=1),
    )
    verify.invariance(step, target)


@metropolis
@FEW
@verify.for_all(target=targets.finite())
def test_metropolis_on_finite_states(target: targets.Categorical) -> None:
    step = metropolis_hastings.kernel(target.log_density, lambda rng, x: x + rng.integers(-1, 2, x.shape))
    verify.detailed_balance(step, target)


@metropolis
def test_metropolis_mixes_and_accepts_at_its_known_rate() -> None:
    verify.mixing(metropolis_hastings.gaussian_walk(ROUND.log_density, 1.7), ROUND, steps=50)
    step = metropolis_hastings.gaussian_walk(NORMAL.log_density, 1.7)
    _check_acceptance_rate(step, 2 / math.pi * math.atan(2 / 1.7))


@langevin
@FEW
@example(target=SKEWED, step_size=1.2)
@verify.for_all(target=targets.smooth(), step_size=STEP_SIZES)
def test_mala(target: targets.Family, step_size: float) -> None:
    verify.detailed_balance(mala.kernel(target.log_density, target.grad, step_size), target)


@langevin
def test_mala_mixes_and_accepts_at_its_known_rate() -> None:
    verify.mixing(mala.kernel(ROUND.log_density, ROUND.grad, 1.3), ROUND, steps=30)
    step = mala.kernel(NORMAL.log_density, NORMAL.grad, 1.3)
    _check_acceptance_rate(step, _leapfrog_acceptance_rate(1.3, 1))


@hmc
@FEW
@example(target=SKEWED, step_size=1.2, steps=3)
@verify.for_all(target=targets.smooth() | targets.bananas(2), step_size=STEP_SIZES, steps=st.integers(1, 5))
def test_hamiltonian_monte_carlo(target: targets.Family, step_size: float, steps: int) -> None:
    verify.detailed_balance(hamiltonian.kernel(target.log_density, target.grad, step_size, steps), target)


@hmc
def test_hamiltonian_monte_carlo_mixes_and_accepts_at_its_known_rate() -> None:
    verify.mixing(hamiltonian.kernel(ROUND.log_density, ROUND.grad, 0.4, 4), ROUND, steps=5)
    step = hamiltonian.kernel(NORMAL.log_density, NORMAL.grad, 1.3, 3)
    _check_acceptance_rate(step, _leapfrog_acceptance_rate(1.3, 3))


@stretch_move
@FEW
@example(target=SKEWED, walkers=5, limit=2.5)
@example(target=NORMAL, walkers=2, limit=3.0)
@verify.for_all(
    target=targets.smooth() | targets.ill_conditioned(), walkers=st.integers(2, 12), limit=st.floats(1.5, 3)
)
def test_stretch_move(target: targets.Family, walkers: int, limit: float) -> None:
    verify.invariance(verify.ensemble(stretch.kernel(target.log_density, limit), walkers=walkers), target)


@stretch_move
def test_stretch_move_mixes() -> None:
    step = verify.ensemble(stretch.kernel(ROUND.log_density, limit=3), walkers=8)
    verify.mixing(step, ROUND, steps=100, tolerance=0.2, draws=30_000)
