"""What a statistical check hands to the driver loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from verify.core import Array, Finding
from verify.evalues.eprocess import EProcess
from verify.evalues.stopping import EXTENSION
from verify.execution.batches import Produce

MOST_CALLS = 2**19
"""A run spends at most this many calls on confirming a fault: some seconds for cheap code."""


@dataclass(frozen=True)
class LeadingStatistics:
    """The statistics that speak most against a sampler, as terms that are at least -1."""

    call_means: Callable[[Any], Array]
    """Of a fresh batch, `(statistics, calls)`. Their expectation is at most 0 if all is correct."""
    count: int
    mean: float
    """Of the first statistic's terms so far."""
    variance: float


class Experiment(ABC):
    """Batches of rows go in, and evidence against the sampler comes out."""

    produce: Produce
    """Makes a batch. The only caller of the sampler. It may run in another process."""
    default_draws: int
    batch_size: int
    """The most rows to make at a time, unless the user says. It keeps memory flat."""
    is_slow = False
    """Whether the sampler said so, by lowering its default draws."""
    eprocess: EProcess
    """Valid for independent correct rows. It need not exist before the first batch."""
    has_independent_rows = True
    """By construction, or as part of the hypothesis. If not, batches are made of many calls."""
    may_share = False
    """Set once the rows of a call are seen to take randomness that is not each row's own, or to move together."""
    draws_per_row = 1
    pilot_draws = 0
    """What the sampler was asked for before the first batch."""
    last_row: int | None = None
    """Where the run must end, since the data do."""
    unit = "draws"
    subject = ""
    target = ""

    @abstractmethod
    def observe(self, batch: Any) -> None:
        """Take in one batch, or raise `Defect`. Its statistics must have been fixed before it was seen."""

    @abstractmethod
    def resolution(self, rows: int, alpha: float) -> float:
        """The shift, in standard deviations, that is caught 9 times in 10 if `draws` is this many rows."""

    @abstractmethod
    def explain_failure(self, alpha: float) -> Finding:
        """What the evidence points to."""

    @abstractmethod
    def explain_pass(self, rows: int, alpha: float) -> Finding:
        """What a pass rules out if `draws` is this many rows. May raise `Defect` or `Inconclusive`."""

    def leading_statistics(self) -> LeadingStatistics:
        """What to confirm call by call. Only asked without `has_independent_rows`."""
        raise NotImplementedError

    def set_default_draws(self, sampler: object, usual: int) -> None:
        own = getattr(sampler, "default_draws", None)
        self.default_draws, self.is_slow = own or usual, own is not None

    def end_at(self, rows: int) -> None:
        """Use just this many rows. With no more to be had, only a fault in plain sight stands in the way of a pass."""
        self.last_row = self.default_draws = rows

    def is_suspicious(self, progress: float) -> bool:
        """Whether to go on, after `progress` times `draws`."""
        return self.eprocess.is_suspicious(progress) or self.eprocess.has_fault_in_sight()

    def rows_needed(self, planned: int) -> int:
        """How many rows a meaningful pass takes, going by a run of `planned` that could pass."""
        return planned

    def limit(self, planned: int) -> int:
        """The rows at which a suspicious run ends."""
        return self.last_row or EXTENSION * planned

    def most_calls(self, planned: int) -> int | None:
        """The calls that a fault must be proved in, if only whole calls count as evidence."""
        return min(MOST_CALLS, self.limit(planned) // 2) if self.may_share else None

    def repeated(self, call_size: int) -> str:
        """What calls of up to this size give alike though their generators differ. It only words a failure."""
        return ""

    def require_assumptions(self) -> None:  # noqa: B027
        """Called before any verdict but a pass. Raises `UsageError` if the check itself may be to blame."""
