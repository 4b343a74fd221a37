"""The continuous laws that a scripted generator draws from, each in its standard form."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy import special

LOWEST = 1e-300
HIGHEST = 1 - 2.0**-51
"""The range of a scripted uniform. The last floats below 1 only show that a cumulative sum was rounded."""


@dataclass(frozen=True, eq=False)
class StandardLaw:
    quantile: Callable[..., float]
    """Takes a uniform level, then the law's parameters."""
    log_density: Callable[..., float]
    can_decide: bool = False
    """Whether code commonly compares such a draw with a threshold."""


def _log_gamma(value: float, shape: float) -> float:
    return (shape - 1) * math.log(value) - value - math.lgamma(shape) if value > 0 else -math.inf


def _log_beta(value: float, a: float, b: float) -> float:
    if not 0 < value < 1:
        return -math.inf
    return (a - 1) * math.log(value) + (b - 1) * math.log1p(-value) - special.betaln(a, b)


def _log_student(value: float, df: float) -> float:
    return -(df + 1) / 2 * math.log1p(value * value / df) - math.log(df) / 2 - special.betaln(df / 2, 0.5)


UNIFORM = StandardLaw(lambda u: u, lambda v: 0.0 if 0 < v < 1 else -math.inf, can_decide=True)
# Decreasing, because floats resolve a tail probability only near level 0.
EXPONENTIAL = StandardLaw(lambda u: -math.log(u), lambda v: -v if v > 0 else -math.inf, can_decide=True)
LOGISTIC = StandardLaw(
    lambda u: float(special.logit(u)), lambda v: -abs(v) - 2 * math.log1p(math.exp(-abs(v))), can_decide=True
)
NORMAL = StandardLaw(lambda u: float(special.ndtri(u)), lambda v: -(v * v + math.log(2 * math.pi)) / 2)
LAPLACE = StandardLaw(
    lambda u: math.log(2 * u) if u < 0.5 else -math.log(2 - 2 * u), lambda v: -abs(v) - math.log(2)
)
GAMMA = StandardLaw(lambda u, shape: float(special.gammaincinv(shape, u)), _log_gamma)
BETA = StandardLaw(lambda u, a, b: float(special.betaincinv(a, b, u)), _log_beta)
# Far below this level, scipy's quantile can be +inf.
STUDENT = StandardLaw(lambda u, df: float(special.stdtrit(df, max(u, 1e-100))), _log_student)


def level_of(score: float) -> float:
    """The uniform level that lies `score` standard deviations out under a normal law."""
    return min(float(special.ndtr(score)), HIGHEST)
