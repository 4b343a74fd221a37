"""Exercises 11.1 to 11.7: the estimator, transformed uniforms and rejection."""

import sympy as sp
from sympy import Abs, Derivative, Integral, Matrix, Sum, atan, cos, exp, log, oo, pi, sin, sqrt, tan

from verify.suite.claims.claim import Refuted, Steps, claim, equal, erratum, maps, normal

t, y, z, c, C, y1, y2, z1, z2, theta = sp.symbols("t y z c C y1 y2 z1 z2 theta", real=True)
b, k, r, rate = sp.symbols("b k r lambda", positive=True)
i, j = sp.symbols("i j", integer=True)
L, D = sp.symbols("L D", integer=True, positive=True)
f = sp.Function("f", real=True)
p, q = sp.symbols("p q", cls=sp.Function, positive=True)
UNIT, LINE, PLANE = (z, 0, 1), (y, -oo, oo), [(y1, -oo, oo), (y2, -oo, oo)]

EXPONENTIAL_QUANTILE = -log(1 - z) / rate
CAUCHY_QUANTILE = c + b * tan(pi * (z - sp.S.Half))
CAUCHY = 1 / (pi * b * (1 + (y - c) ** 2 / b**2))
CAUCHY_CDF = sp.S.Half + atan(y) / pi
STANDARD = {b: 1, c: 0}
RADIUS = sqrt(z1**2 + z2**2)
BOX_MULLER = -Matrix([z1, z2]) / RADIUS * sqrt(-4 * log(RADIUS))
l11, l22 = sp.symbols("l11 l22", positive=True)
l21, mu1, mu2 = sp.symbols("l21 mu1 mu2", real=True)
FACTOR = Matrix([[l11, 0], [l21, l22]])
CHOLESKY = Matrix([mu1, mu2]) + FACTOR * Matrix([z1, z2])


@claim(
    "11.1 Monte Carlo estimator",
    "monte_carlo",
    needs="independent draws and a finite E[f^2]; the notes state only equal marginals",
    assumes="expectation is linear, and E[f_i f_j] = m1^2 for different draws and m2 for the same one",
)
def estimator() -> Steps:
    """The mean of L draws of f is unbiased, with variance var[f] / L."""
    m1, m2 = sp.symbols("m1 m2", real=True)
    same = sp.KroneckerDelta(i, j)
    mean = Sum(m1, (i, 1, L)) / L
    square = Sum(m2 * same + m1**2 * (1 - same), (i, 1, L), (j, 1, L)) / L**2
    return {"Mean": equal(mean, m1), "Variance": equal(square - mean**2, (m2 - m1**2) / L)}


@claim(
    "11.2 Inverse CDF",
    "inverse_cdf",
    needs="p > 0; where p vanishes on an interval, use the generalised inverse",
    assumes="the change-of-variable theorem",
)
def inverse_cdf() -> Steps:
    """If z = h(y) is uniform and h is the integral of p, then y has density p."""
    return {
        "Density": equal(Abs(Derivative(Integral(p(t), (t, -oo, y)), y)), p(y)),
        "Exponential": maps(EXPONENTIAL_QUANTILE, 1, rate * exp(-rate * y), over=UNIT, onto=(y, 0, oo)),
    }


@claim("11.3 Cauchy transform", "cauchy")
def cauchy() -> Steps:
    """The inverse of the Cauchy distribution function is tan(pi (z - 1/2))."""
    return {
        "Antiderivative": equal(Integral(1 / (1 + t**2), (t, 0, y)), atan(y)),
        "Inverse": equal(CAUCHY_CDF.subs(y, CAUCHY_QUANTILE.subs(STANDARD)), z, [z > 0, z < 1]),
    }


@erratum("11.3 Cauchy distribution function", "cauchy", effect="it leads to the wrong transform")
def cauchy_cdf() -> Steps:
    """The density lacks the factor 1/pi, so h rises by pi and not by 1."""
    return {
        "As printed": Refuted(equal(Integral(1 / (1 + y**2), LINE), 1)),
        "Correction": equal(Integral(1 / (pi * (1 + t**2)), (t, -oo, y)), CAUCHY_CDF),
    }


@erratum("11.3 Cauchy transform", "cauchy", effect="a wrong sampler")
def cauchy_transform() -> Steps:
    """The printed y = tan(z - C) reaches only 1/pi of the Cauchy mass, whatever C is."""
    density, printed = CAUCHY.subs(STANDARD), tan(z - C)
    return {
        "As printed": Refuted(maps(printed, 1, density, over=UNIT, onto=LINE)),
        "Correction": maps(CAUCHY_QUANTILE.subs(STANDARD), 1, density, over=UNIT, onto=LINE),
        "Mass reached": equal(Integral(density.subs(y, printed) * printed.diff(z), UNIT), 1 / pi),
    }


@claim("11.4 Box-Muller", "box_muller", assumes="a uniform point in the unit disc has polar density r / pi")
def box_muller() -> Steps:
    """The Box-Muller transform of a uniform point in the unit disc is two independent standard normals."""
    root, point, disc = sqrt(-4 * log(RADIUS)), Matrix([z1, z2]), z1**2 + z2**2 < 1
    partials = Matrix(2, 2, lambda row, column: Derivative(BOX_MULLER[row], point[column]))
    printed = point * point.T / RADIUS**3 * (root + 2 / root) - sp.eye(2) * root / RADIUS
    polar = BOX_MULLER.subs(z1**2 + z2**2, r**2).subs({z1: r * cos(theta), z2: r * sin(theta)})
    return {
        "Partials": equal(partials, printed, disc),
        "Jacobian": equal(sp.Determinant(partials), -2 / RADIUS**2, disc),
        "Radius": equal(exp(BOX_MULLER.dot(BOX_MULLER) / 2), 1 / RADIUS**2, disc),
        "Density": maps(
            polar, r / pi, normal(y1) * normal(y2), over=[(r, 0, 1), (theta, 0, 2 * pi)], onto=PLANE
        ),
    }


@claim(
    "11.5 Cholesky transform",
    "cholesky",
    needs="the Jacobian is |det L|; the notes write det L, which the usual Cholesky factor makes positive",
    assumes="for general D, the change-of-variable theorem",
)
def cholesky() -> Steps:
    """If z is standard normal and Sigma = L L', then mu + L z is N(mu, Sigma), in any dimension."""
    factor = sp.MatrixSymbol("L", D, D)
    point, mean, noise = (sp.MatrixSymbol(name, D, 1) for name in ("y", "mu", "z"))
    white, covariance = factor.I * (point - mean), factor * factor.T
    offset, sigma = Matrix([y1 - mu1, y2 - mu2]), FACTOR * FACTOR.T
    density = exp(-offset.dot(sigma.adjugate() * offset) / (2 * sigma.det())) / (2 * pi * sqrt(sigma.det()))
    return {
        "Exponent": equal(
            sp.Transpose(white) * white, sp.MatMul((point - mean).T, sp.Inverse(covariance), point - mean)
        ),
        # sympy lays out a derivative by a vector transposed.
        "Jacobian": equal(
            sp.Determinant((mean + factor * noise).diff(noise).T) ** 2, sp.Determinant(covariance)
        ),
        "Density for D = 2": maps(
            CHOLESKY, normal(z1) * normal(z2), density, over=[(z1, -oo, oo), (z2, -oo, oo)], onto=PLANE
        ),
    }


@claim(
    "11.6 Rejection sampling",
    "rejection",
    needs="k q >= p everywhere, which the notes leave out",
    assumes="a proposal is accepted when a uniform height under k q falls below p",
)
def rejection() -> Steps:
    """A proposal is accepted with probability Z_p / k, and an accepted one has density p / Z_p."""
    accepted = q(z) * Integral(1 / (k * q(z)), (t, 0, p(z)))
    acceptance, normaliser = Integral(accepted, (z, -oo, oo)), Integral(p(y), LINE)
    return {
        "Acceptance rate": equal(acceptance, normaliser / k),
        "Accepted density": equal(accepted / acceptance, p(z) / normaliser),
    }


@claim("11.7 Scaled Cauchy", "cauchy", needs="b > 0, which the notes leave out")
def scaled_cauchy() -> Steps:
    """The slope of b tan(z) + c is as printed, and it gives a Cauchy shape between c and c + b tan(1)."""
    printed = b * tan(z) + c
    return {
        "Slope": equal(Derivative(printed, z), b * (1 + (printed - c) ** 2 / b**2)),
        "Density": maps(printed, 1, pi * CAUCHY, over=UNIT, onto=(y, c, c + b * tan(1))),
    }


@erratum("11.7 Scaled Cauchy transform", "cauchy", effect="a wrong sampler")
def scaled_cauchy_transform() -> Steps:
    """The printed density has mass pi, and b tan(z) + c covers only a small part of the line."""
    return {
        "As printed": Refuted(maps(b * tan(z) + c, 1, pi * CAUCHY, over=UNIT, onto=LINE)),
        "Correction": maps(CAUCHY_QUANTILE, 1, CAUCHY, over=UNIT, onto=LINE),
    }
