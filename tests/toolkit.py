"""Small targets and kernels with a dial for each fault. At their defaults they are correct."""

import numpy as np
from scipy import stats

import verify


def normal(dimension):
    return verify.Target(
        lambda rng, n: rng.standard_normal((n, dimension)), lambda x: -0.5 * (x * x).sum(-1), lambda x: -x
    )


def autoregressive(dimension, correlation):
    return correlation ** abs(np.subtract.outer(*[np.arange(dimension)] * 2))


def correlated(covariance):
    factor, precision = np.linalg.cholesky(covariance), np.linalg.inv(covariance)
    return verify.Target(
        lambda rng, n: rng.standard_normal((n, len(factor))) @ factor.T,
        lambda x: -0.5 * (x @ precision * x).sum(-1),
        lambda x: -x @ precision,
    )


def gamma(shape, dimension=1):
    def log_density(x):
        inside = np.where(x > 0, x, 1)
        return np.where(x > 0, (shape - 1) * np.log(inside) - inside, -np.inf).sum(-1)

    return verify.Target(lambda rng, n: rng.gamma(shape, size=(n, dimension)), log_density)


def student(freedom, dimension=1):
    return verify.Target(
        lambda rng, n: rng.standard_t(freedom, (n, dimension)),
        lambda x: -(freedom + 1) / 2 * np.log1p(x * x / freedom).sum(-1),
    )


def cube(dimension):
    return verify.Target(
        lambda rng, n: rng.random((n, dimension)),
        lambda x: np.where(((x >= 0) & (x <= 1)).all(-1), 0, -np.inf),
    )


def accept(rng, x, proposal, log_ratio):
    accepted = -rng.standard_exponential(np.shape(log_ratio)) < log_ratio
    return np.where(accepted.reshape(accepted.shape + (1,) * (x.ndim - accepted.ndim)), proposal, x)


def walk(log_density, size, power=1.0, drift=0.0, leniency=0.0):
    def step(rng, x):
        proposal = x + size * (rng.standard_normal(x.shape) + drift)
        return accept(rng, x, proposal, power * (log_density(proposal) - log_density(x)) + leniency)

    return step


def log_walk(log_density, size, jacobian=1.0):
    def step(rng, x):
        change = size * rng.standard_normal(x.shape)
        proposal = x * np.exp(change)
        return accept(rng, x, proposal, log_density(proposal) - log_density(x) + jacobian * change.sum(-1))

    return step


def retrying(kernel, chance):
    """After a rejection, sometimes try again."""

    def step(rng, x):
        moved = kernel(rng, x)
        again = (moved == x).all(-1) & (rng.random(len(x)) < chance)
        return np.where(again[:, None], kernel(rng, x), moved)

    return step


def redrawing(log_density, size, redraws):
    """A walk that draws its proposal again, and does not reject it, when it leaves the support."""

    def step(rng, x):
        proposal = x + size * rng.standard_normal(x.shape)
        for _ in range(redraws):
            outside = np.isinf(log_density(proposal))[:, None]
            proposal = np.where(outside, x + size * rng.standard_normal(x.shape), proposal)
        return accept(rng, x, proposal, log_density(proposal) - log_density(x))

    return step


def independence(log_density, scale, hastings=1.0):
    def step(rng, x):
        proposal = scale * rng.standard_normal(x.shape)
        correction = 0.5 * (proposal**2 - x**2).sum(-1) / scale**2
        return accept(rng, x, proposal, log_density(proposal) - log_density(x) + hastings * correction)

    return step


def langevin(target, size, hastings=1.0, adjusted=True):
    def step(rng, x):
        noise = rng.standard_normal(x.shape)
        proposal = x + size**2 / 2 * target.grad(x) + size * noise
        if not adjusted:
            return proposal
        back = (x - proposal - size**2 / 2 * target.grad(proposal)) / size
        correction = 0.5 * (noise**2 - back**2).sum(-1)
        return accept(
            rng, x, proposal, target.log_density(proposal) - target.log_density(x) + hastings * correction
        )

    return step


def hamiltonian(target, size, leaps, last_kick=0.5, mass=None, factor=None, sign=1):
    """Momenta are drawn through `factor`, which should be the lower Cholesky factor of `mass`."""

    def step(rng, x):
        inverse = np.eye(x.shape[1]) if mass is None else np.linalg.inv(mass)
        first = rng.standard_normal(x.shape) if factor is None else rng.standard_normal(x.shape) @ factor.T
        position, momentum = x, first + size / 2 * target.grad(x)
        for leap in range(leaps):
            position = position + size * momentum @ inverse
            momentum = momentum + size * (1 if leap < leaps - 1 else last_kick) * target.grad(position)
        kinetic = 0.5 * (first @ inverse * first - momentum @ inverse * momentum).sum(-1)
        return accept(
            rng, x, position, sign * (target.log_density(position) - target.log_density(x) + kinetic)
        )

    return step


def gibbs(covariance, slope=1.0, spread=1.0, sweep=False):
    """Random scan, or a sweep in fixed order. `slope` and `spread` scale the conditionals' terms."""
    precision = np.linalg.inv(covariance)
    weights = slope * (np.eye(len(precision)) - precision / precision.diagonal()[:, None])
    scales = spread / np.sqrt(precision.diagonal())

    def step(rng, x):
        x, rows = x.copy(), np.arange(len(x))
        for index in range(x.shape[1]) if sweep else [rng.integers(x.shape[1], size=len(x))]:
            x[rows, index] = (x * weights[index]).sum(-1) + scales[index] * rng.standard_normal(len(x))
        return x

    return step


def slice_window(log_density, width, centred=False):
    """One-dimensional slice sampling that shrinks a window of fixed width."""

    def step(rng, x):
        height = log_density(x) - rng.standard_exponential(len(x))
        low = x - width * (0.5 if centred else rng.random(x.shape))
        high, result, open_rows = low + width, x.copy(), np.ones(len(x), bool)
        while open_rows.any():
            trial = rng.uniform(low, high)
            done = open_rows & (log_density(trial) >= height)
            result[done], open_rows = trial[done], open_rows & ~done
            low, high = np.where(trial < x, trial, low), np.where(trial < x, high, trial)
        return result

    return step


def stretch(log_density, exponent_error=0):
    def step(rng, x):
        x, (count, walkers, dimension) = x.copy(), x.shape
        for own, others in (np.split(np.arange(walkers), 2)[::order] for order in (1, -1)):
            partners = x[np.arange(count)[:, None], rng.choice(others, (count, len(own)))]
            factor = (1 + rng.random((count, len(own)))) ** 2 / 2
            proposal = partners + factor[..., None] * (x[:, own] - partners)
            gain = log_density(proposal) - log_density(x[:, own])
            x[:, own] = accept(
                rng, x[:, own], proposal, gain + (dimension - 1 + exponent_error) * np.log(factor)
            )
        return x

    return step


def normal_model(observations, dimension=1):
    """Standard normal means, each seen several times with unit noise."""
    return {
        "prior": lambda rng, n: rng.standard_normal((n, dimension)),
        "simulate": lambda rng, theta: (
            theta[:, None] + rng.standard_normal((len(theta), observations, dimension))
        ),
        "log_likelihood": lambda theta, data: -0.5 * ((data - theta[:, None]) ** 2).sum((1, 2)),
    }


def normal_update(prior_precision=1.0, spread=1.0, dropped=0):
    def step(rng, theta, data):
        precision = prior_precision + data.shape[1] - dropped
        noise = spread * rng.standard_normal(theta.shape) / np.sqrt(precision)
        return data[:, dropped:].sum(1) / precision + noise

    return step


def poisson_model(observations, shape=3.0, rate=2.0):
    return {
        "prior": lambda rng, n: rng.gamma(shape, 1 / rate, (n, 1)),
        "simulate": lambda rng, theta: rng.poisson(theta, (len(theta), observations)),
        "log_likelihood": lambda theta, data: stats.poisson.logpmf(data, theta).sum(1),
    }


def poisson_update(shape=3.0, rate=2.0, as_scale=False):
    def step(rng, theta, data):
        total = rate + data.shape[1]
        return rng.gamma(shape + data.sum(1, keepdims=True), total if as_scale else 1 / total)

    return step
