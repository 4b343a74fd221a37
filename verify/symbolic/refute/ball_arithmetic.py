"""High-precision numbers that carry a bound on their own error, so that cancellation cannot pass for a gap."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mpmath as mp
import sympy as sp

_GUARD_BITS = 12
# A value counts as nonzero at this many radii, because the radius of a special function is an estimate.
MARGIN = 1000


class Indeterminate(Exception):
    """The value is undefined, out of reach, or too close to a jump or a pole to be trusted."""


class NearDiscontinuity(Indeterminate):
    """Rounding hides on which side of a jump the value lies. Exact substitution may tell."""


class Ball(NamedTuple):
    """A number within `radius` of `mid`. It is known to be real when `mid` is an `mpf`."""

    mid: Any
    radius: Any

    @property
    def is_real(self) -> bool:
        return isinstance(self.mid, mp.mpf)

    @property
    def is_nonzero(self) -> bool:
        return bool(abs(self.mid) > MARGIN * self.radius)


Value = Any
"""A `Ball`, or a sympy Rational where the value is known exactly."""


def rounded(mid: Any, radius: Any = 0) -> Ball:
    if not mp.isfinite(mid):
        raise Indeterminate
    return Ball(mid, radius + mp.ldexp(abs(mid), _GUARD_BITS - mp.mp.prec))


def ball(value: Value) -> Ball:
    if isinstance(value, Ball):
        return value
    return _fraction(value.p, value.q, mp.mp.prec)


@functools.lru_cache(maxsize=4096)
def _fraction(numerator: int, denominator: int, precision: int) -> Ball:
    mid = mp.mpf(numerator) / denominator
    return Ball(mid, mp.mp.zero) if denominator == 1 and numerator.bit_length() < precision else rounded(mid)


def add(terms: Sequence[Value]) -> Value:
    exact = sum((term for term in terms if not isinstance(term, Ball)), sp.S.Zero)
    balls = [term for term in terms if isinstance(term, Ball)]
    if not balls:
        return exact
    balls.append(ball(exact))
    return rounded(mp.fsum(term.mid for term in balls), mp.fsum(term.radius for term in balls))


def multiply(factors: Sequence[Value]) -> Value:
    exact = sp.prod((factor for factor in factors if not isinstance(factor, Ball)), sp.S.One)
    balls = [factor for factor in factors if isinstance(factor, Ball)]
    if not balls or exact == 0:
        return exact
    mid, radius = ball(exact)
    for factor in balls:
        radius = abs(mid) * factor.radius + radius * (abs(factor.mid) + factor.radius)
        mid *= factor.mid
    return rounded(mid, radius)


def subtract(left: Value, right: Value) -> Value:
    return add([left, Ball(-right.mid, right.radius) if isinstance(right, Ball) else -right])


def sign(value: Value) -> int:
    """The sign of a real value."""
    if not isinstance(value, Ball):
        return (value.p > 0) - (value.p < 0)
    if not value.is_nonzero:
        raise NearDiscontinuity
    if not value.is_real:
        raise Indeterminate
    return 1 if value.mid > 0 else -1


def apply(function: Callable[..., Any], arguments: Sequence[Value]) -> Ball:
    """Call a function at the centre of its arguments and `MARGIN` radii away, which shows jumps and branch cuts."""
    return _applied(function, mp.mp.prec, *(part for argument in arguments for part in ball(argument)))


@functools.lru_cache(maxsize=4096, typed=True)  # search points share coordinates; mpc(1) is not mpf(1)
def _applied(function: Callable[..., Any], precision: int, *parts: Any) -> Ball:
    balls = list(map(Ball, parts[::2], parts[1::2]))
    mids = [argument.mid for argument in balls]
    centre, spread = function(*mids), mp.mp.zero
    for index, (mid, radius) in enumerate(balls):
        if not radius:
            continue
        for direction in (1, -1) if balls[index].is_real else (1, -1, 1j, -1j):
            edge = function(*mids[:index], mid + direction * MARGIN * radius, *mids[index + 1 :])
            spread += abs(edge - centre) / MARGIN
            if isinstance(edge, mp.mpc):
                centre = mp.mpc(centre)
    if not spread <= 1e-4 * max(1, abs(centre)):
        raise NearDiscontinuity
    return rounded(centre, 2 * spread)


def show(value: Value, digits: int = 8) -> str:
    if not isinstance(value, Ball) and (not value.is_Rational or max(abs(value.p), value.q) < 10**9):
        return str(value)
    mid, radius = ball(value)
    real, imaginary = (part if abs(part) > radius else mp.mp.zero for part in (mid.real, mid.imag))
    if not imaginary:
        return mp.nstr(real, digits)
    return f"{mp.nstr(real, digits)} {'+' if imaginary > 0 else '-'} {mp.nstr(abs(imaginary), digits)}*I"
