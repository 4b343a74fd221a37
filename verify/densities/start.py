"""What can be learnt about a density from one point: its whole coordinates, its scales, and Laplace's law."""

import numpy as np

from verify.core import Array, UsageError, states
from verify.densities.coordinates import FlatDensity

_REAL_STEPS = np.pi / 4 * 10.0 ** np.r_[-20:-2:2, -2:3, 4:17:2, 25, 30]  # irrational, so never on a pole
_WHOLE_STEPS = np.r_[1, 2, 3, 10.0 ** np.r_[1:4, 5:16:2]]
_TOLERANCE = 1e-3  # a density may allow this much when it tests for a whole number
_NEWTON_STEPS = 30  # a funnel has no mode, and would take them for ever
_STENCIL = 0.2  # in standard deviations
SURFACE = (
    'If it lives on a surface, pass that as `space`, such as "simplex" or "sphere", or drop a coordinate.'
)
IMPROPER = "Return -inf outside the support (for spins, off -1 and 1), or add the missing prior or `space`."


def refusal(flat: FlatDensity, point: Array, column: int, problem: str, remedy: str) -> UsageError:
    """It names the entry of the state that this flat coordinate moves most."""
    both = np.array([point, point])
    both[1, column] -= np.copysign(
        1 if flat.is_integer[column] else 1e-3 + abs(point[column]) / 2, point[column]
    )
    values = states.coordinates(batch := flat.states(both))
    entry = np.argmax(abs(values[:, 0] - values[:, 1]))
    where = f"{states.coordinate_names(batch)[entry]} = {values[entry, 0]:.6g}"
    return UsageError(f"{flat.density.name} {problem} {where}. {remedy}")


def probe(flat: FlatDensity, start: Array) -> tuple[Array, Array]:
    """A point off the boundary and a scale for each coordinate. It marks in `flat` the floats that are whole."""
    point, scales, height = start.copy(), np.zeros(len(start)), flat.log_density(start[None])[0]
    if not np.isfinite(height):
        raise refusal(flat, start, 0, f"is {height} at the start, where", "Start where it is finite.")
    extents = np.zeros(len(start))

    def visit(j: int) -> None:
        nonlocal point, height
        steps = np.outer([1, -1], _WHOLE_STEPS if flat.is_integer[j] else _REAL_STEPS)
        points = point + steps.reshape(-1, 1) * (np.arange(len(point)) == j)
        logs, sizes = flat.log_density(points).reshape(steps.shape), abs(steps)
        masses = np.where(is_inside := np.isfinite(logs), logs + np.log(sizes), -np.inf)  # for each decade
        for side in np.flatnonzero(masses[:, -1] > np.maximum(masses[:, -2] - 0.01, height - 10)):
            end = points.reshape(*steps.shape, -1)[side, -1]
            raise refusal(flat, end, j, "seems improper: it has mass at", IMPROPER)
        if not flat.is_integer[j]:  # leave out the steps that rounding hides, or makes whole
            rounding = flat.eps * abs(point[j])
            is_inside &= (sizes > 4 * rounding) & ((sizes * flat.eps < 1e-4) | (rounding > 1e-4))
        if is_inside.any():
            is_near = is_inside & (abs(logs - height) < 4 + 1e-3 * abs(height))
            scales[j] = sizes[is_near].max(initial=sizes[is_inside].min())
            extents[j] = sizes[is_inside & (sizes < 1)].max(initial=sizes[is_inside].min())
            best = np.argmax(np.where(is_inside & (sizes == scales[j]), logs, -np.inf))
            if not flat.is_integer[j] and extents[j] > _TOLERANCE:
                point, height = points[best], logs.flat[best]

    stuck = np.arange(len(start))
    while len(stuck):  # in a corner, one coordinate's move frees another
        for j in stuck.tolist():
            visit(j)
        stuck = np.flatnonzero((scales == 0) & ~flat.is_integer) if scales[stuck].any() else stuck[:0]
    for j in np.flatnonzero((extents <= _TOLERANCE) & ~flat.is_integer).tolist():
        neighbours = point + np.outer([1, -1], np.arange(len(point)) == j)
        if point[j] % 1 == 0 and (not extents[j] or np.isfinite(flat.log_density(neighbours)).any()):
            flat.is_integer[j] = True
            visit(j)
        elif not extents[j]:
            raise refusal(flat, point, j, "is finite only at", SURFACE)
    return point, np.where(scales > 0, scales, 1)


def laplace(flat: FlatDensity, point: Array, scales: Array) -> tuple[Array, Array] | None:
    """A mode in the real coordinates and a root of the covariance there, or None if Newton's method finds none.

    The finite differences are along the last root, so neither units nor correlations matter.
    """
    root = np.diag(scales)[~flat.is_integer]
    (firsts, seconds), failures = np.triu_indices(len(root)), 0
    for _ in range(_NEWTON_STEPS):
        height = flat.log_density(point[None])[0]
        h = _STENCIL * np.sqrt(1 + 1e4 * flat.eps * abs(height))  # wider than the rounding of the heights
        steps = h / 2 * (root[firsts] + root[seconds])
        up, down = flat.log_density(point + steps), flat.log_density(point - steps)
        if not np.isfinite(up + down).all():
            if (failures := failures + 1) > 4:
                return None
            root = root / 4
            continue
        bends = np.zeros((len(root), len(root)))
        bends[firsts, seconds] = bends[seconds, firsts] = (2 * height - up - down) / h**2
        curvatures, axes = np.linalg.eigh(2 * bends - (bends.diagonal() + bends.diagonal()[:, None]) / 2)
        axes = axes.T / np.sqrt(np.maximum(abs(curvatures), 1e-3))[:, None]
        gradient, root = axes @ (up - down)[firsts == seconds] / (2 * h), axes @ root
        line = point + np.r_[0, 2.0 ** np.arange(-12, 5)][:, None] * (gradient @ root)
        heights = np.nan_to_num(flat.log_density(line), posinf=-np.inf)
        point = line[heights.argmax()]
        if heights.max() < height + 0.5 and curvatures.min() > 0.3 and curvatures.max() < 3:
            return point, root
    return None
