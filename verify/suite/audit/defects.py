"""The faults that the sweep has found in numpy and scipy, each with a proof that does not use `verify`.

A proof names an event, and its exact probability from mpmath at one setting of the parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np

from verify.core import Array

_LARGEST = mp.mpf(float(np.finfo(float).max))


@dataclass(frozen=True)
class KnownDefect:
    case: str
    region: Callable[..., bool]
    """The parameters at which it may show, with a margin. The sweep leaves them out."""
    example: tuple[Any, ...]
    event: Callable[[Array], Array]
    probability: Callable[[], Any]
    cause: str


def _gamma_below(shape: float, x: Any) -> Any:
    return mp.gammainc(shape, 0, x, regularized=True)


def _beta_below(a: float, b: float, x: Any) -> Any:
    return mp.betainc(a, b, 0, x, regularized=True)


def _t_overflows(df: float) -> Any:
    return _beta_below(df / 2, 0.5, df / (df + _LARGEST**2))


def _poisson_outside(rate: int, gap: int) -> Any:
    def pmf(k: Any) -> Any:
        return mp.exp(k * mp.log(rate) - rate - mp.loggamma(k + 1))

    return 1 - mp.quad(pmf, mp.linspace(mp.mpf(rate) - gap - 0.5, mp.mpf(rate) + gap + 0.5, 9))


def _binomial_odd(trials: int, p: float) -> Any:
    return (1 - (1 - 2 * mp.mpf(p)) ** trials) / 2


def _binomial_between(trials: int, p: float, values: range) -> Any:
    return mp.fsum(mp.binomial(trials, k) * mp.mpf(p) ** k * (1 - mp.mpf(p)) ** (trials - k) for k in values)


def _zipf_beyond() -> Any:
    return mp.zeta(1.05, 2**62) / mp.zeta(1.05)


def _has_tiny_freedom(numerator: float, denominator: float, *_: float) -> bool:
    return denominator < (0.6 if numerator < 0.06 else 0.06)


def _odd(x: Array) -> Array:
    return x % 2 == 1


def _zero(x: Array) -> Array:
    return x == 0


def _tied(x: Array) -> Array:
    return np.diff(np.sort(x)) == 0


def _never() -> int:
    return 0


_TINY = mp.mpf(2) ** -1075  # what is below this rounds to 0
_RATIO = "gamma draws underflow to 0 before their ratio is taken"
_ROOT = "a gamma draw underflows to 0 before a root of it is taken"
_DOUBLE = "the count is computed in a double, which has no odd numbers above 2**53"
_ZIPF = "draws above 2**63 are thrown away, so the tail is cut off there"

_NUMPY = [
    KnownDefect(
        "numpy.binomial",
        lambda trials, p: trials > 2**52,
        (10**17, 0.3),
        _odd,
        lambda: _binomial_odd(10**17, 0.3),
        _DOUBLE,
    ),
    KnownDefect(
        "numpy.binomial",
        lambda trials, p: trials > 1e14,
        (10**17, 1e-15),
        lambda x: (x >= 73) & (x < 80),
        lambda: _binomial_between(10**17, 1e-15, range(73, 80)),
        "the acceptance test multiplies a rounding error by the number of trials",
    ),
    KnownDefect(
        "numpy.dirichlet",
        lambda a, b: max(a, b) < 0.1,
        (0.05, 0.05),
        _zero,
        lambda: _beta_below(0.05, 0.1, _TINY),
        "what is left of the stick is found by subtraction from 1, so later components below 1e-16 become 0",
    ),
    KnownDefect("numpy.f", _has_tiny_freedom, (0.002, 0.002), np.isnan, _never, _RATIO),
    KnownDefect(
        "numpy.geometric", lambda p: p < 3e-15, (1e-17,), _odd, lambda: 1 / (2 - mp.mpf(1e-17)), _DOUBLE
    ),
    KnownDefect(
        "numpy.negative_binomial",
        lambda successes, p: successes / p > 1e14,
        (1e8, 1e-9),
        _odd,
        lambda: (1 - (1e-9 / (2 - mp.mpf(1e-9))) ** 10**8) / 2,
        _DOUBLE,
    ),
    KnownDefect("numpy.noncentral_f", _has_tiny_freedom, (0.002, 0.002, 1), np.isnan, _never, _RATIO),
    KnownDefect(
        "numpy.poisson",
        lambda rate: rate > 1e12,
        (1e15,),
        lambda x: abs(x - 10**15) > 10**8,
        lambda: _poisson_outside(10**15, 10**8),
        "the acceptance test subtracts terms of size rate * log(rate)",
    ),
    KnownDefect(
        "numpy.standard_t", lambda df: df < 0.06, (0.01,), np.isinf, lambda: _t_overflows(0.01), _ROOT
    ),
    KnownDefect(
        "numpy.lognormal",
        lambda mean, sigma: abs(mean) / sigma > 1e10,
        (100.0, 1e-10),
        _tied,
        _never,
        "the logarithm is rounded at the size of the mean, which leaves a coarse grid",
    ),
    KnownDefect(
        "numpy.wald",
        lambda mean, scale: mean / scale > 1e9,
        (1e6, 1e-6),
        _tied,
        _never,
        "the smaller root is found by subtraction, which leaves a coarse grid",
    ),
    KnownDefect("numpy.zipf", lambda a: a < 1.35, (1.05,), lambda x: x >= 2**62, _zipf_beyond, _ZIPF),
]

_SCIPY = [
    KnownDefect(
        "scipy.betaprime",
        lambda a, b: _has_tiny_freedom(2 * a, 2 * b),
        (0.001, 0.001),
        np.isnan,
        _never,
        _RATIO,
    ),
    KnownDefect(
        "scipy.chi", lambda df: df < 0.06, (0.01,), _zero, lambda: _gamma_below(0.005, _TINY**2 / 2), _ROOT
    ),
    KnownDefect("scipy.f", _has_tiny_freedom, (0.002, 0.002), np.isnan, _never, _RATIO),
    KnownDefect(
        "scipy.fatiguelife",
        lambda c: c > 100,
        (1e5,),
        lambda x: x < 0,
        _never,
        "the draw is a difference of two large terms",
    ),
    KnownDefect(
        "scipy.gengamma",
        lambda a, c: a < 0.03 and abs(c) > 1,
        (0.005, 10),
        _zero,
        lambda: _gamma_below(0.005, _TINY**10),
        _ROOT,
    ),
    KnownDefect(
        "scipy.gennorm",
        lambda beta: beta > 35,
        (200,),
        _zero,
        lambda: _gamma_below(1 / 200, _TINY**200),
        _ROOT,
    ),
    KnownDefect(
        "scipy.jf_skew_t",
        lambda a, b: min(a, b) < 0.7,
        (0.1, 0.1),
        np.isinf,
        lambda: _t_overflows(0.2),
        "a beta draw rounds to 1, and the draw is divided by its distance from 1",
    ),
    KnownDefect(
        "scipy.nakagami",
        lambda nu: nu < 0.03,
        (0.005,),
        _zero,
        lambda: _gamma_below(0.005, 0.005 * _TINY**2),
        _ROOT,
    ),
    KnownDefect("scipy.ncf", _has_tiny_freedom, (0.002, 0.002, 1), np.isnan, _never, _RATIO),
    KnownDefect(
        "scipy.nct", lambda df, nc: df < 0.06, (0.01, 0), np.isinf, lambda: _t_overflows(0.01), _ROOT
    ),
    KnownDefect("scipy.t", lambda df: df < 0.06, (0.01,), np.isinf, lambda: _t_overflows(0.01), _ROOT),
    KnownDefect(
        "scipy.yulesimon",
        lambda alpha: alpha < 0.55,
        (0.1,),
        lambda x: x < 0,
        _never,
        "a draw above 2**63 becomes the most negative integer",
    ),
    KnownDefect("scipy.zipf", lambda a: a < 1.35, (1.05,), lambda x: x >= 2**62, _zipf_beyond, _ZIPF),
]

DEFECTS = _NUMPY + _SCIPY
