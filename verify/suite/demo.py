"""What `sampler-verify --demo` runs: common mistakes, each beside its correct twin. The mistakes fail."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from numpy.random import Generator
from scipy import stats

import verify
from reference import gibbs, metropolis_hastings
from reference._common import Array, Step


def twins(sampler: str, argument: str, correct: object, fault: str, faulty: object) -> pytest.MarkDecorator:
    """Run a test on both twins, each in its own row of the report."""
    twins = {"correct": correct, fault: faulty}
    cases = [
        pytest.param(value, id=name, marks=pytest.mark.sampler(f"{sampler}, {name}"))
        for name, value in twins.items()
    ]
    return pytest.mark.parametrize(argument, cases)


@twins("log-scale walk", "hastings", True, "no Hastings term", False)
@settings(max_examples=5)
@verify.for_all(shape=st.integers(2, 9), step_size=st.floats(0.5, 1.5))
def test_log_walk(hastings: bool, shape: int, step_size: float) -> None:
    law = stats.gamma(shape)

    def step(rng: Generator, x: Array) -> Array:
        proposal = x * np.exp(step_size * rng.standard_normal(x.shape))
        log_ratio = law.logpdf(proposal) - law.logpdf(x) + hastings * np.log(proposal / x)
        return metropolis_hastings.accept(rng, x, proposal, log_ratio[:, 0])

    verify.invariance(step, law)


@twins("sum of uniforms", "law", stats.irwinhall(3, loc=-3, scale=2), "taken for normal", stats.norm())
def test_sum_of_uniforms(law: Any) -> None:
    # The mean, the variance and the skewness are those of a standard normal.
    verify.distribution(lambda rng, n: rng.uniform(-1, 1, (n, 3)).sum(axis=1), law)


@twins("Gibbs", "scan", gibbs.random_scan, "sweep taken for reversible", gibbs.fixed_scan)
def test_gibbs(scan: Callable[[list[Step]], Step]) -> None:
    mean, covariance = [0, 0], [[1, 0.8], [0.8, 1]]
    step, law = scan(gibbs.bivariate_normal(mean, covariance)), stats.multivariate_normal(mean, covariance)
    verify.invariance(step, law)
    verify.detailed_balance(step, law)
