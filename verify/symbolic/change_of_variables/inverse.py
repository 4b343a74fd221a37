"""A guess at the inverse of a transform, by solving for one variable after another.

Every choice of branch is made at one sample point, so nothing here is trusted: the caller proves the guess.
"""

from contextlib import suppress
from typing import Any

import sympy as sp

from verify.symbolic.change_of_variables.region import Cell
from verify.symbolic.prove.factorization import factors, is_power, is_root, masked
from verify.symbolic.prove.normal_form import (
    ANGLES,
    INVERSES,
    NormalForm,
    NotReal,
    definition,
    sine_and_cosine,
)
from verify.symbolic.refute.evaluation import Point

_DIGITS = 50
# Far above the rounding at that precision, and far below any value at a typical point.
_ZERO = 1e-25
# Each layer of a formula takes one step, and the rules for exp and log could go round for ever.
_MOST_STEPS = 8
# Orders of elimination multiply, and those after the simplest few rarely do better.
_MOST_ALTERNATIVES = 3


def guess_inverse(transform: sp.Tuple, cell: Cell, new: list[sp.Symbol], point: Point) -> sp.Tuple | None:
    """The variables of the cell, in its order, as functions of the new ones."""
    solver = _Elimination(point)
    values = [solver.name(part) for part in transform]
    parts = transform.replace(lambda node: isinstance(node, (sp.tan, sp.cot, sp.sec, sp.csc)), definition)
    old = [span.variable for span in cell]
    # An angle is found from its sine and cosine, which are algebraic unknowns.
    sinusoids: dict[sp.Expr, sp.Dummy] = {}
    circles, angles = [], []
    for angle in sp.ordered(
        {sinusoid.args[0] for sinusoid in parts.atoms(sp.sin, sp.cos) if sinusoid.has(*old)}
    ):
        sine, cosine = solver.name(sp.sin(angle)), solver.name(sp.cos(angle))
        sinusoids |= {sp.sin(angle): sine, sp.cos(angle): cosine}
        circles.append(sine**2 + cosine**2 - 1)
        middle = _middle(angle, cell)
        s, c = sp.sin(middle), sp.cos(middle)
        angles.append(middle + sp.atan2(sine * c - cosine * s, cosine * c + sine * s) - angle)
    equations = [part.xreplace(sinusoids) - value for part, value in zip(parts, values, strict=True)]
    unknowns = [*sinusoids.values(), *old]
    first = solver.solve(equations + circles, unknowns)
    # A sum that all parts share, such as the squared radius, may be easier to find than the variables.
    shared = set.intersection(*(part.atoms(sp.Add) for part in parts))
    for total in sp.ordered(total for total in shared if len(total.free_symbols & set(old)) > 1):
        if first is None:
            name = solver.name(total)
            named = [equation.xreplace({total: name}) for equation in equations]
            first = solver.solve([*named, *circles, total.xreplace(sinusoids) - name], [*unknowns, name])
    if first is None:
        return None
    second = solver.solve([angle.xreplace(first) for angle in angles], [x for x in old if x not in first])
    if second is None:
        return None
    inverse = sp.Tuple(*old).xreplace(first).xreplace(second)
    if inverse.has(*unknowns):
        return None
    return inverse.xreplace(dict(zip(values, new, strict=True)))


def _middle(angle: sp.Expr, cell: Cell) -> sp.Expr:
    """The middle of the angle's range, or a right angle near it if a turn about that still covers the range."""
    middle = start = angle
    for span in reversed(cell):
        middle, start = middle.subs(span.variable, span.point()), start.subs(span.variable, span.low)
    if not middle.is_number:
        return middle if (middle - start).is_number else sp.S.Zero
    right = round(float(2 * middle / sp.pi)) * sp.pi / 2
    return middle if (abs(right - middle) + abs(start - middle) - sp.pi).is_positive else right


class _Elimination(NormalForm):
    def __init__(self, point: Point) -> None:
        super().__init__()
        self.point = {symbol: value.evalf(_DIGITS) for symbol, value in point.items()}

    def name(self, expression: sp.Expr) -> sp.Dummy:
        symbol = sp.Dummy(f"y{len(self.point)}", real=True)
        self.point[symbol] = self._value(expression)
        return symbol

    def _value(self, expression: sp.Expr) -> Any:
        return expression.xreplace(self.point).evalf(_DIGITS)

    def _is_zero(self, expression: sp.Expr) -> bool:
        size = abs(self._value(expression))
        return bool(size.is_comparable and size < _ZERO)

    def sign(self, expression: sp.Expr) -> int | None:
        value = self._value(expression)
        return int(sp.sign(value)) if value.is_comparable and abs(value) > _ZERO else None

    def solve(self, equations: list[sp.Expr], unknowns: list[sp.Symbol]) -> dict[sp.Symbol, sp.Expr] | None:
        if not equations:
            return {}
        with suppress(NotReal):
            equations = [self._vanishing_factor(equation) for equation in equations]
            steps = [(equation, x) for equation in equations for x in unknowns if equation.has(x)]
            steps.sort(key=lambda step: (len(step[0].free_symbols & set(unknowns)), sp.count_ops(step[0])))
            solved = ((*step, value) for step in steps if (value := self._isolate(*step)) is not None)
            for _, (equation, x, value) in zip(range(_MOST_ALTERNATIVES), solved, strict=False):
                others = [other.xreplace({x: value}) for other in equations if other != equation]
                if (rest := self.solve(others, unknowns)) is not None:
                    return {x: self.simplify(value.xreplace(rest)), **rest}
        return None

    def _vanishing_factor(self, equation: sp.Expr) -> sp.Expr:
        pairs = factors(self.simplify(equation))
        return next((base for base, count in pairs if count > 0 and self._is_zero(base)), sp.S.Zero)

    def _isolate(self, equation: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
        for _ in range(_MOST_STEPS):
            hidden, back, holders = _dependence(equation, x)
            if len(holders) != 1:
                simpler = _fewer_kernels(hidden, back, holders)
            elif (value := self._root(hidden, holders[0], back)) is None or holders[0] == x:
                return value
            else:
                simpler = _peeled(back[holders[0]], value)
            if simpler is None:
                break
            equation = self._vanishing_factor(simpler)
        return None

    def _root(self, hidden: sp.Expr, unknown: sp.Symbol, back: dict[sp.Dummy, sp.Expr]) -> sp.Expr | None:
        """Of a polynomial that is linear, quadratic or a pure power."""
        first, *middle, last = (c.xreplace(back) for c in sp.Poly(hidden, unknown).all_coeffs())
        if not any(middle):
            ratio = -last / first
            root = ((self.sign(ratio) or 1) * ratio) ** sp.Rational(1, len(middle) + 1)
            roots = [root, -root]
        elif len(middle) == 1:
            root = sp.sqrt(middle[0] ** 2 - 4 * first * last)
            roots = [(sign * root - middle[0]) / (2 * first) for sign in (1, -1)]
        else:
            return None
        return next((self.simplify(r) for r in roots if self._is_zero(r - unknown.xreplace(back))), None)


def _dependence(equation: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, dict[sp.Dummy, sp.Expr], list[sp.Symbol]]:
    """The masked equation, the way back, and the symbols through which it depends on x."""
    (hidden,), back = masked(equation)
    return hidden, back, [s for s in (x, *back) if hidden.has(s) and s.xreplace(back).has(x)]


def _peeled(kernel: Any, value: sp.Expr) -> sp.Expr | None:
    """The equation kernel = value, without the kernel's outer function."""
    if isinstance(kernel, ANGLES):
        sine, cosine = sine_and_cosine(kernel)
        return sine * sp.cos(value) - cosine * sp.sin(value)
    if is_root(kernel):
        return kernel.base - value**kernel.exp.q
    if is_power(kernel):
        return sp.log(kernel) - sp.log(value)
    return kernel.args[0] - INVERSES[kernel.func](value) if kernel.func in INVERSES else None


def _fewer_kernels(
    hidden: sp.Expr, back: dict[sp.Dummy, sp.Expr], holders: list[sp.Symbol]
) -> sp.Expr | None:
    """Square away a root, or exponentiate a sum of logarithms."""
    kernels = [holder.xreplace(back) for holder in holders]
    for holder, kernel in reversed(list(zip(holders, kernels, strict=True))):
        if is_root(kernel) and sp.degree(hidden, holder) == 1:
            return _peeled(kernel, (-hidden.subs(holder, 0) / hidden.diff(holder)).xreplace(back))
    if kernels and all(isinstance(kernel, sp.log) for kernel in kernels):
        return sp.exp((hidden / hidden.diff(holders[0])).xreplace(back)) - 1
    return None
