"""The fitted law's mass by sums and quadrature, its draws against its density, and its fit against scipy's laws."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

from verify.densities.fitted import FittedLaw

N = 400_000
REAL = {
    "normal": lambda rng, n: rng.normal(3, 2, n),
    "tiny": lambda rng, n: rng.normal(0, 1e-12, n),
    "huge": lambda rng, n: rng.normal(5e12, 1e12, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "pole": lambda rng, n: rng.gamma(0.3, size=n),
    "two poles": lambda rng, n: rng.beta(0.5, 0.5, n),
    "modes": lambda rng, n: rng.normal(rng.choice([-50, 0, 80], n)),
    "constant": lambda rng, n: np.full(n, 2.5),
}
WHOLE = {
    "boolean": lambda rng, n: rng.random(n) < 0.2,
    "spin": lambda rng, n: rng.choice([-1, 1], n),
    "label": lambda rng, n: rng.choice([0, 1, 2, 7], n),
    "count": lambda rng, n: rng.poisson(4, n),
    "large count": lambda rng, n: rng.poisson(1e6, n),
    "zipf": lambda rng, n: rng.zipf(2, n),
    "constant": lambda rng, n: np.full(n, 7),
}


def assert_counts_follow(counts, masses):
    """No exact binomial tail is below 1e-7."""
    tails = np.minimum(stats.binom.cdf(counts, N, masses), stats.binom.sf(counts - 1, N, masses))
    assert tails.min() > 1e-7


def gauss_legendre(edges):
    nodes, weights = np.polynomial.legendre.leggauss(4)
    halves = np.diff(edges)[:, None] / 2
    return edges[:-1, None] + halves * (1 + nodes), halves * weights


def edges_around(draws, step, spacing):
    """Fine where the draws are, and geometric about the median and the usual bounds."""
    centres, reach = np.array([0, 1, np.median(draws)]), np.exp(np.arange(-130, 130, spacing))
    return np.unique(np.r_[np.sort(draws)[::step], (centres[:, None] + np.r_[-reach, reach]).ravel()])


@pytest.mark.parametrize("name", REAL)
def test_a_real_law_has_mass_one_and_its_draws_follow_it(name):
    rng = np.random.default_rng(0)
    law = FittedLaw(REAL[name](rng, 1000)[:, None], np.array([False]))
    edges = edges_around(law.sample(rng, 50_000)[:, 0], 1, 0.005)
    x, weights = gauss_legendre(edges)
    masses = (np.exp(law.log_density(x.reshape(-1, 1))).reshape(x.shape) * weights).sum(axis=1)
    assert masses.sum() == pytest.approx(1, abs=1e-6)
    levels = np.r_[1e-5, 1e-4, 1e-3, 0.01, np.linspace(0.05, 0.5, 10)]
    cuts = np.unique([0, *np.searchsorted(masses.cumsum(), [*levels, *(1 - levels)]), len(masses)])
    assert_counts_follow(np.histogram(law.sample(rng, N), edges[cuts])[0], np.add.reduceat(masses, cuts[:-1]))


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_law_has_mass_one_and_its_draws_follow_it(name):
    rng = np.random.default_rng(0)
    points = WHOLE[name](rng, 1000)[:, None]
    law = FittedLaw(points, np.array([True]))
    x = np.median(points).round() + np.arange(-200_000, 200_001)
    masses = np.exp(law.log_density(x[:, None]))
    far, weights = gauss_legendre(
        200_000.5 * np.exp(np.arange(0, 100, 0.01))
    )  # so far out, sums are integrals
    tails = [law.log_density((x[200_000] + sign * far).round().reshape(-1, 1)) for sign in (1, -1)]
    beyond = (np.exp(tails) @ weights.ravel()).sum()
    assert masses.sum() + beyond == pytest.approx(1, abs=1e-8)
    edges = np.unique(x[200_000] + np.sinh(np.linspace(-12, 12, 200)).round()) - 0.5
    counts = np.histogram(law.sample(rng, N), edges)[0]
    assert_counts_follow(counts, np.histogram(x, edges, weights=masses)[0])


def test_a_label_and_a_real_with_atoms_that_depends_on_it():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=2000)
    points = np.c_[label, np.maximum(rng.normal(label, 1 + label), 0)]
    law = FittedLaw(points, np.array([True, False]), {1: np.array([0.0, 99.0])})
    draws, total = law.sample(rng, N), 0
    x, weights = gauss_legendre(np.unique([0, *edges_around(draws[:, 1], 200, 0.1)]))
    for value in range(-20, 23):
        masses = np.exp(law.log_density(np.c_[np.full(x.size, value), x.ravel()])) * weights.ravel()
        at_atoms = np.exp(law.log_density(np.array([[value, 0.0], [value, 99.0]])))
        y = draws[draws[:, 0] == value, 1]
        counts = np.array([(y == 0).sum(), (y == 99).sum(), (y < 0).sum(), ((y > 0) & (y != 99)).sum()])
        assert at_atoms.min() > 0
        assert_counts_follow(counts, [*at_atoms, masses[x.ravel() < 0].sum(), masses[x.ravel() > 0].sum()])
        total += masses.sum() + at_atoms.sum()
    assert_counts_follow((abs(draws[:, 0] - 1) > 21).sum(), 1 - total)


def test_dependent_counts_are_drawn_with_their_stated_masses():
    rng = np.random.default_rng(0)
    points = rng.multinomial(12, [0.2, 0.3, 0.5], 2000)
    law = FittedLaw(points, np.ones(3, bool))
    masses = np.exp(law.log_density(np.array(list(itertools.product(range(-3, 17), repeat=3)))))
    draws = law.sample(rng, N)
    counts = np.histogramdd(draws, [np.arange(-3.5, 17)] * 3)[0].ravel()
    assert_counts_follow(np.r_[counts, N - counts.sum()], np.r_[masses, 1 - masses.sum()])
    assert (draws.sum(axis=1) == 12).mean() > 0.95


def funnel(rng, n):
    v = rng.normal(0, 3, (n, 1))
    x = np.exp(v / 2) * rng.normal(size=(n, 5))
    return (
        np.c_[x, v],
        lambda z: (
            stats.norm.logpdf(z[:, :5], 0, np.exp(z[:, 5:] / 2)).sum(axis=1)
            + stats.norm.logpdf(z[:, 5], 0, 3)
        ),
    )


def banana(rng, n):
    z = rng.normal(size=(n, 2))
    z[:, 1] += z[:, 0] ** 2
    return z, lambda z: stats.norm.logpdf(z[:, 0]) + stats.norm.logpdf(z[:, 1] - z[:, 0] ** 2)


def modes(rng, n):
    centres = np.array([[0, 0], [30, 5], [-20, 40]])
    return rng.normal(rng.choice(centres, n)), lambda z: np.logaddexp.reduce(
        stats.norm.logpdf(z[:, None] - centres).sum(axis=2) - np.log(3), axis=1
    )


def student(rng, n):
    law = stats.multivariate_t(np.zeros(8), 0.5 + 0.5 * np.eye(8), df=5)
    return law.rvs(n, rng), law.logpdf


def cube(rng, n):
    return rng.random((n, 4)), lambda z: stats.uniform.logpdf(z).sum(axis=1)


@pytest.mark.parametrize("target", [funnel, banana, modes, student, cube])
def test_the_fit_is_close_and_importance_sampling_finds_a_mass_of_one(target):
    rng = np.random.default_rng(0)
    points, log_density = target(rng, 10_000)
    law = FittedLaw(points[:5000], np.zeros(points.shape[1], bool))
    assert np.mean(log_density(points[5000:]) - law.log_density(points[5000:])) < 0.15
    draws = law.sample(rng, 50_000)
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(np.exp(log_density(draws) - law.log_density(draws)))
    assert weights.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("copies", [1, 80])
def test_it_is_positive_everywhere_deterministic_and_picklable(copies):
    rng = np.random.default_rng(0)
    columns = [draw(rng, 250) for draw in [*REAL.values(), *WHOLE.values()] * copies]
    points = np.column_stack([*columns, columns[0] - 2 * columns[3]])
    is_integer = np.array(([False] * len(REAL) + [True] * len(WHOLE)) * copies + [False])
    law = FittedLaw(points, is_integer)
    far = np.vstack([points, rng.choice([0, -1, 1e15, -1e100, 1e300], (50, len(is_integer)))])
    assert np.isfinite(law.log_density(far)).all()
    assert np.isfinite(law.log_density(law.sample(rng, 200))).all()
    assert (law.log_density(np.outer([np.nan, np.inf], np.ones(len(is_integer)))) == -np.inf).all()
    again = pickle.loads(pickle.dumps(FittedLaw(points, is_integer)))
    assert np.array_equal(again.log_density(far), law.log_density(far))
