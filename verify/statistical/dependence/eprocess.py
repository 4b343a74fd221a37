"""E-processes on whole calls, beside the rest of a check's evidence.

Calls are taken two at a time. If all draws are independent and have one law, whichever it is, the two
calls are exchangeable draw by draw. So underdispersion and too few collisions need no tolerance for
rounding, and hold for discrete laws and atoms as they are.
"""

from abc import abstractmethod
from dataclasses import dataclass

from verify.core import Array, Finding
from verify.evalues.eprocess import Average, EProcess
from verify.statistical import priors

DEPENDENT = "the draws are not independent."
COARSE = "the draws are not independent, or too coarse for the law."
COARSE_HINT = "Often caused by: too few random bits, cancellation that leaves a coarse grid, or reused draws."
_LEVEL = 0.01
_LEVEL_DECAY = 4  # a power of the progress, which brings the level below 1e-9 at the end of the longest run


def suspicion_level(progress: float = 1) -> float:
    """About how often a correct run is prolonged, after `progress` times `draws`."""
    return _LEVEL / progress**_LEVEL_DECAY


@dataclass(frozen=True)
class Call:
    """Arrays are `(features, draws)`."""

    values: Array
    """In the order drawn. The sampler may overwrite them in its next call."""
    ascending: Array
    exact: Array | None = None
    """As many exact draws, for a law that is known by its sampler."""


class CallEProcess(EProcess):
    """One over pairs of calls."""

    @abstractmethod
    def observe(self, call: Call, partner: Call | None) -> None:
        """`partner` is the call before, if this one completes a pair."""

    @abstractmethod
    def explain(self) -> Finding: ...


class WithWholeCalls(Average):
    def __init__(self, rest: EProcess, *tests: CallEProcess) -> None:
        share = priors.WHOLE_CALLS
        super().__init__((1 - share, rest), *((share / len(tests), test) for test in tests))
        self._tests = tests
        self._previous: Call | None = None

    def observe(self, call: Call) -> None:
        for test in self._tests:
            test.observe(call, self._previous)
        self._previous = None if self._previous else call

    def log_evidence(self) -> float:
        """Halfway through a pair of calls its e-value has an unknown conditional mean, so 0 stands in."""
        return float(self.log_terms()[0]) if self._previous else super().log_evidence()

    def explain(self) -> Finding | None:
        """None unless a test on whole calls has at least a nat of evidence, and weighs more than the rest."""
        leader = int(self.log_terms().argmax())
        test = self._tests[leader - 1]
        return test.explain() if leader and test.log_evidence() > 1 else None
