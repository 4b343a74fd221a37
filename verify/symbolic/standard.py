"""Gaussian and gamma integrals in closed form. On these sympy is slow, and leaves needless cases."""

import sympy as sp

from verify.symbolic.inequalities import Facts, sign_given


def standard_integral(integral: sp.Integral, facts: Facts) -> sp.Expr | None:
    """None unless the integral is one of these, and the facts show that it converges."""
    variable, *ends = integral.limits[0]
    x, positive = sp.Dummy(real=True), sp.Dummy(positive=True)
    if ends == [-sp.oo, sp.oo]:
        return _gaussian(integral.function.subs(variable, x), x, facts)
    if ends != [0, sp.oo]:
        return None
    integrand = integral.function.subs(variable, positive)
    if integrand.has(sp.log(positive)):
        return _gaussian(integrand.subs(positive, sp.exp(x)) * sp.exp(x), x, facts)
    return _gamma(integrand, positive, facts)


def _split(integrand: sp.Expr, x: sp.Symbol, degree: int) -> tuple[list[sp.Expr], sp.Expr]:
    """Write it as rest * exp(-polynomial), and give the coefficients from the highest down, if there are any."""
    factors = sp.Mul.make_args(sp.expand_power_base(integrand))
    exponent = -sp.Add(*(factor.exp for factor in factors if isinstance(factor, sp.exp)))
    rest = sp.Mul(*(factor for factor in factors if not isinstance(factor, sp.exp)))
    if not exponent.is_polynomial(x) or sp.degree(exponent, x) != degree:
        return [], rest
    return [exponent.diff(x, k).subs(x, 0) / sp.factorial(k) for k in range(degree, -1, -1)], rest


def _gaussian(integrand: sp.Expr, x: sp.Symbol, facts: Facts) -> sp.Expr | None:
    coefficients, rest = _split(integrand, x, 2)
    if not (coefficients and rest.is_polynomial(x) and sign_given(coefficients[0], facts) == 1):
        return None
    rate, slope, constant = coefficients
    centre = -slope / (2 * rate)
    terms = [
        (sp.Rational(k + 1, 2), weight)
        for (k,), weight in rest.subs(x, x + centre).as_poly(x).terms()
        if k % 2 == 0
    ]
    moments = sp.Add(*(weight * sp.gamma(order) / rate**order for order, weight in terms))
    return sp.exp(sp.factor(rate * centre**2 - constant)) * moments


def _gamma(integrand: sp.Expr, x: sp.Symbol, facts: Facts) -> sp.Expr | None:
    coefficients, rest = _split(integrand, x, 1)
    weight, power = sp.powsimp(rest).as_independent(x, as_Add=False)
    base, exponent = (x, sp.S.Zero) if power == 1 else power.as_base_exp()
    if not coefficients or base != x or exponent.has(x):
        return None
    (rate, constant), shape = coefficients, exponent + 1
    if sign_given(rate, facts) != 1 or sign_given(shape, facts) != 1:
        return None
    return weight * sp.exp(-constant) * sp.gamma(shape) / rate**shape
