"""Neyman's smooth tests: location, scale, skew and waves. They catch small faults that are spread out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from verify.core import Array, Finding
from verify.evalues import counts
from verify.statistical import priors
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.statistic_set import WRONG_LAW, BinnedStatistics, Histogram

_CLIP, _POLYNOMIAL_CLIP = 6.0, 3.5  # in standard deviations: an e-value pays for a statistic's range
_WAVES = range(3, 13)


@dataclass(frozen=True)
class Wording:
    too_high: str
    too_low: str
    hint: str


LOCATION = Wording(
    "lie too high", "lie too low", "a wrong parameter or constant, or an error of one in an index"
)
SCALE = Wording(
    "are spread too widely",
    "are spread too narrowly",
    "a variance used as a scale, or a wrong constant factor",
)
_SKEW = Wording(
    "are skewed to the right", "are skewed to the left", "an approximation, or a wrong shape parameter"
)
_TAILS = Wording(
    "have too heavy tails", "have too light tails", "an approximation, or a wrong shape parameter"
)
_RIPPLE = Wording(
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


def own_scores(bins: Bins) -> tuple[Array, Array]:
    """The best statistics for a small shift and a small stretch of this law, or 0 where it has none."""
    law, (spread, _) = bins.law, bins.spread()
    median = bins.quantile(0.5)
    if law.is_discrete or len(bins.edges) < 8:
        # Most discrete laws are exponential families in x.
        x = np.nan_to_num((bins.middles - bins.masses @ bins.middles) / spread).clip(-_CLIP, _CLIP)
        return x, x**2
    density = np.gradient(bins.below, bins.edges)
    pivot = law.low if np.isfinite(law.low) and law.high == np.inf else median
    flux = density * np.array([np.full(len(density), spread), bins.edges - pivot])
    scores = np.nan_to_num(-np.diff(flux) / bins.masses[1:-1]).clip(-(_CLIP**2), _CLIP**2)
    scores = np.c_[scores[:, 0], scores, scores[:, -1]]
    scores[0] = scores[0].clip(-_CLIP, _CLIP)
    # A flat or exponential density shows a shift only at its ends.
    informative = scores**2 @ bins.masses - (scores @ bins.masses) ** 2 > 0.05
    shift, stretch = standardised(scores, bins.masses).clip(-2 * _CLIP, 2 * _CLIP) * informative[:, None]
    return shift, stretch


def _statistics(bins: Bins) -> list[tuple[Wording, float, Array]]:
    """Those that move together cost little more than one of them, so several can share the most weight."""
    masses = bins.masses
    u, z = mid_quantiles(masses), normal_scores(masses)
    shift, stretch = own_scores(bins)
    stretch_is_shift = standardised(stretch, masses) * standardised(z, masses) @ masses > 0.8
    weight, bounded = priors.SMOOTH, z.clip(-_POLYNOMIAL_CLIP, _POLYNOMIAL_CLIP)
    return [
        (LOCATION, weight["shift"], shift),
        (LOCATION, weight["normal score"], z),
        (LOCATION, weight["quantile"], u),
        (LOCATION, weight["sign"], np.sign(u - 0.5)),
        (LOCATION, weight["stretch that shifts"], stretch)
        if stretch_is_shift
        else (SCALE, weight["stretch"], stretch),
        (SCALE, weight["squared normal score"], z**2),
        (SCALE, weight["distance from the median"], np.abs(u - 0.5)),
        (_SKEW, weight["skew"], bounded**3 - 3 * bounded),
        (_TAILS, weight["tails"], bounded**4 - 6 * bounded**2),
        *((_RIPPLE, weight["ripple"] / order, np.cos(order * np.pi * u)) for order in _WAVES),
    ]


class SmoothTests(BinnedStatistics):
    share_of_alpha = priors.SHARE_OF_ALPHA["smooth"]
    needs_location = True

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        wordings, weights, values = zip(*_statistics(self.bins), strict=True)
        rows = standardised(np.array(values), self.bins.masses)
        self.wordings: tuple[Wording, ...] = wordings * 2
        self.values = np.concatenate([rows, -rows])
        self.weights = np.tile(weights, 2)

    def z_scores(self) -> Array:
        total = self.histogram.total
        return (
            self.values @ self.histogram.counts / total - self.bins.highest_mean(self.values)
        ) * total**0.5

    def log_evidence(self, index: int) -> float:
        return counts.tilted(self.values[index], self.histogram.counts, self.bins.highest_mean)

    def explain(self, index: int) -> Finding:
        wording = self.wordings[index]
        line = f"They {wording.too_high if index < len(self.wordings) // 2 else wording.too_low}"
        u = mid_quantiles(self.bins.masses)
        if wording is LOCATION:
            line += f": their mean quantile is {self._mean(u)}"
        elif wording is SCALE:
            line += f": their mean squared normal score is {self._mean(normal_scores(self.bins.masses) ** 2)}"
        return Finding(WRONG_LAW, (f"{line}.",), f"Often caused by: {wording.hint}.")

    def _mean(self, values: Array) -> str:
        shares, masses = self.histogram.counts / self.histogram.total, self.bins.masses
        seen, expected = values @ shares, values @ masses
        margin = 2 * np.sqrt((values - seen) ** 2 @ shares / self.histogram.total)
        digits = int(np.clip(2 - np.log10(margin + 1e-9), 2, 6)) if margin > 1e-9 else 3
        return (
            f"{seen:.{digits}f} ({seen - margin:.{digits}f} to {seen + margin:.{digits}f}); "
            f"it should be {expected:.{digits}f}"
        )
