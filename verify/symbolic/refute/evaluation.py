"""The value of an expression at a point. It uses none of sympy's simplification, which it is there to check."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

import mpmath as mp
import sympy as sp
from sympy.core.function import Application, AppliedUndef
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from verify.compat.sympy_names import as_mpmath
from verify.symbolic.critical_points import STEP_FUNCTIONS
from verify.symbolic.floats import Rounded, nominal
from verify.symbolic.refute import ball_arithmetic as balls
from verify.symbolic.refute import quadrature
from verify.symbolic.refute.ball_arithmetic import Ball, Indeterminate, NearDiscontinuity, Value

Point = Mapping[sp.Symbol, sp.Expr]

_ELEMENTARY = {
    getattr(sp, name): partial(balls.call, name)
    for name in "exp log sin cos tan cot sec csc sinh cosh tanh coth asin acos atan asinh acosh atanh".split()  # noqa: SIM905
} | {
    sp.Abs: abs,
    sp.re: lambda x: x.real,
    sp.im: lambda x: x.imag,
    sp.conjugate: Ball.conjugate,
    sp.arg: Ball.arg,
}
_SPECIAL = {f: partial(balls.call, f.__name__) for f in (sp.gamma, sp.erf, sp.erfc, sp.erfi)}
_SPECIAL[sp.loggamma] = partial(balls.call, "lgamma")
_CHEAP_WHEN_LARGE = (*_ELEMENTARY, *STEP_FUNCTIONS, sp.sign, sp.Heaviside, sp.KroneckerDelta, sp.atan2)
# Beyond these sizes a single value can take minutes.
_LARGEST_ARGUMENT = 10**40
_LARGEST_SPECIAL_ARGUMENT = 300
_LARGEST_EXACT_EXPONENT = 20
_MOST_EXACT_BITS = 20_000
_MOST_TERMS = 20_000
_ARITHMETIC_ERRORS = (ArithmeticError, ValueError, TypeError, NotImplementedError, mp.libmp.NoConvergence)


def evaluate(expression: sp.Basic, point: Point, *, careful: bool = False) -> Any:
    """The value, or truth value, at the current `precision`. Raises `Indeterminate` if there is none to trust.

    `careful` computes integrals by two methods, and to high precision.
    """
    try:
        try:
            return _Evaluation(point, careful).of(expression)
        except NearDiscontinuity:
            exponents = (power.exp for power in expression.atoms(sp.Pow))
            grows = expression.has(sp.exp, HyperbolicFunction) or not all(x.is_number for x in exponents)
            is_huge = grows and any(abs(value) > _LARGEST_EXACT_EXPONENT for value in point.values())
            if is_huge or expression.has(Rounded):
                raise
            return _Evaluation({}, careful).of(expression.subs(point, simultaneous=True))
    except _ARITHMETIC_ERRORS as error:
        raise Indeterminate from error


def holds(condition: sp.Basic, point: Point) -> bool:
    with suppress(Indeterminate), balls.precision():
        return bool(evaluate(condition, point))
    return False


def is_positive_at(expression: sp.Expr, point: Point) -> bool:
    return holds(sp.Gt(expression, 0, evaluate=False), point)


class _Evaluation:
    def __init__(self, point: Point, careful: bool, terms: list[int] | None = None) -> None:
        self.point, self.careful = point, careful
        self.known: dict[sp.Basic, Any] = {}
        self.terms = terms or [0]  # shared by nested sums

    def of(self, node: sp.Basic) -> Any:
        if node.is_Rational:
            return node
        if node not in self.known:
            self.known[node] = self._compute(node)
        return self.known[node]

    def _compute(self, node: Any) -> Any:
        if node.is_Atom:
            return self._atom(node)
        if node.is_Add:
            return balls.add(*map(self.of, node.args))
        if node.is_Mul:
            return balls.multiply(*map(self.of, node.args))
        if node.is_Pow:
            return _power(self.of(node.base), self.of(node.exp))
        if isinstance(node, sp.Piecewise):
            for branch, condition in node.args:
                if self.of(condition):
                    return self.of(branch)
            raise Indeterminate
        if isinstance(node, sp.logic.boolalg.Boolean):
            return self._truth(node)
        if isinstance(node, (sp.Min, sp.Max)):
            return self._extreme(node)
        if isinstance(node, (sp.Sum, sp.Product)):
            return self._series(node)
        if isinstance(node, sp.Integral):
            return self._integral(node)
        if isinstance(node, Rounded):
            return balls.ball(node.args[0]) + balls.around(mp.mp.zero, balls.midpoint(node.args[1]))
        if isinstance(node, sp.hyper):
            return self._hypergeometric(node)
        if isinstance(node, Application) and not isinstance(node, AppliedUndef):
            return self._call(node.func, [self.of(argument) for argument in node.args])
        raise Indeterminate

    def _atom(self, node: Any) -> Any:
        if node in self.point:
            return self.of(self.point[node])
        if node in (sp.true, sp.false):
            return bool(node)
        if node is sp.I:
            return Ball(0, 1)
        if node.is_NumberSymbol:
            return balls.estimated(as_mpmath(node))
        raise Indeterminate

    def _truth(self, node: Any) -> bool:
        if not node.is_Relational:
            return bool(node.func(*(self.of(argument) for argument in node.args)))
        gap = balls.add(self.of(node.lhs), -self.of(node.rhs))
        if isinstance(node, (sp.Eq, sp.Ne)) and balls.is_nonzero(gap):
            return isinstance(node, sp.Ne)
        return bool(node.func(balls.sign(gap), 0))

    def _extreme(self, node: Any) -> Value:
        values = [self.of(argument) for argument in node.args]
        if not all(map(balls.is_real, values)):
            raise Indeterminate
        best, *others = values
        for other in others:
            gap = balls.add(other, -best)
            if isinstance(gap, Ball) and not balls.is_nonzero(gap):  # a tie: it may be either
                best = balls.ball(best).union(balls.ball(other))
            elif balls.sign(gap) == (1 if isinstance(node, sp.Max) else -1):
                best = other
        return best

    def _series(self, node: Any) -> Value:
        *inner, (index, low, high) = node.limits
        term = node.func(node.function, *inner) if inner else node.function
        first, last = self.of(low), self.of(high)
        if not (isinstance(first, sp.Integer) and isinstance(last, sp.Integer)):
            raise Indeterminate
        # As in sympy, reversed limits undo the terms between them.
        indices = range(first, last + 1) if last >= first else range(last + 1, first)
        self.terms[0] += len(indices)
        if self.terms[0] > (_MOST_TERMS if not node.free_symbols else 150):
            raise Indeterminate
        points = ({**self.point, index: sp.Integer(i)} for i in indices)
        values = [_Evaluation(point, self.careful, self.terms).of(term) for point in points]
        direction = sp.Integer(1 if last >= first else -1)
        if isinstance(node, sp.Sum):
            return balls.multiply(direction, balls.add(*values))
        return _power(balls.multiply(*values), direction)

    def _integral(self, node: Any) -> Ball:
        """Quadrature takes plain numbers, so the effect of each rounded one is found by moving it."""
        value, error = quadrature.integrate(nominal(node), self.point, self.careful)
        for number in node.atoms(Rounded):
            moved = nominal(node.xreplace({number: number.args[0] + number.args[1] / balls.MARGIN}))
            error += abs(quadrature.integrate(moved, self.point, self.careful)[0] - value)
        return balls.estimated(value, error)

    def _hypergeometric(self, node: Any) -> Ball:
        arguments = [self.of(argument) for argument in (*node.ap, *node.bq, node.argument)]
        _require_moderate(arguments, 20)
        count = len(node.ap)
        return balls.estimate(lambda *x: mp.hyper(x[:count], x[count:-1], x[-1]), arguments)

    def _call(self, function: Any, arguments: list[Value]) -> Value:
        is_elementary = function in _ELEMENTARY and len(arguments) == 1
        if function not in (sp.log, sp.Abs, sp.re, sp.im):
            is_cheap = function in _CHEAP_WHEN_LARGE
            _require_moderate(arguments, _LARGEST_ARGUMENT if is_cheap else _LARGEST_SPECIAL_ARGUMENT)
        may_be_exact = not any(isinstance(argument, Ball) for argument in arguments) and (
            not is_elementary or arguments[0] in (0, 1, -1) or function in (sp.Abs, sp.re, sp.im)
        )
        if may_be_exact and not (value := function(*arguments)).has(function):
            return self.of(value)
        if is_elementary or function in _SPECIAL:
            return balls.enclose(_ELEMENTARY.get(function) or _SPECIAL[function], *arguments)
        return balls.estimate(_through_sympy(function), arguments)


def _require_moderate(arguments: list[Value], size: int) -> None:
    parts = [part for mid in map(balls.midpoint, arguments) for part in (mid.real, mid.imag) if part]
    if any(abs(part) > size or mp.mag(part) < -_MOST_EXACT_BITS for part in parts):
        raise Indeterminate


@cache
def _through_sympy(function: Any) -> Callable[..., Any]:
    def numeric(*arguments: Any) -> Any:
        numbers = [sp.Integer(int(x.real)) if mp.isint(x) else sp.sympify(x) for x in arguments]
        return as_mpmath(function(*numbers))

    return numeric


def _power(base: Value, exponent: Value) -> Value:
    if not isinstance(base, Ball) and isinstance(exponent, sp.Rational):
        if base == 0 and exponent < 0:
            raise Indeterminate
        bits = max(base.p.bit_length(), base.q.bit_length()) * abs(exponent.p)
        if base in (0, 1) or (exponent.is_Integer and (base == -1 or bits < _MOST_EXACT_BITS)):
            return base**exponent
    _require_moderate([exponent], _LARGEST_ARGUMENT)
    if not balls.is_nonzero(base) and not balls.ball(exponent).real > 0:
        raise NearDiscontinuity
    return balls.enclose(pow, base, exponent)
