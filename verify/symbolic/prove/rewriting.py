"""Rewrites that keep an expression's value. One that reaches zero is a proof. None is ever forced."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction, InverseHyperbolicFunction
from sympy.functions.elementary.trigonometric import InverseTrigonometricFunction, TrigonometricFunction
from sympy.simplify.fu import TR5, TR6
from sympy.utilities.iterables import uniq

from verify.symbolic.critical_points import singularities
from verify.symbolic.refute.ball_arithmetic import ball, precision
from verify.symbolic.refute.evaluation import evaluate

OPERATORS = (sp.Integral, sp.Sum, sp.Product, sp.Limit)
_OPAQUE = (*OPERATORS, sp.Derivative, sp.Subs, sp.Piecewise, sp.Determinant, sp.Trace)
_GAMMAS = (sp.gamma, sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial, sp.FallingFactorial)
_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.asinh)
_SMOOTH = (sp.exp, sp.log, sp.sin, sp.cos, sp.atan, sp.asin, sp.acos, sp.erf, *_HYPERBOLIC)


def cancels(expression: sp.Expr) -> bool:
    """Zero as a rational function of its parts. This much needs no second opinion."""
    if expression == 0 or not expression.is_commutative:
        return expression.expand() == 0
    numerator, _ = _masked(expression).as_numer_denom()
    return numerator.expand() == 0


def tidy(expression: Any) -> Any:
    """Factor what stands inside functions and roots, which shows its sign and makes equal parts look equal."""

    def factor_inside(node: Any) -> Any:
        if isinstance(node, sp.exp):
            return sp.exp(sp.cancel(node.exp))
        if node.is_Pow:
            return sp.expand_power_base(_factor(_one_term(node.base)) ** sp.cancel(node.exp), deep=False)
        rebuilt = node.func(*map(_factor, node.args))
        return sp.expand_log(rebuilt) if isinstance(node, sp.log) else rebuilt

    def has_inside(node: Any) -> bool:
        if node.is_Pow:
            return not node.exp.is_Integer and not node.is_Matrix
        return isinstance(node, sp.Function) and all(isinstance(x, sp.Expr) for x in node.args)

    with suppress(sp.PolynomialError):
        return expression.replace(has_inside, factor_inside)
    return expression


def _one_term(expression: sp.Expr) -> sp.Expr:
    """Such as sin(x)**2 for 1 - cos(x)**2, whose root can be taken."""
    if expression.has(sp.sin, sp.cos) and not expression.has(*_OPAQUE):
        for form, swap in itertools.product((expression, sp.expand_trig(expression)), (TR5, TR6)):
            if not (term := swap(form).expand()).is_Add:
                return term
    return expression


def _factor(expression: sp.Expr) -> sp.Expr:
    return expression if expression.is_Atom or expression.has(*_OPAQUE) else sp.factor(expression)


def known_sign(expression: sp.Expr) -> int | None:
    """1 or -1 if the symbols' assumptions settle it."""
    if not (expression.is_extended_positive or expression.is_extended_negative):
        expression = _factor(tidy(expression))
    return 1 if expression.is_extended_positive else -1 if expression.is_extended_negative else None


def vanishes(expression: sp.Expr, exhaustive: bool) -> bool:
    """Whether some rewrite reaches zero. The `exhaustive` ones can take seconds."""
    if cancels(expression):
        return True
    if not expression.is_commutative:
        return False
    masked = _masked(expression)
    for tactic in _EXHAUSTIVE if exhaustive else _QUICK:
        with suppress(Exception):  # sympy raises almost anything on input that it cannot handle
            if tactic(masked):
                return True
    return False


def _masked(expression: sp.Expr) -> sp.Expr:
    """Hide what sympy would evaluate unchecked, such as sums whose index `simplify` lets escape."""
    return expression.xreplace({node: sp.Dummy() for node in sp.ordered(expression.atoms(*_OPAQUE))})


def _tidied(expression: sp.Expr) -> bool:
    return cancels(tidy(expression))


def _ratio_is_one(expression: sp.Expr) -> bool:
    """Two products of powers, such as densities, are compared through their exponents."""
    if len(terms := sp.Add.make_args(expression)) != 2:
        return False
    ratio = tidy(sp.powsimp(tidy(-terms[0] / terms[1])))
    return cancels(ratio - 1) or bool(ratio.is_positive and cancels(tidy(sp.log(ratio))))


def _as_exponentials(expression: sp.Expr) -> bool:
    kinds = (TrigonometricFunction, HyperbolicFunction)
    if not expression.has(*kinds, InverseHyperbolicFunction):
        return False
    logs = expression.replace(lambda x: isinstance(x, InverseHyperbolicFunction), lambda x: x.rewrite(sp.log))
    rewritten = logs.replace(lambda x: isinstance(x, kinds), lambda x: x.rewrite(sp.exp))
    return cancels(rewritten.expand(multinomial=False)) or _tidied(rewritten)


def _special_functions(expression: sp.Expr) -> bool:
    if not expression.has(*_GAMMAS, sp.erfc, sp.loggamma):
        return False
    expression = expression.replace(
        lambda x: isinstance(x, sp.loggamma) and x.args[0].is_positive, lambda x: sp.log(sp.gamma(x.args[0]))
    )
    rewritten = sp.expand_func(expression.rewrite(_GAMMAS, sp.gamma).rewrite(sp.erfc, sp.erf))
    return _tidied(rewritten) or _ratio_is_one(rewritten)


def _simplified(expression: sp.Expr) -> bool:
    return any(sp.simplify(form, doit=False) == 0 for form in uniq(_forms(expression)))


def _forms(expression: sp.Expr) -> Iterator[sp.Expr]:
    yield expression.replace(sp.sinc, lambda x: sp.sin(x) / x if x.is_zero is False else sp.sinc(x))
    yield sp.expand_trig(sp.expand_func(tidy(expression))).expand()
    yield expression.rewrite(InverseTrigonometricFunction, sp.log)
    yield sp.expand_complex(expression) if expression.has(sp.re, sp.im, sp.Abs, sp.conjugate) else expression


def _equal_squares(expression: sp.Expr) -> bool:
    """Two quantities of one sign are equal if their squares are."""
    for term in sp.Add.make_args(expression):
        rest = term - expression
        roots = term.has(sp.Abs) or any(not power.exp.is_integer for power in term.atoms(sp.Pow))
        same_sign = (term.is_nonnegative and rest.is_nonnegative) or (
            term.is_nonpositive and rest.is_nonpositive
        )
        if roots and same_sign and (_tidied(term**2 - rest**2) or _simplified(term**2 - rest**2)):
            return True
    return False


def _exact_number(expression: sp.Expr) -> bool:
    """An algebraic number by its minimal polynomial; a tiny angle by its tangent."""
    if not expression.is_number:
        return False
    if not expression.has(InverseTrigonometricFunction):
        return sp.minimal_polynomial(expression, polys=True).is_monomial
    angle, _ = expression.as_numer_denom()
    with precision():
        is_small = abs(ball(evaluate(angle, {}))) < 1
    turns, rest = angle.as_independent(InverseTrigonometricFunction, as_Add=True)
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(rest)]
    if not (is_small and all(count.is_Integer for count, _ in terms)):
        return False
    rotation = sp.Mul(*((sp.cos(part) + sp.I * sp.sin(part)) ** count for count, part in terms))
    return cancels(rotation - sp.exp(-sp.I * turns).expand(complex=True))


def _constant_and_zero(expression: sp.Expr) -> bool:
    """Smooth along an interval, with zero derivative and one zero value."""
    smooth = all(isinstance(call, _SMOOTH) and call.args[0].is_real for call in expression.atoms(sp.Function))
    has_angles = expression.has(InverseTrigonometricFunction)
    if not (smooth and has_angles and all(map(known_sign, singularities(expression)))):
        return False
    for symbol in sp.ordered(expression.free_symbols):
        if symbol.is_real and not symbol.is_integer and (symbol.is_positive or symbol.is_zero is None):
            start = expression.subs(symbol, -1 if symbol.is_nonpositive else 1)
            slope = expression.diff(symbol)
            return (_tidied(slope) or _simplified(slope)) and vanishes(start, True)
    return False


_QUICK = (_ratio_is_one, _tidied, _as_exponentials, _special_functions)
_EXHAUSTIVE = (*_QUICK, _simplified, _equal_squares, _exact_number, _constant_and_zero)
