import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import verify
from tests.binned.cases import NORMAL, normal
from verify.statistical.binned import recorded_quantiles
from verify.statistical.recording import RecordingGenerator


class Tensor:
    """Like torch's when it tracks gradients: it converts only once detached."""

    def __init__(self, array):
        self.detach = lambda: array


@pytest.mark.parametrize(
    "wrap",
    [list, pd.Series, pd.DataFrame, Tensor, np.longdouble, lambda x: x[:, None], lambda x: x.astype(">f8")],
)
def test_any_container_gives_the_same_result(wrap):
    wrapped = verify.distribution(lambda rng, n: wrap(normal(rng, n)), NORMAL, draws=500, seed=1)
    assert wrapped.evidence == verify.distribution(normal, NORMAL, draws=500, seed=1).evidence


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint64, np.float16, np.float32])
def test_counts_may_have_any_dtype(dtype):
    law = stats.binom(100, 0.3, loc=2)
    assert verify.distribution(
        lambda rng, n: (rng.binomial(100, 0.3, n) + 2).astype(dtype), law, draws=500, seed=1
    ).passed


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.uint64, np.float32])
def test_residues_are_read_in_any_dtype(dtype):
    with pytest.raises(verify.Failure, match=r"Even|Odd"):
        verify.distribution(
            lambda rng, n: (2 * rng.integers(10_000, size=n)).astype(dtype), stats.randint(0, 20_000), seed=1
        )


@pytest.mark.parametrize(
    ("sample", "law", "options", "words"),
    [
        (NORMAL, normal, {}, "order of the arguments"),
        (normal, stats.gamma, {}, "no parameters yet"),
        (normal, stats.gamma(-1), {}, r"gamma\(-1\) has invalid parameters"),
        (normal, stats.Normal(sigma=-1), {}, "invalid parameters"),
        (lambda n: np.zeros(n), NORMAL, {}, r"cannot be called as sample\(rng, n\)"),
        (normal, NORMAL, {"alpha": 5}, "alpha=5"),
        (normal, NORMAL, {"draws": 31}, "draws=31"),
        (lambda rng, n: normal(rng, n) + 0j, NORMAL, {}, "complex128"),
        (lambda rng, n: np.full(n, None), NORMAL, {}, "object"),
        (lambda rng, n: rng.normal(), NORMAL, {}, r"shape \(\)"),
        (lambda rng, n: normal(rng, n + 1), NORMAL, {}, r"shape \(257,\)"),
        (lambda rng, n: rng.normal(size=(n, 2)), NORMAL, {}, r"shape \(256, 2\).*one-dimensional"),
        (lambda rng, n: {"x": normal(rng, n)}, NORMAL, {}, "a dict"),
        (lambda rng, n: np.broadcast_to(0.0, (n, 10**6)), NORMAL, {}, "above the limit"),
    ],
)
def test_misuse(sample, law, options, words):
    with pytest.raises(verify.UsageError, match=words):
        verify.distribution(sample, law, **options)


def test_an_exception_in_the_sampler_keeps_its_traceback():
    def broken(rng, n):
        return rng.gamma(-1, size=n)

    with pytest.raises(ValueError, match="shape < 0") as error:
        verify.distribution(broken, NORMAL)
    assert "broken" in [entry.name for entry in error.traceback]


@pytest.mark.parametrize("draws", [32, 33, 100, 257, 4097])
def test_any_number_of_draws_works(draws):
    assert verify.distribution(normal, NORMAL, draws=draws, seed=1).draws >= draws
    with pytest.raises(verify.Failure):
        verify.distribution(lambda rng, n: 1 + normal(rng, n), NORMAL, draws=draws, seed=1)


def test_a_slow_sampler_sets_its_own_default():
    def sample(rng, n):
        return normal(rng, n)

    sample.default_draws = 300
    assert 300 <= verify.distribution(sample, NORMAL, seed=1).draws < 3000


def test_statistics_are_watched_too():
    with pytest.raises(verify.Failure, match="digits"):
        verify.distribution(
            lambda rng, n: normal(rng, n).round(9),
            NORMAL,
            statistics={"digits": lambda x: (x * 1e9 + 0.25) % 1},
            draws=2000,
            seed=1,
        )


def test_memory_does_not_grow_with_draws():
    peaks = []
    for draws in (1e6, 5e6):
        tracemalloc.start()
        verify.distribution(normal, NORMAL, draws=draws, seed=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


PARAMETERS = {"beta": (2, 3), "binomial": (5, 0.3), "geometric": (0.3,), "uniform": (2, 5), "gamma": (2, 3)}
PARAMETERS |= dict.fromkeys(["normal", "gumbel", "laplace", "logistic", "lognormal"], (2, 3))
PARAMETERS |= dict.fromkeys(["random", "standard_normal", "standard_exponential", "standard_cauchy"], ())


@pytest.mark.parametrize(
    "name", [*recorded_quantiles._BASIC, *recorded_quantiles._DERIVED, *recorded_quantiles._COUNTS]
)
def test_noting_changes_no_draw_and_finds_uniform_quantiles(name):
    parameters = PARAMETERS.get(name, (2.5,))
    recording = RecordingGenerator(np.random.PCG64(1), 1000, recorded_quantiles.quantiles(1000))
    drawn = getattr(recording, name)(*parameters, size=1000)
    assert np.array_equal(drawn, getattr(np.random.default_rng(1), name)(*parameters, size=1000))
    assert stats.kstest(recording.records[0][0].uniforms, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", ["gamma", "standard_gamma"])
def test_a_shape_may_be_passed_by_name(name):
    assert verify.distribution(
        lambda rng, n: getattr(rng, name)(shape=2, size=n), stats.gamma(2), draws=500, seed=1
    ).passed


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, n: rng.normal((0,) * n),
        lambda rng, n: rng.normal(np.zeros(n), Fraction(1)),
        lambda rng, n: rng.normal(0, Fraction(1), (n, 1)),
        lambda rng, n: rng.standard_normal(out=np.empty(n)),
        lambda rng, n: [rng.normal() for _ in range(n)],
        lambda rng, n: normal(rng.spawn(1)[0], n),
        lambda rng, n: normal(pickle.loads(pickle.dumps(rng)), n),
        lambda rng, n: NORMAL.rvs(n, np.random.default_rng(rng)),
    ],
)
def test_the_generator_can_be_used_like_any_other(sample):
    assert verify.distribution(sample, NORMAL, draws=5000, seed=1).passed
