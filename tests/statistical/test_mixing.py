import numpy as np
import pytest

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure

N3 = kit.normal(3)


def test_a_walk_forgets_in_time():
    walk = kit.walk(N3.log_density, 1.2)
    assert verify.mixing(walk, N3, steps=100, seed=1).passed
    assert "after 3 steps" in failure(verify.mixing, walk, N3, steps=3).summary


def test_two_islands():
    def sample(rng, n):
        return rng.random((n, 2)) + 2 * rng.integers(2, size=(n, 1))

    def gibbs(rng, x):
        return rng.random(x.shape) + 2 * (x[:, ::-1] > 1.5)

    islands = verify.Target(sample)
    assert verify.invariance(gibbs, islands, seed=1).passed
    assert verify.mixing(lambda rng, x: sample(rng, len(x)), islands, steps=20, seed=1).passed
    failure(verify.mixing, gibbs, islands, steps=20)


@pytest.mark.parametrize("dimension", [3, 60])
def test_a_coordinate_that_is_never_updated_is_named(dimension):
    def step(rng, x):
        return np.where(np.arange(dimension) == 2, x, rng.standard_normal(x.shape))

    assert "remember x[2]" in failure(verify.mixing, step, kit.normal(dimension), steps=5).details[0]


def test_a_trajectory_of_one_whole_period():
    assert verify.mixing(kit.hamiltonian(N3, 0.1, 16), N3, steps=10, seed=1).passed
    failure(verify.mixing, kit.hamiltonian(N3, 2 * np.pi / 40, 40), N3, steps=10)


def test_a_conserved_direction_that_no_coordinate_shows():
    direction = np.random.default_rng(0).choice([-1, 1], 40) / np.sqrt(40)

    def step(rng, x):
        fresh = rng.standard_normal(x.shape)
        return fresh + np.outer((x - fresh) @ direction, direction)

    assert "direction" in failure(verify.mixing, step, kit.normal(40), steps=2).details[0]


def test_a_conserved_energy():
    def step(rng, x):
        fresh = rng.standard_normal(x.shape)
        return fresh * (np.linalg.norm(x, axis=1) / np.linalg.norm(fresh, axis=1))[:, None]

    failure(verify.mixing, step, kit.normal(30), steps=2)


def test_ensembles_and_kernels_that_never_move():
    stretch = verify.ensemble(kit.stretch(N3.log_density), walkers=8)
    assert verify.mixing(stretch, N3, steps=200, draws=40_000, seed=1).passed
    failure(verify.mixing, stretch, N3, steps=2)
    failure(verify.mixing, lambda rng, x: x, N3, steps=2)
