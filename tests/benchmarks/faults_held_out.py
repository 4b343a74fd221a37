"""Faults that no default was tuned on. Tuning on one of them moves it to the tuned set."""

import numpy as np
from scipy import special, stats

import verify
from tests import toolkit as kit
from tests.benchmarks.faults_chains import KernelFault, PosteriorFault, VectorFault
from tests.benchmarks.faults_direct import planted

N1, N3, N8, N20 = map(kit.normal, (1, 3, 8, 20))
CUBE = kit.cube(2)
LOGISTIC = verify.Target(
    lambda rng, n: rng.logistic(size=(n, 2)), lambda x: (-x - 2 * np.logaddexp(0, -x)).sum(-1)
)
MIXTURE = verify.Target(
    lambda rng, n: rng.normal(rng.choice([-1.5, 1.5], (n, 1))),
    lambda x: np.logaddexp(-((x - 1.5) ** 2) / 2, -((x + 1.5) ** 2) / 2).sum(-1),
)
BANANA = verify.Target(
    lambda rng, n: (z := rng.standard_normal((n, 2))) + np.outer(0.5 * z[:, 0] ** 2, [0, 1]),
    lambda x: -0.5 * (x[:, 0] ** 2 + (x[:, 1] - 0.5 * x[:, 0] ** 2) ** 2),
)
SIMPLEX = verify.Target(lambda rng, n: rng.dirichlet([2, 3, 4], n), lambda x: np.log(x) @ [1, 2, 3])


def kernel(name, target, step, good, bad):
    return KernelFault(name, target, lambda rng, x: step(rng, x, good), lambda rng, x: step(rng, x, bad))


def vector(name, target, sample, good, bad):
    return VectorFault(name, target, lambda rng, n: sample(rng, n, good), lambda rng, n: sample(rng, n, bad))


def posterior(name, model, step, good, bad):
    return PosteriorFault(
        name, model, *(lambda *given, dial=dial: step(*given, dial) for dial in (good, bad))
    )


def metropolis(rng, x, proposal, target, correction=0.0):
    return kit.accept(rng, x, proposal, target.log_density(proposal) - target.log_density(x) + correction)


def crank_nicolson(rng, x, noise):
    return 0.8 * x + noise * rng.standard_normal(x.shape)


def state_dependent_scale(rng, x, hastings):
    def scale(x):
        return 1 + 0.15 * abs(x)

    proposal = x + scale(x) * rng.standard_normal(x.shape)
    back, forth = (-0.5 * ((x - proposal) / scale(y)) ** 2 - np.log(scale(y)) for y in (proposal, x))
    return metropolis(rng, x, proposal, N1, hastings * (back - forth).sum(-1))


def lopsided_uniform(rng, x, low):
    return metropolis(rng, x, x + rng.uniform(low, 3, x.shape), LOGISTIC)


def acceptance_floor(rng, x, floor):
    proposal = x + rng.standard_normal(x.shape)
    forced = rng.random((len(x), 1)) < floor
    return np.where(forced, proposal, metropolis(rng, x, proposal, N3))


def barker(rng, x, slope):
    proposal = x + 2 * rng.standard_normal(x.shape)
    chance = special.expit(slope * (MIXTURE.log_density(proposal) - MIXTURE.log_density(x)))
    return np.where((rng.random(len(x)) < chance)[:, None], proposal, x)


def banana_gibbs(rng, x, bend):
    return np.c_[x[:, 0], bend * x[:, 0] ** 2 + rng.standard_normal(len(x))]


def hot_momentum(rng, x, scale):
    return kit.hamiltonian(N20, 0.3, 4, factor=scale * np.eye(20))(rng, x)


def weakly_corrected(rng, x, hastings):
    return kit.langevin(N8, 0.7, hastings=hastings)(rng, x)


def regression_model():
    design = np.c_[np.ones(12), np.linspace(0, 2, 12)]
    return design, {
        "prior": lambda rng, n: rng.standard_normal((n, 2)),
        "simulate": lambda rng, theta: theta @ design.T + rng.standard_normal((len(theta), 12)),
        "log_likelihood": lambda theta, data: -0.5 * ((data - theta @ design.T) ** 2).sum(1),
    }


DESIGN, REGRESSION = regression_model()
COINS = {
    "prior": lambda rng, n: rng.beta(2, 2, (n, 1)),
    "simulate": lambda rng, theta: rng.binomial(20, theta),
    "log_likelihood": lambda theta, data: (special.xlogy(data, theta) + special.xlog1py(20 - data, -theta))[
        :, 0
    ],
}
PRECISION = {
    "prior": lambda rng, n: rng.gamma(3, 1 / 3, (n, 1)),
    "simulate": lambda rng, theta: rng.standard_normal((len(theta), 15)) / np.sqrt(theta),
    "log_likelihood": lambda theta, data: 0.5 * (np.log(theta) - theta * data**2).sum(1),
}


def regression_draw(rng, theta, data, kept):
    covariance = np.linalg.inv(np.eye(2) + DESIGN.T @ DESIGN)
    factor = np.linalg.cholesky(covariance * [[1, kept], [kept, 1]])
    return data @ DESIGN @ covariance + rng.standard_normal(theta.shape) @ factor.T


def marsaglia_tsang(rng, n, tested):
    d = 1.5 - 1 / 3
    z = rng.standard_normal(2 * n + 40)
    v = np.maximum(1 + z / np.sqrt(9 * d), 1e-9) ** 3
    kept = (v > 1e-20) & (np.log(rng.random(len(z))) < tested * (z * z / 2 + d - d * v + d * np.log(v)))
    return d * v[kept][:n]


def rounded_binomial(rng, n, approximate):
    return rng.normal(9, np.sqrt(6.3), n).round().clip(0, 30) if approximate else rng.binomial(30, 0.3, n)


def summed_uniforms(rng, n, terms):
    return (rng.random((n, terms)) - 0.5).sum(1) * np.sqrt(12 / terms) if terms else rng.standard_normal(n)


def truncated(rng, n, low):
    return special.ndtri(rng.uniform(special.ndtr(low), special.ndtr(2), n))


HELD_OUT = [
    kernel("Crank-Nicolson noise", N8, crank_nicolson, 0.6, 0.62),
    kernel("state-dependent scale, no Hastings term", N1, state_dependent_scale, 1, 0),
    kernel("lopsided uniform proposal", LOGISTIC, lopsided_uniform, -3, -2.8),
    kernel("floor on acceptance", N3, acceptance_floor, 0, 0.03),
    kernel("Barker's rule too steep", MIXTURE, barker, 1, 1.3),
    kernel("banana's bend", BANANA, banana_gibbs, 0.5, 0.45),
    kernel("hot momentum, 20 dimensions", N20, hot_momentum, 1, 1.02),
    kernel("Langevin correction too weak", N8, weakly_corrected, 1, 0.9),
    KernelFault("redraw in a box", CUBE, *(kit.redrawing(CUBE.log_density, 0.25, n) for n in (0, 1))),
    kernel(
        "heavier tails than asked",
        LOGISTIC,
        lambda rng, x, s: kit.walk(LOGISTIC.log_density, 0.7, s)(rng, x),
        1,
        0.7,
    ),
    vector(
        "Dirichlet concentration",
        SIMPLEX,
        lambda rng, n, s: rng.dirichlet(s * np.array([2, 3, 4]), n),
        1,
        1.1,
    ),
    vector(
        "shared factor",
        N20,
        lambda rng, n, s: np.sqrt(1 - s) * N20.sample(rng, n) + np.sqrt(s) * N1.sample(rng, n),
        0,
        0.05,
    ),
    posterior("one tail too few", COINS, lambda rng, theta, k, off: rng.beta(2 + k, 22 - k - off), 0, 1),
    posterior("posterior correlation too weak", REGRESSION, regression_draw, 1, 0.9),
    posterior(
        "n - 1 observations",
        PRECISION,
        lambda rng, theta, y, count: rng.gamma(3 + count / 2, 1 / (3 + (y * y).sum(1, keepdims=True) / 2)),
        15,
        14,
    ),
    planted("gamma with no squeeze test", stats.gamma(1.5), marsaglia_tsang, 1, 0),
    planted("binomial by a rounded normal", stats.binom(30, 0.3), rounded_binomial, False, True),
    planted("sum of four uniforms", stats.norm(), summed_uniforms, 0, 4),
    planted("truncation point", stats.truncnorm(-1, 2), truncated, -1, -0.97),
    planted("Weibull shape", stats.weibull_min(1.5), lambda rng, n, shape: rng.weibull(shape, n), 1.5, 1.55),
    planted("Gumbel location", stats.gumbel_r(), lambda rng, n, loc: rng.gumbel(loc, size=n), 0, 0.04),
    planted(
        "overdispersed counts",
        stats.poisson(6),
        lambda rng, n, s: rng.poisson(rng.uniform(6 - s, 6 + s, n)),
        0,
        1.2,
    ),
]
