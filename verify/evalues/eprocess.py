"""E-processes: the evidence against a null hypothesis, with the rule for going on.

Under the null, an e-process is at most a nonnegative supermartingale that starts at 1. By Ville's
inequality it ever reaches 1/alpha with probability at most alpha (Ramdas, Grünwald, Vovk and Shafer, 2023).
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from verify.core import Array
from verify.evalues import stopping


class EProcess(ABC):
    @abstractmethod
    def log_evidence(self) -> float:
        """The log of its value now."""

    @abstractmethod
    def is_suspicious(self, progress: float) -> bool:
        """Whether to go on, after `progress` times `draws`."""

    def has_fault_in_sight(self) -> bool:
        """Whether the raw terms are too far off for a pass, however long the run has been."""
        return self.is_suspicious(stopping.EXTENSION)

    def is_overdispersed(self) -> bool:
        """Whether the calls differ, in the leading statistic, by more than their rows explain."""
        return False


class ScoredEProcess(EProcess):
    """One that goes on while the z-score of some statistic is above its line."""

    weights: Array
    """For each statistic and sign, about how often it may prolong a correct run."""

    @abstractmethod
    def z_scores(self) -> Array:
        """One-sided, and at most about standard normal under the null."""

    def is_suspicious(self, progress: float) -> bool:
        return stopping.suspicious(self.z_scores(), self.weights, progress)

    def has_fault_in_sight(self) -> bool:
        return stopping.in_plain_sight(self.z_scores(), self.weights)


class Average(EProcess):
    """A weighted mean of e-processes, which is one however they depend on each other."""

    def __init__(self, *parts: tuple[float, EProcess]) -> None:
        total = sum(weight for weight, _ in parts)
        self._log_weights = np.array([math.log(weight / total) for weight, _ in parts])
        self._parts = [part for _, part in parts]

    def log_terms(self) -> Array:
        """Each part's weighted log evidence."""
        return self._log_weights + [part.log_evidence() for part in self._parts]

    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self.log_terms()))

    def is_suspicious(self, progress: float) -> bool:
        return any(part.is_suspicious(progress) for part in self._parts)

    def has_fault_in_sight(self) -> bool:
        return any(part.has_fault_in_sight() for part in self._parts)

    def is_overdispersed(self) -> bool:
        return any(part.is_overdispersed() and part.log_evidence() > 0 for part in self._parts)
