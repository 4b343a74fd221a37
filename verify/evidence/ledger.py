"""Running sums for many paired statistics, and the evidence that they hold."""

import numpy as np

from verify.evidence import bets, stopping
from verify.evidence.scores import Floats

_CANDIDATES = 16
_MOST_GAIN = 12  # a fault smaller than this allows could not be proved within the extension


class Ledger:
    """Sums of terms `after - before`, one statistic in each column. Correct terms have mean 0.

    `weights` are the prior shares of the statistics, and no term exceeds its `span` in size.
    With `symmetric`, correct terms are also symmetric about 0, which allows larger bets.
    """

    def __init__(self, weights: Floats, spans: Floats, *, symmetric: bool) -> None:
        self.weights = weights / weights.sum()
        self.spans = spans
        self.symmetric = symmetric
        self.rows, self.before, self.total, self.squares = np.zeros((4, len(weights)))
        self.tolerance = 0.0
        """The mean, as a share of the span, that rounding error may give a correct term."""
        self._log_weights = np.log(self.weights / 2)
        self.leaders = np.zeros(1, int), self._log_weights[:1]
        """The `rank` of all statistics."""
        self._pilot_rows = 0
        self._pilot_mean = self._pilot_variance = np.zeros(len(weights))
        self._explained_total, self._explained_squares = np.zeros((2, len(weights)))

    def set_explained(self, total: Floats, squares: Floats) -> None:
        """The parts of the first statistics' sums that are known to be noise."""
        self._explained_total[: len(total)], self._explained_squares[: len(total)] = total, squares

    def set_pilot(self, rows: int, mean: Floats, variance: Floats) -> None:
        """What `before` looks like in a separate sample. Statistics with variance 0 do without."""
        self._pilot_rows, self._pilot_mean, self._pilot_variance = rows, mean, variance

    def add(self, columns: Floats | slice, rows: int, before: Floats, total: Floats, squares: Floats) -> None:
        """Settle the bets on some statistics. Choosing them from earlier batches is fair."""
        self.rows[columns] += rows
        self.before[columns] += before
        self.total[columns] += total
        self.squares[columns] += np.maximum(squares, 0)
        self.leaders = self.rank(slice(None))

    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self.leaders[1]))

    def rank(self, among: slice) -> tuple[Floats, Floats]:
        """The likeliest statistics, best first, with weighted log e-values. Omitting the rest lowers the sum."""
        promise = (self._log_weights + self.total**2 / (2 * self.squares + 1e-300))[among]
        columns = np.arange(len(self.weights))[among]
        if len(columns) > _CANDIDATES:
            columns = columns[np.argpartition(promise, -_CANDIDATES)[-_CANDIDATES:]]
        spans, size, squares = self.spans[columns], abs(self.total[columns]), self.squares[columns]
        slack = self.tolerance * spans
        total = size - self.rows[columns] * slack
        if self.symmetric:
            log_evidence = bets.symmetric(total, squares)
        else:
            floor = spans + slack
            log_evidence = bets.bounded(total / floor, (squares - slack * (size + total)) / floor**2)
        log_evidence += self._log_weights[columns]
        order = np.argsort(-log_evidence)
        return columns[order], log_evidence[order]

    def scores(self) -> Floats:
        """A z-score for each statistic. It only decides when to stop, so it may be approximate.

        Part of a term's noise comes from where its chain happened to start. The pilot shows how
        unusual the starts were, and taking that out halves the variance for a well-mixing kernel.
        """
        share, variance = self._control(self.rows)
        total = self.total - self._explained_total + share * (self.before - self.rows * self._pilot_mean)
        excess = np.maximum(abs(total) - self.rows * self.tolerance * self.spans, 0)
        return np.copysign(excess, total) / np.sqrt(self.rows * variance + 1e-300)

    def information(self, progress: float) -> Floats:
        """What each score is worth now, in multiples of its worth at `draws`.

        It grows more slowly than the rows do, because the pilot stays the same size.
        """
        return (
            progress
            * (self._control(self.rows / progress)[1] + 1e-300)
            / (self._control(self.rows)[1] + 1e-300)
        )

    def _control(self, rows: Floats | int) -> tuple[Floats, Floats]:
        """The share of the starts' luck to take out after `rows` rows, and the variance a row then has."""
        variance = self.squares / self.rows
        known = self._pilot_variance > 1e-12
        forgotten = np.minimum(known * variance / (2 * self._pilot_variance + 1e-300), 1.5)
        share = forgotten * self._pilot_rows / (self._pilot_rows + rows)
        removed = variance * share / 2 + self._explained_squares / self.rows
        # What is removed is itself an estimate, and what is left must not be understated.
        return share, np.maximum(variance - removed * (1 - 2 / np.sqrt(self.rows)), variance / _MOST_GAIN)

    def detectable(self, columns: slice, rows: int, alpha: float) -> Floats:
        """The mean term that fails 9 runs in 10 when `draws` is `rows`."""
        spans, variance = self.spans[columns], (self.squares / self.rows)[columns]
        noticed = stopping.detectable(self.weights[columns] / 2) * np.sqrt(
            self._control(rows)[1][columns] / rows
        )
        needed, limit = -np.log(alpha) - self._log_weights[columns], stopping.EXTENSION * rows
        if self.symmetric:
            proved = bets.symmetric_reach(variance, needed, limit)
        else:
            proved = spans * bets.bounded_reach(variance / spans**2, needed, limit)
        return np.maximum(noticed, proved) + self.tolerance * spans
