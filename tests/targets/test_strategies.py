import inspect

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st

from verify import UsageError
from verify import targets as t

STRATEGIES = [getattr(t, name) for name in t.__all__ if inspect.isfunction(getattr(t, name))]
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simplest(strategy, condition=lambda target: True):
    return find(strategy, condition, settings=settings(seeded, max_examples=500))


@pytest.mark.parametrize("strategy", STRATEGIES)
@seeded
@given(
    data=st.data(), dimension=st.sampled_from([(1, 5), 100]), dtype=st.sampled_from(["float64", np.float32])
)
def test_targets_are_usable_and_can_be_pasted_back(strategy, data, dimension, dtype):
    target = data.draw(strategy(dimension) if strategy is t.finite else strategy(dimension, dtype=dtype))
    x = target.sample(np.random.default_rng(0), 50)
    assert x.shape == (50, target.dimension)
    assert x.dtype == (np.int64 if strategy is t.finite else dtype)
    assert np.min(dimension) <= target.dimension <= np.max(dimension)
    assert np.isfinite(target.log_density(x)).all()
    assert target.grad is None or np.isfinite(target.grad(x)).all()
    assert eval(repr(target), vars(t)) == target
    assert len(repr(target)) < 250


@pytest.mark.parametrize("strategy", [t.gaussians, t.smooth, t.log_concave, t.matching])
def test_the_simplest_target_is_the_standard_normal(strategy):
    assert repr(simplest(strategy())) == "Gaussian(dimension=1)"


def test_shrinking_keeps_only_what_matters():
    found = simplest(t.smooth(), lambda target: target.correlation != 0)
    assert found == t.Gaussian(dimension=2, scale=1.5, correlation=0.5)


@settings(seeded, max_examples=150)
@given(target=t.smooth(), step_size=st.sampled_from([0.1, 1.5]))
def test_smooth_targets_suit_plain_hmc(target, step_size):
    rng = np.random.default_rng(0)
    x = start = target.sample(rng, 1000)
    r = rng.standard_normal(x.shape)
    before = target.log_density(x) - (r**2).sum(axis=1) / 2
    for _ in range(10):
        r = r + step_size / 2 * target.grad(x)
        x = x + step_size * r
        r = r + step_size / 2 * target.grad(x)
    after = target.log_density(x) - (r**2).sum(axis=1) / 2
    assert np.exp(np.minimum(after - before, 0)).mean() > 0.01
    assert not np.allclose(x, start)


@settings(seeded, max_examples=100)
@given(target=t.matching(support=["real", "positive", "bounded", "simplex", "finite"], log_concave=True))
def test_log_concave_targets_are(target):
    x, y = target.sample(np.random.default_rng(0), 400).reshape(2, 200, -1)
    assert (2 * target.log_density((x + y) / 2) >= target.log_density(x) + target.log_density(y) - 1e-9).all()


@seeded
@given(target=t.matching(1, support=["positive", "finite"], gradient=True))
def test_needs_are_met(target):
    assert (target.support, target.dimension) == ("positive", 1)


@seeded
@given(target=t.gaussians(3, location=(10, 20), scale=(1e-3, 1e3), correlation=0.99))
def test_ranges_are_kept(target):
    assert ((target.mean >= 10) & (target.mean <= 20)).all()
    assert (abs(np.log10(target.covariance.diagonal())) <= 6.001).all()
    assert target.correlation == 0.99


@seeded
@given(target=t.gaussians(location=(-1e9, 1e9), scale=(1e-3, 1), correlation=(0.9, 0.99999), dtype="float32"))
def test_float32_can_resolve_the_narrowest_direction(target):
    narrowest = np.sqrt(np.linalg.eigvalsh(target.covariance)[0])
    assert np.spacing(np.float32(abs(target.mean).max())) < 1e-3 * narrowest


@seeded
@given(target=t.ill_conditioned(ratio=100))
def test_ill_conditioned_targets_are(target):
    assert np.linalg.cond(target.covariance) > 0.99 * 100**2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t.gaussians(0), "dimension=0"),
        (lambda: t.gaussians(2.5), "dimension=2.5"),
        (lambda: t.gaussians((5, 1)), r"dimension=\(5, 1\)"),
        (lambda: t.gaussians(10**6), "1,000"),
        (lambda: t.bananas(1), "from 2"),
        (lambda: t.gaussians(scale=(0, 1)), "above 0"),
        (lambda: t.gaussians(correlation=(0, 1)), "below 1"),
        (lambda: t.gaussians(location="far"), "location='far'"),
        (lambda: t.smooth(dtype="float16"), "dtype='float16'"),
        (lambda: t.ill_conditioned(ratio=1e4, dtype="float32"), "ratio=10000"),
        (lambda: t.bounded(low=1, high=0), "above low"),
        (lambda: t.finite(levels=2.5), "levels=2.5"),
        (lambda: t.matching(support="reals"), "one or several of"),
        (lambda: t.matching(support="finite", gradient=True), "no target has"),
    ],
)
def test_misuse_is_refused_at_once(call, message):
    with pytest.raises(UsageError, match=message):
        call()
