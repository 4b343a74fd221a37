"""States outside the support, which one draw is enough to show."""

from typing import Any

import numpy as np

from verify.core import Array, Batch, Defect, Finding, UsageError, states
from verify.statistical.nonfinite import example_rows
from verify.statistical.paired.observables import Observables, Observations
from verify.statistical.paired.rounding import StateRounding


class Support:
    """Where the log density is finite, give or take rounding."""

    def __init__(
        self, observables: Observables, rounding: StateRounding, pilot: Batch, data: Batch | None
    ) -> None:
        self._observables, self._rounding = observables, rounding
        self._is_known = True
        values = self.log_density(pilot, data)
        if values is not None and (outside := _is_outside(values)).any():
            row = int(outside.argmax())
            raise UsageError(
                f"{observables.density_name} is {values[row]} at the exact draw "
                f"{states.describe(states.take(pilot, row))}. It must be finite wherever draws fall."
            )
        if values is not None and rounding.tolerance.dtype.itemsize < 8:
            # A density on a surface may refuse even exact draws once they are rounded. It is no judge then.
            self._is_known = not _is_outside(self.log_density(rounding.perturbed(pilot), data)).any()

    def log_density(self, state: Batch, data: Batch | None) -> Array | None:
        """Just inside the state, since a correct draw can round onto the boundary, or else at it."""
        if not (self._is_known and self._observables.has_density):
            return None
        values = self._observables.log_density(self._rounding.inward(state), data)
        if (outside := _is_outside(values)).any():
            values = np.where(outside, self._observables.log_density(state, data), values)
        return values

    def require(self, end: Observations, culprit: str, start: Observations | None) -> None:
        if end.log_density is None:
            return
        outside = _is_outside(end.log_density)
        if start is not None and outside.any():
            outside &= (start.coordinates != end.coordinates).any(axis=0)
        if outside.any():
            what = f"are where {self._observables.density_name} is -inf or NaN"
            raise Defect(
                Finding(
                    f"{culprit} returned a state outside the support.",
                    example_rows(outside, end.state, start and start.state, what),
                    "Often caused by: a proposal past a boundary that is not rejected, a missing transform, or a log "
                    "density that overflows.",
                )
            )


def _is_outside(log_density: Any) -> Array:
    return ~(log_density > -np.inf)
