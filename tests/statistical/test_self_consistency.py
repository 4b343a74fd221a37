import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure
from verify.targets.laws import as_target


def flags(chance):
    return verify.Target(
        lambda rng, n: rng.random((n, 12)) < chance, lambda x: x.sum(-1) * np.log(chance / (1 - chance))
    )


def modes(weight):
    return verify.Target(
        lambda rng, n: rng.normal(np.where(rng.random(n) < weight, -10, 10)),
        lambda x: np.logaddexp(np.log(weight) - (x + 10) ** 2 / 2, np.log1p(-weight) - (x - 10) ** 2 / 2),
    )


PAIRS = {
    "scale": (kit.normal(10), kit.correlated(1.1 * np.eye(10))),
    "correlation": (kit.correlated(kit.autoregressive(2, 0.9)), kit.correlated(kit.autoregressive(2, 0.88))),
    "shape": (kit.gamma(2), kit.gamma(2.1)),
    "support": (kit.cube(2), verify.Target(kit.cube(2).sample, lambda x: np.zeros(len(x)))),
    "distant modes": (modes(0.3), modes(0.5)),
    "counts": (stats.poisson(4), stats.poisson(4.3)),
    "flags": (flags(0.3), flags(0.33)),
    "simplex": (stats.dirichlet([1, 2, 3]), stats.dirichlet([1, 2.2, 3])),
    "counts with a sum": (stats.multinomial(8, [0.2, 0.3, 0.5]), stats.multinomial(8, [0.23, 0.27, 0.5])),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_sampler_against_the_density_of_another_law(name):
    right, wrong = map(as_target, PAIRS[name])
    assert verify.self_consistency(right, seed=1).passed
    result = failure(verify.self_consistency, verify.Target(right.sample, wrong.log_density))
    assert "different laws" in result.summary


@pytest.mark.parametrize("dimension", [3, 400])
def test_a_wrong_gradient(dimension):
    normal, last = kit.normal(dimension), np.arange(dimension) == dimension - 1
    assert verify.self_consistency(normal, seed=1, draws=500).passed
    wrong = verify.Target(normal.sample, normal.log_density, lambda x: -x * (1 + 0.01 * last))
    assert "gradient" in failure(verify.self_consistency, wrong, draws=500).summary


def unit(rng, *shape):
    return (x := rng.standard_normal(shape)) / np.linalg.norm(x, axis=-1, keepdims=True)


def flat(x):
    return np.zeros(len(x))


def correlations(rng, n):
    return (rows := unit(rng, n, 3, 4)) @ rows.mT


def with_exponential(rng, n):
    return {"log": (z := rng.normal(0, 0.5, n)), "scale": np.exp(z)}


NOT_FLAT = {
    "circle": ("a circle or a sphere", lambda rng, n: unit(rng, n, 2), flat),
    "large sphere": ("a circle or a sphere", lambda rng, n: unit(rng, n, 50).astype("f4"), flat),
    "wrong, and -inf off its sphere": (
        "a circle or a sphere",
        lambda rng, n: unit(rng, n, 3),
        lambda x: np.where(abs((x * x).sum(1) - 1) < 1e-6, 3 * x[:, 0], -np.inf),
    ),
    "ellipse": ("curved surface", lambda rng, n: unit(rng, n, 2) * [1, 3] + 2, flat),
    "derived coordinate": ("curved surface", with_exponential, lambda x: -2 * x["log"] ** 2),
    "angles": ("angles", lambda rng, n: rng.vonmises(0, 1, n), np.cos),
    "degrees": ("every 360", lambda rng, n: rng.uniform(0, 360, n), flat),
    "correlation matrices": ("correlation matrices", correlations, flat),
    "spins": ("spins", lambda rng, n: rng.choice([-1, 1], (n, 5)), flat),
}


@pytest.mark.parametrize("name", NOT_FLAT)
def test_a_space_that_is_not_flat_is_refused(name):
    cause, sample, log_density = NOT_FLAT[name]
    with pytest.raises(verify.UsageError, match=cause):
        verify.self_consistency(verify.Target(sample, log_density), seed=1)


def test_spins_whose_density_knows_its_support():
    def spins(chance):
        return verify.Target(
            lambda rng, n: np.where(rng.random((n, 5)) < chance, 1, -1),
            lambda x: np.where((abs(x) == 1).all(1), x.sum(1) * np.log(3) / 2, -np.inf),
        )

    assert verify.self_consistency(spins(0.75), seed=1).passed
    failure(verify.self_consistency, spins(0.7))


def test_an_atom_that_the_density_lacks_is_the_samplers_fault():
    clipped = verify.Target(lambda rng, n: np.minimum(rng.normal(size=n), 1), stats.norm.logpdf)
    assert "kernel" not in str(failure(verify.self_consistency, clipped)).partition("Replay")[0]


@pytest.mark.parametrize(
    "law",
    [
        stats.vonmises(1, loc=2),
        stats.wrapcauchy(0.3),
        stats.vonmises_fisher([0, 0, 1], 4),
        stats.uniform_direction(5),
        stats.rv_discrete(values=([0.1, 0.7, 2.5], [0.2, 0.3, 0.5])),
        stats.wishart(5, np.eye(3)),
    ],
)
def test_scipys_laws_simply_work(law):
    assert verify.self_consistency(law, seed=1, draws=5000).passed


def test_a_wrong_sampler_on_scipys_sphere():
    law = stats.vonmises_fisher([0, 0, 1], 4)
    law.rvs = stats.vonmises_fisher([0, 0, 1], 4.5).rvs
    failure(verify.self_consistency, law)


def test_whole_and_real_numbers_in_one_array():
    def sample(rng, n):
        return np.c_[(p := rng.beta(2, 4, n)), rng.binomial(16, p)]

    def density(a):
        return lambda x: stats.beta.logpdf(x[:, 0], a, 4) + stats.binom.logpmf(x[:, 1], 16, x[:, 0])

    assert verify.self_consistency(verify.Target(sample, density(2)), seed=1).passed
    failure(verify.self_consistency, verify.Target(sample, density(2.4)))


def test_a_framed_kernel_points_to_this_check():
    framing = verify.Target(kit.gamma(2).sample, kit.gamma(3).log_density)
    assert "self_consistency" in failure(verify.invariance, kit.walk(framing.log_density, 1), framing).hint
