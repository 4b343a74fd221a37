"""Laws of every kind, and laws whose own functions are wrong."""

import numpy as np
import pytest
from scipy import special, stats

import verify
from tests.binned.cases import method, normal
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.tolerance import Tolerance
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
        cells = Bins(LawRounding(as_law(law), Tolerance(np.dtype(float))))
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


class CdfEndsEarly(OnlyPdf):
    def _cdf(self, x):
        return np.where(x > 1.8, 1, special.ndtr(x))


class CdfWithBump(OnlyPdf):
    def _cdf(self, x):
        return special.ndtr(x) + 0.02 * np.maximum(1 - ((x - 0.5) / 0.4) ** 2, 0)


@pytest.mark.parametrize(("law", "sound"), [(CdfEndsEarly()(), 1.7), (CdfWithBump()(), 0)])
def test_the_band_widens_only_where_the_functions_disagree(law, sound):
    with np.errstate(all="ignore"):
        cells = Bins(LawRounding(as_law(law), Tolerance(np.dtype(float))))
        cells.cross_check()
    for cdf in (special.ndtr(cells.edges), law.cdf(cells.edges)):
        assert np.all((cells.lowest <= cdf) & (cdf <= cells.highest))
    assert (cells.highest - cells.lowest)[cells.edges < sound].max() < 1e-4
    with pytest.raises(verify.Failure, match="functions disagree"):
        verify.distribution(method("normal", 0.02), law, seed=1)


def test_draws_that_fit_neither_function_fail():
    assert "widened" in str(verify.distribution(method("normal", 0, 1.1), TooWideCdf()(), seed=1))
    for sample in (method("normal", 0, 1.15), method("normal", 0, 0.95), method("normal", 0.05)):
        with pytest.raises(verify.Failure):
            verify.distribution(sample, TooWideCdf()(), seed=1)


TOKENS = special.softmax(np.random.default_rng(0).normal(0, 3, 50_000))


class TokensPmf(stats.rv_discrete):
    def _pmf(self, k):
        return TOKENS[k.astype(int)]


class TokensCdf(TokensPmf):
    def _cdf(self, k):
        return np.cumsum(TOKENS)[k.astype(int)]


@pytest.mark.parametrize(
    "law",
    [
        stats.rv_discrete(values=(np.arange(len(TOKENS)), TOKENS)),
        TokensPmf(b=len(TOKENS) - 1)(),
        TokensCdf(b=len(TOKENS) - 1)(),
        stats.rv_histogram((TOKENS, np.arange(len(TOKENS) + 1))),
    ],
    ids=["table", "pmf", "pmf and cdf", "histogram"],
)
def test_a_long_jagged_table_is_exact(law):
    def tokens(temperature):
        chances = special.softmax(np.log(TOKENS) / temperature)
        return lambda rng, n: rng.choice(len(TOKENS), n, p=chances) + rng.random(n) * hasattr(law, "pdf")

    assert "disagree" not in str(verify.distribution(tokens(1), law, draws=20_000, seed=1))
    with pytest.raises(verify.Failure):
        verify.distribution(tokens(1.5), law, draws=20_000, seed=1)


class Exponential:
    __make_distribution_version__ = "1.16.0"
    parameters = {"rate": (0, np.inf)}  # noqa: RUF012
    support = (0, np.inf)

    def pdf(self, x, rate):
        return rate * np.exp(-rate * x)


GAMMA = stats.make_distribution(stats.gamma)(a=3.0)


@pytest.mark.parametrize(
    "law",
    [
        GAMMA,
        1 - 2 * GAMMA,
        stats.truncate(GAMMA, 1, 5),
        stats.log(GAMMA),
        stats.Mixture([GAMMA, stats.Normal()]),
        stats.make_distribution(stats.poisson)(mu=4.0),
        stats.make_distribution(Exponential())(rate=2.0),
    ],
    ids=["continuous", "scaled", "truncated", "transformed", "mixture", "discrete", "own class"],
)
def test_make_distribution(law):
    def sample(rng, n):
        return rng.exponential(0.5, n) if "rate" in str(law) else law.sample(n, rng=rng)

    verify.distribution(sample, law, draws=2000, seed=1)
    verify.invariance(lambda rng, x: sample(rng, len(x))[:, None], law, draws=500, seed=1)
    with pytest.raises(verify.Failure):
        verify.distribution(lambda rng, n: np.maximum(sample(rng, n), sample(rng, n)), law, seed=1)


def test_an_underflow_that_spoils_the_cdf_too_is_no_pass():
    with pytest.raises(verify.UsageError, match="disagree"):
        verify.distribution(lambda rng, n: np.sqrt(rng.chisquare(0.01, n)), stats.chi(0.01), seed=1)
