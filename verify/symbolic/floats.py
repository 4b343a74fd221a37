"""What a float stands for. A proof reads it as a decimal, and a refutation must allow for its rounding.

By the time a float arrives, the calculation that made it is gone, so its error is judged from its digits.
"""

import itertools
import math
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import sympy as sp

from verify.compat.sympy_names import bits_of
from verify.core import Finding
from verify.symbolic.findings import proved, undecided

# A calculation leaves 15 to 17 digits, and only one in a thousand leaves as few as this.
_MOST_TYPED_DIGITS = 12
# 0.015625 is typed. A longer binary fraction is more often a float32, or what a cancellation left.
_MOST_TYPED_BINARY_DIGITS = 6
# Units in the last place that a short calculation without cancellation can lose.
_ULPS = 16
# The relative error of a float of unknown origin: that of a float32 with 4 of its 7 digits cancelled.
_HIDDEN_ERROR = 1e-3
# Beyond this relative error a factor of 2 could not be refuted.
_LARGEST_ERROR = 0.4
# Below this a float may be all that rounding left of 0, in single precision too.
_LARGEST_RESIDUE = 1e-6
# A float is within a few ulps of a fraction this simple by chance less than once in a million.
_LARGEST_SIMPLE_TERM = 1000
_SINGLE_BITS = 24

Reading = Callable[..., Any]
"""Replaces the floats of an expression. With `boundary=True`, typed ones stay exact."""


class Rounded(sp.Function):  # type: ignore[misc]
    """A positive constant, given by its value and its ball's radius. sympy folds nothing into it."""

    is_positive = True

    def _eval_evalf(self, precision: int) -> sp.Expr:
        return self.args[0]._eval_evalf(precision)

    def _sympystr(self, printer: Any) -> str:
        return repr(float(self.args[0]))


def nominal(expression: Any) -> Any:
    return expression.xreplace({number: number.args[0] for number in expression.atoms(Rounded)})


def up_to_rounding(problem: sp.Basic, decide: Callable[[Reading], Finding]) -> Finding:
    """Proved if it holds for the decimals. Refuted only if no rounding of the floats would mend it."""
    floats = problem.atoms(sp.Float)
    if not floats:
        return decide(_as_decimals)

    def refutation() -> Finding | None:
        if any(map(_may_be_zero, floats)):
            zeroed = partial(_as_balls, zeros=True)
            if not zeroed(problem).has(sp.nan, sp.zoo) and decide(zeroed).verdict != "failed":
                return None
        finding = decide(_as_balls)
        return finding if finding.verdict == "failed" else None

    # Decimals of 17 digits make sympy slow, above all in an exponent, so they come last.
    typed = all(map(_is_typed, floats))
    if not typed and (found := refutation()):
        return found
    finding = decide(_as_decimals)
    if finding.verdict == "passed":
        return proved(*finding.details, "Floats are read as exact decimals: 0.1 is 1/10.")
    if typed and (finding.verdict == "undecided" or refutation()):
        return finding
    hint = "This may be the rounding of a float alone. Use sympy.Rational, sympy.pi and sympy.sqrt."
    return undecided(*finding.details, hint=hint)


def _as_decimals(expression: Any, boundary: bool = False) -> Any:
    return expression.xreplace({number: _decimal(number) for number in expression.atoms(sp.Float)})


def _as_balls(node: Any, boundary: bool = False, zeros: bool = False) -> Any:
    """A typed float stays exact as a boundary, a limit of summation or an exponent, where ties matter."""
    if node.is_Float:
        if node.is_zero or (zeros and _may_be_zero(node)):
            return sp.S.Zero
        if boundary and _is_typed(node):
            return _decimal(node)
        size = abs(_decimal(node))
        return sp.sign(node) * Rounded(size, size * sp.Rational(_relative_error(node)))
    if not node.has(sp.Float):
        return node
    boundary = boundary or node.is_Relational or isinstance(node, (sp.sign, sp.Heaviside))
    return node.func(
        *(
            _as_balls(part, boundary or _is_discrete(node, index), zeros)
            for index, part in enumerate(node.args)
        )
    )


def _is_discrete(node: Any, index: int) -> bool:
    return index > 0 and (isinstance(node, (sp.Sum, sp.Product)) or (node.is_Pow and node.exp.is_Float))


def _decimal(number: sp.Float) -> sp.Rational:
    """The shortest decimal that gives it."""
    is_double = bits_of(number) == 53 and sp.Float(float(number)) == number
    return sp.Rational(repr(float(number)) if is_double else str(number))


def _is_typed(number: sp.Float) -> bool:
    decimal = _decimal(number)
    is_binary_fraction = decimal.q > 1 and decimal == sp.Rational(number)
    digits = _MOST_TYPED_BINARY_DIGITS if is_binary_fraction else _MOST_TYPED_DIGITS
    return (
        bits_of(number) >= 53
        and not _is_subnormal(number)
        and sp.Rational(str(sp.Float(decimal, digits + 5).evalf(digits))) == decimal
    )


def _is_subnormal(number: sp.Float) -> bool:
    return bool(0 < abs(number) < sys.float_info.min and float(number))


def _may_be_zero(number: sp.Float) -> bool:
    return bool(abs(number) < _LARGEST_RESIDUE) and not _is_typed(number)


def _relative_error(number: sp.Float) -> float:
    if _is_subnormal(number):  # it has few digits because it has lost the rest
        return min(2 * _LARGEST_ERROR, max(_HIDDEN_ERROR, math.ulp(0) / abs(float(number))))
    ulp = 2.0 ** -min(bits_of(number), 53)
    if _is_typed(number):  # 1.0 may still be 1 - exp(-40)
        return _ULPS * ulp
    size = abs(number)
    if _bits(size) > _SINGLE_BITS and _is_simple(float(size)):
        return _ULPS * ulp
    # It may be a difference, or the reciprocal of one. A difference of numbers near 1 has their absolute error,
    # and that of any two numbers has no bits below their last.
    bits = min(_bits(size), _bits(1 / size)) if size > 1 else _bits(size)
    cancelled = max(max(size, 1 / size) * _ULPS * ulp, 2.0 ** (1 - bits))
    return float(min(_LARGEST_ERROR, max(_HIDDEN_ERROR, cancelled)))


def _bits(size: sp.Float) -> int:
    """From its first 1 to its last, without the few that taking a reciprocal can spoil."""
    mantissa = sp.Rational(sp.Float(size, precision=48)).p
    return mantissa.bit_length() - sp.multiplicity(2, mantissa)


def _is_simple(size: float) -> bool:
    """Whether it is a constant such as 1/3, pi or 1/sqrt(2 pi) to the last digits, and so has lost none."""
    if not 1 / _LARGEST_SIMPLE_TERM < size < _LARGEST_SIMPLE_TERM:
        return False
    values = (size**power * math.pi**turns for power, turns in itertools.product((1, 2), (0, 1, -1)))
    return any(
        math.isclose(value, simple, rel_tol=_ULPS * 2.0**-54) and simple.numerator < _LARGEST_SIMPLE_TERM
        for value in values
        for simple in [Fraction(value).limit_denominator(_LARGEST_SIMPLE_TERM)]
    )
