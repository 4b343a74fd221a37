"""Every statistical check at its defaults: pytest tests/benchmarks/test_checks.py"""

import contextlib

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from verify.core import scope

N5 = kit.normal(5)
WALK = kit.walk(N5.log_density, 1.0)


def normals(rng, n):
    return rng.standard_normal(n)


def one_chain(rng, x):
    proposal = x + rng.standard_normal(5)
    return proposal if rng.random() < np.exp((x @ x - proposal @ proposal) / 2) else x


def generated(power):
    @verify.for_all(target=verify.targets.smooth())
    def test(target):
        verify.invariance(kit.walk(target.log_density, 1.0, power if target.dimension > 1 else 1), target)

    with scope.entered(scope.Scope(0, "benchmark")), contextlib.suppress(verify.Failure):
        test()


CHECKS = {
    "distribution": lambda: verify.distribution(normals, stats.norm(), seed=0),
    "distribution of vectors": lambda: verify.distribution(N5.sample, N5, seed=0),
    "invariance": lambda: verify.invariance(WALK, N5, seed=0),
    "detailed_balance": lambda: verify.detailed_balance(WALK, N5, seed=0),
    "per_chain": lambda: verify.invariance(verify.per_chain(one_chain), N5, seed=0),
    "Kernel": lambda: verify.invariance(verify.Kernel(lambda rng, x: x, WALK, lambda x: x), N5, seed=0),
    "ensemble": lambda: verify.invariance(
        verify.ensemble(kit.stretch(N5.log_density), walkers=16), N5, seed=0
    ),
    "mixing": lambda: verify.mixing(WALK, N5, steps=100, seed=0),
    "posterior": lambda: verify.posterior(kit.normal_update(), seed=0, **kit.normal_model(10)),
    "estimator": lambda: verify.estimator(normals, mean=0, variance=1, seed=0),
    "self_consistency": lambda: verify.self_consistency(N5, seed=0),
    "for_all, 20 examples": lambda: generated(power=1),
    "for_all, shrinking a failure": lambda: generated(power=0.7),
}
MILLION = {
    "distribution": lambda: verify.distribution(normals, stats.norm(), draws=10**6, seed=0),
    "kstest": lambda: stats.kstest(normals(np.random.default_rng(0), 10**6), stats.norm().cdf),
}


@pytest.mark.benchmark(group="statistical checks")
@pytest.mark.parametrize("name", CHECKS)
def test_check(benchmark, name):
    benchmark(CHECKS[name])


@pytest.mark.benchmark(group="a million normal draws")
@pytest.mark.parametrize("name", MILLION)
def test_a_million_draws(benchmark, name):
    benchmark.extra_info["peer"] = name == "kstest"
    benchmark(MILLION[name])
