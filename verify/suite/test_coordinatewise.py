"""Kernels that move one coordinate at a time: PRML sections 11.3 and 11.4."""

import math

import numpy as np
import pytest
from hypothesis import example
from hypothesis import strategies as st
from numpy.random import Generator
from scipy import stats

import verify
from reference import gibbs, over_relaxation, slice_sampling
from verify import targets
from verify.core import Array
from verify.suite.examples import FEW, TILTED

gibbs_sampling, relaxed = pytest.mark.sampler("gibbs"), pytest.mark.sampler("over_relaxation")
sliced = pytest.mark.sampler("slice_sampling")
BIVARIATE = targets.gaussians(dimension=2, scale=(0.1, 10))
POSITIVE = st.floats(0.5, 5)


@gibbs_sampling
@FEW
@example(target=TILTED)
@verify.for_all(target=BIVARIATE)
def test_a_sweep_keeps_the_bivariate_normal(target: targets.Gaussian) -> None:
    sweep = gibbs.fixed_scan(gibbs.bivariate_normal(target.mean, target.covariance))
    verify.invariance(sweep, target)
    # No correlation survives k sweeps beyond |rho|^(2k - 1), which is 0.09 at most here.
    verify.mixing(sweep, target, steps=6)


@gibbs_sampling
@FEW
@example(target=TILTED)
@verify.for_all(target=BIVARIATE)
def test_a_random_scan_is_reversible(target: targets.Gaussian) -> None:
    update = gibbs.random_scan(gibbs.bivariate_normal(target.mean, target.covariance))
    verify.detailed_balance(update, target)
    # No correlation survives k updates beyond ((1 + |rho|) / 2)^k, which is 0.08 at most here.
    verify.mixing(update, target, steps=24)


@gibbs_sampling
@FEW
@example(scan="fixed_scan", mu0=2.0, s0=3.0, a=1.5, b=0.7)
@verify.for_all(
    scan=st.sampled_from(["random_scan", "fixed_scan"]),
    mu0=st.floats(-5, 5),
    s0=POSITIVE,
    a=POSITIVE,
    b=POSITIVE,
)
def test_normal_gamma_posterior(scan: str, mu0: float, s0: float, a: float, b: float) -> None:
    """Exercise 11.13."""

    def normal_gamma_gibbs(rng: Generator, theta: Array, x: Array) -> Array:
        return getattr(gibbs, scan)(gibbs.normal_gamma(x, mu0, s0, a, b))(rng, theta)

    verify.posterior(
        normal_gamma_gibbs,
        prior=lambda rng, n: np.column_stack([rng.normal(mu0, math.sqrt(s0), n), rng.gamma(a, 1 / b, n)]),
        simulate=lambda rng, theta: rng.normal(theta[:, 0], theta[:, 1] ** -0.5),
        log_likelihood=lambda theta, x: (np.log(theta[:, 1]) - theta[:, 1] * (x - theta[:, 0]) ** 2) / 2,
    )


@relaxed
@FEW
@example(target=TILTED, alpha=-0.6)
@verify.for_all(target=BIVARIATE, alpha=st.floats(-0.99, 0.99))
def test_over_relaxation(target: targets.Gaussian, alpha: float) -> None:
    updates = over_relaxation.bivariate_normal(target.mean, target.covariance, alpha)
    verify.detailed_balance(gibbs.random_scan(updates), target)


@relaxed
def test_over_relaxation_has_correlation_alpha() -> None:
    sweep = gibbs.fixed_scan(over_relaxation.bivariate_normal([0, 0], np.eye(2), alpha=-0.6))

    def before_and_after(rng: Generator, n: int) -> Array:
        x = rng.standard_normal((n, 2))
        return np.hstack([x, sweep(rng, x)])

    verify.distribution(
        before_and_after, stats.multivariate_normal(cov=np.kron([[1, -0.6], [-0.6, 1]], np.eye(2)))
    )


@sliced
@FEW
@example(target=targets.Mixture(widths=(0.5, 1), weights=(1, 2)), width=3.0, max_steps=3)
@example(target=targets.Gamma(), width=1.0, max_steps=2)
@verify.for_all(
    target=targets.matching(support=["real", "positive", "bounded"]),
    width=POSITIVE,
    max_steps=st.integers(1, 8),
)
def test_slice_sampling(target: targets.Family, width: float, max_steps: int) -> None:
    verify.detailed_balance(slice_sampling.kernel(target.log_density, width, max_steps), target)


@sliced
@pytest.mark.parametrize("dimension", [1, 2])
def test_stepping_out_crosses_the_whole_slice(dimension: int) -> None:
    """Then an update of a uniform coordinate is a fresh draw, and at most 1 chain in 2^5 keeps one."""
    box = targets.Beta(dimension=dimension)
    verify.mixing(slice_sampling.kernel(box.log_density, width=0.1, max_steps=1000), box, steps=6)
