"""Closed forms of integrals, sums and limits. sympy's answers are sometimes wrong, so each is tested."""

import itertools
from contextlib import suppress
from typing import Any

import mpmath as mp
import sympy as sp

from verify.symbolic.critical_points import STEP_FUNCTIONS, critical_points
from verify.symbolic.prove import case_analysis
from verify.symbolic.prove.inequalities import Facts, range_facts, strict_facts
from verify.symbolic.prove.integral_table import tabulated_integral
from verify.symbolic.prove.rewriting import OPERATORS
from verify.symbolic.refute import ball_arithmetic as balls
from verify.symbolic.refute.ball_arithmetic import Ball, Indeterminate
from verify.symbolic.refute.counterexamples import search
from verify.symbolic.refute.evaluation import Point, evaluate
from verify.symbolic.refute.instantiation import differentiate, instances
from verify.symbolic.refute.sample_points import is_moderate, points_in

_TEST_POINTS = 6
# A limit is estimated at two distances, to see whether the values have settled.
_APPROACH = (10**12, 10**18)


class ClosedForms:
    """Replaces operators by closed forms, and remembers which."""

    def __init__(self, region: Any) -> None:
        self.region = region
        self.closed: dict[sp.Expr, sp.Expr] = {}
        self.doubts: list[str] = []

    def close(self, expression: Any) -> Any:
        return differentiate(expression.replace(lambda node: isinstance(node, OPERATORS), self._close_nested))

    def holds_at(self, point: Point) -> bool:
        """Whether the closed forms are borne out at one more point, such as a counterexample."""
        return all(
            _agrees_numerically(operator, form, point)
            for operator, form in self.closed.items()
            if operator.free_symbols <= point.keys() and not is_indefinite(operator)
        )

    def _close_nested(self, operator: Any) -> Any:
        if isinstance(operator, sp.Limit):
            return self._close_one(operator)
        expression = operator.function
        for limit in operator.limits:
            inside = case_analysis.resolve_switches(expression, _within(operator, limit))
            expression = self._close_one(operator.func(inside, limit))
        return expression

    def _close_one(self, operator: Any) -> Any:
        if operator in self.closed or not isinstance(operator, OPERATORS):
            return self.closed.get(operator, operator)
        if isinstance(operator, sp.Integral) and len(operator.limits) == 1:
            form = tabulated_integral(operator, strict_facts(self.region))
            if form is not None:
                return form
        try:
            form = _sympy_form(operator)
        except Exception:  # sympy raises almost anything on input that it cannot handle
            return operator
        if form.func == operator.func or form.has(sp.nan, sp.zoo, sp.AccumBounds):
            return operator
        if not self._is_right(operator, form):
            self.doubts.append(f"sympy gives {form} for {operator}, which a second method does not bear out.")
            return operator
        self.closed[operator] = form
        return form

    def _is_right(self, operator: Any, form: sp.Expr) -> bool:
        if is_indefinite(operator):
            slope = form.diff(operator.variables[0]) - operator.function
            return case_analysis.vanishes(slope, self.region, True)
        if isinstance(operator, (sp.Sum, sp.Product)) and not operator.limits[0].has(sp.oo, -sp.oo):
            return not search(operator, form, self.region, "thorough")
        examples = instances(sp.Tuple(operator, form, self.region))
        for _, (concrete, value, region) in itertools.islice(examples, 2):
            points = filter(is_moderate, points_in(region, sp.Tuple(concrete, value), 8))
            if not all(_agrees_numerically(concrete, value, point) for point in _spread(list(points))):
                return False
        return True


def is_indefinite(expression: sp.Basic) -> bool:
    return any(len(limit) < 3 for integral in expression.atoms(sp.Integral) for limit in integral.limits)


def _spread(points: list[Point]) -> list[Point]:
    """Some simple points for each parameter, which hold the signs, zeros and ties, and a few from the rest."""
    count = _TEST_POINTS * min(3, max(map(len, points), default=1) or 1)
    rest = points[count:]
    return points[:count] + rest[:: len(rest) // 3 + 1]


def _within(operator: Any, limit: sp.Tuple) -> Facts:
    if len(limit) != 3:
        return []
    variable, low, high = limit
    is_discrete = not isinstance(operator, sp.Integral)
    is_inside = variable.is_integer if is_discrete else variable.is_real
    is_upward = (high - low + int(is_discrete)).is_extended_nonnegative
    return range_facts(operator, *limit) if is_inside and is_upward else []


def _sympy_form(operator: Any) -> sp.Expr:
    if isinstance(operator, sp.Integral) and not is_indefinite(operator):
        variable, low, high = operator.limits[0]
        x = sp.Dummy(real=True) if low.is_extended_real and high.is_extended_real else variable
        constant, integrand = operator.function.subs(variable, x).as_independent(x, as_Add=False)
        form = sp.Integral(integrand, (x, low, high)).doit(deep=False)
        return operator if isinstance(form, sp.Integral) else constant * form
    form = operator.doit(deep=False)
    if isinstance(operator, sp.Sum) and operator.function.has(sp.binomial(*operator.limits[0][::-2])):
        # The series terminates, so sympy's conditions for its convergence are needless.
        return form.replace(
            lambda node: node.is_Piecewise and len(node.args) == 2 and node.args[1].expr.has(sp.Sum),
            lambda node: node.args[0].expr,
        )
    return form


def _agrees_numerically(operator: Any, form: sp.Expr, point: Point) -> bool:
    with balls.precision():
        try:
            claimed = balls.ball(evaluate(form, point))
        except Indeterminate:  # undefined here, or infinite: then no finite value may turn up
            with suppress(TypeError):  # a condition on a value that is undefined
                return _at(form, point) not in (sp.oo, -sp.oo) or _estimate(operator, point) is None
            return True
        if (estimate := _estimate(operator, point)) is not None:
            return not balls.is_nonzero(estimate - claimed)
        concrete = _at(operator, point)
        if not _may_escape_numerics(concrete):
            return False
        with suppress(Exception):  # sympy's general answer must at least match its answer for these numbers
            return not balls.is_nonzero(balls.add(evaluate(concrete.doit(), {}), -claimed))
    return False


def _at(expression: sp.Expr, point: Point) -> sp.Expr:
    return expression.subs(point, simultaneous=True)


def _estimate(operator: Any, point: Point) -> Ball | None:
    with suppress(Indeterminate):
        if isinstance(operator, sp.Limit):
            term, variable, end, side = operator.args
            end, way = _at(end, point), -1 if str(side) == "-" else 1
            steps = (sp.sign(end) * n if end.is_infinite else end + sp.Rational(way, n) for n in _APPROACH)
            return _settled([evaluate(term, {**point, variable: step}) for step in steps])
        if isinstance(operator, sp.Integral) or not operator.limits[0].has(sp.oo, -sp.oo):
            return balls.ball(evaluate(operator, point))
        partial = [operator.xreplace({sp.oo: sp.Integer(n), -sp.oo: sp.Integer(-n)}) for n in (35, 70)]
        return _settled([evaluate(series, point) for series in partial])
    return None


def _settled(values: list[Any]) -> Ball | None:
    early, late = map(balls.midpoint, values)
    error = abs(early - late) + mp.mpf(balls.ball(values[1]).rad())
    return balls.estimated(late, error + 1e-12) if error < 1e-7 * max(1, abs(late)) else None


def _may_escape_numerics(operator: Any) -> bool:
    """Whether a finite value is believable although no numerical one was found. A pole in the range is not."""
    if isinstance(operator, sp.Limit) or not isinstance(operator, OPERATORS):
        return True
    variable, low, high = operator.limits[0]
    term = operator.function
    if not isinstance(operator, sp.Integral):
        with suppress(Exception):
            return bool(operator.is_convergent())
        return False
    if term.has(sp.DiracDelta, *STEP_FUNCTIONS):
        return True
    if not (low.is_extended_real and high.is_extended_real):
        return False
    inside = [mark for mark in critical_points(term, variable) if min(low, high) < mark < max(low, high)]
    has_tail = sp.Tuple(low, high).has(sp.oo, -sp.oo)
    oscillates = term.has(sp.sin, sp.cos, sp.besselj, sp.I, sp.sinc)
    return has_tail and oscillates and all(sp.limit(term, variable, mark).is_finite for mark in inside)
