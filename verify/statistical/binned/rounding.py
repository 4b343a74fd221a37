"""What the number format of the draws does to a one-dimensional law."""

from dataclasses import dataclass

import numpy as np

from verify.core import Array
from verify.core.precision import ULPS
from verify.statistical.tolerance import Tolerance
from verify.targets.univariate import Law


@dataclass(frozen=True)
class LawRounding:
    law: Law
    tolerance: Tolerance

    @property
    def largest(self) -> float:
        """Draws beyond this may have overflowed."""
        is_long_integer = self.law.is_discrete and self.tolerance.dtype == np.int64
        # A draw is `loc + scale * z`, and z may overflow where the product would not.
        return (
            2.0**63 - 2.0**13
            if is_long_integer
            else float(self.tolerance.format.max) / 16 * min(1.0, self.law.scale)
        )

    def error(self, x: Array) -> Array:
        """How far a draw at x may be moved. A draw is `loc + scale * z`, and z may underflow."""
        law, bits = self.law, self.tolerance.format.nmant
        size = np.abs(x + law.loc if law.is_discrete else x)
        ulp = np.ldexp(1.0, np.frexp(np.maximum(size, max(abs(law.loc), 1e-300)))[1] - 1 - bits)
        error = ULPS * ulp + float(self.tolerance.format.tiny) * max(1.0, law.scale)
        if not law.is_discrete:
            return error
        return np.where((ulp > 1) & (law.values is None), np.floor(error), 0.0)

    def reach(self, x: Array) -> Array:
        """How far a draw at x may be moved, if it is then rounded to decimals as well."""
        return self.error(x) + (self.law.grid.cell(x) / 2 if self.law.grid else 0)

    def __str__(self) -> str:
        tolerance = self.tolerance
        moved = "" if self.law.is_discrete else f"{ULPS} ulps of {tolerance.format.dtype} in each draw, and "
        in_cdf = f"{tolerance.absolute:.1e} plus {tolerance.relative:.0e} of the nearer tail in the cdf"
        return f"Tolerance: {moved}{in_cdf}."
