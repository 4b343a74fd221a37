"""Proves a fault on fresh calls, when the rows of a call may share a random choice.

A coordinate, an order or a step size that is drawn once for a call makes its rows err together, so only
calls are independent. The rows so far then choose a few statistics, and new calls test them. Each term is
at least -1 and has mean at most 0, and so has a call's mean, whatever its rows share. A
confirmation can convict and cannot acquit: the run that asked for it goes on with all that it has seen.
"""

import math
from collections.abc import Iterator

import numpy as np

from verify.evalues.products import Products
from verify.execution.batches import Piece
from verify.statistical.experiment import LeadingStatistics

_SMALLEST_CALL = 2  # much code mishandles a batch of one
_STAKES = np.array([0.98, 0.9, 0.7, *(0.5 ** np.arange(1, 12))])
_LOOKS = 12  # in the calls that a proof should take: it overshoots little, and workers have pieces to share
_SLOWEST = 8  # evidence that grows this much more slowly than it should is given up


class Confirmation:
    """The k-th attempt has a share 1 / (k (k + 1)) of `alpha`, so that all of them stay within it."""

    def __init__(self, leading: LeadingStatistics, attempt: int, alpha: float, usual_size: int) -> None:
        self._leading = leading
        self._evidence = Products(_STAKES, leading.count)
        # The first statistic has half of the weight, and the other half is shared.
        self._weights = 0.5 / leading.count + 0.5 * (np.arange(leading.count) == 0)
        self._cost = math.log(attempt * (attempt + 1))
        self._needed = self._cost - math.log(alpha)
        # Calls of this size prove a fault in nearly the fewest rows, and larger ones save few calls.
        best = 2 ** math.ceil(math.log2(max(leading.variance / max(leading.mean, 1e-12), _SMALLEST_CALL)))
        # A fault may show only in calls like those that it was seen in.
        self.call_size = min(best, usual_size) if attempt % 2 else usual_size
        square = leading.variance / self.call_size + leading.mean**2
        rate = float(np.max(_STAKES * leading.mean - _STAKES**2 * square / 2))  # nats a call, about
        self.expected_calls = self._needed / max(rate, 1e-300)
        self.calls = 0

    def pieces(self, most_calls: int, largest: int) -> Iterator[Piece]:
        calls = max(min(math.ceil(self.expected_calls / _LOOKS), largest // self.call_size), 1)
        for end in range(calls, most_calls + 1, calls):
            yield Piece(calls * self.call_size, end * self.call_size, True, self.call_size)

    def observe(self, batch: object) -> None:
        means = self._leading.call_means(batch)
        self._evidence.add(means)
        self.calls += means.shape[1]

    def log_evidence(self) -> float:
        return self._evidence.log_evidence(self._weights) - self._cost

    def is_futile(self) -> bool:
        progress = self.calls / self.expected_calls
        return (
            progress >= 0.5
            and self._evidence.log_evidence(self._weights) < progress * self._needed / _SLOWEST
        )
