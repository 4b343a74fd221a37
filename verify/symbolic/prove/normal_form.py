"""A normal form for real expressions on a region, which splits roots, powers and logarithms of products.

Each rule holds for positive factors only, so it asks `sign` first. The value is kept almost everywhere.
"""

import itertools
from abc import ABC, abstractmethod
from typing import Any

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from verify.symbolic.floats import Rounded
from verify.symbolic.prove import rewriting
from verify.symbolic.prove.factorization import factors, is_power, product, terms

ANGLES = (sp.atan2, sp.atan, sp.asin, sp.acos)
# The functions of the normal form that are analytic off a closed null set.
ANALYTIC = (sp.exp, sp.log, sp.sin, sp.cos, sp.erf, sp.erfinv, *ANGLES)
# Increasing functions, each with its inverse.
INVERSES = {sp.log: sp.exp, sp.erf: sp.erfinv, sp.erfinv: sp.erf}
# Larger prime factors of a constant stay together, because factoring a long decimal can take minutes.
_LARGEST_PRIME = 1000
_DEFINITIONS: dict[Any, Any] = {
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.acot: lambda x: sp.atan(1 / x),
    sp.atanh: lambda x: sp.log((1 + x) / (1 - x)) / 2,
    sp.asinh: lambda x: sp.log(x + sp.sqrt(x**2 + 1)),
    sp.acosh: lambda x: sp.log(x + sp.sqrt(x - 1) * sp.sqrt(x + 1)),
    sp.erfc: lambda x: 1 - sp.erf(x),
    sp.beta: lambda a, b=None: sp.gamma(a) * sp.gamma(b or a) / sp.gamma(a + (b or a)),
    sp.factorial: lambda x: sp.gamma(x + 1),
    sp.loggamma: lambda x: sp.log(sp.gamma(x)),
}


class NotReal(Exception):
    """The argument is a part of the expression that is not known to be real throughout the region."""


def sine_and_cosine(angle: Any) -> tuple[sp.Expr, sp.Expr]:
    """Of one of `ANGLES`, up to a positive factor."""
    x = angle.args[0]
    if isinstance(angle, (sp.atan2, sp.atan)):
        return (*angle.args, sp.S.One)[:2]
    return (x, sp.sqrt(1 - x**2)) if isinstance(angle, sp.asin) else (sp.sqrt(1 - x**2), x)


def definition(node: Any) -> Any:
    """The same value in terms of exp, log, sin, cos, erf and gamma."""
    if isinstance(node, HyperbolicFunction):
        x = sp.Dummy()
        return node.func(x).rewrite(sp.exp).xreplace({x: node.args[0]})
    return _DEFINITIONS[node.func](*node.args) if node.func in _DEFINITIONS else node


class NormalForm(ABC):
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._simplified: dict[sp.Expr, sp.Expr] = {}
        self._rewritten: dict[sp.Expr, sp.Expr] = {}

    @abstractmethod
    def sign(self, expression: sp.Expr) -> int | None:
        """1 or -1, if the expression is known to be real and of that sign."""

    def simplify(self, expression: sp.Expr) -> sp.Expr:
        if expression not in self._simplified:
            gathered = self._powers_gathered(product(factors(self._rewrite(expression))))
            merged = self._conjugates_merged(gathered)
            self._simplified[expression] = product(factors(merged))  # merged roots leave new sums to factor
        return self._simplified[expression]

    def _conjugates_merged(self, expression: sp.Expr) -> sp.Expr:
        """Such as |sin(x)| for sqrt(1 - cos(x)) sqrt(1 + cos(x))."""

        def is_irrational(total: sp.Expr) -> bool:
            return total.is_Add and (total.has(sp.sin, sp.cos) or any(map(is_power, total.atoms(sp.Pow))))

        roots = [
            f for f in sp.Mul.make_args(expression) if f.is_Pow and is_power(f) and is_irrational(f.base)
        ]
        for one, other in itertools.combinations(roots, 2):
            if one.exp == other.exp:
                both = factors(sp.Add(*terms(one.base * other.base)))
                if not any(is_irrational(base) for base, _ in both):
                    return self.simplify(expression / one / other * self._rewrite(product(both) ** one.exp))
        return expression

    def are_equal(self, left: sp.Expr, right: sp.Expr) -> bool:
        try:
            return self.simplify(left - right) == 0
        except NotReal:
            return False

    def _powers_gathered(self, expression: sp.Expr) -> sp.Expr:
        """Add up the exponents of each base, if some cancel. That is how two densities cancel."""
        powers: dict[sp.Expr, list[sp.Expr]] = {}
        for factor in sp.Mul.make_args(expression):
            powers.setdefault(factor.as_base_exp()[0], []).append(factor)
        for base, group in powers.items():
            total = sp.Add(*(factor.as_base_exp()[1] for factor in group))
            if len(group) > 1 and not total.is_polynomial():
                parts = [part for part in terms(self.simplify(total)) if part != 0]
                if len(parts) < len(group):
                    powers[base] = [base**part for part in parts]
        return sp.Mul(*itertools.chain(*powers.values()))

    def _rewrite(self, node: Any) -> sp.Expr:
        if node not in self._rewritten:
            self._rewritten[node] = self._rule(node)
        return self._rewritten[node]

    def _rule(self, node: Any) -> sp.Expr:
        if node.is_Atom or isinstance(node, Rounded):
            return self._require(node, node.is_real)
        if node.is_Add:
            return sp.Add(*(self._powers_gathered(self._rewrite(term)) for term in node.args))
        if node.is_Mul:
            return sp.Mul(*map(self._rewrite, node.args))
        if isinstance(node, sp.exp):
            return self._exponential(self.simplify(node.exp))
        if node.is_Pow:
            exponent = self.simplify(node.exp)
            if exponent.is_Integer:
                return self._rewrite(node.base) ** exponent
            powers = itertools.product(self._positive_factors(node.base, node), terms(exponent))
            return sp.Mul(*(base ** (count * term) for (base, count), term in powers))
        if isinstance(node, sp.log):
            pairs = self._positive_factors(node.args[0], node)
            return sp.Add(*(count * sp.log(base) for base, count in pairs))
        if isinstance(node, sp.Abs):
            parts = factors(self.simplify(node.args[0]))
            return sp.Mul(*(self._modulus(base) ** count for base, count in parts))
        if (defined := definition(node)) != node:
            return self._rewrite(defined)
        if isinstance(node, (*ANALYTIC, sp.gamma, sp.Mod)):
            return self._call(node)
        return self._require(node, node.is_real)

    def _require(self, node: sp.Expr, is_real: Any) -> sp.Expr:
        if not is_real:
            raise NotReal(node)
        return node

    def _modulus(self, base: sp.Expr) -> sp.Expr:
        return sign * base if (sign := self.sign(base)) else sp.Abs(base)

    def _positive_factors(self, expression: sp.Expr, node: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        """Positive bases, with exponents, whose product is the expression."""
        pairs: list[tuple[sp.Expr, Any]] = []
        rest = sp.S.One
        for base, count in factors(self.simplify(expression)):
            if is_power(base):
                inner, exponent = (sp.E, base.exp) if isinstance(base, sp.exp) else base.args
                pairs.append((inner, count * exponent))
            elif base.is_Rational and base:
                primes = sp.factorrat(abs(base), limit=_LARGEST_PRIME)
                pairs += [(sp.Integer(prime), count * times) for prime, times in primes.items()]
                rest *= sp.sign(base) ** count
            elif sign := 1 if isinstance(base, sp.Abs) else self.sign(base):
                pairs.append((sign * base, count))
                rest *= sign ** (count % 2)
            else:
                pairs.append((sp.Abs(base), count - count % 2))
                rest *= base ** (count % 2)
        self._require(node, self.sign(rest) == 1)
        return [*pairs, (sp.Add(*terms(rest)), sp.S.One)]

    def _exponential(self, exponent: sp.Expr) -> sp.Expr:
        powers = []
        for term in terms(exponent):
            logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
            is_a_power = len(logs) == 1 and not (term / logs[0]).has(sp.log)
            powers.append(logs[0].args[0] ** (term / logs[0]) if is_a_power else sp.exp(term))
        return sp.Mul(*powers)

    def _call(self, node: Any) -> sp.Expr:
        arguments = [self.simplify(argument) for argument in node.args]
        x = arguments[0]
        if isinstance(node, (sp.sin, sp.cos)):
            return self._sinusoid(node.func, sp.Add(*terms(x)))
        if isinstance(node, sp.Mod):
            return self._wrapped(node, *arguments)
        call = node.func(*arguments)
        if call.func != node.func:
            return self._rewrite(call)
        if isinstance(call, (sp.asin, sp.acos, sp.erfinv)):
            self._require(node, self.sign(1 - x**2) == 1)
        elif isinstance(call, sp.gamma):
            self._require(node, self.sign(x) == 1)
            return sp.expand_func(sp.gamma(x.expand()))
        return self._angle(call) if isinstance(call, ANGLES) else call

    def _sinusoid(self, sinusoid: Any, angle: sp.Expr) -> sp.Expr:
        if angle.is_Add:
            first, rest = angle.as_two_terms()
            shifted = sp.cos(rest) if sinusoid is sp.sin else -sp.sin(rest)
            other = sp.sin(rest) if sinusoid is sp.sin else sp.cos(rest)
            return self._rewrite(sp.sin(first) * shifted + sp.cos(first) * other)
        value = sp.expand_trig(sinusoid(angle)) if angle.has(*ANGLES) else sinusoid(angle)
        return value if value.func == sinusoid and value.args == (angle,) else self._rewrite(value)

    def _angle(self, call: Any) -> sp.Expr:
        """An angle in (-pi, pi) is the only one there whose sine and cosine are in that positive ratio."""
        sine, cosine = sine_and_cosine(call)
        inner = list(sp.ordered({sinusoid.args[0] for sinusoid in call.atoms(sp.sin, sp.cos)}))
        for weights in itertools.product((1, -1, 0), repeat=len(inner)) if 0 < len(inner) < 3 else ():
            for start in (0, sp.pi / 2):
                guess = start + sp.Add(*(w * angle for w, angle in zip(weights, inner, strict=True)))
                if not self.are_equal(sine * sp.cos(guess), cosine * sp.sin(guess)):
                    continue
                for angle in (guess + turn * sp.pi for turn in (0, -1, 1, -2, 2)):
                    margins = sine * sp.sin(angle) + cosine * sp.cos(angle), sp.pi - angle, sp.pi + angle
                    if all(self.sign(margin) == 1 for margin in margins):
                        return angle
        return call

    def _wrapped(self, node: Any, value: sp.Expr, period: sp.Expr) -> sp.Expr:
        """atan2(y, x) modulo a turn is pi + atan2(-y, -x)."""
        angle = self.simplify(2 * sp.pi * value / period)
        if not (isinstance(angle, sp.atan2) and self.sign(period) == 1):
            return self._require(node, node.is_real)
        return self._rewrite(period * (sp.pi + sp.atan2(-angle.args[0], -angle.args[1])) / (2 * sp.pi))


def is_one(ratio: sp.Expr) -> bool:
    return ratio == 1 or rewriting.vanishes(ratio - 1, False)
