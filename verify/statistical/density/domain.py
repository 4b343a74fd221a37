"""Where a density can judge a draw: its whole coordinates, its atoms, and the points that rounding leaves clear.

Restricting a law to a fixed set leaves its density as it is there, so leaving the other points out is valid.
"""

from typing import Any

import numpy as np

from verify.core import Array, Batch, Defect, Finding, states
from verify.core.precision import ULPS, number_format
from verify.densities.coordinates import FlatDensity
from verify.densities.density import Density
from verify.densities.spaces import Simplex
from verify.statistical.nonfinite import example_rows
from verify.statistical.tolerance import MARGIN, Tolerance

_STEEP = 0.05  # in the log density, over the distance that rounding may move a draw
_REPEATS, _PILE = 3, 8  # an atom is drawn this often, and this many times as often as values within rounding
_MOST_ATOMS = 64  # of one coordinate
_INSIDE, _POLE = 0.01, 2.0  # a pole raises the log density this much, from this share of the way inward
_MOST_RELATED = 256  # whole coordinates that an atom may depend on
_BESIDE = 1e-2  # of a coordinate's spread: further than a density's test for its atom reaches
_EXACT_WHOLE = 0.01  # floats whose spacing is above this are whole for want of digits
_OUTSIDE_HINT = "Often caused by: a missing truncation or transform, or a density whose support is too small."


class Domain:
    """Fitted on a pilot of the sampler's own draws."""

    def __init__(self, density: Density, pilot: Batch) -> None:
        self.flat = flat = FlatDensity(density, pilot)
        self.tolerance = Tolerance(number_format(pilot).dtype)
        self._tiny = MARGIN * float(self.tolerance.format.tiny)
        self._require_on_space(pilot)
        points = flat.points(pilot)
        is_whole = (points == points.round()).all(axis=0) & ~flat.is_charted
        is_whole &= np.median(abs(points), axis=0) * self.tolerance.eps < _EXACT_WHOLE
        # A coordinate that never varies is taken for what those that do are.
        self.read_as_whole = is_whole & ((np.ptp(points, axis=0) > 0) | is_whole.all()) & ~flat.is_integer
        flat.is_integer |= self.read_as_whole
        self._centre = np.median(points, axis=0)
        self._share_floors = states.map_arrays(self._share_floor, pilot, flat.charts)
        flat.require_defined(pilot)
        real = np.flatnonzero(~flat.is_integer & ~flat.is_charted).tolist()
        self.atoms = {column: found for column in real if len(found := self._atoms(points, column))}
        self._levels = {
            column: np.unique(points[:, column])[:_MOST_ATOMS]
            for column in np.flatnonzero(flat.is_integer)[: _MOST_RELATED * bool(self.atoms)].tolist()
        }
        marks = self._marks(points)
        together, seen = marks @ marks.T, marks.any(axis=1)
        self._unseen = 1.0 * ((together == 0) & np.outer(seen, seen))[: 2 * len(self.atoms)]
        self.atoms_on_spaces = self._atoms_on_spaces(pilot, points)

    def _share_floor(self, pilot: Array, chart: Any) -> float:
        """Shares that a sampler gets by subtraction are 0 below the rounding of 1. Others only underflow."""
        return (
            0.0
            if not isinstance(chart, Simplex)
            else self.tolerance.grain
            if pilot.min() <= 0
            else self._tiny
        )

    def _rounding(self, points: Array) -> Array:
        """How far it may move each coordinate."""
        return ULPS * self.tolerance.eps * (abs(points) + self.flat.is_charted) + self._tiny

    def _atoms(self, points: Array, column: int) -> Array:
        """Values that repeat, other than by rounding to a coarse format or onto a pole."""
        values, first, counts = np.unique(points[:, column], return_index=True, return_counts=True)
        atoms = []
        for index in np.argsort(-counts, kind="stable")[: min((counts >= _REPEATS).sum(), _MOST_ATOMS)]:
            point = points[first[index]]
            reach = MARGIN / ULPS * self._rounding(point)[column]
            is_near = (abs(values - values[index]) <= reach) & (values != values[index])
            if counts[index] < _PILE * counts[is_near].max(initial=0) or 0 < abs(values[index]) < self._tiny:
                continue
            probes = np.tile(point, (5, 1))
            probes[:, column] += reach * np.array([0, -1, 1, -MARGIN, MARGIN])
            at, near, far = np.split(self.flat.log_density(probes), [1, 3])
            if np.isfinite(at) and not ((at > near) & (near > far + _STEEP)).any():
                atoms.append(values[index])
        return np.sort(atoms)

    def at_atoms(self, points: Array) -> Array:
        marks = np.zeros(points.shape, dtype=bool)
        for column, atoms in self.atoms.items():
            marks[:, column] = np.isin(points[:, column], atoms)
        return marks

    def _marks(self, points: Array) -> Array:
        """A row for each coordinate being at an atom, for its not being so, and for each whole value."""
        at_atoms = self.at_atoms(points)[:, list(self.atoms)].T
        levels = [
            np.searchsorted(values, points[:, column]).clip(max=len(values) - 1)
            == np.arange(len(values))[:, None]
            for column, values in self._levels.items()
        ]
        return np.vstack([at_atoms, ~at_atoms, *levels], dtype=np.float32)

    def _is_familiar(self, points: Array) -> Array:
        """An atom may go with another coordinate's value, as a spike does with its indicator.

        Elsewhere the same number may be a density and not a probability, so only what the pilot had together is judged.
        """
        marks = self._marks(points)
        return ~((self._unseen @ marks) * marks[: len(self._unseen)]).any(axis=0)

    def _atoms_on_spaces(self, pilot: Batch, points: Array) -> Array:
        """Points that repeat and at which the density jumps, and faces of a simplex on which it is finite."""
        flat, found = self.flat, np.zeros(len(points), dtype=bool)
        is_moved = flat.is_charted & ~flat.is_integer
        if not is_moved.any():
            return points[found]
        _, rows, counts = np.unique(points[:, is_moved], axis=0, return_inverse=True, return_counts=True)
        at = flat.where_defined(pilot)
        beside = flat.log_density(points + _BESIDE * is_moved * points.std(axis=0), with_jacobian=False)
        found = (counts[rows.ravel()] >= _REPEATS) & ~(abs(at - beside) <= _STEEP)
        chart: Any
        for (_, x), (_, chart) in zip(states.arrays(pilot), states.arrays(flat.charts), strict=True):
            found |= isinstance(chart, Simplex) & (x == 0).reshape(len(x), -1).any(axis=1)
        found &= np.isfinite(at)
        return np.unique(points[found & (found.sum() >= _REPEATS)][:, is_moved], axis=0)

    def _has_underflowed(self, batch: Batch) -> Array:
        def rows(array: Array, floor: float, chart: Any) -> Array:
            lost = array < floor if floor else (array != 0) & (abs(array) < self._tiny)
            blurred = chart.room(array.astype(float)) < self.tolerance.grain if chart else lost
            return np.hstack([lost.reshape(len(array), -1), blurred.reshape(len(array), -1)])

        lost = states.map_arrays(rows, batch, self._share_floors, self.flat.charts)
        return np.asarray(np.hstack([each for _, each in states.arrays(lost)]).any(axis=1))

    def is_clear(self, points: Array, log_densities: Array) -> Array:
        """Whether the density is finite, and nearly the same wherever rounding may have brought each point from."""
        flat = self.flat
        clear = np.isfinite(log_densities) & ~self._has_underflowed(flat.states(points))
        clear &= (points == points.round())[:, flat.is_integer].all(axis=1)
        if self.atoms:
            clear &= self._is_familiar(points)
        if len(self.atoms_on_spaces):
            clear &= ~np.isin(points[:, flat.is_charted & ~flat.is_integer], self.atoms_on_spaces).all(axis=1)
        if clear.any() and not flat.is_integer.all():
            chosen = points[clear]
            errors = self._rounding(chosen) * ~(flat.is_integer | self.at_atoms(chosen))
            nearby = flat.log_density(np.vstack([chosen - errors, chosen + errors])).reshape(2, -1)
            clear[clear] = (abs(nearby - log_densities[clear]) <= _STEEP).all(axis=0)
        return clear

    def _require_on_space(self, draws: Batch) -> None:
        if found := self.flat.off_space(draws):
            details = example_rows(found[0], draws, None, f"are not: {found[1]}")
            hint = "Often caused by: a missing normalisation, or the wrong `space`."
            raise Defect(Finding("the sampler returned a state that is not on its space.", details, hint))

    def read(self, draws: Batch) -> tuple[Array, Array, Array]:
        """The points, their log densities and whether each is clear, or a `Defect`."""
        self._require_on_space(draws)
        points = self.flat.points(draws)
        log_densities = self.flat.log_density(points)
        if (outside := (log_densities == -np.inf) & ~self._has_underflowed(draws)).any():
            # A correct draw can round onto the boundary, or past it.
            chosen, is_real = points[outside], ~self.flat.is_integer
            errors = MARGIN / ULPS * self._rounding(chosen) * is_real
            inward = (self._centre - chosen) * is_real
            moves = errors, -errors, errors * np.sign(inward), self.tolerance.grain * inward
            heights = [self.flat.log_density(chosen + move) for move in moves]
            # But not many, unless the density has a pole there or the format is coarse.
            is_flat = heights[-1] - self.flat.log_density(chosen + _INSIDE * inward) < _POLE
            is_flat &= (errors <= _INSIDE**2 * abs(inward).max(axis=1, keepdims=True)).all(axis=1)
            is_piled = is_flat & (is_flat.sum() >= max(_PILE, _INSIDE * len(points)))
            outside[outside] = np.all(np.equal(heights, -np.inf), axis=0) | is_piled
        if outside.any():
            details = example_rows(outside, draws, None, "are where log_density is -inf or NaN")
            raise Defect(Finding("the sampler returned a state outside the support.", details, _OUTSIDE_HINT))
        return points, log_densities, self.is_clear(points, log_densities)
