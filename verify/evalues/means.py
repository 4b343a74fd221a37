"""An e-process for the means of many bounded statistics, from their running sums."""

import numpy as np

from verify.core import Array
from verify.evalues import mixtures, stopping
from verify.evalues.clusters import ClusterVariance
from verify.evalues.eprocess import ScoredEProcess

_CANDIDATES = 16
_MOST_GAIN = 12  # a fault smaller than this allows could not be proved within the extension
_FEWEST_CALLS, _PLAIN_EXCESS = 16, 6  # independent rows next to never give that many calls this design effect
_RIVAL = 0.75  # a statistic with this share of the leader's z-score surely shows the same fault


class MeanEProcess(ScoredEProcess):
    """Sums of terms `after - before`, one statistic in each column. Correct terms have mean 0.

    `weights` are the prior shares of the statistics, and no term exceeds its `span` in size.
    With `symmetric`, correct terms are also symmetric about 0, which allows larger stakes.
    With `one_sided`, their mean may be below 0.
    """

    def __init__(self, weights: Array, spans: Array, *, symmetric: bool, one_sided: bool = False) -> None:
        self.weights = weights / weights.sum() / (1 if one_sided else 2)
        self.spans = spans
        self.symmetric, self._one_sided = symmetric, one_sided
        self.rows, self.before, self.total, self.row_squares = np.zeros((4, len(weights)))
        self.squares = self.row_squares
        """The sum of squared terms, or more if the rows of a call clearly move together."""
        self.slack = np.zeros(len(weights))
        """The mean that rounding error may give a correct term."""
        self._clusters = ClusterVariance(len(weights))
        self._log_weights = np.log(self.weights)
        self.leaders = np.zeros(1, int), self._log_weights[:1]
        """The `rank` of all statistics."""
        self._pilot_rows = 0
        self._pilot_mean = self._pilot_variance = np.zeros(len(weights))
        self._explained_total, self._explained_squares = np.zeros((2, len(weights)))

    def set_explained(self, total: Array, squares: Array) -> None:
        """The parts of the first statistics' sums that are known to be noise."""
        self._explained_total[: len(total)], self._explained_squares[: len(total)] = total, squares

    def set_pilot(self, rows: int, mean: Array, variance: Array) -> None:
        """What `before` looks like in a separate sample. Statistics with variance 0 do without."""
        self._pilot_rows, self._pilot_mean, self._pilot_variance = rows, mean, variance

    def add(
        self,
        columns: Array | slice,
        rows: int,
        before: Array | float,
        totals: Array,
        squares: Array,
        *,
        by_call: bool,
    ) -> None:
        """Take in the terms of some statistics, which earlier batches may choose.

        `totals` has a column for each call. With `by_call`, the rows of a call may depend on each other.
        """
        self.rows[columns] += rows
        self.before[columns] += before
        self.total[columns] += totals.sum(axis=1)
        self.row_squares[columns] += np.maximum(squares, 0)
        if by_call:
            self._clusters.add(columns, totals)
            self.squares = self._clusters.at_least(self.row_squares)
        self.leaders = self.rank(slice(None))

    def log_evidence(self) -> float:
        """An e-value if rows are independent. Larger `squares` only lower it."""
        return float(np.logaddexp.reduce(self.leaders[1]))

    def is_overdispersed(self) -> bool:
        return bool(self.squares[self.leaders[0][0]] > self.row_squares[self.leaders[0][0]])

    def is_plainly_overdispersed(self) -> bool:
        return self._clusters.count >= _FEWEST_CALLS and bool(
            (self.squares > _PLAIN_EXCESS * self.row_squares + 1e-12).any()
        )

    def _size(self, total: Array) -> Array:
        return np.maximum(total, 0) if self._one_sided else abs(total)

    def promise(self) -> Array:
        """About what each statistic's weighted log e-value would be if its terms were normal."""
        return self._log_weights + self.z_scores() ** 2 / 2

    def rank(self, among: slice) -> tuple[Array, Array]:
        """The likeliest statistics, best first, with weighted log e-values. Omitting the rest lowers the sum."""
        promise = self.promise()[among]
        columns = np.arange(len(self.weights))[among]
        if len(columns) > _CANDIDATES:
            columns = columns[np.argpartition(promise, -_CANDIDATES)[-_CANDIDATES:]]
        log_evidence = self.log_terms(columns)
        order = np.argsort(-log_evidence)
        return columns[order], log_evidence[order]

    def _leaning_sums(self, columns: Array) -> tuple[Array, Array]:
        """The totals, turned the way that they lean, and the sums of squares."""
        return self.total[columns] if self._one_sided else abs(self.total[columns]), self.squares[columns]

    @property
    def allowance(self) -> Array:
        """The mean term that does not keep a run going."""
        return self.slack

    def log_terms(self, columns: Array) -> Array:
        """The weighted log e-values of some statistics."""
        (size, squares), slack = self._leaning_sums(columns), self.slack[columns]
        total = size - self.rows[columns] * slack
        if self.symmetric:
            log_evidence = mixtures.symmetric(total, squares)
        else:
            floor = self.spans[columns] + slack
            log_evidence = mixtures.bounded(total / floor, (squares - slack * (size + total)) / floor**2)
        return log_evidence + self._log_weights[columns]

    def leading_statistics(self) -> tuple[Array, float, float]:
        """The leaders, the one that few calls could prove first, and the mean and variance of its `scaled` terms."""
        columns = self.leaders[0]
        scores, floors = self.z_scores()[columns], (self.spans + self.slack)[columns]
        means = (self._size(self.total) / self.rows - self.slack)[columns] / floors
        order = np.argsort(-means * (scores >= _RIVAL * scores[0]), kind="stable")
        first = order[0]
        return (
            columns[order],
            means[first],
            (self.row_squares / self.rows)[columns[first]] / floors[first] ** 2,
        )

    def scaled(self, columns: Array, means: Array) -> Array:
        """Means of terms `(columns, calls)`, turned the way that the totals lean, and scaled to be at least -1."""
        signs = np.ones(len(columns)) if self._one_sided else np.sign(self.total[columns])
        slack = self.slack[columns, None]
        return (signs[:, None] * means - slack) / (self.spans[columns, None] + slack)

    def z_scores(self) -> Array:
        """A z-score for each statistic, from its terms alone."""
        return np.maximum(self._size(self.total) - self.rows * self.allowance, 0) / np.sqrt(
            self.squares + 1e-300
        )

    def controlled_z_scores(self) -> Array:
        """A z-score with less noise. It only decides when to stop, so it may be approximate.

        Part of a term's noise comes from where its chain happened to start. The pilot shows how
        unusual the starts were, and taking that out halves the variance for a well-mixing kernel.
        """
        share, variance = self._control(self.rows)
        total = self.total - self._explained_total + share * (self.before - self.rows * self._pilot_mean)
        return np.maximum(self._size(total) - self.rows * self.allowance, 0) / np.sqrt(
            self.rows * variance + 1e-300
        )

    def information(self, progress: float) -> Array:
        """What each score is worth now, in multiples of its worth at `draws`.

        It grows more slowly than the rows do, because the pilot stays the same size.
        """
        return (
            progress
            * (self._control(self.rows / progress)[1] + 1e-300)
            / (self._control(self.rows)[1] + 1e-300)
        )

    def forgotten(self, columns: Array | slice = slice(None)) -> Array:
        """One less the correlation of `before` and `after`, or 0 if it is not known."""
        variance = self._pilot_variance[columns]
        return (variance > 1e-12) * self.row_squares[columns] / self.rows[columns] / (2 * variance + 1e-300)

    def _control(self, rows: Array | int, columns: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The share of the starts' luck to take out after `rows` rows, and the variance a row then has."""
        seen, squares = self.rows[columns], self.row_squares[columns]
        share = np.minimum(self.forgotten(columns), 1.5) * self._pilot_rows / (self._pilot_rows + rows)
        # What is removed is itself an estimate, and what is left must not be understated.
        removed = (squares * share / 2 + self._explained_squares[columns]) * (1 - 2 / np.sqrt(seen))
        return share, np.maximum(self.squares[columns] - removed, squares / _MOST_GAIN) / seen

    def noticed(self, columns: Array, rows: int, jumps: Array | float = 0.0) -> Array:
        """The mean term that keeps 9 runs in 10 from passing when `draws` is `rows`."""
        # A variance that comes from a few jumps is known only roughly.
        doubt = jumps * (2 * np.sqrt(self.squares[columns]) + jumps) / self.rows[columns]
        variance = self._control(rows, columns)[1] + doubt
        return stopping.noticed(self.weights[columns], variance, rows, jumps) + self.allowance[columns]

    def visible(self, columns: Array, limit: int) -> Array:
        """The mean term that is in plain sight by the end of 9 runs in 10, if they go on to `limit` rows."""
        return stopping.seen_plainly(self.weights[columns]) * np.sqrt(
            (self.squares / self.rows)[columns] / limit
        )

    def provable(
        self,
        columns: Array,
        limit: int,
        alpha: float,
        most_calls: int | None,
        more_variance: Array | float = 0.0,
    ) -> Array:
        """The mean term that `limit` rows nearly always prove. `most_calls` applies if only whole calls count."""
        spans, variance = self.spans[columns], (self.squares / self.rows)[columns] + more_variance
        needed = -np.log(alpha) - self._log_weights[columns]
        if self.symmetric and most_calls is None:
            return mixtures.symmetric_detectable(variance, needed, limit) + self.allowance[columns]
        mean = mixtures.bounded_detectable(variance / spans**2, needed, limit)
        return spans * np.maximum(mean, 2 * needed / (most_calls or np.inf)) + self.allowance[columns]
