"""The reference samplers beside their peers: python -m tests.benchmarks.reference_speed

A ratio is the peer's time over ours, so above 1 is faster. It is CPU time, except against BlackJAX,
which may use every core and is timed by the wall clock. Those rows need BlackJAX installed.
"""

import math
import time
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.stats.sampling import TransformedDensityRejection

from reference import adaptive_rejection, box_muller, cauchy, cholesky, hamiltonian, mala, metropolis_hastings

CHAINS, DIMENSION, TRANSITIONS, LEAPFROG_STEPS = 10_000, 5, 20, 10
STEP_SIZE = 0.5
DRAWS = 1_000_000
COVARIANCE = 0.5 ** abs(np.subtract.outer(np.arange(DIMENSION), np.arange(DIMENSION)))
NEGATIVE_PRECISION = -np.linalg.inv(COVARIANCE)


def ratio(ours, peer, rounds=15, clock=time.process_time):
    """The best time of each, from calls that alternate. The first round also compiles."""
    best = {ours: np.inf, peer: np.inf}
    for _ in range(rounds):
        for loop in best:
            started = clock()
            loop()
            best[loop] = min(best[loop], clock() - started)
    return best[peer] / best[ours]


def grad(x):
    return x @ NEGATIVE_PRECISION


def log_density(x):
    return np.einsum("ij,ij->i", x, grad(x)) / 2


def kernel_rows():
    import blackjax
    import jax

    def jax_log_density(x):
        return x @ NEGATIVE_PRECISION @ x / 2

    def ours(step):
        x = start
        for _ in range(TRANSITIONS):
            x = step(rng, x)

    def compiled(algorithm):
        def transition(states, key):
            return jax.vmap(algorithm.step)(jax.random.split(key, CHAINS), states)[0], None

        @jax.jit
        def run(key, x):
            keys = jax.random.split(key, TRANSITIONS)
            return jax.lax.scan(transition, jax.vmap(algorithm.init)(x), keys)[0].position

        return lambda: run(jax.random.key(0), start).block_until_ready()

    rng = np.random.default_rng(0)
    start, ones = cholesky.sample(rng, CHAINS, np.zeros(DIMENSION), COVARIANCE), np.ones(DIMENSION)
    with jax.enable_x64():
        pairs = {
            "Metropolis": (
                metropolis_hastings.gaussian_walk(log_density, STEP_SIZE),
                blackjax.additive_step_random_walk.normal_random_walk(jax_log_density, STEP_SIZE * ones),
            ),
            "MALA": (
                mala.kernel(log_density, grad, STEP_SIZE),
                blackjax.mala(jax_log_density, STEP_SIZE**2 / 2),
            ),
            "HMC": (
                hamiltonian.kernel(log_density, grad, STEP_SIZE, LEAPFROG_STEPS),
                blackjax.hmc(jax_log_density, STEP_SIZE, ones, LEAPFROG_STEPS),
            ),
        }
        return [
            (
                name,
                "BlackJAX under jit, vmap and scan",
                ratio(partial(ours, step), compiled(algorithm), 15, time.perf_counter),
            )
            for name, (step, algorithm) in pairs.items()
        ]


def direct_rows():
    rng, legacy = np.random.default_rng(0), np.random.RandomState(0)
    normal = {"mean": np.arange(DIMENSION), "size": DRAWS // DIMENSION}
    pairs = {
        "polar normal": (lambda: box_muller.sample(rng, DRAWS), lambda: legacy.standard_normal(DRAWS)),
        "Cauchy": (lambda: cauchy.sample(rng, DRAWS), lambda: legacy.standard_cauchy(DRAWS)),
        "Cholesky": (
            lambda: cholesky.sample(rng, normal["size"], normal["mean"], COVARIANCE),
            lambda: legacy.multivariate_normal(cov=COVARIANCE, **normal),
        ),
    }
    return [(name, "numpy's RandomState", ratio(*pair)) for name, pair in pairs.items()]


class NormalDensity:
    def pdf(self, z):
        return math.exp(-z * z / 2)

    def dpdf(self, z):
        return -z * math.exp(-z * z / 2)


def adaptive_rows():
    rng = np.random.default_rng(0)

    def ours(n):
        return adaptive_rejection.sample(rng, n, lambda z: -z * z / 2, np.negative, knots=[-1, 1])

    def peer(n):
        return TransformedDensityRejection(NormalDensity(), random_state=rng).rvs(n)

    return [
        (
            f"ARS, set-up and {n:,} draws",
            "scipy's TransformedDensityRejection",
            ratio(partial(ours, n), partial(peer, n), rounds),
        )
        for n, rounds in ((100, 300), (DRAWS, 15))
    ]


def rows():
    """(loop, peer, ratio) for each comparison that can run here."""
    return (kernel_rows() if find_spec("blackjax") else []) + direct_rows() + adaptive_rows()


if __name__ == "__main__":
    for loop, peer, speed in rows():
        print(f"{loop:<36}{peer:<40}{speed:5.2f}x")
    if not find_spec("blackjax"):
        print("Install blackjax for the rows of Metropolis, MALA and HMC.")
