"""Hashable states by their frequencies, and by those of their parts."""

from typing import Any

import numpy as np

from verify.core import Array, Batch, states
from verify.statistical import priors
from verify.statistical.paired.statistic_set import (
    FACTOR_LIMIT,
    Description,
    Move,
    StatisticSet,
    Sums,
    sums_of,
)
from verify.statistical.summaries.defaults import BUCKETS

_PRIOR_COUNT = 8  # a state that was seen far less often than this has hardly shown how common it is
_CLEAR = 4.5  # a z-score that the worst of many correct states seldom has


class Frequencies(StatisticSet):
    """Two witnesses, which score a state by how much it, or its parts, gained in earlier batches.

    Where few states are seen twice, the first counts collisions.
    """

    def __init__(self) -> None:
        self.weights, self.spans = np.array(priors.FREQUENCIES), np.full(2, 2 * FACTOR_LIMIT)
        self._before, self._after, self._gains = np.zeros((3, BUCKETS))
        self._stayed = np.zeros(BUCKETS)
        self._centres, self._scales = np.zeros((2, 1)), np.ones((2, 1))
        self._rows = 0
        self._examples: dict[int, Any] = {}

    def _scores(self, batch: Batch) -> Array:
        gains = self._gains[batch.buckets]
        return np.stack([gains[:, 0], gains[:, 1:].sum(axis=1)])

    def sums(self, move: Move) -> Sums:
        before, after = (
            ((self._scores(batch) - self._centres) / self._scales).clip(-FACTOR_LIMIT, FACTOR_LIMIT)
            for batch in _batches(move)
        )
        return sums_of(before, after, move.calls)

    def learn(self, move: Move) -> None:
        old, new = (batch.buckets for batch in _batches(move))
        np.add.at(self._before, old, 1)
        np.add.at(self._after, new, 1)
        np.add.at(self._stayed, old[old[:, 0] == new[:, 0], 0], 1)
        seen = np.unique(np.concatenate([old, new]))
        before, after = self._before[seen], self._after[seen]
        self._gains[seen] = (after - before) / (after + before + _PRIOR_COUNT) * (seen > 0)
        scores = np.hstack([self._scores(batch) for batch in _batches(move)])
        self._centres, self._scales = (
            scores.mean(axis=1, keepdims=True),
            scores.std(axis=1, keepdims=True) + 1e-9,
        )
        self._rows += len(old)
        for batch in _batches(move):
            row = int(abs(self._z_scores(batch.buckets[:, 0])).argmax())
            self._examples[int(batch.buckets[row, 0])] = states.take(batch, row)

    def _z_scores(self, chosen: Array) -> Array:
        before, after = self._before[chosen], self._after[chosen]
        return (after - before) / np.sqrt(after + before - 2 * self._stayed[chosen] + 1)

    def describe(self, index: int) -> Description:
        what = "the parts of states" if index else "states"
        return Description(f"a score for {what} that earlier batches showed too often")

    def clearest_state(self, after: str, before: str) -> list[str]:
        """A sentence on the state whose frequency is furthest off, if any stands out."""
        chosen = np.array([*self._examples], dtype=int)
        if not len(chosen) or (scores := abs(self._z_scores(chosen))).max() < _CLEAR:
            return []
        bucket = int(chosen[scores.argmax()])
        old, new = self._before[bucket] / self._rows, self._after[bucket] / self._rows
        state, fault = states.describe(self._examples[bucket]), "too common" if new > old else "too rare"
        return [f"The state {state} is {fault}: {100 * new:.3g}% {after} and {100 * old:.3g}% {before}."]


def _batches(move: Move) -> list[Batch]:
    return [each.state for each in move.observations]
