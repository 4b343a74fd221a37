"""FLINT and sympy choose the same branches, and a ball holds every value that it may stand for."""

import flint
import mpmath as mp
import pytest
import sympy as sp

from verify.symbolic.floats import Rounded
from verify.symbolic.refute import ball_arithmetic as balls
from verify.symbolic.refute.evaluation import evaluate

z = sp.Symbol("z")
NAMES = (
    "exp log sqrt cbrt tan coth asin acos atan asinh acosh atanh arg gamma loggamma erf erfc erfi LambertW"
)
ON_AND_OFF_CUTS = sp.sympify("2, 1/3, -1/3, -7/3, 2*I, -2*I, I/3, -I/3, -1 + I, 1 - 4*I")


@pytest.mark.parametrize("name", NAMES.split())
def test_a_ball_holds_sympys_value_and_knows_when_it_is_real(name):
    function = getattr(sp, name)
    for value in ON_AND_OFF_CUTS:
        with balls.precision(30):
            found = balls.ball(evaluate(function(z), {z: value}))
        with balls.precision(90):
            expected = function(value).evalf(90)
            assert found.overlaps(balls.around(mp.mpc(*expected.as_real_imag()), 1e-80)), value
        assert found.rad() < 1e-20
        assert balls.is_real(found) or not expected.is_real


@pytest.mark.parametrize("function", [sp.exp, sp.sqrt, sp.gamma, sp.LambertW])
def test_a_rounded_number_stands_for_its_whole_range(function):
    error = sp.Rational(1, 100)
    with balls.precision():
        found = evaluate(function(z), {z: Rounded(2, error)})
        assert all(found.contains(evaluate(function(z), {z: end})) for end in (2 - error, 2 + error))
    assert float(balls.show(found)) == pytest.approx(float(function(2)), rel=5e-8)


@pytest.mark.parametrize(
    "function", [sp.floor, sp.arg, sp.sign, lambda x: 1 / x, lambda x: sp.log(sp.I * x - 1)]
)
def test_a_jump_inside_a_ball_gives_no_value(function):
    with pytest.raises(balls.Indeterminate), balls.precision():
        evaluate(function(Rounded(1, sp.Rational(1, 10**9)) * z - 1), {z: sp.S.One})


def test_the_precision_is_restored_after_an_error():
    before = flint.ctx.prec, mp.mp.prec
    with pytest.raises(balls.Indeterminate), balls.precision(200):
        evaluate(1 / z, {z: sp.S.Zero})
    assert (flint.ctx.prec, mp.mp.prec) == before
