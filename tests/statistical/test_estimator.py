import numpy as np
import pytest
from scipy import stats

import verify
from tests.statistical.helpers import failure, undecided


def sample_variance(ddof):
    return lambda rng, n: rng.standard_normal((n, 20)).var(axis=1, ddof=ddof)


def importance(normalise):
    def estimate(rng, n):
        x = rng.random((n, 10))
        weights = 2 * x
        return (weights * x).sum(axis=1) / (weights.sum(axis=1) if normalise else 10)

    return estimate


def test_a_variance_that_divides_by_n():
    assert verify.estimator(sample_variance(1), mean=1, variance=2 / 19, seed=1).passed
    assert (
        "below the mean of 1"
        in failure(verify.estimator, sample_variance(0), mean=1, variance=2 / 19).details[0]
    )


def test_self_normalised_importance_sampling_is_biased():
    assert verify.estimator(importance(normalise=False), mean=2 / 3, bounds=(0, 2), seed=1).passed
    failure(verify.estimator, importance(normalise=True), mean=2 / 3, bounds=(0, 2))


def test_a_rare_event_that_never_happens():
    assert verify.estimator(lambda rng, n: rng.random(n) < 1e-4, mean=1e-4, bounds=(0, 1), seed=1).passed
    failure(verify.estimator, lambda rng, n: np.zeros(n), mean=1e-4, bounds=(0, 1))


@pytest.mark.parametrize("limit", [{"variance": 1e-40}, {"bounds": (0.3, 1)}])
def test_rounding_is_not_bias(limit):
    assert verify.estimator(lambda rng, n: np.full(n, 0.1 + 0.2), mean=0.3, seed=1, **limit).passed


def test_a_slightly_understated_variance_does_not_frame_the_estimator():
    assert verify.estimator(lambda rng, n: rng.normal(0, 1.3, n), mean=0, variance=1, seed=1).passed


def test_wild_estimates_cannot_hide_behind_their_own_noise():
    result = failure(verify.estimator, lambda rng, n: 1 + rng.standard_cauchy(n), mean=0, variance=1)
    assert "vary more" in result.summary


def test_huge_estimates_do_not_overflow():
    failure(verify.estimator, lambda rng, n: 1e200 * (rng.random(n) < 0.01), mean=0, variance=1)


def test_a_gap_that_the_bound_leaves_unproved_is_not_called_unbiased():
    result = undecided(
        verify.estimator, lambda rng, n: rng.normal(1, size=n), mean=0, variance=1e8, draws=100
    )
    assert "still suspicious" in result.summary
    assert "above the mean of 0" in result.details[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threshold", [4.5, 9])
def test_a_rare_event_estimate_that_is_too_low(threshold, dtype):
    def estimating(factor):
        def estimate(rng, n):
            y = threshold + rng.standard_normal(n)
            return (factor * (y > threshold) * np.exp(threshold**2 / 2 - threshold * y)).astype(dtype)

        return estimate

    claim = {"mean": stats.norm.sf(threshold), "bounds": (0, 1), "draws": 2000}
    assert verify.estimator(estimating(1), seed=1, **claim).passed
    for factor in (0, 0.5):
        undecided(verify.estimator, estimating(factor), **claim)


@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_the_scale_of_the_estimates_does_not_matter(size):
    claim = {"mean": size / 2, "bounds": (0, size)}
    assert verify.estimator(lambda rng, n: size * rng.random(n), seed=1, **claim).passed
    assert "below" in failure(verify.estimator, lambda rng, n: size * rng.random(n) ** 2, **claim).details[0]


def test_estimates_outside_the_bounds_or_nan():
    assert (
        "outside"
        in failure(verify.estimator, lambda rng, n: rng.normal(size=n), mean=0, bounds=(-1, 1)).summary
    )
    assert "NaN" in failure(verify.estimator, lambda rng, n: np.full(n, np.nan), mean=0, variance=1).summary


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"mean": 1}, "needs variance="),
        ({"mean": 1, "variance": -1}, "variance=-1"),
        ({"mean": np.nan, "variance": 1}, "mean=nan"),
        ({"mean": 1, "bounds": (0, np.inf)}, "pass variance="),
        ({"mean": 3, "bounds": (0, 2)}, "mean=3 between"),
        ({"mean": 1, "bounds": 2}, "a pair"),
    ],
)
def test_misuse(claim, message):
    with pytest.raises(verify.UsageError, match=message):
        verify.estimator(sample_variance(1), **claim)


def test_one_average_in_place_of_many_estimates():
    with pytest.raises(verify.UsageError, match="not their average"):
        verify.estimator(lambda rng, n: rng.random(n).mean(), mean=0.5, bounds=(0, 1))
