"""Every exact check: pytest tests/benchmarks/test_exact.py -n0"""

import numpy as np
import pytest
from scipy import stats

import verify
from tests.exact import finite_steps, kernels
from tests.exact.test_distribution import orders
from tests.exact.test_parts import box_muller, leapfrog
from verify import exact

TARGET = kernels.logistic(10)
ISING = finite_steps.ising(3)
CHECKS = {
    "transition_matrix": lambda: exact.transition_matrix(finite_steps.random_scan, ISING[0]),
    "finite_chain": lambda: exact.finite_chain(finite_steps.random_scan, *ISING),
    "detailed_balance": lambda: exact.detailed_balance(*kernels.mala(0), seed=0),
    "distribution": lambda: exact.distribution(lambda rng: rng.permutation(6), orders(6)),
    "gradient": lambda: exact.gradient(TARGET.grad, TARGET, seed=0),
    "integrator": lambda: exact.integrator(leapfrog(TARGET.grad), TARGET, seed=0),
    "conditional": lambda: exact.conditional(lambda x: stats.logistic(), TARGET, 0, seed=0),
    "envelope": lambda: exact.envelope(stats.cauchy(), stats.norm(), log_bound=np.log(2), seed=0),
    "transform": lambda: exact.transform(box_muller, stats.multivariate_normal([0, 0]), seed=0),
}
FAULTS = {
    "Hastings term": kernels.mala(1e-6),
    "acceptance exponent": kernels.walk(1e-6, dimension=10),
    "conditional variance": kernels.gibbs(1e-6),
}


@pytest.mark.parametrize("check", CHECKS)
def test_pass(benchmark, check):
    benchmark(CHECKS[check])


@pytest.mark.parametrize("fault", FAULTS)
def test_one_part_in_a_million(benchmark, fault):
    benchmark(pytest.raises, verify.Failure, exact.detailed_balance, *FAULTS[fault], seed=0)
