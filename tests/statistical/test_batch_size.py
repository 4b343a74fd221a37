"""`batch_size` limits the rows of a call, and leaves the effort alone."""

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit

CHECKS = {
    "binned": lambda sample, **options: verify.distribution(sample, stats.norm(), **options),
    "paired": lambda sample, **options: verify.distribution(
        lambda rng, n: sample(rng, n)[:, None], kit.normal(1), **options
    ),
    "kernel": lambda sample, **options: verify.invariance(
        lambda rng, x: sample(rng, len(x)), stats.norm(), **options
    ),
    "estimator": lambda sample, **options: verify.estimator(sample, mean=0, variance=1, **options),
}


@pytest.mark.parametrize("batch_size", [8, 100])
@pytest.mark.parametrize("name", CHECKS)
def test_no_call_is_larger_and_the_verdicts_stand(name, batch_size):
    sizes = []

    def shifted(shift):
        return lambda rng, n: sizes.append(n) or rng.normal(shift, size=n)

    options = {"draws": 2000, "batch_size": batch_size, "seed": 1}
    assert CHECKS[name](shifted(0), **options).draws >= 2000
    with pytest.raises(verify.Failure):
        CHECKS[name](shifted(0.3), **options)
    assert batch_size / 2 < max(sizes) <= batch_size


def test_a_fixed_number_of_draws_is_not_taken_for_one_a_row():
    def step(rng, x):
        return np.sign(rng.normal(size=8)[0]) * x

    result = verify.invariance(step, stats.norm(), draws=2000, batch_size=8, seed=1)
    assert any("may share" in detail for detail in result.details)


def test_a_batch_of_one_is_refused():
    with pytest.raises(verify.UsageError, match="batch_size=1 must be a whole number from 8"):
        CHECKS["binned"](lambda rng, n: rng.normal(size=n), batch_size=1)
