"""A dict from outcome to probability as a law."""

import enum
import re
from collections import Counter
from types import MappingProxyType

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import verify
from tests.binned.test_calibration import stated, unnoted
from tests.statistical.helpers import assert_calibrated, assert_usually_caught, failure, failures
from verify.evalues import stopping
from verify.statistical.binned.categorical import CategoricalExperiment
from verify.statistical.binned.ranks import OutcomeCounts
from verify.statistical.binned.ties import Ties
from verify.targets.laws import as_target
from verify.targets.univariate import unordered


def zipf(size):
    weights = 1 / np.arange(1, size + 1)
    return np.random.default_rng(0).permutation(weights / weights.sum())


def table(p):
    return dict(enumerate(p.tolist()))


def sampler(weights, dtype=np.float64):
    below = np.cumsum(weights / weights.sum())[:-1]
    return unnoted(lambda rng, n: np.searchsorted(below, rng.random(n, dtype), side="right"))


def without_rarest(p, mass):
    order = np.argsort(-p, kind="stable")[::-1]
    return scaled(p, order[np.cumsum(p[order]) <= mass], 0)


def scaled(p, index, factor):
    p = p.copy()
    p[index] *= factor
    return p


TOKENS, WORDS, FLAT = zipf(128_000), zipf(2000), np.full(2000, 1 / 2000)
ODDS = [0.5, 0.3, 0.2]
Colour = enum.Enum("Colour", "RED GREEN BLUE")


class Tensor:
    def __init__(self, values):
        self.tolist, self.detach, self.__array__ = values.tolist, None, None


def objects(draws):
    return np.fromiter(draws, object)


@pytest.mark.parametrize(
    ("outcomes", "container"),
    [
        ([-3, 2**62 + 1, 2**62], np.array),
        ([-1, 10**30, 10**30 + 1], list),
        ([4, 5, 6], lambda draws: np.array(draws, dtype=float)[:, None]),
        ([4, 5, 6], lambda draws: Tensor(np.array(draws))),
        (["a", "bc", ""], np.array),
        (["a", "bc", ""], lambda draws: [np.array([draw]) for draw in draws]),
        ([(0, 1), (1, 0), (1, 1)], np.array),
        ([(0,), (1,), (2,)], np.array),
        ([(0, (1, 2)), (1,), ()], lambda draws: [list(draw) for draw in draws]),
        ([(0.1, 1), (0.2, 1), (0.1, 2)], lambda draws: np.array(draws, dtype=np.float32)),
        ([0.1, 0.7, np.inf], lambda draws: np.array(draws, dtype=np.float32)),
        ([1.1, 1.1 + 1e-12, 3], tuple),
        ([True, None, "1"], objects),
        ([frozenset(), frozenset({1}), 1.5], list),
        (list(Colour), list),
    ],
)
def test_outcomes_of_any_kind_in_any_container(outcomes, container):
    def sample(p):
        return lambda rng, n: container([outcomes[index] for index in rng.choice(3, n, p=p)])

    law = MappingProxyType(dict(zip(outcomes, ODDS, strict=True)))
    verify.distribution(sample(ODDS), law, draws=1000, seed=1)
    assert f"x = {outcomes[2]!r}" in str(failure(verify.distribution, sample([0.625, 0.375, 0]), law))


def test_one_draw_at_a_time_and_a_counter():
    law = Counter(HH=0.25, HT=0.5, TT=0.25)
    verify.distribution(
        verify.per_draw(lambda rng: "".join(sorted("HT"[i] for i in rng.integers(2, size=2)))),
        law,
        draws=500,
        seed=1,
    )
    unsorted = verify.per_draw(lambda rng: "".join(rng.choice(["H", "T"], 2)))
    assert "not among the law's outcomes, such as 'TH'" in str(failure(verify.distribution, unsorted, law))


@pytest.mark.parametrize(
    ("law", "draw", "words"),
    [
        ({"a": 1, "b": 0}, "b", "of probability 0, such as 'b'"),
        ({1: 1}, "1", "a mismatch of types, as the law has 1"),
        ({"1": 1}, 1.0, "a mismatch of types, as the law has '1'"),
        ({("a", 1): 1}, ["a", "1"], "a mismatch of types, as the law has ('a', 1)"),
        ({"a": 1}, 0, "indices or another type"),
        ({3: 1}, 3 + 1e-9, "such as 3.000000001"),
        ({2**53 + 1: 1}, float(2**53 + 1), "such as 9007199254740992.0"),
        ({0.5: 1}, np.nan, "such as nan"),
        ({"a": 1}, {"a": 1}, "such as {'a': 1}"),
    ],
)
def test_an_impossible_outcome_is_named(law, draw, words):
    assert words in str(failure(verify.distribution, lambda rng, n: [draw] * n, law))


@pytest.mark.parametrize(
    ("law", "words"),
    [
        ({"a": 1.5, "b": -0.5}, "gives 'b' -0.5. For logits"),
        ({"a": np.nan, "b": 1}, "gives 'a' nan"),
        (Counter("aab"), "sum to 3. Divide"),
        ({"a": 0.5, "b": 0.499}, "sum to 0.999"),
        ({}, "one number for each"),
        ({"a": [0.5, 0.5]}, "one number for each"),
        ({"a": "half"}, "one number for each"),
        ({np.nan: 1}, "NaN as an outcome"),
    ],
)
def test_a_table_that_is_no_law_is_refused(law, words):
    with pytest.raises(verify.UsageError, match=re.escape(words)):
        verify.distribution(lambda rng, n: ["a"] * n, law)


@pytest.mark.parametrize("drawn", ["a" * 256, None, ["a"], {"x": ["a"] * 256}, np.ma.masked_all(256)])
def test_anything_but_one_outcome_a_row_is_refused(drawn):
    with pytest.raises(verify.UsageError, match="when asked for 256 draws"):
        verify.distribution(lambda rng, n: drawn, {"a": 1})


@pytest.mark.parametrize("draw", [-1, -2, 3])
def test_an_index_past_either_end_is_named(draw):
    result = failure(verify.distribution, lambda rng, n: np.full(n, draw), dict(enumerate(ODDS)))
    assert f"not among the law's outcomes, such as {draw}." in str(result)


def test_a_million_outcomes_and_no_more():
    p = zipf(10**6)
    verify.distribution(sampler(p), law := table(p), draws=10_000, seed=1)
    with pytest.raises(verify.UsageError, match="1,000,001 outcomes"):
        verify.distribution(sampler(p), law | {-1: 0})


@pytest.mark.parametrize("p", [np.array([0.98, 0.015, 0.005]), WORDS, FLAT], ids=["few", "zipf", "flat"])
def test_false_alarms_stay_below_alpha(p):
    assert_calibrated(verify.distribution, sampler(p), table(p), runs=80, draws=1000)


@pytest.mark.parametrize(("batch_size", "draws", "runs"), [(None, 256, 30), (8, 32, 5)])
def test_false_alarms_stay_below_alpha_when_no_run_stops_early(monkeypatch, batch_size, draws, runs):
    monkeypatch.setattr(stopping, "suspicious", lambda *_: True)
    options = {"alpha": 0.2, "draws": draws, "batch_size": batch_size}
    assert failures(verify.distribution, sampler(WORDS), table(WORDS), runs=runs, **options) <= runs / 5


def test_outcome_counts_take_the_place_of_ties():
    experiment = CategoricalExperiment(sampler(WORDS), as_target(table(WORDS)))
    with np.errstate(all="ignore"):
        experiment.observe(experiment.produce(np.random.default_rng(0), 256))
    assert {type(each) for each in experiment._binned.sets} & {OutcomeCounts, Ties} == {OutcomeCounts}


def test_single_precision_is_within_the_tolerance():
    """Exactly: a float32 softmax, whose sum falls short, read with each of the 2**24 float32 uniforms."""
    p = softmax(np.random.default_rng(0).normal(0, 3, 128_000).astype(np.float32)) * np.float32(1 - 2e-5)
    for below in (np.cumsum(p, dtype=float), np.cumsum(p, dtype=float) / p.sum(dtype=float)):
        actual = np.diff(np.ceil(below[:-1] * 2**24) / 2**24, prepend=0, append=1)
        law = as_target(table(p))
        with np.errstate(all="ignore"):
            bins = CategoricalExperiment(sampler(p), law)._bins_for(np.arange(1))
        cdf = np.cumsum(actual[law.places])[bins.edges.astype(int)]
        least, most = bins.outcome_bounds(slice(None))
        assert ((bins.lowest <= cdf) & (cdf <= bins.highest)).all()
        assert ((least <= actual[law.places]) & (actual[law.places] <= most)).all()


def test_rounded_uniforms_are_within_the_tolerance_when_the_sum_is_exact():
    law = as_target(table(TOKENS))
    actual = np.diff(np.ceil(np.cumsum(TOKENS)[:-1] * 2**24) / 2**24, prepend=0, append=1)
    with np.errstate(all="ignore"):
        bins = CategoricalExperiment(sampler(TOKENS), law)._bins_for(np.arange(1))
    errors = np.abs(np.cumsum(actual[law.places])[bins.edges.astype(int)] - bins.below)
    assert (errors > bins.tolerance.on_cdf(bins.below)).any()
    assert (errors < bins.highest - bins.below).all()


@pytest.mark.parametrize(
    "law", [table(TOKENS), stats.rv_discrete(values=(np.arange(128_000), TOKENS))], ids=["dict", "scipy"]
)
def test_dropping_the_rarest_tokens_takes_few_draws(law):
    verify.distribution(sampler(TOKENS, np.float32), law, draws=10_000, seed=1)
    result = failure(verify.distribution, sampler(without_rarest(TOKENS, 0.01)), law)
    assert result.draws <= 10_000
    assert "top-p" in result.hint
    assert f"..., {TOKENS.argmin()})" in result.details[0]


def test_a_scipy_table_with_a_shape_keeps_its_order():
    values = np.arange(1001)
    assert unordered(stats.rv_discrete(values=(values, stats.binom(1000, 0.5).pmf(values)))) is None
    assert unordered(stats.rv_discrete(values=(np.arange(2000) / 2, WORDS))) is None
    assert unordered(stats.rv_discrete(values=(np.arange(2000), WORDS))(loc=5)).outcomes[0] == 5


@pytest.mark.parametrize(
    ("p", "faulty", "words"),
    [
        (WORDS, WORDS * (np.sort(WORDS)[-50] <= WORDS), "top-k"),
        (WORDS, WORDS**0.95, "temperature above 1"),
        (WORDS, WORDS**1.05, "temperature below 1"),
        (WORDS, np.roll(WORDS, 1), "neighbours' probabilities"),
        (WORDS, np.diff(np.cumsum(WORDS.astype(np.float16)), prepend=0).astype(float), "low precision"),
        (WORDS, scaled(WORDS, np.argsort(-WORDS)[500], 0), f"too few with x = {np.argsort(-WORDS)[500]}:"),
        (FLAT, scaled(FLAT, 777, 0), "too few with x = 777:"),
        (FLAT, scaled(FLAT, 777, 2), "too many with x = 777:"),
        (FLAT, scaled(FLAT, slice(0, None, 2), 1.2), "scattered"),
    ],
    ids=["top-k", "hot", "cold", "index", "float16", "rare one", "missing", "doubled", "scattered"],
)
def test_a_fault_is_explained_in_the_table_s_terms(p, faulty, words):
    verify.distribution(sampler(p), table(p), seed=1)
    message = str(failure(verify.distribution, sampler(faulty), table(p)))
    assert words in message
    assert not re.search("modulo|variance|quantile", message)


def test_dependence_is_caught():
    for faulty in (
        lambda rng, n: np.sort(rng.integers(2000, size=n)),
        lambda rng, n: rng.permutation(2000)[:n],
    ):
        assert "not independent" in failure(verify.distribution, faulty, table(FLAT), batch_size=1000).summary


def truncated(law, low, high):
    values = np.arange(law.support()[0], law.ppf(1 - 1e-12) + 1)
    below = law.cdf(values)
    return unnoted(lambda rng, n: values[np.searchsorted(below, rng.uniform(low, high, n))])


POISSON, WIDE = stats.poisson(4), stats.binom(10**5, 0.1)
RAREST = r"a tail of mass(?= \S+ cut off from the rarest)"
TOP, BOTTOM = (rf"a tail of mass(?= \S+ cut off at the {end})" for end in ("top", "bottom"))


def nearest_above(p, size):
    return np.where(p >= size, p, 1).argmin()


@pytest.mark.parametrize(
    ("pattern", "law", "planted"),
    [
        (RAREST, table(WORDS), lambda size: sampler(without_rarest(WORDS, size))),
        (RAREST, table(FLAT), lambda size: sampler(without_rarest(FLAT, size))),
        (
            "outcome of probability",
            table(WORDS),
            lambda size: sampler(scaled(WORDS, nearest_above(WORDS, size), not size)),
        ),
        ("temperature by", table(WORDS), lambda size: sampler(WORDS ** (1 / (1 + size)))),
        (TOP, POISSON, lambda size: truncated(POISSON, 0, 1 - size)),
        (BOTTOM, POISSON, lambda size: truncated(POISSON, size, 1)),
        (TOP, WIDE, lambda size: truncated(WIDE, 0, 1 - size)),
    ],
    ids=["tail", "flat tail", "outcome", "temperature", "top", "bottom", "wide"],
)
def test_a_fault_of_the_stated_size_is_caught_9_times_in_10(pattern, law, planted):
    size = stated(pattern, planted(0), law, 2000)
    assert_usually_caught(verify.distribution, planted(size), law, runs=30, draws=2000)


LAWS = {
    "table": (table(FLAT), lambda rng, n: rng.integers(2000, size=n), {}),
    "statistics": (table(FLAT), lambda rng, n: rng.integers(2000, size=n), {"statistics": lambda x: x % 7}),
    "features": (table(FLAT), lambda rng, n: rng.integers(2000, size=n), {"features": lambda x: x // 7}),
    "scipy": (stats.norm(), lambda rng, n: rng.normal(size=n), {}),
    "vectors": (stats.multivariate_normal([0, 0]), lambda rng, n: rng.normal(size=(n, 2)), {}),
    "density": (verify.Density(lambda x: -x * x / 2), lambda rng, n: rng.normal(size=n), {}),
}


@pytest.mark.parametrize("batch_size", [13, 64])
@pytest.mark.parametrize("name", LAWS)
def test_no_call_is_above_the_cap_even_after_a_failure(name, batch_size):
    (law, correct, options), sizes = LAWS[name], []

    def counted(reseeds):
        return lambda rng, n: sizes.append(n) or correct(np.random.default_rng(1) if reseeds else rng, n)

    verify.distribution(counted(False), law, draws=500, batch_size=batch_size, seed=1, **options)
    assert (
        "reseeds" in failure(verify.distribution, counted(True), law, batch_size=batch_size, **options).hint
    )
    assert max(sizes) <= batch_size


@pytest.mark.parametrize(
    "outcomes",
    [[3, -1, 7], ["a", "b", "c"], [(0, 1), (1, 0), (2,)], [0.1, 0.2, 0.7], [None, "a", 1], list(Colour)],
)
def test_a_table_is_a_kernel_s_target(outcomes):
    law = dict(zip(outcomes, ODDS, strict=True))

    def metropolis(power):
        def step(rng, x):
            y = outcomes[rng.integers(3)]
            return y if rng.random() < (law[y] / law[x]) ** power else x

        return verify.per_chain(step)

    verify.detailed_balance(metropolis(1), law, draws=500, seed=1)
    failure(verify.detailed_balance, metropolis(3), law)


def test_a_table_as_a_target_has_exact_draws_and_a_log_density():
    target = as_target({5: 0.25, -2: 0.75, 0: 0})
    draws = target.sample(np.random.default_rng(0), 1000)
    assert (draws.dtype, draws.shape, set(draws)) == (np.int64, (1000,), {5, -2})
    assert np.exp(target.log_density(np.array([5, -2, 0, 1]))) == pytest.approx([0.25, 0.75, 0, 0])
    verify.self_consistency({"a": 0.25, "b": 0.75}, seed=1)
    assert "outside the support" in failure(verify.invariance, lambda rng, x: 0 * x, target).summary


def test_a_table_is_a_prior():
    def step(prior_odds):
        return lambda rng, theta, y: 1 * (rng.logistic(size=len(y)) < np.log(prior_odds) + y - 0.5)

    model = {"prior": {0: 0.75, 1: 0.25}, "simulate": lambda rng, theta: rng.normal(theta), "draws": 2000}
    verify.posterior(step(1 / 3), **model, seed=1)
    failure(verify.posterior, step(1), **model)


def test_statistics_of_strings():
    law = {"a": 0.5, "bb": 0.3, "ccc": 0.2}
    options = {"statistics": lambda x: np.array([len(each) for each in x]), "draws": 500}
    verify.distribution(lambda rng, n: rng.choice(list(law), n, p=ODDS), law, seed=1, **options)
    failure(verify.distribution, lambda rng, n: rng.choice(list(law), n), law, **options)
