"""Samplers that transform uniform numbers: PRML section 11.1.1, and ancestral sampling."""

from functools import partial
from typing import Any

import numpy as np
import pytest
from hypothesis import example
from hypothesis import strategies as st
from numpy.random import Generator
from scipy import stats

import verify
from reference import ancestral, box_muller, cauchy, cholesky, inverse_cdf
from verify import targets
from verify.core import Array
from verify.suite.examples import FEW, TILTED

SCALES = st.floats(1e-3, 1e3)


@pytest.mark.sampler("inverse_cdf")
@FEW
@example(rate=3.0)
@verify.for_all(rate=SCALES)
def test_exponential(rate: float) -> None:
    quantile = partial(inverse_cdf.exponential_quantile, rate=rate)
    verify.distribution(partial(inverse_cdf.sample, quantile=quantile), stats.expon(scale=1 / rate))


@pytest.mark.sampler("cauchy")
def test_standard_cauchy() -> None:
    verify.distribution(cauchy.sample, stats.cauchy())


@pytest.mark.sampler("cauchy")
@FEW
@example(location=-1.0, scale=3.0)
@verify.for_all(location=st.floats(-100, 100), scale=SCALES)
def test_shifted_cauchy(location: float, scale: float) -> None:
    verify.distribution(partial(cauchy.sample, location=location, scale=scale), stats.cauchy(location, scale))


@pytest.mark.sampler("box_muller")
def test_polar_normal() -> None:
    verify.distribution(box_muller.sample, stats.norm(), draws=1_000_000)


@pytest.mark.sampler("box_muller")
@FEW
@example(dimension=2)
@verify.for_all(dimension=st.integers(3, 6))
def test_polar_normals_are_independent(dimension: int) -> None:
    def polar_vectors(rng: Generator, n: int) -> Array:
        return box_muller.sample(rng, n * dimension).reshape(n, dimension)

    verify.distribution(polar_vectors, targets.Gaussian(dimension=dimension))


@pytest.mark.sampler("cholesky")
@FEW
@example(target=TILTED)
@verify.for_all(target=targets.gaussians(scale=(1e-2, 1e2)) | targets.ill_conditioned())
def test_multivariate_normal(target: targets.Gaussian) -> None:
    verify.distribution(partial(cholesky.sample, mean=target.mean, covariance=target.covariance), target)


@pytest.mark.sampler("ancestral")
@FEW
@example(first=0.8, second=-0.5)
@verify.for_all(first=st.floats(-2, 2), second=st.floats(-2, 2))
def test_linear_gaussian_network(first: float, second: float) -> None:
    network: dict[str, Any] = {  # children first, so that the sampler has to find the order
        "c": (["b", "a"], lambda rng, n, b, a: rng.normal(second * b + a)),
        "b": (["a"], lambda rng, n, a: rng.normal(first * a)),
        "a": ([], lambda rng, n: rng.normal(size=n)),
    }

    def ancestral_sampling(rng: Generator, n: int) -> Array:
        values = ancestral.sample(rng, n, network)
        return np.column_stack([values[name] for name in "abc"])

    response = np.linalg.inv(np.array([[1, 0, 0], [-first, 1, 0], [-1, -second, 1]]))
    verify.distribution(ancestral_sampling, stats.multivariate_normal(cov=response @ response.T))
