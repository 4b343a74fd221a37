"""A rounded float refutes nothing that its rounding could explain, and hides no plain mistake."""

import math

import numpy as np
import pytest
import sympy as sp
from sympy import Integral, Rational, cos, exp, log, oo, pi, sin, sqrt, tan

import verify
from tests.symbolic.multivariate import DISC, a, normal, u, unit, v, x, y

UNIT, LINE = (u, 0, 1), (y, -oo, oo)
single = np.float32

# Each is true of the numbers that were meant.
ROUNDED = {
    "reciprocal of a difference": (a / (1 - 0.99999999), a * 10**8),
    "difference": ((1 - 0.99999999) * x, x / 10**8),
    "last bit": (a / (1 - 0.9999999999999999), a * 10**16),
    "scaled back": (x * (1 - 0.999999999999) * 1e12, x),
    "difference of large numbers": ((1e12 + 0.1 - 1e12) * x, x / 10),
    "logarithm": (x + math.log(1 - 0.99999999999999), x - 14 * log(10)),
    "residue": (x + (0.1 + 0.2 - 0.3) / 3, x),
    "absorbed": (x * (1 - math.exp(-40)), x * (1 - exp(-40))),
    "float32": (x * single(1 / 3), x / 3),
    "float32 made double": (float(single(0.1)) * x, x / 10),
    "float32 folded": (0.3 * x * float(single(0.1)), 3 * x / 100),
    "float32 cancelled": (x / (1 - single(0.9999)), x * 10**4),
    "float32 inverted as a double": (x / (1 - float(single(0.99999))), x * 10**5),
    "phase": (sin(a / (1 - 0.99999999)), sin(a * 10**8)),
    "float16": (x * float(np.float16(0.1)), x / 10),
    "few digits": (pi.evalf(5) * x, pi * x),
    "folded by sympy": (exp(x + 0.1) * exp(0.2), exp(x + Rational(3, 10))),
    "exponent": (a ** (1 / 3), sp.cbrt(a)),
    "high power": ((1 + 1e-4) ** 1000 * x, (1 + Rational(1, 10**4)) ** 1000 * x),
    "threshold": (sp.Piecewise((1, x < 0.1 + 0.2), (0, True)), sp.Piecewise((1, 10 * x < 3), (0, True))),
    "floor": (sp.floor(0.3 / 0.1 * x), sp.floor(3 * x)),
    "integral": (Integral(exp(-(1 - 0.99999999) * 1e8 * x), (x, 0, oo)), 1),
    "matrix": (sp.Matrix([[1 - 0.99999999, 0], [0, 1]]).inv(), sp.diag(10**8, 1)),
}
FALSE = {
    "factor of ten": (a / (1 - 0.99999999), a * 10**7),
    "one percent": (a / (1 - 0.99999999), a * 101 * 10**6),
    "small and twice": ((1 - 0.99999999) * x, 2 * x / 10**8),
    "float32": (x * single(0.1), x / 9),
    "float32 made double": (float(single(0.1)) * x, 0.101 * x),
    "near a third": (x * (1 / 3), 0.3333 * x),
    "near pi": (math.pi * x, Rational(22, 7) * x),
    "typed": (1.0000001 * x, x),
    "other term": (x * (0.1 + 0.2) + 1, 0.3 * x),
    "variance": (exp(-(x**2)) / math.sqrt(2 * math.pi), normal(x)),
    "exponent": (a ** (1 / 3), sqrt(a)),
    "huge": (x * (1e30 / 7), x * 10**30),
    "integral": (Integral(exp(-math.e * x), (x, 0, oo)), 0.4),
    "sum": (sp.Sum(0.5 ** sp.Symbol("k", integer=True), (sp.Symbol("k", integer=True), 0, oo)), 2.5),
}
ROUNDED_MAPS = {
    "amplified": (u / (1 - 0.99999999), 1, Rational(1, 10**8), UNIT, (y, 0, 10**8)),
    "float32": (single(0.1) * u, 1, 10, UNIT, (y, 0, 0.1)),
    "pole": (tan(math.pi * (u - 0.5)), 1, 1 / (math.pi * (1 + y**2)), UNIT, LINE),
    "absorbed": (-log(1 - u * (1 - math.exp(-40))), 1, exp(-y) / (1 - exp(-40)), UNIT, (y, 0, 40)),
    "turn": ([sqrt(u) * wave(2 * math.pi * v) for wave in (cos, sin)], 1, 1 / math.pi, unit(u, v), DISC),
}
FALSE_MAPS = {
    "amplified": (u / (1 - 0.99999999), 1, Rational(1, 10**7), UNIT, (y, 0, 10**7)),
    "pole": (tan(math.pi * (u - 0.5)), 1, 1.01 / (math.pi * (1 + y**2)), UNIT, LINE),
    "typed": (-log(1.0 - u) / 2.0, 1.0, exp(-y), (u, 0.0, 1.0), (y, 0, oo)),
    "fold": (abs(u), normal(u), 2 * normal(y, scale=1.1), (u, -oo, oo), (y, 0, oo)),
    "turn": ([u * wave(2 * math.pi * v) for wave in (cos, sin)], 1, 1 / math.pi, unit(u, v), DISC),
}


def pushforward(transform, source, target, over, onto):
    return verify.pushforward(transform, source, target, over=over, onto=onto, seconds=600)


@pytest.mark.parametrize("name", ROUNDED)
def test_an_identity_that_is_true_up_to_rounding_is_undecided(name):
    with pytest.raises(verify.Undecided, match="rounding of a float"):
        verify.identity(*ROUNDED[name], seconds=600)


@pytest.mark.parametrize("name", FALSE)
def test_a_plainly_false_identity_is_refuted(name):
    with pytest.raises(verify.Failure):
        verify.identity(*FALSE[name], seconds=600)


@pytest.mark.parametrize("name", ROUNDED_MAPS)
def test_a_transform_that_is_right_up_to_rounding_is_undecided(name):
    with pytest.raises(verify.Undecided, match="rounding of a float"):
        pushforward(*ROUNDED_MAPS[name])


@pytest.mark.parametrize("name", FALSE_MAPS)
def test_a_plainly_wrong_transform_is_refuted(name):
    with pytest.raises(verify.Failure):
        pushforward(*FALSE_MAPS[name])


@pytest.mark.parametrize("power", [-720, -745])
def test_a_subnormal_float_has_lost_its_digits(power):
    with pytest.raises(verify.Undecided):
        verify.identity(math.exp(power), sp.exp(power))
    with pytest.raises(verify.Failure):
        verify.identity(math.exp(power), sp.exp(power + 5))
