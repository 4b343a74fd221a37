"""What sympy has no public name for."""

from typing import Any

import mpmath as mp
import sympy as sp

from verify.compat.private import private


def bits_of(number: sp.Float) -> int:
    return int(private("sympy", number, "_prec", "claims with floats"))


def as_mpmath(number: sp.Expr) -> Any:
    """At mpmath's working precision."""
    convert = private("sympy", number, "_to_mpmath", "refuting this claim")
    return mp.mpmathify(convert(mp.mp.prec, allow_ints=False))


def in_standard_order(trace: sp.Trace) -> sp.Expr:
    """The same for each rotation of a product."""
    return private("sympy", trace, "_normalize", "claims with traces")()
