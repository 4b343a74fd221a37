"""How far a correct floating-point sampler may be from its law. The false-alarm bound holds within this."""

from dataclasses import dataclass

import numpy as np

from verify.core.precision import ULPS
from verify.core.states import Array
from verify.targets.univariate import Law

ABSOLUTE = 2.0**-22  # on the cdf: four steps of a single-precision uniform
RELATIVE = 1e-5  # on the cdf, as a share of the nearer tail
ATOM = 2.0**-21  # on the probability of any one value
RESIDUE = 1e-3  # on the probability of a residue of an integer


def cdf_error(below: Array) -> Array:
    return ABSOLUTE + RELATIVE * np.minimum(below, 1 - below)


@dataclass(frozen=True)
class Rounding:
    """What the number format of the draws does to a law."""

    law: Law
    dtype: np.dtype[np.generic]

    @property
    def format(self) -> "np.finfo[np.floating]":
        # Integers and long doubles are compared as doubles.
        is_short = self.dtype.kind == "f" and self.dtype.itemsize < 8
        return np.finfo(self.dtype.name if is_short else "float64")

    @property
    def largest(self) -> float:
        """Draws beyond this may have overflowed."""
        is_long_integer = self.law.is_discrete and self.dtype == np.int64
        # A draw is `loc + scale * z`, and z may overflow where the product would not.
        return (
            2.0**63 - 2.0**13 if is_long_integer else float(self.format.max) / 16 * min(1.0, self.law.scale)
        )

    def error(self, x: Array) -> Array:
        """How far a draw at x may be moved. A draw is `loc + scale * z`, and z may underflow."""
        law, bits = self.law, self.format.nmant
        size = np.abs(x + law.loc if law.is_discrete else x)
        ulp = np.ldexp(1.0, np.frexp(np.maximum(size, max(abs(law.loc), 1e-300)))[1] - 1 - bits)
        error = ULPS * ulp + float(self.format.tiny) * max(1.0, law.scale)
        if not law.is_discrete:
            return error
        return np.where((ulp > 1) & (law.values is None), np.floor(error), 0.0)

    def __str__(self) -> str:
        moved = "" if self.law.is_discrete else f"{ULPS} ulps of {self.format.dtype} in each draw, and "
        return f"Tolerance: {moved}{ABSOLUTE:.1e} plus {RELATIVE:.0e} of the nearer tail in the cdf."
