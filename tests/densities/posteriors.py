"""Posteriors with no exact sampler, each with a correct kernel and a planted fault."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from verify.densities.density import Density


@dataclass(frozen=True)
class Posterior:
    name: str
    density: Density
    step: Callable
    fault: str
    faulty_step: Callable


def metropolis(rng, x, proposal, log_ratio):
    is_accepted = -rng.exponential(size=len(x)) < log_ratio
    return np.where(is_accepted.reshape(-1, *[1] * (x.ndim - 1)), proposal, x)


# Rubin (1981): the estimated effects of coaching, and their standard errors.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def eight_schools(centred):
    """The state is mu ~ N(0, 5), tau ~ half-Cauchy(5), and the eight effects or their standard scores."""

    def log_density(x):
        mu, tau, rest = x[:, :1], np.where(x[:, 1:2] > 0, x[:, 1:2], np.nan), x[:, 2:]
        theta, z = (rest, (rest - mu) / tau) if centred else (mu + tau * rest, rest)
        prior = -(mu**2) / 50 - np.log1p(tau**2 / 25) - 8 * centred * np.log(tau)
        return np.fmax(prior[:, 0] - (z**2 + ((EFFECTS - theta) / ERRORS) ** 2).sum(axis=1) / 2, -np.inf)

    def kernel(jacobian):
        def step(rng, x):
            moves = rng.normal(size=x.shape) * ([1, 0.3, *[1] * 8] if centred else [1.5, 0.8, *[0.4] * 8])
            proposal = x + moves
            proposal[:, 1] = x[:, 1] * np.exp(moves[:, 1])
            return metropolis(
                rng, x, proposal, log_density(proposal) - log_density(x) + jacobian * moves[:, 1]
            )

        return step

    name = f"eight schools, {'centred' if centred else 'non-centred'}"
    density = Density(log_density, start=np.r_[0.0, 1, np.zeros(8)])
    return Posterior(name, density, kernel(1), "no Jacobian for the step in log tau", kernel(0))


def logistic_regression(dimension):
    """Correlated covariates, five observations for each, and standard normal priors."""
    rng = np.random.default_rng(dimension)
    design = rng.normal(size=(5 * dimension, dimension)) + 0.5 * rng.normal(size=(5 * dimension, 1))
    chances = expit(design @ rng.normal(0, dimension**-0.5, dimension))
    signed = design.T * np.where(rng.random(len(design)) < chances, 1, -1)
    root = np.linalg.cholesky(np.linalg.inv(design.T @ design / 6 + np.eye(dimension))).T

    def log_density(beta):
        margins = beta @ signed
        likelihood = np.minimum(margins, 0) - np.log1p(np.exp(-abs(margins)))
        return likelihood.sum(axis=1) - (beta**2).sum(axis=1) / 2

    def kernel(power):
        def step(rng, beta):
            proposal = beta + 2.4 / dimension**0.5 * rng.normal(size=beta.shape) @ root
            return metropolis(rng, beta, proposal, power * (log_density(proposal) - log_density(beta)))

        return step

    density = Density(log_density, start=np.zeros(dimension))
    return Posterior(f"logistic regression, {dimension}", density, kernel(1), "a tempered ratio", kernel(0.7))


def gaussian_mixture():
    """Two components of unit variance, whose labels can switch. The means are N(0, 5) and the weight is flat."""
    rng = np.random.default_rng(0)
    data = rng.normal(np.where(rng.random(40) < 0.35, -1.5, 1.5))

    def joint(x):
        weights = np.stack([x["weight"], 1 - x["weight"]], axis=1)
        return np.log(weights)[..., None] - (data - x["means"][..., None]) ** 2 / 2

    @np.errstate(all="ignore")
    def log_density(x):
        terms = joint(x)
        logs = np.logaddexp(terms[:, 0], terms[:, 1]).sum(axis=1) - (x["means"] ** 2).sum(axis=1) / 50
        return np.where((x["weight"] > 0) & (x["weight"] < 1), logs, -np.inf)

    def kernel(prior_count):
        def step(rng, x):
            terms = joint(x)
            is_first = rng.random(terms[:, 0].shape) < expit(terms[:, 0] - terms[:, 1])
            members = np.stack([is_first, ~is_first], axis=1)
            counts = members.sum(axis=2)
            precisions = counts + 1 / 25
            return {
                "means": rng.normal(members @ data / precisions, precisions**-0.5),
                "weight": rng.beta(counts[:, 0] + prior_count, counts[:, 1] + 1),
            }

        return step

    density = Density(log_density, start={"means": np.zeros(2), "weight": 0.5})
    return Posterior("Gaussian mixture", density, kernel(1), "a count that is off by one", kernel(2))


def stochastic_volatility(length=50, persistence=0.9):
    """The state is the level ~ N(0, 1), log sigma ~ N(-1, 0.3), and the log variances, which are AR(1)."""
    rng, h = np.random.default_rng(0), [0.0]
    for _ in range(length):
        h.append(rng.normal(persistence * h[-1], 0.4))
    squares = rng.normal(0, np.exp(np.array(h[1:]) / 2)) ** 2

    def log_density(x, stationary=True):
        level, log_sigma, h = x[:, 0], x[:, 1], x[:, 2:]
        gaps = h - level[:, None]
        shocks = ((gaps[:, 1:] - persistence * gaps[:, :-1]) ** 2).sum(axis=1)
        shocks += (1 - stationary * persistence**2) * gaps[:, 0] ** 2
        prior = -(level**2) / 2 - ((log_sigma + 1) / 0.3) ** 2 / 2 - length * log_sigma
        return prior - shocks * np.exp(-2 * log_sigma) / 2 - (h + squares * np.exp(-h)).sum(axis=1) / 2

    def kernel(stationary):
        def step(rng, x):
            """A random walk in the level, in log sigma, or in five log variances in a row."""
            blocks = np.r_[0, 1, 2 + np.arange(length) // 5]
            is_moved = blocks == rng.integers(blocks[-1] + 1, size=(len(x), 1))
            proposal = x + is_moved * rng.normal(size=x.shape) * np.r_[0.6, 0.2, np.full(length, 0.25)]
            return metropolis(
                rng, x, proposal, log_density(proposal, stationary) - log_density(x, stationary)
            )

        return step

    density = Density(log_density, start=np.zeros(length + 2))
    fault = "the first log variance lacks its stationary variance"
    return Posterior("stochastic volatility", density, kernel(True), fault, kernel(False))


def ising(side=8, coupling=0.42):
    """Spins on a torus. The critical coupling is 0.4407. A sweep in order is invariant, but not reversible."""

    def log_density(s):
        bonds = (s * (np.roll(s, 1, axis=1) + np.roll(s, 1, axis=2))).sum(axis=(1, 2))
        return np.where((abs(s) == 1).all(axis=(1, 2)), coupling * bonds, -np.inf)

    def kernel(in_place):
        def step(rng, before):
            s = before.copy()
            read = s if in_place else before
            for i, j in np.ndindex(side, side):
                field = (
                    read[:, i - 1, j]
                    + read[:, (i + 1) % side, j]
                    + read[:, i, j - 1]
                    + read[:, i, (j + 1) % side]
                )
                s[:, i, j] = np.where(rng.random(len(s)) < expit(2 * coupling * field), 1, -1)
            return s

        return step

    density = Density(log_density, start=np.ones((side, side), dtype=int))
    return Posterior(
        "Ising lattice", density, kernel(True), "neighbours read from before the sweep", kernel(False)
    )


POSTERIORS = [
    eight_schools(centred=True),
    eight_schools(centred=False),
    logistic_regression(25),
    logistic_regression(100),
    gaussian_mixture(),
    stochastic_volatility(),
    ising(),
]
