"""Exercises 11.10 to 11.14: the random walk, Gibbs sampling and over-relaxation."""

import itertools
from typing import Any

import sympy as sp
from sympy import Derivative, Integral, Matrix, Rational, Sum, exp, gamma, oo, pi, sqrt

from verify.suite.claims.claim import Refuted, Steps, claim, equal, erratum, normal

s, t, x, z, mu, mu0, nu, alpha = sp.symbols("s t x z mu mu0 nu alpha", real=True)
a, b, s0, tau, sigma = sp.symbols("a b s0 tau sigma", positive=True)
z0, z1, z2 = sp.symbols("z0 z1 z2", integer=True)
half = sp.S.Half

WALK = {-1: Rational(1, 4), 0: half, 1: Rational(1, 4)}
MEAN_CONDITIONAL = (tau * s0 * x + mu0) / (tau * s0 + 1), s0 / (tau * s0 + 1)
PRECISION_CONDITIONAL = a + half, b + (x - mu) ** 2 / 2
RELAXED = mu + alpha * (z - mu) + sigma * sqrt(1 - alpha**2) * nu


def next_square(start: sp.Expr) -> sp.Expr:
    return sp.Add(*(chance * (start + move) ** 2 for move, chance in WALK.items()))


@claim(
    "11.10 Random walk",
    "random_walk",
    needs="z0 = 0 for the notes' tau / 2",
    assumes="steps are independent, so their moment generating functions multiply",
)
def random_walk() -> Steps:
    """After tau steps from z0, the walk has E[z^2] = z0^2 + tau / 2."""
    steps = sp.Symbol("tau", integer=True, positive=True)
    generating = exp(s * z0) * sum(chance * exp(s * move) for move, chance in WALK.items()) ** steps
    return {"Second moment": equal(sp.Subs(Derivative(generating, s, 2), s, 0), z0**2 + steps / 2)}


@erratum("11.10 Sum over the previous state", "random_walk", effect="none on the result")
def missing_sum() -> Steps:
    """The sum over the previous state is missing, as two steps from 0 show."""

    def step(start: Any, end: sp.Expr) -> sp.Expr:
        return sp.Add(*(chance * sp.KroneckerDelta(end, start + move) for move, chance in WALK.items()))

    term = z2**2 * step(z1, z2) * step(0, z1)
    moment = sum(chance * next_square(move) for move, chance in WALK.items())
    return {
        "As printed": Refuted(equal(Sum(term, (z2, -2, 2)), moment, sp.Eq(z1, 0))),
        "Correction": equal(Sum(term, (z2, -2, 2), (z1, -1, 1)), moment),
    }


@erratum("11.10 One step of the walk", "random_walk", effect="none, because the next line does not use it")
def bracket() -> Steps:
    """The expected square after a step from z is z^2 + 1/2, not (z - 1)^2 + 1/2."""
    return {
        "As printed": Refuted(equal(next_square(z), (z - 1) ** 2 + half)),
        "Correction": equal(next_square(z), z**2 + half),
    }


def update(table: Matrix, axis: int) -> Matrix:
    """The transition matrix that redraws one coordinate, between the cells of a table that have mass."""
    cells = [cell for cell in itertools.product(range(2), repeat=2) if table[cell] != 0]

    def chance(start: int, end: int) -> sp.Expr:
        line = [cell for cell in cells if cell[1 - axis] == cells[start][1 - axis]]
        return table[cells[end]] / sum(table[cell] for cell in line) if cells[end] in line else 0

    return Matrix(len(cells), len(cells), chance)


def flows(table: Matrix, kernel: Matrix) -> Matrix:
    return sp.diag(*table) * kernel


@claim("11.11 Gibbs update", "gibbs", needs="the other coordinates have positive marginal density")
def gibbs_update() -> Steps:
    """Redrawing one coordinate from its conditional satisfies detailed balance."""
    p, rest = sp.Function("p", positive=True), sp.Symbol("rest", real=True)

    def flow(start: sp.Symbol, end: sp.Symbol, dummy: sp.Symbol) -> sp.Expr:
        return p(start, rest) * p(end, rest) / Integral(p(dummy, rest), (dummy, -oo, oo))

    return {"Detailed balance": equal(flow(z, x, s), flow(x, z, t))}


@claim("11.11 Gibbs sweep", "gibbs", needs="two binary coordinates; the notes claim nothing of a sweep")
def gibbs_sweep() -> Steps:
    """A sweep in a fixed order keeps its target but is not reversible, while a random scan is."""
    table, example = Matrix(2, 2, sp.symbols("p00 p01 p10 p11", positive=True)), Matrix([[4, 1], [1, 4]]) / 10
    target, first, second = table.reshape(1, 4), update(table, 0), update(table, 1)
    swept, scanned = (
        flows(example, update(example, 0) * update(example, 1)),
        flows(table, (first + second) / 2),
    )
    return {
        "Invariance": equal(target * first * second, target),
        "Balance of a sweep": Refuted(equal(swept, swept.T)),
        "Balance of a random scan": equal(scanned, scanned.T),
    }


@claim(
    "11.12 Gibbs is not always ergodic",
    "gibbs",
    needs="regions whose projections are disjoint on both axes; being disconnected is not enough",
    assumes="each region is modelled as one cell of a table",
)
def not_ergodic() -> Steps:
    """Between two regions on a diagonal the chain never moves, so it does not approach its target."""
    table = sp.diag(a, b) / (a + b)
    sweep = update(table, 0) * update(table, 1)
    return {
        "Sweep": equal(sp.MatMul(update(table, 0), update(table, 1)), sp.eye(2)),
        "Convergence": Refuted(equal(sweep[0, :], table.diagonal())),
    }


def gamma_density(shape: sp.Expr, rate: sp.Expr) -> sp.Expr:
    return rate**shape * tau ** (shape - 1) * exp(-rate * tau) / gamma(shape)


@claim(
    "11.13 Conditional of the mean",
    "gibbs",
    needs="independent priors, so that of tau cancels; s0 is a variance",
)
def mean_conditional() -> Steps:
    """Integrating out mu gives N(x | mu0, s0 + 1 / tau), and mu given x and tau is normal."""
    joint, marginal = normal(x, mu, 1 / tau) * normal(mu, mu0, s0), normal(x, mu0, s0 + 1 / tau)
    return {
        "Marginal": equal(Integral(joint, (mu, -oo, oo)), marginal),
        "Conditional": equal(joint / marginal, normal(mu, *MEAN_CONDITIONAL)),
    }


@claim(
    "11.13 Conditional of the precision",
    "gibbs",
    needs="independent priors; b is a rate and a / b a precision",
)
def precision_conditional() -> Steps:
    """Integrating out tau gives St(x | mu, a / b, 2 a), and tau given x and mu is gamma."""
    joint, precision, freedom = normal(x, mu, 1 / tau) * gamma_density(a, b), a / b, 2 * a
    constant = gamma((freedom + 1) / 2) / gamma(freedom / 2) * sqrt(precision / (pi * freedom))
    student = constant * (1 + precision * (x - mu) ** 2 / freedom) ** (-(freedom + 1) / 2)
    return {
        "Marginal": equal(Integral(joint, (tau, 0, oo)), student),
        "Conditional": equal(joint / student, gamma_density(*PRECISION_CONDITIONAL)),
    }


def expectation(polynomial: sp.Expr) -> sp.Expr:
    """For any z with mean mu and variance sigma^2, and uncorrelated nu with mean 0 and variance 1."""
    moments = {(0, 0): 1, (1, 0): mu, (0, 1): 0, (2, 0): mu**2 + sigma**2, (1, 1): 0, (0, 2): 1}
    return sp.Add(*(weight * moments[powers] for powers, weight in sp.Poly(polynomial, z, nu).terms()))


@claim(
    "11.14 Over-relaxation",
    "over_relaxation",
    needs="|alpha| <= 1, and nu has mean 0 and variance 1 and is uncorrelated with z",
    assumes="expectation is linear",
)
def over_relaxation() -> Steps:
    """Over-relaxation keeps the mean and the variance, and keeps a normal z normal."""
    kernel = normal(x, RELAXED.subs(nu, 0), RELAXED.diff(nu) ** 2)
    flow = normal(z, mu, sigma**2) * kernel
    return {
        "Mean": equal(sp.Subs(RELAXED, (z, nu), (expectation(z), expectation(nu))), mu),
        "Variance": equal(expectation(RELAXED**2) - expectation(RELAXED) ** 2, sigma**2),
        "Balance for normal nu": equal(
            flow, flow.subs({x: z, z: x}, simultaneous=True), [alpha > -1, alpha < 1]
        ),
    }


@erratum("11.14 Variance of over-relaxation", "over_relaxation", effect="none on the result")
def relaxed_variance() -> Steps:
    """The new value z' stands inside the square where the old z belongs."""
    variance, within = expectation((RELAXED - mu) ** 2), [alpha > -1, alpha < 1]

    def line(value: sp.Expr) -> sp.Expr:
        return expectation((alpha * (value - mu) + sigma * sqrt(1 - alpha**2) * nu) ** 2)

    return {
        "As printed": Refuted(equal(line(RELAXED), sp.factor(variance), within)),
        "Correction": equal(line(z), sp.factor(variance), within),
    }
