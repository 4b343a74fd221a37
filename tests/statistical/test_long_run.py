"""A pass speaks of the law that a kernel settles on, and a run that cannot is no pass."""

import re

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import assert_usually_caught, failure, undecided

N1 = kit.normal(1)


def autoregression(kept, centre=0.0, spread=1.0):
    return lambda rng, x: (
        centre + kept * (x - centre) + spread * np.sqrt(1 - kept**2) * rng.normal(size=x.shape)
    )


def long_run_shift(result):
    return float(re.search(r"In the long run .* by about ([\d.]+)", result.rules_out).group(1))


@pytest.mark.parametrize("kept", [0.5, 0.99])
def test_the_stated_long_run_shift(kept):
    shift = long_run_shift(verify.invariance(autoregression(kept), N1, draws=2000, seed=0))
    assert shift <= 1
    assert_usually_caught(verify.invariance, autoregression(kept, shift), N1, draws=2000, runs=30)


def test_short_steps_prolong_a_run_until_a_wide_coordinate_is_tested():
    def density(scale):
        return lambda x: N1.log_density(x / [1, scale])

    target = verify.Target(lambda rng, n: rng.normal(0, [1, 20], (n, 2)), density(20))
    result = verify.detailed_balance(kit.walk(density(20), 1.5), target, draws=2000, seed=1)
    assert result.draws > 5000
    assert long_run_shift(result) <= 1
    failure(verify.detailed_balance, kit.walk(density(np.inf), 1.5), target, draws=2000)


@pytest.mark.parametrize("spread", [1, 10])
def test_tiny_steps_rule_out_nothing(spread):
    result = undecided(verify.invariance, autoregression(1 - 1e-9, spread=spread), N1, draws=2000)
    assert "moves too little" in result.summary
    assert result.draws < 20_000


def test_a_drift_too_small_to_prove_is_no_pass():
    result = undecided(verify.invariance, lambda rng, x: x * (1 - 1e-6), N1, draws=500)
    assert "still suspicious" in result.summary
    assert "log density is too high" in result.details[0]


def test_coordinates_that_the_run_says_nothing_of_are_named():
    def sample(rng, n):
        return {name: rng.normal(size=n) for name in ("fast", "slow", "still")} | {"one": np.ones(n)}

    def step(rng, x):
        return x | {
            "fast": autoregression(0)(rng, x["fast"]),
            "slow": autoregression(1 - 1e-9)(rng, x["slow"]),
        }

    result = verify.invariance(step, verify.Target(sample), seed=1, draws=2000)
    assert "law of x['still'], which never moved" in result.details[1]
    assert "law of x['slow'], which moved too little" in result.details[2]
    assert result.draws < 10_000


def test_a_walk_in_many_dimensions_says_what_it_can():
    target = kit.normal(1000)
    result = verify.invariance(kit.walk(target.log_density, 0.02), target, seed=1, draws=1000)
    assert "all coordinates at once" in result.rules_out


def test_noise_of_scale_zero_does_not_keep_a_run_suspicious():
    law = verify.Target(lambda rng, n: rng.standard_normal((n, 3)) * (rng.random((n, 3)) < 0.3))
    result = verify.invariance(
        lambda rng, x: rng.normal(0, rng.random(x.shape) < 0.3), law, draws=5000, seed=0
    )
    assert result.draws < 20_000


def only_the_mean(rng, mean, precision, y):
    variance = 1 / (1 + 10 * precision)
    return rng.normal(variance * precision * y.sum(1), np.sqrt(variance))


def observe(rng, mean, precision):
    return rng.normal(mean[:, None], precision[:, None] ** -0.5, (len(mean), 10))


def test_a_parameter_that_never_moves_is_named_unless_it_is_left_out():
    def step(rng, theta, y):
        return theta | {"mean": only_the_mean(rng, **theta, y=y)}

    model = {
        "prior": lambda rng, n: {"mean": rng.normal(size=n), "precision": rng.gamma(3, 1 / 3, n)},
        "simulate": lambda rng, theta: observe(rng, **theta),
        "draws": 500,
    }
    assert "never moves theta['precision']" in undecided(verify.posterior, step, **model).summary
    for updates in ("mean", ["mean"], {"mean"}):
        assert verify.posterior(step, updates=updates, seed=1, **model).passed
    undecided(verify.posterior, step, updates=["precision"], **model)


def test_updates_may_list_columns():
    def step(rng, theta, y):
        return np.c_[only_the_mean(rng, *theta.T, y), theta[:, 1]]

    model = {
        "prior": lambda rng, n: np.c_[rng.normal(size=n), rng.gamma(3, 1 / 3, n)],
        "simulate": lambda rng, theta: observe(rng, *theta.T),
        "draws": 500,
    }
    assert "theta[1]" in undecided(verify.posterior, step, **model).summary
    for updates in (0, [0], np.arange(1), [-2]):
        assert verify.posterior(step, updates=updates, seed=1, **model).passed


def test_a_narrow_posterior_is_not_taken_for_short_steps():
    def simulate(rng, theta):
        design = rng.choice([-1, 1], theta.shape) * rng.lognormal(0, 2, theta.shape)
        return np.c_[design, design * (theta + 1e-4 * rng.standard_normal(theta.shape))]

    def stepping(kept):
        def step(rng, theta, data):
            centre = data[:, 1:] / data[:, :1] / (1 + 1e-8)
            return autoregression(kept, centre, 1e-4)(rng, theta)

        return step

    model = {"prior": stats.norm(), "simulate": simulate, "draws": 4000}
    assert long_run_shift(verify.posterior(stepping(0.8), seed=1, **model)) <= 1
    assert "moves too little" in undecided(verify.posterior, stepping(1 - 1e-6), **model).summary
