"""A density in flat coordinates, each of them real or whole, whatever its space and the layout of its states."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, states
from verify.core.precision import number_format
from verify.densities.density import Density
from verify.densities.spaces import Angles, Chart

_OFF_SPACE = 1e-5, 256  # a state may be this far from its space, or this many units in the last place
_BEYOND_ANY_TABLE = 2**24
_OTHER_HALF = np.linspace(0.05, 3.1, 16)
_OUTSIDE_ERRORS = ArithmeticError, LookupError, ValueError


def _has_shape_of(chart: Chart, shape: tuple[int, ...]) -> bool:
    point = shape[len(shape) - chart.axes :]
    return len(shape) >= chart.axes and len(set(point)) <= 1 and 1 not in point


@np.errstate(all="ignore")
def is_on_space(chart: Chart, x: Array, eps: float) -> Array:
    """Whether each row is on the chart's space, give or take rounding."""
    if not (chart.axes and _has_shape_of(chart, x.shape[1:])):
        return np.full(len(x), not chart.axes)
    gaps = chart.gaps(x.astype(float)).reshape(len(x), -1)
    return gaps.max(axis=1) <= max(_OFF_SPACE[0], _OFF_SPACE[1] * eps)


class _Part:
    """One array of a state."""

    def __init__(self, name: str, examples: Array, chart: Chart | None) -> None:
        self.name, self.shape, self.dtype = name, examples.shape[1:], examples.dtype
        if isinstance(chart, Angles) and examples.min() >= 0 and examples.max() > math.pi:
            chart = Angles(0)  # the density may be -inf outside the turn that its states are in
        self.chart = chart
        if chart is None:
            self.flat_shape = self.shape
            return
        if not _has_shape_of(chart, self.shape):
            form = "(k,)" if chart.axes == 1 else "(k, k)"
            raise UsageError(
                f"{name} has shape {self.shape} in each state, but its space is one of {chart.points}. "
                f"End its shape in {form}, with k at least 2."
            )
        if not chart.is_integer and self.dtype.kind != "f":
            self.dtype = np.dtype(float)
        self.flat_shape = chart.to_flat(examples[:1].astype(float)).shape[1:]

    def to_flat(self, x: Array) -> Array:
        return x if self.chart is None else self.chart.to_flat(x.astype(float))

    def from_flat(self, z: Array) -> tuple[Array, Array]:
        """The array in its own dtype, and the log Jacobian of each row."""
        if self.chart is None:
            x = z.astype(self.dtype)
            log_jacobian = np.where(np.isfinite(x) if self.dtype.kind == "f" else x == z, 0, -np.inf)
        else:
            x, log_jacobian = self.chart.from_flat(z, self.shape[-1] if self.shape else 1)
        return x.astype(self.dtype, copy=False), log_jacobian.reshape(len(z), -1).sum(axis=1)


def _parts(examples: Batch, space: Any, name: str = "x") -> Any:
    if not isinstance(examples, Mapping):
        if isinstance(space, Mapping):
            raise UsageError(f"space has the keys {list(space)}, but {name} is an array. Pass one space.")
        return _Part(name, examples, space)
    if isinstance(space, Mapping) and (unknown := space.keys() - examples.keys()):
        raise UsageError(f"space has the key {unknown.pop()!r}, but {name} has {list(examples)}. Use those.")
    return {
        key: _parts(part, space.get(key) if isinstance(space, Mapping) else space, f"{name}[{key!r}]")
        for key, part in examples.items()
    }


class FlatDensity:
    """Points are float64 of shape `(n, dimension)`. `examples` are states, which give the layout and the dtypes.

    Its density is with respect to Lebesgue's measure in the real coordinates, and counts in the whole ones.
    """

    density_eps: float

    def __init__(self, density: Density, examples: Batch) -> None:
        self.density = density
        with np.errstate(all="ignore"):
            self._parts = _parts(examples, density.space)
            self.eps = float(number_format(examples).eps)
        self.charts = states.map_arrays(lambda part: part.chart, self._parts)
        self._layout = states.map_arrays(lambda part: np.zeros(part.flat_shape), self._parts)
        self.is_integer = self._by_coordinate(
            lambda part: part.chart.is_integer if part.chart else part.dtype.kind != "f"
        )
        """Whether each coordinate is whole. A caller may mark more of them."""
        self.is_charted = self._by_coordinate(lambda part: part.chart is not None)
        self.dimension = len(self.is_integer)
        self.names = states.coordinate_names(states.map_arrays(lambda flat: flat[None], self._layout))
        """Of the coordinates, of which only those without a chart are the user's."""
        self._is_index = np.zeros(self.dimension, dtype=bool)
        self._find_turns(states.take(examples, [0] * len(_OTHER_HALF)))
        self._find_indices(self.points(states.take(examples, [0])))

    def _by_coordinate(self, of_part: Any) -> Array:
        marks = states.map_arrays(lambda part: np.full(part.flat_shape, of_part(part)), self._parts)
        return states.flatten(marks, self._layout) > 0

    def _find_turns(self, examples: Batch) -> None:
        """Angles from 0 to pi do not show on which side the density has the other half of their turn."""

        def count_inside(chosen: _Part, low: float) -> int:
            def moved(part: _Part, x: Array) -> Array:
                return (0 * x.T + (low + _OTHER_HALF).astype(part.dtype)).T if part is chosen else x

            return int(np.isfinite(self.where_defined(states.map_arrays(moved, self._parts, examples))).sum())

        part: Any
        for _, part in states.arrays(self._parts):
            if isinstance(part.chart, Angles) and count_inside(part, math.pi) > count_inside(part, -math.pi):
                part.chart = Angles(0)

    def _find_indices(self, point: Array) -> None:
        """A table read at -1 gives its last entry, so a coordinate that indexes one is kept from below 0."""
        for column in np.flatnonzero(self.is_integer & ~self.is_charted & (point[0] >= 0)):
            beyond = point.copy()
            beyond[0, column] = _BEYOND_ANY_TABLE
            batch, log_jacobian = self._states(beyond)
            try:
                if log_jacobian[0] == 0:
                    self.at_states(batch)
            except _OUTSIDE_ERRORS as error:
                self._is_index[column] = isinstance(error, IndexError)

    @np.errstate(all="ignore")
    def points(self, batch: Batch) -> Array:
        return states.flatten(states.map_arrays(_Part.to_flat, self._parts, batch), self._layout)

    @np.errstate(all="ignore")
    def _states(self, points: Array) -> tuple[Batch, Array]:
        both = states.map_arrays(_Part.from_flat, self._parts, states.unflatten(points, self._layout))
        log_jacobian = np.sum([pair[1] for _, pair in states.arrays(both)], axis=0)
        return states.map_arrays(lambda pair: pair[0], both), log_jacobian

    def states(self, points: Array) -> Batch:
        return self._states(points)[0]

    def canonical(self, batch: Batch) -> Batch:
        """With angles brought into one turn, so that equal states have equal numbers."""

        def turned(part: _Part, x: Array) -> Array:
            if not isinstance(part.chart, Angles):
                return x
            is_outside = abs(x - part.chart.low - math.pi) > math.pi * (1 + _OFF_SPACE[0])
            return np.where(is_outside & np.isfinite(x), part.to_flat(x)[..., 0].astype(x.dtype), x)

        return states.map_arrays(turned, self._parts, batch)

    def at_states(self, batch: Batch) -> Array:
        """The user's own function."""
        return states.one_for_each_row(self.density.log_density, "log_density", states.copy(batch)).astype(
            float
        )

    def require_defined(self, batch: Batch) -> None:
        """Lets the function's own error through if it has no value at any of these states, and notes its precision."""
        values = self.where_defined(batch)
        if np.isnan(values).all():
            self.at_states(batch)
        self.density_eps = float(number_format(values[np.isfinite(values), None]).eps)

    def where_defined(self, batch: Batch) -> Array:
        """NaN where the function raises, as it may outside its domain."""
        try:
            return self.at_states(batch)
        except _OUTSIDE_ERRORS:
            if (rows := states.length(batch)) == 1:
                return np.full(1, np.nan)
        halves = slice(rows // 2), slice(rows // 2, None)
        return np.concatenate([self.where_defined(states.take(batch, half)) for half in halves])

    @np.errstate(all="ignore")
    def log_density(self, points: Array, *, with_jacobian: bool = True) -> Array:
        """It is -inf outside the support, and never NaN."""
        batch, values = self._states(points)
        values[(points[:, self._is_index] < 0).any(axis=1)] = -np.inf
        if (inside := np.isfinite(values)).any():
            values[inside] = with_jacobian * values[inside] + self.where_defined(
                batch if inside.all() else states.take(batch, inside)
            )
        return np.fmax(values, -np.inf)

    def off_space(self, batch: Batch) -> tuple[Array, str] | None:
        """The first array with rows that are not on its space: those rows, and what they should be."""
        part: Any
        for (_, part), (_, x) in zip(states.arrays(self._parts), states.arrays(batch), strict=True):
            if part.chart is not None and (rows := ~is_on_space(part.chart, x, self.eps)).any():
                return rows, f"{part.name} is not among the {part.chart.points}"
        return None
