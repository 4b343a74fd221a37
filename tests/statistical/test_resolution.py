"""A fault of the size that a pass states is caught 9 times in 10."""

import re

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import assert_usually_caught, failures

N3 = kit.normal(3)
LAST = np.array([0, 0, 1])
CASES = {
    "walk": (verify.invariance, kit.walk(N3.log_density, 1.2), N3, {}),
    "short steps": (verify.invariance, kit.walk(N3.log_density, 0.05), N3, {}),
    "reversal": (verify.detailed_balance, kit.hamiltonian(N3, 0.5, 3), N3, {}),
    "draws": (verify.distribution, N3.sample, N3, {}),
    "ensemble": (verify.invariance, kit.stretch(N3.log_density), N3, {"walkers": 8}),
}


def wrap(step, extras):
    return verify.ensemble(step, **extras) if extras else step


def stated(result, pattern):
    return float(re.search(pattern, result.rules_out).group(1))


@pytest.mark.parametrize("name", CASES)
def test_the_stated_shift(name):
    check, good, target, extras = CASES[name]
    shift = check(wrap(good, extras), target, draws=400, seed=0).resolution
    assert_usually_caught(check, wrap(lambda rng, x: good(rng, x) + shift * LAST, extras), target, draws=400)


@pytest.mark.parametrize("name", ["walk", "reversal", "draws"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_stated_change_of_spread(name, sign):
    check, good, target, _ = CASES[name]
    change = sign * stated(check(good, target, draws=1000, seed=0), r"spread by ([\d.]+)%") / 100
    assert_usually_caught(
        check, lambda rng, x: good(rng, x) * (1 + change * LAST), target, draws=1000, runs=40
    )


def test_the_statement_is_not_far_too_modest():
    check, good, target, _ = CASES["walk"]
    shift = check(good, target, draws=400, seed=0).resolution
    assert failures(check, lambda rng, x: good(rng, x) + shift / 3 * LAST, target, draws=400, runs=40) < 20


def test_the_stated_shift_of_a_posterior():
    good, model = kit.normal_update(), kit.normal_model(3)
    shift = verify.posterior(good, draws=400, seed=0, **model).resolution
    assert_usually_caught(verify.posterior, lambda *given: good(*given) + shift, draws=400, runs=30, **model)


@pytest.mark.parametrize("limit", [{"variance": 1 / 12}, {"variance": 30}, {"bounds": (-50, 50)}])
def test_the_stated_bias(limit):
    result = verify.estimator(lambda rng, n: rng.random(n), mean=0.5, draws=400, seed=0, **limit)
    bias = stated(result, r"bias of ([\d.]*\d)")
    assert_usually_caught(
        verify.estimator, lambda rng, n: rng.random(n) + bias, mean=0.5, draws=400, runs=200, **limit
    )


def test_the_stated_correlation():
    def keeping(correlation):
        kept = correlation * LAST
        return lambda rng, x: kept * x + np.sqrt(1 - kept**2) * rng.standard_normal(x.shape)

    result = verify.mixing(keeping(0), N3, steps=1, seed=0)
    assert_usually_caught(verify.mixing, keeping(stated(result, r"correlation of ([\d.]+)")), N3, steps=1)


@pytest.mark.parametrize(
    "check",
    [
        lambda **options: verify.invariance(kit.walk(N3.log_density, 1.2), N3, **options),
        lambda **options: verify.distribution(lambda rng, n: rng.normal(size=n), stats.norm(), **options),
        lambda **options: verify.estimator(lambda rng, n: rng.random(n), mean=0.5, bounds=(0, 1), **options),
        lambda **options: verify.mixing(lambda rng, x: N3.sample(rng, len(x)), N3, steps=1, **options),
    ],
)
def test_a_resolution_can_be_asked_for(check):
    coarse, fine = (check(resolution=wanted, seed=1) for wanted in (0.1, 0.02))
    assert 0.05 < coarse.resolution <= 0.1
    assert 0.01 < fine.resolution <= 0.02
    assert fine.draws > 8 * coarse.draws
    with pytest.raises(verify.UsageError, match="coarser"):
        check(resolution=1e-7, seed=1)


@pytest.mark.parametrize("dimension", [1, 60])
def test_a_correct_run_costs_little_more_than_its_draws(dimension):
    target = kit.correlated(kit.autoregressive(dimension, 0.7))
    spent = [verify.distribution(target.sample, target, draws=1000, seed=seed).draws for seed in range(15)]
    assert np.median(spent) < 1500


@pytest.mark.parametrize("chance", [0.05, 0.002])
@pytest.mark.parametrize("refreshed", [1, 0.2])
def test_the_stated_shift_of_a_discrete_coordinate(chance, refreshed):
    def kernel(shift):
        def step(rng, x):
            x = np.where(rng.random(x.shape) < refreshed, rng.random(x.shape) < chance, x)
            return x | (rng.random(x.shape) < LAST * shift * np.sqrt(chance / (1 - chance)))

        return step

    law = stats.bernoulli([chance] * 3)
    shift = verify.invariance(kernel(0), law, draws=8000, seed=0).resolution
    assert_usually_caught(verify.invariance, kernel(shift), law, draws=8000, runs=30)


def test_the_stated_shift_of_carried_state_may_build_up_over_its_steps():
    def kernel(shift):
        return verify.Kernel(
            lambda rng, x: x,
            lambda rng, x: 0.98 * x + 0.0396**0.5 * rng.standard_normal(x.shape) + shift,
            np.array,
        )

    result = verify.detailed_balance(kernel(0), N3, draws=8000, seed=0)
    assert "in 7 steps" in result.rules_out
    each = result.resolution / np.sum(0.98 ** np.arange(7))
    assert_usually_caught(verify.detailed_balance, kernel(each * LAST), N3, draws=8000, runs=30)


def test_the_stated_shift_when_rows_share_a_choice():
    def scan(shift):
        def step(rng, x):
            index = rng.integers(3)
            x[:, index] = rng.standard_normal(len(x)) + 3 * shift * LAST[index]
            return x

        return step

    shift = verify.invariance(scan(0), N3, draws=1000, seed=0).resolution
    assert_usually_caught(verify.invariance, scan(shift), N3, draws=1000, runs=20)


@pytest.mark.parametrize("chance", [0.01, 0.001, 0.0002])
def test_the_stated_bias_of_a_rare_event(chance):
    claim = {"mean": chance, "bounds": (0, 1), "draws": 10_000}
    result = verify.estimator(lambda rng, n: rng.random(n) < chance, seed=0, **claim)
    bias = stated(result, r"bias of ([\d.e-]*\d)")
    assert_usually_caught(verify.estimator, lambda rng, n: rng.random(n) < chance + bias, **claim)
