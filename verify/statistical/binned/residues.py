"""The low digits of integers, where bins hold too many values to show them."""

import numpy as np

from verify.core import Array, Finding
from verify.evalues import counts
from verify.statistical import priors
from verify.statistical.binned.statistic_set import (
    WRONG_LAW,
    BinnedBatch,
    BinnedStatistics,
    Histogram,
    share_against,
)

_MODULI = (2, 3, 4, 5, 7, 8, 10, 16)
_PERIOD = int(np.lcm.reduce(_MODULI))
_MODULUS, _RESIDUE = np.array([(modulus, residue) for modulus in _MODULI for residue in range(modulus)]).T
_MEMBERS = (np.arange(_PERIOD) % _MODULUS[:, None] == _RESIDUE[:, None]).astype(float)


class Residues(BinnedStatistics):
    """Each residue modulo m has chance 1/m, give or take half the total variation of the pmf.

    That variation is read from the bins, so this is only for scipy's own laws, whose pmfs are smooth.
    """

    weights = np.tile(priors.RESIDUES / _MODULUS**2, 2)
    is_specific = True

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        masses, edges = self.bins.masses, self.bins.edges
        heights = np.r_[0, masses[0], masses[1:-1] / np.diff(edges), masses[-1], 0]
        # Floats that are too large to hold every integer have no residues to speak of.
        blurred = self.bins.rounding.error(self.bins.middles) * (self.bins.tolerance.dtype.kind == "f") > 0
        self._slack = np.abs(np.diff(heights)).sum() + masses[blurred].sum() + self.bins.tolerance.residue
        self._counts = np.zeros(_PERIOD)

    def observe(self, draws: BinnedBatch) -> None:
        integers = draws.exact[: draws.inspected]
        if integers.dtype.kind == "f":
            integers = np.nan_to_num(integers)
        self._counts += np.bincount((integers % _PERIOD).astype(int), minlength=_PERIOD)

    def _events(self) -> tuple[Array, Array]:
        inside = _MEMBERS @ self._counts
        chances = np.concatenate([1 / _MODULUS, 1 - 1 / _MODULUS]) + self._slack + self.bins.doubt
        return np.concatenate([inside, self._counts.sum() - inside]), np.minimum(chances, 1)

    def z_scores(self) -> Array:
        seen, chances = self._events()
        return counts.excess_score(seen, self._counts.sum(), chances)

    def log_evidence(self, index: int) -> float:
        seen, chances = self._events()
        return counts.binomial(seen[index], self._counts.sum(), chances[index])

    def explain(self, index: int) -> Finding:
        index %= len(_MODULUS)
        modulus = _MODULUS[index]
        residue = (_RESIDUE[index] + self.bins.law.loc) % modulus
        which = (
            ("Even", "Odd")[int(residue)] + " values"
            if modulus == 2
            else f"Values with x % {modulus} = {residue:g}"
        )
        line = (
            f"{which} are {share_against(_MEMBERS[index] @ self._counts, self._counts.sum(), 1 / modulus)}."
        )
        hint = "Often caused by: too few random bits for the range, or integers that pass through a float."
        return Finding(WRONG_LAW, (line,), hint)
