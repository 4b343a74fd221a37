"""Which number format, and which of the law's functions, the cells rest on."""

from dataclasses import replace

import numpy as np

from verify.checks.univariate.cells import Cells
from verify.checks.univariate.tolerance import Rounding
from verify.errors import UsageError
from verify.states import Array
from verify.targets.univariate import Law

FORMATS = 2
"""The first batch picks one of this many sets of cells, so each gets that share of the stake."""

_JUMP = 1e-3


def cells_for(law: Law, first: Array) -> Cells:
    """Doubles that all fit in single precision were made in it, unless that is too coarse for the law."""
    cells = _sound_cells(Rounding(law, first.dtype))
    if first.dtype == np.float64 and not law.is_discrete and np.array_equal(first, first.astype(np.float32)):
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
    jumps = not law.is_discrete and (cells.highest - cells.lowest).max() > _JUMP
    # scipy's continuous laws can be slow and are seldom wrong, so they wait until there is evidence.
    if law.is_discrete or jumps or not law.is_scipys_own:
        cells.cross_check()
    if jumps and cells.is_disputed:
        try:
            return _from_density(rounding, cells.disagreement)
        except UsageError:
            pass
    return cells


def _from_density(rounding: Rounding, disagreement: str) -> Cells:
    cells = Cells(replace(rounding, law=replace(rounding.law, cdf=None)))
    cells.disagreement = disagreement
    return cells
