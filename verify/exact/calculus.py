"""Numerical derivatives that know their own error."""

from collections.abc import Callable

import numpy as np

from verify.core.states import Array

_SHRINK = 4.0
_MOST_ENTRIES = 3_000_000
"""Of the Jacobians held at once. With their errors, they take 48 MB."""


def differentiate(
    function: Callable[[float], Array], step: float, noise: Array, levels: int
) -> tuple[Array, Array]:
    """The derivative at 0 of `function(offset)`, and an estimate of its error, for each element.

    Central differences over ever smaller steps are extrapolated to fourth order, and each element keeps
    the step at which its neighbours agree best. `noise` is the rounding error of one value. The error
    is infinite where the function gave NaN at every step.
    """
    slopes: list[Array] = []
    best, least = np.nan * noise, np.inf + noise
    for _ in range(levels):
        slopes.append((function(step) - function(-step)) / (2 * step))
        if len(slopes) >= 3:
            coarse, fine = (
                (_SHRINK**2 * small - large) / (_SHRINK**2 - 1)
                for large, small in zip(slopes[-3:-1], slopes[-2:], strict=True)
            )
            rounding = 2 * noise / step
            error = abs(coarse - fine) + rounding
            # Wide steps can agree with each other and still jump over a kink.
            better = (error < least) | (abs(fine - best) > 8 * (error + least))
            best, least = np.where(better, fine, best), np.where(better, error, least)
            if (least < _SHRINK * rounding).all():
                break
        step = step / _SHRINK
    return best, least


def log_determinants(
    function: Callable[[Array], Array], points: Array, noise: Array, levels: int
) -> tuple[Array, Array]:
    """The log of the Jacobian determinant of `function` at each row of `points`, and an estimate of its error."""
    size = points.shape[1]
    values, uncertainties = np.zeros(len(points)), np.full(len(points), np.inf)

    def along(axis: Array, rows: Array) -> tuple[Array, Array]:
        return differentiate(
            lambda offset: function(points[rows] + offset * axis), 1 / 16, noise[rows], levels
        )

    for rows in np.array_split(np.arange(len(points)), 1 + len(points) * size**2 // _MOST_ENTRIES):
        jacobians, errors = np.empty((2, len(rows), size, size))
        for column, axis in enumerate(np.eye(size)):
            jacobians[:, column], errors[:, column] = along(axis, rows)
        for row, jacobian, error in zip(rows, jacobians, errors, strict=True):
            values[row] = np.linalg.slogdet(jacobian)[1]
            if np.isfinite(values[row]):
                uncertainties[row] = (abs(np.linalg.inv(jacobian)).T * error).sum()
    return values, uncertainties


def roughness(function: Callable[[float], Array]) -> Array:
    """The rounding error of `function(offset)` near 0, as measured: its types can hide far coarser arithmetic.

    Over offsets this small, a sixth difference cancels whatever is smooth.
    """
    values = np.array([function(offset) for offset in 1e-4 * np.arange(-6, 7)])
    return abs(np.diff(values, n=6, axis=0)).max(axis=0) / 8
