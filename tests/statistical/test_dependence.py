"""Draws that are not independent, or too coarse, crossed with each way to give a law."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import verify
from verify.evalues.means import MeanEProcess
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.binned.statistic_set import BinnedBatch, Histogram
from verify.statistical.binned.ties import Ties
from verify.statistical.dependence import underdispersion
from verify.statistical.dependence.coarseness import Pool
from verify.statistical.dependence.eprocess import Call, WithWholeCalls
from verify.statistical.dependence.replacement import Replacement
from verify.statistical.dependence.underdispersion import Underdispersion
from verify.statistical.tolerance import Tolerance
from verify.targets.univariate import as_law


def independent(rng, shape):
    return rng.random(shape)


def bits(count):
    return lambda rng, shape: (rng.integers(2**count, size=shape) + 0.5) / 2**count


def centred(rng, shape):
    z = rng.normal(size=shape)
    return ndtr(z - z.mean(axis=0))


def centred_on_the_median(rng, shape):
    z = rng.normal(size=shape)
    return ndtr(z - np.median(z, axis=0))


def scaled(rng, shape):
    z = rng.normal(size=shape)
    return ndtr(z / z.std(axis=0, ddof=1))


def antithetic(rng, shape):
    u = rng.random(((shape[0] + 1) // 2, *shape[1:]))
    return rng.permutation(np.r_[u, 1 - u][: shape[0]])


def latin_hypercube(rng, shape):
    return (rng.random(shape).argsort(axis=0) + rng.random(shape)) / shape[0]


def sobol(rng, shape):
    points = stats.qmc.Sobol(math.prod(shape[1:]), bits=52, seed=rng.integers(2**32))
    return rng.permutation(points.random_base2(shape[0].bit_length())[: shape[0]]).reshape(shape)


# name: (the law at some loc, its quantile function)
LAWS = {
    "normal": (stats.norm, ndtri),
    "uniform": (stats.uniform, lambda u: u),
    "lognormal": (lambda loc: stats.lognorm(1, loc), lambda u: np.exp(ndtri(u))),
    "Cauchy": (stats.cauchy, lambda u: np.tan(np.pi * (u - 0.5))),
    "geometric": (lambda loc: stats.geom(0.05, loc), lambda u: np.ceil(np.log1p(-u) / np.log(0.95))),
}
FORMS = pytest.mark.parametrize("form", ["scipy", "vector", "target"])


def check(uniforms, family, quantile, form):
    state = (3,) if form == "vector" else ()
    law = family(np.zeros(state, int))
    if form == "target":
        law = verify.Target(lambda rng, n: quantile(rng.random(n)))
    return verify.distribution(lambda rng, n: quantile(uniforms(rng, (n, *state))), law, seed=1)


@FORMS
@pytest.mark.parametrize(
    ("uniforms", "name", "words"),
    [
        (bits(20), "uniform", "Values repeat"),
        (bits(20), "normal", "Values repeat"),
        (centred, "normal", "the mean of .* varies less than 0.001"),
        (centred_on_the_median, "normal", "the mean sign about the median"),
        (centred, "lognormal", "the mean normal score of"),
        (scaled, "normal", "the variance of|the mean squared normal score of"),
        (antithetic, "Cauchy", "too well balanced"),
        (antithetic, "lognormal", "too well balanced"),
        (antithetic, "geometric", "too well balanced"),
        (latin_hypercube, "geometric", "too well balanced|too evenly"),
        (sobol, "normal", "too well balanced|too evenly"),
    ],
)
def test_a_fault_fails_and_says_how(uniforms, name, words, form):
    with pytest.raises(verify.Failure, match=f"(?s)the draws are not independent.*({words})"):
        check(uniforms, *LAWS[name], form)


@FORMS
@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("uniforms", [independent, bits(23)], ids=["doubles", "singles"])
def test_its_twin_passes(uniforms, name, form):
    assert check(uniforms, *LAWS[name], form).passed


@pytest.mark.parametrize(
    ("sample", "law"),
    [
        (lambda rng, n: rng.normal(1000, 1, (n, 2)).astype("f4").astype(float), stats.norm([1000] * 2)),
        (
            lambda rng, n: np.exp(rng.normal(10, 0.1, (n, 2)).astype("f4")),
            stats.lognorm([0.1] * 2, 0, np.exp(10)),
        ),
        (
            lambda rng, n: rng.standard_gamma(1000, (n, 2), "f4") / np.float64(7),
            stats.gamma([1000] * 2, 0, 1 / 7),
        ),
        (
            lambda rng, n: np.diff(np.sort(rng.random((n, 19), "f4")), prepend=0, append=1),
            stats.dirichlet([1] * 20),
        ),
    ],
    ids=["widened", "amplified", "rescaled", "cancelled"],
)
def test_single_precision_is_not_too_coarse(sample, law):
    assert verify.distribution(sample, law, seed=1).passed


def digits(numbers):
    return numbers[:, None] // 10 ** np.arange(5) % 10


@pytest.mark.parametrize(
    ("law", "outcome"),
    [
        (stats.randint(0, 10**5), np.asarray),
        (stats.randint(0, np.full(5, 10)), digits),
        (verify.Target(lambda rng, n: np.sqrt(rng.integers(10**5, size=n))), np.sqrt),
    ],
    ids=["scipy", "vector", "target"],
)
def test_sampling_without_replacement(law, outcome):
    verify.distribution(lambda rng, n: outcome(rng.choice(10**5, n)), law, seed=1)
    with pytest.raises(verify.Failure, match=r"(?s)not independent.*repeat too seldom"):
        verify.distribution(lambda rng, n: outcome(rng.choice(10**5, n, replace=False)), law, seed=1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.sqrt(np.arange(12.0)), np.zeros(12)),
        (np.ones(12), np.zeros(12)),
        (np.r_[np.ones(11), 1e3], np.r_[np.zeros(12), 5, 7]),
        (np.r_[np.zeros(11), 1], np.zeros(13)),
        (np.zeros(12), np.zeros(12)),
    ],
    ids=["continuous", "lattice", "outlier", "rare", "constant"],
)
def test_underdispersion_has_mean_at_most_one_over_all_swaps(first, second):
    swaps = np.array([*itertools.product([False, True], repeat=12)])
    values = [
        underdispersion.e_values(
            np.where(swap, second[:12], first), np.r_[np.where(swap, first, second[:12]), second[12:]]
        )
        for swap in swaps
    ]
    assert np.mean(values, axis=0).max() <= 1 + 1e-12


def test_underdispersion_is_nearly_fair_for_many_coin_flips():
    n = 4000
    heads = np.arange(n // 2 - 200, n // 2 + 201)
    values = [underdispersion.e_values(1.0 * (np.arange(n) < k), 1.0 * (np.arange(n) >= k)) for k in heads]
    means = stats.binom.pmf(heads, n, 0.5) @ values
    assert 0.9 < means.max() <= 1


def call_of(values):
    values = np.array([values], dtype=float)
    return Call(values, np.sort(values))


def test_underdispersion_is_not_tested_on_the_calls_that_suggest_it():
    evidence, calls = Underdispersion(["x"]), [call_of(np.roll(np.arange(500), k)) for k in (0, 250)]
    for expected in (False, True):
        evidence.observe(calls[0], None)
        evidence.observe(calls[1], calls[0])
        assert (evidence.log_evidence() > 0) == expected


@pytest.mark.parametrize("size", [5, 6])
@pytest.mark.parametrize("pooled", [np.arange(12) // 2, np.array([0, 0, 0, 1, 1, 2, 3, 3, 4, 4, 4, 4])])
def test_replacement_has_mean_at_most_one_over_all_splits(pooled, size):
    values = []
    for chosen in map(list, itertools.combinations(range(12), size)):
        evidence = Replacement(["x"])
        evidence.observe(call_of(pooled[chosen]), call_of(np.delete(pooled, chosen)))
        values.append(math.exp(evidence.log_evidence()))
    assert np.mean(values) <= 1 < max(values)


def test_half_a_pair_of_calls_gives_no_evidence():
    rest = MeanEProcess(np.ones(1), np.ones(1), symmetric=False)
    dependence, call = WithWholeCalls(rest, Replacement(["x"])), call_of(np.arange(100))
    for expected in (False, True, False):
        dependence.observe(call)
        assert (dependence.log_evidence() > 0) == expected


def test_a_pool_has_mean_at_most_one_at_the_edge_of_the_tolerance():
    # The exact draws are uniform on four values. The sampler's are rounded, and two are too likely by `atom`.
    atom, mean = 0.05, 0.0
    chances = 0.25 + atom * np.array([1, 1, -1, -1])
    for draws in map(np.array, itertools.product(range(4), repeat=4)):
        pool = Pool(atom)
        pool.observe(np.array([0.1, 1.1]), np.zeros(2), np.full(2, 0.2))
        pool.observe(draws[:2] + 0.1, draws[2:], np.full(2, 0.2))
        mean += chances[draws[:2]].prod() / 16 * math.exp(pool.log_evidence())
    assert 0.9 < mean <= 1


def test_ties_have_mean_at_most_one_over_several_pools(monkeypatch):
    monkeypatch.setattr("verify.statistical.binned.ties.POOL", 3)
    with np.errstate(all="ignore"):
        cells = Bins(LawRounding(as_law(stats.uniform()), Tolerance(np.dtype(float))))
    cells.tolerance = Tolerance(np.dtype(float), atom=1 / 8)
    values = []
    # The eight values are alike, so the first draw of each pool can be fixed.
    for draws in itertools.product(np.arange(1, 9) / 10, repeat=4):
        repeats = Ties(tally := Histogram(cells))
        for x in map(np.array, ([0.1], draws[:2], [0.1, *draws[2:]])):
            repeats.observe(BinnedBatch(x, x, np.sort(x), tally.count(np.sort(x)), tally.total))
        values.append(math.exp(repeats.log_evidence(1)))
    assert np.mean(values) <= 1 < max(values)
