"""Kernels whose flux cannot, or cannot always, be worked out. None may get the wrong verdict."""

import copy
import functools
import itertools
import math
import random
import types

import numpy as np
from scipy import special, stats

import verify
from tests.exact.kernels import UNIT, Gaussian, gamma, gibbs_update, hamiltonian, hastings, logistic, walk

LINE = logistic(1)
POSITIVE = gamma(1, shape=1.5)


def _height(target, x):
    return target.log_density(x[None])[0]


def _one_chain(target, propose, log_hastings=lambda x, y: 0):
    def step(rng, x):
        y = propose(rng, x)
        return y if np.log(rng.random()) < _height(target, y) - _height(target, x) + log_hastings(x, y) else x

    return verify.per_chain(step), target


def truncated(is_corrected):
    def propose(rng, x):
        while (y := x + rng.normal()) <= 0:
            pass
        return y

    return _one_chain(
        POSITIVE, propose, lambda x, y: is_corrected * (special.log_ndtr(x) - special.log_ndtr(y))[0]
    )


def first_valid_candidate():
    def propose(rng, x):
        candidates = x + rng.normal(size=12)
        return candidates[[np.argmax(candidates > 0)]]

    return _one_chain(POSITIVE, propose)


def slice_sampler(target=None):
    target = target or stats.cauchy()

    def step(rng, x):
        level = target.logpdf(x) + np.log(rng.random())
        left = x - rng.random()
        right = left + 1
        while target.logpdf(left) > level:
            left = left - 4
        while target.logpdf(right) > level:
            right = right + 4
        while target.logpdf(y := rng.uniform(left, right)) <= level:
            left, right = (y, right) if y < x else (left, y)
        return y

    return verify.per_chain(step), target


def shrinking_slice():
    def step(rng, x):
        level, left, right = _height(UNIT, x) - rng.exponential(), 0.0, 1.0
        while _height(UNIT, y := np.array([rng.uniform(left, right)])) <= level:
            left, right = (y[0], right) if y < x else (left, y[0])
        return y

    return verify.per_chain(step), UNIT


def multiple_try():
    def step(rng, x):
        tries = x + 2 * rng.normal(size=(3, 1))
        weights = np.exp(LINE.log_density(tries))
        y = tries[rng.choice(3, p=weights / weights.sum())]
        others = np.vstack([x, y + 2 * rng.normal(size=(2, 1))])
        return y if rng.random() < weights.sum() / np.exp(LINE.log_density(others)).sum() else x

    return verify.per_chain(step), LINE


def delayed_acceptance():
    def step(rng, x):
        y = x + rng.normal(size=1)
        cheap = (x[0] ** 2 - y[0] ** 2) / 8
        if np.log(rng.random()) >= cheap:
            return x
        return y if np.log(rng.random()) < _height(LINE, y) - _height(LINE, x) - cheap else x

    return verify.per_chain(step), LINE


def barker_proposal():
    def propose(rng, x):
        z = rng.normal(size=x.shape)
        return x + np.where(rng.random(x.shape) < special.expit(z * LINE.grad(x)), z, -z)

    def log_hastings(x, y):
        return (special.log_expit((x - y) * LINE.grad(y)) - special.log_expit((y - x) * LINE.grad(x)))[:, 0]

    return hastings(LINE, propose, log_hastings)


def folded_with_summed_density():
    def log_q(y, x):
        return np.logaddexp(-((y - x / 2) ** 2) / 2, -((y + x / 2) ** 2) / 2)[:, 0]

    return hastings(
        POSITIVE, lambda rng, x: abs(x / 2 + rng.normal(size=x.shape)), lambda x, y: log_q(x, y) - log_q(y, x)
    )


def state_dependent_mixture():
    def log_q(y, x):
        share = special.expit(x)
        return np.log(share * stats.norm.pdf(y, x, 0.5) + (1 - share) * stats.norm.pdf(y, 0, 30))[0]

    def propose(rng, x):
        return rng.normal(x, 0.5) if rng.random() < special.expit(x[0]) else rng.normal(0, 30, 1)

    return _one_chain(LINE, propose, lambda x, y: log_q(x, y) - log_q(y, x))


def metropolis_sweep(target):
    def step(rng, x):
        for i in range(len(x)):
            y = x.copy()
            y[i] += rng.normal()
            if np.log(rng.random()) < _height(target, y) - _height(target, x):
                x = y
        return x

    return verify.per_chain(step), target


def palindrome():
    target = Gaussian(2)
    update = gibbs_update(target)
    return verify.per_chain(lambda rng, x: update(rng, update(rng, update(rng, x, 0), 1), 0)), target


def twice():
    step, target = walk(0, dimension=1)
    return lambda rng, x: step(rng, step(rng, x)), target


def on_the_simplex():
    law = stats.dirichlet([2, 3, 4])

    def step(rng, x):
        y = x + 0.2 * rng.normal() * rng.permutation([1, -1, 0])
        return y if (y > 0).all() and np.log(rng.random()) < np.log(y / x) @ [1, 2, 3] else x

    return verify.per_chain(step), law


def on_the_sphere():
    law = stats.vonmises_fisher([0, 0, 1], 2)

    def step(rng, x):
        y = x + rng.normal(size=3)
        y /= np.linalg.norm(y)
        return y if np.log(rng.random()) < 2 * (y[2] - x[2]) else x

    return verify.per_chain(step), law


def hidden_float32():
    target = Gaussian(3)
    coarse = verify.Target(target.sample, lambda x: (target.log_density(x) + 100).astype("f4").astype(float))
    return hastings(coarse, lambda rng, x: x + 0.5 * rng.normal(size=x.shape))[0], target


def huge_constant():
    target = logistic(2)
    coarse = verify.Target(target.sample, lambda x: target.log_density(x) + 1e9)
    return hastings(coarse, lambda rng, x: x + rng.normal(size=x.shape))[0], target


def with_the_math_module():
    """It raises far out in the tails, where no ordinary run goes."""

    def density(x):
        return math.exp(-(x**4))

    def step(rng, x):
        y = x + 0.5 * rng.normal()
        return y if math.log(rng.random()) < math.log(density(y)) - math.log(density(x)) else x

    return verify.per_chain(step), verify.Target(
        lambda rng, n: stats.gennorm.rvs(4, size=n, random_state=rng), lambda x: -(x**4)
    )


def one_uniform_for_two_choices():
    def step(rng, x):
        coordinate, rest = divmod(2 * rng.random(), 1)
        y = x + rng.normal() * np.eye(2)[int(coordinate)]
        return y if np.log(rest) < _height(logistic(2), y) - _height(logistic(2), x) else x

    return verify.per_chain(step), logistic(2)


def multinomial_trajectory(target=None):
    """One point of a trajectory that is placed at random around the start."""
    target = target or Gaussian(1)

    def step(rng, x):
        start, before = rng.normal(size=x.shape), rng.integers(3)
        points = [(x, start)]
        for h in [-0.4] * before + [0.4] * (2 - before):
            y, p = points[0 if h < 0 else -1]
            p = p + h / 2 * target.grad(y)
            y = y + h * p
            points.insert(0 if h < 0 else len(points), (y, p + h / 2 * target.grad(y)))
        weights = special.softmax([_height(target, y) - p @ p / 2 for y, p in points])
        return points[rng.choice(3, p=weights)][0]

    return verify.per_chain(step), target


def elliptical_slice():
    def step(rng, x):
        other, level = rng.normal(size=2), -x @ x / 2 + np.log(rng.random())
        angle = rng.uniform(0, 2 * np.pi)
        low, high = angle - 2 * np.pi, angle
        while -(y := x * np.cos(angle) + other * np.sin(angle)) @ y / 2 <= level:
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = rng.uniform(low, high)
        return y

    return verify.per_chain(step), stats.norm([0, 0], 0.5**0.5)


def _noisy(noise, target=LINE):
    return hastings(target, lambda rng, x: x + noise(rng, x.shape))


REVERSIBLE = {
    "long trajectories": lambda: hamiltonian(logistic(2), 0.8, 25),
    "short trajectories": lambda: hamiltonian(logistic(2), 0.3, 3),
    "trajectories on a line": lambda: hamiltonian(LINE, 0.5, 12),
    "trajectories on a normal": lambda: hamiltonian(Gaussian(3), 0.3, 20),
    "reflection": lambda: hastings(POSITIVE, lambda rng, x: abs(x + rng.normal(size=x.shape))),
    "wrapping": lambda: hastings(UNIT, lambda rng, x: (x + 0.4 * rng.normal(size=x.shape)) % 1),
    "truncation": lambda: truncated(is_corrected=True),
    "random step size": lambda: _noisy(lambda rng, shape: rng.uniform(0.5, 2) * rng.normal(size=shape)),
    "sum of uniforms": lambda: _noisy(lambda rng, shape: rng.random(shape) - rng.random(shape)),
    "cubic noise": lambda: _noisy(lambda rng, shape: (z := rng.normal(size=shape)) ** 3 - z),
    "rounded noise": lambda: _noisy(lambda rng, shape: rng.standard_normal(shape, np.float32)),
    "whole steps": lambda: _noisy(lambda rng, shape: rng.choice([-1.0, 1.0], shape)),
    "fixed direction": lambda: _noisy(lambda rng, shape: rng.normal() * np.array([1, 2]), logistic(2)),
    "sweep on a product": lambda: metropolis_sweep(logistic(2)),
    **{
        builder.__name__: builder
        for builder in (
            *(slice_sampler, shrinking_slice, multiple_try, delayed_acceptance, barker_proposal),
            *(folded_with_summed_density, state_dependent_mixture, palindrome, twice),
            *(multinomial_trajectory, elliptical_slice),
            *(with_the_math_module, one_uniform_for_two_choices),
            *(on_the_simplex, on_the_sphere, hidden_float32, huge_constant),
        )
    },
}


def _summed_over_the_batch():
    return hastings(
        gamma(2),
        lambda rng, x: x * np.exp(0.3 * rng.normal(size=x.shape)),
        lambda x, y: np.sum(np.log(y / x)),
    )


def _noisy_density():
    def step(rng, x):
        y = x + rng.normal(size=x.shape)
        ratio = LINE.log_density(y) - LINE.log_density(x) + rng.normal(size=len(x))
        return np.where((np.log(rng.random(len(x))) < ratio)[:, None], y, x)

    return step, LINE


IRREVERSIBLE = {
    "truncation with no correction": lambda: truncated(is_corrected=False),
    "first valid candidate": first_valid_candidate,
    "clipping": lambda: hastings(
        gamma(1, 1.0), lambda rng, x: np.maximum(x + rng.normal(size=x.shape), 1e-9)
    ),
    "folded drift": lambda: hastings(POSITIVE, lambda rng, x: abs(x / 2 + rng.normal(size=x.shape))),
    "one way": lambda: _noisy(lambda rng, shape: abs(rng.normal(size=shape))),
    "lopsided uniform": lambda: _noisy(lambda rng, shape: rng.uniform(-1, 1.5, shape)),
    "sweep": lambda: metropolis_sweep(Gaussian(2)),
    "summed over the batch": _summed_over_the_batch,
    "noisy density": _noisy_density,
    "only uphill": lambda: walk(0, accepts=lambda rng, ratio: ratio > 0),
    "discrete, summed over the batch": lambda: hastings(
        verify.targets.Categorical(weights=(1.0, 2.0, 5.0)),
        lambda rng, x: rng.choice(3, x.shape, p=[0.6, 0.3, 0.1]),
        lambda x, y: np.sum(np.log(np.take([6, 3, 1], x) / np.take([6, 3, 1], y))),
    ),
    "never rejects": lambda: (lambda rng, x: x + rng.normal(size=x.shape), POSITIVE),
    "never moves": lambda: (lambda rng, x: x, LINE),
    "collapses": lambda: (lambda rng, x: 0 * x, LINE),
}


class Holder:
    rng = np.random.default_rng(0)


def foreign_uniforms():
    """Sources of a uniform that cannot be scripted, each with the reason that a check must give."""
    private, calls = np.random.default_rng(0), itertools.count()
    module, made = types.ModuleType("helpers"), functools.cache(lambda: np.random.default_rng(0))
    module.rng, crowd = np.random.default_rng(0), [*([n] for n in range(5_000)), random.Random(0)]

    def seldom(uniform, reason="generator of its own"):
        return lambda rng: rng.random() * (uniform() > 1e-9), reason

    return {
        "class attribute": seldom(lambda: Holder().rng.random()),
        "module attribute": seldom(lambda: module.rng.random()),
        "made at the first call": seldom(lambda: made().random()),
        "among many objects": seldom(lambda: crowd[-1].random()),
        "fresh Random": seldom(lambda: random.Random().random(), "makes a generator"),
        "global": (lambda rng: np.random.rand(), "global np.random"),  # noqa: NPY002
        "scipy with no state": (lambda rng: stats.uniform.rvs(), "global np.random"),
        "random": (lambda rng: random.random(), "random module"),
        "private": (lambda rng: private.random(), "generator of its own"),
        "seldom private": (lambda rng: rng.random() * (private.random() > 1e-9), "generator of its own"),
        "fresh": (lambda rng: np.random.default_rng().random(), "generator of its own"),
        "seldom fresh": (
            lambda rng: rng.random() * (np.random.default_rng().random() > 1e-9),
            "makes a generator of its own",
        ),
        "system": (lambda rng: rng.random() * (random.SystemRandom().random() > 1e-9), "makes a generator"),
        "spawn": (lambda rng: rng.spawn(1)[0].random(), "spawn"),
        "bits": (lambda rng: np.random.Generator(rng.bit_generator).random(), "bit_generator"),
        "copy": (lambda rng: copy.deepcopy(rng).random(), "copies"),
        "reseeded": (lambda rng: np.random.default_rng(rng.integers(2**32)).random(), "limit"),
        "unscripted": (lambda rng: rng.power(1), "rng.power"),
        "counter": (lambda rng: (rng.random() + next(calls) * 0.618) % 1, "state between calls|threshold"),
        "adapting": (lambda rng: rng.random() ** (1 + next(calls) // 60 / 100), "state between calls"),
    }
