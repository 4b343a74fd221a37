"""Subtle faults in kernels, posteriors and vector samplers, which the checks were tuned on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import verify
from tests import toolkit as kit


@dataclass(frozen=True)
class KernelFault:
    name: str
    target: verify.Target
    good: Callable
    bad: Callable


class VectorFault(KernelFault):
    """`good` and `bad` are direct samplers."""


@dataclass(frozen=True)
class PosteriorFault:
    name: str
    model: dict
    good: Callable
    bad: Callable


def dialled(name, target, build, *arguments, **fault):
    """A kernel at its correct defaults, and with one dial turned."""
    return KernelFault(name, target, build(*arguments), build(*arguments, **fault))


def walked(name, target, size, **fault):
    return dialled(name, target, kit.walk, target.log_density, size, **fault)


def mistargeted(name, target, size, wrong):
    """A correct walk on the wrong density."""
    return KernelFault(name, target, kit.walk(target.log_density, size), kit.walk(wrong, size))


def distorted(name, target, distort):
    return VectorFault(name, target, target.sample, lambda rng, n: distort(target.sample(rng, n)))


N1, N2, N5, N10, N50 = map(kit.normal, (1, 2, 5, 10, 50))
GAMMA, EXPONENTIAL, T5 = kit.gamma(8), kit.gamma(1), kit.student(5)
PAIR, CHAIN = kit.autoregressive(2, 0.8), kit.autoregressive(10, 0.7)
ONE_OF_TEN = np.arange(10) == 3
SIGNS = np.resize([1, 1, -1, -1], 50)

KERNELS = [
    walked("tempered ratio", N2, 1.5, power=0.9),
    walked("tempered ratio, short steps", N1, 0.25, power=0.7),
    walked("tempered ratio, 50 dimensions", N50, 0.3, power=0.7),
    walked("drifting proposal", N5, 1.0, drift=0.03),
    walked("lenient acceptance", N5, 1.0, leniency=0.1),
    dialled("missing Jacobian", GAMMA, kit.log_walk, GAMMA.log_density, 0.3, jacobian=0),
    KernelFault(
        "retry after rejection",
        N2,
        kit.walk(N2.log_density, 1.5),
        kit.retrying(kit.walk(N2.log_density, 1.5), 1),
    ),
    KernelFault(
        "redraw at a boundary", EXPONENTIAL, *(kit.redrawing(EXPONENTIAL.log_density, 0.3, n) for n in (0, 6))
    ),
    dialled("weak Hastings term", N5, kit.independence, N5.log_density, 1.5, hastings=0.9),
    dialled("unadjusted Langevin", N10, kit.langevin, N10, 0.5, adjusted=False),
    dialled("full last leapfrog kick", N5, kit.hamiltonian, N5, 0.15, 8, last_kick=1),
    dialled("Gibbs slope", kit.correlated(PAIR), kit.gibbs, PAIR, slope=0.95),
    dialled(
        "Gibbs spread of one coordinate",
        kit.correlated(CHAIN),
        kit.gibbs,
        CHAIN,
        spread=1 + 0.25 * ONE_OF_TEN,
    ),
    mistargeted("one coordinate off centre", N10, 0.7, lambda x: N10.log_density(x - 0.25 * ONE_OF_TEN)),
    mistargeted("wrong tails", T5, 2.5, kit.student(8).log_density),
    dialled("centred slice window", N1, kit.slice_window, N1.log_density, 3, centred=True),
    # Each of these shows best in one set of statistics: shapes, learned witnesses, products of pairs.
    mistargeted("ripple in the density", N1, 2.5, lambda x: N1.log_density(x) + 0.3 * np.sin(6 * x[:, 0])),
    mistargeted(
        "50 coordinates off centre, either way", N50, 0.3, lambda x: N50.log_density(x - 0.1 * SIGNS)
    ),
    mistargeted(
        "one pair of ten correlated", N10, 0.7, lambda x: N10.log_density(x) + 0.2 * x[:, 2] * x[:, 7]
    ),
]

VECTORS = [
    distorted("scale, 10 dimensions", N10, lambda x: 1.01 * x),
    distorted("one coordinate of 50 shifted", N50, lambda x: x + 0.1 * (np.arange(50) == 17)),
    VectorFault(
        "correlation",
        kit.correlated(PAIR),
        *(kit.correlated(kit.autoregressive(2, r)).sample for r in (0.8, 0.78)),
    ),
]

POSTERIORS = [
    PosteriorFault(
        "posterior too wide", kit.normal_model(10), kit.normal_update(), kit.normal_update(spread=1.05)
    ),
    PosteriorFault(
        "flat prior", kit.normal_model(20, 3), kit.normal_update(), kit.normal_update(prior_precision=0)
    ),
    PosteriorFault(
        "shape off by a half", kit.poisson_model(10), kit.poisson_update(), kit.poisson_update(shape=3.5)
    ),
]

TUNED = KERNELS + VECTORS + POSTERIORS
