"""Smooth functions of a draw: location, scale, skew and waves. They catch the small faults that are spread out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from verify.core.finding import Finding
from verify.core.states import Array
from verify.evalues import counts
from verify.statistical.binned.bins import Cells
from verify.statistical.binned.statistic_set import WRONG_LAW, Tally, Watch

_CLIP = 6.0
_WAVES = range(3, 13)


@dataclass(frozen=True)
class Kind:
    too_high: str
    too_low: str
    hint: str


LOCATION = Kind(
    "lie too high", "lie too low", "a wrong parameter or constant, or an error of one in an index"
)
SCALE = Kind(
    "are spread too widely",
    "are spread too narrowly",
    "a variance used as a scale, or a wrong constant factor",
)
_SKEW = Kind(
    "are skewed to the right", "are skewed to the left", "an approximation, or a wrong shape parameter"
)
_TAILS = Kind("have too heavy tails", "have too light tails", "an approximation, or a wrong shape parameter")
_RIPPLE = Kind(
    "have ripples in their density",
    "have ripples in their density",
    "a wrong acceptance test, or an error in a table",
)


def mid_quantiles(masses: Array) -> Array:
    return np.cumsum(masses) - masses / 2


def normal_scores(masses: Array) -> Array:
    return ndtri(mid_quantiles(masses).clip(1e-6, 1 - 1e-6))


def standardised(values: Array, masses: Array) -> Array:
    """Each row with mean 0 and variance 1, or 0 throughout if it is constant."""
    centred = values - (values @ masses)[..., None]
    deviation = np.sqrt(centred**2 @ masses)[..., None]
    return centred / np.where(deviation > 1e-6, deviation, np.inf)


def own_scores(cells: Cells) -> tuple[Array, Array]:
    """The best statistics for a small shift and a small stretch of this law, or 0 where it has none."""
    law, (spread, _) = cells.law, cells.spread()
    median = cells.quantile(0.5)
    if law.is_discrete or len(cells.edges) < 8:
        # Most discrete laws are exponential families in x.
        x = np.nan_to_num((cells.middles - cells.masses @ cells.middles) / spread).clip(-_CLIP, _CLIP)
        return x, x**2
    density = np.gradient(cells.below, cells.edges)
    pivot = law.low if np.isfinite(law.low) and law.high == np.inf else median
    flows = density * np.array([np.full(len(density), spread), cells.edges - pivot])
    scores = np.nan_to_num(-np.diff(flows) / cells.masses[1:-1]).clip(-(_CLIP**2), _CLIP**2)
    scores = np.c_[scores[:, 0], scores, scores[:, -1]]
    scores[0] = scores[0].clip(-_CLIP, _CLIP)
    # A flat or exponential density shows a shift only at its ends.
    informative = scores**2 @ cells.masses - (scores @ cells.masses) ** 2 > 0.05
    shift, stretch = standardised(scores, cells.masses).clip(-2 * _CLIP, 2 * _CLIP) * informative[:, None]
    return shift, stretch


def _statistics(cells: Cells) -> list[tuple[Kind, float, Array]]:
    """Those that move together cost little more than one of them, so several can share the most weight."""
    masses = cells.masses
    u, z = mid_quantiles(masses), normal_scores(masses)
    shift, stretch = own_scores(cells)
    stretch_is_shift = standardised(stretch, masses) * standardised(z, masses) @ masses > 0.8
    return [
        (LOCATION, 0.2, shift),
        (LOCATION, 0.1, z),
        (LOCATION, 0.06, u),
        (LOCATION, 0.12, np.sign(u - 0.5)),
        (LOCATION, 0.14, stretch) if stretch_is_shift else (SCALE, 0.03, stretch),
        (SCALE, 0.02, z**2),
        (SCALE, 0.008, np.abs(u - 0.5)),
        (_SKEW, 0.005, z.clip(-3.5, 3.5) ** 3 - 3 * z.clip(-3.5, 3.5)),
        (_TAILS, 0.005, z.clip(-3.5, 3.5) ** 4 - 6 * z.clip(-3.5, 3.5) ** 2),
        *((_RIPPLE, 0.006 / order, np.cos(order * np.pi * u)) for order in _WAVES),
    ]


class Shape(Watch):
    stake = 0.59

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        kinds, weights, values = zip(*_statistics(self.cells), strict=True)
        rows = standardised(np.array(values), self.cells.masses)
        self.kinds: tuple[Kind, ...] = kinds * 2
        self.values = np.concatenate([rows, -rows])
        self.weights = np.tile(weights, 2)

    def scores(self) -> Array:
        total = self.tally.total
        return (self.values @ self.tally.counts / total - self.cells.highest_mean(self.values)) * total**0.5

    def log_evidence(self, index: int) -> float:
        return counts.tilted(self.values[index], self.tally.counts, self.cells.highest_mean)

    def explain(self, index: int) -> Finding:
        kind = self.kinds[index]
        line = f"They {kind.too_high if index < len(self.kinds) // 2 else kind.too_low}"
        u = mid_quantiles(self.cells.masses)
        if kind is LOCATION:
            line += f": their mean quantile is {self._mean(u)}"
        elif kind is SCALE:
            line += (
                f": their mean squared normal score is {self._mean(normal_scores(self.cells.masses) ** 2)}"
            )
        return Finding(WRONG_LAW, (f"{line}.",), f"Often caused by: {kind.hint}.")

    def _mean(self, values: Array) -> str:
        shares, masses = self.tally.counts / self.tally.total, self.cells.masses
        seen, expected = values @ shares, values @ masses
        margin = 2 * np.sqrt((values - seen) ** 2 @ shares / self.tally.total)
        digits = int(np.clip(2 - np.log10(margin + 1e-9), 2, 6)) if margin > 1e-9 else 3
        return (
            f"{seen:.{digits}f} ({seen - margin:.{digits}f} to {seen + margin:.{digits}f}); "
            f"it should be {expected:.{digits}f}"
        )
