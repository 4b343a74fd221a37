"""Statistics that change sign when a move is reversed. Detailed balance makes them symmetric about 0.

Here `before` is the statistic of the reversed move and `after` that of the move itself.
"""

import numpy as np

from verify.statistical.paired.drift import PairFamily, quantity_weights
from verify.statistical.paired.features import View
from verify.statistical.paired.normal_scores import LIMIT
from verify.statistical.paired.statistic_set import Description, Family, Move, Sums, sums_of

_SMALL_STEP = 0.02  # below this a step's direction could be rounding error


def reversal_families(view: View) -> list[Family]:
    return [Directions(view), Rotations(view)]


class Directions(Family):
    """Whether steps up are as frequent, and as long, as steps down."""

    def __init__(self, view: View) -> None:
        self._quantities = view.quantities
        self.weights = np.outer([0.1, 0.03], quantity_weights(view)).ravel()
        self.spans = np.repeat([1, 4 * LIMIT**2], len(view.quantities))
        self.steepness = np.repeat([LIMIT / _SMALL_STEP, 1], len(view.quantities))

    def sums(self, move: Move) -> Sums:
        step = move.after - move.before
        values = np.vstack([(step / _SMALL_STEP).clip(-1, 1), step * abs(step)])
        return sums_of(np.maximum(-values, 0), np.maximum(values, 0), move.calls)

    def describe(self, index: int) -> Description:
        kind, row = divmod(index, len(self._quantities))
        name = self._quantities[row].name
        if kind:
            return Description(f"the mean squared step up in {name}", row)
        return Description(f"the share of moves that raise {name}", row, is_share=True)


class Rotations(PairFamily):
    """f(x) h(x') against h(x) f(x'). A sweep in fixed order keeps every marginal and shows only here."""

    def __init__(self, view: View) -> None:
        super().__init__(view, share=0.1 if len(view.joint) > 1 else 0.02)

    def sums(self, move: Move) -> Sums:
        old, new = move.factors
        lagged, both = move.products(old, new), old * new
        squares = (old * old) @ (new * new).T - both @ both.T
        totals = (lagged - lagged.mT)[:, *self._pairs].T
        return lagged.sum(axis=0).T[self._pairs], totals, (squares + squares.T)[self._pairs]

    def describe(self, index: int) -> Description:
        return Description("the correlation of {} before a move with {} after it".format(*self._pair(index)))
