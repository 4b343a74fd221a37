"""Values of a flat law that are too likely, scattered so finely that each cell holds its fair share."""

import numpy as np

from verify.core.finding import Finding
from verify.core.states import Array
from verify.evalues.mixtures import log_mean_exp
from verify.statistical.binned import tolerance
from verify.statistical.binned.bins import Cells
from verify.statistical.binned.statistic_set import WRONG_LAW, Draws, Tally, Watch

_MOST_VALUES = 2**18  # beyond this the tolerance on one value's probability hides any such fault
_STAKES = np.array([0.5, 0.1, 0.02, 0.004])


def is_flat(cells: Cells) -> bool:
    law = cells.law
    size = law.high - law.low + 1
    if not (law.is_discrete and law.is_scipys_own and size <= _MOST_VALUES):
        return False
    return bool(np.allclose(cells.masses[1:-1] / np.diff(cells.edges), 1 / size, rtol=1e-9, atol=0))


class Favourites(Watch):
    """Bets that a draw is a value that earlier batches drew often.

    If no value has a probability above p, that value's count among n earlier draws has a mean of at most n p.
    """

    weights = np.array([0.005])
    stake = 0.01

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._seen = np.zeros(int(self.cells.law.high - self.cells.law.low + 1), dtype=int)
        self._gains = np.zeros(len(_STAKES))
        self._total = self._squares = 0.0

    def observe(self, draws: Draws) -> None:
        values = (draws.in_order - self.cells.law.low).clip(0, len(self._seen) - 1).astype(int)
        if draws.earlier:
            most = draws.earlier * (1 / len(self._seen) + tolerance.ATOM + 2 * self.cells.doubt)
            often = np.bincount(self._seen[values])
            excess = np.arange(len(often)) / most - 1
            self._gains += np.log1p(np.outer(_STAKES, excess)) @ often
            # Later batches are far less noisy, so they count for more.
            self._total += float(most * excess @ often)
            self._squares += float((most * excess) ** 2 @ often)
        self._seen += np.bincount(values, minlength=len(self._seen))

    def scores(self) -> Array:
        return np.array([self._total / np.sqrt(self._squares + 1)])

    def log_evidence(self, index: int) -> float:
        return float(log_mean_exp(self._gains))

    def explain(self, index: int) -> Finding:
        line = "Some values, scattered over the range, are more likely than the rest."
        return Finding(WRONG_LAW, (line,), "Often caused by: scaling too few random bits to the range.")
