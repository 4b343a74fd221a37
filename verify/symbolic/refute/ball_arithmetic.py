"""Ball arithmetic (Johansson, 2017, "Arb"): a midpoint with a radius that holds the true value.

FLINT's radii are rigorous, so cancellation cannot pass for a gap. What it cannot compute is `estimated`.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import flint
import mpmath as mp
import sympy as sp

DIGITS = 60
# An estimate of an error is no bound, so it is multiplied by this.
MARGIN = 1000
# What mpmath may lose in one function.
_GUARD_BITS = 12
# A function whose radius is more than this share of its value, or of 1, is taken to jump.
_WIDEST = 0.1

Ball: Any = flint.acb
Value = Any
"""A `Ball`, or a sympy Rational where the value is known exactly."""


class Indeterminate(Exception):
    """The value is undefined, out of reach, or too close to a jump or a pole to be trusted."""


class NearDiscontinuity(Indeterminate):
    """Rounding hides on which side of a jump the value lies. Exact substitution may tell."""


@contextmanager
def precision(digits: int = DIGITS) -> Iterator[None]:
    """Sets the global precision of mpmath and FLINT, and restores both."""
    with mp.workdps(digits), flint.ctx.workprec(mp.mp.prec):
        yield


def ball(value: Value) -> Ball:
    return value if isinstance(value, Ball) else Ball(flint.fmpq(value.p, value.q))


def around(centre: Any, radius: Any) -> Ball:
    """It is real if `centre` is an `mpf`."""
    if not mp.isfinite(centre):
        raise Indeterminate
    error = flint.arb(0, radius)
    return Ball(centre) + Ball(error, error if isinstance(centre, mp.mpc) else 0)


def estimated(centre: Any, error: Any = 0) -> Ball:
    return around(centre, MARGIN * (error + mp.ldexp(abs(centre), _GUARD_BITS - mp.mp.prec)))


def midpoint(value: Value) -> Any:
    return mp.mpmathify(ball(value).real if is_real(value) else value)


def is_real(value: Value) -> bool:
    return ball(value).imag.is_zero()


def is_nonzero(value: Value) -> bool:
    return not ball(value).contains(Ball(0))


def add(*terms: Value) -> Value:
    exact = sum((term for term in terms if not isinstance(term, Ball)), sp.S.Zero)
    balls = [term for term in terms if isinstance(term, Ball)]
    return sum(balls, ball(exact)) if balls else exact


def multiply(*factors: Value) -> Value:
    exact = sp.prod((factor for factor in factors if not isinstance(factor, Ball)), sp.S.One)
    balls = [factor for factor in factors if isinstance(factor, Ball)]
    return math.prod(balls, start=ball(exact)) if balls and exact != 0 else exact


def sign(value: Value) -> int:
    """The sign of a real value."""
    if isinstance(value, Ball) and not (is_nonzero(value) and is_real(value)):
        raise Indeterminate if is_nonzero(value) else NearDiscontinuity
    return int(mp.sign(midpoint(value)))


def enclose(function: Callable[..., Any], *arguments: Value) -> Ball:
    """A function of FLINT's, on balls."""
    balls = list(map(ball, arguments))
    value = Ball(function(*balls))
    if value.rel_accuracy_bits() < 53:  # FLINT moves the midpoint of a wide ball, and messages would show it
        value = value.union(2 * Ball(function(*(x.mid() for x in balls))).mid() - value)
    if not (value.is_finite() and value.rad() <= _WIDEST * abs(value.mid()).max(1)):
        raise NearDiscontinuity
    return value


def call(name: str, x: Ball) -> Any:
    """FLINT's real function where it applies, because the complex one may not show that its value is real."""
    with suppress(AttributeError):
        if is_real(x) and (value := getattr(x.real, name)()).is_finite():
            return value
    return getattr(x, name)()


def estimate(function: Callable[..., Any], arguments: Sequence[Value]) -> Ball:
    """A function of mpmath's numbers. Its values at the ends of each ball show jumps and branch cuts."""
    parts = (part for x in arguments for part in (midpoint(x), mp.mpf(ball(x).rad())))
    return _estimate(function, mp.mp.prec, *parts)


@functools.lru_cache(maxsize=4096, typed=True)  # search points share coordinates; mpc(1) is not mpf(1)
def _estimate(function: Callable[..., Any], bits: int, *parts: Any) -> Ball:
    mids, radii = parts[::2], parts[1::2]
    if max(radii) > 1:  # its ends could lie a whole period apart, and show no spread
        raise NearDiscontinuity
    centre, spread = function(*mids), mp.mp.zero
    for index, (mid, radius) in enumerate(zip(mids, radii, strict=True)):
        # A step of a few units in the last place would be lost in rounding.
        step = radius and radius + mp.ldexp(abs(mid), _GUARD_BITS - bits)
        for direction in () if not step else (1, -1) if isinstance(mid, mp.mpf) else (1, -1, 1j, -1j):
            end = function(*mids[:index], mid + direction * step, *mids[index + 1 :])
            spread += abs(end - centre)
            centre = mp.mpc(centre) if isinstance(end, mp.mpc) else centre
    if not spread <= _WIDEST * max(1, abs(centre)):
        raise NearDiscontinuity
    return estimated(centre, 2 * spread / MARGIN)


def show(value: Value, digits: int = 8) -> str:
    if not isinstance(value, Ball) and (not value.is_Rational or max(abs(value.p), value.q) < 10**9):
        return str(value)
    parts = ball(value).real, ball(value).imag
    real, imaginary = (mp.mpf(part if is_nonzero(Ball(part)) else 0) for part in parts)
    if not imaginary:
        return mp.nstr(real, digits).removesuffix(".0")  # which may be one digit too many
    return f"{mp.nstr(real, digits)} {'+' if imaginary > 0 else '-'} {mp.nstr(abs(imaginary), digits)}*I"
