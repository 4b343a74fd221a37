"""Changes of variables, right and wrong. A wrong one names the word that its failure must contain."""

import sympy as sp
from sympy import Abs, Piecewise, Rational, cos, exp, log, oo, pi, sin, sqrt, tan

u, v, x, y, c = sp.symbols("u v x y c", real=True)
a, b = sp.symbols("a b", positive=True)
half = Rational(1, 2)
UNIT, LINE, POSITIVE = (u, 0, 1), (y, -oo, oo), (y, 0, oo)
SQUARE, PLANE = [UNIT, (v, 0, 1)], [(x, -oo, oo), LINE]
cauchy = 1 / (pi * (1 + y**2))
radius = sqrt(-2 * log(u))


def normal(z):
    return exp(-(z**2) / 2) / sqrt(2 * pi)


RIGHT = {
    "exponential": (-log(1 - u) / a, 1, a * exp(-a * y), UNIT, POSITIVE),
    "decreasing": (-log(u) / a, 1, a * exp(-a * y), UNIT, POSITIVE),
    "support in the density": (-log(1 - u), 1, Piecewise((exp(-y), y >= 0), (0, True)), UNIT, LINE),
    "support in the source": (
        2 * u,
        Piecewise((1, (u > 0) & (u < 1)), (0, True)),
        half,
        (u, -oo, oo),
        (y, 0, 2),
    ),
    "cauchy": (c + b * tan(pi * (u - half)), 1, b / (pi * (b**2 + (y - c) ** 2)), UNIT, LINE),
    "cauchy through a pole": (tan(pi * u), 1, cauchy, UNIT, LINE),
    "cauchy twice over": (tan(2 * pi * u), 1, cauchy, UNIT, LINE),
    "logistic": (log(u / (1 - u)), 1, exp(-y) / (1 + exp(-y)) ** 2, UNIT, LINE),
    "gumbel": (-log(-log(u)), 1, exp(-y - exp(-y)), UNIT, LINE),
    "weibull": (
        b * (-log(1 - u)) ** (1 / a),
        1,
        a / b * (y / b) ** (a - 1) * exp(-((y / b) ** a)),
        UNIT,
        POSITIVE,
    ),
    "pareto": (b * u ** (-1 / a), 1, a * b**a / y ** (a + 1), UNIT, (y, b, oo)),
    "laplace": (-sp.sign(u - half) * log(1 - 2 * Abs(u - half)), 1, exp(-Abs(y)) / 2, UNIT, LINE),
    "normal": (sqrt(2) * sp.erfinv(2 * u - 1), 1, normal(y), UNIT, LINE),
    "arcsine": (cos(2 * pi * u), 1, 1 / (pi * sqrt(1 - y**2)), UNIT, (y, -1, 1)),
    "lognormal": (exp(c + b * u), normal(u), normal((log(y) - c) / b) / (b * y), (u, -oo, oo), POSITIVE),
    "chi-square": (u**2, normal(u), exp(-y / 2) / sqrt(2 * pi * y), (u, -oo, oo), POSITIVE),
    "half-normal": (Abs(u), normal(u), 2 * normal(y), (u, -oo, oo), POSITIVE),
    "one symbol": (sqrt(u), 1, 2 * u, UNIT, UNIT),
    "logit-normal": (
        1 / (1 + exp(-u)),
        normal(u),
        normal(log(y / (1 - y))) / (y * (1 - y)),
        (u, -oo, oo),
        (y, 0, 1),
    ),
    "uneven fold": (
        u**2,
        Rational(1, 3),
        Piecewise((2, y < 1), (1, True)) / (6 * sqrt(y)),
        (u, -1, 2),
        (y, 0, 4),
    ),
    "odd value at a point": (u, 1, Piecewise((5, sp.Eq(y, half)), (1, True)), UNIT, (y, 0, 1)),
    "source smaller than its box": (
        [u, v],
        Piecewise((1, u < 1), (0, True)),
        1,
        [(u, 0, 2), (v, 0, 1)],
        [(x, 0, 1), (y, 0, 1)],
    ),
    "floats": (0.5 * u, 1, 2.0, UNIT, (y, 0, 0.5)),
    "box-muller": (
        [radius * cos(2 * pi * v), radius * sin(2 * pi * v)],
        1,
        normal(x) * normal(y),
        SQUARE,
        PLANE,
    ),
    "linear": (
        [u + v, u - v],
        normal(u) * normal(v),
        exp(-(x**2 + y**2) / 4) / (4 * pi),
        [(u, -oo, oo), (v, -oo, oo)],
        PLANE,
    ),
    "funnel": (
        [u, exp(u) * v],
        normal(u) * normal(v),
        normal(x) * normal(y / exp(x)) / exp(x),
        [(u, -oo, oo), (v, -oo, oo)],
        PLANE,
    ),
    "gamma and beta": (
        [u + v, u / (u + v)],
        exp(-u - v),
        x * exp(-x),
        [(u, 0, oo), (v, 0, oo)],
        [(x, 0, oo), (y, 0, 1)],
    ),
}

WRONG = {
    "one radian": ("Support", tan(u), 1, 1 / (1 + y**2), UNIT, LINE),
    "no pi": ("Total mass", tan(u), 1, 1 / (1 + y**2), (u, -pi / 2, pi / 2), LINE),
    "half the line": ("Support", tan(pi * u / 2), 1, 2 * cauchy, UNIT, LINE),
    "outside": ("Support", log(u), 1, exp(y), UNIT, POSITIVE),
    "rate for scale": ("Jacobian", -a * log(u), 1, a * exp(-a * y), UNIT, POSITIVE),
    "no jacobian": ("Jacobian", exp(u), normal(u), normal(log(y)), (u, -oo, oo), POSITIVE),
    "one branch": ("Jacobian", u**2, normal(u), exp(-y / 2) / sqrt(8 * pi * y), (u, -oo, oo), POSITIVE),
    "tiny": ("Jacobian", -log(u) * (1 + Rational(1, 10**30)), 1, exp(-y), UNIT, POSITIVE),
    "scale of any sign": ("Support", -log(u) / c, 1, c * exp(-c * y), UNIT, POSITIVE),
    "constant": ("constant", sp.S.One, 1, 1, UNIT, (y, 0, 1)),
    "not real": ("not real", sqrt(log(u)), 1, exp(-y), UNIT, POSITIVE),
    "negative density": ("negative", u, 4 * u - 1, 4 * y - 1, UNIT, (y, 0, 1)),
    "box-muller without 2": (
        "Jacobian",
        [sqrt(-log(u)) * cos(2 * pi * v), sqrt(-log(u)) * sin(2 * pi * v)],
        1,
        normal(x) * normal(y),
        SQUARE,
        PLANE,
    ),
    "half a turn": (
        "Total mass",
        [radius * cos(pi * v), radius * sin(pi * v)],
        1,
        2 * normal(x) * normal(y),
        SQUARE,
        PLANE,
    ),
    "shifted square": ("Support", [u + half, v], 1, 1, SQUARE, [(x, 0, 1), (y, 0, 1)]),
    "collapsed": ("Jacobian", [u + v, u + v], 1, 1, SQUARE, [(x, 0, 1), (y, 0, 1)]),
}

TWO_TURNS = ([radius * cos(4 * pi * v), radius * sin(4 * pi * v)], 1, normal(x) * normal(y), SQUARE, PLANE)
FOLDED = ([u, Abs(v)], normal(u) * normal(v), normal(x) * normal(y), [(u, -oo, oo), (v, -oo, oo)], PLANE)
