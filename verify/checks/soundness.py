"""Faults that one draw is enough to show: NaN, infinities and states outside the support."""

from typing import Any

import numpy as np

from verify import states
from verify.checks.experiment import Defect, Finding
from verify.checks.rounding import StateRounding
from verify.checks.watch.readings import Probe, Readings
from verify.errors import UsageError
from verify.states import Array, Batch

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

    def __init__(self, probe: Probe, rounding: StateRounding, pilot: Batch, data: Batch | None) -> None:
        self._probe, self._rounding = probe, rounding
        self._is_known = True
        values = self.log_density(pilot, data)
        if values is not None and (outside := _is_outside(values)).any():
            row = int(outside.argmax())
            raise UsageError(
                f"{probe.density_name} is {values[row]} at the exact draw "
                f"{states.describe(states.take(pilot, row))}. It must be finite wherever draws fall."
            )
        if values is not None and rounding.dtype.itemsize < 8:
            # A density on a surface may refuse even exact draws once they are rounded. It is no judge then.
            self._is_known = not _is_outside(self.log_density(rounding.perturbed(pilot), data)).any()

    def log_density(self, state: Batch, data: Batch | None) -> Array | None:
        """Just inside the state, since a correct draw can round onto the boundary, or else at it."""
        if not (self._is_known and self._probe.has_density):
            return None
        values = self._probe.log_density(self._rounding.inward(state), data)
        if (outside := _is_outside(values)).any():
            values = np.where(outside, self._probe.log_density(state, data), values)
        return values

    def require(self, end: Readings, culprit: str, start: Readings | None) -> None:
        if end.log_density is None:
            return
        outside = _is_outside(end.log_density)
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


def _is_outside(log_density: Any) -> Array:
    return ~(log_density > -np.inf)


def _example(bad: Array, batch: Batch, start: Batch | None, what: str) -> tuple[str, ...]:
    row = int(bad.argmax())
    origin = "" if start is None else f", reached from {states.describe(states.take(start, row))}"
    return (
        f"{bad.sum():,} of a batch of {len(bad):,} {what}.",
        f"For example: {states.describe(states.take(batch, row))}{origin}.",
    )
