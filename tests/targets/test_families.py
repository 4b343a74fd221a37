"""Each family against scipy.stats, and its gradient against finite differences."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from tests.targets.examples import ALL, DIRICHLET, MODELS, POTTS, SMOOTH, name
from verify import UsageError
from verify import targets as t

every_family = pytest.mark.parametrize("target", ALL, ids=name)
MEAN = np.array([1, -2, 1])
COVARIANCE = np.outer([0.5, 2, 3], [0.5, 2, 3]) * [[1, -0.6, 0.36], [-0.6, 1, -0.6], [0.36, -0.6, 1]]
FACTOR = np.linalg.cholesky(COVARIANCE)


def draws(target, n=50):
    return target.sample(np.random.default_rng(0), n)


def standard_conditionals(target, z):
    """The law of each coordinate of z given those before it."""
    match target:
        case t.Gaussian():
            return stats.norm()
        case t.Logistic():
            return stats.genlogistic(target.skew)
        case t.Laplace():
            return stats.laplace()
        case t.StudentT():
            df = target.df + np.arange(3)
            return stats.t(df, scale=np.sqrt((target.df + np.cumsum(z**2, axis=1) - z**2) / df))
        case t.Banana():
            ridge = target.bend * z[:, :1] ** 2 / np.hypot(1, target.straightening * z[:, :1])
            return stats.norm(ridge * [0, 1, 0])
        case t.Funnel():
            return stats.norm(scale=np.where([True, False, False], target.spread, np.exp(z[:, :1] / 2)))


def mixture_oracle(target, z):
    parts = stats.norm(np.outer(target.centres, [1, 0, 0])[:, None], np.reshape(target.widths, (-1, 1, 1)))
    terms = parts.logpdf(z)
    log_odds = np.log(np.divide(target.weights, sum(target.weights)))[:, None, None] + terms.cumsum(axis=2)
    shares = np.exp(log_odds - terms - logsumexp(log_odds - terms, axis=0))
    return logsumexp(log_odds[..., -1], axis=0), (shares * parts.cdf(z)).sum(axis=0)


def oracle(target, x):
    """The log density of x, and a transform that makes exact draws independent and uniform."""
    match target:
        case t.Gamma():
            law = stats.gamma([0.7, 1, 4], scale=[2, 0.5, 2])
        case t.LogNormal():
            law = stats.lognorm([0.4, 1.2, 0.4], scale=[2, 0.5, 3])
        case t.Beta():
            law = stats.beta([1, 2.5, 1], [3, 2, 1], loc=-1, scale=4)
        case t.TruncatedGaussian():
            location, scale = np.array([0, 2.5, 0]), np.array([1, 2, 0.5])
            law = stats.truncnorm((-1 - location) / scale, (3 - location) / scale, location, scale)
        case t.Dirichlet():
            sticks = np.c_[x[:, 0], x[:, 1] / (1 - x[:, 0])]
            return stats.dirichlet([0.8, 1, 4]).logpdf(x.T), stats.beta([0.8, 1], [5, 4]).cdf(sticks)
        case _:
            z, log_volume = np.linalg.solve(FACTOR, (x - MEAN).T).T, np.linalg.slogdet(FACTOR)[1]
            if isinstance(target, t.Mixture):
                log_density, uniform = mixture_oracle(target, z)
                return log_density - log_volume, uniform
            law = standard_conditionals(target, z)
            return law.logpdf(z).sum(axis=1) - log_volume, law.cdf(z)
    return law.logpdf(x).sum(axis=1), law.cdf(x)


@pytest.mark.parametrize("target", [*SMOOTH, DIRICHLET], ids=name)
def test_density_and_sampler_match_scipy(target):
    x = draws(target, 40_000)
    log_density, uniform = oracle(target, x)
    np.testing.assert_allclose(target.log_density(x), log_density, rtol=1e-8, atol=1e-8)
    assert stats.kstest(uniform, "uniform").pvalue.min() > 1e-5
    cells, _ = np.histogramdd(uniform, bins=4, range=[(0, 1)] * uniform.shape[1])
    assert stats.chisquare(cells.ravel()).pvalue > 1e-5


def test_gaussian_moments():
    gaussian = SMOOTH[0]
    np.testing.assert_allclose(gaussian.mean, MEAN)
    np.testing.assert_allclose(gaussian.covariance, COVARIANCE)
    np.testing.assert_allclose(gaussian.precision @ COVARIANCE, np.eye(3), atol=1e-12)


def test_categorical_matches_enumeration():
    odds = np.array(
        [np.prod([(1, 2, 5)[i] for i in x]) * np.exp(0.7 * sum(np.diff(x) == 0)) for x in np.ndindex(3, 3, 3)]
    )
    np.testing.assert_allclose(np.exp(POTTS.log_density(POTTS.states)), odds / odds.sum())
    counts = np.bincount(draws(POTTS, 100_000) @ [9, 3, 1])
    assert stats.chisquare(counts, 100_000 * odds / odds.sum()).pvalue > 1e-5


@pytest.mark.parametrize("target", SMOOTH, ids=name)
def test_gradient_matches_finite_differences(target):
    x, steps = draws(target), 1e-7 * np.eye(3)
    differences = (target.log_density(x[:, None] + steps) - target.log_density(x[:, None] - steps)) / 2e-7
    np.testing.assert_allclose(target.grad(x), differences, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(target.grad(x[0].tolist()), target.grad(x)[0])


@every_family
def test_one_point_gives_one_number(target):
    x = draws(target, 1)
    assert x.shape == (1, 3)
    assert isinstance(target.log_density(x[0]), float)
    assert target.log_density(x[0]) == pytest.approx(target.log_density(x)[0])


def test_one_dimension_also_takes_flat_input():
    target = t.Gaussian(location=1)
    assert target.log_density(np.arange(3)) == pytest.approx(stats.norm(1).logpdf([0, 1, 2]))
    assert target.grad(np.arange(3)).tolist() == [1, 0, -1]
    assert target.grad(3.0) == -2


@pytest.mark.parametrize("target", SMOOTH, ids=name)
def test_float32_stays_float32(target):
    single = eval(repr(target)[:-1] + ", dtype=np.float32)", {**vars(t), "np": np})
    x = draws(single)
    assert x.dtype == single.log_density(x).dtype == single.grad(x).dtype == np.float32
    np.testing.assert_allclose(
        single.log_density(x), target.log_density(x.astype(float)), rtol=1e-4, atol=1e-4
    )


@pytest.mark.filterwarnings("error")
@every_family
@pytest.mark.parametrize("far", [-1e100, -1e4, 1e4, 1e100])
def test_far_points_are_unlikely_and_quiet(target, far):
    x = np.full((1, 3), far)
    assert target.log_density(x) < target.log_density(draws(target)).min()
    low, high = target.bounds
    assert low < far < high or target.log_density(x) == -np.inf


@pytest.mark.parametrize(
    ("target", "x"), [(DIRICHLET, [0.3, 0.3, 0.3]), (POTTS, [0, 1, 3]), (POTTS, [0, 0.5, 1])]
)
def test_gaps_in_a_support(target, x):
    assert target.log_density(x) == -np.inf


def test_an_edge_with_positive_density_is_inside():
    assert t.Beta().log_density([[0], [1]]).tolist() == [0, 0]
    assert t.Gamma().log_density([0]) == 0


def test_float32_draws_stay_off_the_edges():
    target = t.Beta(a=0.05, b=0.05, low=0.1, high=0.7, dtype="float32")
    assert np.isfinite(target.log_density(draws(target, 1000).astype(float))).all()


@pytest.mark.parametrize("target", ALL + MODELS, ids=name)
def test_repr_and_pickle_give_the_same_target(target):
    assert eval(repr(target), vars(t)) == pickle.loads(pickle.dumps(target)) == target


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_models_match_scipy(model):
    rng = np.random.default_rng(0)
    theta = model.prior(rng, 20_000)
    data = model.simulate(rng, theta)
    sums, given = data.sum(axis=1), theta[:, None]
    redrawn = model.sample_posterior(rng, data)
    if isinstance(model, t.GaussianModel):
        gain = COVARIANCE @ np.linalg.inv(COVARIANCE + 1.5**2 / 4 * np.eye(3))
        centre = MEAN + (sums / 4 - MEAN) @ gain.T
        whiten = np.linalg.inv(np.linalg.cholesky(COVARIANCE - gain @ COVARIANCE))
        terms = stats.norm(given, 1.5).logpdf(data)
        ranks = [stats.norm.cdf((x - centre) @ whiten.T) for x in (theta, redrawn)]
    else:
        if isinstance(model, t.PoissonModel):
            likelihood = stats.poisson(given)
            posterior = stats.gamma(np.add([2, 5, 2], sums), scale=1 / np.add([2, 0.5, 2], 4))
        else:
            likelihood, posterior = stats.bernoulli(given), stats.beta(np.add([2, 5, 2], sums), 3 + 4 - sums)
        terms, ranks = likelihood.logpmf(data), [posterior.cdf(x) for x in (theta, redrawn)]
    assert data.shape == (20_000, 4, 3)
    np.testing.assert_allclose(model.log_likelihood(theta, data), terms.sum(axis=(1, 2)))
    np.testing.assert_allclose(
        model.log_posterior(theta, data), model.log_density(theta) + terms.sum(axis=(1, 2))
    )
    assert stats.kstest(np.hstack(ranks), "uniform").pvalue.min() > 1e-5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t.Gaussian(dimension=0), "dimension=0"),
        (lambda: t.Banana(dimension=1), "dimension=1"),
        (lambda: t.Gaussian(scale=-1), "scale=-1 of Gaussian must be above 0"),
        (lambda: t.Gaussian(location=np.nan), "finite"),
        (lambda: t.Gaussian(location="a"), "location='a'"),
        (lambda: t.Gaussian(dimension=2, location=(1, 2, 3)), "at most 2 values"),
        (lambda: t.Gaussian(dimension=2, correlation=1), "below 1"),
        (lambda: t.Gaussian(dtype=int), "float32"),
        (lambda: t.Mixture(centres=(1, 2, 3)), "as long as centres"),
        (lambda: t.Beta(low=2), "above low"),
        (lambda: t.TruncatedGaussian(location=9), "location=9"),
        (lambda: t.BernoulliModel(high=2), "high=2"),
        (lambda: t.Categorical(dimension=50).states, "states to list"),
        (lambda: t.Gaussian(dimension=2).log_density(np.zeros((2, 5))), r"shape \(2, 5\)"),
    ],
)
def test_misuse_is_refused(call, message):
    with pytest.raises(UsageError, match=message):
        call()
