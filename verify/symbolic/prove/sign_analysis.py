"""The sign that an expression has almost everywhere on a region.

A nonzero analytic function vanishes on a null set, so x**2 + y**2 counts as positive. That holds for the
variables only: a claim must hold for every value of its parameters.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from sympy.core.function import Application

from verify.symbolic.prove.factorization import factors, is_power, is_root, masked, terms
from verify.symbolic.prove.inequalities import contradictory, sign_given, sinusoid_sign
from verify.symbolic.prove.normal_form import ANALYTIC, ANGLES, INVERSES, NormalForm, NotReal, sine_and_cosine

# The rules for exp and log undo each other, so nested comparisons must end somewhere.
_MOST_NESTED = 4
_RANGES = {
    **dict.fromkeys((sp.sin, sp.cos, sp.erf), (-1, 1)),
    **dict.fromkeys((sp.asin, sp.atan), (-sp.pi / 2, sp.pi / 2)),
    sp.acos: (0, sp.pi),
    sp.atan2: (-sp.pi, sp.pi),
}


@functools.lru_cache(maxsize=4096)
def _polynomial_sign(goal: sp.Expr, facts: tuple[sp.Expr, ...]) -> int | None:
    sign = next((sign for sign in (1, -1) if contradictory(facts, -sign * goal)), None)
    # Elimination settles every linear question, and is much faster than a change of variables.
    terms = (term for part in (goal, *facts) for term in sp.Add.make_args(part) if not term.is_number)
    is_linear = all(term.as_independent(*term.free_symbols)[1].is_Symbol for term in terms)
    return sign if sign or is_linear else sign_given(goal, facts)


class SignAnalysis(NormalForm):
    """`facts` are positive on the region. `self.facts` are simpler, and describe it too if `is_complete`."""

    def __init__(self, facts: Iterable[sp.Expr], variables: Iterable[sp.Symbol]) -> None:
        super().__init__()
        self.variables, self.is_complete = set(variables), True
        self.facts: list[sp.Expr] = []
        self._signs: dict[sp.Expr, int | None] = {}
        self._depth = 0
        for fact in sorted(sp.ordered(set(facts)), key=lambda fact: not fact.is_polynomial()):
            self._assume(fact)
        # Two bounds with a root, as in -sqrt(1 - x**2) < y < sqrt(1 - x**2), multiply to one without.
        rooted = [fact for fact in self.facts if any(map(is_root, fact.atoms(sp.Pow)))]
        for one, other in itertools.combinations(rooted, 2):
            if (both := (one * other).expand()).is_polynomial():
                self.facts.append(both)

    def _assume(self, fact: sp.Expr) -> None:
        try:
            fact = self._essential(fact)
            if simpler := next(self._comparisons(fact), None):
                fact = self._essential(simpler)
        except NotReal:
            self.is_complete = False
            return
        if fact != 1:
            self.facts.append(fact)
            self._signs = {key: sign for key, sign in self._signs.items() if sign}
            self.forget()

    def _essential(self, fact: sp.Expr) -> sp.Expr:
        """The expanded product of the factors whose sign is not known yet."""
        pairs = factors(self.simplify(fact))
        unknown = (self._of_power(base, count) or base ** (2 - count % 2) for base, count in pairs)
        return sp.Add(*terms(sp.Mul(*unknown)))

    def sign(self, expression: sp.Expr) -> int | None:
        if expression not in self._signs:
            self._signs[expression] = None  # a rule that leads back here proves nothing
            with suppress(NotReal):
                self._signs[expression] = self._of_product(self.simplify(expression))
        return self._signs[expression]

    def _of_product(self, expression: sp.Expr) -> int | None:
        known, unknown = 1, []
        for base, count in factors(expression):
            if sign := self._of_power(base, count):
                known *= sign
            else:
                unknown.append(base ** (2 - count % 2))
        if len(unknown) > 1:  # such as (1 - x) (1 + x), on a disc
            return known * (self._from_facts(sp.Add(*terms(sp.Mul(*unknown)))) or 0) or None
        return None if unknown else known

    def _of_power(self, base: sp.Expr, count: int) -> int | None:
        inner = base.args[0] if isinstance(base, sp.Abs) else base
        is_nonzero = count < 0 or inner.is_zero is False or self._varies(inner)
        if is_nonzero and base != 0 and (count % 2 == 0 or inner is not base):
            return 1
        key = sp.Tuple(base)
        if key not in self._signs:
            self._signs[key] = None
            self._signs[key] = self._of_factor(base)
        sign = self._signs[key]
        return sign and sign ** (count % 2)

    def _varies(self, expression: sp.Expr) -> bool:
        """Whether it has no constant stretch. A sum of angles can have one, as atan(x) + atan(1 / x) does."""
        calls = [call for call in expression.atoms(Application) if call.has(*self.variables)]
        angles = [call for call in calls if isinstance(call, ANGLES)]
        hides = len(angles) > 1 or not all(isinstance(call, ANALYTIC) for call in calls)
        return bool(expression.free_symbols & self.variables) and not hides

    def _of_factor(self, factor: sp.Expr) -> int | None:
        if factor.is_positive or factor.is_negative:
            return 1 if factor.is_positive else -1
        if is_power(factor):
            return 1 if isinstance(factor, sp.exp) else self.sign(factor.base)
        if isinstance(factor, sp.gamma):  # its argument was found positive
            return 1
        if isinstance(factor, (sp.sin, sp.cos)) and (sign := sinusoid_sign(factor, self._is_between)):
            return sign
        if factor.is_Add and (signs := set(map(self._of_product, factor.args))) in ({1}, {-1}):
            return signs.pop()
        if sign := self._from_facts(factor):
            return sign
        if self._depth >= _MOST_NESTED:
            return None
        self._depth += 1
        try:
            known = filter(None, map(self.sign, self._comparisons(factor)))
            return next(known, None) or self._by_bounds(factor)
        finally:
            self._depth -= 1

    def _is_between(self, value: sp.Expr, low: Any, high: Any) -> bool:
        return self.sign(value - low) == 1 and self.sign(high - value) == 1

    def _from_facts(self, polynomial: sp.Expr) -> int | None:
        """With each kernel as one more unknown, of which only the range is known."""
        symbols = set(polynomial.free_symbols)
        for fact in self.facts * len(self.facts):
            symbols |= fact.free_symbols if fact.free_symbols & symbols else set()
        hidden, back = masked(polynomial, *(fact for fact in self.facts if fact.free_symbols & symbols))
        for symbol, kernel in back.items():
            if kernel.func in _RANGES and self._varies(kernel.args[0]):
                low, high = _RANGES[kernel.func]
                hidden += [symbol - low, high - symbol]
            if kernel != polynomial and (sign := self._of_power(kernel, 1)):
                hidden.append(sign * symbol)
        numbers = {symbol: kernel for symbol, kernel in back.items() if kernel.is_number}
        goal, *facts = (part.xreplace(numbers) for part in hidden)
        return _polynomial_sign(goal, tuple(fact for fact in facts if not fact.is_number))

    def _solved(self, factor: sp.Expr) -> Iterator[tuple[Any, sp.Expr, int]]:
        """Each way to write it as a positive multiple of sign * (kernel - level)."""
        (hidden,), back = masked(factor)
        for symbol, kernel in reversed(back.items()):
            slope = hidden.diff(symbol)
            is_linear = not (kernel.is_number or slope == 0 or slope.has(symbol))
            if is_linear and (sign := self.sign(slope.xreplace(back))):
                yield kernel, (-hidden.subs(symbol, 0) / slope).xreplace(back), sign

    def _comparisons(self, factor: sp.Expr) -> Iterator[sp.Expr]:
        """Expressions of the same sign, from applying an increasing function to a kernel and its level."""
        for kernel, level, sign in self._solved(factor):
            if kernel.func in INVERSES:
                yield sign * (kernel.args[0] - INVERSES[kernel.func](level))
            elif is_power(kernel) and self.sign(level) == 1:
                gap = kernel.base - level**kernel.exp.q if is_root(kernel) else sp.log(kernel / level)
                yield sign * gap

    def _by_bounds(self, factor: sp.Expr) -> int | None:
        """Conditions that are sufficient for a sign, but not necessary."""
        (hidden,), back = masked(factor)
        for symbol, kernel in back.items():  # a + b sqrt(c) has the sign of its larger term
            if is_root(kernel) and kernel.exp.q == 2 and sp.degree(hidden, symbol) == 1:
                a, b = hidden.subs(symbol, 0).xreplace(back), hidden.diff(symbol).xreplace(back)
                if larger := self.sign(a**2 - b**2 * kernel.base):
                    return self.sign(a if larger > 0 else b)
        for kernel, level, sign in self._solved(factor):
            if isinstance(kernel, ANGLES) and (side := self._side_of_angle(*sine_and_cosine(kernel), level)):
                return sign * side
            is_falling = isinstance(kernel, sp.cos) and self.sign(sp.sin(kernel.args[0])) == 1
            if is_falling and (side := self.sign(sp.acos(level) - sp.acos(kernel))):
                return sign * side
        return None

    def _side_of_angle(self, sine: sp.Expr, cosine: sp.Expr, level: sp.Expr) -> int | None:
        """The sign of angle - level. For a level in (0, pi), sin(angle - level) < 0 puts the angle below it."""
        if level == 0:
            return self.sign(sine)
        side = self.sign(level)
        if not side or self.sign(sp.pi - side * level) != 1:
            return None
        turned = self.sign(sine * sp.cos(level) - cosine * sp.sin(level))
        if -side in (turned, self.sign(sine)):
            return -side
        if self.sign(side * level - sp.pi / 2) == 1 == self.sign(cosine):
            return -side
        return side if turned == self.sign(sine) == side else None
