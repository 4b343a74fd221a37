"""Which number format, and which of the law's functions, the cells rest on."""

import contextlib
from dataclasses import replace

import numpy as np

from verify.core.errors import UsageError
from verify.core.precision import fits_single
from verify.core.states import Array
from verify.statistical.binned.bins import Cells
from verify.statistical.binned.tolerance import Rounding
from verify.targets.univariate import Law

FORMATS = 2
"""The first batch picks one of this many sets of cells, so each gets that share of the stake."""


def cells_for(law: Law, first: Array) -> Cells:
    """Doubles that all fit in single precision were made in it, unless that is too coarse for the law."""
    cells = _sound_cells(Rounding(law, first.dtype))
    # Counts are exact in single precision up to 2**24, and then nothing changes.
    may_round = not law.is_discrete or (law.values is None and abs(first).max() > 2**24)
    if first.dtype == np.float64 and may_round and fits_single(first).all():
        single = Rounding(law, np.dtype(np.float32))
        quartiles = np.array([cells.quantile(0.25), cells.quantile(0.75)])
        if single.error(quartiles).max() < np.ptp(quartiles) / 4:
            return _sound_cells(single)
    return cells


def _sound_cells(rounding: Rounding) -> Cells:
    """From the cdf, unless it cannot be right and the density can."""
    law = rounding.law
    try:
        cells = Cells(rounding)
    except UsageError:
        if law.cdf is None:
            raise
        return _from_density(rounding, "its cdf gives no probability at any point tried")
    # A slow law waits for its cross-check until there is evidence against the sampler.
    if not law.is_slow:
        cells.cross_check()
    # Of two functions of scipy's that disagree, a density that adds up to 1 is the one to believe.
    if cells.is_disputed and law.is_scipys_own:
        with contextlib.suppress(UsageError):
            return _from_density(rounding, cells.disagreement)
    return cells


def _from_density(rounding: Rounding, disagreement: str) -> Cells:
    cells = Cells(replace(rounding, law=replace(rounding.law, cdf=None)))
    cells.disagreement = disagreement
    return cells
