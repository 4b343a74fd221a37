"""The gate's claims can fail: a small change to any proved step is refuted."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp
from hypothesis import strategies as st

import verify
from verify.suite.claims import CLAIMS, envelopes
from verify.suite.claims.claim import Refuted, claim, equal, erratum
from verify.suite.claims.comparison import compare
from verify.symbolic.identity import Equation
from verify.symbolic.pushforward import Pushforward

x = sp.Symbol("x", real=True)
PERTURBATIONS = {
    "sign": lambda value: -value,
    "factor": lambda value: value * sp.Rational(101, 100),
    # The shift keeps 0 and 1 from being their own squares.
    "exponent": lambda value: value**2 if value not in (0, 1) else (value + 2) ** 2,
}


def perturbed(step, change):
    if isinstance(step, Pushforward):
        return Pushforward(replace(step.change, target=change(step.change.target)))
    if isinstance(step.rhs, sp.MatrixBase):
        return replace(step, rhs=step.rhs.applyfunc(change))
    return replace(step, rhs=change(step.rhs))


@pytest.mark.parametrize("declared", CLAIMS, ids=lambda declared: declared.steps.__name__)
def test_no_perturbed_step_is_still_proved(declared):
    proved = {caption: step for caption, step in declared.steps().items() if not isinstance(step, Refuted)}
    verdicts = {
        (caption, kind): perturbed(step, change).decide().verdict
        for caption, step in proved.items()
        for kind, change in PERTURBATIONS.items()
    }
    assert verdicts
    assert {case: verdict for case, verdict in verdicts.items() if verdict != "failed"} == {}


def test_every_exercise_has_a_claim_and_every_erratum_both_halves():
    assert {declared.subject.split()[0] for declared in CLAIMS} == {f"11.{n}" for n in range(1, 18)} | {
        "Bivariate"
    }
    for steps in (declared.steps() for declared in CLAIMS if declared.check == "erratum"):
        assert isinstance(steps["As printed"], Refuted)
        assert isinstance(steps["Correction"], (Equation, Pushforward))


def test_every_step_is_typeset():
    for declared in CLAIMS:
        for step in declared.steps().values():
            for formula in step.formulas().values():
                words = {node.text.strip() for node in ElementTree.fromstring(formula).iter("mtext")}
                assert words <= {"if", "otherwise"}, declared.subject


@pytest.mark.parametrize(
    ("printed", "correction", "verdict"), [(x + 1, x, "passed"), (x, x, "failed"), (x + 1, -x, "failed")]
)
def test_an_erratum_fails_if_either_verdict_changes(printed, correction, verdict):
    def steps():
        """It is x."""
        return {"As printed": Refuted(equal(printed, x)), "Correction": equal(correction, x)}

    result = erratum("A slip", "gibbs", effect="none")(steps).judge()
    assert (result.check, result.verdict) == ("erratum", verdict)
    assert list(result.formulas) == ["As printed", "Correction"]


def test_a_result_states_its_conditions_and_what_it_assumes():
    @claim("A quotient", "gibbs", needs="patience", assumes="arithmetic")
    def quotient():
        """It cancels."""
        return {"Step": equal((x**2 + x) / x, x + 1)}

    assert quotient.judge().details == (
        "Needs: patience.",
        "Assumed, not proved: arithmetic.",
        "Step: Needs: x != 0.",
    )


def test_a_comparison_catches_code_that_loses_digits():
    formula = envelopes.QUANTILE.subs({envelopes.z0: 0, envelopes.w: 1, envelopes.x: sp.S.Half})
    inputs = {envelopes.slope: st.floats(1e-15, 1e-12)}
    assert compare("stable", formula, lambda rate: -np.log1p(np.expm1(-rate) / 2) / rate, inputs).passed
    with pytest.raises(verify.Failure, match="does not compute"):
        compare("as printed", formula, lambda rate: -np.log(1 - (1 - np.exp(-rate)) / 2) / rate, inputs)


def test_a_comparison_does_not_pass_nan():
    with pytest.raises(verify.Failure, match="nan"):
        compare("nan", x, lambda value: np.nan, {x: st.floats(0, 1)})
