"""Conjugate Bayesian models, for `verify.posterior`."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from verify.core import Array
from verify.targets.constrained import Beta, Gamma
from verify.targets.family import Family, family, public_family
from verify.targets.location_scale import Gaussian


@family
class Model(Family):
    """As a target, the prior. `theta` is `(n, d)`, and `data` is `(n, observations, d)`."""

    observations: int = 1

    def prior(self, rng: np.random.Generator, n: int) -> Array:
        return self.sample(rng, n)

    def simulate(self, rng: np.random.Generator, theta: Array) -> Array:
        repeated = np.repeat(np.asarray(theta)[..., None, :], self.observations, axis=-2)
        return self._observe(rng, repeated)

    def log_likelihood(self, theta: Array, data: Array) -> Array:
        """log p(data | theta), and -inf where the prior is zero."""
        with np.errstate(all="ignore"):
            terms = self._log_likelihoods(np.asarray(theta)[..., None, :], np.asarray(data))
        return np.where(self.log_density(theta) == -np.inf, -np.inf, terms.sum(axis=(-2, -1)))[()]

    def log_posterior(self, theta: Array, data: Array) -> Array:
        """log p(theta | data), up to a term in the data alone."""
        return self.log_density(theta) + self.log_likelihood(theta, data)

    def sample_posterior(self, rng: np.random.Generator, data: Array) -> Array:
        """One exact draw of theta for each row of data."""
        return self._update(rng, np.sum(data, axis=-2)).astype(self.dtype, copy=False)

    @abstractmethod
    def _observe(self, rng: np.random.Generator, theta: Array) -> Any: ...

    @abstractmethod
    def _log_likelihoods(self, theta: Array, data: Array) -> Array: ...

    @abstractmethod
    def _update(self, rng: np.random.Generator, sums: Array) -> Array: ...


@public_family("observations=10", noise="The standard deviation of an observation.")
class GaussianModel(Model, Gaussian):
    """A Gaussian prior on the mean of observations with standard deviation `noise`."""

    noise: float = 1.0

    def _observe(self, rng: np.random.Generator, theta: Array) -> Any:
        return (theta + self.noise * rng.standard_normal(theta.shape)).astype(self.dtype, copy=False)

    def _log_likelihoods(self, theta: Array, data: Array) -> Array:
        return -(((data - theta) / self.noise) ** 2 + np.log(2 * np.pi * self.noise**2)) / 2

    def _update(self, rng: np.random.Generator, sums: Array) -> Array:
        gain = self.observations / self.noise**2
        covariance = np.linalg.inv(self.precision + gain * np.eye(self.dimension))
        mean = (self.precision @ self.mean + sums / self.noise**2) @ covariance
        return mean + rng.standard_normal(sums.shape) @ np.linalg.cholesky(covariance).T


@public_family("shape=2, observations=10")
class PoissonModel(Model, Gamma):
    """A gamma prior on the rates of Poisson counts."""

    def _observe(self, rng: np.random.Generator, theta: Array) -> Any:
        return rng.poisson(theta)

    def _log_likelihoods(self, theta: Array, data: Array) -> Array:
        return xlogy(data, theta) - theta - gammaln(data + 1)

    def _update(self, rng: np.random.Generator, sums: Array) -> Array:
        return rng.gamma(self.parameters["shape"] + sums) / (1 / self.parameters["scale"] + self.observations)


@public_family("a=2, observations=10", low="Must be 0.", high="Must be 1.")
class BernoulliModel(Model, Beta):
    """A beta prior on the chances that coins land on 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.low == 0, "low", "0")
        self._require(self.high == 1, "high", "1")

    def _observe(self, rng: np.random.Generator, theta: Array) -> Any:
        return np.less(rng.random(theta.shape), theta).astype(np.int64)

    def _log_likelihoods(self, theta: Array, data: Array) -> Array:
        return xlogy(data, theta) + xlog1py(1 - data, -theta)

    def _update(self, rng: np.random.Generator, sums: Array) -> Array:
        return rng.beta(self.parameters["a"] + sums, self.parameters["b"] + self.observations - sums)
