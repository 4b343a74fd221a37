import pickle

import numpy as np
import pytest
from scipy import stats

from verify import Target, UsageError
from verify.execution import serialization
from verify.targets.laws import as_target, describe, is_univariate

COVARIANCE = [[2.0, 0.5], [0.5, 1.0]]
SCALAR = [
    stats.gamma(3.0),
    stats.poisson(2),
    stats.poisson_binom([0.1, 0.7]),
    stats.rv_discrete(values=([1, 4], [0.25, 0.75])),
    stats.rv_histogram(([1, 3], [0.0, 1.0, 2.0])),
    stats.Normal(mu=1, sigma=2),
    stats.Binomial(n=5, p=0.3),
    stats.Mixture([stats.Normal(), stats.Normal(mu=3.0)]),
    stats.exp(stats.Normal()),
]
SHAPED = [
    (stats.norm([0, 1, 2], 2), (3,)),
    (stats.norm([0.5]), (1,)),
    (stats.Normal(mu=[0, 1]), (2,)),
    (stats.multivariate_normal([0, 1], COVARIANCE), (2,)),
    (stats.multivariate_normal(1, 4), (1,)),
    (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), (2,)),
    (stats.multivariate_t([0, 1], COVARIANCE, df=3), (2,)),
    (stats.multivariate_t(df=3), (1,)),
    (stats.dirichlet([1, 2, 3]), (3,)),
    (stats.multinomial(5, [0.2, 0.8]), (2,)),
    (stats.multinomial([5, 6, 7], [0.2, 0.8]), (3, 2)),
    (stats.dirichlet_multinomial([1, 2], 4), (2,)),
    (stats.multivariate_hypergeom([3, 4, 5], 4), (3,)),
    (stats.wishart(4, COVARIANCE), (2, 2)),
    (stats.wishart(4, 2.0), (1, 1)),
    (stats.invwishart(4, COVARIANCE), (2, 2)),
    (stats.matrix_normal(np.zeros((2, 3))), (2, 3)),
    (stats.matrix_normal(np.zeros((1, 3))), (1, 3)),
    (stats.random_table([2, 3], [1, 4]), (2, 2)),
    (stats.vonmises_fisher([0, 1], 2), (2,)),
    (stats.uniform_direction(3), (3,)),
    (stats.normal_inverse_gamma(0, 1, 3, 2), (2,)),
]
LAWS = [(law, (1,)) for law in SCALAR] + SHAPED
every_law = pytest.mark.parametrize(("law", "shape"), LAWS, ids=[describe(law)[:30] for law, _ in LAWS])


@every_law
@pytest.mark.parametrize("n", [1, 2, 3])
def test_shapes_do_not_depend_on_squeezing(law, shape, n):
    target = as_target(law)
    x = target.sample(np.random.default_rng(0), n)
    assert x.shape == (n, *shape)
    assert np.isfinite(target.log_density(x)).tolist() == [True] * n
    assert target.log_density(x[0]) == pytest.approx(target.log_density(x)[0])
    assert np.shape(target.log_density(x[0])) == ()


@every_law
def test_no_state_makes_a_density_raise(law, shape):
    x = np.array([np.full(shape, value) for value in (-3.5, 0.0, 0.25, 7.0, np.inf, np.nan)])
    values = as_target(law).log_density(x)
    assert not np.isnan(values[:4]).any()
    assert not np.isfinite(values[4:]).any()


@every_law
def test_a_target_sent_to_a_worker_draws_the_same(law, shape):
    targets = as_target(law), pickle.loads(serialization._pack(as_target(law)))
    np.testing.assert_array_equal(*(target.sample(np.random.default_rng(1), 4) for target in targets))


@pytest.mark.parametrize(
    "law",
    [
        stats.dirichlet([0.5, 2, 3]),
        stats.wishart(4, COVARIANCE),
        stats.invwishart(5, COVARIANCE),
        stats.multivariate_t([0, 1], COVARIANCE, df=3),
        stats.vonmises_fisher([0, 1], 2),
    ],
    ids=describe,
)
def test_densities_are_scipys(law):
    target = as_target(law)
    x = target.sample(np.random.default_rng(0), 20)
    np.testing.assert_allclose(target.log_density(x), [law.logpdf(row) for row in x], rtol=1e-9)
    assert np.isfinite(target.log_density(x.astype(np.float32))).all()


@pytest.mark.parametrize(
    ("law", "state"),
    [
        (stats.gamma(3), [-1.0]),
        (stats.poisson(3), [1.5]),
        (stats.Binomial(n=5, p=0.3), [1.5]),
        (stats.dirichlet([1, 2]), [0.5, 0.6]),
        (stats.dirichlet([1, 2]), [-0.5, 1.5]),
        (stats.multinomial(3, [0.5, 0.5]), [1, 1]),
        (stats.multinomial(3, [0.5, 0.5]), [1.5, 1.5]),
        (stats.wishart(3, np.eye(2)), [[1, 2], [2, 1]]),
        (stats.wishart(3, np.eye(2)), [[1, 0.5], [0, 1]]),
        (stats.uniform_direction(2), [1, 1]),
    ],
)
def test_outside_the_support_is_minus_infinity(law, state):
    assert as_target(law).log_density([state]).tolist() == [-np.inf]


@pytest.mark.parametrize("law", [stats.dirichlet([0.005, 0.005, 0.005]), stats.wishart(2.05, np.eye(3))])
def test_draws_rounded_onto_the_edge_are_inside_the_support(law):
    target = as_target(law)
    assert (target.log_density(target.sample(np.random.default_rng(0), 500)) > -np.inf).all()


@pytest.mark.parametrize("law", [stats.ortho_group(2), stats.random_correlation([0.5, 1.5])])
def test_a_law_without_a_density_still_draws(law):
    target = as_target(law)
    assert target.log_density is None
    assert target.sample(np.random.default_rng(0), 1).shape == (1, 2, 2)


def test_a_target_is_kept():
    target = Target(lambda rng, n: rng.random((n, 1)))
    assert as_target(target) is target


def test_only_scalar_laws_are_univariate():
    assert all(map(is_univariate, SCALAR))
    assert not any(is_univariate(law) for law in [stats.norm, np.sin, *(law for law, _ in SHAPED)])


@pytest.mark.parametrize(
    ("law", "text"),
    [
        (stats.gamma(3.0), "gamma(3.0)"),
        (stats.norm(np.float64(1), scale=2), "norm(1.0, scale=2)"),
        (stats.Normal(mu=1, sigma=2), "Normal(mu=1.0, sigma=2.0)"),
        (stats.dirichlet([1, 2]), "dirichlet(alpha=[1, 2])"),
        (stats.multivariate_normal([0], [[4]]), "multivariate_normal(mean=[0.0], cov=[[4.0]])"),
    ],
)
def test_a_law_reads_as_it_was_typed(law, text):
    assert repr(as_target(law)) == text


def test_a_large_law_has_a_short_name():
    assert len(describe(stats.multivariate_normal(np.zeros(50)))) < 250


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (stats.gamma, r"gamma has no parameters yet"),
        (stats.dirichlet, r"dirichlet has no parameters yet"),
        (stats.Normal, r"Normal has no parameters yet"),
        (stats.gamma(-1), r"gamma\(-1\) has invalid parameters"),
        (stats.norm(0, [1, -1]), "invalid parameters"),
        (stats.norm(np.nan), "invalid parameters"),
        (stats.Normal(sigma=-1), "invalid parameters"),
        (stats.multinomial(-1, [0.5, 0.5]), "invalid parameters"),
        (lambda rng, n: rng.random(n), "order of the arguments"),
        ("norm", "'norm' is not a law"),
        (np.zeros(3), "is not a law"),
    ],
)
def test_misuse_is_refused(law, message):
    with pytest.raises(UsageError, match=message):
        as_target(law)
