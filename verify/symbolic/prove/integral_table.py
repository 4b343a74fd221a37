"""Gaussian, gamma and beta integrals in closed form. On these sympy is slow, and leaves needless cases."""

import functools
from collections.abc import Callable

import sympy as sp

from verify.symbolic.prove.inequalities import Facts, sign_given

Sign = Callable[[sp.Expr], int | None]


def tabulated_integral(integral: sp.Integral, facts: Facts, sign: Sign | None = None) -> sp.Expr | None:
    """None unless the integral is one of these, and the facts, or `sign`, show that it converges."""
    sign = sign or functools.partial(sign_given, facts=facts)
    variable, *ends = integral.limits[0]
    x, positive = sp.Dummy(real=True), sp.Dummy(positive=True)
    if ends == [-sp.oo, sp.oo]:
        return _gaussian(integral.function.subs(variable, x), x, sign)
    if ends != [0, sp.oo]:
        return None
    integrand = integral.function.subs(variable, positive)
    if integrand.has(sp.log(positive)):
        return _gaussian(integrand.subs(positive, sp.exp(x)) * sp.exp(x), x, sign)
    return _gamma_or_beta(integrand, positive, sign)


def _split(integrand: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Write it as exp(-exponent) * rest."""
    factors = sp.Mul.make_args(sp.expand_power_base(integrand))
    exponent = -sp.Add(*(factor.exp for factor in factors if isinstance(factor, sp.exp)))
    return exponent, sp.Mul(*(factor for factor in factors if not isinstance(factor, sp.exp)))


def _gaussian(integrand: sp.Expr, x: sp.Symbol, sign: Sign) -> sp.Expr | None:
    exponent, rest = _split(integrand)
    if not (exponent.is_polynomial(x) and sp.degree(exponent, x) == 2 and rest.is_polynomial(x)):
        return None
    rate, slope, constant = (exponent.diff(x, k).subs(x, 0) / sp.factorial(k) for k in (2, 1, 0))
    if sign(rate) != 1:
        return None
    centre = -slope / (2 * rate)
    polynomial = rest.subs(x, x + centre).as_poly(x)
    terms = [(sp.Rational(k + 1, 2), weight) for (k,), weight in polynomial.terms() if k % 2 == 0]
    moments = sp.Add(*(weight * sp.gamma(order) / rate**order for order, weight in terms))
    return sp.exp(sp.factor(rate * centre**2 - constant)) * moments


def _gamma_or_beta(integrand: sp.Expr, x: sp.Symbol, sign: Sign) -> sp.Expr | None:
    """Sums of powers of x, times exp(-a - b x**m) or (a + b x**m)**-c. With x**m as the variable, they are Euler's."""
    exponent, rest = _split(integrand)
    weight, rest = rest.as_independent(x, as_Add=False)
    powers: dict[sp.Expr, sp.Expr] = {}
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(rest)):
        powers[base] = powers.get(base, 0) + power
    sums = [b for b, power in powers.items() if b.is_Add and not (power.is_Integer and power >= 0)]
    if len(sums) + exponent.has(x) != 1:
        return None
    binomial = sums[0] if sums else exponent
    constant, varying = binomial.expand().as_independent(x, as_Add=True)
    decay = -powers.pop(sums[0]) if sums else sp.oo
    kernel = _monomials(varying, x)
    terms = _monomials(sp.Mul(*(base**power for base, power in powers.items())), x)
    if not (terms and kernel and len(kernel) == 1) or decay.has(x):
        return None
    (degree,) = kernel
    rate = binomial.diff(x).subs(x, 1) / degree  # not expanded, so that its sign still shows
    total, direction = sp.S.Zero, sign(degree)
    for power, coefficient in terms.items():
        shape = sp.cancel((power + 1) / degree)
        needs = [rate, shape, *([constant, decay - shape] if sums else [])]
        if not direction or any(sign(need) != 1 for need in needs):
            return None
        rest = constant ** (shape - decay) * sp.gamma(decay - shape) / sp.gamma(decay) if sums else 1
        total += coefficient * sp.gamma(shape) / rate**shape * rest / (direction * degree)
    return weight * sp.exp(-exponent if sums else -constant) * total


def _monomials(expression: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr] | None:
    """The coefficient of each power of x, if that is all there is."""
    found: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(expression.expand(power_exp=False)):
        coefficient, rest = sp.factor_terms(term).as_independent(x, as_Add=False)
        base, power = (x, sp.S.Zero) if (rest := sp.powsimp(rest)) == 1 else rest.as_base_exp()
        if base != x or power.has(x):
            return None
        found[power] = found.get(power, 0) + coefficient
    return found
