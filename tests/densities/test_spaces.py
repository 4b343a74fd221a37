"""Each chart against scipy's samplers and textbook constants, which share nothing with it."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from verify.densities.spaces import SPACES

N = 40_000


def correlations(rng, size):
    """Uniform on the correlation matrices, by rejection from the cube."""
    x = np.triu(rng.uniform(-1, 1, (N, size, size)), 1)
    x = x + x.mT + np.eye(size)
    return x[np.linalg.eigvalsh(x)[:, 0] > 0]


def factors(rng, size):
    """Each row uniform in a ball."""
    x = np.tile(np.eye(size), (N, 1, 1))
    for row in range(1, size):
        direction = stats.uniform_direction(row + 2).rvs(N, rng)
        x[:, row, :row] = direction[:, :row]
        x[:, row, row] = np.linalg.norm(direction[:, row:], axis=1)
    return x


# Uniform draws, and the measure of the whole space.
UNIFORM = {
    ("sphere", 2): (lambda rng: stats.uniform_direction(2).rvs(N, rng), 2 * np.pi),
    ("sphere", 3): (lambda rng: stats.uniform_direction(3).rvs(N, rng), 4 * np.pi),
    ("sphere", 5): (lambda rng: stats.uniform_direction(5).rvs(N, rng), 8 * np.pi**2 / 3),
    ("simplex", 4): (lambda rng: rng.dirichlet(np.ones(4), N), 1 / 6),
    ("angles", 1): (lambda rng: rng.uniform(-np.pi, np.pi, N), 2 * np.pi),
    ("rotations", 2): (lambda rng: stats.special_ortho_group(2).rvs(N, rng), 1),
    ("rotations", 3): (lambda rng: stats.special_ortho_group(3).rvs(N, rng), 1),
    ("rotations", 4): (lambda rng: stats.special_ortho_group(4).rvs(N, rng), 1),
    ("correlation", 3): (lambda rng: correlations(rng, 3), np.pi**2 / 2),
    ("correlation_cholesky", 3): (lambda rng: factors(rng, 3), 2 * np.pi),
}


@pytest.mark.parametrize(("name", "size"), UNIFORM)
def test_a_chart_comes_back_and_its_jacobian_gives_the_measure(name, size):
    chart, (draw, measure) = SPACES[name], UNIFORM[name, size]
    z = chart.to_flat(x := draw(np.random.default_rng(0)))
    back, log_jacobian = chart.from_flat(z, size)
    assert np.allclose(back, x)
    # Under uniform draws, the indicator of a box over the Jacobian has the box's volume over the measure as mean.
    for levels in ([0.1, 0.9], [0.05, 0.6]):
        low, high = np.quantile(z, levels, axis=0)
        terms = ((low < z) & (z < high)).all(axis=1) / np.exp(log_jacobian)
        assert abs(terms.mean() - np.prod(high - low) / measure) < 4 * stats.sem(terms)


@pytest.mark.parametrize(
    ("name", "width", "count"), [("permutations", 3, math.factorial(4)), ("one_hot", 1, 4)]
)
def test_a_discrete_chart_numbers_each_point_once(name, width, count):
    z = np.array([*itertools.product(range(-1, 6), repeat=width)], dtype=float)
    x, log_jacobian = SPACES[name].from_flat(z, 4)
    inside = log_jacobian == 0
    assert inside.sum() == len(np.unique(x[inside], axis=0)) == count
    assert (SPACES[name].to_flat(x[inside]) == z[inside]).all()
