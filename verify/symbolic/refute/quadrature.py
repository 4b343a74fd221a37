"""Numerical values of integrals, for refuting a claim and for checking sympy's closed forms."""

import functools
import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import mpmath as mp
import sympy as sp

from verify.compat.sympy_names import as_mpmath
from verify.symbolic.critical_points import STEP_FUNCTIONS, critical_points
from verify.symbolic.refute.ball_arithmetic import Indeterminate

_ABSOLUTE_ERROR = 1e-11
# Sampling misses spikes and countless jumps, and nested quadrature is too slow.
_OUT_OF_REACH = (sp.DiracDelta, sp.SingularityFunction, *STEP_FUNCTIONS, sp.Integral, sp.Sum)


def integrate(integral: sp.Integral, point: Mapping[sp.Symbol, sp.Expr], careful: bool) -> tuple[Any, float]:
    """The value and its error, by QUADPACK. If `careful`, by tanh-sinh at 30 digits, if the two agree."""
    if [len(limit) for limit in integral.limits] != [3] or integral.function.has(*_OUT_OF_REACH):
        raise Indeterminate
    if not integral.free_symbols <= point.keys():
        raise Indeterminate
    variable, *limits = integral.limits[0]
    values = {symbol: point[symbol] for symbol in sp.ordered(integral.function.free_symbols - {variable})}
    compiled = _compile(integral.function, (variable, *values))
    with mp.workdps(30):
        numbers = [as_mpmath(value) for value in values.values()]
        start, end = (as_mpmath(limit.xreplace(point)) for limit in limits)

    def integrand(x: Any) -> Any:
        try:
            return compiled(mp.mpf(x), *numbers)
        except NameError as unknown:  # a function that mpmath lacks
            raise Indeterminate from unknown

    with mp.workdps(15):
        marks = critical_points(integral.function.xreplace(values), variable, float(start), float(end))
        cuts = _cuts(integrand, {0.0, *map(float, marks)}, float(start), float(end))
        ends = [float(start), *cuts, float(end)]
        rough, radius = _quadpack(integrand, ends)
    if not careful:
        return rough, radius
    with mp.workdps(30):
        fine, error = mp.quad(integrand, [start, *cuts, end], error=True)
    if not (abs(fine - rough) <= radius and error <= radius):
        raise Indeterminate
    # Two methods that both miss a peak agree on next to nothing.
    if fine and abs(fine) < _ABSOLUTE_ERROR and not _cancels(integrand, ends):
        raise Indeterminate
    return fine, radius


@functools.lru_cache(maxsize=64)
def _compile(integrand: sp.Expr, variables: tuple[sp.Symbol, ...]) -> Callable[..., Any]:
    return sp.lambdify(variables, integrand, "mpmath", dummify=True, docstring_limit=0)


def _cuts(integrand: Callable[[Any], Any], marks: set[float], start: float, end: float) -> list[float]:
    """The critical points, with a piece of its own on each side of a narrow peak."""
    low, high = sorted((start, end))
    cuts = {mark for mark in marks if low <= mark <= high}
    for mark, side in itertools.product(sorted(cuts), (1, -1)):
        with suppress(ArithmeticError, ValueError):
            height = abs(integrand(mark))
            widths = (10.0**-k for k in range(13))
            width = next((w for w in widths if 100 * abs(integrand(mark + side * w)) >= height), 1)
            if width < 1 or abs(mark) > 10:
                cuts.add(mark + side * 30 * width)
    return sorted((cut for cut in cuts if low < cut < high), reverse=start > end)


def _cancels(integrand: Callable[[Any], Any], cuts: list[float]) -> bool:
    with mp.workdps(15):
        return bool(mp.quad(lambda x: abs(integrand(x)), cuts, maxdegree=3) > 1e-6)


def _quadpack(integrand: Callable[[Any], Any], cuts: list[float]) -> tuple[Any, float]:
    from scipy.integrate import quad  # slow to import, and most proofs never need it

    values: dict[float, complex] = {}

    def part(x: float, unit: complex) -> float:
        if x not in values:
            values[x] = complex(integrand(x))
        return (values[x] / unit).real

    total, radius = 0j, _ABSOLUTE_ERROR
    for unit in (1, 1j):
        if unit == 1j and not any(value.imag for value in values.values()):
            break
        for start, end in itertools.pairwise(cuts):
            value, error, _, *trouble = quad(part, start, end, (unit,), full_output=True, epsabs=1e-12)
            if trouble or not mp.isfinite(value):
                raise Indeterminate
            total += unit * value
            radius += 10 * error + 1e-9 * abs(value)
    return mp.mpc(total) if total.imag else mp.mpf(total.real), radius
