"""Continuous kernels in the many styles that users write.

Each builder takes `error` and returns a kernel and its target. With `error=0` the kernel is correct.
"""

import math

import numpy as np
from scipy import special, stats

import verify


class Gaussian(verify.Target):
    def __init__(self, dimension, seed=0, scales=1.0, dtype=float):
        rng = np.random.default_rng(seed)
        mixing = np.eye(dimension) + 0.5 * rng.standard_normal((dimension, dimension)) / dimension**0.5
        self.root = np.linalg.cholesky(mixing @ mixing.T + 0.1 * np.eye(dimension)) * np.reshape(
            scales, (-1, 1)
        )
        self.mean = (rng.standard_normal(dimension) * scales).astype(dtype)
        whiten = np.linalg.inv(self.root)
        self.precision = (whiten.T @ whiten).astype(dtype)
        super().__init__(
            lambda rng, n: (self.mean + rng.standard_normal((n, dimension)) @ self.root.T).astype(dtype),
            lambda x: -0.5 * np.sum((x - self.mean) @ self.precision * (x - self.mean), axis=-1),
            lambda x: -(x - self.mean) @ self.precision,
        )


def logistic(dimension, scales=1.0, dtype=float):
    scales = np.asarray(scales, dtype)
    return verify.Target(
        lambda rng, n: (scales * rng.logistic(size=(n, dimension))).astype(dtype),
        lambda x: -2 * np.logaddexp(x / scales / 2, -x / scales / 2).sum(axis=-1),
        lambda x: -np.tanh(x / scales / 2) / scales,
    )


def gamma(dimension, shape=3.0, scales=1.0, dtype=float):
    scales = np.asarray(scales, dtype)
    return verify.Target(
        lambda rng, n: (scales * rng.gamma(shape, size=(n, dimension))).astype(dtype),
        lambda x: np.where(x > 0, (shape - 1) * np.log(x / scales) - x / scales, -np.inf).sum(axis=-1),
    )


UNIT = verify.Target(
    lambda rng, n: rng.beta(2, 3, (n, 1)),
    lambda x: np.where((x > 0) & (x < 1), np.log(x) + 2 * np.log1p(-x), -np.inf).sum(axis=-1),
)

ACCEPTANCE_RULES = {
    "log": lambda rng, r: np.log(rng.random(len(r))) < r,
    "exp": lambda rng, r: rng.uniform(size=len(r)) < np.exp(r),
    "from the top": lambda rng, r: rng.random(len(r)) > 1 - np.exp(np.minimum(r, 0)),
    "exponential": lambda rng, r: -rng.exponential(size=len(r)) < r,
    "barker": lambda rng, r: rng.random(len(r)) < special.expit(r),
    "binomial": lambda rng, r: rng.binomial(1, np.exp(np.minimum(r, 0))) == 1,
    "math.log": lambda rng, r: np.array([math.log(rng.random()) < one for one in r]),
    "short circuit": lambda rng, r: np.array([one >= 0 or rng.random() < math.exp(one) for one in r]),
}


def hastings(target, propose, log_hastings=lambda x, y: 0, error=0, accepts=ACCEPTANCE_RULES["log"]):
    """`error` is in the exponent of the acceptance ratio."""

    def step(rng, x):
        y = propose(rng, x)
        ratio = target.log_density(y) - target.log_density(x) + log_hastings(x, y)
        return np.where(accepts(rng, (1 + error) * ratio)[:, None], y, x)

    return step, target


def walk(error, noise=lambda rng, shape: rng.normal(0, 0.7, shape), dimension=2, **options):
    return hastings(logistic(dimension), lambda rng, x: x + noise(rng, x.shape), error=error, **options)


def mala(error, target=None, size=0.5):
    target = target or logistic(10)

    def mean(x):
        return x + size**2 / 2 * target.grad(x)

    def log_hastings(x, y):
        return (1 + error) * np.sum(((y - mean(x)) / size) ** 2 - ((x - mean(y)) / size) ** 2, axis=1) / 2

    return hastings(target, lambda rng, x: rng.normal(mean(x), size), log_hastings)


def log_walk(error, target=None, size=0.5):
    return hastings(
        target or gamma(3),
        lambda rng, x: x * np.exp(size * rng.standard_normal(x.shape, x.dtype)),
        lambda x, y: (1 + error) * np.log(y / x).sum(axis=1),
    )


def logit_walk(error):
    return hastings(
        UNIT,
        lambda rng, x: special.expit(special.logit(x) + rng.normal(size=x.shape)),
        lambda x, y: (1 + error) * np.log(y * (1 - y) / (x * (1 - x)))[:, 0],
    )


def sinh_walk(error):
    return hastings(
        logistic(2),
        lambda rng, x: np.sinh(np.arcsinh(x) + 0.5 * rng.normal(size=x.shape)),
        lambda x, y: (1 + error) * np.log((1 + y**2) / (1 + x**2)).sum(axis=1) / 2,
    )


def scaling(error):
    return hastings(
        gamma(3),
        lambda rng, x: x * rng.lognormal(0, 0.3, (len(x), 1)),
        lambda x, y: (3 + error) * np.log(y / x)[:, 0],
    )


def independence(error, law=None):
    law = law or stats.t(4, scale=2)
    return hastings(
        logistic(1),
        lambda rng, x: law.rvs(x.shape, random_state=rng),
        lambda x, y: (1 + error) * (law.logpdf(x) - law.logpdf(y))[:, 0],
    )


def crank_nicolson(error, target=None, scales=2.0, beta=0.4):
    return hastings(
        target or logistic(4),
        lambda rng, x: math.sqrt(1 - beta**2) * x + beta * scales * rng.standard_normal(x.shape, x.dtype),
        lambda x, y: (1 + error) * np.sum((y / scales) ** 2 - (x / scales) ** 2, axis=1) / 2,
    )


def varying_scale(error):
    def log_q(y, x):
        size = np.sqrt(1 + x**2)
        return np.sum(-(((y - x) / size) ** 2) / 2 - (1 + error) * np.log(size), axis=1)

    return hastings(
        logistic(2), lambda rng, x: rng.normal(x, np.sqrt(1 + x**2)), lambda x, y: log_q(x, y) - log_q(y, x)
    )


def mixture_density(error):
    """Neither component is balanced alone, because the Hastings term has the density of the mixture."""

    def log_q(y, x):
        return np.logaddexp(np.log(0.3) - (y - x - 1) ** 2 / 2, np.log(0.7 + error) - (y - x + 0.5) ** 2 / 2)

    return hastings(
        logistic(1),
        lambda rng, x: x + np.where(rng.random(x.shape) < 0.3, 1, -0.5) + rng.normal(size=x.shape),
        lambda x, y: (log_q(x, y) - log_q(y, x))[:, 0],
    )


def rare_branch(error):
    (common, target), (rare, _) = walk(0), mala(error, logistic(2))
    return verify.per_chain(lambda rng, x: (rare if rng.random() < 1e-3 else common)(rng, x[None])[0]), target


def gibbs_update(target, error=0, alpha=0.0):
    def update(rng, x, i):
        mean = x[i] - (x - target.mean) @ target.precision[i] / target.precision[i, i]
        variance = (1 + error) * (1 - alpha**2) / target.precision[i, i]
        x[i] = rng.normal(mean + alpha * (x[i] - mean), np.sqrt(variance))
        return x

    return update


def gibbs(error, target=None, alpha=0.0):
    target = target or Gaussian(10)
    update = gibbs_update(target, error, alpha)
    return verify.per_chain(lambda rng, x: update(rng, x, rng.integers(len(x)))), target


def gibbs_in_order(*order):
    target = Gaussian(2)
    update = gibbs_update(target)

    def step(rng, x):
        for i in order:
            update(rng, x, i)
        return x

    return verify.per_chain(step), target


def gibbs_in_random_order(error):
    target = Gaussian(2)
    update = gibbs_update(target, error)

    def step(rng, x):
        for i in rng.permutation(2):
            update(rng, x, i)
        return x

    return verify.per_chain(step), target


def one_coordinate(error):
    def propose(rng, x):
        chosen = (3 * rng.random(len(x))).astype(int)
        return np.where(chosen[:, None] == np.arange(3), x + rng.uniform(-2, 2, x.shape), x)

    return hastings(logistic(3), propose, error=error)


def correlated_walk(error):
    law = stats.multivariate_normal([1, -1], [[2, 1], [1, 1]])

    def step(rng, x):
        y = rng.multivariate_normal(x, law.cov)
        return y if rng.uniform() < (law.pdf(y) / law.pdf(x)) ** (1 + error) else x

    return verify.per_chain(step), law


def squeezing(error):
    """scipy drops the axis of a batch of one, which this step cannot take."""
    law = stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]])

    def step(rng, x):
        y = x + law.rvs(len(x), random_state=rng)
        ratio = (1 + error) * (law.logpdf(y) - law.logpdf(x))[:, None]
        return np.where(np.log(rng.random((len(x), 1))) < ratio, y, x)

    return step, law


def in_place(error):
    target = gamma(2, shape=1.0)

    def step(rng, x):
        thresholds = np.log(rng.random(len(x)))
        y = x + 3 * rng.standard_normal(x.shape)
        accepted = thresholds < (1 + error) * (target.log_density(y) - target.log_density(x))
        x[accepted] = y[accepted]
        return x

    return step, target


def named_parameters(error):
    def log_density(state):
        return -(state["mean"] ** 2).sum(axis=1) / 2 - state["rate"]

    def step(rng, state):
        new = {
            "mean": rng.normal(state["mean"]),
            "rate": state["rate"] * rng.lognormal(size=len(state["rate"])),
        }
        ratio = log_density(new) - log_density(state) + (1 + error) * np.log(new["rate"] / state["rate"])
        keep = np.log(rng.random(len(ratio))) < ratio
        return {key: np.where(keep, new[key].T, state[key].T).T for key in state}

    def sample(rng, n):
        return {"mean": rng.normal(size=(n, 2)), "rate": rng.exponential(size=n)}

    return step, verify.Target(sample, log_density)


def poisson_walk(error):
    law = stats.poisson(4.0)

    def step(rng, k):
        new = k + rng.choice([-1, 1], k.shape)
        ratio = np.where(new > k, 4 / (k + 1), k / 4)
        return np.where(rng.random(k.shape) < ratio ** (1 + error), new, k)

    return step, law


DECIDABLE = {
    **{name: lambda error, rule=rule: walk(error, accepts=rule) for name, rule in ACCEPTANCE_RULES.items()},
    "uniform": lambda error: walk(error, lambda rng, shape: rng.uniform(-1, 1, shape)),
    "student": lambda error: walk(error, lambda rng, shape: rng.standard_t(3, shape)),
    "cauchy": lambda error: walk(error, lambda rng, shape: rng.standard_cauchy(shape)),
    "laplace": lambda error: walk(error, lambda rng, shape: rng.laplace(size=shape)),
    "tangent": lambda error: walk(error, lambda rng, shape: np.tan(np.pi * (rng.random(shape) - 0.5)), 1),
    "random sign": lambda error: walk(
        error, lambda rng, shape: rng.choice([-1, 1], shape) * rng.exponential(size=shape), 1
    ),
    "two scales": lambda error: walk(
        error, lambda rng, shape: rng.choice([0.1, 3], (shape[0], 1)) * rng.normal(size=shape)
    ),
    "mirror": lambda error: hastings(Gaussian(2), lambda rng, x: -x, error=error),
    "gamma proposal": lambda error: hastings(
        gamma(1),
        lambda rng, x: rng.gamma(2, 2, x.shape),
        lambda x, y: (np.log(x / y) + (y - x) / 2)[:, 0],
        error,
    ),
    "over-relaxation": lambda error: gibbs(error, Gaussian(3), alpha=-0.9),
    "gibbs": lambda error: gibbs(error, Gaussian(3)),
    "mala": lambda error: mala(error, logistic(3)),
    **{
        builder.__name__: builder
        for builder in (
            *(log_walk, logit_walk, sinh_walk, scaling, independence, crank_nicolson, varying_scale),
            *(mixture_density, rare_branch, gibbs_in_random_order, one_coordinate, correlated_walk),
            *(squeezing, in_place, named_parameters, poisson_walk),
        )
    },
}


def hamiltonian(target, size, steps):
    def step(rng, x):
        start = rng.standard_normal(x.shape, x.dtype)
        y, momentum = x, start
        for _ in range(steps):
            momentum = momentum + size / 2 * target.grad(y)
            y = y + size * momentum
            momentum = momentum + size / 2 * target.grad(y)
        ratio = target.log_density(y) - target.log_density(x) + np.sum(start**2 - momentum**2, axis=1) / 2
        return np.where((np.log(rng.random(len(x))) < ratio)[:, None], y, x)

    return step, target
