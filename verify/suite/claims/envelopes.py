"""Exercises 11.8 and 11.9: the piecewise exponential envelope of adaptive rejection sampling.

A segment starts at z0, has width w, and is k lambda exp(-lambda (z - z0)).
"""

from typing import Any

import sympy as sp
from sympy import Derivative, Integral, Limit, Sum, exp, log, oo

from verify.suite.claims.claim import Refuted, Steps, claim, equal, erratum, maps, normal

x, z, z0, k = sp.symbols("x z z0 k", real=True)
w, height = sp.symbols("w h", positive=True)
slope = sp.Symbol("lambda", real=True, nonzero=True)
falling, rising = sp.Symbol("lambda", positive=True), sp.Symbol("lambda", negative=True)
p = sp.Function("p", positive=True)
UNIT, SEGMENT = (x, 0, 1), (z, z0, z0 + w)

MASS = height * (1 - exp(-slope * w)) / slope
QUANTILE = z0 - log(1 - (1 - exp(-slope * w)) * x) / slope
FLAT_MASS, FLAT_QUANTILE = height * w, z0 + w * x
TAIL_MASS, TAIL_QUANTILE = height / falling, z0 - log(1 - x) / falling


def segment(weight: Any, rate: Any, start: Any = z0) -> sp.Expr:
    return weight * rate * exp(-rate * (z - start))


def tangent(density: sp.Expr, start: Any) -> sp.Expr:
    """The segment with the notes' lambda = -p'/p and k = -p^2/p', for a density in z."""
    value, derivative = density.subs(z, start), density.diff(z).subs(z, start)
    return segment(-(value**2) / derivative, -derivative / value, start)


@claim(
    "11.8 Tangent segments",
    "adaptive_rejection",
    needs="p' != 0 at the knot, so store k lambda and not k; a segment that reaches -oo is anchored on its right",
    assumes="the tangent to any concave log density lies above it, which is proved here for the normal",
)
def tangents() -> Steps:
    """With the notes' k and lambda, a segment is the tangent to log p at its left end."""
    touching = tangent(p(z), z0)
    return {
        "Height": equal(sp.Subs(touching, z, z0), p(z0)),
        "Slope": equal(Derivative(log(touching), z), Derivative(log(p(z0)), z0)),
        "Gap above a normal": equal(log(tangent(normal(z), z0)) - log(normal(z)), (z - z0) ** 2 / 2),
    }


@erratum("11.8 Height of a segment", "adaptive_rejection", effect="none on the result")
def limit_at_knot() -> Steps:
    """The limit that equals ln(k lambda) is that of ln q, not of q."""
    q = segment(height / slope, slope)
    return {
        "As printed": Refuted(equal(Limit(q, z, z0), log(height))),
        "Correction": equal(Limit(log(q), z, z0), log(height)),
    }


@erratum(
    "11.8 Continuity and normalisation",
    "adaptive_rejection",
    effect="none on rejection, but the exercise is not answered",
)
def coefficients() -> Steps:
    """The printed k makes the envelope neither continuous nor normalised."""
    i, j = sp.symbols("i j", integer=True)
    count, next_slope = (
        sp.Symbol("N", integer=True, positive=True),
        sp.Symbol("lambda_next", real=True, nonzero=True),
    )
    weights, widths = sp.IndexedBase("k", real=True), sp.IndexedBase("w", positive=True)
    slopes = sp.IndexedBase("lambda", real=True, nonzero=True)
    total = Sum(weights[j] * (1 - exp(-slopes[j] * widths[j])), (j, 1, count))
    mass = Integral(segment(weights[i], slopes[i], 0), (z, 0, widths[i]))
    next_weight, knot = k * slope * exp(-slope * w) / next_slope, z0 + w

    def meet(left: sp.Expr, right: sp.Expr) -> Any:
        return equal(sp.Subs(left, z, knot), sp.Subs(right, z, knot))

    two_tails = Integral(tangent(normal(z), -1), (z, -oo, 0)) + Integral(tangent(normal(z), 1), (z, 0, oo))
    return {
        "As printed": Refuted(meet(tangent(normal(z), z0), tangent(normal(z), knot))),
        "Correction": meet(segment(k, slope), segment(next_weight, next_slope, knot)),
        "Printed mass": Refuted(equal(two_tails, 1)),
        "Corrected mass": equal(Sum(mass, (i, 1, count)) / total, 1),
    }


@claim(
    "11.9 Segment masses",
    "adaptive_rejection",
    needs="a segment is chosen in proportion to its mass, which the notes leave out",
)
def masses() -> Steps:
    """A segment of height h has mass h (1 - exp(-lambda w)) / lambda, or h w if flat, or h / |lambda| as a tail."""
    return {
        "Either slope": equal(Integral(segment(height / slope, slope), SEGMENT), MASS),
        "Flat": equal(Limit(MASS, slope, 0), FLAT_MASS),
        "Right tail": equal(Integral(segment(height / falling, falling), (z, z0, oo)), TAIL_MASS),
        "Left tail": equal(Integral(segment(height / rising, rising), (z, -oo, z0)), -height / rising),
    }


@claim(
    "11.9 Segment inversion",
    "adaptive_rejection",
    needs="a formula of its own for lambda = 0 and for a left tail, which the notes lack",
)
def inversion() -> Steps:
    """The printed inverse draws from a segment of either slope; flat and infinite ones are its limits."""
    density = segment(height / slope, slope) / MASS
    left_tail = z0 - log(x) / rising
    return {
        "Inverse": equal(Integral(density, (z, z0, QUANTILE)), x, [x > 0, x < 1]),
        "Falling": maps(
            QUANTILE.subs(slope, falling), 1, density.subs(slope, falling), over=UNIT, onto=SEGMENT
        ),
        "Rising": maps(QUANTILE.subs(slope, rising), 1, density.subs(slope, rising), over=UNIT, onto=SEGMENT),
        "Flat": equal(Limit(QUANTILE, slope, 0), FLAT_QUANTILE),
        "Right tail": maps(TAIL_QUANTILE, 1, segment(1, falling), over=UNIT, onto=(z, z0, oo)),
        "Left tail": maps(left_tail, 1, segment(-1, rising), over=UNIT, onto=(z, -oo, z0)),
    }
