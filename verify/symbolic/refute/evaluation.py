"""The value of an expression at a point. It uses none of sympy's simplification, which it is there to check."""

from collections.abc import Callable, Mapping
from typing import Any

import mpmath as mp
import sympy as sp
from sympy.core.function import Application, AppliedUndef
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from verify.compat.sympy_names import as_mpmath, bits_of
from verify.symbolic.floats import Rounded, nominal
from verify.symbolic.refute import quadrature
from verify.symbolic.refute.ball_arithmetic import (
    MARGIN,
    Ball,
    Indeterminate,
    NearDiscontinuity,
    Value,
    add,
    apply,
    ball,
    multiply,
    rounded,
    sign,
    subtract,
)

Point = Mapping[sp.Symbol, sp.Expr]

_ELEMENTARY = {
    getattr(sp, name): getattr(mp, name)
    for name in "exp log sin cos tan cot sec csc sinh cosh tanh coth asin acos atan asinh acosh atanh".split()  # noqa: SIM905
} | {sp.Abs: abs, sp.re: mp.re, sp.im: mp.im, sp.conjugate: mp.conj, sp.arg: mp.arg}
_CHEAP_WHEN_LARGE = (
    sp.floor,
    sp.ceiling,
    sp.frac,
    sp.Mod,
    sp.sign,
    sp.Heaviside,
    sp.KroneckerDelta,
    sp.atan2,
)
# Beyond these sizes a single value can take minutes.
_LARGEST_ARGUMENT = 10**40
_LARGEST_SPECIAL_ARGUMENT = 300
_LARGEST_EXACT_EXPONENT = 20
_MOST_EXACT_BITS = 20_000
_MOST_TERMS = 20_000
_ARITHMETIC_ERRORS = (ArithmeticError, ValueError, TypeError, NotImplementedError, mp.libmp.NoConvergence)


def evaluate(expression: sp.Basic, point: Point, *, careful: bool = False) -> Any:
    """The value, or truth value, at mpmath's current precision. Raises `Indeterminate` if there is none to trust.

    `careful` computes integrals by two methods, and to high precision.
    """
    try:
        try:
            return _Evaluation(point, careful).of(expression)
        except NearDiscontinuity:
            grows = expression.has(sp.exp, HyperbolicFunction) or any(
                not power.exp.is_number for power in expression.atoms(sp.Pow)
            )
            if expression.has(Rounded):
                raise
            if grows and any(abs(value) > _LARGEST_EXACT_EXPONENT for value in point.values()):
                raise
            return _Evaluation({}, careful).of(expression.subs(point, simultaneous=True))
    except _ARITHMETIC_ERRORS as error:
        raise Indeterminate from error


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
            return add([self.of(term) for term in node.args])
        if node.is_Mul:
            return multiply([self.of(factor) for factor in node.args])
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
            return rounded(*(ball(part).mid for part in node.args))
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
            return Ball(mp.mpc(0, 1), mp.mp.zero)
        if node.is_Float:
            return rounded(mp.mpf(node), mp.ldexp(abs(mp.mpf(node)), -bits_of(node)))
        if node.is_NumberSymbol:
            return rounded(as_mpmath(node))
        raise Indeterminate

    def _truth(self, node: Any) -> bool:
        if not node.is_Relational:
            return bool(node.func(*(self.of(argument) for argument in node.args)))
        gap = subtract(self.of(node.lhs), self.of(node.rhs))
        if isinstance(node, (sp.Eq, sp.Ne)) and isinstance(gap, Ball) and gap.is_nonzero:
            return isinstance(node, sp.Ne)
        return bool(node.func(sign(gap), 0))

    def _extreme(self, node: Any) -> Value:
        best, *others = (self.of(argument) for argument in node.args)
        for other in others:
            if not (ball(best).is_real and ball(other).is_real):
                raise Indeterminate
            gap = subtract(other, best)
            if isinstance(gap, Ball) and not gap.is_nonzero:  # a tie: either will do
                best = add([best, Ball(mp.mp.zero, abs(gap.mid) + gap.radius)])
            elif sign(gap) == (1 if isinstance(node, sp.Max) else -1):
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
        values = [
            _Evaluation({**self.point, index: sp.Integer(i)}, self.careful, self.terms).of(term)
            for i in indices
        ]
        if isinstance(node, sp.Sum):
            return multiply([sp.Integer(1 if last >= first else -1), add(values)])
        return _power(multiply(values), sp.Integer(1 if last >= first else -1))

    def _integral(self, node: Any) -> Ball:
        """Quadrature takes plain numbers, so the effect of each rounded one is found by moving it."""
        mid, radius = quadrature.integrate(nominal(node), self.point, self.careful)
        for number in node.atoms(Rounded):
            moved = nominal(node.xreplace({number: sp.Add(*number.args)}))
            radius += abs(quadrature.integrate(moved, self.point, self.careful).mid - mid)
        return Ball(mid, radius)

    def _hypergeometric(self, node: Any) -> Ball:
        arguments = [self.of(argument) for argument in (*node.ap, *node.bq, node.argument)]
        _require_moderate(arguments, 20)
        count = len(node.ap)
        return apply(lambda *x: mp.hyper(x[:count], x[count:-1], x[-1]), arguments)

    def _call(self, function: Any, arguments: list[Value]) -> Value:
        exact = not any(isinstance(argument, Ball) for argument in arguments)
        if function in _ELEMENTARY and len(arguments) == 1:
            if exact and (arguments[0] in (0, 1, -1) or function in (sp.Abs, sp.re, sp.im)):
                return self._exactly(function, arguments, _ELEMENTARY[function])
            if function not in (sp.log, sp.Abs):
                _require_moderate(arguments, _LARGEST_ARGUMENT)
            return apply(_ELEMENTARY[function], arguments)
        _require_moderate(
            arguments, _LARGEST_ARGUMENT if function in _CHEAP_WHEN_LARGE else _LARGEST_SPECIAL_ARGUMENT
        )
        numeric = _through_sympy(function)
        return self._exactly(function, arguments, numeric) if exact else apply(numeric, arguments)

    def _exactly(self, function: Any, arguments: list[Value], numeric: Callable[..., Any]) -> Value:
        value = function(*arguments)
        return apply(numeric, arguments) if value.has(function) else self.of(value)


def _require_moderate(arguments: list[Value], size: int) -> None:
    mids = [ball(argument).mid for argument in arguments]
    parts = [part for mid in mids for part in (mid.real, mid.imag) if part]
    if any(abs(part) > size or mp.mag(part) < -_MOST_EXACT_BITS for part in parts):
        raise Indeterminate
    # The singularities of a wider ball could lie a whole period apart, and show no spread.
    if any(isinstance(value, Ball) and MARGIN * value.radius > 1 for value in arguments):
        raise NearDiscontinuity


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
    if not ball(base).is_nonzero and not ball(exponent).mid.real > 0:
        raise NearDiscontinuity
    return apply(mp.power, [base, exponent])
