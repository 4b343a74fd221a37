"""Calls whose means agree too well: centred, standardised, antithetic or stratified draws."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtr, ndtri

from verify.core import Array, Finding
from verify.evalues.products import Products
from verify.statistical.dependence.eprocess import DEPENDENT, Call, CallEProcess, suspicion_level

_STATISTICS = (
    "mean",
    "variance",
    "mean rank",
    "mean sign about the median",
    "mean normal score",
    "mean squared normal score",
)
_BERRY_ESSEEN = 0.56  # for independent terms of unequal laws (Shevtsova, 2010)
_WIDTHS = 2.0 ** -np.arange(1, 9)  # in standard errors: below these the Berry-Esseen term is all of the bound
_NEGLIGIBLE = 1e-30  # of a standard error: smaller terms could underflow when cubed
_STAKE = 0.95  # what is held back survives a pair of calls that happens to differ
_REMEMBERED = 64  # calls, which keeps memory flat
_TELLING_CALLS = 5  # the counts of fewer agree exactly now and then, which chi-square takes for impossible
_PROVABLE = 0.25  # a variance ratio above this could not be proved within the longest run


def e_values(first: Array, second: Array) -> Array:
    """For each width w, exp(-g^2 / 2 w^2) over a bound on its mean, where g is the gap between two means.

    Pair the i-th numbers of the two calls. Given the unordered pairs and the numbers left over, g is a
    constant plus a sum of terms d with fair signs. If these have variance v, a normal sum would give a mean
    of at most w / sqrt(w^2 + v), and by Berry-Esseen this one gives at most 2 * 0.56 sum|d|^3 / v^1.5 more.
    The signs of the largest terms may be given too, which is better for heavy tails. The widths depend
    only on the sizes of the terms.
    """
    short, long = sorted((first, second), key=len)
    n, m = len(short), len(long)
    terms = (short - long[:n]) * (1 / n + 1 / m) / 2
    gap = terms.sum() + ((short + long[:n]).sum() * (1 / n - 1 / m) / 2 - long[n:].sum() / m)
    sizes = np.sort(np.abs(terms[terms != 0]))
    if not len(sizes):
        return np.ones(len(_WIDTHS))
    error = sizes[len(sizes) * 9 // 10] / ndtri(0.95) * math.sqrt(len(sizes))
    sizes = sizes[sizes > _NEGLIGIBLE * error] / error
    variances, widths = np.cumsum(sizes**2), _WIDTHS[:, None]
    bounds = (
        widths / np.sqrt(widths**2 + variances) + 2 * _BERRY_ESSEEN * np.cumsum(sizes**3) / variances**1.5
    )
    return np.nan_to_num(
        np.exp(-((gap / error / _WIDTHS) ** 2) / 2) / np.fmin.reduce(bounds, axis=1, initial=1)
    )


class Underdispersion(CallEProcess):
    """Earlier calls choose the statistic whose means vary least, and the next two calls test it.

    The choice is by a chi-square approximation, which affects power only. The evidence is the product
    of `e_values` over pairs of calls, averaged over the widths.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._calls: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED)
        self._products = Products([_STAKE], len(_WIDTHS))
        self._choice: tuple[int, int] | None = None
        self._tested = ""

    def observe(self, call: Call, partner: Call | None) -> None:
        if not self._calls:
            # Order statistics of antithetic draws mirror each other, so these bins do too.
            self._edges, self._centres = call.ascending, call.values.mean(axis=1, keepdims=True)
        if self._choice and partner:
            self._test(*self._choice, call)
        elif self._choice:
            self._first = self._read(*self._choice, call)
        centred = call.values - self._centres
        total = centred.sum(axis=1)
        squares = np.square(centred, out=centred)
        below = [
            row.searchsorted(edges, "right") for row, edges in zip(call.ascending, self._edges, strict=True)
        ]
        counts = np.diff(below, prepend=0, append=call.values.shape[1])
        self._calls.append((np.array([total, squares.sum(axis=1), np.vecdot(squares, squares)]), counts))
        # The choice must not change between the two calls that test it.
        if partner:
            ratios, self._scores = self._ratios()
            self._ratio = float(ratios.min())
            self._choice = (
                divmod(int(ratios.argmin()), ratios.shape[1])
                if self._is_low(ratios, suspicion_level())
                else None
            )

    def _ratios(self) -> tuple[Array, Array]:
        """By statistic and quantity: the calls' variance over that of independent draws, and the bins' scores."""
        powers, counts = (np.array(part, dtype=float) for part in zip(*self._calls, strict=True))
        sizes, pooled = counts[:, 0].sum(axis=1)[:, None, None], counts.sum(axis=0)
        ranks = (np.cumsum(pooled, axis=1) - pooled / 2 + 0.5) / (sizes.sum() + 1)
        scores = np.array([ranks, np.sign(ranks - 0.5), normal := ndtri(ranks), normal**2])
        sums = np.concatenate([powers[:, :2], np.vecdot(counts[:, None], scores)], axis=1)
        squares = np.concatenate([powers[:, 1:].sum(axis=0), np.vecdot(pooled, scores**2)]) / sizes.sum()
        means = sums.sum(axis=0) / sizes.sum()
        variances = squares - means**2
        ratios = ((sums - sizes * means) ** 2 / sizes).sum(axis=0) / (len(sizes) - 1) / variances
        # A constant has no variance but rounding error, and an overflow has none at all.
        return np.where((variances > 1e-9 * squares) & (ratios >= 0), ratios, np.inf), scores

    def _is_low(self, ratios: Array, level: float) -> bool:
        freedom, lowest = len(self._calls) - 1, ratios.min()
        return bool(lowest < _PROVABLE and chdtr(freedom, freedom * lowest) < level / ratios.size)

    def _read(self, statistic: int, row: int, call: Call) -> Array:
        if statistic < 2:
            return (call.values[row] - self._centres[row]) ** (statistic + 1)
        return self._scores[statistic - 2, row, np.searchsorted(self._edges[row], call.values[row])]

    def _test(self, statistic: int, row: int, call: Call) -> None:
        second = self._read(statistic, row, call)
        self._products.add(e_values(self._first, second)[:, None] - 1)
        amount = "less than 0.001" if self._ratio < 1e-6 else f"{self._ratio**0.5:.2g}"
        self._tested = f"the {_STATISTICS[statistic]} of {self._names[row]} varies {amount} times as much"

    def log_evidence(self) -> float:
        return self._products.log_evidence()

    def is_suspicious(self, progress: float) -> bool:
        return len(self._calls) > 1 and self._is_low(self._ratios()[0], suspicion_level(progress))

    def has_fault_in_sight(self) -> bool:
        return len(self._calls) >= _TELLING_CALLS and super().has_fault_in_sight()

    def explain(self) -> Finding:
        line = f"Calls are too well balanced: from one to the next, {self._tested} as for independent draws."
        hint = "Often caused by: centred or whitened batches, antithetic pairs, or stratified or quasi-random numbers."
        return Finding(DEPENDENT, (line,), hint)
