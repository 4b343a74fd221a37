"""Truncation's draws against min(p, C q), its coverage against exact draws, and the densities that it refuses."""

import numpy as np
import pytest
from scipy import integrate, stats

from tests.densities.posteriors import POSTERIORS
from verify.core import states
from verify.core.errors import UsageError
from verify.densities.coordinates import FlatDensity
from verify.densities.density import Density
from verify.densities.fitted import FittedLaw
from verify.densities.truncation import Truncation


def truncate(density, **options):
    examples = states.stack([density.start])
    flat = FlatDensity(density, examples)
    return flat, Truncation(flat, flat.points(examples)[0], np.random.default_rng(0), **options)


def independent(law, start):
    log_density = getattr(law, "logpmf" if hasattr(law.dist, "pmf") else "logpdf")
    density = Density(lambda x: log_density(x).sum(axis=1), start=np.array(start))
    return density, lambda rng, n: law.rvs((n, len(start)), rng)


@pytest.mark.parametrize("centre", [None, 0.5], ids=["fitted", "bad"])
def test_draws_coverage_and_acceptance_agree_with_quadrature(centre):
    rng, p = np.random.default_rng(1), stats.gamma(3)
    law = centre and FittedLaw(rng.normal(centre, 0.1, (1000, 1)), np.array([False]))
    _, truncation = truncate(independent(p, [1.0])[0], law=law)
    x = np.linspace(0, 40, 400_001)
    envelope = np.exp(truncation.log_bound + truncation.law.log_density(x[:, None]))
    masses = integrate.cumulative_trapezoid(np.minimum(p.pdf(x), envelope), x, initial=0)
    draws = truncation.sample(rng, 20_000)[:, 0]
    assert stats.kstest(draws, lambda y: np.interp(y, x, masses / masses[-1])).pvalue > 1e-4
    assert np.allclose(np.exp(truncation.log_weight(x[:, None])), np.maximum(1, p.pdf(x) / envelope))
    assert truncation.acceptance == pytest.approx(masses[-1] / np.exp(truncation.log_bound), rel=0.2)
    assert masses[-1] / 2 < truncation.coverage < masses[-1] + 0.02
    assert truncation.coverage < 0.5 if centre else truncation.coverage > 0.99


def test_floats_that_are_whole_are_marked_and_drawn_exactly():
    flat, truncation = truncate(independent(stats.poisson(5), [0.0])[0])
    assert flat.is_integer.all()
    k = np.arange(40.0)
    envelope = np.exp(truncation.log_bound + truncation.law.log_density(k[:, None]))
    masses = np.add.reduceat(np.minimum(stats.poisson.pmf(k, 5), envelope), range(15))
    counts = np.bincount(truncation.sample(np.random.default_rng(1), 100_000)[:, 0].clip(max=14).astype(int))
    assert stats.chisquare(counts, 100_000 * masses / masses.sum()).pvalue > 1e-4
    assert not truncation.log_weight(np.array([[-1], [np.nan], [np.inf]])).any()


TARGETS = {
    "far": independent(stats.norm(1e6, 1e-3), [0.0, 0.0]),
    "scales": independent(stats.norm(0, [1e-12, 1, 1e12]), [1.0, 1.0, 1.0]),
    "corner": independent(stats.expon(), [0.0] * 8),
    "narrow box": independent(stats.uniform(0.5, 1e-4), [0.5, 0.5]),
    "cauchy": independent(stats.cauchy(), [1e6, 0.0]),
    "booleans": independent(stats.bernoulli(0.1), [False] * 12),
    "many": independent(stats.logistic(5), [0.0] * 20),
    "modes": (
        Density(lambda x: np.logaddexp(-((x - 50) ** 2) / 2, 1 - (x + 50) ** 2 / 2), start=50.0),
        lambda rng, n: rng.normal(np.where(rng.random(n) < 1 / (1 + np.e), 50, -50)),
    ),
    "fixed total": (
        Density(stats.multinomial(30, [0.2, 0.3, 0.5]).logpmf, start=np.array([30, 0, 0])),
        lambda rng, n: rng.multinomial(30, [0.2, 0.3, 0.5], n),
    ),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_stated_coverage_is_high_and_true(name):
    density, sample = TARGETS[name]
    flat, truncation = truncate(density)
    truth = np.exp(-truncation.log_weight(flat.points(sample(np.random.default_rng(1), 10_000)))).mean()
    assert 0.95 < truncation.coverage < truth + 0.01
    assert truncation.acceptance > 0.1


def test_few_draws_have_weight_and_fewer_with_walkers():
    density = independent(stats.t(5), [0.0] * 4)[0]
    for walkers in (1, 8):
        _, truncation = truncate(density, walkers=walkers)
        weights = truncation.log_weight(truncation.sample(np.random.default_rng(1), 100_000))
        assert np.mean(weights > 0) < 2e-3 / walkers


def test_a_seed_reproduces():
    first, second = (truncate(TARGETS["modes"][0])[1].sample(np.random.default_rng(1), 10) for _ in range(2))
    assert np.array_equal(first, second)


def ring(s):
    return 0.4 * (1.0 * s * np.roll(s, 1, axis=1)).sum(axis=1)


@pytest.mark.parametrize(
    ("log_density", "start", "message"),
    [
        (ring, np.ones(3, int), r"improper.* x\[0\] = 1e\+15.*spins"),
        (ring, np.ones(3, np.int8), "improper.*spins"),
        (lambda x: -x, 1.0, "improper.* x = -"),
        (lambda x: -(x["a"] ** 2), {"a": 0.0, "b": 0.0}, r"improper.* x\['b'\] ="),
        (lambda x: -(x.sum(axis=1) ** 2), np.zeros(2), "improper"),
        (lambda x: np.where(x > 1, np.inf, -x * x / 2), 0.0, r"is \+inf around x ="),
        (lambda x: -np.log(x) / 2 - x, 0.0, "is inf at the start"),
        (lambda x: np.where(x == 0.3, 0, -np.inf), 0.3, "only at x = 0.3"),
        (lambda x: np.where(x == 0, 0, -np.inf), 0.0, "only at the start"),
        (
            lambda x: np.where(np.isclose(x.sum(axis=1), 1), np.log(x[:, 0] * x[:, 1]), -np.inf),
            [0.5, 0.5],
            "simplex",
        ),
    ],
)
def test_a_density_that_is_no_law_is_refused(log_density, start, message):
    with pytest.raises(UsageError, match=message):
        truncate(Density(log_density, start=start))


@pytest.mark.parametrize(
    "posterior", [POSTERIORS[k] for k in (1, 2, 4)], ids=lambda posterior: posterior.name
)
def test_a_posterior_is_kept_by_its_kernel_and_not_by_the_fault(posterior):
    flat, truncation = truncate(posterior.density)
    rng = np.random.default_rng(1)
    points = truncation.sample(rng, 10_000)

    def largest_z(step):
        moved = flat.points(step(rng, flat.states(points)))
        changes = np.c_[moved - points, flat.log_density(moved) - flat.log_density(points)]
        return abs(stats.ttest_1samp(changes, 0).statistic).max()

    assert truncation.coverage > 0.95
    assert largest_z(posterior.step) < 4.5 < largest_z(posterior.faulty_step)
