"""Gibbs sampling from a bivariate normal. The numbers are those of the notes' equations."""

import sympy as sp
from sympy import Derivative, Integral, Matrix, exp, oo, pi, sqrt

from verify.suite.claims.claim import Refuted, Steps, claim, equal, erratum, normal

x, x1, x2, mu, mu1, mu2, s12 = sp.symbols("x x1 x2 mu mu1 mu2 sigma12", real=True)
v, v1, v2 = sp.symbols("v v1 v2", positive=True)

COVARIANCE = Matrix([[v1, s12], [s12, v2]])
DETERMINANT = v1 * v2 - s12**2
DEFINITE = DETERMINANT > 0
OFFSET = Matrix([x1 - mu1, x2 - mu2])
CONDITIONALS = (
    (mu1 + s12 / v2 * (x2 - mu2), DETERMINANT / v2),
    (mu2 + s12 / v1 * (x1 - mu1), DETERMINANT / v1),
)


def exponent() -> sp.Expr:
    return -OFFSET.dot(COVARIANCE.inv() * OFFSET) / 2


def conditional(variable: sp.Symbol) -> sp.Expr:
    joint = exp(exponent()) / (2 * pi * sqrt(COVARIANCE.det()))
    return joint / Integral(joint, (variable, -oo, oo))


@claim(
    "Bivariate (6) to (9) Joint density", "gibbs", needs="a positive determinant; v1 and v2 are the variances"
)
def joint_density() -> Steps:
    """The determinant, the inverse and the expanded exponent are as printed."""
    d1, d2 = OFFSET
    expanded = -(d1 * (v2 * d1 - s12 * d2) + d2 * (-s12 * d1 + v1 * d2)) / (2 * DETERMINANT)
    in_x1 = -v2 / (2 * DETERMINANT) * (x1**2 - 2 * (mu1 + s12 / v2 * d2) * x1)
    return {
        "Determinant": equal(sp.Determinant(COVARIANCE), DETERMINANT),
        "Inverse": equal(sp.Inverse(COVARIANCE), Matrix([[v2, -s12], [-s12, v1]]) / DETERMINANT, DEFINITE),
        "Exponent": equal(exponent(), expanded),
        "Terms in x1": equal(Derivative(exponent(), x1), Derivative(in_x1, x1)),
    }


@erratum("Bivariate (10) Expanded square", "gibbs", effect="none on the result")
def expanded_square() -> Steps:
    """The last term of the expanded square is +mu^2, not -mu^2."""

    def expanded(last: sp.Expr) -> sp.Expr:
        return exp(-(x**2 - 2 * mu * x + last) / (2 * v)) / sqrt(2 * pi * v)

    return {
        "As printed": Refuted(equal(normal(x, mu, v), expanded(-(mu**2)))),
        "Correction": equal(normal(x, mu, v), expanded(mu**2)),
    }


def corrected(variable: sp.Symbol, printed_mean: sp.Expr, mean: sp.Expr, variance: sp.Expr) -> Steps:
    return {
        "As printed": Refuted(
            equal(conditional(variable), normal(variable, printed_mean, variance), DEFINITE)
        ),
        "Correction": equal(conditional(variable), normal(variable, mean, variance), DEFINITE),
    }


@erratum("Bivariate (11) Conditional of x1", "gibbs", effect="a wrong sampler, unless the covariance is 0")
def first_conditional() -> Steps:
    """The printed mean has the wrong sign, and x1 where mu2 belongs; the variance is right."""
    return corrected(x1, mu1 - s12 / v2 * (x2 - x1), *CONDITIONALS[0])


@erratum("Bivariate (12) Conditional of x2", "gibbs", effect="a wrong sampler, unless the covariance is 0")
def second_conditional() -> Steps:
    """The printed mean has the wrong sign, and x2 where mu1 belongs; the variance is right."""
    return corrected(x2, mu2 - s12 / v1 * (x1 - x2), *CONDITIONALS[1])
