"""Families on all of R^d. Each is a standard shape z, moved to x = location + L z."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular, toeplitz

from verify.core import Array
from verify.targets.family import Family, Parameters, Values, family, public_family, total

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@family
class Located(Family):
    """L is the Cholesky factor of the matrix scale[i] * scale[j] * correlation ** |i - j|."""

    location: Values = 0.0
    scale: Values = 1.0
    correlation: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(abs(self.correlation) < 1, "correlation", "above -1 and below 1")

    def _derived(self) -> Parameters:
        factor = np.tril(toeplitz(self.correlation ** np.arange(self.dimension)))
        factor[:, 1:] *= math.sqrt(1 - self.correlation**2)
        factor *= self._each(self.scale)[:, None]
        return {
            "factor": factor,
            "whitening": solve_triangular(factor, np.eye(self.dimension), lower=True),
            "constant": self._log_constant() - np.log(factor.diagonal()).sum(),
        }

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        return self.parameters["location"] + self._draw_standard(rng, n) @ self.parameters["factor"].T

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        return p["constant"] - cls._energy(xp, p, (x - p["location"]) @ p["whitening"].T)

    @classmethod
    def _grad(cls, xp: Any, p: Parameters, x: Any) -> Any:
        return cls._energy_grad(xp, p, (x - p["location"]) @ p["whitening"].T) @ -p["whitening"]

    def _log_constant(self) -> float:
        """The standard density is exp(constant - energy)."""
        return -self.dimension * _LOG_ROOT_2PI

    @abstractmethod
    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array: ...

    @staticmethod
    @abstractmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any: ...

    @staticmethod
    @abstractmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any: ...


@public_family("scale=(1, 3), correlation=0.5")
class Gaussian(Located):
    """`scale` holds the standard deviations, and `correlation` is that of neighbouring coordinates."""

    @property
    def mean(self) -> Array:
        return self._each(self.location)

    @property
    def covariance(self) -> Array:
        return self.parameters["factor"] @ self.parameters["factor"].T

    @property
    def precision(self) -> Array:
        return self.parameters["whitening"].T @ self.parameters["whitening"]

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        return rng.standard_normal((n, self.dimension))

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        return total(xp, z * z) / 2

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        return z


@public_family("skew=3", skew="1 is symmetric, and more skews to the right.")
class Logistic(Located):
    """Each z[i] has the distribution function sigmoid(z) ** skew: smooth, log-concave, exponential tails."""

    skew: float = 1.0

    def _log_constant(self) -> float:
        return self.dimension * math.log(self.skew)

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        e = rng.standard_exponential((n, self.dimension)) / self.skew
        return -e - np.log(-np.expm1(-e))

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        size = xp.abs(z)
        return total(xp, z + (p["skew"] + 1) * ((size - z) / 2 + xp.log1p(xp.exp(-size))))

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        return 1 - (p["skew"] + 1) / 2 * (1 - xp.tanh(z / 2))


@public_family("location=1")
class Laplace(Located):
    """Each z[i] has density exp(-|z|) / 2: log-concave, with a kink and straight sides."""

    def _log_constant(self) -> float:
        return -self.dimension * math.log(2)

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        return rng.laplace(size=(n, self.dimension))

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        return total(xp, xp.abs(z))

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        return xp.sign(z)


@public_family("df=1")
class StudentT(Located):
    """The multivariate t distribution. At df = 1 it is Cauchy's, and has no mean."""

    df: float = 3.0

    def _log_constant(self) -> float:
        df, d = self.df, self.dimension
        return math.lgamma((df + d) / 2) - math.lgamma(df / 2) - d / 2 * math.log(df * math.pi)

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        return rng.standard_normal((n, self.dimension)) / np.sqrt(rng.chisquare(self.df, (n, 1)) / self.df)

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        return (p["df"] + z.shape[-1]) / 2 * xp.log1p(total(xp, z * z) / p["df"])

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        return z * ((p["df"] + z.shape[-1]) / (p["df"] + total(xp, z * z)))[..., None]
