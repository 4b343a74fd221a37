"""Signs that a density is not one on flat space, though no `space` says so. Our own steps would then leave it."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, states
from verify.densities.coordinates import FlatDensity, is_on_space
from verify.densities.spaces import SPACES
from verify.densities.start import IMPROPER, refusal

_ALL_PRODUCTS, _ALL_SQUARES = 24, 300  # dimensions up to which these terms are fitted, in about a second
_ON_QUADRIC = 1e-5  # residual, in units of the spread: above single precision, below any banana
_MOST_LOCAL, _CENTRES, _THIN = 8, 32, 0.02
_COORDINATES_TRIED, _FEWEST_POINTS, _FEWEST_ENDS = 64, 256, 16
_ATOM_REPEATS, _JUMP, _BESIDE = 3, 1e-3, 1e-6  # the log density jumps this much over this share of the range
_TIES = 0.01  # of rows: more than rounding gives
_FAR = 1e6  # times the range of the draws
# The narrower of two spaces comes first: the rows of a rotation are unit vectors too.
_LIKELIEST = (
    "one_hot",
    "permutations",
    "rotations",
    "correlation_cholesky",
    "correlation",
    "sphere",
    "simplex",
)
_FREE = "Write the density in free coordinates, with -inf outside their range"
_WITHOUT_ATOMS = (
    "A kernel's Density cannot have atoms. Use verify.posterior, or exact draws in a verify.Target. Or keep an "
    "indicator beside a value that follows its prior while it is switched off"
)


def _refusal(found: str, remedy: str) -> UsageError:
    return UsageError(
        f"the {found}, but the density was taken to be on flat space or on whole numbers. {remedy}. "
        "If they should not be so, the code under test is wrong."
    )


def _with_space(name: str) -> str:
    return f"Use verify.Density(log_density, space={name!r}), or a dict of spaces by key"


def _familiar_spaces(draws: Batch, flat: FlatDensity) -> list[tuple[str, str]]:
    """Each array without a space that seems to be on one, and its name."""
    found = []
    chart: Any
    for (path, array), (_, chart) in zip(states.arrays(draws), states.arrays(flat.charts), strict=True):
        if chart is None and np.ptp(array.astype(float), axis=0).any():
            is_whole = bool((array == array.astype(float).round()).all())
            names = (name for name in _LIKELIEST if SPACES[name].is_integer == is_whole)
            found += [(path, name) for name in names if is_on_space(SPACES[name], array, flat.eps).all()][:1]
    return found


def require_no_familiar_surface(draws: Batch, flat: FlatDensity) -> None:
    """Whole numbers need no space if the density knows its support, so they are let through."""
    for path, name in _familiar_spaces(draws, flat):
        if not SPACES[name].is_integer:
            raise _refusal(f"draws of {path} are {SPACES[name].points}", _with_space(name))


def _knows_its_sum(draws: Batch, flat: FlatDensity) -> bool:
    """Whether the density is -inf once a whole coordinate of a draw is 1 more."""
    points = flat.points(draws)[:_CENTRES]
    nudges = np.eye(flat.dimension)[np.flatnonzero(flat.is_integer)[:_COORDINATES_TRIED]]
    return not np.isfinite(flat.log_density((points[:, None] + nudges).reshape(-1, flat.dimension))).any()


def require_flat(
    draws: Batch, flat: FlatDensity, allows_planes: bool, noun: str = "draws", atoms: Collection[int] = ()
) -> None:
    """Before the code under test is blamed. `atoms` are the coordinates that are known to have some."""
    for path, name in _familiar_spaces(draws, flat):
        if not (
            (allows_planes and name == "simplex") or (SPACES[name].is_integer and _knows_its_sum(draws, flat))
        ):
            raise _refusal(f"{noun} of {path} are {SPACES[name].points}", _with_space(name))
    values = flat.points(draws).T
    is_real, varies = ~(flat.is_integer | flat.is_charted), np.ptp(values, axis=1) > 0

    def height(columns: Array) -> Array:
        return flat.log_density(columns.T)

    def changed(row: int, value: Array | float) -> Array:
        columns = values[:, :_CENTRES].copy()
        columns[row] = value
        return height(columns)

    free = values[~flat.is_charted & varies].T
    if not allows_planes and is_on_plane(free):
        row = int(np.argmax(~flat.is_charted & varies))
        if is_real[row] or np.isfinite(changed(row, values[row, :_CENTRES] + 1)).any():
            raise _refusal(
                f"{noun} meet a linear constraint, such as a fixed sum or a matrix's symmetry", _FREE
            )
    for row in np.flatnonzero(is_real & varies)[:_COORDINATES_TRIED]:
        if period := _period(values, row, height):
            found = f"{noun} of {flat.names[row]} are angles: the density repeats every {period:.4g}"
            raise _refusal(found, _with_space("angles") + ", with the angles in radians")
    for row in np.flatnonzero((abs(values) == 1).all(axis=1) & varies & ~flat.is_charted)[
        :_COORDINATES_TRIED
    ]:
        if np.isfinite(changed(row, 0)).any():
            raise _refusal(
                f"{noun} of {flat.names[row]} are spins, -1 or 1", "Make the density -inf at other values"
            )
    for row in np.flatnonzero(~varies & ~flat.is_charted & (not allows_planes) & varies.any())[
        :_COORDINATES_TRIED
    ]:
        if np.array_equal(changed(row, values[row, 0] + 1), changed(row, values[row, 0])):
            raise _refusal(f"{noun} of {flat.names[row]} never vary, and the density ignores them", _FREE)
    real = values[is_real & varies & ~np.isin(np.arange(len(values)), list(atoms))]
    gaps = abs(real - np.median(real, axis=1, keepdims=True))
    real = real[
        np.median(gaps, axis=1) > _ON_QUADRIC * np.quantile(gaps, 0.9, axis=1)
    ]  # a pole looks like a point
    if (np.diff(np.sort(real, axis=0), axis=0) == 0).any(axis=0).sum() > max(
        _ATOM_REPEATS, _TIES * real.shape[1]
    ):
        raise _refusal(f"{noun} often have two coordinates that are equal", _FREE)
    if len(real) > 1 and _is_curved(real):
        raise _refusal(
            f"{noun} lie on a curved surface, or some coordinates are functions of the others", _FREE
        )


def require_proper(draws: Batch, flat: FlatDensity) -> None:
    """A formula that is only meant for the support often grows beyond it."""
    points = flat.points(draws)
    lowest = np.quantile(flat.log_density(points[:_FEWEST_POINTS]), 0.1, method="lower")
    for column in np.flatnonzero(~flat.is_charted)[:_COORDINATES_TRIED].tolist():
        far = np.tile(points[0], (2, 1))
        far[:, column] += np.ceil(_FAR * (np.ptp(points[:, column]) + 1)) * np.array([-1, 1])
        if np.isfinite(lowest) and (heights := flat.log_density(far)).max() >= lowest:
            raise refusal(flat, far[heights.argmax()], column, "seems improper: it has mass at", IMPROPER)


def require_flat_kernel(starts: Batch, ends: Batch, flat: FlatDensity) -> None:
    """The same for where a kernel moved chains to. Its starts are on flat space, and have no atoms."""
    if states.length(ends) < _FEWEST_ENDS or not np.isfinite(points := flat.points(ends)).all():
        return
    require_no_atom(ends, flat)
    changed = (points != flat.points(starts)) & ~(flat.is_integer | flat.is_charted)
    is_whole = (changed.sum(axis=0) >= _FEWEST_ENDS) & ~(changed & (points != points.round())).any(axis=0)
    for column in np.flatnonzero(is_whole & (abs(points).max(axis=0) * flat.eps < _JUMP))[:1]:
        raise _refusal(
            f"kernel's values of {flat.names[column]} are whole numbers, and the start's is a float",
            "Give it an integer start, or make the density -inf between whole numbers",
        )
    require_flat(ends, flat, allows_planes=False, noun="kernel's values")


def require_no_atom(ends: Batch, flat: FlatDensity) -> None:
    points = flat.points(ends)
    for column in np.flatnonzero(~(flat.is_integer | flat.is_charted))[:_COORDINATES_TRIED]:
        values, first, counts = np.unique(points[:, column], return_index=True, return_counts=True)
        probes = np.tile(points[first[counts.argmax()]], (5, 1))
        probes[:, column] += _BESIDE * (np.ptp(values) or 1) * np.array([0, -1, 1, -2, 2])
        at, near, further = np.split(flat.log_density(probes), [1, 3])
        # Next to a pole it is steep, and does not jump.
        jumps = np.isclose(near, further, rtol=0, atol=_JUMP) & ~np.isclose(near, at, rtol=0, atol=_JUMP)
        if counts.max() >= _ATOM_REPEATS and np.isfinite(at) and jumps.all():
            raise _refusal(
                f"kernel's values of {flat.names[column]} have an atom at {probes[0, column]:.6g}",
                _WITHOUT_ATOMS,
            )


def is_on_plane(points: Array, *, counting_constants: bool = False) -> bool:
    """Whether the points `(n, d)` meet a linear constraint, as far as so many can show it."""
    varies = np.ptp(points, axis=0) > 0
    if counting_constants and not varies.all():
        return True
    unit = _typical(points.T[varies]) if 1 < varies.sum() <= _ALL_SQUARES else np.empty((0, 0))
    if unit.shape[1] <= len(unit):
        totals = points.sum(axis=1)
        return bool(varies.sum() > 1 and np.ptp(totals) <= _ON_QUADRIC * abs(points).sum(axis=1).max())
    return len(_whitened(unit)) < len(unit)


def _typical(values: Array) -> Array:
    """In units of their spread. Ranks would bend a flat constraint, so far points are dropped instead."""
    centred = values - np.median(values, axis=1, keepdims=True)
    spread = np.quantile(abs(centred), 0.9, axis=1, keepdims=True)
    unit = centred / np.where(spread > 0, spread, abs(centred).max(axis=1, keepdims=True))
    return unit[:, abs(unit).max(axis=0) < 20]


def _period(values: Array, row: int, height: Callable[[Array], Array]) -> float | None:
    points, width = values[:, :_CENTRES], np.ptp(values[row])
    heights, moved = height(points), points.copy()
    moved[row] = np.roll(points[row], 1)
    # A density that ignores a coordinate repeats too, but then only the usual turns are a sign of angles.
    is_ignored = np.allclose(height(moved), heights)
    for period in (
        (2 * np.pi, 360) if is_ignored else (1, np.pi, 2 * np.pi, 24, 180, 360, float(f"{width:.3g}"))
    ):
        moved[row] = points[row] + period
        fits = 0.99 * period * is_ignored <= width <= 1.01 * period
        if fits and np.allclose(height(moved), heights, rtol=1e-4, atol=1e-4):
            return float(period)
    return None


def _is_curved(values: Array) -> bool:
    """Whether the points satisfy a quadratic equation, or are thin up close, once linear constraints are out."""
    if len(values) > _ALL_SQUARES:
        return False
    unit = _typical(values)
    if unit.shape[1] < _FEWEST_POINTS:
        return False
    white = _whitened(unit)
    if len(white) <= _ALL_PRODUCTS:
        first, second = np.triu_indices(len(white))
        terms = np.vstack([white, white[first] * white[second]])
    else:
        terms = np.vstack([white, unit**2])
    return len(white) > 1 and (len(_whitened(terms)) < len(terms) < unit.shape[1] / 2 or _is_thin(white))


def _whitened(values: Array) -> Array:
    centred = values - values.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    kept = variances > _ON_QUADRIC**2 * variances[-1]
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centred


def _is_thin(white: Array) -> bool:
    if len(white) > _MOST_LOCAL:
        return False
    ratios = []
    for centre in white[:, :_CENTRES].T:
        near = white[:, np.argsort(((white - centre[:, None]) ** 2).sum(axis=0))[: 4 * len(white)]]
        widths = np.linalg.svd(near - near.mean(axis=1, keepdims=True), compute_uv=False)
        ratios.append(widths[-1] / widths[0])
    return bool(np.median(ratios) < _THIN)
