"""Which number format, and which of the law's functions, the bins rest on."""

import contextlib
from dataclasses import replace

import numpy as np

from verify.core import Array, UsageError
from verify.core.precision import fits_single
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.tolerance import Tolerance
from verify.targets.univariate import Law

FORMATS = 2
"""The first batch picks one of this many sets of bins, so each gets that share of alpha."""


def bins_for(law: Law, first: Array) -> Bins:
    """Doubles that all fit in single precision were made in it, unless that is too coarse for the law."""
    bins = _sound_bins(LawRounding(law, Tolerance(first.dtype)))
    # Counts are exact in single precision up to 2**24, and then nothing changes.
    may_round = not law.is_discrete or (law.values is None and abs(first).max() > 2**24)
    if first.dtype == np.float64 and may_round and fits_single(first).all():
        single = LawRounding(law, Tolerance(np.dtype(np.float32)))
        quartiles = np.array([bins.quantile(0.25), bins.quantile(0.75)])
        if single.error(quartiles).max() < np.ptp(quartiles) / 4:
            return _sound_bins(single)
    return bins


def _sound_bins(rounding: LawRounding) -> Bins:
    """From the cdf, unless it cannot be right and the density can."""
    law = rounding.law
    try:
        bins = Bins(rounding)
    except UsageError:
        if law.cdf is None:
            raise
        return _from_density(rounding, "its cdf gives no probability at any point tried")
    # A slow law waits for its cross-check until there is evidence against the sampler.
    if not law.is_slow:
        bins.cross_check()
    # Of two functions of scipy's that disagree, a density that adds up to 1 is the one to believe.
    if bins.is_disputed and law.is_scipys_own:
        with contextlib.suppress(UsageError):
            return _from_density(rounding, bins.disagreement)
    return bins


def _from_density(rounding: LawRounding, disagreement: str) -> Bins:
    bins = Bins(replace(rounding, law=replace(rounding.law, cdf=None)))
    bins.disagreement = disagreement
    return bins
