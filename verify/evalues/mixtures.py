"""The method of mixtures: e-values from two running sums: the total of a statistic and the total of its square.

Each function averages a supermartingale over a fixed grid of stakes. By Ville's inequality such an
average, and any weighted average of several, ever reaches 1/alpha with probability at most alpha.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_FRACTIONS = np.array([0.9, 0.7, *(0.5 ** np.arange(1, 19))])
_FRACTION_COSTS = -_FRACTIONS - np.log1p(-_FRACTIONS)
_STAKES = np.geomspace(2**8, 2**-15, 24, dtype=np.float64)


def log_mean_exp(values: NDArray[np.float64], weights: ArrayLike | None = None) -> NDArray[np.float64]:
    """The log of the weighted sum of exp(values) over the last axis. Weights default to a mean."""
    top = values.max(axis=-1, keepdims=True)
    shares = np.full(values.shape[-1], 1 / values.shape[-1]) if weights is None else np.asarray(weights)
    return top[..., 0] + np.log(np.exp(values - top) @ shares)


def bounded(total: ArrayLike, squares: ArrayLike) -> NDArray[np.float64]:
    """Log evidence that terms d >= -1 have a positive mean.

    For 0 <= b < 1, exp(b d + (b + log(1 - b)) d^2) <= 1 + b d (Fan, Grama and Liu, 2015),
    whose expectation is at most 1 when the mean is not positive.
    """
    return log_mean_exp(np.multiply.outer(total, _FRACTIONS) - np.multiply.outer(squares, _FRACTION_COSTS))


def symmetric(total: ArrayLike, squares: ArrayLike) -> NDArray[np.float64]:
    """Log evidence that terms g, of any size, are not symmetric about 0 but lean upwards.

    Given |g|, exp(b g - b^2 g^2 / 2) has expectation cosh(b g) exp(-b^2 g^2 / 2) <= 1.
    """
    return log_mean_exp(np.multiply.outer(total, _STAKES) - np.multiply.outer(squares, _STAKES**2 / 2))


def bounded_detectable(variance: ArrayLike, log_evidence: ArrayLike, terms: int) -> NDArray[np.float64]:
    """The mean at which `bounded` reaches `log_evidence` within `terms` terms, nearly always."""
    return _detectable(_FRACTIONS, _FRACTION_COSTS, np.asarray(variance), np.asarray(log_evidence), terms)


def symmetric_detectable(variance: ArrayLike, log_evidence: ArrayLike, terms: int) -> NDArray[np.float64]:
    """The same for `symmetric`."""
    return _detectable(_STAKES, _STAKES**2 / 2, np.asarray(variance), np.asarray(log_evidence), terms)


def _detectable(
    stakes: NDArray[np.float64],
    costs: NDArray[np.float64],
    variance: NDArray[np.float64],
    log_evidence: NDArray[np.float64],
    terms: int,
) -> NDArray[np.float64]:
    per_term = (log_evidence[..., None] + np.log(len(stakes))) / terms
    means = (per_term + variance[..., None] * costs) / stakes
    return means.min(axis=-1) + 2 * np.sqrt(variance / terms)
