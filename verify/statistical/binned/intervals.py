"""Counts in runs of cells: tails, windows of every width, and a pattern learned from the draws."""

import functools

import numpy as np

from verify.core import figures
from verify.core.finding import Finding
from verify.core.states import Array
from verify.evalues import counts
from verify.evalues.mixtures import log_mean_exp
from verify.statistical.binned.statistic_set import WRONG_LAW, Draws, Tally, Watch, share_against

TAIL_WEIGHT = 0.001
_MIDDLE_WEIGHT = 0.04  # for a step in the density. These cuts move together, so they cost little.
_WINDOWS_WEIGHT = 0.03
_PATTERN_WEIGHT = 0.005
_PICTURED = np.array([1e-5, 1e-4, 1e-3, 0.01, 0.04, 0.1, 0.2, 0.3, 0.4])
_BAND = 3.0  # standard errors


@functools.cache
def _windows(cells: int) -> Array:
    """Rows of first and stop for windows of 1, 2, 4, ... cells that overlap by half."""
    widths = [1 << power for power in range(cells.bit_length())]
    pairs = [
        (first, first + width) for width in widths for first in range(1, cells - width, max(width // 2, 1))
    ]
    return np.array(pairs, dtype=int).reshape(-1, 2).T


class Intervals(Watch):
    """Each interval twice: too many draws inside it, then too many outside."""

    stake = 0.25

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        below = self.cells.below
        cuts = np.arange(1, len(below) + 1)
        lower = cuts[below < 0.25]
        upper = np.searchsorted(below, 1 - 1.05 * below[lower - 1]).clip(0, len(below) - 1) + 1
        tails = np.c_[[np.zeros_like(cuts), cuts], np.array([lower, upper])[:, lower < upper]]
        windows = _windows(len(below) + 1)
        self._first, self._stop = np.c_[tails, windows]
        window_weight = min(_WINDOWS_WEIGHT / max(windows.shape[1], 1), TAIL_WEIGHT)
        weights = np.repeat([TAIL_WEIGHT, window_weight], [tails.shape[1], windows.shape[1]])
        weights[: len(below)] += _MIDDLE_WEIGHT * (4 * below * (1 - below)) ** 2
        self.weights = np.tile(weights, 2)

    def _events(self) -> tuple[Array, Array]:
        """How often each event happened, and the most chance that it has."""
        inside = _between(self.tally.counts, self._first, self._stop)
        least, most = self.cells.bounds(self._first, self._stop)
        return np.concatenate([inside, self.tally.total - inside]), np.concatenate([most, 1 - least])

    def scores(self) -> Array:
        seen, chance = self._events()
        return counts.excess_score(seen, self.tally.total, chance)

    def log_evidence(self, index: int) -> float:
        seen, chance = self._events()
        return counts.binomial(seen[index], self.tally.total, chance[index])

    def worst(self) -> int:
        return int(np.argmax(self.scores() ** 2 / 2 + np.log(self.weights)))

    def explain(self, index: int) -> Finding:
        cells, total = self.cells, self.tally.total
        first, stop = self._first[index % len(self._first)], self._stop[index % len(self._first)]
        seen, expected = self.tally.counts[first:stop].sum(), cells.masses[first:stop].sum()
        where = f"with {cells.span(first, stop)}"
        if expected > 0.5:
            where = (
                f"outside {cells.span(first, stop)}"
                if first
                else f"with {cells.span(stop, len(cells.masses))}"
            )
            seen, expected = total - seen, 1 - expected
        is_tail = first == 0 or cells.masses[first:stop].sum() > 0.5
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
        cells, total = self.cells, max(self.tally.total, 1)
        quantiles = np.r_[_PICTURED, 0.5, 1 - _PICTURED]
        cuts = cells.nearest_edges(quantiles[np.minimum(quantiles, 1 - quantiles) >= min(2 / total, 0.5)]) + 1
        if marked is not None:
            cuts = np.r_[cuts, self._first[marked % len(self._first)], self._stop[marked % len(self._first)]]
        cuts = np.union1d(cuts, [0, len(cells.masses)])
        first, stop = cuts[:-1], cuts[1:]
        expected, (least, most) = _between(cells.masses, first, stop), cells.bounds(first, stop)
        error = np.sqrt(np.maximum(expected * (1 - expected), 1 / total) / total)
        return figures.band(
            [cells.span(*pair) for pair in zip(first, stop, strict=True)],
            (_between(self.tally.counts, first, stop) / total - expected) / error,
            np.zeros(len(first)),
            (least - expected) / error - _BAND,
            (most - expected) / error + _BAND,
            x_label="draws",
            y_label="excess over the law, in standard errors",
        )


def _between(values: Array, first: Array, stop: Array) -> Array:
    running = np.concatenate([[0], np.cumsum(values)])
    return running[stop] - running[first]


class Pattern(Watch):
    """Bets that each batch errs in the same cells as those before it: many small errors with no shape."""

    weights = np.array([_PATTERN_WEIGHT])

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        masses = self.cells.masses
        self._priors = np.outer(len(masses) * 4.0 ** np.arange(12), masses) + 0.5
        self._gains = np.zeros(len(self._priors))
        # The band is charged at the end, because a cross-check may yet widen it.
        self._rises, self._falls = np.zeros((2, len(self._priors), len(masses) - 1))

    def observe(self, draws: Draws) -> None:
        if draws.earlier:
            odds = (self.tally.counts + self._priors) / (draws.earlier * self.cells.masses + self._priors)
            odds /= (odds @ self.cells.masses)[:, None]
            self._gains += np.log(odds) @ draws.counts
            steps = np.diff(odds) * len(draws.in_order)
            self._rises += np.maximum(steps, 0)
            self._falls += np.maximum(-steps, 0)

    def scores(self) -> Array:
        """Pearson's statistic, less what the band allows, on a normal scale."""
        total, index = self.tally.total, np.arange(len(self.cells.masses))
        least, most = self.cells.bounds(index, index + 1)
        expected = total * self.cells.masses
        gaps = self.tally.counts - self.tally.counts.clip(total * least, total * most)
        used = expected >= 2
        return np.array([np.sqrt(2 * (gaps[used] ** 2 / expected[used]).sum()) - np.sqrt(2 * used.sum())])

    def log_evidence(self, index: int) -> float:
        return float(log_mean_exp(self._gains - self.cells.slack(self._rises, self._falls)))

    def explain(self, index: int) -> Finding:
        line = "They are too frequent in some narrow ranges and too rare in others, the same ones in every batch."
        return Finding(WRONG_LAW, (line,), "Often caused by: an error in a table, or too few random bits.")
