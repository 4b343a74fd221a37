"""`distribution` against a density: on each space, with atoms, and normalised."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, xlogy

import verify
from tests.statistical.helpers import failure, failures
from verify import Density

UP = np.array([0.0, 0, 1])


def constant(value=0.0):
    return lambda x: np.full(len(x), value)


def rvs(law):
    return lambda rng, n: law.rvs(size=n, random_state=rng)


def two_modes(weight):
    return lambda rng, n: rng.normal(np.where(rng.random(n) < weight, -10, 10))


def two_modes_density(x):
    return np.logaddexp(np.log(0.3) + stats.norm.logpdf(x, -10), np.log(0.7) + stats.norm.logpdf(x, 10))


def dirichlet(alpha, dtype=float):
    return lambda rng, n: rng.dirichlet(alpha, n).astype(dtype)


def dirichlet_density(alpha):
    return lambda x: xlogy(np.subtract(alpha, 1), x).sum(-1) + gammaln(sum(alpha)) - gammaln(alpha).sum()


def lkj_factor(concentration):
    def sample(rng, n):
        r = 2 * rng.beta(concentration, concentration, n) - 1
        return np.stack([np.ones(n), 0 * r, r, np.sqrt(1 - r * r)], axis=1).reshape(n, 2, 2)

    return sample


def lkj(concentration):
    return lambda rng, n: (factor := lkj_factor(concentration)(rng, n)) @ factor.mT


def lkj_density(x):
    return stats.beta.logpdf(x[:, 1, 0], 5, 5, -1, 2)


def by_qr(signs):
    """Without the signs of R's diagonal, QR does not give Haar's measure."""

    def sample(rng, n):
        q, r = np.linalg.qr(rng.standard_normal((n, 3, 3)))
        q = q * np.sign(r.diagonal(0, 1, 2))[:, None] if signs else q
        return q * np.linalg.det(q)[:, None, None]

    return sample


def shuffles(rng, n):
    return rng.permuted(np.tile(np.arange(11), (n, 1)), axis=1)


def affine(rng, n):
    return (rng.integers(1, 11, (n, 1)) * np.arange(11) + rng.integers(11, size=(n, 1))) % 11


def one_hot(chances):
    return lambda rng, n: rng.multinomial(1, chances, n).astype("f4")


def hurdle(zeros, shape=2):
    return lambda rng, n: rng.gamma(shape, size=n) * (rng.random(n) > zeros)


def hurdle_density(shape=2):
    return lambda x: np.where(x == 0, np.log(0.5), np.log(0.5) + stats.gamma.logpdf(x, shape))


def censored(scale):
    return lambda rng, n: np.minimum(rng.normal(0, scale, (n, 2)), 1)


def censored_density(x):
    return np.where(x == 1, stats.norm.logsf(1), np.where(x < 1, stats.norm.logpdf(x), -np.inf)).sum(-1)


def mixed(rate):
    return lambda rng, n: {
        "w": rng.dirichlet([2, 3, 4], n),
        "k": rng.poisson(rate, n),
        "on": rng.random(n) < 0.3,
    }


def mixed_density(x):
    return (
        dirichlet_density([2, 3, 4])(x["w"])
        + stats.poisson.logpmf(x["k"], 4)
        + np.log(np.where(x["on"], 0.3, 0.7))
    )


def spike_and_slab(share):
    return lambda rng, n: {"on": (on := rng.random(n) < share), "b": on * rng.normal(size=n)}


def spike_and_slab_density(x):
    slab = np.log(0.4) + stats.norm.logpdf(x["b"])
    return np.where(x["on"], slab, np.where(x["b"] == 0, np.log(0.6), -np.inf))


CENTRES = np.random.default_rng(0).normal(0, 5, (4, 20))


def far_modes(weights):
    return lambda rng, n: rng.normal(CENTRES[rng.choice(4, n, p=weights)])


def far_modes_density(x):
    return logsumexp(stats.norm.logpdf(x[:, None], CENTRES).sum(-1), axis=1, b=[0.1, 0.2, 0.3, 0.4])


CHANCES = np.array([0.1, 0.2, 0.3, 0.4])
SMALL = [0.05, 0.1, 0.3, 1]
# A normalised density, its space, a correct sampler and a wrong one.
CASES = {
    "line": (stats.gamma(3).logpdf, None, rvs(stats.gamma(3)), rvs(stats.gamma(3.1))),
    "pole": (stats.beta(0.1, 0.1).logpdf, None, rvs(stats.beta(0.1, 0.1)), rvs(stats.beta(0.11, 0.1))),
    "heavy tails": (stats.cauchy.logpdf, None, rvs(stats.cauchy()), rvs(stats.t(1.1))),
    "swapped weights": (two_modes_density, None, two_modes(0.3), two_modes(0.7)),
    "counts as floats": (
        lambda k: xlogy(k, 4) - 4 - gammaln(k + 1),
        None,
        *(lambda rng, n, rate=rate: 1.0 * rng.poisson(rate, n) for rate in (4, 4.2)),
    ),
    "table": (
        lambda k: np.log(CHANCES)[k],
        None,
        *(lambda rng, n, p=p: rng.choice(4, n, p=p) for p in (CHANCES, [0.12, 0.18, 0.3, 0.4])),
    ),
    "sphere": (
        stats.vonmises_fisher(UP, 4).logpdf,
        "sphere",
        *(rvs(stats.vonmises_fisher(UP, k)) for k in (4, 4.3)),
    ),
    "simplex": (dirichlet_density([1, 2, 3]), "simplex", dirichlet([1, 2, 3]), dirichlet([1, 2.2, 3])),
    "sparse float32 simplex": (
        dirichlet_density(SMALL),
        "simplex",
        dirichlet(SMALL, "f4"),
        dirichlet([0.05, 0.1, 0.35, 1], "f4"),
    ),
    "angles": (
        lambda x: stats.vonmises.logpdf(x, 2, 3),
        "angles",
        *(lambda rng, n, k=k: rng.vonmises(3, k, n) for k in (2, 2.2)),
    ),
    "rotations": (constant(), "rotations", by_qr(signs=True), by_qr(signs=False)),
    "correlation": (lkj_density, "correlation", lkj(5), lkj(4.3)),
    "correlation_cholesky": (lkj_density, "correlation_cholesky", lkj_factor(5), lkj_factor(1)),
    "permutations": (constant(-math.lgamma(12)), "permutations", shuffles, affine),
    "one_hot": (lambda x: x @ np.log(CHANCES), "one_hot", one_hot(CHANCES), one_hot([0.12, 0.18, 0.3, 0.4])),
    "hurdle": (hurdle_density(), None, hurdle(0.5), hurdle(0.47)),
    "hurdle as high as its density": (hurdle_density(1), None, hurdle(0.5, 1), hurdle(0.47, 1)),
    "hurdle at a pole": (hurdle_density(0.5), None, hurdle(0.5, 0.5), hurdle(0.47, 0.5)),
    "censored": (censored_density, None, censored(1), censored(1.05)),
    "an atom with its indicator": (spike_and_slab_density, None, spike_and_slab(0.4), spike_and_slab(0.45)),
    "three hurdles": (
        lambda x: hurdle_density()(x).sum(-1),
        None,
        *(lambda rng, n, zeros=zeros: hurdle(zeros)(rng, (n, 3)) for zeros in (0.5, 0.7)),
    ),
    "angles over many turns": (
        lambda x: stats.vonmises.logpdf(x, 2),
        "angles",
        *(lambda rng, n, k=k: rng.vonmises(0, k, n) + 2 * np.pi * rng.integers(3, size=n) for k in (2, 2.2)),
    ),
    "modes in 20 dimensions": (
        far_modes_density,
        None,
        far_modes([0.1, 0.2, 0.3, 0.4]),
        far_modes([0.25] * 4),
    ),
    "dict": (mixed_density, {"w": "simplex"}, mixed(4), mixed(4.2)),
}


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_fault_fails_and_its_twin_passes(name, normalized):
    log_density, space, right, wrong = CASES[name]
    density = Density(log_density, space=space, normalized=normalized)
    result = verify.distribution(right, density, seed=1, draws=10_000)
    assert ("total mass" in result.rules_out) == normalized
    failure(verify.distribution, wrong, density)


@pytest.mark.parametrize("name", ["line", "table", "sphere", "censored", "permutations"])
def test_calibration(name):
    log_density, space, right, _ = CASES[name]
    density = Density(log_density, space=space, normalized=True)
    assert failures(verify.distribution, right, density, alpha=0.05, draws=500, runs=20) <= 3


def test_a_mode_that_is_never_drawn():
    result = failure(verify.distribution, two_modes(1), Density(two_modes_density, normalized=True))
    assert "never drawn" in result.hint
    assert float(result.details[0].split("about ")[1].split(",")[0]) == pytest.approx(0.3, abs=0.06)
    assert "unseen" in str(verify.distribution(two_modes(0.3), Density(two_modes_density), seed=1))


def reflections(rng, n):
    """Light from above, off GGX microfacets of roughness 0.5."""
    u, azimuth = rng.random(n), rng.uniform(0, 2 * np.pi, n)
    cosine = np.sqrt((1 - u) / (1 - 0.75 * u))
    normal = np.c_[np.sqrt(1 - cosine**2)[:, None] * np.c_[np.cos(azimuth), np.sin(azimuth)], cosine]
    return 2 * cosine[:, None] * normal - UP


def microfacet(divisor):
    return lambda x: np.log(0.25 / (np.pi * (1 - 0.375 * (1 + x[:, 2])) ** 2) / divisor)


@pytest.mark.parametrize("divisor", [1, 3.9, 4.1, 16])
def test_a_wrong_constant_either_way(divisor):
    assert verify.distribution(
        reflections, Density(microfacet(4), space="sphere", normalized=True), seed=1
    ).passed
    result = failure(
        verify.distribution, reflections, Density(microfacet(divisor), space="sphere", normalized=True)
    )
    assert "not normalised" in result.summary


def test_faults_of_the_stated_size_are_caught_9_times_in_10():
    def normal(shift=0.0, mass=1.0):
        density = Density(lambda x: stats.norm.logpdf(x) + np.log(mass), normalized=True)
        return lambda rng, n: rng.normal(shift, size=n), density

    passed = verify.distribution(*normal(), seed=1, draws=2000)
    error = float(passed.rules_out.split("of ")[-1].rstrip("%.")) / 100
    for fault in (normal(shift=passed.resolution), normal(mass=1 - error), normal(mass=1 + error)):
        # At a true rate of 9 in 10, fewer than 15 of 20 happens about once in 100.
        assert failures(verify.distribution, *fault, draws=2000, runs=20) >= 15


@pytest.mark.parametrize("name", ["sphere", "simplex", "rotations", "correlation", "correlation_cholesky"])
def test_a_missing_space_is_named(name):
    log_density, _, right, _ = CASES[name]
    with pytest.raises(verify.UsageError, match=f"space='{name}'"):
        verify.distribution(right, Density(log_density), seed=1)


@pytest.mark.parametrize("name", ["angles", "permutations", "one_hot"])
def test_a_missing_space_is_named_in_place_of_a_failure(name):
    log_density, _, right, _ = CASES[name]
    with pytest.raises(verify.UsageError, match=f"space='{name}'"):
        verify.distribution(right, Density(log_density), seed=1)


@pytest.mark.parametrize(
    ("sample", "space", "said"),
    [
        (lambda rng, n: rng.normal(size=(n, 3)), "sphere", "not on its space"),
        (lambda rng, n: rng.integers(3, size=(n, 3)), "permutations", "not on its space"),
        (lambda rng, n: rng.normal(size=(n, 3)), None, "outside the support"),
        (lambda rng, n: np.full((n, 3), np.nan), None, "NaN"),
    ],
)
def test_a_draw_that_is_wrong_on_sight(sample, space, said):
    density = Density(lambda x: stats.expon.logpdf(x).sum(-1), space=space)
    result = failure(verify.distribution, sample, density)
    assert said in result.summary
    assert result.target == "Density(...)"


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, n: np.random.default_rng(0).normal(size=n),
        lambda rng, n: np.resize(np.r_[(z := rng.normal(size=(n + 1) // 2)), -z], n),
        lambda rng, n: rng.normal(size=n).round(2),
        lambda rng, n: rng.normal(size=n).clip(-3, 3),
        lambda rng, n: np.zeros(n) + 0.5,
    ],
    ids=["fixed seed", "antithetic", "coarse", "clipped", "constant"],
)
def test_faults_of_any_direct_sampler(sample):
    failure(verify.distribution, sample, Density(lambda x: -x * x / 2))


def test_a_format_that_is_too_coarse_is_undecided():
    def sample(rng, n):
        return rng.normal(1e4, 1e-3, n).astype("f4")

    with pytest.raises(verify.Undecided, match="rounding"):
        verify.distribution(sample, Density(stats.norm(1e4, 1e-3).logpdf), seed=1)


def test_the_pilots_draws_are_counted_and_workers_change_nothing():
    sizes = []
    density = Density(stats.norm.logpdf, normalized=True)
    result = verify.distribution(
        lambda rng, n: sizes.append(n) or rng.normal(size=n), density, seed=1, draws=2000
    )
    assert result.draws == sum(sizes)
    assert (
        verify.distribution(lambda rng, n: rng.normal(size=n), density, seed=1, draws=2000, workers=2)
        == result
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"space": "ball"}, "'sphere'"),
        ({"normalized": "yes"}, "True or False"),
        ({"grad": 3}, "not a function"),
    ],
)
def test_misuse(options, said):
    with pytest.raises(verify.UsageError, match=said):
        Density(constant(), **options)


def test_an_atom_on_a_sphere_needs_the_constant():
    def sample(share):
        directions = rvs(stats.uniform_direction(3))
        return lambda rng, n: np.where(rng.random((n, 1)) < share, [0.6, 0, 0.8], directions(rng, n))

    def log_density(x):
        return np.log(np.where(np.isclose(x, [0.6, 0, 0.8], atol=1e-9).all(axis=1), 0.3, 0.7 / (4 * np.pi)))

    normalized = Density(log_density, space="sphere", normalized=True)
    assert verify.distribution(sample(0.3), normalized, seed=1, draws=10_000).passed
    failure(verify.distribution, sample(0.4), normalized)
    with pytest.raises(verify.UsageError, match="normalized=True"):
        verify.distribution(sample(0.4), Density(log_density, space="sphere"), seed=1)


def common_shock(rng, n):
    return np.minimum(rng.exponential(size=(n, 2)), rng.exponential(size=(n, 1)))


@pytest.mark.parametrize(
    ("sample", "log_density", "said"),
    [
        (
            lambda rng, n: rng.binomial(1, 0.3, n),
            lambda x: x * np.log(0.3) + (1 - x) * np.log(0.7),
            "improper",
        ),
        (common_shock, lambda x: stats.expon.logpdf(x).sum(-1), "two coordinates that are equal"),
    ],
)
def test_a_density_that_cannot_describe_the_draws_is_refused(sample, log_density, said):
    with pytest.raises(verify.UsageError, match=said):
        verify.distribution(sample, Density(log_density), seed=1)


def test_an_atom_on_an_open_boundary_is_not_rounding():
    result = failure(verify.distribution, hurdle(0.3), Density(stats.gamma(2).logpdf))
    assert "outside the support" in result.summary
