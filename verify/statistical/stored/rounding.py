"""Declared decimal rounding, and two ways to bring rounded draws into a comparison."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, show, states
from verify.core.decimals import Grid, parts

_MOST_DIGITS = 99
_ATOM = 16  # draws of one value that have no neighbour on one side are not so by chance
_CANDIDATES, _TRIES = 8, 4  # points of a cell in each try: the resampling keeps an eighth of the tilt at most
_FINE = 1.01e-5  # of a number: six significant digits, which is about how far a state may be off its space
_STEEP = 1.0  # in the log density across a cell, above which that eighth could show


def declared_grid(digits: object, draws: Sequence[Array]) -> Grid:
    """A format says which kind of digits it means. A number means the kind that the draws keep to."""
    if isinstance(digits, str) and (found := re.fullmatch(r"%?\d*(?:\.(\d\d?))?l?([feg])", digits, re.I)):
        count, kind = int(found[1] or 6), found[2].lower()
        return Grid(count) if kind == "f" else Grid(np.inf, max(count + (kind == "e"), 1))
    if isinstance(digits, bool) or not (isinstance(digits, int | np.integer) and 0 <= digits <= _MOST_DIGITS):
        raise UsageError(
            f'digits={show(digits)} is not a precision. Pass a number of digits, or a format such as "%.4f" or "%g".'
        )
    grid = Grid()
    for x in draws:
        grid |= Grid(digits, digits or np.inf).fitted(x)
    return grid | Grid(np.where(grid.is_finite, np.inf, digits))


def coarsened(rng: np.random.Generator, grid: Grid, x: Array) -> Array:
    """On the grid. A number that finer rounding left halfway came from either side, so a coin decides.

    At an atom or an end of the support it did not, and goes where its neighbours are, or else as printed.
    """
    if grid.holds(x).all():
        return x
    rounded, cell = grid.round(x), grid.cell(x)
    halfway = abs(abs(rounded - x) / cell - 0.5) < 1e-3
    for column in np.ndindex(x.shape[1:]):
        own, rows = x[:, *column], np.flatnonzero(halfway[:, *column])
        if len(rows) < 2 or len(np.unique(own[rows])) == len(rows):
            continue
        values, counts = np.unique(own, return_counts=True)
        gaps, at = np.diff(values, prepend=-np.inf, append=np.inf), np.searchsorted(values, own[rows])
        step = cell[rows, *column] / 4
        lean = 1 * (gaps[at + 1] < step) - (gaps[at] < step)
        is_apart = (np.maximum(gaps[at], gaps[at + 1]) >= step) & (counts[at] >= _ATOM)
        sides = np.where(is_apart, lean, rng.choice([-1, 1], len(rows)))
        moved = x[rows].astype(float)
        moved[:, *column] += sides * step
        rounded[rows, *column] = grid.round(moved)[:, *column]
    return rounded


class Dither:
    """Moves each rounded draw to a point of its cell, which is drawn from the density by importance resampling."""

    def __init__(self, log_density: Callable[[Batch], Any], grids: Any, example: Batch) -> None:
        self._log_density, self._example = log_density, states.take(example, 0)
        self._grids = grids
        self._is_real = (states.coordinates(example) % 1 != 0).any(axis=1)
        self._rows = self._steep = 0
        self.is_fine = bool(
            (self._cells(example) <= _FINE * abs(states.flatten(example, self._example))).all()
        )

    def _cells(self, batch: Batch) -> Array:
        cells = states.map_arrays(lambda array, grid: grid.cell(array), batch, self._grids)
        return states.flatten(cells, self._example) * self._is_real

    @property
    def is_in_doubt(self) -> bool:
        """Whether more draws than chance could hide were in cells where the resampling is biased."""
        return self._steep > math.sqrt(self._rows)

    def _at(self, points: Array) -> Array:
        batch = states.unflatten(points.reshape(-1, points.shape[-1]).copy(), self._example)
        values = states.one_for_each_row(self._log_density, "log_density", batch).reshape(points.shape[:-1])
        return np.where(np.isnan(values), -np.inf, values)

    @np.errstate(all="ignore")
    def __call__(self, rng: np.random.Generator, batch: Batch) -> Batch:
        x, cell = states.flatten(batch, self._example), self._cells(batch)
        self._rows += len(x)
        for rows in parts(np.arange(len(x))):
            for attempt in range(_TRIES + 1):
                offsets = rng.random((_CANDIDATES, len(rows), x.shape[1])) - 0.5
                # Only a corner may be inside the support.
                points = x[rows] + cell[rows] * (offsets if attempt < _TRIES else np.sign(offsets) / 2)
                weights = self._at(points)
                inside = (weights > -np.inf).any(axis=0)
                with_centre = np.vstack([weights, self._at(x[rows])])
                lowest = with_centre.min(axis=0, where=with_centre > -np.inf, initial=np.inf)
                self._steep += int((inside & (with_centre.max(axis=0) - lowest > _STEEP)).sum())
                chosen = (weights + rng.gumbel(size=weights.shape)).argmax(axis=0)
                x[rows[inside]] = points[chosen[inside], np.flatnonzero(inside)]
                if not len(rows := rows[~inside]):
                    break
        return states.from_coordinates(x.T, batch)
