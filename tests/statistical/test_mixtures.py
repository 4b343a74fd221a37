"""The inequalities behind the guarantee, summed exactly over every outcome of small experiments."""

import numpy as np
import pytest
from scipy import stats

from verify.evalues import mixtures


def expectation(bet, terms, chance, rare, usual):
    hits = np.arange(terms + 1)
    total, squares = (hits * rare**power + (terms - hits) * usual**power for power in (1, 2))
    return np.exp(stats.binom.logpmf(hits, terms, chance) + bet(total, squares)).sum()


@pytest.mark.parametrize("terms", [1, 10, 2000])
@pytest.mark.parametrize("chance", [1e-4, 0.1, 0.5, 0.9, 0.9999])
def test_a_bounded_bet_is_fair_on_terms_with_mean_zero(terms, chance):
    assert expectation(mixtures.bounded, terms, chance, -1, chance / (1 - chance)) <= 1 + 1e-9


@pytest.mark.parametrize("terms", [1, 10, 2000])
@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_a_symmetric_bet_is_fair_on_symmetric_terms(terms, size):
    assert expectation(mixtures.symmetric, terms, 0.5, size, -size) <= 1 + 1e-9


def test_a_symmetric_bet_is_not_fair_on_skewed_terms():
    assert expectation(mixtures.symmetric, 100, 0.01, -1, 1 / 99) > 10


@pytest.mark.parametrize(
    ("bet", "reach"),
    [(mixtures.bounded, mixtures.bounded_detectable), (mixtures.symmetric, mixtures.symmetric_detectable)],
)
def test_the_stated_reach_gives_the_evidence(bet, reach):
    mean = reach(0.04, 20.0, 10_000)
    assert bet(10_000 * mean / 2, 400.0) < 20 < bet(10_000 * mean, 400.0)
