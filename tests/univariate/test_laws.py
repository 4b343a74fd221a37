"""Laws of every kind, and laws whose own functions are wrong."""

import numpy as np
import pytest
from scipy import special, stats

import verify
from tests.univariate.cases import method, normal
from verify.checks.univariate.cells import Cells
from verify.checks.univariate.tolerance import Rounding
from verify.targets.univariate import as_law


class OnlyPdf(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


class PoleAtZero(stats.rv_continuous):
    def _pdf(self, x):
        return 0.5 / np.sqrt(x)


class OnlyEven(stats.rv_discrete):
    def _pmf(self, k):
        return stats.poisson.pmf(k / 2, 5000)


class TooWideCdf(OnlyPdf):
    def _cdf(self, x):
        return special.ndtr(x / 1.1)


class ThinTailCdf(OnlyPdf):
    def _cdf(self, x):
        return special.ndtr(np.where(x > 3.5, 2 * x - 3.5, x))


class CdfOffByOne(stats.rv_discrete):
    def _pmf(self, k):
        return stats.poisson.pmf(k, 2)

    def _cdf(self, k):
        return stats.poisson.cdf(k + 1, 2)


class NotNormalised(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-(x**2) / 2)


def mixed(rng, n):
    return np.where(rng.random(n) < 0.01, rng.normal(3, 1e-3, n), normal(rng, n))


@pytest.mark.parametrize(
    ("law", "good", "bad"),
    [
        (OnlyPdf()(loc=5), method("normal", 5), method("normal", 5.05)),
        (PoleAtZero(a=0, b=1)(), lambda rng, n: rng.random(n) ** 2, lambda rng, n: rng.random(n) ** 2.1),
        (OnlyEven()(), lambda rng, n: 2 * rng.poisson(5000, n), lambda rng, n: 2 * rng.poisson(5005, n)),
        (
            stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3])),
            lambda rng, n: rng.random(n) + 2 * rng.integers(2, size=n),
            method("uniform", 0, 3),
        ),
        (
            stats.Mixture([stats.Normal(), stats.Normal(mu=3, sigma=1e-3)], weights=[0.99, 0.01]),
            mixed,
            normal,
        ),
        (stats.poisson(1e12), method("poisson", 1e12), method("poisson", 1e12 + 5e4)),
        (
            stats.ncf(0.01, 1e6, 1),
            method("noncentral_f", 0.01, 1e6, 1),
            method("noncentral_f", 0.01, 1e6, 1.2),
        ),
        (stats.gamma(1e9), method("gamma", 1e9), method("gamma", 1e9 + 2e3)),
        (
            stats.gennorm(2000),
            lambda rng, n: rng.uniform(-1, 1, n) * rng.gamma(1.0005, size=n) ** 0.0005,
            lambda rng, n: stats.gennorm(2000).rvs(n, rng),
        ),
        (stats.hypergeom(2**48, 2**47, 1000), method("binomial", 1000, 0.5), method("binomial", 1000, 0.501)),
    ],
    ids=[
        "pdf",
        "pole",
        "gaps",
        "histogram",
        "spike",
        "Poisson",
        "pdf raises",
        "gamma",
        "cdf underflows",
        "hypergeometric",
    ],
)
def test_an_awkward_law_tells_right_from_wrong(law, good, bad):
    verify.distribution(good, law, draws=20_000, seed=1)
    with pytest.raises(verify.Failure):
        verify.distribution(bad, law, draws=20_000, seed=1)


@pytest.mark.parametrize(
    ("law", "exact"),
    [
        (OnlyPdf()(), special.ndtr),
        (stats.zipf(1.2), lambda k: 1 - special.zeta(1.2, k + 1) / special.zeta(1.2)),
        (stats.hypergeom(10_000, 3000, 2000), stats.hypergeom(10_000, 3000, 2000).cdf),
        (stats.betabinom(10**9, 1, 1), lambda k: (k + 1) / (10**9 + 1)),
        # The cdf is 40% off in the upper tail, where a normal with a term for skew is right to 1e-12.
        (
            stats.poisson(1e10),
            lambda k: special.ndtr(z := (k + 0.5 - 1e10) / 1e5) - stats.norm.pdf(z) * (z**2 - 1) / 6e5,
        ),
    ],
    ids=["pdf", "zipf", "hypergeometric", "beta-binomial", "Poisson"],
)
def test_the_band_holds_the_true_cdf(law, exact):
    with np.errstate(all="ignore"):
        cells = Cells(Rounding(as_law(law), np.dtype(float)))
        cells.cross_check()
    assert np.all((cells.lowest <= exact(cells.edges)) & (exact(cells.edges) <= cells.highest))
    assert (cells.highest - cells.lowest).max() < 1e-4


def test_a_pass_says_that_the_poisson_cdf_is_off():
    result = verify.distribution(method("poisson", 1e8), stats.poisson(1e8), draws=1000, seed=1)
    assert "The law's own functions disagree" in str(result)


def test_a_small_error_in_the_cdf_is_allowed_for():
    result = verify.distribution(normal, ThinTailCdf()(), draws=2e6, seed=1)
    assert "tolerance in the cdf was widened" in str(result)
    with pytest.raises(verify.Failure):
        verify.distribution(method("normal", 0.05), ThinTailCdf()(), seed=1)


@pytest.mark.parametrize(
    ("law", "sample", "words"),
    [
        (TooWideCdf()(), normal, "by its pdf"),
        (CdfOffByOne()(), method("poisson", 2), "by its pmf"),
        (NotNormalised()(), normal, "adds up to 2.5"),
    ],
)
def test_a_large_error_in_the_law_is_not_the_samplers_fault(law, sample, words):
    with pytest.raises(verify.UsageError, match=f"disagree.*{words}"):
        verify.distribution(sample, law, seed=1)


def test_the_cdf_is_asked_only_about_the_cells():
    asked = []

    class Counted(OnlyPdf):
        def _cdf(self, x):
            asked.append(np.size(x))
            return special.ndtr(x)

    verify.distribution(normal, Counted()(), draws=1e6, seed=1)
    assert sum(asked) < 1000
