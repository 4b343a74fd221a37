"""A law as bins, with the band in which a correct sampler's cdf must lie."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from verify.core import Array, UsageError
from verify.evalues import counts
from verify.statistical.binned import binning, quadrature
from verify.statistical.binned.rounding import LawRounding
from verify.targets.univariate import Function

_GROSS = 1e-3  # functions that disagree by more than this, on average, do not describe one law
_UNCONFIRMED = 1e-5  # how far a cdf is trusted where the density is too noisy to confirm it
_TAIL_STEPS = np.r_[
    0, 2.0 ** np.arange(-8, 16)
]  # panels beyond the outer edges, in multiples of their distance
_IQR_OF_NORMAL = 1.349


class Bins:
    """Bin i is (edges[i - 1], edges[i]]. The first and the last are unbounded."""

    def __init__(self, rounding: LawRounding) -> None:
        self.rounding, self.tolerance = rounding, rounding.tolerance
        self.law = law = rounding.law
        start = binning.landmarks(law)
        self.disagreement = ""
        """What the cross-check found, if anything."""
        self.is_disputed = False
        """Whether the law's functions disagree too much to describe one law."""
        self._is_cross_checked = law.cdf is None or law.is_tabulated
        self._cdf, error = (law.cdf, 0.0) if law.cdf else self._integrated(start)
        self.edges, self.below = binning.cut(self._cdf, rounding, start)
        if not len(self.edges):
            raise self._unusable("its cdf gives no probability at any point tried")
        if law.grid:  # no cell of decimal rounding may straddle an edge
            self.edges = np.unique(law.grid.cell_ends(self.edges))
            self.below = np.maximum.accumulate(np.nan_to_num(self.cdf(self.edges)).clip(0, 1))
        self.masses = np.diff(self.below, prepend=0, append=1)
        self.middles = np.r_[self.edges[0], self.edges[:-1] / 2 + self.edges[1:] / 2, self.edges[-1]]
        if law.is_discrete:
            self.middles += np.r_[0, np.full(len(self.edges) - 1, 0.5), 1]
        self.lowest, self.highest = self._rounded()
        self.blur = self.highest - self.lowest
        """The probability within rounding of each edge."""
        self._doubts = np.full(len(self.edges), error)
        self._widen(*[self.tolerance.on_cdf(self.below) + error] * 2)
        self._stated_band = self.lowest, self.highest

    @property
    def doubt(self) -> float:
        """The most by which the law's own functions leave its cdf uncertain."""
        return float(self._doubts.max())

    def doubt_at(self, x: Array) -> Array:
        """The most by which they leave the probability of the bin of each x uncertain."""
        return (np.r_[0, self._doubts] + np.r_[self._doubts, 0])[np.searchsorted(self.edges, x)]

    def _integrated(self, start: Array) -> tuple[Function, float]:
        cdf = quadrature.IntegratedCdf(self.law, start)
        if not cdf.error < _GROSS:
            raise self._unusable(
                f"its density adds up to {cdf.total:.6g}, give or take {cdf.error:.1g}, not 1"
            )
        return cdf, cdf.error

    def _unusable(self, reason: str) -> UsageError:
        return UsageError(
            f"the functions of the law {self.law.name} disagree: {reason}. This says nothing about the "
            "sampler. Mend the law, or pass one that is computed accurately at these parameters."
        )

    def cdf(self, x: Array) -> Array:
        inside = (x >= self.law.low) & (x < self.law.high)
        below = (x >= self.law.high).astype(float)
        if inside.any():
            below[inside] = quadrature.quietly(self._cdf, x[inside])
        return below

    def _rounded(self) -> tuple[Array, Array]:
        """The cdf at each edge, if every draw were rounded up or down."""
        error = self.rounding.error(self.edges)
        if not error.any():
            return self.below, self.below
        lowest, highest = self.cdf(np.r_[self.edges - error, self.edges + error]).reshape(2, -1)
        return np.fmin(lowest, self.below), np.fmax(highest, self.below)

    def _widen(self, down: Array, up: Array) -> None:
        self.lowest, self.highest = np.maximum(self.lowest - down, 0), np.minimum(self.highest + up, 1)

    def cross_check(self) -> None:
        """Compare the cdf with the integral of the density, once, and widen the band to hold both."""
        if self._is_cross_checked or len(self.edges) < 2:
            return
        self._is_cross_checked = True
        stated, (mass, error) = self.masses[1:-1], self._by_density()
        clear = np.abs(mass - stated) > error
        drift = np.cumsum(np.r_[0, np.where(clear, mass - stated, 0)])
        beyond = np.zeros(2)
        if np.abs(drift).max() > self.tolerance.absolute:
            worst = int(np.argmax(np.abs(np.diff(drift))))
            self.disagreement = (
                f"{self.span(worst + 1, worst + 2)} has probability {stated[worst]:.4g} by its cdf "
                f"and {mass[worst]:.4g} by its {'pmf' if self.law.is_discrete else 'pdf'}"
            )
            beyond = self._missed_in_tails(-drift[-1])
        # The density gives one cdf from the left and one from the right, which agree if it adds up to 1.
        gaps = np.array([drift + beyond[0], drift - drift[-1] - beyond[1]])
        down, up = -gaps.min(axis=0, initial=0), gaps.max(axis=0, initial=0)
        unconfirmed = min(np.abs(mass - stated)[~clear].sum(), _UNCONFIRMED)
        self._doubts = np.maximum(down, up)
        if stated.sum() + drift[-1] > 1 + _GROSS:  # no sampler fits a density that adds up to more than 1
            down = up = self._doubts = np.full(len(self.edges), _UNCONFIRMED)
            unconfirmed = 0
        self.is_disputed = bool(self._doubts[1:] @ stated > _GROSS or self.doubt > 10 * _GROSS)
        self._widen(down + unconfirmed, up + unconfirmed)

    def _missed_in_tails(self, missing: float) -> Array:
        """How much of the mass that the density lacks between the edges it has in each outer bin.

        A cdf that ends too soon then casts no doubt on the bulk.
        """
        if missing < _UNCONFIRMED:
            return np.zeros(2)
        steps = np.ptp(self.edges) * _TAIL_STEPS
        found = [
            quadrature.least_mass(self.law, cuts) for cuts in (self.edges[0] - steps, self.edges[-1] + steps)
        ]
        excess = np.maximum(found - self.masses[[0, -1]], 0)
        # Far out, a density may be garbage.
        return excess if excess.sum() < missing + _UNCONFIRMED else np.zeros(2)

    def _by_density(self) -> tuple[Array, Array]:
        """The mass of each bounded bin, and a generous bound on its error."""
        starts, mass, error = quadrature.adaptive(self.law, self.edges[:-1], self.edges[1:], budget=256)
        bin = np.searchsorted(self.edges, starts, side="right") - 1
        mass, error, stated = np.bincount(bin, mass), np.bincount(bin, error), self.masses[1:-1]
        # A density that is computed with cancellation is noisy everywhere, even where it looks smooth by luck.
        noise = np.median((error / np.maximum(mass, 1e-300))[stated >= np.median(stated)])
        # Next to a pole, mass hides between neighbouring floats. Elsewhere a jump in the cdf is an error.
        plausible = 1e6 * mass * self.rounding.error(self.edges[1:]) / np.diff(self.edges)
        hidden = np.minimum(self.blur[1:] + self.blur[:-1], plausible)
        return mass, np.nan_to_num(8 * (error + noise * np.maximum(mass, stated)) + hidden, nan=1)

    def notes(self) -> tuple[str, ...]:
        if not self.disagreement:
            return ()
        if self.law.cdf is None:
            remedy = "The draws were held against its density."
        else:
            remedy = f"The tolerance in the cdf was widened there, by up to {self.doubt:.2g}."
        return (f"The law's own functions disagree: {self.disagreement}. {remedy}",)

    def require_undisputed(self, seen: Array, alpha: float, has_atom: Callable[[], bool]) -> None:
        """Before a pass: so wide a band may hide a fault, so the draws must also fit the cdf as stated."""
        if not self.is_disputed:
            return
        (lowest, highest), total, below = self._stated_band, seen.sum(), np.cumsum(seen)[:-1]
        events, chances = np.r_[below, total - below], np.r_[highest, 1 - lowest]
        worst = np.argmax(counts.excess_score(events, total, chances))
        if (
            counts.binomial(events[worst], total, chances[worst]) >= math.log(len(events) / alpha)
            or has_atom()
        ):
            raise self._unusable(self.disagreement)

    def highest_mean(self, values: Array) -> Array:
        """The highest mean of functions of the bins, one to a row, for any cdf in the band."""
        steps = np.diff(values)
        return values @ self.masses + self.slack(np.maximum(steps, 0), np.maximum(-steps, 0))

    def slack(self, rises: Array, falls: Array) -> Array:
        """What the band can add to the mean of a function with these steps at the edges."""
        return rises @ (self.below - self.lowest) + falls @ (self.highest - self.below)

    def bounds(self, first: Array, stop: Array) -> tuple[Array, Array]:
        """The least and the most probability of the bins from `first` up to, but without, `stop`."""
        lowest, highest = (np.concatenate([[0], side, [1]]) for side in (self.lowest, self.highest))
        return np.maximum(lowest[stop] - highest[first], 0), np.minimum(highest[stop] - lowest[first], 1)

    def rounding_mass(self, x: Array) -> Array:
        """The most probability that rounding can gather at each value."""
        error, largest = self.rounding.reach(x), self.rounding.largest
        above = np.where(x >= largest, np.inf, np.maximum(x + error, -largest))
        below = np.where(x <= -largest, -np.inf, np.minimum(x - error - self.law.is_discrete, largest))
        ends = self.cdf(np.r_[below, above]).reshape(2, -1)
        return np.nan_to_num(ends[1] - ends[0], nan=1).clip(0, 1)

    def quantile(self, probability: float) -> float:
        return float(np.interp(probability, self.below, self.edges))

    def spread(self) -> tuple[float, bool]:
        """The standard deviation and True, or for heavy tails a normal's with these quartiles and False."""
        squares = self.masses * (self.middles - self.masses @ self.middles) ** 2
        far = np.r_[self.below < 1e-5, False] | np.r_[False, self.below > 1 - 1e-5]
        by_quartiles = (self.quantile(0.75) - self.quantile(0.25)) / _IQR_OF_NORMAL
        if squares[far].sum() < 0.1 * squares.sum() < np.inf or by_quartiles == 0:
            return float(np.sqrt(squares.sum())), True
        return by_quartiles, False

    def nearest_edges(self, probabilities: Array) -> Array:
        """The indices of the edges closest to some quantiles, without repeats."""
        return np.unique(np.abs(self.below - probabilities[:, None]).argmin(axis=1))

    def span(self, first: int, stop: int) -> str:
        """The bins from `first` up to, but without, `stop`, as a condition on x."""
        law, edges = self.law, self.edges
        if law.is_discrete:
            low = edges[first - 1] + 1 if first else law.low
            high = edges[stop - 1] if stop <= len(edges) else law.high
            if low >= high:
                return f"x = {law.show(high)}"
        if first == 0:
            return f"x <= {self._show(stop - 1)}"
        if stop > len(edges):
            return f"x >= {law.show(low)}" if law.is_discrete else f"x > {self._show(first - 1)}"
        start = f"{law.show(low)} <=" if law.is_discrete else f"{self._show(first - 1)} <"
        return f"{start} x <= {self._show(stop - 1)}"

    def _show(self, index: int) -> str:
        """An edge, with enough digits to tell it from its neighbours."""
        edge, near = float(self.edges[index]), self.edges[max(index - 1, 0) : index + 2].tolist()
        gap = min((b - a for a, b in itertools.pairwise(near)), default=math.inf)
        if abs(edge) < 1e-6 * gap and len(near) == 3 and near[0] < 0 < near[2]:
            edge = 0.0
        return self.law.show(edge, int(min(max(math.log10(abs(edge) / gap + 1) + 2, 3), 17)))
