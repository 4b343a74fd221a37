"""Types and parameter checks that the samplers share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Function: TypeAlias = Callable[[Array], Array]
"""Applied to a batch, with one row for each draw or chain."""
Sampler: TypeAlias = Callable[[Generator, int], Array]
Step: TypeAlias = Callable[[Generator, Array], Array]


def require_finite(**parameters: ArrayLike) -> None:
    for name, value in parameters.items():
        if not np.isfinite(value).all():
            raise ValueError(f"{name}={value!r} must be finite.")


def require_positive(**parameters: ArrayLike) -> None:
    for name, value in parameters.items():
        if not (np.isfinite(value) & np.greater(value, 0)).all():
            raise ValueError(f"{name}={value!r} must be positive and finite.")


def require_count(least: int, **parameters: int) -> None:
    for name, value in parameters.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"{name}={value!r} must be an integer from {least} up.")


def normal_parameters(mean: ArrayLike, covariance: ArrayLike) -> tuple[Array, Array]:
    """A mean `(d,)` and a symmetric, positive definite covariance `(d, d)`."""
    vector, matrix = np.asarray(mean, dtype=float), np.asarray(covariance, dtype=float)
    require_finite(mean=vector, covariance=matrix)
    if vector.ndim != 1 or matrix.shape != 2 * vector.shape:
        raise ValueError(
            f"mean and covariance have shapes {vector.shape} and {matrix.shape}, not (d,) and (d, d)."
        )
    variances = matrix.diagonal()
    if (variances > 0).all():
        correlation = matrix / np.outer(np.sqrt(variances), np.sqrt(variances))
        if abs(correlation - correlation.T).max() < 1e-8 and np.linalg.eigvalsh(correlation)[0] > 0:
            return vector, matrix
    raise ValueError(f"covariance={matrix} must be symmetric and positive definite.")
