"""What a float stands for: the decimal that was typed, or the rounded result of a calculation."""

import sympy as sp

_MOST_TYPED_DIGITS = 12


def decimals(expression: sp.Basic) -> dict[sp.Float, sp.Rational]:
    """Each float as the shortest decimal that gives it."""
    floats = expression.atoms(sp.Float)
    return {x: sp.Rational(repr(float(x)) if x._prec == 53 and float(x) == x else str(x)) for x in floats}


def has_rounded_floats(expression: sp.Basic) -> bool:
    numbers = map(float, expression.atoms(sp.Float))
    return any(float(f"{number:.{_MOST_TYPED_DIGITS}g}") != number for number in numbers)
