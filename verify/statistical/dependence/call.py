"""One call of a sampler, and what a test on whole calls provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from verify.core.finding import Finding
from verify.core.states import Array

DEPENDENT = "the draws are not independent."
COARSE = "the draws are not independent, or too coarse for the law."
_LEVEL = 0.01
_LEVEL_DECAY = 4  # a power of the progress, which brings the level below 1e-9 at the end of the longest run


def suspicion_level(progress: float = 1) -> float:
    """About how often a correct run is prolonged, after `progress` times `draws`."""
    return _LEVEL / progress**_LEVEL_DECAY


@dataclass(frozen=True)
class Call:
    """Arrays are `(quantities, draws)`."""

    values: Array
    """In the order drawn. The sampler may overwrite them in its next call."""
    ascending: Array
    exact: Array | None = None
    """As many exact draws, for a law that is known by its sampler."""


class Evidence(ABC):
    """A test supermartingale over pairs of calls."""

    @abstractmethod
    def observe(self, call: Call, partner: Call | None) -> None:
        """`partner` is the call before, if this one completes a pair."""

    @abstractmethod
    def log_evidence(self) -> float: ...

    @abstractmethod
    def is_suspicious(self, progress: float) -> bool: ...

    @abstractmethod
    def explain(self) -> Finding: ...
