"""Signs that a density is not one on flat space, where a symmetric random walk would keep it."""

from collections.abc import Callable

import numpy as np

from verify.core import Array, Batch, states
from verify.core.precision import number_format
from verify.statistical.paired.rounding import StateRounding

_PILE = 8  # an atom is drawn this many times as often as the values next to it
_ATOMS_TRIED = 3
_JUMP = 1e-3  # in the log density, over a millionth of the spread
_ALL_PRODUCTS, _ALL_SQUARES = 24, 300  # dimensions up to which these terms are fitted, in about a second
_ON_QUADRIC = 1e-5  # residual, in units of the spread: above single precision, below any banana
_MOST_LOCAL, _CENTRES, _THIN = 8, 32, 0.02
_COORDINATES_TRIED = 64

LogDensity = Callable[[Batch], Array]


def obstacle(draws: Batch, log_density: LogDensity) -> str | None:
    """What is not flat about the space of these draws, in words that follow "the draws"."""
    names, rounding = states.coordinate_names(draws), StateRounding(draws, number_format(draws))
    values = rounding.coordinates(draws)
    is_real = (values != values.round()).any(axis=1)
    is_real &= np.ptp(values, axis=1) > rounding.tolerance.grain * abs(values).max(axis=1)

    def height(points: Array) -> Array:
        return log_density(states.from_coordinates(points, draws))

    for path, array in states.arrays(draws):
        if shape := _familiar_shape(array):
            return f"of {path} {shape}"
    for row in np.flatnonzero(is_real)[:_COORDINATES_TRIED]:
        if (atom := _atom(values, row, height, rounding.tolerance.grain)) is not None:
            return f"have an atom at {names[row]} = {atom:.6g}, where the density is a probability"
        if period := _period(values, row, height):
            return f"of {names[row]} are angles: the density repeats every {period:.4g}"
    for row in np.flatnonzero((abs(values) == 1).all(axis=1))[:_COORDINATES_TRIED]:
        between = values[:, :_CENTRES].copy()
        between[row] = 0
        if np.ptp(values[row]) and np.isfinite(height(between)).any():
            return f"of {names[row]} are spins, -1 or 1, but the density is finite at 0 too"
    if is_real.sum() > 1 and _is_curved(values[is_real]):
        return "lie on a curved surface, or some coordinates are functions of the others"
    return None


def _familiar_shape(array: Array) -> str | None:
    if array.dtype.kind != "f" or (array == array.round()).all():
        return None
    if array.ndim > 2 and array.shape[-1] == array.shape[-2] and np.allclose(array.diagonal(0, -2, -1), 1):
        return "are correlation matrices" if np.allclose(array, array.mT, atol=1e-6) else None
    for axes in (tuple(range(1, array.ndim)), *range(1, array.ndim)):
        lengths = np.square(array, dtype=float).sum(axis=axes)
        if lengths.size < array.size and np.allclose(lengths, lengths[0], rtol=_ON_QUADRIC, atol=0):
            return "have a fixed length, as rotations and points on a circle or a sphere do"
    return None


def _atom(values: Array, row: int, height: Callable[[Array], Array], grain: float) -> float | None:
    """A repeated value at which the density differs from beside it. At any other, the sampler is at fault."""
    distinct, first, counts = np.unique(values[row], return_index=True, return_counts=True)
    for index in np.argsort(-counts)[:_ATOMS_TRIED]:
        nudge = max(1e-6 * np.median(abs(distinct - distinct[index])), grain * abs(distinct[index]))
        points = np.repeat(values[:, first[index], None], 3, axis=1)
        points[row] += [0, -nudge, nudge]
        at, *beside = height(points)
        is_apart = np.isfinite(at) and not np.isclose(beside, at, rtol=0, atol=_JUMP).any()
        if is_apart and counts[index] >= _PILE * np.median(counts[max(index - 2, 0) : index + 3]):
            return float(distinct[index]) + 0.0
    return None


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
    # Ranks would bend a flat constraint, so far points are dropped instead.
    centred = values - np.median(values, axis=1, keepdims=True)
    unit = centred / (np.quantile(abs(centred), 0.9, axis=1, keepdims=True) + 1e-300)
    unit = unit[:, abs(unit).max(axis=0) < 20]
    if unit.shape[1] < 4 * _ALL_SQUARES:
        return False
    white = _whitened(unit)
    if len(white) <= _ALL_PRODUCTS:
        first, second = np.triu_indices(len(white))
        terms = np.vstack([white, white[first] * white[second]])
    else:
        terms = np.vstack([white, unit**2])
    return len(white) > 1 and (len(_whitened(terms)) < len(terms) or _is_thin(white))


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
