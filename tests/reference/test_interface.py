"""Shapes, purity and refusals. The bundled gate checks the laws."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from reference import (
    ancestral,
    box_muller,
    cauchy,
    cholesky,
    gibbs,
    hamiltonian,
    importance,
    inverse_cdf,
    mala,
    metropolis_hastings,
    monte_carlo,
    over_relaxation,
    random_walk,
    rejection,
    slice_sampling,
    stretch,
)
from tests.benchmarks.test_reference import KERNELS, SAMPLERS

pytestmark = pytest.mark.filterwarnings("error")
uniform = np.random.Generator.random


def sinking():
    calls = itertools.count()
    return lambda x: np.full(len(x), -1000.0 * next(calls))


def nowhere(x):
    return np.full(len(x), -np.inf)


@pytest.mark.parametrize("name", sorted(SAMPLERS.keys() - {"ancestral"}))
@pytest.mark.parametrize("n", [0, 1, 7])
def test_samplers_give_n_draws_that_the_seed_determines(name, n):
    first, second = (SAMPLERS[name](np.random.default_rng(0), n) for _ in range(2))
    assert len(first) == n
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("n", [1, 7])
def test_kernels_keep_the_shape_and_leave_their_input_alone(name, n):
    step, shape = KERNELS[name]
    x = np.ones((n, *shape[1:]), dtype=int)
    x.flags.writeable = False
    moved = step(np.random.default_rng(0), x)
    assert moved.shape == x.shape
    np.testing.assert_array_equal(moved, step(np.random.default_rng(0), x.astype(float)))


def test_a_diverging_trajectory_is_rejected_quietly():
    step = hamiltonian.kernel(lambda x: -(x**4).sum(axis=1), lambda x: -4 * x**3, step_size=2, steps=50)
    x = np.full((100, 2), 3.0)
    np.testing.assert_array_equal(step(np.random.default_rng(0), x), x)


@pytest.mark.parametrize("shape", [1, 1 + 1e-12, 1e12])
def test_the_gamma_envelope_holds_at_extreme_shapes(shape):
    draws = rejection.gamma(np.random.default_rng(0), 10_000, shape)
    assert abs(draws.mean() - shape) < 0.05 * np.sqrt(shape)


def test_reference_does_not_import_verify():
    code = (
        "import pkgutil, sys, reference\n"
        "for module in pkgutil.iter_modules(reference.__path__): __import__('reference.' + module.name)\n"
        "assert 'verify' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rng: cauchy.sample(rng, 1, scale=-1), "scale=-1 must be positive"),
        (lambda rng: cauchy.sample(rng, 1, location=np.nan), "location=nan must be finite"),
        (lambda rng: inverse_cdf.exponential_quantile(0.5, rate=0), "rate=0"),
        (lambda rng: box_muller.sample(rng, -1), "n=-1"),
        (lambda rng: cholesky.sample(rng, 1, [0, 0], np.eye(3)), "shapes"),
        (lambda rng: cholesky.sample(rng, 1, [0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda rng: cholesky.sample(rng, 1, [0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda rng: cholesky.sample(rng, 1, [0], [[-1]]), "positive definite"),
        (lambda rng: rejection.gamma(rng, 1, 0.5), "shape=0.5"),
        (lambda rng: rejection.sample(rng, 1, nowhere, uniform, np.zeros_like), "in a row were rejected"),
        (lambda rng: monte_carlo.estimate(rng, 1, np.sin, uniform, 0), "size=0"),
        (
            lambda rng: importance.self_normalised(rng, 1, np.sin, nowhere, uniform, np.sin, 3),
            "no usable weights",
        ),
        (lambda rng: ancestral.sample(rng, 1, {"a": (["b"], uniform)}), "parent 'b'"),
        (lambda rng: ancestral.sample(rng, 1, {"a": (["a"], uniform)}), "cycle"),
        (lambda rng: random_walk.sample(rng, 1, 2.5), "steps=2.5"),
        (lambda rng: metropolis_hastings.gaussian_walk(nowhere, 0), "step_size=0"),
        (lambda rng: mala.kernel(nowhere, np.sin, np.inf), "step_size=inf"),
        (lambda rng: hamiltonian.kernel(nowhere, np.sin, 0.1, 0), "steps=0"),
        (lambda rng: gibbs.bivariate_normal([0, 0, 0], np.eye(3)), "two entries"),
        (lambda rng: gibbs.normal_gamma(0, 0, 1, 1, -1), "b=-1"),
        (lambda rng: gibbs.fixed_scan([uniform])(rng, np.ones((3, 2))), "1 conditionals"),
        (lambda rng: gibbs.random_scan([uniform])(rng, np.ones((3, 2))), "1 conditionals"),
        (lambda rng: over_relaxation.bivariate_normal([0, 0], np.eye(2), 1), "alpha=1"),
        (lambda rng: slice_sampling.kernel(nowhere, 1)(rng, np.ones((1, 1))), "finite at the start"),
        (lambda rng: slice_sampling.kernel(sinking(), 1)(rng, np.ones((1, 1))), "shrank to nothing"),
        (lambda rng: stretch.kernel(nowhere, 1), "limit=1"),
        (lambda rng: stretch.kernel(nowhere)(rng, np.ones((4, 2))), "walkers"),
    ],
)
def test_bad_parameters_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.random.default_rng(0))
