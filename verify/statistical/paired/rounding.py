"""What rounding may do to the coordinates of a correct sampler's states.

A number may be off by a few units in the last place of the format that it was made in, which its dtype may
not show, and may underflow. The unit is taken at the number's own size, unless it is a difference of
larger ones. Scores must not tell such numbers apart. Support, NaN and ties are judged as returned.
"""

import numpy as np

from verify.core import Array, Batch, states
from verify.core.precision import ULPS, number_format
from verify.statistical.tolerance import COARSEST, MARGIN, Tolerance

_MOST_INWARD = 1e-3
_COMPARED = 256  # numbers of a row
_VAST = 1e30
_RESIDUES = 1e-19, 1e-13  # of a state's size: what is left of 0 after arithmetic in double precision


class StateRounding:
    """Rounding in `made_in` of states that are like the exact draws `pilot`."""

    def __init__(self, pilot: Batch, made_in: "np.finfo[np.floating]") -> None:
        own = number_format(pilot)
        self.tolerance = Tolerance(max(own, made_in, key=lambda each: each.eps).dtype)
        self._grain = self.tolerance.grain
        self._pilot_error = ULPS * float(own.eps)
        values = states.coordinates(pilot)
        is_constant = np.ptp(values, axis=1) <= max(2 * self._pilot_error, _RESIDUES[1]) * abs(values[:, 0])
        centres = values[:, 0] * is_constant
        floors = np.maximum(self._share_floors(pilot), self._zero_floors(abs(values)))
        floors = np.maximum(floors, max(self._grain, _RESIDUES[1]) * abs(centres))
        self._floored = np.flatnonzero(floors)
        self._floors, self._centres = floors[self._floored, None], centres[self._floored, None]
        self._pulls = states.map_arrays(self._pull, pilot)

    def _share_floors(self, pilot: Batch) -> Array:
        """Shares of a total are known only to the rounding of that total: numpy gives 0 below it."""
        floors = []
        for _, array in states.arrays(pilot):
            floor = 0.0
            if array.dtype.kind == "f" and array.min() >= -self._grain:
                for axes in (*range(1, array.ndim), tuple(range(1, array.ndim))):
                    totals = array.sum(axis=axes, dtype=float)
                    if totals.size < array.size and np.ptp(totals) <= 1e-5 * totals.max():
                        floor = self._grain * totals.max()
            floors.append(np.full(array[0].size, floor))
        return np.concatenate(floors)

    def _zero_floors(self, sizes: Array) -> Array:
        """Below these, a coordinate has underflowed, or is what arithmetic on the others leaves of 0."""
        floors, whole = np.zeros(len(sizes)), float(np.median(sizes.max(axis=0)))
        least, most = (whole * share for share in _RESIDUES)
        error = max(most, self._pilot_error * whole)
        underflow = MARGIN * float(self.tolerance.format.tiny) * max(whole, 1)
        for row in np.flatnonzero(sizes.min(axis=1) <= max(error, 1e10 * underflow)):
            small, large = sizes[row, sizes[row] <= error], sizes[row, sizes[row] > error]
            is_zero = len(small) > 0 and (not small.all() or least < np.median(small) < most)
            # An atom at 0 stands apart. A density that piles up there does not.
            if is_zero and not len(large):
                floors[row] = max(self._grain * whole, most)
            elif is_zero and large.min() > 10 * error:
                floors[row] = min(max(self._grain * whole, most), COARSEST * np.median(large))
            elif underflow < COARSEST * sizes[row].max():
                floors[row] = underflow
        return floors

    def coordinates(self, state: Batch) -> Array:
        """As `states.coordinates`, with 0, or a constant coordinate's value, for what cannot be told from it."""
        values = states.coordinates(state)
        if len(self._floored):
            near = values[self._floored]
            values[self._floored] = np.where(abs(near - self._centres) > self._floors, near, self._centres)
        return values

    def _pull(self, pilot: Array) -> tuple[Array, Array] | None:
        """A point well inside the support, and the share of the way to it that covers rounding."""
        if pilot.dtype.kind != "f":
            return None
        sizes = abs(pilot).reshape(len(pilot), -1).max(axis=1)
        central = pilot[sizes <= np.median(sizes)]
        inside, spread = central.mean(axis=0), central.std(axis=0)
        is_real = (pilot != pilot.round()).any(axis=0) & (spread > self._pilot_error * abs(inside))
        reach = np.max((1 + abs(inside) / spread), where=is_real, initial=1)
        return inside, (min(self._grain * reach, _MOST_INWARD) * is_real).astype(pilot.dtype)

    def perturbed(self, state: Batch) -> Batch:
        """Exact draws as they might come from a sampler that works in this format."""
        rng = np.random.default_rng(0)

        def perturb(array: Array, pull: tuple[Array, Array] | None) -> Array:
            if pull is None:
                return array
            errors = self._grain / ULPS * (pull[1] > 0) * rng.uniform(-1, 1, array.shape)
            return (array * (1 + errors)).astype(array.dtype)

        return states.map_arrays(perturb, state, self._pulls)

    def inward(self, state: Batch) -> Batch:
        """States moved off the edge of the support, where a density is steep or infinite. Sums are kept."""
        return states.map_arrays(
            lambda array, pull: array if pull is None else array + pull[1] * (pull[0] - array),
            state,
            self._pulls,
        )


def collapsed_share(theta: Batch, data: Batch) -> float:
    """The share of rows in which a model's numbers overflow, or round onto each other far more than by chance.

    Copies tie exactly, and chance puts gaps in a range in proportion to its width. Noise that a prior can
    shrink without limit puts about as many gaps in each decade, all the way down to the last place.
    """
    eps = float(max(number_format(batch).eps for batch in (theta, data)))
    values = np.vstack([states.coordinates(batch)[:_COMPARED] for batch in (theta, data)])
    ordered = np.sort(values[(values != values.round()).any(axis=1)], axis=0)
    units = np.diff(ordered, axis=0) / (eps * abs(ordered[1:]))
    near, further = (int(((low < units) & (units <= 32 * low)).any(axis=0).sum()) for low in (8, 256))
    is_collapsing = near >= max(3, further / 5) and near < values.shape[1] / 2
    # An infinity may also stand for a censored value, but then no finite one comes near it.
    overflows = np.isinf(values).any(axis=0) & (abs(values[np.isfinite(values)]) > _VAST).any()
    return float((overflows | (is_collapsing & (units <= 256).any(axis=0))).mean())
