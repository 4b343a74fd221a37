"""Numerical derivatives that know their own error, and Newton's method.

scipy.differentiate cannot be told the rounding of a function, so it understates its error in float32, and it
gives NaN near a bound of the domain.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from verify.core import Array

VectorFunction: TypeAlias = Callable[[Array], Array]

_SHRINK = 4.0
_DISAGREEMENT = 8  # two estimates this many errors apart are not of the same derivative
_MOST_ENTRIES = 3_000_000
"""Of the Jacobians held at once. With their errors, they take 48 MB."""
_ROUGHNESS_OFFSETS = 1e-4 * np.arange(
    -6, 7
)  # in scales: so small that a sixth difference cancels what is smooth
_NEWTON_STEPS = 16
_BACKTRACKING = 0.3 ** np.arange(6)
_GOOD_PROGRESS = 100  # a Jacobian is used again while each step divides the distance by this
_SECANT_POWER = 0.4  # of the rounding. A one-sided difference is most accurate near its square root


def jacobian(
    function: VectorFunction, x: Array, axes: Array, steps: Array | float, noise: Array, levels: int = 12
) -> tuple[Array, Array]:
    """The derivatives of `function` at `x` along each of `axes`, on a new last axis, and their errors.

    Central differences over up to `levels` ever smaller steps, starting from `steps`, are extrapolated to
    fourth order (Richardson). Each element keeps the step at which successive estimates agree best. `noise`
    is the rounding error of each value. The error is infinite where the function gave NaN at every step.
    """
    derivatives, errors = np.empty((2, *noise.shape, len(axes)))
    for column, (axis, step) in enumerate(zip(axes, np.broadcast_to(steps, len(axes)), strict=True)):
        slopes: list[Array] = []
        best, least = np.nan * noise, np.inf + noise
        for _ in range(levels):
            slopes.append((function(x + step * axis) - function(x - step * axis)) / (2 * step))
            if len(slopes) >= 3:
                coarse, fine = ((_SHRINK**2 * slopes[i] - slopes[i - 1]) / (_SHRINK**2 - 1) for i in (-2, -1))
                rounding = 2 * noise / step
                error = abs(coarse - fine) + rounding
                # Wide steps can agree with each other and still jump over a kink.
                better = (error < least) | (abs(fine - best) > _DISAGREEMENT * (error + least))
                best, least = np.where(better, fine, best), np.where(better, error, least)
                if (least < _SHRINK * rounding).all():
                    break
            step = step / _SHRINK
        derivatives[..., column], errors[..., column] = best, least
    return derivatives, errors


def log_determinants(
    function: VectorFunction, points: Array, noise: Array, levels: int
) -> tuple[Array, Array]:
    """The log of the Jacobian determinant of `function` at each row of `points`, and an estimate of its error."""
    size = points.shape[1]
    values, errors = np.zeros(len(points)), np.full(len(points), np.inf)
    for rows in np.array_split(np.arange(len(points)), 1 + len(points) * size**2 // _MOST_ENTRIES):
        estimates = jacobian(function, points[rows], np.eye(size), 1 / 16, noise[rows], levels)
        for row, matrix, error in zip(rows, *estimates, strict=True):
            values[row] = np.linalg.slogdet(matrix)[1]
            if np.isfinite(values[row]):
                errors[row] = (abs(np.linalg.inv(matrix)).T * error).sum()
    return values, errors


def roughness(function: VectorFunction, x: Array, scale: Array | float = 1.0) -> Array:
    """The rounding error of `function` near `x`, as measured: its types can hide far coarser arithmetic."""
    values = np.array([function(x + offset * scale) for offset in _ROUGHNESS_OFFSETS])
    return abs(np.diff(values, n=6, axis=0)).max(axis=0) / 8


def scaled_inverse(matrix: Array, scales: Array, error: Array) -> Array:
    """The pseudoinverse in units of `scales` and `error`, so that no coordinate counts for its size alone."""
    scaled = matrix * abs(scales) / error[..., None]
    return abs(scales)[:, None] * np.linalg.pinv(scaled, rtol=0) / error[..., None, :]


def newton(
    function: VectorFunction,
    start: tuple[Array, Array, Array | None],
    goals: Array,
    error: Array,
    scales: Array,
    rounding: float,
    longest: float = np.inf,
) -> tuple[Array, Array]:
    """Damped Newton steps on each row, until `y = function(z)` is within `error` of its goal or gets no closer.

    `start` holds z, y and their Jacobians if known. No step in z is above `longest`. Returns the last z and y.
    """

    def distance(y: Array) -> Array:
        return np.linalg.norm((goals - y) / error, axis=1)

    (z, y, known), nudges = start, scales * rounding**_SECANT_POWER
    slopes = np.zeros((*y.shape, len(scales))) if known is None else known
    is_active, is_stale = np.ones(len(z), bool), known is None
    for _ in range(_NEWTON_STEPS):
        if is_stale:  # `jacobian` would take six times the calls, for accuracy that is not needed
            secants = np.stack([function(z + nudge) - y for nudge in np.diag(nudges)], axis=2) / nudges
            slopes = np.where(np.isfinite(secants).all(axis=(1, 2), keepdims=True), secants, slopes)
        is_active &= (abs(goals - y) > error).any(axis=1)
        if not is_active.any():
            break
        change = np.nan_to_num(scaled_inverse(slopes, scales, error) @ (goals - y)[..., None])[..., 0]
        change, before, is_waiting = np.clip(change, -longest, longest), distance(y), is_active
        for share in _BACKTRACKING:
            tried = function(z + share * change)
            is_closer = (is_waiting & (distance(tried) < before))[:, None]
            z, y = np.where(is_closer, z + share * change, z), np.where(is_closer, tried, y)
            if not (is_waiting := is_waiting & ~is_closer[:, 0]).any():
                break
        is_active = is_active & ~is_waiting
        is_stale = bool((distance(y) > before / _GOOD_PROGRESS)[is_active].any())
    return z, y
