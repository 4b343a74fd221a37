"""What a statistical check hands to the driver loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verify.figures import Figure


@dataclass(frozen=True)
class Finding:
    """The part of a `Result` that a check words itself."""

    summary: str
    details: tuple[str, ...] = ()
    hint: str = ""
    rules_out: str = ""
    figure: Figure | None = None
    moves: int | None = None


class Defect(Exception):
    """A fault that needs no statistics, such as NaN. It ends the run as a failure."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


class Experiment(ABC):
    """Batches of independent rows go in, and evidence against the sampler comes out."""

    produce: Callable[[np.random.Generator, int], Any]
    """Makes a batch of n rows. The only caller of the sampler. It may run in another process."""
    default_draws: int
    largest_batch: int
    """In rows. It keeps memory flat."""
    is_slow = False
    """Whether the sampler said so, by lowering its default draws. Its batches are then cut small."""
    isolated: Callable[[np.random.Generator, int], Any] | None = None
    """Set once rows are seen to share a random choice: a slower `produce` whose rows do not."""
    draws_per_row = 1
    unit = "draws"
    subject = ""
    target = ""

    @abstractmethod
    def observe(self, batch: Any) -> None:
        """Take in one batch, or raise `Defect`. Bets on it must have been fixed before it was seen."""

    @abstractmethod
    def log_evidence(self) -> float:
        """The log of a quantity that a nonnegative supermartingale from 1 bounds if all is correct."""

    @abstractmethod
    def is_suspicious(self, progress: float) -> bool:
        """Whether to go on, after `progress` times `draws`."""

    @abstractmethod
    def resolution(self, rows: int, alpha: float) -> float:
        """The shift, in standard deviations, that is caught 9 times in 10 if `draws` is this many rows."""

    @abstractmethod
    def explain_failure(self, alpha: float) -> Finding:
        """What the evidence points to."""

    @abstractmethod
    def explain_pass(self, rows: int, alpha: float) -> Finding:
        """What a pass rules out if `draws` is this many rows. May raise `Defect`."""
