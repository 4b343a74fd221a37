"""The first of several moves against the last. If the law does not change, the two have one law."""

import numpy as np

from verify.core import Array
from verify.statistical import priors
from verify.statistical.paired.features import FeatureMap
from verify.statistical.paired.statistic_set import Description, Move, StatisticSet, Sums, sums_of

_SINGLE = 2e-6  # a step may work in single precision and not show it


class Displacements(StatisticSet):
    """They measure on the scale of the moves themselves, however narrow the target is beside its scores."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self._names = names = [feature.name for feature in feature_map.features[: feature_map.dimension]]
        self.weights = np.repeat(priors.DISPLACEMENTS, len(names)) / len(names)
        self.spans = np.repeat([1.0, 1.0, 2.0], len(names))
        self._log_moves, self._counts, self._sizes = np.zeros((3, len(names), 1))

    def _displacements(self, start: Array, end: Array, grain: float) -> Array:
        """Only the first move rounds an exact draw, so what rounding can do counts as no move."""
        return np.where(abs(end - start) > max(grain, _SINGLE) * (abs(start) + self._sizes), end - start, 0)

    def _values(self, start: Array, end: Array, grain: float) -> Array:
        # Until a coordinate has moved, its moves have no scale and count as 0.
        usual = np.where(self._counts > 0, np.exp(self._log_moves / np.maximum(self._counts, 1)), np.inf)
        displacements = self._displacements(start, end, grain)
        shrunk = np.nan_to_num(displacements / (abs(displacements) + usual))
        # Centred, a size says the same whether or not a random scan chose its coordinate.
        return np.vstack([abs(shrunk), (abs(shrunk) - 0.5) * (shrunk != 0), shrunk])

    def sums(self, move: Move) -> Sums:
        *ends, grain = move.path
        first, last = (self._values(start, end, grain) for start, end in ends)
        return sums_of(first, last, move.calls)

    def learn(self, move: Move) -> None:
        (start, end), _, grain = move.path
        self._sizes = np.median(abs(start), axis=1, keepdims=True)
        lengths = abs(self._displacements(start, end, grain))
        self._log_moves += np.log(np.where(lengths > 0, lengths, 1)).sum(axis=1, keepdims=True)
        self._counts += (lengths > 0).sum(axis=1, keepdims=True)

    def describe(self, index: int) -> Description:
        kind, row = divmod(index, len(self._names))
        if kind == 2:
            return Description(f"the direction of the moves of {self._names[row]}", faults=("changing",) * 2)
        return Description(f"the size of the moves of {self._names[row]}", faults=("shrinking", "growing"))
