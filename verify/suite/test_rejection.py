"""Rejection sampling, plain and adaptive: PRML sections 11.1.2 and 11.1.3."""

from functools import partial
from typing import Any

import numpy as np
import pytest
from hypothesis import example
from hypothesis import strategies as st
from numpy.random import Generator, default_rng
from scipy import special, stats

import verify
from reference import adaptive_rejection, rejection
from verify import targets
from verify.core import Array
from verify.suite.examples import FEW

plain, adaptive = pytest.mark.sampler("rejection"), pytest.mark.sampler("adaptive_rejection")
SHAPES = st.floats(1, 1000)


@plain
@FEW
@example(shape=2.5)
@verify.for_all(shape=SHAPES)
def test_gamma_under_cauchy(shape: float) -> None:
    verify.distribution(partial(rejection.gamma, shape=shape), stats.gamma(shape))


@plain
@FEW
@example(shape=2.5)
@verify.for_all(shape=SHAPES)
def test_acceptance_rate_is_the_ratio_of_masses(shape: float) -> None:
    def is_accepted(rng: Generator, n: int) -> Array:
        return rejection.trial(rng, n, *rejection.gamma_under_cauchy(shape))[1]

    mode = shape - 1
    mass = np.exp(special.gammaln(shape) + mode - special.xlogy(mode, mode))
    verify.estimator(is_accepted, mean=mass / (np.pi * np.sqrt(2 * shape - 1)), bounds=(0, 1))


@plain
@FEW
@verify.for_all(target=targets.bounded(dimension=(1, 2)))
def test_rejection_from_a_box(target: targets.Family) -> None:
    d = target.dimension

    def rejection_from_a_box(rng: Generator, n: int) -> Array:
        # No coordinate of these targets has a density above 5.
        return rejection.sample(
            rng,
            n,
            target.log_density,
            lambda rng, n: rng.random((n, d)),
            lambda z: np.full(len(z), d * np.log(5)),
        )

    verify.distribution(rejection_from_a_box, target, draws=10_000)


@plain
def test_an_envelope_below_the_density_is_an_error() -> None:
    with pytest.raises(ValueError, match="does not cover"):
        rejection.sample(default_rng(0), 1000, lambda z: np.log(1.1 * z), Generator.random, np.zeros_like)


def _normal(z: Array) -> Array:
    return -(z**2) / 2


@adaptive
@pytest.mark.parametrize(
    ("law", "derivative", "knots"),
    [
        pytest.param(stats.norm(), np.negative, [-2, 0, 0.5], id="flat segment and infinite ends"),
        pytest.param(stats.uniform(-1, 3), np.zeros_like, [0, 1], id="flat everywhere"),
        pytest.param(stats.laplace(), lambda z: -np.sign(z), [-3, -1, 2], id="parallel tangents"),
        pytest.param(stats.gamma(3), lambda z: 2 / z - 1, [0.5, 6], id="half line"),
        pytest.param(stats.beta(2, 5), lambda z: 1 / z - 4 / (1 - z), [0.6], id="one knot"),
    ],
)
def test_first_draws_of_adaptive_rejection(law: Any, derivative: Any, knots: list[float]) -> None:
    """A refined envelope hides its faults, so this starts afresh every thousand draws."""

    def adaptive_rejection_sampling(rng: Generator, n: int) -> Array:
        fresh = partial(adaptive_rejection.sample, rng, 1000, law.logpdf, derivative, knots, law.support())
        return np.concatenate([fresh() for _ in range(0, n, 1000)])[:n]

    verify.distribution(adaptive_rejection_sampling, law, draws=50_000)


@adaptive
@FEW
@verify.for_all(target=targets.log_concave(dimension=1), log_constant=st.floats(-2000, 2000))
def test_adaptive_rejection(target: targets.Gaussian, log_constant: float) -> None:
    sampler = adaptive_rejection.AdaptiveRejection(
        lambda z: target.log_density(z[:, None]) + log_constant, target.grad, knots=[-20, 20]
    )
    verify.distribution(sampler.sample, target)


@adaptive
def test_the_envelope_tightens_in_log_space() -> None:
    sampler = adaptive_rejection.AdaptiveRejection(
        lambda z: _normal(z) - 5000, np.negative, knots=[-60, 1e-6]
    )
    verify.distribution(sampler.sample, stats.norm())

    rng = default_rng(0)
    sampler.sample(rng, 50_000)
    z, log_envelope = sampler.envelope.sample(rng, 10_000)
    acceptance = np.exp(_normal(z) - 5000 - log_envelope).mean()
    assert acceptance > 0.9, f"after refinement only {acceptance:.0%} of proposals are accepted"


@adaptive
def test_the_envelope_is_the_lowest_tangent() -> None:
    knots = np.array([-2, -0.3, 0, 1.5])
    envelope = adaptive_rejection.AdaptiveRejection(_normal, np.negative, knots).envelope
    z, log_envelope = envelope.sample(default_rng(0), 1000)
    tangents = knots**2 / 2 - knots * z[:, None]
    np.testing.assert_allclose(log_envelope, tangents.min(axis=1), atol=1e-9)


@adaptive
def test_the_envelope_finds_where_the_support_ends() -> None:
    law = stats.beta(3, 3)
    sampler = adaptive_rejection.AdaptiveRejection(
        law.logpdf, lambda z: 2 / z - 2 / (1 - z), [0.4999, 0.5001]
    )
    sampler.sample(default_rng(0), 1000)
    assert np.isfinite([sampler.low, sampler.high]).all(), "nearly flat tails were not cut off"
    verify.distribution(sampler.sample, law)


@adaptive
def test_a_density_that_is_not_log_concave_is_an_error() -> None:
    cauchy = partial(adaptive_rejection.AdaptiveRejection, stats.cauchy.logpdf, lambda z: -2 * z / (1 + z**2))
    with pytest.raises(ValueError, match="not log-concave"):
        cauchy(knots=[-5, -1, 1])
    seems_concave = cauchy(knots=[-1, 1])
    with pytest.raises(ValueError, match="not log-concave"):
        seems_concave.sample(default_rng(0), 100)
