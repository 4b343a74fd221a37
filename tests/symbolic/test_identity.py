import json
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp

import verify
from tests.symbolic.catalogue import FALSE, NEVER_PROVED, NEVER_REFUTED, TRUE, a, k, x, y, z
from verify.symbolic.equality import refute_or_prove
from verify.symbolic.prove.integral_table import tabulated_integral


def outcome(*sides, **options):
    try:
        return verify.identity(*sides, **options)
    except (verify.Failure, verify.Undecided) as error:
        return error.result


@pytest.mark.parametrize("name", TRUE)
def test_true_identities_are_proved(name):
    assert verify.identity(*TRUE[name], seconds=600).passed


@pytest.mark.parametrize("name", FALSE)
def test_false_identities_are_refuted(name):
    with pytest.raises(verify.Failure, match="left side is"):
        verify.identity(*FALSE[name], seconds=600)


@pytest.mark.parametrize("name", NEVER_REFUTED)
def test_hard_true_identities_are_not_refuted(name):
    assert outcome(*NEVER_REFUTED[name], seconds=600).verdict != "failed"


@pytest.mark.parametrize("name", NEVER_PROVED)
def test_doubtful_identities_are_not_proved(name):
    assert not outcome(*NEVER_PROVED[name], seconds=600).passed


@pytest.mark.parametrize("name", ["negative", "complex", "branch of log", "only for even", "sliver", "floor"])
def test_a_counterexample_meets_the_assumptions_and_sympy_confirms_it(name):
    lhs, rhs = map(sp.sympify, FALSE[name])
    point = refute_or_prove(lhs, rhs, sp.true).point
    assert all(sp.check_assumptions(value, symbol) for symbol, value in point.items())
    assert abs((lhs - rhs).subs(point).evalf(50)) > 0.1


def test_numerical_agreement_is_not_a_proof():
    with pytest.raises(verify.Undecided, match="No proof was found") as caught:
        verify.identity(*NEVER_REFUTED["lambert"])
    assert not isinstance(caught.value, verify.Failure)


def test_a_failure_gives_the_point_and_both_values():
    assert outcome(sp.sqrt(x**2), x).details == (
        "At x = -1 the left side is 1 and the right side is -1; they differ by 2.",
    )


def test_a_complex_counterexample_suggests_the_remedy():
    assert "real=True" in outcome(*FALSE["complex"]).hint


def test_a_vanishing_denominator_is_reported():
    quotient = (1 - sp.exp(-2 * x)) / (x * (1 + sp.exp(-x)))
    assert verify.identity(quotient, (1 - sp.exp(-x)) / x).details == ("Needs: x != 0.",)
    assert verify.identity(quotient, (1 - sp.exp(-x)) / x, assuming=x > 0).details == ("Assuming x > 0.",)
    assert verify.identity((a**2 - 1) / (a + 1), a - 1).details == ()


@pytest.mark.parametrize(
    ("lhs", "rhs", "holds", "too_wide"),
    [
        (sp.atan(sp.tan(x)), x, [x > -1, x < 1], [x > -1, x < 2]),
        (sp.sqrt(x**2 - 2 * x + 1), 1 - x, x <= 1, x <= 1 + sp.Rational(1, 10**30)),
        (sp.sign(x - y), 1, x > y, x >= y),
        (sp.Sum(x**k, (k, 0, sp.oo)), 1 / (1 - x), abs(x) < 1, abs(x) < 3),
    ],
)
def test_assuming_narrows_both_the_proof_and_the_search(lhs, rhs, holds, too_wide):
    assert outcome(lhs, rhs, assuming=holds).passed
    assert outcome(lhs, rhs, assuming=too_wide).verdict == "failed"


def test_a_pole_that_may_enter_the_range_is_reported():
    total = sp.Sum(1 / (k + x) - 1 / (k + x + 1), (k, 1, 9))
    assert "k + x != 0 over the range of k" in verify.identity(total, 1 / (x + 1) - 1 / (x + 10)).details[0]


def test_contradictory_assumptions_prove_nothing():
    with pytest.raises(verify.UsageError, match="never holds"):
        verify.identity(x, 7, assuming=[x > y + 1, y > x])


@pytest.mark.parametrize(
    "integral",
    [
        sp.Integral((x**3 + x**2) * sp.exp(-3 * x**2 + 2 * x - 1), (x, -sp.oo, sp.oo)),
        sp.Integral(5 * x ** sp.Rational(3, 2) * sp.exp(1 - 2 * x), (x, 0, sp.oo)),
        sp.Integral((x**2 - 3 * x) * sp.exp(-2 * x**3), (x, 0, sp.oo)),
        sp.Integral(sp.exp(-2 / x) / x**3, (x, 0, sp.oo)),
        sp.Integral((1 + x) ** 2 / (2 + 3 * x**2) ** sp.Rational(7, 2), (x, 0, sp.oo)),
        sp.Integral(sp.exp(-((sp.log(x) - 1) ** 2)), (x, 0, sp.oo)),
    ],
)
def test_standard_integrals_match_quadrature(integral):
    assert float(tabulated_integral(integral, [])) == pytest.approx(float(integral.evalf()), rel=1e-12)


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (Fraction(1, 2), np.float64(0.5)),
        (np.eye(2), sp.eye(2)),
        ([x, y], sp.Matrix([x, y])),
        (sp.Poly(x + 1), x + 1),
    ],
)
def test_numbers_arrays_and_lists_are_accepted(lhs, rhs):
    assert verify.identity(lhs, rhs).passed


def test_a_function_class_defined_by_the_user_is_understood():
    class square(sp.Function):
        @classmethod
        def eval(cls, value):
            return value**2 if value.is_Number else None

    assert outcome(square(x), x).verdict == "failed"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("x + 1", x + 1), {}, "text is not parsed"),
        ((x, None), {}, "rhs=None"),
        ((True, 1), {}, "lhs=True"),
        ((lambda v: v, x), {}, "not a sympy expression"),
        ((sp.Eq(x, y), 0), {}, "two sides"),
        ((float("nan"), 0), {}, "no value"),
        ((sp.eye(2), sp.eye(3)), {}, "shape"),
        ((sp.eye(2), 1), {}, "shape"),
        (([[1, 2], [3]], 0), {}, "rectangle"),
        ((x, sp.Symbol("x")), {}, "two different symbols"),
        ((x, x), {"seconds": 0}, "seconds=0"),
        ((x, x), {"assuming": "x > 0"}, "not a comparison"),
        ((a, a), {"assuming": a < 0}, "never holds"),
    ],
)
def test_misuse_is_refused(arguments, options, message):
    with pytest.raises(verify.UsageError, match=message):
        verify.identity(*arguments, **options)


def test_formulas_are_well_formed_and_names_stay_text():
    odd = sp.Symbol("<b>&", real=True)
    result = verify.identity(sp.Piecewise((odd, odd > 0), (-odd, True)) * z, z * abs(odd))
    tree = ElementTree.fromstring(result.formulas["Identity"])
    assert tree.find(".//b") is None
    assert "<b>&" in [node.text for node in tree.iter("mi")]
    assert [len(row) for row in tree.iter("mtr")] == [2, 2]
    assert json.dumps(vars(result))
