"""What a run rules out about the law that a kernel settles on.

A shift of e in each step, in a feature whose autocorrelation is r, moves that law by about e / (1 - r).
"""

from collections.abc import Callable, Sequence

import numpy as np

from verify.core import Array
from verify.evalues.means import MeanEProcess
from verify.statistical.paired.features import FeatureMap

MEANINGFUL = 1.0  # standard deviations: a run that cannot rule out this much says nothing of a coordinate
_SIZES_TRIED = 30


class LongRun:
    """In standard deviations. One figure for each coordinate, and a last one for a shift of all together."""

    def __init__(self, feature_map: FeatureMap, eprocess: MeanEProcess, limit: Callable[[int], int]) -> None:
        self._limit = limit
        self._eprocess, self._dimension = eprocess, feature_map.dimension
        common, response = feature_map.common or (feature_map.relaxing, feature_map.shift_response[0])
        self._columns = np.append(feature_map.relaxing + np.arange(feature_map.dimension), common)
        self._responses = np.append(feature_map.shift_response, response)
        self._jumps = np.append(feature_map.jumps, 0 if feature_map.common else feature_map.jumps[0])
        self.least_forgotten = np.zeros(feature_map.dimension)
        """What is known of each coordinate's 1 - r from elsewhere."""

    def _pace(self) -> Array:
        """How far a mean score moves in a step, for each standard deviation by which the long-run law is off."""
        seen = self._eprocess.forgotten(self._columns)
        known = np.maximum(np.append(self.least_forgotten, 0), seen)
        # Where more is forgotten than the scores show, the law is that much narrower than their unit.
        return np.sqrt(np.minimum(seen, 1) * np.minimum(known, 1)) * self._responses

    def shifts(self, rows: int) -> Array:
        """Those that keep 9 runs in 10 from passing when `draws` is `rows`."""
        noticed, pace = self._eprocess.noticed(self._columns, rows, self._jumps), self._pace()
        return np.where(
            pace > 0,
            np.maximum(noticed, self._eprocess.visible(self._columns, self._limit(rows))) / pace,
            np.inf,
        )

    def are_meaningful(self, rows: int) -> Array:
        return self.shifts(rows) <= MEANINGFUL

    def rows_for(self, goal: float, planned: int, most: int) -> int:
        """The rows, up to `most`, that reach `goal` for every coordinate that `most` can say something of."""
        reachable = self.are_meaningful(max(planned, most))
        reachable[-1] &= not reachable[:-1].any()
        for rows in np.geomspace(planned, max(planned, most), _SIZES_TRIED).round().astype(int):
            if (self.shifts(rows)[reachable] <= goal).all():
                break
        return int(rows)

    def proved(self, rows: int, alpha: float, most_calls: int | None) -> Array:
        """The shifts that a suspicious run would nearly always go on to prove."""
        return self._eprocess.provable(self._columns, self._limit(rows), alpha, most_calls) / self._pace()

    def fault(self, rows: int, alpha: float, most_calls: int | None, *, of_all: bool) -> str:
        """A shift that would be proved, as far as that is meaningful, in words that lack the unit."""
        meaningful = self.are_meaningful(rows)[:-1]
        shifts = np.maximum(self.shifts(rows), np.fmin(self.proved(rows, alpha, most_calls), MEANINGFUL))
        if not meaningful.any():
            return f"a shift of all coordinates at once by about {shifts[-1]:.2g}"
        which = "any one coordinate" if of_all else "any other coordinate"
        return f"a shift of {which} by about {shifts[:-1][meaningful].max():.2g}"


def listed(names: Sequence[str], chosen: Array) -> str:
    """Such as "x[0], x[3] and 12 more"."""
    shown = [names[index] for index in np.flatnonzero(chosen).tolist()]
    if len(shown) > 6:
        shown[5:] = [f"{len(shown) - 5:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
