"""The reference samplers and their parts, to rounding error: PRML sections 11.1 to 11.5."""

from functools import partial

import numpy as np
import pytest
from hypothesis import example, settings
from hypothesis import strategies as st
from numpy.random import Generator
from scipy import special, stats

import verify
from reference import (
    box_muller,
    cauchy,
    cholesky,
    gibbs,
    hamiltonian,
    inverse_cdf,
    mala,
    metropolis_hastings,
    over_relaxation,
    random_walk,
    rejection,
)
from reference.envelope import Envelope
from verify import exact, targets
from verify.core import Array
from verify.core.kernels import Step
from verify.suite.examples import SKEWED, STEP_SIZES, TILTED

SOME = settings(max_examples=3)
SCALES = st.floats(0.1, 10)
SMALL_TABLES = targets.finite(dimension=(1, 2), levels=(2, 4))
sampler = pytest.mark.sampler


def _check_chain(step: Step, target: targets.Categorical, *, reversible: bool = True) -> None:
    def one_chain(rng: Generator, state: Array) -> Array:
        return step(rng, state[None])[0]

    exact.finite_chain(
        one_chain, target.states, np.exp(target.log_density(target.states)), reversible=reversible
    )


def _table_conditionals(target: targets.Categorical) -> list[Step]:
    def conditional(i: int, rng: Generator, x: Array) -> Array:
        options = x.repeat(target.levels, axis=0)
        options[:, i] = np.arange(target.levels)
        return rng.choice(target.levels, size=1, p=special.softmax(target.log_density(options)))

    return [partial(conditional, i) for i in range(target.dimension)]


@sampler("metropolis_hastings")
@SOME
@verify.for_all(target=SMALL_TABLES, lean=st.floats(0.1, 0.45))
def test_finite_metropolis_hastings(target: targets.Categorical, lean: float) -> None:
    chances = np.array([lean, 0.4, 0.6 - lean])  # of a step down, of none and of one up
    step = metropolis_hastings.kernel(
        target.log_density,
        lambda rng, x: x + rng.choice([-1, 0, 1], size=x.shape, p=chances),
        lambda to, start: np.log(chances[to - start + 1]).sum(axis=1),
    )
    _check_chain(step, target)


@sampler("gibbs")
@SOME
@verify.for_all(target=targets.finite(dimension=2, levels=(2, 3)))
def test_finite_gibbs(target: targets.Categorical) -> None:
    _check_chain(gibbs.random_scan(_table_conditionals(target)), target)
    _check_chain(gibbs.fixed_scan(_table_conditionals(target)), target, reversible=False)


@sampler("random_walk")
def test_lazy_walk_on_a_ring() -> None:
    def step(rng: Generator, z: int) -> Array:
        return random_walk.step(rng, np.array(z)) % 6

    exact.finite_chain(step, range(6), np.ones(6))


@sampler("metropolis_hastings")
@SOME
@verify.for_all(target=targets.smooth(), step_size=STEP_SIZES)
def test_metropolis_flux(target: targets.Family, step_size: float) -> None:
    exact.detailed_balance(metropolis_hastings.gaussian_walk(target.log_density, step_size), target)


@sampler("metropolis_hastings")
@SOME
@verify.for_all(target=targets.positive(), step_size=STEP_SIZES)
def test_log_scale_walk_flux(target: targets.Family, step_size: float) -> None:
    step = metropolis_hastings.kernel(
        target.log_density,
        lambda rng, x: x * rng.lognormal(0, step_size, x.shape),
        lambda to, start: -np.log(to).sum(axis=1),  # the rest of the density is symmetric
    )
    exact.detailed_balance(step, target)


@sampler("mala")
@SOME
@example(target=SKEWED, step_size=0.9)
@verify.for_all(target=targets.smooth(), step_size=st.floats(0.3, 1))
def test_mala_flux(target: targets.Family, step_size: float) -> None:
    exact.detailed_balance(mala.kernel(target.log_density, target.grad, step_size), target)


@sampler("hamiltonian")
@SOME
@verify.for_all(target=targets.gaussians(), step_size=st.floats(0.1, 0.5), steps=st.integers(1, 4))
def test_hamiltonian_flux(target: targets.Gaussian, step_size: float, steps: int) -> None:
    """On a Gaussian one momentum leads to each point, unless the trajectory is half a period long."""
    narrowest = np.linalg.eigvalsh(target.covariance)[0] ** 0.5
    exact.detailed_balance(
        hamiltonian.kernel(target.log_density, target.grad, step_size * narrowest, steps), target
    )


@sampler("hamiltonian")
@SOME
@example(target=SKEWED, steps=3)
@verify.for_all(target=targets.smooth(), steps=st.integers(1, 5))
def test_leapfrog(target: targets.Family, steps: int) -> None:
    def leapfrog(z: Array, r: Array, step_size: float) -> tuple[Array, Array]:
        return hamiltonian.leapfrog(z, r, target.grad, step_size, steps)

    exact.gradient(target.grad, target)
    exact.integrator(leapfrog, target, step_size=0.1)


@sampler("gibbs")
@SOME
@example(target=TILTED)
@verify.for_all(target=targets.gaussians(2))
def test_gibbs_flux(target: targets.Gaussian) -> None:
    exact.detailed_balance(gibbs.random_scan(gibbs.bivariate_normal(target.mean, target.covariance)), target)


@sampler("over_relaxation")
@SOME
@example(target=TILTED, alpha=-0.9)
@verify.for_all(target=targets.gaussians(2), alpha=st.floats(-0.99, 0.99))
def test_over_relaxation_flux(target: targets.Gaussian, alpha: float) -> None:
    updates = over_relaxation.bivariate_normal(target.mean, target.covariance, alpha)
    exact.detailed_balance(gibbs.random_scan(updates), target)


@sampler("gibbs")
@SOME
@verify.for_all(x=st.floats(-3, 3), s0=SCALES, a=st.floats(1, 5), b=SCALES)
def test_normal_gamma_conditionals(x: float, s0: float, a: float, b: float) -> None:
    mu0 = 0.7

    def log_joint(theta: Array) -> Array:
        mu, tau = theta.T
        return (a - 0.5) * np.log(tau) - tau * (b + (x - mu) ** 2 / 2) - (mu - mu0) ** 2 / (2 * s0)

    def mean_given(theta: Array) -> object:
        mean, variance = gibbs.mean_conditional(theta[1], np.array(x), mu0, s0)
        return stats.norm(mean, np.sqrt(variance))

    def precision_given(theta: Array) -> object:
        shape, rate = gibbs.precision_conditional(theta[0], np.array(x), a, b)
        return stats.gamma(shape, scale=1 / rate)

    # The draws only say where to compare the densities, so the prior serves.
    joint = verify.Target(
        lambda rng, n: np.c_[rng.normal(mu0, s0**0.5, n), rng.gamma(a, 1 / b, n)], log_joint
    )
    exact.conditional(mean_given, joint, 0)
    exact.conditional(precision_given, joint, 1)


@sampler("inverse_cdf")
@SOME
@verify.for_all(rate=SCALES)
def test_exponential_transform(rate: float) -> None:
    exact.transform(partial(inverse_cdf.exponential_quantile, rate=rate), stats.expon(scale=1 / rate))


@sampler("cauchy")
@SOME
@verify.for_all(location=st.floats(-10, 10), scale=SCALES)
def test_cauchy_transform(location: float, scale: float) -> None:
    exact.transform(partial(cauchy.quantile, location=location, scale=scale), stats.cauchy(location, scale))


@sampler("box_muller")
def test_box_muller_transform() -> None:
    def from_the_disc(u: Array) -> Array:
        radius, angle = np.sqrt(u[:, 0]), 2 * np.pi * u[:, 1]
        return np.stack(box_muller.transform(radius * np.cos(angle), radius * np.sin(angle)), axis=1)

    exact.transform(from_the_disc, stats.multivariate_normal([0, 0]))


@sampler("cholesky")
@SOME
@example(target=TILTED)
@verify.for_all(target=targets.gaussians((2, 4)))
def test_cholesky_transform(target: targets.Gaussian) -> None:
    def correlate(u: Array) -> Array:
        return cholesky.transform(special.ndtri(u), target.mean, target.covariance)

    exact.transform(correlate, stats.multivariate_normal(target.mean, target.covariance))


@sampler("rejection")
@SOME
@verify.for_all(shape=st.floats(1, 50))
def test_cauchy_covers_gamma(shape: float) -> None:
    log_density, propose, log_envelope = rejection.gamma_under_cauchy(shape)
    exact.envelope(verify.Target(propose, log_envelope), log_density)


@sampler("adaptive_rejection")
@SOME
@verify.for_all(left=st.floats(-3, -0.2), middle=st.floats(-0.1, 0.1), right=st.floats(0.2, 3))
def test_tangents_cover_a_logistic(left: float, middle: float, right: float) -> None:
    law, knots = targets.Logistic(), np.array([[left], [middle], [right]])
    tangents = Envelope(knots[:, 0], law.log_density(knots), law.grad(knots)[:, 0], -np.inf, np.inf)

    def log_envelope(z: Array) -> Array:
        return (tangents.log_heights - tangents.rates * tangents.directions * (z - tangents.peaks)).min(
            axis=1
        )

    exact.envelope(verify.Target(lambda rng, n: tangents.sample(rng, n)[0][:, None], log_envelope), law)
