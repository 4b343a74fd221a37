"""Every reference loop: pytest tests/benchmarks/test_reference.py -n0"""

from functools import partial

import numpy as np
import pytest

from reference import (
    adaptive_rejection,
    ancestral,
    box_muller,
    cauchy,
    cholesky,
    gibbs,
    hamiltonian,
    importance,
    importance_resampling,
    inverse_cdf,
    mala,
    metropolis_hastings,
    monte_carlo,
    over_relaxation,
    partition_ratio,
    random_walk,
    rejection,
    slice_sampling,
    stretch,
)
from tests.benchmarks.reference_speed import CHAINS, COVARIANCE, DIMENSION, grad, log_density

DRAWS = 100_000
normal = np.random.Generator.standard_normal
POOL = {"log_density": lambda z: -z * z, "propose": normal, "log_proposal": lambda z: -z * z / 2, "size": 10}
NETWORK = {"a": ([], normal), "b": (["a"], lambda rng, n, a: a + normal(rng, n))}
PAIR = np.zeros(2), COVARIANCE[:2, :2]

SAMPLERS = {
    "monte_carlo": partial(monte_carlo.estimate, f=np.square, sample=normal, size=10),
    "inverse_cdf": partial(inverse_cdf.sample, quantile=inverse_cdf.exponential_quantile),
    "cauchy": cauchy.sample,
    "box_muller": box_muller.sample,
    "cholesky": partial(cholesky.sample, mean=np.zeros(DIMENSION), covariance=COVARIANCE),
    "rejection": partial(rejection.gamma, shape=3),
    "adaptive_rejection": partial(
        adaptive_rejection.sample, log_density=lambda z: -z * z / 2, derivative=np.negative, knots=[-1, 1]
    ),
    "importance": partial(importance.estimate, f=np.square, **POOL),
    "importance self-normalised": partial(importance.self_normalised, f=np.square, **POOL),
    "importance_resampling": partial(importance_resampling.sample, **POOL),
    "partition_ratio": partial(
        partition_ratio.estimate,
        energy=np.square,
        base_energy=lambda z: z * z / 2,
        sample_base=normal,
        size=10,
    ),
    "ancestral": partial(ancestral.sample, network=NETWORK),
    "random_walk": partial(random_walk.sample, steps=10),
}
KERNELS = {
    "metropolis_hastings": (metropolis_hastings.gaussian_walk(log_density, 0.5), (CHAINS, DIMENSION)),
    "mala": (mala.kernel(log_density, grad, 0.5), (CHAINS, DIMENSION)),
    "hamiltonian": (hamiltonian.kernel(log_density, grad, 0.5, 10), (CHAINS, DIMENSION)),
    "slice_sampling": (slice_sampling.kernel(log_density, 1.0), (CHAINS, DIMENSION)),
    "stretch": (stretch.kernel(log_density), (CHAINS // 20, 20, DIMENSION)),
    "gibbs fixed scan": (gibbs.fixed_scan(gibbs.bivariate_normal(*PAIR)), (CHAINS, 2)),
    "gibbs random scan": (gibbs.random_scan(gibbs.bivariate_normal(*PAIR)), (CHAINS, 2)),
    "gibbs normal-gamma": (gibbs.fixed_scan(gibbs.normal_gamma(1.0, 0, 1, 2, 2)), (CHAINS, 2)),
    "over_relaxation": (gibbs.fixed_scan(over_relaxation.bivariate_normal(*PAIR, -0.5)), (CHAINS, 2)),
}


@pytest.mark.benchmark(group=f"{DRAWS:,} reference draws", max_time=0.2)
@pytest.mark.parametrize("name", SAMPLERS)
def test_sampler(benchmark, name):
    draws = benchmark(SAMPLERS[name], np.random.default_rng(0), DRAWS)
    assert len(draws["b"] if name == "ancestral" else draws) == DRAWS


@pytest.mark.benchmark(group=f"one reference step of {CHAINS:,} chains", max_time=0.2)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(benchmark, name):
    step, shape = KERNELS[name]
    rng = np.random.default_rng(0)
    x = rng.random(shape)
    assert (benchmark(step, rng, x) != x).any()
