"""Statistics that compare how a sampler's rows depend on each other with independent exact draws."""

import numpy as np

from verify.core import Array
from verify.statistical import priors
from verify.statistical.paired.drift import feature_weights
from verify.statistical.paired.features import FeatureMap, VectorFeatures
from verify.statistical.paired.statistic_set import (
    FACTOR_LIMIT,
    Description,
    Move,
    StatisticSet,
    Sums,
    sums_of,
)

_REMEMBERED = 2048
_GRID = 2.0**-20  # in scores: several steps of a single-precision uniform, whose own ties are no fault


def independence_statistics(feature_map: FeatureMap) -> list[StatisticSet]:
    return [NeighbourProducts(feature_map), RepeatedDraws(feature_map)]


class NeighbourProducts(StatisticSet):
    """PairProducts over disjoint pairs of rows: next to each other, or half a batch apart."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self._names = [feature.name for feature in feature_map.features]
        self.weights = np.outer(priors.NEIGHBOUR_PRODUCTS, feature_weights(feature_map)).ravel()
        self.spans = np.full(len(self.weights), 2 * FACTOR_LIMIT**2)

    @staticmethod
    def _values(scores: Array) -> Array:
        half, values = scores.shape[1] // 2, scores.clip(-FACTOR_LIMIT, FACTOR_LIMIT)
        beside = values[:, 0 : 2 * half : 2] * values[:, 1 : 2 * half : 2]
        return np.vstack([beside, values[:, :half] * values[:, half : 2 * half]])

    def sums(self, move: Move) -> Sums:
        before, total, squares = sums_of(self._values(move.before), self._values(move.after))
        # Each term stands for two rows.
        return 2 * before, 2 * total, 4 * squares

    def describe(self, index: int) -> Description:
        kind, row = divmod(index, len(self._names))
        which = "half a batch apart" if kind else "next to each other"
        return Description(f"the correlation in {self._names[row]} of draws {which}")


class RepeatedDraws(StatisticSet):
    """Whether the odd rows repeat the even rows or the previous batch, both of which are known first."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self._feature_map, self._dimension = feature_map, feature_map.dimension
        self.weights, self.spans = np.array([priors.REPEATED_DRAWS]), np.ones(1)
        self._previous = np.empty(0)

    def _totals(self, scores: Array, values: Array, grain: float) -> Array:
        """A coarse format may skip some of its values, and where draws pile up those have scores far apart."""
        if grain > _GRID and isinstance(self._feature_map, VectorFeatures):
            fractions, exponents = np.frexp(values[:, :_REMEMBERED])
            scores = self._feature_map.of(np.ldexp(np.rint(fractions / grain) * grain, exponents))
        return scores[: self._dimension, :_REMEMBERED].sum(axis=0)

    def sums(self, move: Move) -> Sums:
        exact, drawn = (
            self._totals(scores, each.coordinates, each.grain)
            for scores, each in zip((move.before, move.after), move.observations, strict=True)
        )
        known, self._previous = np.sort(np.concatenate([self._previous, drawn[::2]])), drawn
        # Within rounding, so that a point of a lattice counts as one value however it was computed.
        tested, near = np.stack([exact[1::2], drawn[1::2]]), max(8 * self._dimension * move.rounding, _GRID)
        repeated = 1.0 * (
            abs(known.take(np.searchsorted(known, tested - near), mode="clip") - tested) <= near
        )
        return sums_of(repeated[:1], repeated[1:])

    def describe(self, index: int) -> Description:
        return Description("the share of draws that repeat an earlier draw", is_share=True)
