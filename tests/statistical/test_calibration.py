"""At alpha = 0.05, correct code fails in at most 5% of runs."""

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import assert_calibrated

N1, N3 = kit.normal(1), kit.normal(3)
COVARIANCE = kit.autoregressive(4, 0.8)
REVERSIBLE = {
    "walk": (kit.walk(N3.log_density, 1.0), N3),
    "short steps": (kit.walk(N1.log_density, 0.05), N1),
    "random-scan Gibbs": (kit.gibbs(COVARIANCE), kit.correlated(COVARIANCE)),
    "heavy tails": (kit.walk(kit.student(1, 2).log_density, 2.0), kit.student(1, 2)),
    "ties": (
        lambda rng, x: np.where(rng.random(x.shape) < 0.3, rng.poisson(0.7, x.shape), x),
        stats.poisson(0.7),
    ),
    "one step size for all rows": (lambda rng, x: kit.walk(N3.log_density, rng.uniform(0.1, 3))(rng, x), N3),
    "reflection": (lambda rng, x: -x, N3),
}


@pytest.mark.parametrize("check", [verify.invariance, verify.detailed_balance])
@pytest.mark.parametrize("name", REVERSIBLE)
def test_reversible_kernels(check, name):
    assert_calibrated(check, *REVERSIBLE[name])


@pytest.mark.parametrize("stride", [1e-2, 1e-4])
def test_a_drift_that_only_rare_long_jumps_undo(stride):
    assert_calibrated(verify.invariance, lambda rng, x: (x + stride) % 1, kit.cube(1), runs=300, draws=64)


def test_a_sweep():
    assert_calibrated(verify.invariance, kit.gibbs(COVARIANCE, sweep=True), kit.correlated(COVARIANCE))


def test_an_ensemble():
    assert_calibrated(
        verify.invariance, verify.ensemble(kit.stretch(N3.log_density), walkers=8), N3, draws=64
    )


def test_carried_state():
    step = kit.walk(N3.log_density, 1.0)
    kernel = verify.Kernel(
        lambda rng, x: [x], lambda rng, state: [step(rng, state[0])], lambda state: state[0]
    )
    assert_calibrated(verify.invariance, kernel, N3)


def test_vector_draws():
    target = kit.correlated(COVARIANCE)
    assert_calibrated(verify.distribution, target.sample, target)


def test_draws_with_a_statistic_of_the_user():
    assert_calibrated(verify.distribution, lambda rng, n: rng.normal(size=n), stats.norm(), statistics=np.sin)


def test_a_posterior():
    assert_calibrated(verify.posterior, kit.poisson_update(), **kit.poisson_model(4))


def test_a_consistent_target():
    assert_calibrated(verify.self_consistency, kit.gamma(2, 2))


@pytest.mark.parametrize("correlation", [0.3, -0.3])
def test_mixing_at_the_edge_of_its_tolerance(correlation):
    def step(rng, x):
        # Every function of the state keeps exactly this correlation, in size.
        kept = rng.random((len(x), 1)) < abs(correlation)
        return np.where(kept, np.sign(correlation) * x, rng.standard_normal(x.shape))

    assert_calibrated(verify.mixing, step, N3, steps=1, tolerance=0.3, draws=1000)


@pytest.mark.parametrize(
    ("estimate", "claim"),
    [
        (lambda rng, n: rng.random(n) < 0.002, {"mean": 0.002, "bounds": (0, 1)}),
        (lambda rng, n: rng.random(n) < 0.002, {"mean": 0.002, "variance": 0.002 * 0.998}),
        (lambda rng, n: rng.lognormal(0, 2, n), {"mean": np.e**2, "variance": np.e**8 - np.e**4}),
        (lambda rng, n: rng.random(n), {"mean": 0.5, "variance": 1 / 12, "bounds": (0, 1)}),
    ],
)
def test_skewed_estimators(estimate, claim):
    assert_calibrated(verify.estimator, estimate, runs=400, **claim)
