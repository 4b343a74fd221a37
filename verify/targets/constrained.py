"""Families on the positive numbers, on a box and on the simplex.

An edge belongs to the support where the density is positive there, since draws can round onto it.
"""

import math
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln, ndtr, ndtri

from verify.core import Array
from verify.targets.family import Family, Parameters, Values, family, public_family, total
from verify.targets.scipy_multivariate import ROUNDING


def _log_power(xp: Any, base: Any, exponent: Any) -> Any:
    """log(base ** exponent), and -inf for a negative base. Autodiff meets no NaN in either branch."""
    term = exponent * xp.log(xp.where((base < 0) | (exponent == 0), 1.0, base))
    return xp.where(base < 0, -math.inf, term)


def _log_power_slope(xp: Any, base: Any, exponent: Any) -> Any:
    return exponent / xp.where(exponent == 0, 1.0, base)


@family
class _Positive(Family):
    shape: Values = 1.0
    scale: Values = 1.0

    support = "positive"
    bounds = 0.0, math.inf


@public_family("shape=(2, 3)")
class Gamma(_Positive):
    """Independent coordinates with density proportional to x ** (shape - 1) * exp(-x / scale)."""

    def _derived(self) -> Parameters:
        shape, scale = self._each(self.shape), self._each(self.scale)
        return {"constant": -(gammaln(shape) + shape * np.log(scale)).sum()}

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        return rng.gamma(self.parameters["shape"], self.parameters["scale"], (n, self.dimension))

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        return p["constant"] + total(xp, _log_power(xp, x, p["shape"] - 1) - x / p["scale"])

    @classmethod
    def _grad(cls, xp: Any, p: Parameters, x: Any) -> Any:
        return _log_power_slope(xp, x, p["shape"] - 1) - 1 / p["scale"]


@public_family("shape=0.5, scale=2")
class LogNormal(_Positive):
    """Independent coordinates whose logs are N(log(scale), shape^2)."""

    def _derived(self) -> Parameters:
        return {"constant": -np.log(self._each(self.shape) * math.sqrt(2 * math.pi)).sum()}

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        p = self.parameters
        return p["scale"] * np.exp(p["shape"] * rng.standard_normal((n, self.dimension)))

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        log_x = xp.log(xp.where(x <= 0, 1.0, x))
        terms = -log_x - ((log_x - xp.log(p["scale"])) / p["shape"]) ** 2 / 2
        return p["constant"] + total(xp, xp.where(x <= 0, -math.inf, terms))

    @classmethod
    def _grad(cls, xp: Any, p: Parameters, x: Any) -> Any:
        return -(1 + xp.log(xp.abs(x) / p["scale"]) / p["shape"] ** 2) / x


@family
class _Bounded(Family):
    low: float = 0.0
    high: float = 1.0

    support = "bounded"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.high > self.low, "high", f"above low={self.low}")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        low, high = np.array(self.bounds, dtype=self.dtype)
        return np.clip(super().sample(rng, n), np.nextafter(low, high), np.nextafter(high, low))


@public_family("a=2, b=5")
class Beta(_Bounded):
    """Independent Beta(a, b) coordinates, stretched to run from `low` to `high`. The default is uniform."""

    a: Values = 1.0
    b: Values = 1.0

    def _derived(self) -> Parameters:
        a, b = self._each(self.a), self._each(self.b)
        return {"constant": -(betaln(a, b) + (a + b - 1) * math.log(self.high - self.low)).sum()}

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        unit = rng.beta(self.parameters["a"], self.parameters["b"], (n, self.dimension))
        return self.low + (self.high - self.low) * unit

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        terms = _log_power(xp, x - p["low"], p["a"] - 1) + _log_power(xp, p["high"] - x, p["b"] - 1)
        return p["constant"] + total(xp, terms)

    @classmethod
    def _grad(cls, xp: Any, p: Parameters, x: Any) -> Any:
        rising = _log_power_slope(xp, x - p["low"], p["a"] - 1)
        return rising - _log_power_slope(xp, p["high"] - x, p["b"] - 1)


@public_family("low=-1, high=2")
class TruncatedGaussian(_Bounded):
    """Independent N(location, scale^2) coordinates, cut off at `low` and `high`, where the density jumps."""

    location: Values = 0.0
    scale: Values = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        inside = self.low <= np.min(self.location) and np.max(self.location) <= self.high
        self._require(bool(inside), "location", f"from low={self.low} to high={self.high}")

    def _quantiles(self) -> Array:
        edges = np.array([[self.low], [self.high]])
        return ndtr((edges - self._each(self.location)) / self._each(self.scale))

    def _derived(self) -> Parameters:
        first, last = self._quantiles()
        return {"constant": -np.log((last - first) * self._each(self.scale) * math.sqrt(2 * math.pi)).sum()}

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        first, last = self._quantiles()
        z = ndtri(first + (last - first) * rng.random((n, self.dimension)))
        return self.parameters["location"] + self.parameters["scale"] * z

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        terms = -(((x - p["location"]) / p["scale"]) ** 2) / 2
        return p["constant"] + total(xp, xp.where((x < p["low"]) | (x > p["high"]), -math.inf, terms))

    @classmethod
    def _grad(cls, xp: Any, p: Parameters, x: Any) -> Any:
        return (p["location"] - x) / p["scale"] ** 2


@public_family("concentration=(1, 4)")
class Dirichlet(Family):
    """`dimension` shares that sum to 1. The density is that of all but the last, and has no `grad`."""

    dimension: int = 2
    concentration: Values = 1.0

    support = "simplex"
    least_dimension = 2
    grad = None  # type: ignore[assignment]
    bounds = 0.0, 1.0

    def _derived(self) -> Parameters:
        alpha = self._each(self.concentration)
        return {"constant": gammaln(alpha.sum()) - gammaln(alpha).sum()}

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        return rng.dirichlet(self.parameters["concentration"], n)

    @classmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any:
        value = p["constant"] + total(xp, _log_power(xp, x, p["concentration"] - 1))
        return xp.where(xp.abs(total(xp, x) - 1) > ROUNDING, -math.inf, value)[()]
