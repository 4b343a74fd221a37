import pytest
from scipy import stats

import verify


def failure(check, *arguments, seed=1, **options):
    """The result of a check that must fail."""
    with pytest.raises(verify.Failure) as caught:
        check(*arguments, seed=seed, **options)
    assert caught.value.result.verdict == "failed"
    return caught.value.result


def undecided(check, *arguments, seed=1, **options):
    """The result of a check that must neither pass nor fail."""
    with pytest.raises(verify.Undecided) as caught:
        check(*arguments, seed=seed, **options)
    assert caught.value.result.verdict == "undecided"
    return caught.value.result


def failures(check, *arguments, runs, **options):
    """How many of the first `runs` seeds fail."""
    count = 0
    for seed in range(runs):
        try:
            check(*arguments, seed=seed, **options)
        except verify.Failure:
            count += 1
        except verify.Undecided:
            pass
    return count


def assert_calibrated(check, *arguments, runs=200, draws=200, **options):
    assert failures(check, *arguments, runs=runs, alpha=0.05, draws=draws, **options) <= 0.05 * runs


def assert_usually_caught(check, *arguments, runs=60, **options):
    """Refuses a count that a rate of 9 in 10 gives less than once in 100 tries."""
    assert failures(check, *arguments, runs=runs, **options) >= stats.binom.ppf(0.01, runs, 0.9)
