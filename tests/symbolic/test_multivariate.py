import pytest
import sympy as sp

import verify
from tests.symbolic.multivariate import (
    DISC,
    MAPS,
    MISTAKES,
    POLAR,
    half,
    length,
    normal,
    phi,
    r,
    s,
    theta,
    u,
    unit,
    v,
    x,
    y,
)
from verify.symbolic.prove.sign_analysis import SignAnalysis

FAMILIES = [
    "stick-breaking",
    "softmax",
    "ordered in three",
    "polar",
    "to polar",
    "disc",
    "sphere",
    "cholesky",
    "split a rate",
]
p, q = sp.symbols("p q", positive=True)


def check(transform, source, target, over, onto, assuming=()):
    return verify.pushforward(transform, source, target, over=over, onto=onto, assuming=assuming, seconds=600)


@pytest.mark.parametrize("name", MAPS)
def test_right_transforms_are_proved(name):
    assert check(*MAPS[name]).passed


@pytest.mark.parametrize("name", FAMILIES)
def test_a_jacobian_that_is_off_by_one_part_in_a_billion_is_refuted(name):
    transform, source, target, *regions = MAPS[name]
    with pytest.raises(verify.Failure, match="Jacobian: at"):
        check(transform, source, target * (1 + sp.Rational(1, 10**9)), *regions)


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_are_refuted_with_their_cause(name):
    cause, *change = MISTAKES[name]
    with pytest.raises(verify.Failure, match=cause):
        check(*change)


def test_an_uneven_overlap_is_not_proved():
    with pytest.raises(verify.Undecided, match="one-to-one"):
        check(POLAR, 2 * r / (3 * sp.pi), 1 / sp.pi, [(r, 0, 1), (theta, 0, 3 * sp.pi)], DISC)


def test_a_value_on_a_line_refutes_nothing():
    odd = sp.Piecewise((7, sp.Eq(x, y)), (1, True))
    assert check([v, u], 1, odd, unit(u, v), unit(x, y)).passed


@pytest.mark.parametrize(
    "onto",
    [
        sp.And(x >= 0, y >= 0, x + y <= 1),
        [*unit(x, y), sp.And(x + y < 1, x < 2)],
        [x, y, sp.Min(x, y) > 0, 1 - y > x],
        ([x, y], [x > 0, y > 0, x + y < 1]),
        [(x, 0, 1), y > 0, y < 1 - x],
        p + q < 1,
    ],
    ids=str,
)
def test_spellings_of_a_simplex(onto):
    assert check([u, (1 - u) * v], 2 * (1 - u), 2, [u > 0, u < 1, (v, 0, 1)], onto).passed


@pytest.mark.parametrize("onto", [abs(y) < 1, y**2 <= 1, (y > -1) & (y < 1), [(y, -1, 5), y < 1]], ids=str)
def test_spellings_of_an_interval(onto):
    assert check(2 * u - 1, 1, half, [u > 0, u < 1], onto).passed
    with pytest.raises(verify.Failure, match="Support"):
        check(2 * u, 1, half, [u > 0, u < 1], onto)


def test_a_positive_radius_is_a_parameter_and_the_result_names_the_variables():
    result = check([x / s, y / s], 1 / (sp.pi * s**2), 1 / sp.pi, x**2 + y**2 < s**2, u**2 + v**2 < 1)
    assert result.details == ("The variables are taken to be (x, y) for over and (u, v) for onto.",)


def test_an_order_that_was_not_given_refutes_nothing():
    claim, unordered = (
        ([length, sp.atan2(y, x)], 1 / sp.pi, r / sp.pi, DISC),
        (r > 0) & (r < 1) & (abs(phi) < sp.pi),
    )
    with pytest.raises(verify.Undecided, match=r"onto=\[r, phi, \.\.\.\]"):
        check(*claim, unordered)
    assert check(*claim, [r, phi, unordered]).passed


def test_a_pass_names_the_parameters_that_it_cannot_cover():
    c = sp.Symbol("c", real=True)
    plane = [[(t, -sp.oo, sp.oo) for t in pair] for pair in ((u, v), (x, y))]
    assert check([c * u, v], normal(u, v), normal(x / c, y) / abs(c), *plane).details == ("Needs: c != 0.",)


@pytest.mark.parametrize(
    ("expression", "sign"),
    [
        (1 - length, 1),
        (sp.log(x**2 + y**2), -1),
        (x - length, -1),
        (sp.atan2(y, x) - sp.pi, -1),
        (sp.atan2(y, x), 1),
        (sp.atan2(y, x) - 3, None),
        (x + y - 1, None),
        (sp.sqrt(x), None),
        (sp.floor(x) ** 2, None),
        (abs(x) + x, None),
        (sp.Max(x, 0) ** 2, None),
        (u**2, None),  # a parameter may be 0
    ],
    ids=str,
)
def test_signs_on_the_upper_half_disc(expression, sign):
    assert SignAnalysis([1 - x**2 - y**2, y], [x, y]).sign(expression) == sign
