"""Faults that one draw is enough to show: NaN, infinities and states outside the support."""

import numpy as np

from verify import states
from verify.checks.experiment import Defect, Finding
from verify.checks.watch.readings import Probe, Readings
from verify.errors import UsageError
from verify.states import Array, Batch

_ULPS = 8
_NOT_FINITE = (
    (np.isnan, "NaN", "0/0, inf - inf, or the log or square root of a negative number"),
    (np.isinf, "an infinite value", "overflow, division by 0, or the log of 0"),
)


def require_finite(batch: Batch, culprit: str, name: str = "x", start: Batch | None = None) -> None:
    for path, array in states.arrays(batch, name):
        if array.dtype.kind != "f" or np.isfinite(array).all():
            continue
        for find, what, cause in _NOT_FINITE:
            found: Array = find(array).reshape(len(array), -1)
            if found.any():
                where = states.coordinate_names(array, path)[np.argwhere(found)[0, 1]]
                details = _example(found.max(axis=1), batch, start, f"have {what}, first in {where}")
                raise Defect(Finding(f"{culprit} returned {what}.", details, f"Often caused by: {cause}."))


class Support:
    """Where the log density is finite, give or take rounding."""

    def __init__(self, probe: Probe, pilot: Readings) -> None:
        self._probe = probe
        self._inside = states.map_arrays(lambda array: array.mean(axis=0), pilot.state)
        outside = self._outside(pilot)
        if outside.any():
            assert pilot.log_density is not None
            row = int(outside.argmax())
            raise UsageError(
                f"{probe.density_name} is {pilot.log_density[row]} at the exact draw "
                f"{states.describe(states.take(pilot.state, row))}. It must be finite wherever draws fall."
            )

    def _outside(self, readings: Readings) -> Array:
        if readings.log_density is None:
            return np.zeros(readings.coordinates.shape[1], dtype=bool)
        outside = ~(readings.log_density > -np.inf)
        if outside.any():
            # A correct draw can round onto the boundary.
            nudged = states.map_arrays(_towards, readings.state, self._inside)
            outside &= ~(np.asarray(self._probe.log_density(nudged, readings.data)) > -np.inf)
        return outside

    def require(self, end: Readings, culprit: str, start: Readings | None) -> None:
        outside = self._outside(end)
        if start is not None and outside.any():
            outside &= (start.coordinates != end.coordinates).any(axis=0)
        if outside.any():
            what = f"are where {self._probe.density_name} is -inf or NaN"
            raise Defect(
                Finding(
                    f"{culprit} returned a state outside the support.",
                    _example(outside, end.state, start and start.state, what),
                    "Often caused by: a proposal past a boundary that is not rejected, or a missing transform.",
                )
            )


def _towards(array: Array, inside: Array) -> Array:
    if array.dtype.kind != "f":
        return array
    # The step is a few ulps of the largest coordinate, and keeps any sum that the states share.
    gap = inside - array
    axes = tuple(range(1, array.ndim))
    reach = (abs(array) + abs(inside)) / np.maximum(abs(gap), 1e-300) * (gap != 0)
    share = _ULPS * np.finfo(array.dtype).eps * reach.max(axis=axes, keepdims=True)
    return array + np.minimum(share, 1e-3) * gap


def _example(bad: Array, batch: Batch, start: Batch | None, what: str) -> tuple[str, ...]:
    row = int(bad.argmax())
    origin = "" if start is None else f", reached from {states.describe(states.take(start, row))}"
    return (
        f"{bad.sum():,} of a batch of {len(bad):,} {what}.",
        f"For example: {states.describe(states.take(batch, row))}{origin}.",
    )
