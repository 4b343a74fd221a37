import re

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri

import verify
from tests.binned.cases import NORMAL, box_muller, correlated, method, normal, with_atom
from verify.evalues import counts, stopping
from verify.statistical.binned import underdispersion
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.ranks import OutcomeCounts
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.binned.statistic_set import BinnedStatistics
from verify.statistical.binned.ties import Ties
from verify.statistical.tolerance import Tolerance
from verify.targets.univariate import as_law


def results(sample, law, runs, **options):
    for seed in range(runs):
        try:
            yield verify.distribution(sample, law, seed=seed, **options)
        except (verify.Failure, verify.Undecided) as failure:
            yield failure.result


def failures(sample, law, runs, **options):
    return sum(not result.passed for result in results(sample, law, runs, **options))


def unnoted(sample):
    """The check cannot see this sampler's random numbers."""
    return lambda rng, n: sample(np.random.Generator(rng.bit_generator), n)


@pytest.mark.parametrize(
    ("law", "sample"),
    [
        (NORMAL, box_muller(np.sin, np.float32)),
        (stats.beta(0.01, 0.01), method("beta", 0.01, 0.01)),
        (stats.bernoulli(0.02), method("binomial", 1, 0.02)),
        (stats.randint(0, 3000), method("integers", 3000)),
    ],
    ids=["single precision", "rounding", "rare", "wide"],
)
def test_false_alarms_stay_below_alpha(law, sample):
    assert failures(sample, law, 200, alpha=0.05, draws=1000) <= 10


def test_false_alarms_stay_below_alpha_when_no_run_stops_early(monkeypatch):
    monkeypatch.setattr(stopping, "suspicious", lambda *_: True)
    assert failures(method("poisson", 500), stats.poisson(500), 60, alpha=0.2, draws=64) <= 12


@pytest.mark.parametrize("chance", [1e-3, 0.3, 0.999])
def test_binomial_evidence_has_mean_one(chance):
    evidence = np.exp([counts.binomial(count, 12, chance) for count in range(13)])
    assert stats.binom.pmf(range(13), 12, chance) @ evidence == pytest.approx(1)


def test_the_stakes_add_up_to_at_most_one():
    for absent in (OutcomeCounts, Ties):  # a table has the first, and any other law the second
        present = set(BinnedStatistics.__subclasses__()) - {absent}
        assert sum(each.share_of_alpha for each in present) <= 1 + 1e-12


def test_no_binomial_probability_is_above_the_peak():
    trials, chance = np.arange(1, 60)[:, None, None], np.linspace(0.002, 0.5, 250)[:, None]
    peaks = stats.binom.pmf(np.arange(60), trials, chance) * np.sqrt(trials * chance * (1 - chance))
    assert 0.99 * underdispersion._PEAK < peaks.max() <= underdispersion._PEAK


def test_poisson_evidence_has_mean_at_most_one():
    evidence = np.exp([counts.poisson(count, 12 * 0.1) for count in range(13)])
    assert 0.5 < stats.binom.pmf(range(13), 12, 0.1) @ evidence <= 1


@pytest.mark.parametrize("ulps", [-4, 0, 4])
def test_tilted_evidence_has_mean_at_most_one_at_the_edge_of_the_tolerance(ulps):
    law = stats.norm(1e6, 1)
    with np.errstate(all="ignore"):
        cells = Bins(LawRounding(as_law(law), Tolerance(np.dtype(np.float32))))
    masses = np.diff(law.cdf(cells.edges - ulps / 16), prepend=0, append=1)
    values = np.sign(ulps + 0.5) * (cells.middles - 1e6).clip(-2, 2)
    evidence = np.exp([counts.tilted(values, one, cells.highest_mean) for one in np.eye(len(masses))])
    assert (0.99 if ulps > 0 else 0) < masses @ evidence <= 1


def test_a_correct_run_costs_little_more_than_draws():
    assert np.mean([result.draws for result in results(unnoted(normal), NORMAL, 100, draws=1000)]) < 1700
    assert np.mean([result.draws for result in results(normal, NORMAL, 40, draws=1000)]) < 1200


def test_noted_noise_catches_a_shift_of_half_the_stated_size():
    shift = verify.distribution(normal, NORMAL, draws=1000, seed=0).resolution / 2

    def mirrored(rng, n):
        return shift - normal(rng, n)

    assert failures(mirrored, NORMAL, 20, draws=1000) >= 18
    assert failures(unnoted(mirrored), NORMAL, 20, draws=1000) < 18


def stated(pattern, sample, law, draws):
    number, percent = re.search(
        rf"{pattern} ([\d.e+-]+)(%?)", verify.distribution(sample, law, draws=draws, seed=0).rules_out
    ).groups()
    return float(number) / (100 if percent else 1)


@pytest.mark.parametrize(
    ("pattern", "law", "planted"),
    [
        ("a shift of", NORMAL, lambda size: method("normal", size)),
        ("a shift of", stats.cauchy(), lambda size: lambda rng, n: rng.standard_cauchy(n) - size),
        ("scale by", NORMAL, lambda size: method("normal", 0, 1 - size)),
        ("scale by", stats.gamma(0.2), lambda size: method("gamma", 0.2, 1 + size)),
        ("a tail of mass", NORMAL, lambda size: lambda rng, n: ndtri(rng.uniform(size, 1, n))),
        ("an atom of mass", NORMAL, lambda size: with_atom(normal, 0.3, size)),
        ("a correlation of", NORMAL, correlated),
        ("the mean by", stats.poisson(4), lambda size: method("poisson", 4 + size)),
    ],
)
def test_a_fault_of_the_stated_size_is_caught_9_times_in_10(pattern, law, planted):
    size = stated(pattern, planted(0), law, 2000)
    # At a true rate of 9 in 10, fewer than 23 of 30 happens less than once in 100.
    assert failures(unnoted(planted(size)), law, 30, draws=2000) >= 23
    assert failures(unnoted(planted(size / 10)), law, 10, draws=2000) <= 5


def test_a_resolution_can_be_asked_for():
    assert 0.018 < verify.distribution(normal, NORMAL, resolution=0.02, seed=0).resolution <= 0.02
