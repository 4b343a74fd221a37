"""Estimators and what is built on importance weights: PRML (11.2), sections 11.1.4, 11.1.5 and 11.6."""

import math
from functools import partial
from typing import Any

import numpy as np
import pytest
from hypothesis import example
from hypothesis import strategies as st
from numpy.random import Generator
from scipy import stats

import verify
from reference import importance, importance_resampling, monte_carlo, partition_ratio, random_walk
from verify import targets
from verify.core import Array
from verify.suite.examples import FEW, TILTED

SIZES = st.integers(1, 10)


@pytest.mark.sampler("monte_carlo")
@FEW
@example(target=TILTED, size=5)
@verify.for_all(target=targets.gaussians(), size=SIZES)
def test_mean_and_variance_of_the_estimator(target: targets.Gaussian, size: int) -> None:
    """Exercise 11.1. For a normal z, z^2 has mean m^2 + v and variance 4 m^2 v + 2 v^2."""
    m, v = target.mean[0], target.covariance[0, 0]
    estimate = partial(monte_carlo.estimate, sample=target.sample, size=size)
    square = partial(estimate, f=lambda z: z[:, 0] ** 2)
    verify.estimator(square, mean=m**2 + v, variance=(4 * m**2 * v + 2 * v**2) / size)
    verify.distribution(
        partial(estimate, f=lambda z: z[:, 0]), stats.norm(m, math.sqrt(v / size)), draws=50_000
    )


@pytest.mark.sampler("random_walk")
@FEW
@example(steps=5)
@verify.for_all(steps=st.integers(1, 20))
def test_the_walk_spreads_as_half_its_steps(steps: int) -> None:
    """Exercise 11.10. A lazy step is the sum of two fair half steps, which gives the whole law too."""

    def squared_distance(rng: Generator, n: int) -> Array:
        return random_walk.sample(rng, n, steps) ** 2

    verify.estimator(squared_distance, mean=steps / 2, variance=steps**2 / 2)
    verify.distribution(
        partial(random_walk.sample, steps=steps), stats.binom(2 * steps, 0.5, -steps), draws=50_000
    )


@pytest.mark.sampler("importance")
@FEW
@example(location=0.5, size=3)
@verify.for_all(location=st.floats(-1, 1), size=SIZES)
def test_importance_sampling_is_unbiased(location: float, size: int) -> None:
    target, proposal = targets.Gaussian(location=location), targets.Gaussian(scale=2)
    estimate = partial(
        importance.estimate,
        f=lambda z: np.cos(z[:, 0]),
        log_density=target.log_density,
        propose=proposal.sample,
        log_proposal=proposal.log_density,
        size=size,
    )
    largest_weight = 2 * math.exp(location**2 / 6)
    mean = math.cos(location) / math.sqrt(math.e)
    verify.estimator(estimate, mean=mean, bounds=(-largest_weight, largest_weight))


@pytest.mark.sampler("partition_ratio")
@FEW
@example(target=TILTED, size=3)
@verify.for_all(target=targets.gaussians(dimension=(1, 3)), size=SIZES)
def test_the_partition_ratio_is_unbiased(target: targets.Gaussian, size: int) -> None:
    """Doubling a Gaussian's energy divides its partition function by sqrt(2) in each dimension."""

    def energy(z: Array) -> Array:
        return target.log_density(target.mean) - target.log_density(z)

    estimate = partial(
        partition_ratio.estimate,
        energy=lambda z: 2 * energy(z),
        base_energy=energy,
        sample_base=target.sample,
        size=size,
    )
    verify.estimator(estimate, mean=2 ** (-target.dimension / 2), bounds=(0, 1))


# Self-normalised weights are biased. On three states the bias is known exactly, so that is what is checked.
P, Q = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.3, 0.5])
POOL: dict[str, Any] = {
    "log_density": lambda z: np.log(P[z]) - 1000,
    "propose": lambda rng, n: rng.choice(3, n, p=Q),
    "log_proposal": lambda z: np.log(Q[z]) + 1000,
}


def _expected_weights(size: int) -> Array:
    """The mean weight on each state, over every pool of this size. It tends to P."""
    pools = np.array([(i, j, size - i - j) for i in range(size + 1) for j in range(size + 1 - i)])
    weights = pools * P / Q
    expected = stats.multinomial.pmf(pools, size, Q) @ (weights / weights.sum(axis=1, keepdims=True))
    bound = (P**2 / Q).sum() / size
    assert abs(expected - P).sum() / 2 <= bound, f"the bias at size {size} is above {bound}"
    return expected


@pytest.mark.sampler("importance")
@FEW
@example(size=3)
@verify.for_all(size=st.integers(2, 20))
def test_self_normalised_weights_have_their_exact_bias(size: int) -> None:
    estimate = partial(importance.self_normalised, f=np.square, size=size, **POOL)
    verify.estimator(estimate, mean=float(_expected_weights(size) @ [0, 1, 4]), bounds=(0, 4))


@pytest.mark.sampler("importance_resampling")
@FEW
@example(size=3)
@example(size=50)
@verify.for_all(size=SIZES)
def test_resampling_has_its_exact_bias(size: int) -> None:
    law = stats.rv_discrete(values=([0, 1, 2], _expected_weights(size)))
    verify.distribution(partial(importance_resampling.sample, size=size, **POOL), law, draws=30_000)
