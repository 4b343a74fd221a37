import pytest
import sympy as sp

import verify
from tests.symbolic.transforms import (
    FOLDED,
    LINE,
    PLANE,
    RIGHT,
    SQUARE,
    TWO_TURNS,
    UNIT,
    WRONG,
    a,
    c,
    u,
    v,
    x,
    y,
)


def check(transform, source, target, over, onto, **options):
    return verify.pushforward(transform, source, target, over=over, onto=onto, seconds=600, **options)


@pytest.mark.parametrize("name", RIGHT)
def test_right_transforms_are_proved(name):
    assert check(*RIGHT[name]).passed


@pytest.mark.parametrize("name", WRONG)
def test_wrong_transforms_are_refuted_with_their_cause(name):
    cause, *change = WRONG[name]
    with pytest.raises(verify.Failure, match=cause):
        check(*change)


@pytest.mark.parametrize("change", [TWO_TURNS, FOLDED], ids=["right", "wrong"])
def test_the_jacobian_decides_nothing_for_a_transform_that_covers_its_image_twice(change):
    with pytest.raises(verify.Undecided):
        check(*change)


def test_the_rounding_of_a_float_is_not_a_failure():
    with pytest.raises(verify.Undecided, match="rounding"):
        check(u * (1 / 3), 1, 3, UNIT, (y, 0, sp.Rational(1, 3)))


def test_assuming_orders_the_parameters():
    uniform = (c + (a - c) * u, 1, 1 / (a - c), UNIT, (y, c, a))
    assert check(*uniform, assuming=c < a).passed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("u", 1, 1, UNIT, LINE), "not a sympy expression"),
        ((u, 1, 1, u, LINE), r"\(symbol, low, high\)"),
        ((u, 1, 1, (u, 1, 0), LINE), "is empty"),
        ((a, 1, 1, (a, -1, 1), LINE), "goes beyond"),
        ((u, 1, 1, UNIT, PLANE), "one dimension"),
        ((u + y, 1, 1, UNIT, LINE), "cannot contain y"),
        ((u, 1, u, UNIT, LINE), "cannot contain u"),
        (([u, v], 1, 1, [UNIT, UNIT], PLANE), "twice"),
        ((u, 1, 1, UNIT, [y > 1, y < 0]), "never holds"),
        ((u, 1, 1, UNIT, "y > 0"), "an inequality such as"),
        (([u, v], 1, 1, SQUARE, [x > 0, sp.Eq(x + y, 1)]), "no volume"),
        (([u, v], 1, 1, SQUARE, x**2 + y**2 < c), "Begin the list with the variables"),
        (([u, v], 1, 1, SQUARE, ([x, y, c], x < y)), "Begin the list with the variables"),
        (([u, v], 1, 1, SQUARE, [*PLANE, c < 1]), "Move it to assuming"),
        (([u, v], 1, 1, SQUARE, [*PLANE, x < u]), "cannot contain u"),
        ((u, sp.eye(2), 1, UNIT, LINE), "not a scalar"),
    ],
)
def test_misuse_is_refused(change, message):
    with pytest.raises(verify.UsageError, match=message):
        check(*change)
