"""Subtle faults of one-dimensional samplers, each with its correct twin. The defaults were tuned on these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri


@dataclass(frozen=True)
class DirectFault:
    name: str
    law: Any
    good: Callable
    bad: Callable


def planted(name, law, sample, good, bad):
    """`sample(rng, n, setting)` is correct at the setting `good`."""
    return DirectFault(name, law, lambda rng, n: sample(rng, n, good), lambda rng, n: sample(rng, n, bad))


def shifted(name, law, method, by):
    return planted(name, law, lambda rng, n, shift: getattr(rng, method)(size=n) + shift, 0, by)


def skewed(rng, n, skew):
    z = rng.normal(size=n)
    return (z + skew * (z**2 - 1)) / np.sqrt(1 + 2 * skew**2)


def student(rng, n, df):
    return rng.normal(size=n) if df is None else rng.standard_t(df, n) * np.sqrt((df - 2) / df)


def contaminated(rng, n, share):
    return rng.normal(size=n) * np.where(rng.random(n) < share, 3, 1)


def clipped(rng, n, limit):
    return rng.normal(size=n).clip(-limit, limit)


def with_atom(rng, n, share):
    return np.where(rng.random(n) < share, 1.0, rng.gamma(2, size=n))


def correlated(rng, n, carry):
    z = rng.normal(size=n + 1)
    return (z[1:] + carry * z[:-1]) / np.hypot(1, carry)


def lopsided(rng, n, chance):
    return np.abs(rng.normal(size=n)) * np.where(rng.random(n) < chance, 1, -1)


def wilson_hilferty(rng, n, approximate):
    if not approximate:
        return rng.gamma(2, size=n)
    return 2 * np.abs(1 - 1 / 18 + rng.normal(size=n) / np.sqrt(18)) ** 3


def rounded_normal(rng, n, approximate):
    return np.round(rng.normal(100, 10, n)) if approximate else rng.poisson(100, n)


NORMAL = stats.norm()
TUNED = [
    shifted("normal shifted by 0.04", NORMAL, "normal", 0.04),
    shifted("logistic shifted by 0.07", stats.logistic(), "logistic", 0.07),
    shifted("Laplace shifted by 0.04", stats.laplace(), "laplace", 0.04),
    shifted("exponential shifted by 0.02", stats.expon(), "exponential", 0.02),
    planted("normal 3% too wide", NORMAL, lambda rng, n, scale: rng.normal(0, scale, n), 1, 1.03),
    planted(
        "exponential 4% too wide", stats.expon(), lambda rng, n, scale: rng.exponential(scale, n), 1, 1.04
    ),
    planted(
        "gamma of shape 3.07 for 3", stats.gamma(3), lambda rng, n, shape: rng.gamma(shape, size=n), 3, 3.07
    ),
    planted("normal with a skew of 0.12", NORMAL, skewed, 0, 0.02),
    planted("normal with 52% of signs positive", NORMAL, lopsided, 0.5, 0.52),
    planted("t with 20 degrees of freedom as normal", NORMAL, student, None, 20),
    planted("normal with 1% of draws 3 times too wide", NORMAL, contaminated, 0, 0.01),
    planted("normal clipped at 2.7", NORMAL, clipped, np.inf, 2.7),
    planted("normal without its top 0.5%", NORMAL, lambda rng, n, top: ndtri(top * rng.random(n)), 1, 0.995),
    planted("uniform that stops at 0.99", stats.uniform(), lambda rng, n, top: top * rng.random(n), 1, 0.99),
    planted("gamma with an atom of 1%", stats.gamma(2), with_atom, 0, 0.01),
    planted("gamma by the Wilson-Hilferty cube", stats.gamma(2), wilson_hilferty, False, True),
    planted(
        "Poisson of rate 4.08 for 4", stats.poisson(4), lambda rng, n, rate: rng.poisson(rate, n), 4, 4.08
    ),
    planted("Poisson as a rounded normal", stats.poisson(100), rounded_normal, False, True),
    planted(
        "10 bits modulo 100",
        stats.randint(0, 100),
        lambda rng, n, top: rng.integers(top, size=n) % 100,
        1000,
        1024,
    ),
    planted("normal with a correlation of 0.05 between neighbours", NORMAL, correlated, 0, 0.05),
]
