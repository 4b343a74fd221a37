"""Faults of a direct sampler that show only in a whole call, for every kind of law.

Calls are taken two at a time. If all draws are independent and have one law, whichever it is, the two
calls are exchangeable draw by draw. So underdispersion and too few collisions need no tolerance for
rounding, and hold for discrete laws and atoms as they are.
"""

import math

import numpy as np

from verify.core.finding import Finding
from verify.evalues.stopping import EXTENSION
from verify.statistical.dependence.call import Call, Evidence

__all__ = ["Call", "Dependence", "Evidence"]

_SHARE = 0.02  # of alpha: this costs the check's other statistics 0.02 of the 21 nats that a failure takes


class Dependence:
    """Some e-processes on whole calls, in a weighted mean with the rest of a check's evidence."""

    def __init__(self, *parts: Evidence) -> None:
        self._parts = parts
        self._log_weight = math.log(_SHARE / len(parts))
        self._previous: Call | None = None

    @np.errstate(all="ignore")
    def observe(self, call: Call) -> None:
        for part in self._parts:
            part.observe(call, self._previous)
        self._previous = None if self._previous else call

    @np.errstate(all="ignore")
    def log_evidence(self, rest: float) -> float:
        """Halfway through a pair of calls its e-value has an unknown conditional mean, so 0 stands in."""
        own = [] if self._previous else [self._log_weight + part.log_evidence() for part in self._parts]
        return float(np.logaddexp.reduce([math.log1p(-_SHARE) + rest, *own]))

    @np.errstate(all="ignore")
    def is_suspicious(self, progress: float) -> bool:
        return any(part.is_suspicious(progress) for part in self._parts)

    def has_fault_in_sight(self) -> bool:
        return self.is_suspicious(EXTENSION)

    @np.errstate(all="ignore")
    def explain(self, rest: float) -> Finding | None:
        """None unless the evidence here is at least a nat, and weighs more than the rest."""
        leader = max(self._parts, key=lambda part: part.log_evidence())
        return leader.explain() if leader.log_evidence() > max(rest - self._log_weight, 1) else None
