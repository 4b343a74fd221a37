"""Arrays of draws: each kind of law, the use of rows, calibration, and what a pass rules out."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import verify
from tests.stored.support import outcome
from verify.statistical.stored import files

NORMAL, PLANE = stats.norm(), stats.multivariate_normal([0, 0])
DENSITY = verify.Density(lambda x: -x * x / 2)
LAWS = {
    "scipy": ((), lambda rng, n: NORMAL),
    "vectors": ((2,), lambda rng, n: PLANE),
    "target": ((), lambda rng, n: verify.Target(lambda rng, n: rng.normal(size=n))),
    "density": ((), lambda rng, n: DENSITY),
    "stored": ((), lambda rng, n: rng.normal(size=n)),
}
each_law = pytest.mark.parametrize(("shape", "law"), LAWS.values(), ids=LAWS)


@each_law
def test_a_fault_beside_its_twin(rng, shape, law):
    x = rng.normal(size=(20_000, *shape))
    assert outcome(x, law(rng, 20_000)).passed
    assert outcome(1.15 * x, law(rng, 20_000)).summary.startswith("the draws do not follow")


@pytest.mark.parametrize("holder", [list, tuple, pd.Series, pd.DataFrame, lambda x: x[:, None]])
def test_any_holder_gives_the_same_result(rng, holder):
    x = rng.normal(size=2000)
    assert outcome(holder(x), NORMAL) == outcome(x, NORMAL)


def test_a_sampler_against_stored_draws(rng):
    x = rng.normal(size=10_000)
    assert outcome(lambda rng, n: rng.normal(size=n), x).passed
    assert outcome(lambda rng, n: rng.normal(0.3, size=n), x).verdict == "failed"


def test_labels(rng):
    reference = rng.choice(list("abc"), 3000)
    assert outcome(pd.Series(rng.choice(list("abc"), 3000)), reference).passed
    assert outcome(rng.choice(list("abcccc"), 3000).tolist(), reference).verdict == "failed"


@pytest.mark.parametrize("rows", [3001, 3017, 9999])
def test_each_row_is_used_once(rng, rows):
    x, reference, seen = rng.normal(size=rows), rng.normal(size=rows), []
    assert outcome(x, NORMAL).draws == outcome(x, DENSITY).draws == rows
    result = outcome(x, reference, statistics=lambda x: seen.append(x) or x)
    seen = np.concatenate(seen)
    assert result.passed
    assert len(np.unique(seen)) == len(seen) > 2 * rows - 300
    assert np.isin(seen, np.r_[x, reference]).all()


@each_law
def test_the_last_row_counts(rng, shape, law):
    x = rng.normal(size=(4000, *shape))
    x[-1] = np.nan
    assert outcome(x, law(rng, 2000)).summary == "the sampler returned NaN."


def test_columns_are_matched_by_name(rng):
    def table(rng, n):
        return pd.DataFrame({"a": rng.normal(size=n), "b": rng.exponential(size=n)})

    x = table(rng, 4000)[["b", "a"]]
    for law in (table(rng, 4000), verify.Target(table), verify.Target(lambda rng, n: dict(table(rng, n)))):
        assert outcome(x, law).passed
        assert outcome(x.set_axis(["a", "b"], axis=1), law).verdict == "failed"
        with pytest.raises(verify.UsageError, match="same columns"):
            outcome(x.set_axis(["a", "c"], axis=1), law)
    assert outcome(table, x).passed


@each_law
@pytest.mark.parametrize("rows", [0, 5, 40])
def test_too_few_rows_are_undecided(rng, shape, law, rows):
    result = outcome(rng.normal(size=(rows, *shape)), law(rng, rows))
    assert (result.verdict, result.rules_out) == ("undecided", "")
    assert "too few" in result.summary


def test_a_fault_in_sight_at_the_end_is_undecided(rng):
    x = rng.normal(size=4000)
    result = outcome(x - x.mean() + 6.8 / 4000**0.5, NORMAL)
    assert result.verdict == "undecided"
    assert "store more" in result.hint


def test_draws_and_resolution(rng):
    x = rng.normal(size=10_000)
    assert outcome(x, NORMAL, draws=2000).draws == 2000
    assert outcome(x, NORMAL, resolution=0.2).draws == 10_000
    assert outcome(x, NORMAL, resolution=0.01).verdict == "undecided"


@each_law
def test_order_is_told_apart_from_a_wrong_law(rng, shape, law):
    x = rng.normal(size=(8000, *shape))
    chain = signal.lfilter([0.6], [1, -0.8], x, axis=0)
    for draws, cause, remedy in (np.sort(x, axis=0), "sorted", "shuffle"), (chain, "Markov", "invariance"):
        result = outcome(draws, law(rng, 8000))
        # A density's successors inherit a chain's correlation, so there it may go unproved.
        assert result.verdict == "failed" or (result.verdict == "undecided" and law(rng, 1) is DENSITY)
        assert result.summary.endswith("independent.")
        assert cause in result.details[0]
        assert remedy in result.hint
        with pytest.raises(verify.UsageError, match=cause):
            outcome(x, draws)


@each_law
def test_calibration(rng, shape, law):
    """At most alpha of the runs fail, and few are undecided."""
    verdicts = [
        outcome(rng.normal(size=(2000, *shape)), law(rng, 2000), alpha=0.1, seed=seed).verdict
        for seed in range(30)
    ]
    assert verdicts.count("failed") <= 3
    assert verdicts.count("undecided") <= 1


@each_law
@pytest.mark.parametrize("digits", [None, 1])
def test_the_stated_shift_is_caught(rng, shape, law, digits):
    def run(shift, seed):
        x = rng.normal(size=(4000, *shape))
        x.reshape(4000, -1)[:, 0] += shift
        return outcome(x, law(rng, 4000), digits=digits, seed=seed)

    shift = run(0, 0).resolution
    assert sum(run(shift, seed).passed for seed in range(10)) <= 1


@pytest.mark.parametrize("digits", [None, 0])
def test_the_other_stated_faults_are_caught(rng, digits):
    rows = 20_000
    faults = {
        r"scale by ([\d.]+)%": lambda x, size: x * (1 + size / 100),
        r"tail of mass ([\d.]+)%": lambda x, size: NORMAL.ppf(NORMAL.cdf(x) * (1 - size / 100)),
        r"atom of mass ([\d.]+)%": lambda x, size: np.where(rng.random(rows) < size / 100, 0.3, x),
        r"correlation of ([\d.]+)": lambda x, size: signal.lfilter([(1 - size**2) ** 0.5], [1, -size], x),
    }
    stated = outcome(rng.normal(size=rows), NORMAL, digits=digits).rules_out
    assert ("atom" in stated) == (digits is None)
    for pattern, fault in faults.items():
        if found := re.search(pattern, stated):
            draws = (fault(rng.normal(size=rows), float(found[1])) for _ in range(10))
            assert sum(outcome(x, NORMAL, digits=digits).passed for x in draws) <= 1, pattern


def test_the_limit():
    with pytest.raises(verify.UsageError, match="above the limit"):
        outcome(np.broadcast_to(0.0, files.MAX_NUMBERS + 1), NORMAL)
