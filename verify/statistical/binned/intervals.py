"""Counts in runs of bins: tails, windows of every width, and a pattern learned from the draws."""

import functools

import numpy as np

from verify.core import Array, Finding, figures
from verify.evalues import counts
from verify.evalues.mixtures import log_mean_exp
from verify.statistical import priors
from verify.statistical.binned.statistic_set import (
    WRONG_LAW,
    BinnedBatch,
    BinnedStatistics,
    Histogram,
    share_against,
)

_PICTURED = np.array([1e-5, 1e-4, 1e-3, 0.01, 0.04, 0.1, 0.2, 0.3, 0.4])
_BAND = 3.0  # standard errors


@functools.cache
def _windows(bins: int) -> Array:
    """Rows of first and stop for windows of 1, 2, 4, ... bins that overlap by half."""
    widths = [1 << power for power in range(bins.bit_length())]
    pairs = [
        (first, first + width) for width in widths for first in range(1, bins - width, max(width // 2, 1))
    ]
    return np.array(pairs, dtype=int).reshape(-1, 2).T


class Intervals(BinnedStatistics):
    """Each interval twice: too many draws inside it, then too many outside."""

    share_of_alpha = priors.SHARE_OF_ALPHA["intervals"]

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        below = self.bins.below
        cuts = np.arange(1, len(below) + 1)
        lower = cuts[below < 0.25]
        upper = np.searchsorted(below, 1 - 1.05 * below[lower - 1]).clip(0, len(below) - 1) + 1
        tails = np.c_[[np.zeros_like(cuts), cuts], np.array([lower, upper])[:, lower < upper]]
        windows = _windows(len(below) + 1)
        self._first, self._stop = np.c_[tails, windows]
        window_weight = min(
            priors.INTERVALS["all windows"] / max(windows.shape[1], 1), priors.INTERVALS["tail"]
        )
        weights = np.repeat([priors.INTERVALS["tail"], window_weight], [tails.shape[1], windows.shape[1]])
        weights[: len(below)] += priors.INTERVALS["middle cut"] * (4 * below * (1 - below)) ** 2
        self.weights = np.tile(weights, 2)

    def _events(self) -> tuple[Array, Array]:
        """How often each event happened, and the most chance that it has."""
        inside = _between(self.histogram.counts, self._first, self._stop)
        least, most = self.bins.bounds(self._first, self._stop)
        return np.concatenate([inside, self.histogram.total - inside]), np.concatenate([most, 1 - least])

    def z_scores(self) -> Array:
        seen, chance = self._events()
        return counts.excess_score(seen, self.histogram.total, chance)

    def log_evidence(self, index: int) -> float:
        seen, chance = self._events()
        return counts.binomial(seen[index], self.histogram.total, chance[index])

    def worst(self) -> int:
        return int(np.argmax(self.z_scores() ** 2 / 2 + np.log(self.weights)))

    def explain(self, index: int) -> Finding:
        bins, total = self.bins, self.histogram.total
        first, stop = self._first[index % len(self._first)], self._stop[index % len(self._first)]
        seen, expected = self.histogram.counts[first:stop].sum(), bins.masses[first:stop].sum()
        where = f"with {bins.span(first, stop)}"
        if expected > 0.5:
            where = (
                f"outside {bins.span(first, stop)}" if first else f"with {bins.span(stop, len(bins.masses))}"
            )
            seen, expected = total - seen, 1 - expected
        is_tail = first == 0 or bins.masses[first:stop].sum() > 0.5
        if seen > expected * total:
            cause = (
                "outliers from a rare branch, or lost precision" if is_tail else "clipping, or modulo bias"
            )
        else:
            cause = "a tail that is cut off or approximated" if is_tail else "a branch that is never taken"
        amount = "many" if seen > expected * total else "few"
        line = f"There are too {amount} {where}: {share_against(seen, total, expected)}."
        return Finding(WRONG_LAW, (line,), f"Often caused by: {cause}.")

    def picture(self, marked: int | None = None) -> figures.Figure:
        """The excess of draws in bins that reach far into the tails. Interval `marked` is kept apart."""
        bins, total = self.bins, max(self.histogram.total, 1)
        quantiles = np.r_[_PICTURED, 0.5, 1 - _PICTURED]
        cuts = bins.nearest_edges(quantiles[np.minimum(quantiles, 1 - quantiles) >= min(2 / total, 0.5)]) + 1
        if marked is not None:
            cuts = np.r_[cuts, self._first[marked % len(self._first)], self._stop[marked % len(self._first)]]
        cuts = np.union1d(cuts, [0, len(bins.masses)])
        first, stop = cuts[:-1], cuts[1:]
        expected, (least, most) = _between(bins.masses, first, stop), bins.bounds(first, stop)
        error = np.sqrt(np.maximum(expected * (1 - expected), 1 / total) / total)
        return figures.band(
            [bins.span(*pair) for pair in zip(first, stop, strict=True)],
            (_between(self.histogram.counts, first, stop) / total - expected) / error,
            np.zeros(len(first)),
            (least - expected) / error - _BAND,
            (most - expected) / error + _BAND,
            x_label="draws",
            y_label="excess over the law, in standard errors",
        )


def _between(values: Array, first: Array, stop: Array) -> Array:
    running = np.concatenate([[0], np.cumsum(values)])
    return running[stop] - running[first]


class Pattern(BinnedStatistics):
    """Does each batch err in the same bins as those before it? That shows many small errors with no shape."""

    weights = np.array([priors.PATTERN])
    needs_location = True

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        masses = self.bins.masses
        self._priors = np.outer(len(masses) * 4.0 ** np.arange(12), masses) + 0.5
        self._gains = np.zeros(len(self._priors))
        # The band is charged at the end, because a cross-check may yet widen it.
        self._rises, self._falls = np.zeros((2, len(self._priors), len(masses) - 1))

    def observe(self, draws: BinnedBatch) -> None:
        if draws.earlier:
            odds = (self.histogram.counts + self._priors) / (draws.earlier * self.bins.masses + self._priors)
            odds /= (odds @ self.bins.masses)[:, None]
            self._gains += np.log(odds) @ draws.counts
            steps = np.diff(odds) * len(draws.in_order)
            self._rises += np.maximum(steps, 0)
            self._falls += np.maximum(-steps, 0)

    def log_evidence(self, index: int) -> float:
        return float(log_mean_exp(self._gains - self.bins.slack(self._rises, self._falls)))

    def explain(self, index: int) -> Finding:
        line = "They are too frequent in some narrow ranges and too rare in others, the same ones in every batch."
        return Finding(WRONG_LAW, (line,), "Often caused by: an error in a table, or too few random bits.")
