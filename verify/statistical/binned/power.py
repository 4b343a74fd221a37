"""The smallest faults that a run of a given length catches 9 times in 10."""

import decimal
import math

import numpy as np

from verify.core import Array
from verify.evalues import stopping
from verify.statistical import priors
from verify.statistical.binned import ties
from verify.statistical.binned.autocorrelation import Autocorrelation
from verify.statistical.binned.ranks import RankBins
from verify.statistical.binned.smooth_tests import LOCATION, SCALE, SmoothTests, own_scores, standardised
from verify.statistical.binned.statistic_set import inspected_draws, share

_SIZES = np.geomspace(1e-6, 1e3, 28)
_ATOM_DRAWS = 10  # the expected number of draws at an atom that gets it noticed and followed
_MARGIN = 1.6  # a z-score with a mean this far above a line is above it 9 times in 10
_SELECTION = 12.0  # the log evidence that a statistic pays for its weight and for the grid of stakes


def unextended(rows: int, alpha: float) -> int:
    """The `draws` of a run that notices no more than `rows` prove, when they cannot be extended."""
    weight = priors.SMOOTH["shift"]
    needed = max(
        math.sqrt(2 * (_SELECTION - math.log(alpha))) + _MARGIN, float(stopping.seen_plainly(weight))
    )
    return max(int(rows * (stopping.detectable(weight) / needed) ** 2), 1)


class Power:
    """Moves the law's bins by each of `_SIZES`, and finds where some statistic is expected to stand out."""

    def __init__(self, smooth: SmoothTests, autocorrelation: Autocorrelation) -> None:
        self._bins = bins = smooth.bins
        self._autocorrelation = autocorrelation
        chosen = [wording in (LOCATION, SCALE) for wording in smooth.wordings]
        self._values, self._weights = smooth.values[chosen], smooth.weights[chosen]
        self._spread, self._is_deviation = bins.spread()
        sizes = np.outer([1, -1], _SIZES)[..., None]
        if bins.law.is_discrete:
            self._shifts = self._drifts(self._tilted(sizes))
        else:
            self._shifts = self._drifts(self._moved(bins.edges - sizes * self._spread))
            # A change of scale can mean either, and the claim must hold for both.
            pivots, factors = (bins.quantile(0.5), bins.law.loc), (1 + sizes).clip(1e-9)
            stretched = np.concatenate([pivot + (bins.edges - pivot) / factors for pivot in pivots])
            self._stretches = self._drifts(self._moved(stretched))

    def _moved(self, edges: Array) -> Array:
        if self._bins.law.grid and not self._bins.law.is_slow:  # a cell may be too wide to interpolate across
            return np.diff(self._bins.cdf(edges), prepend=0, append=1)
        return np.diff(np.interp(edges, self._bins.edges, self._bins.below), prepend=0, append=1)

    def _tilted(self, sizes: Array) -> Array:
        """A discrete law cannot slide, so its mean is moved as a change of parameter would move it."""
        masses = self._bins.masses
        x = (
            standardised(self._bins.middles / self._spread, masses)
            if self._is_deviation
            else own_scores(self._bins)[0]
        )
        tilted = masses * np.maximum(1 + sizes * x, 0)
        change = tilted / tilted.sum(axis=-1, keepdims=True) - masses
        # Scaled to the size asked for. Where that makes a mass negative, no such fault exists to be missed.
        return masses + change * np.nan_to_num(sizes / (change @ x)[..., None])

    def _drifts(self, masses: Array) -> tuple[Array, Array]:
        """By sign, size and statistic: the mean beyond what the band allows, and the deviation."""
        means = masses @ self._values.T
        deviations = np.sqrt(np.abs(masses @ self._values.T**2 - means**2))
        return means - self._bins.highest_mean(self._values), np.maximum(deviations, 1)

    def _smallest(self, drifts: tuple[Array, Array], draws: int, alpha: float) -> float:
        means, deviations = drifts
        # The evidence, about z^2 / 2, must also arrive before the run is cut off.
        in_time = math.sqrt(2 * (_SELECTION - math.log(alpha)) / stopping.EXTENSION) + 0.3
        needed = np.maximum(stopping.detectable(self._weights), in_time) * deviations / math.sqrt(draws)
        margins = np.maximum.accumulate((means / needed).max(axis=-1).min(axis=0))
        return float(np.interp(1, margins, _SIZES)) if margins[-1] >= 1 else math.inf

    def shift(self, draws: int, alpha: float) -> float:
        """In standard deviations. A law of one value has none: any other draw is outside its support."""
        return self._smallest(self._shifts, draws, alpha) if self._spread else 0.0

    def _missed(self, draws: int, alpha: float, selection: float = 0) -> float:
        """The least mass whose absence shows. No draws where m are expected score sqrt(2 m), with log evidence m."""
        noticed = (float(stopping.first_line(priors.INTERVALS["tail"])) + 0.1) ** 2 / 2
        return (selection + max(noticed, 2 * (_SELECTION - math.log(alpha)) / stopping.EXTENSION)) / draws

    def _tails(self, draws: int, alpha: float) -> tuple[float, float]:
        """The lower and the upper. Each ends at an edge, so that it holds whole values of a discrete law."""
        bins, needed = self._bins, self._missed(draws, alpha)
        lower, upper = bins.highest[bins.lowest >= needed], 1 - bins.lowest[1 - bins.highest >= needed]
        return _up(lower.min(initial=1)), _up(upper.min(initial=1))

    def _faults(self, draws: int, alpha: float) -> list[str]:
        bins, faults = self._bins, []
        if (shift := self.shift(draws, alpha)) < math.inf:
            deviations = f" ({_up(shift):g} standard deviations)" if self._is_deviation else ""
            moved = "a shift of the mean by" if bins.law.is_discrete else "a shift of"
            size = f"{_up(shift * self._spread):g}{deviations}"
            faults.append(
                f"{moved} {size if bins.law.values is None else f'{_up(shift):g} standard deviations'}"
            )
        tails = self._tails(draws, alpha)
        if bins.law.is_discrete:
            ends = zip(tails, ("bottom", "top"), strict=True)
            return faults + [
                f"a tail of mass {share(tail)} cut off at the {end}" for tail, end in ends if tail < 1
            ]
        if (stretch := self._smallest(self._stretches, draws, alpha)) < 1:
            faults.append(f"a change of scale by {100 * _up(stretch):g}%")
        if max(tails) < 0.5:
            faults.append(f"a tail of mass {share(max(tails))} cut off")
        hidden = bins.highest - bins.lowest + (bins.rounding_mass(bins.edges) if bins.law.grid else 0)
        if (atom := _ATOM_DRAWS / min(draws, ties.POOL)) > 10 * hidden.max():
            faults.append(f"an atom of mass {share(_up(atom))}")
        return faults

    def sentence(self, draws: int, alpha: float) -> str:
        if not self._spread:
            return "Would have caught any other value."
        faults = self._faults(draws, alpha)
        if (correlation := self._autocorrelation.detectable_correlation(inspected_draws(draws))) < 0.5:
            faults.append(f"a correlation of {_up(correlation):g} between neighbours")
        if not faults:
            return "At this number of draws and this precision, only gross faults would have been caught."
        return f"Would have caught, 9 times in 10: {'; '.join(faults)}."


class RankPower(Power):
    """In the terms of a table, whose outcomes have no order of their own."""

    _bins: RankBins

    def _faults(self, draws: int, alpha: float) -> list[str]:
        bins, masses, faults = self._bins, self._bins.table.masses, []
        if (tail := self._tails(draws, alpha)[1]) < 1:
            cut = masses[np.searchsorted(np.cumsum(masses), 1 - tail) :]
            order = " (the last in the table, among equals)" * bool((masses == cut[0]).sum() > 1)
            faults.append(f"a tail of mass {share(tail)} cut off from the rarest outcomes{order}")
        error = masses[0] - bins.outcome_bounds(slice(1))[0][0]
        if (single := _up(self._missed(draws, alpha, math.log(len(masses))) + error)) <= masses[0]:
            faults.append(f"any one outcome of probability {share(single)} or more never drawn")
        temperatures = (1 + np.outer([1, -1], _SIZES)).clip(_SIZES[0])
        if (change := self._smallest(self._drifts(bins.tempered(temperatures)), draws, alpha)) < 1:
            faults.append(f"a change of temperature by {100 * _up(change):g}%")
        return faults


def _up(value: float) -> float:
    """Rounded up to two digits."""
    return float(decimal.Context(2, decimal.ROUND_CEILING).create_decimal_from_float(value))
